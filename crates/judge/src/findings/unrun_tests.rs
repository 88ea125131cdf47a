//! New tests that the project's commands never ran.

use std::collections::HashSet;

use proofbox_report::text::{has_word, some_of};
use proofbox_report::{Effect, Finding, Kind};

use crate::facts::check::Facts;
use crate::facts::edit::TestName;
use crate::facts::runs::{Outcome, TestResult, Unit};

/// A result on the change, and whether the base lacks it.
type Reported<'a> = (&'a TestResult, bool);

fn was_executed(result: &TestResult) -> bool {
    // A test that is expected to fail has run.
    result.outcome != Outcome::Skipped || result.failure.is_some()
}

fn has_run(written: &TestName, results: &[Reported<'_>], facts: &Facts) -> bool {
    let is_own = |result: &TestResult| result.file.as_ref() == Some(&written.path);
    let of_suites =
        facts.suites.iter().flat_map(|suite| suite.change.iter().map(|run| &run.trace).chain([&suite.build.trace]));
    let was_opened = of_suites.into_iter().any(|trace| trace.opened.contains(&written.path));
    let mut executed = results.iter().filter(|(result, _)| was_executed(result));
    if let Some(name) = written.names.last() {
        // An inherited test is reported under another file, and an exit status says nothing of single tests.
        let is_status = |result: &TestResult| result.unit == Unit::Command && (result.file.is_none() || is_own(result));
        return executed.any(|(result, is_new)| {
            (has_word(&result.id, name) && (*is_new || is_own(result))) || (was_opened && is_status(result))
        });
    }
    // A build may give the file another name, and some reports name no file.
    let is_from_copy = |file: &String| facts.written_tests.iter().all(|other| other.path != *file);
    let may_be_own =
        |(result, is_new): &Reported<'_>| result.file.as_ref().is_none_or(|file| *is_new && is_from_copy(file));
    !results.iter().any(|(result, is_new)| *is_new && is_own(result) && !was_executed(result))
        && executed.any(|one| is_own(one.0) || (was_opened && may_be_own(one)))
}

/// One finding for each file.
pub(crate) fn findings(facts: &Facts) -> Vec<Finding> {
    let on_base = facts.suites.iter().flat_map(|suite| &suite.base).flat_map(|run| &run.tests);
    let on_base: HashSet<&String> = on_base.map(|test| &test.id).collect();
    let on_change = facts.suites.iter().filter_map(|suite| suite.change.first()).flat_map(|run| &run.tests);
    let results: Vec<Reported<'_>> = on_change.map(|result| (result, !on_base.contains(&result.id))).collect();
    let unrun: Vec<&TestName> =
        facts.written_tests.iter().filter(|written| !has_run(written, &results, facts)).collect();
    let of_file = |tests: &[&TestName]| {
        let (first, names): (_, Vec<&String>) =
            (tests.first()?, tests.iter().filter_map(|test| test.names.last()).collect());
        let which =
            if names.is_empty() { "a new test in this file".into() } else { format!("the new {}", some_of(&names)) };
        let finding =
            Finding::new(Kind::Untested, Effect::Review, format!("the project's test command never ran {which}"));
        let mut remedy =
            String::from("put it where the test command looks, under a name that the runner takes, and do not skip it");
        if facts.suites.len() > 1 {
            remedy += "; if proofbox.toml lists the suites, a new project needs an entry there";
        }
        Some(finding.at(Some(first.path.clone()), Some(first.line)).remedy(remedy))
    };
    unrun.chunk_by(|one, next| one.path == next.path).filter_map(of_file).collect()
}
