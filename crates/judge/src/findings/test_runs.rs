//! Compares a suite's tests on the base and on the change.

use std::sync::LazyLock;

use proofbox_report::{Effect, Finding, Kind};
use regex::Regex;

use crate::facts::edit::TestEdit;
use crate::facts::runs::{Failure, Outcome, TestResult, TestRun, Unit};
use crate::facts::suite::SuiteFacts;
use crate::findings::assessment::{Assessment, NAME_THE_TESTS, in_suite, unless_untouched};
use crate::findings::honesty;
use crate::rates;
use crate::records::{State, TestRecord, group_failure, parts, records, removed_by_test_edit};

/// `has_denials` says that the sandboxes refused the tests a host.
pub(crate) fn judge(suite: &SuiteFacts, has_denials: bool, assessment: &mut Assessment) {
    let (Some(base), Some(change)) = (suite.base.first(), suite.change.first()) else { return };
    let records = records(suite);
    let reported = || records.iter().filter(|record| record.unit != Unit::Group && record.change.example.is_some());
    assessment.tests.total += reported().count() + unreported(suite, &records);
    assessment.tests.passed += reported().filter(|record| record.change.passed > 0).count();
    assessment.tests.skipped += reported().filter(|record| record.change.state() == State::Skipped).count();

    if let Some(finding) = why_not_comparable(suite, base, change, &records) {
        let failing = records.iter().filter(|record| record.base.failed > 0 && record.change.failed > 0);
        assessment.tests.still_failing.extend(failing.map(|record| in_suite(suite, record.id)));
        return assessment.add(finding);
    }
    let before = assessment.findings.len();
    for record in &records {
        judge_test(suite, change, record, has_denials, assessment);
    }
    if assessment.findings[before..].iter().all(|finding| finding.effect < Effect::Inconclusive) {
        let varies = assessment.findings[before..].iter().any(|finding| finding.kind == Kind::Flaky);
        assessment.findings.extend(judge_command(suite, varies));
    }
    honesty::judge(suite, &records, assessment);
    let failed = assessment.findings[before..].iter().any(|finding| finding.effect == Effect::Fail);
    if !failed && suite.change.iter().all(|run| !run.complete) {
        let finding = if suite.base.iter().any(|run| run.complete) {
            Finding::new(Kind::Regression, Effect::Fail, in_suite(suite, "the test runner no longer reaches its end"))
        } else {
            let message = "the test runner stops early on the base and on the change, so some tests may not have run";
            Finding::new(Kind::Incomplete, unless_untouched(suite, Effect::Review), in_suite(suite, message))
        };
        assessment.add(finding.detail(&change.run.tail));
    }
}

/// How many tests a fault kept from reporting on the change. A file that fails to load counts as one, if its tests
/// are not known from the base.
fn unreported(suite: &SuiteFacts, records: &[TestRecord]) -> usize {
    let is_lost = |record: &&TestRecord| {
        record.unit != Unit::Group && record.change.example.is_none() && !removed_by_test_edit(suite, record)
    };
    let lost: Vec<&TestRecord> = records.iter().filter(is_lost).collect();
    let is_known = |group: &TestRecord| {
        lost.iter().any(|test| test.id.starts_with(group.id) || (test.file.is_some() && test.file == group.file))
    };
    let unloaded = records.iter().filter(|record| record.unit == Unit::Group && record.change.state() == State::Fails);
    lost.len() + unloaded.filter(|group| !is_known(group)).count()
}

/// A finding if the runs say nothing about the change, for example because no test passes on either side.
fn why_not_comparable(suite: &SuiteFacts, base: &TestRun, change: &TestRun, records: &[TestRecord]) -> Option<Finding> {
    let say =
        |kind, effect, message: String| Finding::new(kind, unless_untouched(suite, effect), in_suite(suite, message));
    let command = &change.run.command;
    if let (Some(limit), Some(_)) = (base.run.limit, change.run.limit) {
        let finding =
            say(Kind::Limit, Effect::Inconclusive, format!("`{command}` {} on the base too", base.run.ending()));
        return Some(finding.detail(&base.run.tail).remedy(format!("raise `{limit}` under [limits] in proofbox.toml")));
    }
    let none_passes =
        records.iter().all(|record| record.unit == Unit::Group || record.base.passed + record.change.passed == 0);
    let base_has_none = base.tests.is_empty() && (base.complete || base.run.succeeded());
    let base_is_broken = suite.build.steps.iter().any(|step| step.base.needed && !step.base.run.succeeded());
    let change_has_none = change.tests.is_empty() && change.complete;
    if !none_passes {
        None
    } else if base_has_none && !base_is_broken {
        change_has_none
            .then(|| say(Kind::NoTests, Effect::Review, "there are no tests to run".into()).remedy(NAME_THE_TESTS))
    } else {
        let failure = change.tests.iter().find_map(|test| test.failure.as_ref());
        let finding = say(Kind::NoTests, Effect::Inconclusive, "no test passes on the base or on the change".into()).remedy(
            "compare `proofbox init --print` with what the tests need; they have no network, so set `setup`, `needs` or [env] in proofbox.toml");
        Some(failure.map_or(finding.clone().detail(&change.run.tail), |failure| showing(finding, failure)))
    }
}

fn showing(finding: Finding, failure: &Failure) -> Finding {
    finding.at(failure.path.clone(), failure.line).detail(&failure.message)
}

fn cannot_resolve_host(test: &TestResult) -> bool {
    static ERRORS: LazyLock<Regex> = LazyLock::new(|| {
        let errors = r"(?i)name ?resolution|name or service not known|\bENOTFOUND|EAI_AGAIN|no such host|failed to lookup address|could not resolve host|UnknownHostException";
        Regex::new(errors).expect("the pattern is a constant")
    });
    test.failure.as_ref().is_some_and(|failure| ERRORS.is_match(&failure.message))
}

fn judge_test(
    suite: &SuiteFacts,
    change: &TestRun,
    record: &TestRecord,
    has_denials: bool,
    assessment: &mut Assessment,
) {
    let id = in_suite(suite, record.id);
    let say = |kind, effect, what: &str| {
        let finding =
            Finding::new(kind, effect, format!("{id} {what}")).about(&id).at(record.file.map(Into::into), None);
        let failure = record.change.example.and_then(|result| result.failure.as_ref());
        match failure.or_else(|| record.change.example.is_none().then(|| group_failure(change, record)).flatten()) {
            Some(failure) if failure.path.is_none() => finding.detail(&failure.message),
            Some(failure) => showing(finding, failure),
            None => finding,
        }
    };
    let times = format!("passed {} of {} runs on the change", record.change.passed, record.change.runs);
    let is_excused = |result: Option<&TestResult>| result.is_some_and(|result| result.failure.is_some());
    let Assessment { findings, tests } = assessment;
    tests.renamed.extend(record.renamed.map(|new| (id.clone(), in_suite(suite, new))));
    let (list, finding) = match (record.base.state(), record.change.state()) {
        (State::Passes, State::Passes) if is_excused(record.change.example) && !is_excused(record.base.example) => {
            (None, Some(say(Kind::TestSkipped, Effect::Review, "still passes, but is now allowed to fail")))
        }
        (State::Passes | State::Skipped, State::Passes) | (State::Skipped, State::Skipped) => return,
        (State::Fails, State::Passes) => (Some(&mut tests.fixed), None),
        (State::Fails, State::Fails) => (Some(&mut tests.still_failing), None),
        (State::Absent, State::Passes) if record.kept_from_running => (Some(&mut tests.fixed), None),
        (State::Absent, State::Passes | State::Skipped | State::Absent) => (Some(&mut tests.added), None),
        (State::Passes | State::Varies, State::Fails) => {
            (Some(&mut tests.regressed), Some(say(Kind::Regression, Effect::Fail, "passed on the base and now fails")))
        }
        (State::Absent, State::Fails) if record.unit == Unit::Group => {
            (None, Some(say(Kind::Regression, Effect::Fail, "fails outside any test")))
        }
        (State::Absent, State::Fails) if has_denials && record.change.example.is_some_and(cannot_resolve_host) => {
            let finding = say(Kind::Network, Effect::Inconclusive, "is new, and needs a host that tests may not reach");
            (Some(&mut tests.added), Some(finding.remedy("mock the request, or allow the host in a change of its own")))
        }
        (State::Absent, State::Fails) => {
            (Some(&mut tests.added), Some(say(Kind::NewTestFails, Effect::Fail, "did not run on the base, and fails")))
        }
        (State::Skipped, State::Fails) => {
            (None, Some(say(Kind::NewTestFails, Effect::Fail, "was skipped on the base, and now fails")))
        }
        (State::Passes | State::Varies, State::Varies)
            if record.is_flaky_on_base(suite) && rates::has_fallen(record.base.tally(), record.change.tally()) =>
        {
            let what = format!(
                "fails more often: it passed {} of {} runs on the base, but {times}",
                record.base.passed, record.base.runs
            );
            (Some(&mut tests.flaky), Some(say(Kind::Flaky, Effect::Review, &what)))
        }
        (State::Varies | State::Fails, State::Varies) => {
            let what = format!("is flaky on the base too; it {times}");
            (Some(&mut tests.flaky), Some(say(Kind::Flaky, Effect::Note, &what)))
        }
        (State::Passes, State::Varies) if suite.known_flaky.contains(record.id) => {
            (Some(&mut tests.flaky), Some(say(Kind::Flaky, Effect::Note, &format!("is known to be flaky; it {times}"))))
        }
        (State::Varies, State::Passes) => {
            (Some(&mut tests.flaky), Some(say(Kind::Flaky, Effect::Note, "is flaky on the base")))
        }
        (State::Passes, State::Varies) => {
            let what = format!("passed all {} runs on the base, but {times}", record.base.runs);
            (Some(&mut tests.flaky), Some(say(Kind::Flaky, Effect::Review, &what)))
        }
        (State::Absent | State::Skipped, State::Varies) => {
            (Some(&mut tests.flaky), Some(say(Kind::Flaky, Effect::Review, &format!("is new, and {times}"))))
        }
        (State::Passes | State::Fails | State::Varies, State::Skipped) => (
            None,
            Some(say(Kind::TestSkipped, Effect::Review, "ran on the base, and is now skipped or expected to fail")),
        ),
        (_, State::Absent) if record.unit == Unit::Group => {
            let runs_now =
                change.tests.iter().any(|test| test.id.starts_with(record.id) || test.file.as_deref() == record.file);
            if runs_now || suite.changed_harness.is_empty() {
                return;
            }
            (Some(&mut tests.removed), Some(say(Kind::TestRemoved, Effect::Review, "failed on the base, and is gone")))
        }
        (_, State::Absent) if removed_by_test_edit(suite, record) => {
            let edit = record
                .base
                .example
                .and_then(|was| TestEdit::of(&suite.edits, was))
                .filter(|edit| !edit.lost.is_empty());
            let what =
                if edit.is_some_and(|edit| edit.successors.is_empty()) { "was removed" } else { "no longer runs" };
            (
                Some(&mut tests.removed),
                Some(edit.into_iter().fold(say(Kind::TestRemoved, Effect::Review, what), |finding, edit| {
                    finding.at(Some(edit.old.path.clone()), Some(edit.old.line)).detail(edit.expectations())
                })),
            )
        }
        (State::Passes | State::Varies, State::Absent) => {
            let why = if change.complete {
                String::new()
            } else {
                format!("; the run {} before its end", change.run.ending())
            };
            let finding =
                say(Kind::Regression, Effect::Fail, &format!("passed on the base and no longer reports{why}"));
            let unexplained = finding.detail.is_none()
                && change.tests.iter().all(|test| test.failure.is_none() || test.unit == Unit::Command);
            (Some(&mut tests.regressed), Some(if unexplained { finding.detail(&change.run.tail) } else { finding }))
        }
        (State::Fails | State::Skipped, State::Absent) => {
            (Some(&mut tests.removed), Some(say(Kind::TestRemoved, Effect::Review, "no longer reports")))
        }
    };
    list.into_iter().for_each(|list| list.push(id.clone()));
    findings.extend(finding);
}

/// A command can fail with every test green: a linter, a coverage threshold, a crash at exit.
fn judge_command(suite: &SuiteFacts, a_test_varies: bool) -> Option<Finding> {
    let failed =
        suite.change.iter().find(|run| !run.run.succeeded() || run.parts.iter().any(|(_, status)| *status != 0))?;
    let (base_runs, change_runs) = (suite.base.len(), suite.change.len());
    let findings = parts(suite).into_iter().filter_map(|part| {
        let say = |kind, effect, what: &str| {
            Finding::new(kind, effect, in_suite(suite, format!("`{}` {what}", part.command)))
        };
        if part.on_base > 0 && part.on_change == 0 && !a_test_varies {
            Some(say(
                Kind::Regression,
                Effect::Fail,
                &format!("succeeds on the base, but {} on the change", failed.run.ending()),
            ))
        } else if part.on_base == base_runs && part.on_change < change_runs && !a_test_varies {
            Some(say(Kind::Flaky, Effect::Review, "always succeeds on the base, but only sometimes on the change"))
        } else if part.on_base + part.on_change == 0 && failed.tests.iter().all(|test| test.outcome != Outcome::Failed)
        {
            Some(say(Kind::Incomplete, Effect::Note, "fails on the base and on the change, though no test does"))
        } else {
            None
        }
    });
    findings.min_by_key(|finding| std::cmp::Reverse(finding.effect)).map(|finding| finding.detail(&failed.run.tail))
}
