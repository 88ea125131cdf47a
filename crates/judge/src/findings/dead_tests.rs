//! Why changed code did not run: its build fails, or its tests fail or are skipped, on the base as on the change.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use proofbox_report::text::{clip, count, some_of};
use proofbox_report::{Effect, Finding, Kind};
use regex::Regex;

use crate::facts::check::Facts;
use crate::facts::runs::{Outcome, TestResult};
use crate::facts::suite::SuiteFacts;
use crate::findings::assessment::in_suite;
use crate::measure::{MeasuredFile, importing_tests};
use crate::records::{State, records};

const MAX_CAUSES: usize = 3;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum CommonCause {
    /// The address, if the error names one.
    Connection(Option<String>),
    /// The first line of the error.
    Error(String),
    Skipped,
}

fn cause_of(test: &TestResult) -> CommonCause {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let refused = r"(?i)connection ?refused|ECONNREFUSED|ENOTFOUND|EAI_AGAIN|can(no|')t connect|could not (connect|translate host)|name resolution|no such host|network is unreachable";
        let address = r#"(?:(?:ECONNREFUSED|dial tcp|connecting to|connect to) \[?([\w.:-]+)\]?:|(?:server at|host=)\s*["']([\w.:-]+)["'][^\n]*?port[ =])(\d+)\b"#;
        [refused, address].map(|pattern| Regex::new(pattern).expect("the pattern is a constant"))
    });
    let ([refused, address], message) = (&*PATTERNS, test.failure.as_ref().map_or("", |failure| &failure.message));
    if test.outcome == Outcome::Skipped {
        CommonCause::Skipped
    } else if refused.is_match(message) {
        CommonCause::Connection(address.captures(message).map(|found| {
            let (_, [host, port]) = found.extract();
            format!("{}:{port}", if ["127.0.0.1", "::1"].contains(&host) { "localhost" } else { host })
        }))
    } else {
        CommonCause::Error(message.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default().into())
    }
}

/// Findings that explain the untested code, most tests first.
pub(crate) fn causes(facts: &Facts, files: &[MeasuredFile<'_>]) -> Vec<Finding> {
    let untested: Vec<&MeasuredFile<'_>> = files.iter().filter(|file| file.is_untested()).collect();
    let suites = facts.suites.iter().filter(|suite| !suite.untouched_by_change || suite.depends_on_change);
    suites.flat_map(|suite| broken_builds(suite).chain(of_tests(facts, suite, &untested))).collect()
}

fn broken_builds(suite: &SuiteFacts) -> impl Iterator<Item = Finding> {
    let builds = suite.build.steps.iter().map(|step| &step.change);
    builds.filter(|build| build.needed && !build.run.succeeded()).map(|build| {
        let message =
            format!("`{}` fails on the base and on the change, so the tests lack what it makes", build.run.command);
        Finding::new(Kind::DeadTests, Effect::Review, in_suite(suite, message))
            .detail(&build.run.tail)
            .remedy("make the build work on the base; it runs without network, so downloads belong in `setup`")
    })
}

fn of_tests(facts: &Facts, suite: &SuiteFacts, untested: &[&MeasuredFile<'_>]) -> Vec<Finding> {
    let all = records(suite);
    let is_dead = |state: State| matches!(state, State::Fails | State::Skipped);
    let dead = all.iter().filter(|record| is_dead(record.change.state()) && is_dead(record.base.state()));
    let dead: Vec<&TestResult> = dead.filter_map(|record| record.change.example).collect();
    let importers: BTreeMap<&String, bool> = untested.iter().flat_map(|one| importing_tests(suite, one.file)).collect();
    let reaches = |test: &&TestResult| {
        let (id, mut code) = (suite.qualified(&test.id), untested.iter().flat_map(|file| &file.code));
        code.any(|code| code.state.is_untested() && code.tests.contains_key(&id))
            || test.home().is_some_and(|home| importers.get(home) == Some(&false))
            || facts.calling_tests.iter().any(|caller| caller.match_score(test).is_some())
    };
    // A test of a web application names no function of it, and fails before it gets to one.
    let cannot_connect = |test: &&TestResult| matches!(cause_of(test), CommonCause::Connection(_));
    let is_certain = dead.iter().any(reaches);
    let mut by_cause: BTreeMap<CommonCause, Vec<&TestResult>> = BTreeMap::new();
    for test in dead.iter().copied().filter(|test| if is_certain { reaches(test) } else { cannot_connect(test) }) {
        by_cause.entry(cause_of(test)).or_default().push(test);
    }
    let mut by_cause = Vec::from_iter(by_cause);
    by_cause.sort_by_key(|(_, tests)| std::cmp::Reverse(tests.len()));
    by_cause.into_iter().take(MAX_CAUSES).map(|(cause, tests)| finding(suite, &cause, &tests)).collect()
}

fn finding(suite: &SuiteFacts, cause: &CommonCause, tests: &[&TestResult]) -> Finding {
    let (number, [fails, is]) =
        (count(tests.len(), "test"), if tests.len() == 1 { ["fails", "is"] } else { ["fail", "are"] });
    let (message, remedy) = match cause {
        CommonCause::Connection(address) => (
            format!(
                "{number} cannot connect{}",
                address.as_ref().map(|address| format!(" to {address}")).unwrap_or_default()
            ),
            "tests run without network; name the server in `needs` in proofbox.toml: postgres, mysql, redis, or a [[service]] of your own",
        ),
        CommonCause::Error(line) => (
            format!("{number} {fails} on the base too: {line}"),
            "make them pass on the base first; variables that they need go under [env] in proofbox.toml",
        ),
        CommonCause::Skipped => (
            format!("{number} that would reach the change {is} skipped, on the base too"),
            "give them what they ask for in proofbox.toml: variables under [env], servers in `needs`",
        ),
    };
    let ids: Vec<&String> = tests.iter().map(|test| &test.id).collect();
    let failure = tests.iter().find_map(|test| test.failure.clone()).unwrap_or_default();
    Finding::new(Kind::DeadTests, Effect::Review, in_suite(suite, message))
        .detail(format!("{}\n{}", some_of(&ids), clip(&failure.message, 4)).trim_end())
        .at(failure.path, failure.line)
        .remedy(remedy)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::runs::Failure;

    #[test]
    fn an_address_is_read_from_the_usual_errors() {
        for (message, address) in [
            ("connection to server at \"127.0.0.1\", port 5432 failed: Connection refused", Some("localhost:5432")),
            ("Error 111 connecting to localhost:6379. Connection refused.", Some("localhost:6379")),
            ("Error: connect ECONNREFUSED ::1:27017", Some("localhost:27017")),
            ("dial tcp [::1]:3306: connect: connection refused", Some("localhost:3306")),
            ("HTTPConnectionPool(host='api', port=80): Temporary failure in name resolution", Some("api:80")),
            ("ConnectionRefusedError: [Errno 111] Connection refused", None),
        ] {
            let failure = Some(Failure { message: message.into(), ..Failure::default() });
            let test = TestResult { failure, ..crate::testing::run("a:f").tests.remove(0) };
            assert_eq!(cause_of(&test), CommonCause::Connection(address.map(Into::into)));
        }
    }
}
