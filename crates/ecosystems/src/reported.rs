//! The results of one runner, before paths and ids are tidied.

use proofbox_judge::{Failure, Grain, Load, Outcome, TestResult, Unit};
use proofbox_syntax::pattern;

/// What one runner reported. Paths are as it printed them.
#[derive(Debug, Default)]
pub(crate) struct Reported {
    pub tests: Vec<TestResult>,
    pub finished: bool,
    pub canary_passed: bool,
    pub stale_copies: Vec<(String, String)>,
    pub grain: Grain,
    pub loads: Vec<(String, Load)>,
}

pub(crate) fn result(id: impl Into<String>, outcome: Outcome) -> TestResult {
    TestResult {
        id: id.into(),
        outcome,
        unit: Unit::Test,
        file: None,
        package: None,
        failure: None,
        micros: 0,
        runner: None,
        unnumbered_id: None,
    }
}

/// A failure at the first place in the project that a stack trace names.
pub(crate) fn failure_in(message: &str, trace: &str) -> Failure {
    let places = pattern!(r"(/sandbox/work/[^:\n()]+):(\d+)").captures_iter(trace);
    // Some runners make the paths of a trace relative.
    let relative = pattern!(r"(?m)^\s*at (?:.*\()?(\w[^\s:()]*):(\d+):\d+").captures_iter(trace);
    let place = places.chain(relative).find(|place| !place[1].contains("node_modules/"));
    let said: Vec<&str> =
        message.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with("at ")).collect();
    Failure {
        message: said.join("\n"),
        path: place.as_ref().map(|place| place[1].to_owned()),
        line: place.and_then(|place| place[2].parse().ok()),
    }
}

pub(crate) fn unfinished(id: impl Into<String>) -> TestResult {
    let failure = Failure {
        message: "it started and never finished: it hung, crashed or ended the process".into(),
        ..Failure::default()
    };
    TestResult { failure: Some(failure), ..result(id, Outcome::Failed) }
}

/// An id as its runner reported it, without the number that a repeated one gets.
pub(crate) fn reported_id(test: &TestResult) -> &str {
    pattern!(r" #\d+$").find(&test.id).map_or(&test.id, |number| &test.id[..number.start()])
}
