//! The runs that a check needs besides the comparison of a suite: of builds, of each tree's tests on the other's code,
//! of new tests alone, of the program, and of a reviewer's reproductions.

use std::time::Duration;

use crate::facts::review::ReproductionRuns;
use crate::facts::runs::{BuildRun, Outcome, TestResult, TestRun};
use crate::facts::runtime::{Round, RuntimeFacts};
use crate::facts::suite::SuiteFacts;
use crate::findings::review::judge_reproduction;
use crate::findings::runtime::runtime_discrepancy;
use crate::records::{Discrepancy, new_tests};

/// Each new test run alone costs a start of the runner, so these runs have a time budget and a minimum number.
const TIME_FOR_TESTS_ALONE: Duration = Duration::from_secs(30);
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

/// `runs` are the runs so far of the base's tests on the change's code. One that agrees with the base is enough.
pub fn needs_old_tests_run(suite: &SuiteFacts, runs: &[TestRun]) -> bool {
    let agrees = |run: &TestRun| {
        let is_alike = |base: &TestRun| base.has_failures() && base.ids(Outcome::Passed) == run.ids(Outcome::Passed);
        !run.has_failures() || suite.base.first().is_some_and(is_alike)
    };
    runs.len() < MAX_OLD_TEST_RUNS && !runs.iter().any(|run| agrees(run) || run.run.limit.is_some())
}

pub fn needs_more_tests_alone(tried: usize, spent: Duration) -> bool {
    tried < MIN_TESTS_ALONE || spent <= TIME_FOR_TESTS_ALONE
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
