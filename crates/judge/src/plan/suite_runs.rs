//! Plans the runs of one suite on both sides, and says which of them count.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use crate::facts::runs::{Outcome, TestRun, Unit};
use crate::facts::suite::SuiteFacts;
use crate::plan::baseline::{BaseResults, CacheStatus, newly_failing};
use crate::plan::broken_tests;
use crate::plan::checkout::{Checkout, needs_copy};
use crate::plan::log::{Batch, LogReader, Purpose, RunLog, RunRequest, Scope, Side};
use crate::records::{Discrepancy, disagreeing, discrepancy, flaky_on_base};

/// What is known before any test runs.
pub struct RunInputs<'a> {
    pub suite: &'a SuiteFacts,
    pub cached: Option<&'a BaseResults>,
    /// In a quick check: the tests that the change can reach, or why they cannot be determined.
    pub reachable: Option<Result<ReachableTests, String>>,
    /// The change touches nothing that the cached runs depend on.
    pub has_same_inputs: bool,
    pub can_split: bool,
    /// The change's first run can use the bytecode that Python compiled on the base.
    pub has_bytecode: bool,
    /// The change's first run is on the instrumented tree.
    pub begins_instrumented: bool,
    /// The change adds a use of randomness, time or threads.
    pub adds_nondeterminism: bool,
    pub has_must_fix: bool,
}

pub struct ReachableTests {
    /// The cached results, without the tests that are left out.
    pub cached: BaseResults,
    pub left_out: usize,
}

pub enum Next {
    Run(Batch),
    Done(Box<CountedRuns>),
}

pub struct CountedRuns {
    /// The suite's facts, with the runs that count.
    pub facts: SuiteFacts,
    pub base_checkout: Checkout,
    pub change_checkout: Checkout,
    pub cache_update: CacheUpdate,
    /// The base's bytecode makes a test fail on both sides, so later checks should not use it.
    pub bytecode_breaks_tests: bool,
    /// A split run that does not count.
    pub rejected_split: Option<TestRun>,
}

/// How the base's counted runs update the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheUpdate {
    None,
    /// The runs include cached ones, so they keep the cache entry's expiry time.
    Extend,
    Replace,
}

/// Returns the next batch to run, or the final result. Call it again after appending each batch's results to the log.
pub fn next_runs(inputs: &RunInputs<'_>, log: &RunLog) -> Next {
    plan(inputs, &mut LogReader::new(log)).map_or_else(Next::Run, |counted| Next::Done(Box::new(counted)))
}

fn plan(inputs: &RunInputs<'_>, log: &mut LogReader<'_>) -> Result<CountedRuns, Batch> {
    if let Some((cached, run)) =
        inputs.cached.filter(|_| inputs.has_same_inputs).and_then(|all| Some((all, all.runs.first()?)))
    {
        let reused = TestRun { run: run.run.reused(), reused_tests: run.tests.len(), ..run.clone() };
        return Ok(CountedRuns::new(with_runs(inputs.suite, &cached.runs, &reused), cached.checkout, cached.checkout));
    }
    let why_whole = match &inputs.reachable {
        Some(Ok(reachable)) => match plan_reachable(inputs, reachable, log)? {
            Some(counted) => return Ok(counted),
            None => Some("some behave otherwise without the rest".into()),
        },
        Some(Err(why)) => Some(why.clone()),
        None => None,
    };
    plan_whole(inputs, SuiteFacts { left_out: why_whole.map(Err), ..inputs.suite.clone() }, log)
}

fn with_runs(suite: &SuiteFacts, base: &[TestRun], change: &TestRun) -> SuiteFacts {
    SuiteFacts { base: base.to_vec(), change: vec![change.clone()], ..suite.clone() }
}

/// `None` if leaving tests out changes what the others do.
fn plan_reachable(
    inputs: &RunInputs<'_>,
    ReachableTests { cached, left_out }: &ReachableTests,
    log: &mut LogReader<'_>,
) -> Result<Option<CountedRuns>, Batch> {
    let Some(cached_run) = cached.runs.first() else { return Ok(None) };
    let request = |side| RunRequest::new(side, Scope::Reachable, cached.checkout);
    let plain = RunRequest { bytecode: inputs.has_bytecode, ..request(Side::Change) };
    let [mut first] =
        log.run(Purpose::First, [RunRequest { instrumented: inputs.begins_instrumented, ..plain.clone() }])?;
    let mut traced = Vec::new();
    if inputs.begins_instrumented && !stands_for_change(inputs, &cached.runs, &first) {
        let [as_it_is] = log.run(Purpose::WithoutMarkers, [plain])?;
        traced.push(std::mem::replace(&mut first, as_it_is));
    }
    let mut facts =
        SuiteFacts { left_out: Some(Ok(*left_out)), traced, ..with_runs(inputs.suite, &cached.runs, &first) };
    let skips_alike = |run: &TestRun| run.count(Outcome::Skipped) == cached_run.count(Outcome::Skipped);
    if discrepancy(&facts) != Discrepancy::None
        || first.has_failures()
        || inputs.has_must_fix
        || !reports_all(&cached.runs[..1], &first)
        || !skips_alike(&first)
    {
        // The cause may be the omitted tests, which would affect the base too, or a stale cache.
        let [again] = log.run(Purpose::ConfirmBase, [request(Side::Base)])?;
        let control = with_runs(&SuiteFacts::default(), &cached.runs, &again);
        if discrepancy(&control) != Discrepancy::None
            || !skips_alike(&again)
            || needs_copy(&first)
            || cached.may_need_name(&first)
        {
            return Ok(None);
        }
        facts.base = vec![again];
    }
    let counted = CountedRuns::new(facts, cached.checkout, cached.checkout);
    counted.with_reruns(inputs, &Scope::Reachable, Vec::new(), log).map(Some)
}

fn plan_whole(inputs: &RunInputs<'_>, mut facts: SuiteFacts, log: &mut LogReader<'_>) -> Result<CountedRuns, Batch> {
    let checkout = inputs.cached.map_or(Checkout::Stacked, |cached| cached.checkout);
    let in_own_order =
        RunRequest { bytecode: inputs.has_bytecode, ..RunRequest::new(Side::Change, Scope::Whole, checkout) };
    let split_against = inputs.cached.filter(|_| inputs.can_split);
    let scope = if split_against.is_some() { Scope::Split } else { Scope::Whole };
    let instrumented = inputs.begins_instrumented;
    let (base, is_cached, mut first) =
        first_runs(inputs.cached, RunRequest { scope, instrumented, ..in_own_order.clone() }, log)?;
    facts.base_was_uncached = !is_cached;
    if let Some((cached, fresh)) = inputs.cached.zip(base.runs.first()).filter(|_| !is_cached) {
        facts.known_flaky.extend(newly_failing(&cached.runs, fresh));
    }

    let is_in_place = base.checkout == checkout && !base.may_need_name(&first);
    if is_in_place && split_against.is_none() && !inputs.has_must_fix && first.has_failures() {
        let so_far = with_runs(&facts, &base.runs, &first);
        if let Some(confirmed) = broken_tests::confirm(&so_far, checkout, log)? {
            let counted = CountedRuns::new(SuiteFacts { change: vec![confirmed], ..so_far }, checkout, checkout);
            return Ok(counted.with_cache_update(is_cached, false));
        }
    }

    let mut rejected_split = None;
    let has_markers_in_doubt = instrumented && !stands_for_change(inputs, &base.runs, &first);
    if split_against.is_some_and(|cached| has_markers_in_doubt || !agrees(inputs, &cached.runs, &first)) {
        let [own] = log.run(Purpose::OwnOrder, [in_own_order])?;
        let split = std::mem::replace(&mut first, own);
        let passed = first.ids(Outcome::Passed);
        let failed = split.tests.iter().filter(|test| test.outcome == Outcome::Failed && test.unit == Unit::Test);
        facts.worse_when_split = failed.map(|test| test.id.clone()).filter(|id| passed.contains(id)).collect();
        facts.traced.extend(instrumented.then(|| split.clone()));
        rejected_split = Some(split);
    } else if has_markers_in_doubt && base.checkout == checkout {
        let [as_it_is] = log.run(Purpose::WithoutMarkers, [in_own_order])?;
        facts.traced.push(std::mem::replace(&mut first, as_it_is));
    }
    let change_checkout = base.checkout_of_change(&first, log)?;
    if change_checkout != checkout {
        let plain = RunRequest::new(Side::Change, Scope::Whole, change_checkout);
        if instrumented {
            let [as_it_is, traced] =
                log.run(Purpose::OtherWorkspace, [plain.clone(), RunRequest { instrumented, ..plain }])?;
            (first, facts.traced) = (as_it_is, vec![traced]);
        } else {
            [first] = log.run(Purpose::OtherWorkspace, [plain])?;
        }
    }

    let has_failures = first.has_failures();
    (facts.base, facts.change) = (base.runs, vec![first]);
    // Only tests that failed in every cached run were confirmed, so a flaky test's failure needs fresh base runs.
    let rests_on_chance = has_failures && !flaky_on_base(&facts).is_empty();
    let is_renewed = is_cached && (discrepancy(&facts) != Discrepancy::None || rests_on_chance || inputs.has_must_fix);
    let unconfirmed = if is_renewed { std::mem::take(&mut facts.base) } else { Vec::new() };
    let counted =
        CountedRuns::new(facts, base.checkout, change_checkout).with_reruns(inputs, &Scope::Whole, unconfirmed, log)?;
    Ok(CountedRuns { rejected_split, ..counted.with_cache_update(is_cached, is_renewed) })
}

/// The base's results, whether they are the cached ones, and the change's first run.
fn first_runs(
    cached: Option<&BaseResults>,
    on_change: RunRequest,
    log: &mut LogReader<'_>,
) -> Result<(BaseResults, bool, TestRun), Batch> {
    let on_base = RunRequest::new(Side::Base, Scope::Whole, Checkout::Stacked);
    let [base, change] = match cached.map(|cached| (cached, cached.status())) {
        Some((cached, CacheStatus::Usable)) => {
            let [change] = log.run(Purpose::First, [on_change])?;
            return Ok((cached.clone(), true, change));
        }
        Some((cached, CacheStatus::NeedsFailures(failures))) => {
            let only_failures = RunRequest::new(Side::Base, Scope::Tests(failures.clone()), cached.checkout);
            let [again, change] = log.run(Purpose::First, [only_failures, on_change])?;
            if cached.failures_recur(&failures, &again) {
                return Ok((cached.clone(), true, change));
            }
            let [base] = log.run(Purpose::ConfirmBase, [on_base])?;
            [base, change]
        }
        Some((_, CacheStatus::Unusable)) | None => log.run(Purpose::First, [on_base, on_change])?,
    };
    Ok((BaseResults::confirm(base, log)?, false, change))
}

fn reports_all(base: &[TestRun], change: &TestRun) -> bool {
    let reported: HashSet<&String> = change.tests.iter().map(|test| &test.id).collect();
    base.iter().flat_map(|run| &run.tests).all(|test| test.unit != Unit::Test || reported.contains(&test.id))
}

/// A run that was split or instrumented counts only if it shows no difference from the base, better or worse.
fn agrees(inputs: &RunInputs<'_>, base: &[TestRun], run: &TestRun) -> bool {
    run.complete
        && reports_all(base, run)
        && base.first().is_some_and(|base| run.ids(Outcome::Skipped).is_subset(&base.ids(Outcome::Skipped)))
        && discrepancy(&with_runs(inputs.suite, base, run)) == Discrepancy::None
        && !(inputs.has_must_fix && run.has_failures())
}

/// Whether a run of the instrumented tree counts. Markers would alter the figures of the project's own coverage tool.
fn stands_for_change(inputs: &RunInputs<'_>, base: &[TestRun], instrumented: &TestRun) -> bool {
    !instrumented.measures_coverage && agrees(inputs, base, instrumented)
}

/// A test that fails half the time looks like a regression in one check of 4 after one run of each side, in one of
/// 64 after three, and in one of 1,024 after five. Slow suites get fewer, so that a verdict stays in reach.
/// A change that `adds_nondeterminism` is run again even while nothing differs.
fn needs_rerun(facts: &SuiteFacts, adds_nondeterminism: bool, spent: Duration) -> bool {
    let (runs, spent) = (facts.change.len(), spent.as_secs());
    let hit_limit = |runs: &[TestRun]| runs.iter().any(|run| run.run.limit.is_some());
    let seconds_per_run = facts.change.first().map_or(0, |run| run.run.ms / 1000);
    // A test that failed only with markers may have failed by chance.
    let failed_with_markers = (facts.traced.iter().zip(&facts.change))
        .any(|(traced, plain)| !traced.ids(Outcome::Failed).is_disjoint(&plain.ids(Outcome::Passed)));
    // A run with markers that had the very same failures is one more sign that they are no chance.
    let has_same_failures = |traced: &&TestRun| {
        traced.has_failures() && facts.change.iter().all(|plain| failures(plain) == failures(traced))
    };
    let alike = runs + facts.traced.iter().filter(has_same_failures).count();
    match discrepancy(facts) {
        _ if hit_limit(&facts.base) && hit_limit(&facts.change) => false,
        Discrepancy::None | Discrepancy::Better if adds_nondeterminism && runs < 10 && spent + seconds_per_run < 10 => {
            true
        }
        Discrepancy::None => failed_with_markers && (runs < 2 || (runs < 5 && spent < 3)),
        Discrepancy::Better => runs < 2,
        Discrepancy::Worse => runs < 2 || (alike < 3 && spent < 20) || (alike < 5 && spent < 3),
        Discrepancy::Chance => runs < 4 || (runs < 24 && spent < 60),
    }
}

/// The failed tests, and `None` for the command if that failed.
fn failures(run: &TestRun) -> BTreeSet<Option<&String>> {
    run.ids(Outcome::Failed).into_iter().map(Some).chain((!run.run.succeeded()).then_some(None)).collect()
}

impl CountedRuns {
    fn new(facts: SuiteFacts, base_checkout: Checkout, change_checkout: Checkout) -> Self {
        let cache_update = CacheUpdate::None;
        Self { facts, base_checkout, change_checkout, cache_update, bytecode_breaks_tests: false, rejected_split: None }
    }

    /// `is_renewed` says that fresh runs of the base took the place of the cached ones.
    fn with_cache_update(self, was_cached: bool, is_renewed: bool) -> Self {
        let cache_update = match self.facts.change.len() {
            _ if self.facts.base.iter().any(|run| run.run.limit.is_some()) => CacheUpdate::None,
            _ if !was_cached => CacheUpdate::Replace,
            1 => CacheUpdate::None,
            _ if is_renewed => CacheUpdate::Replace,
            _ => CacheUpdate::Extend,
        };
        Self { cache_update, ..self }
    }

    /// Adds reruns until the comparison is settled. `unconfirmed` are cached runs of the base. One of them counts if
    /// the first fresh run agrees with them.
    fn with_reruns(
        mut self,
        inputs: &RunInputs<'_>,
        scope: &Scope,
        mut unconfirmed: Vec<TestRun>,
        log: &mut LogReader<'_>,
    ) -> Result<Self, Batch> {
        let (began, mut used_bytecode, facts) = (log.elapsed, inputs.has_bytecode, &mut self.facts);
        let on_base = RunRequest::new(Side::Base, scope.clone(), self.base_checkout);
        let on_change = RunRequest::new(Side::Change, scope.clone(), self.change_checkout);
        // Reruns come last, so any results left in the log are reruns that were already found necessary.
        while facts.base.is_empty()
            || log.has_more()
            || needs_rerun(facts, inputs.adds_nondeterminism, log.elapsed - began)
        {
            let next_on_change = RunRequest { round: facts.change.len(), ..on_change.clone() };
            if facts.base.len() > facts.change.len() {
                facts.change.extend(log.run(Purpose::Rerun, [next_on_change])?);
            } else {
                let next_on_base = RunRequest { round: facts.base.len(), ..on_base.clone() };
                let [base, change] = log.run(Purpose::Rerun, [next_on_base, next_on_change])?;
                let cached = std::mem::take(&mut unconfirmed);
                facts.known_flaky.extend(newly_failing(&cached, &base));
                let agrees = !cached.is_empty() && disagreeing(&cached, &base).is_empty();
                facts.base.extend(cached.into_iter().take(agrees.into()).chain([base]));
                facts.change.push(change);
            }
            if std::mem::take(&mut used_bytecode) && is_failed_by_bytecode(&facts.change, &on_base, log)? {
                facts.change.remove(0);
                self.bytecode_breaks_tests = true;
            }
        }
        Ok(self)
    }
}

/// Whether the bytecode caused the failures that only the change's first run had: they must also occur on the base with
/// that bytecode.
fn is_failed_by_bytecode(change: &[TestRun], on_base: &RunRequest, log: &mut LogReader<'_>) -> Result<bool, Batch> {
    let [first, .., last] = change else { return Ok(false) };
    let only_first = &failures(first) - &failures(last);
    if only_first.is_empty() {
        return Ok(false);
    }
    let [control] = log.run(Purpose::ConfirmBase, [RunRequest { bytecode: true, ..on_base.clone() }])?;
    Ok(only_first.is_subset(&failures(&control)))
}
