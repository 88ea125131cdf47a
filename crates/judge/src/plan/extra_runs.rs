//! The runs that a check needs besides the comparison of a suite: of builds, of each tree's tests on the other's code,
//! of new tests alone, of the program, and of a reviewer's reproductions.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::facts::review::ReproductionRuns;
use crate::facts::runs::{BuildRun, Outcome, TestResult, TestRun};
use crate::facts::runtime::{Round, RuntimeFacts};
use crate::facts::suite::SuiteFacts;
use crate::findings::review::judge_reproduction;
use crate::findings::runtime::runtime_discrepancy;
use crate::parameters;
use crate::records::{Discrepancy, new_tests};

/// Each new test run alone costs a start of the runner, so these runs have a time budget and a minimum number.
const TIME_FOR_TESTS_ALONE: Duration = Duration::from_secs(30);
const TIME_FOR_INNER_CASES_ALONE: Duration = Duration::from_secs(8);
const MIN_TESTS_ALONE: usize = 4;
const RUNS_OF_A_FAILURE_ALONE: usize = 5;
const MAX_OLD_TEST_RUNS: usize = 3;
/// A reproduction that counts against the change runs at least this often on each side, and more if it is fast.
const MIN_REPRODUCTION_RUNS: usize = 3;
const MAX_REPRODUCTION_RUNS: usize = 5;
const TIME_FOR_MORE_REPRODUCTION_RUNS: Duration = Duration::from_secs(10);

/// Whether to run a checker on the base again. A `cached` failure without diagnostics may be the machine's fault, so it
/// must recur before it excuses the change's failure.
pub fn needs_base_build(cached: &BuildRun, on_change: &BuildRun) -> bool {
    !cached.run.succeeded() && cached.errors.is_empty() && !on_change.run.succeeded()
}

/// False if every run of the change hit a limit, which further runs would hit again, or if the tests cannot notice it.
pub fn needs_crossed_runs(suite: &SuiteFacts) -> bool {
    suite.change.iter().any(|run| run.run.limit.is_none() && !run.run.is_reused)
}

/// For a change that edits its harness. A test that only gained an assertion may show a difference to be meant too.
pub fn needs_new_tests_on_base(suite: &SuiteFacts) -> bool {
    let has_markers = suite.change.iter().chain(&suite.traced).any(|run| !run.trace.markers.is_empty());
    has_markers || !new_tests(suite).is_empty()
}

/// The ids of the tests that have to run on the base's code, if a slow suite need not run whole there: the new ones, and
/// those in edited files. Any other edit of the harness may matter to every test.
pub fn edited_tests(suite: &SuiteFacts) -> Option<BTreeSet<String>> {
    let run = suite.change.first().filter(|run| run.is_worth_narrowing())?;
    let is_edited = |test: &&TestResult| test.file.as_ref().is_some_and(|file| suite.changed_harness.contains(file));
    let files: BTreeSet<&String> = run.tests.iter().filter(is_edited).filter_map(|test| test.file.as_ref()).collect();
    let all = run.tests.iter().filter(is_edited).cloned().chain(new_tests(suite));
    (files.len() == suite.changed_harness.len()).then(|| all.map(|test| test.id).collect())
}

/// Whether the [`edited_tests`] that pass in the whole suite also pass in a run of the change without the others.
/// Otherwise a failure on the base would not show that the change is its cause.
pub fn pass_without_others(suite: &SuiteFacts, edited: &BTreeSet<String>, narrowed: &TestRun) -> bool {
    let passed = narrowed.ids(Outcome::Passed);
    let mut in_suite = suite.change.iter().flat_map(|run| run.ids(Outcome::Passed));
    in_suite.all(|id| !edited.contains(id) || passed.contains(id))
}

/// `runs` are the runs so far of the base's tests on the change's code. One that agrees with the base is enough,
/// and so are two with the same failures.
pub fn needs_old_tests_run(suite: &SuiteFacts, runs: &[TestRun]) -> bool {
    let agrees = |run: &TestRun| {
        let is_alike = |base: &TestRun| base.has_failures() && base.ids(Outcome::Passed) == run.ids(Outcome::Passed);
        !run.has_failures() || suite.base.first().is_some_and(is_alike)
    };
    let fails_alike = matches!(runs, [one, other] if one.ids(Outcome::Failed) == other.ids(Outcome::Failed));
    runs.len() < MAX_OLD_TEST_RUNS && !fails_alike && !runs.iter().any(|run| agrees(run) || run.run.limit.is_some())
}

/// The new tests, each with the time after which it no longer runs alone. The cases of a parametrised test share its
/// code, so those between its first and its last come at the end, and get less time.
pub fn tests_to_run_alone(suite: &SuiteFacts) -> Vec<(TestResult, Duration)> {
    let all = new_tests(suite);
    let test_at = |place: Option<usize>| parameters::split(&all.get(place?)?.id).map(|(test, _)| test);
    let time = |place: usize| {
        let own = test_at(Some(place));
        let is_inner = own.is_some() && test_at(place.checked_sub(1)) == own && test_at(Some(place + 1)) == own;
        if is_inner { TIME_FOR_INNER_CASES_ALONE } else { TIME_FOR_TESTS_ALONE }
    };
    let mut tests: Vec<_> = all.iter().enumerate().map(|(place, test)| (test.clone(), time(place))).collect();
    tests.sort_by_key(|(_, time)| std::cmp::Reverse(*time));
    tests
}

pub fn needs_more_tests_alone(tried: usize, spent: Duration, time_for_next: Duration) -> bool {
    tried < MIN_TESTS_ALONE || spent <= time_for_next
}

/// A flaky test fails alone in some runs, and one that depends on another test fails in all.
pub fn needs_alone_run(first: &TestResult, runs: usize) -> bool {
    first.outcome == Outcome::Failed && runs < RUNS_OF_A_FAILURE_ALONE
}

pub fn needs_runtime_round(facts: &RuntimeFacts, spent: Duration) -> bool {
    let hit_limit = |rounds: &[Round]| rounds.iter().any(|round| round.limit.is_some());
    let seconds = spent.as_secs();
    let wanted = match runtime_discrepancy(facts) {
        _ if hit_limit(&facts.base) && hit_limit(&facts.change) => 1,
        Discrepancy::None if !hit_limit(&facts.change) => 1,
        Discrepancy::None | Discrepancy::Better => 2,
        Discrepancy::Worse => 3 + 2 * usize::from(seconds < 5) - usize::from(seconds > 120),
        Discrepancy::Chance => 4 + 4 * usize::from(seconds < 30),
    };
    facts.change.len() < wanted
}

pub fn needs_reproduction_run(runs: &ReproductionRuns, spent: Duration) -> bool {
    let wanted = if spent < TIME_FOR_MORE_REPRODUCTION_RUNS { MAX_REPRODUCTION_RUNS } else { MIN_REPRODUCTION_RUNS };
    runs.change.is_empty() || (runs.change.len() < wanted && judge_reproduction(runs).bearing.counts())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{run, suite};

    #[test]
    fn the_inner_cases_of_a_new_test_run_alone_last() {
        let tests = tests_to_run_alone(&suite(&["a:p"], &["a:p b[1]:p b[2]:p b[3]:p c:p d:p e:p f[1]:p"]));
        assert_eq!(
            Vec::from_iter(tests.iter().map(|(test, _)| &test.id)),
            ["b[1]", "b[3]", "c", "d", "e", "f[1]", "b[2]"]
        );
    }

    #[test]
    fn only_edited_files_of_a_slow_suite_run_on_the_base_and_only_if_they_need_no_others() {
        let mut facts = suite(&["a:p b:p"], &["a:p b:p new:p"]);
        (facts.change[0].grain, facts.change[0].tests[1].file) = (crate::Grain::Tests, Some("test_b.py".into()));
        facts.changed_harness.insert("test_b.py".into());
        assert_eq!(edited_tests(&facts), None, "it is fast");
        facts.change[0].run.ms = 60_000;
        let edited = edited_tests(&facts).unwrap();
        assert_eq!(Vec::from_iter(&edited), ["b", "new"]);
        assert_eq!(
            ["b:p new:p", "b:f new:p", "b:p"].map(|words| pass_without_others(&facts, &edited, &run(words))),
            [true, false, false]
        );
        facts.changed_harness.insert("conftest.py".into());
        assert_eq!(edited_tests(&facts), None);
    }

    #[test]
    fn the_old_tests_run_a_third_time_only_if_their_failures_vary() {
        let needs = |runs: &[&str]| {
            needs_old_tests_run(&suite(&["a:p b:p"], &["a:p b:p"]), &Vec::from_iter(runs.iter().copied().map(run)))
        };
        assert!(needs(&["a:f b:p"]) && needs(&["a:f b:p", "a:p b:f"]));
        assert!(!needs(&["a:p b:p"]) && !needs(&["a:f b:p", "a:f b:p"]));
    }
}
