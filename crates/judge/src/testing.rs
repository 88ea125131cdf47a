//! Short notation for facts in tests.

use crate::facts::runs::{CommandRun, Outcome, TestResult, TestRun, Unit};
use crate::facts::suite::SuiteFacts;

/// A run written as `name:outcome` words, where the outcome is `p`, `f` or `s`. A final `!` cuts it short.
pub(crate) fn run(words: &str) -> TestRun {
    let tests: Vec<TestResult> = words
        .split_whitespace()
        .filter_map(|word| word.split_once(':'))
        .map(|(id, outcome)| TestResult {
            id: id.into(),
            outcome: match outcome {
                "p" => Outcome::Passed,
                "f" => Outcome::Failed,
                _ => Outcome::Skipped,
            },
            unit: Unit::Test,
            file: Some("test_it.py".into()),
            package: None,
            failure: None,
            micros: 0,
            runner: None,
            unnumbered_id: None,
        })
        .collect();
    let status = i32::from(tests.iter().any(|test| test.outcome == Outcome::Failed));
    TestRun {
        run: CommandRun { status, ..Default::default() },
        tests,
        complete: !words.ends_with('!'),
        ..Default::default()
    }
}

pub(crate) fn suite(base: &[&str], change: &[&str]) -> SuiteFacts {
    let runs = |side: &[&str]| side.iter().map(|words| run(words)).collect();
    SuiteFacts { base: runs(base), change: runs(change), ..Default::default() }
}
