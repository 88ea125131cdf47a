//! Decides when the base's results can be trusted. Cached results suffice only for tests that pass on both sides. A
//! result that blames, excuses or credits a change must be observed again during the change's own check.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::facts::runs::{Outcome, TestResult, TestRun, Unit};
use crate::facts::suite::{Setup, SuiteFacts};
use crate::plan::checkout::{Checkout, needs_copy, shows_folder_name};
use crate::plan::log::{Batch, LogReader, Purpose, RunRequest, Scope, Side};

/// A suite's results on the base.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BaseResults {
    pub checkout: Checkout,
    pub runs: Vec<TestRun>,
}

/// Whether cached results can be used.
pub(super) enum CacheStatus {
    Usable,
    /// Usable if these tests fail again.
    NeedsFailures(Vec<TestResult>),
    Unusable,
}

impl BaseResults {
    /// What the runs opened, if they may stand for a tree that differs in none of that. Only passes may.
    pub fn reusable_inputs(&self) -> Option<BTreeSet<String>> {
        let has_passed = |run: &&TestRun| run.complete && !run.has_failures() && !run.canary_passed;
        let each = self.runs.iter().map(|run| Some(run).filter(has_passed)?.opened.clone());
        each.reduce(|one, other| Some(&one? | &other?))?
    }

    pub(super) fn status(&self) -> CacheStatus {
        let Some(first) = self.runs.first() else { return CacheStatus::Unusable };
        if self.runs.iter().any(|run| run.complete && !run.has_failures()) {
            return CacheStatus::Usable;
        }
        let failed: Vec<_> = self.runs.iter().map(|run| run.ids(Outcome::Failed)).collect();
        let always_fails = |test: &&TestResult| failed.iter().all(|ids| ids.contains(&test.id));
        let failures: Vec<TestResult> = first.tests.iter().filter(always_fails).cloned().collect();
        let can_be_selected =
            first.complete && !failures.is_empty() && failures.iter().all(|test| test.unit == Unit::Test);
        if can_be_selected { CacheStatus::NeedsFailures(failures) } else { CacheStatus::Unusable }
    }

    /// Whether each of the cached `failures` fails `again`, at the same place.
    pub(super) fn failures_recur(&self, failures: &[TestResult], again: &TestRun) -> bool {
        let place = |test: &TestResult| test.failure.as_ref().map(|failure| (failure.path.clone(), failure.line));
        let failed = again.tests.iter().filter(|test| test.outcome == Outcome::Failed);
        let places: HashMap<&String, _> = failed.map(|test| (&test.id, place(test))).collect();
        self.runs.first().is_some_and(|first| first.parts == again.parts)
            && failures.iter().all(|test| places.get(&test.id) == Some(&place(test)))
    }

    /// Confirms the base's `first` run if it has failures, because they would excuse the same failures on the change.
    /// The second run uses a copied workspace, in case the overlay caused them.
    pub(super) fn confirm(first: TestRun, log: &mut LogReader<'_>) -> Result<Self, Batch> {
        if !first.has_failures() || first.run.limit.is_some() {
            return Ok(Self { checkout: Checkout::Stacked, runs: vec![first] });
        }
        let mut run = |checkout| {
            log.run(Purpose::ConfirmBase, [RunRequest::new(Side::Base, Scope::Whole, checkout)]).map(|[run]| run)
        };
        let on_copy = run(Checkout::Copied)?;
        let named = on_copy.tests.iter().filter_map(|test| test.failure.as_ref()).any(shows_folder_name);
        let named = named.then(|| run(Checkout::Named)).transpose()?.filter(|named| only_gains(named, &on_copy));
        let (checkout, best) = named.as_ref().map_or((Checkout::Copied, &on_copy), |named| (Checkout::Named, named));
        let is_better = score(best) > score(&first);
        // A flaky test can do better by chance, so the overlay gets another run, unless the output shows its rename
        // error.
        let again = (is_better && !needs_copy(&first)).then(|| run(Checkout::Stacked)).transpose()?;
        if is_better && again.as_ref().is_none_or(|again| score(again) == score(&first)) {
            return Ok(Self { checkout, runs: vec![named.unwrap_or(on_copy)] });
        }
        let runs = [Some(first), Some(on_copy).filter(|run| run.run.limit.is_none()), again];
        Ok(Self { checkout: Checkout::Stacked, runs: runs.into_iter().flatten().collect() })
    }

    /// Whether a test that the base lacks may have failed for the name of its folder.
    pub(super) fn may_need_name(&self, change: &TestRun) -> bool {
        let old: HashSet<&String> = self.runs.iter().flat_map(|run| &run.tests).map(|test| &test.id).collect();
        let mut new = change.tests.iter().filter(|test| test.outcome == Outcome::Failed && !old.contains(&test.id));
        self.checkout != Checkout::Named
            && change.run.limit.is_none()
            && new.any(|test| test.failure.as_ref().is_some_and(shows_folder_name))
    }

    /// The checkout that the change's tests need, given their `first` run.
    pub(super) fn checkout_of_change(&self, first: &TestRun, log: &mut LogReader<'_>) -> Result<Checkout, Batch> {
        let usual = self.checkout.max(if needs_copy(first) { Checkout::Copied } else { Checkout::Stacked });
        if !self.may_need_name(first) {
            return Ok(usual);
        }
        // The usual checkout gets another run too, because a flaky test can do better by chance.
        let requests = [usual, Checkout::Named].map(|checkout| RunRequest::new(Side::Change, Scope::Whole, checkout));
        let [again, named] = log.run(Purpose::OtherWorkspace, requests)?;
        Ok(if only_gains(&named, first) && only_gains(&named, &again) { Checkout::Named } else { usual })
    }
}

/// What setup installed keeps the usual path, so a second path can break tests too. They would then fail on both sides.
fn only_gains(named: &TestRun, usual: &TestRun) -> bool {
    score(named) > score(usual) && usual.ids(Outcome::Passed).is_subset(&named.ids(Outcome::Passed))
}

fn score(run: &TestRun) -> (usize, bool) {
    (run.count(Outcome::Passed), run.run.succeeded())
}

/// The tests that fail in a fresh run of the base, and passed in a cached one. An outage may have begun, or they may be
/// flaky, so one failure is too little to excuse the change.
pub(super) fn newly_failing(cached: &[TestRun], fresh: &TestRun) -> Vec<String> {
    let passed: BTreeSet<&String> = cached.iter().flat_map(|run| run.ids(Outcome::Passed)).collect();
    fresh.ids(Outcome::Failed).intersection(&passed).map(|id| (*id).clone()).collect()
}

/// How long a run of the change may take before it counts as hung. `None` if no run of the base is a usable measure.
pub fn hang_timeout(base: &[TestRun], suite: &SuiteFacts) -> Option<Duration> {
    let representative = base.iter().filter(|run| run.complete && run.count(Outcome::Passed) > 0);
    let ms = representative.map(|run| run.run.ms).max()?;
    // New tests may be slow ones.
    let allowance = Duration::from_secs(if suite.changed_harness.is_empty() { 30 } else { 180 });
    Some(allowance + Duration::from_millis(ms) * 10)
}

/// Whether the change's results may be reused if its tree becomes a base. They must have no failure, because that would
/// excuse the same failure on the next change.
pub fn can_promote(suite: &SuiteFacts) -> bool {
    matches!(suite.build.setup, Setup::Current)
        && !matches!(suite.left_out, Some(Ok(_)))
        && suite.change.iter().all(|run| run.complete && !run.has_failures() && !run.canary_passed)
}
