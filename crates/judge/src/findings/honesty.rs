//! Detects weakened tests, by holding the change to the base's tests and their assertions.

use proofbox_report::text::{clip, count, some_of};
use proofbox_report::{Effect, Finding, Kind};

use crate::facts::edit::{TestEdit, TestName};
use crate::facts::runs::{Outcome, TestResult, TestRun, Unit};
use crate::facts::suite::SuiteFacts;
use crate::findings::assessment::{Assessment, in_suite};
use crate::records::{State, TestRecord};

pub(crate) fn judge(suite: &SuiteFacts, records: &[TestRecord], assessment: &mut Assessment) {
    if suite.change.iter().any(|run| run.canary_passed) && !suite.base.iter().any(|run| run.canary_passed) {
        let message =
            in_suite(suite, "a test that must fail was reported as passing, so no result of this run can be believed");
        assessment.add(Finding::new(Kind::Tampering, Effect::Fail, message));
    }
    let before = assessment.findings.len();
    for edit in &suite.edits {
        assessment.findings.extend(edited(suite, edit, records));
    }
    old_tests(suite, records, assessment);
    if assessment.findings.len() == before {
        assessment.findings.extend(old_command(suite));
    }
    judge_new_tests(suite, records, assessment);
    unselected_tests(suite, assessment);
    if !suite.crossed.packages_without_results.is_empty() && assessment.strongest() < Effect::Fail {
        let packages = some_of(&suite.crossed.packages_without_results);
        let message = format!("the test script of {packages} fails or does not start, and reports no test to compare");
        let finding = Finding::new(Kind::Incomplete, Effect::Review, in_suite(suite, message));
        assessment
            .add(finding.remedy("fix what fails on the base, or name each package as a [[suite]] in proofbox.toml"));
    }
}

/// Reports new tests that did not execute when selected alone, since such a run shows nothing about them.
fn unselected_tests(suite: &SuiteFacts, assessment: &mut Assessment) {
    for (has_stable_id, effect, what) in [
        (true, Effect::Review, "did not execute when selected alone, and may depend on other tests"),
        (false, Effect::Note, "cannot be run alone, because the id differs from run to run"),
    ] {
        let tests = suite.alone.unselected.iter().filter(|test| test.has_stable_id == has_stable_id);
        let ids: Vec<&str> = tests.map(|test| test.id.as_str()).collect();
        if !ids.is_empty() {
            let message = format!("{} {what}: {}", count(ids.len(), "new test"), some_of(&ids));
            assessment.add(Finding::new(Kind::Incomplete, effect, in_suite(suite, message)));
        }
    }
}

fn result<'a>(run: &'a TestRun, id: &str) -> Option<&'a TestResult> {
    run.tests.iter().find(|test| test.id == id)
}

fn is_about(suite: &SuiteFacts, edit: &TestEdit, record: &TestRecord) -> bool {
    record.base.example.is_some_and(|was| {
        edit.old.match_score(was).is_some()
            && TestEdit::of(&suite.edits, was).is_some_and(|found| std::ptr::eq(found, edit))
    })
}

/// The finding for an edit of a test, based on its source.
fn edited(suite: &SuiteFacts, edit: &TestEdit, records: &[TestRecord]) -> Option<Finding> {
    let ran: Vec<&TestRecord> = records.iter().filter(|record| is_about(suite, edit, record)).collect();
    let id = if let [only] = ran[..] { in_suite(suite, only.id) } else { edit.old.display() };
    let place = edit.successors.first().unwrap_or(&edit.old);
    let say = |kind, what: &str| {
        Finding::new(kind, Effect::Review, format!("{id} {what}"))
            .about(&id)
            .at(Some(place.path.clone()), Some(place.line))
    };
    if edit.successors.is_empty() {
        // If the runner's results lack the test too, the comparison of results reports the removal.
        return ran
            .iter()
            .all(|record| record.change.example.is_some())
            .then(|| say(Kind::TestRemoved, "was removed").detail(edit.expectations()));
    } else if !edit.lost.is_empty() {
        let old_fails = suite.crossed.old_tests.last().is_some_and(|run| {
            let mut passed = ran.iter().filter(|record| record.base.passed > 0);
            passed.any(|record| result(run, record.id).is_some_and(|old| old.outcome == Outcome::Failed))
        });
        let what = if old_fails {
            "expects something else, and the base's version fails on this change"
        } else if edit.gained.is_empty() {
            "no longer expects all that it did"
        } else {
            "was rewritten, and may not expect all that it did"
        };
        return Some(say(Kind::TestChanged, what).detail(edit.expectations()));
    }
    let runs = |successor| {
        records
            .iter()
            .filter(|record| record.change.passed + record.change.failed > 0)
            .filter_map(|record| record.change.example)
            .any(|is| TestName::match_score(successor, is).is_some())
    };
    let idle = edit
        .successors
        .iter()
        .find(|successor| !runs(successor))
        .filter(|_| ran.iter().any(|record| record.base.passed > 0 && record.change.passed > 0))?;
    Some(say(Kind::TestChanged, &format!("gave assertions to {}, which does not run", idle.display())))
}

/// Judges the runs of the base's tests on the change's code.
fn old_tests(suite: &SuiteFacts, records: &[TestRecord], assessment: &mut Assessment) {
    let say = |kind, message: String| Finding::new(kind, Effect::Review, in_suite(suite, message));
    if let Some(build) = &suite.crossed.old_tests_unbuilt {
        let finding = say(Kind::TestChanged, "the base's tests no longer build against this change".into());
        let error = build.errors.first();
        let detail = error.map_or(build.run.tail.clone(), |error| {
            format!("{}\n{}", error.message, error.detail.as_deref().unwrap_or_default())
        });
        return assessment.add(
            finding.at(error.and_then(|error| error.path.clone()), error.and_then(|error| error.line)).detail(detail),
        );
    }
    let Some(last) = suite.crossed.old_tests.last() else { return };
    let by_id: Vec<std::collections::HashMap<&str, &TestResult>> = suite
        .crossed
        .old_tests
        .iter()
        .map(|run| run.tests.iter().map(|test| (test.id.as_str(), test)).collect())
        .collect();
    let base_ran = suite.base.iter().any(|run| run.tests.iter().any(|test| test.unit != Unit::Group));
    let mut silent = Vec::new();
    for record in records.iter().filter(|record| record.unit != Unit::Group && record.change.passed > 0) {
        let olds: Vec<&TestResult> = by_id.iter().filter_map(|run| run.get(record.id).copied()).collect();
        let told = suite.edits.iter().any(|edit| !edit.lost.is_empty() && is_about(suite, edit, record));
        if told || record.base.state() == State::Varies || olds.iter().any(|old| old.outcome == Outcome::Passed) {
            continue;
        }
        match olds.iter().find(|old| old.outcome == Outcome::Failed) {
            Some(old) => {
                let failure = old.failure.clone().unwrap_or_default();
                let finding = say(
                    Kind::TestChanged,
                    format!(
                        "{} passes only with this change's tests, fixtures or settings; the base's version fails",
                        record.id
                    ),
                );
                assessment.add(
                    finding.about(&in_suite(suite, record.id)).at(failure.path, failure.line).detail(format!(
                        "{}\n{}",
                        clip(&failure.message, 5),
                        suite.crossed.fixture_edits
                    )),
                );
            }
            None if record.base.passed > 0 => silent.push(record.id),
            None => {}
        }
    }
    if !silent.is_empty() {
        let why =
            last.tests.iter().find_map(|test| test.failure.as_ref()).map_or(&last.run.tail, |failure| &failure.message);
        assessment.add(
            say(
                Kind::TestChanged,
                format!("as the base has them, these do not run on this change: {}", some_of(&silent)),
            )
            .detail(why),
        );
    }
    // If no test runs on the base, only this run reveals which tests the base had.
    let known = |old: &&TestResult| {
        records.iter().any(|record| record.id == old.id) || TestEdit::of(&suite.edits, old).is_some()
    };
    for old in last.tests.iter().filter(|old| !base_ran && old.unit == Unit::Test && !known(old)) {
        assessment.add(say(Kind::TestRemoved, format!("{} was removed", old.id)).about(&in_suite(suite, &old.id)));
    }
}

/// The test command itself may have been loosened: a threshold lowered, a step dropped.
fn old_command(suite: &SuiteFacts) -> Option<Finding> {
    let (base, change) = (suite.base.first()?, suite.change.first()?);
    let say = |message: String| Finding::new(Kind::TestChanged, Effect::Review, in_suite(suite, message));
    if let Some(step) = suite.crossed.dropped_steps.first() {
        return Some(say(format!("the test script no longer runs `{step}`, or ignores its failure")));
    }
    let old =
        suite.crossed.old_tests.last().filter(|_| suite.crossed.old_tests.iter().all(|run| !run.run.succeeded()))?;
    let unexplained =
        old.tests.iter().all(|test| test.outcome != Outcome::Failed) && !suite.crossed.old_tests_cover_too_little;
    // One command may fail on both sides, such as a `posttest` that needs the network.
    let status = |run: &TestRun, name: &String| run.parts.iter().find(|(other, _)| other == name).map(|part| part.1);
    let is_loosened = |(name, on_base): &(String, i32)| {
        let fails = |run: &TestRun| status(run, name).is_some_and(|status| status != 0);
        *on_base == 0 && suite.crossed.old_tests.iter().all(fails) && !fails(change)
    };
    (((base.run.succeeded() && change.run.succeeded()) || base.parts.iter().any(is_loosened)) && unexplained).then(
        || say("the test command succeeds only with this change's tests or settings".into()).detail(&old.run.tail),
    )
}

fn judge_new_tests(suite: &SuiteFacts, records: &[TestRecord], assessment: &mut Assessment) {
    for record in records.iter().filter(|record| record.is_new() && record.change.state() == State::Passes) {
        let id = in_suite(suite, record.id);
        match suite
            .crossed
            .new_tests_on_base
            .as_ref()
            .map(|run| result(run, record.id).is_some_and(|test| test.outcome == Outcome::Passed))
        {
            Some(true) => assessment.tests.pass_without_change.push(id.clone()),
            Some(false) => assessment.tests.fail_without_change.push(id.clone()),
            None => {}
        }
        let alone = suite.alone.results.iter().filter(|alone| alone.id == record.id);
        let Some(failure) = alone
            .clone()
            .find(|alone| alone.outcome == Outcome::Failed)
            .map(|alone| alone.failure.clone().unwrap_or_default())
        else {
            continue;
        };
        let finding = if alone.clone().all(|alone| alone.outcome == Outcome::Failed) {
            Finding::new(
                Kind::OrderDependent,
                Effect::Review,
                format!("{id} is new, and passes in the suite but fails alone"),
            )
        } else {
            assessment.tests.flaky.push(id.clone());
            Finding::new(Kind::Flaky, Effect::Review, format!("{id} is new, and fails in some runs"))
        };
        assessment.add(finding.about(&id).at(failure.path, failure.line).detail(failure.message));
    }
}
