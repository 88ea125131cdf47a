//! One suite's tests from start to end: gathers what the judge needs to plan their runs, and keeps the results.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use proofbox_ecosystems::{Suite, is_manifest};
use proofbox_judge::plan::{
    self, BaseResults, CacheUpdate, Checkout, CountedRuns, ReachableTests, RunInputs, RunRequest, Scope,
};
use proofbox_judge::{SuiteFacts, TestRun, Unit};
use proofbox_report::Files;
use proofbox_store::Error;
use proofbox_syntax::harness::is_shared_fixture;
use proofbox_syntax::{honesty, is_source};
use proofbox_workspace::TestOptions;

use crate::context::{CheckContext, PENDING_BASE_POLL_INTERVAL};
use crate::stages::build::BuiltSides;
use crate::stages::tests::comparison::SuiteComparison;
use crate::stages::tests::executor::Executor;
use crate::stages::tests::reachable::wants_function_index;
use crate::stages::tests::results_cache::CachedResults;

/// Adds the results of the suite's tests to `facts`. If one of the extra runs ends in an error, the results stay.
/// Returns the checkout that the change's tests need.
pub(crate) fn compare<'a>(
    context: &CheckContext<'a>,
    suite: &Suite,
    sides: &BuiltSides<'a>,
    facts: &mut SuiteFacts,
) -> Result<Checkout, Error> {
    let (CheckContext { runner, subject, .. }, known) = (*context, &*facts);
    let mut comparison = SuiteComparison {
        runner,
        subject,
        suite,
        sides,
        hang_timeout_ms: AtomicU64::default(),
        checkout: Checkout::Stacked,
        part: None,
        bytecode: false,
    };
    let plain_first_run = comparison.plain_first_run(context, known);
    let (cached, run_ahead) = comparison.cached_results(context, &plain_first_run)?;
    let results = cached.as_ref().map(|cached| &cached.results);
    results.inspect(|results| comparison.learn_timeout(&results.runs, known));
    comparison.checkout = results.map_or(Checkout::Stacked, |results| results.checkout);
    let has_same_inputs = results.is_some_and(|results| {
        context.must_fix.is_empty()
            && comparison.results_cache().has_same_inputs(results, (&subject.tree, &subject.differences))
    });
    let reachable = (context.quick && suite.test.is_some() && !has_same_inputs)
        .then(|| comparison.select_reachable(context, results, known));
    let splits = suite.split && !has_same_inputs && !matches!(reachable, Some(Ok(Ok(_))));
    let split = results.filter(|_| splits).map(|results| comparison.plan_split(context, results, known));
    let split = split.transpose()?.flatten();
    let tolerates_markers = plain_first_run.instrumented
        && results.is_none_or(|results| results.runs.iter().all(|run| !run.measures_coverage));
    let inputs = RunInputs {
        suite: known,
        cached: results,
        reachable: reachable.transpose()?,
        has_same_inputs,
        can_split: split.is_some(),
        has_bytecode: plain_first_run.bytecode,
        begins_instrumented: tolerates_markers,
        adds_nondeterminism: comparison.adds_nondeterminism(known),
        has_must_fix: !context.must_fix.is_empty(),
    };
    let run_ahead = run_ahead.as_ref().map(|run| (&plain_first_run, run));
    let executor = Executor { comparison: &comparison, context, inputs: &inputs, split: split.as_ref(), run_ahead };
    let test = || follow_plan_with_markers(&executor);
    // Beside a known base, the run of its tests on the change's code need not wait. If it fails to run, it is tried again.
    let edits_tests = suite.test.is_some() && !known.changed_harness.is_empty() && !has_same_inputs;
    let (old_tests, counted) = match edits_tests && results.is_some() && runner.width() > 1 {
        true => runner.both(|| Ok(comparison.begin_old_tests(known, plain_first_run.bytecode).ok().flatten()), test)?,
        false => (None, test()?),
    };

    let is_narrowed = matches!(counted.facts.left_out, Some(Ok(_)));
    let is_as_begun = comparison.checkout == counted.change_checkout && comparison.part.is_some() == is_narrowed;
    let passed_at_once = matches!(&counted.facts.change[..], [only] if !only.has_failures());
    comparison.bytecode = plain_first_run.bytecode && is_as_begun && passed_at_once;
    comparison.checkout = counted.change_checkout;
    comparison.part.take_if(|_| !is_narrowed);
    comparison.keep_results(&counted, cached.as_ref());

    *facts = counted.facts;
    if plan::needs_crossed_runs(facts) {
        facts.crossed = comparison.cross(facts, old_tests.filter(|_| is_as_begun), !context.must_fix.is_empty())?;
        facts.alone = comparison.each_alone(facts)?;
    }
    Ok(comparison.checkout)
}

/// Follows the plan, and beside it makes any run with markers that the plan does not hold.
fn follow_plan_with_markers(executor: &Executor<'_, '_>) -> Result<CountedRuns, Error> {
    let Executor { comparison, context, inputs, .. } = executor;
    let (SuiteComparison { runner, sides, .. }, follow_plan) = (comparison, || executor.follow_plan());
    match sides.instrumented.as_ref().filter(|_| !inputs.begins_instrumented && !inputs.has_same_inputs) {
        // Every test runs now anyway, and the index makes the next quick checks on this base the shortest.
        None if inputs.cached.is_none() && inputs.begins_instrumented && wants_function_index(context) => {
            let (index, counted) = runner.both(|| comparison.make_index(), follow_plan)?;
            // Tests may take other paths in another kind of checkout.
            if counted.base_checkout == comparison.checkout {
                comparison.results_cache().write_functions(&index);
            }
            Ok(counted)
        }
        None => follow_plan(),
        Some(instrumented) => {
            let (traced, mut counted) = runner.both(|| comparison.run_on(instrumented, None), follow_plan)?;
            counted.facts.traced.push(traced);
            Ok(counted)
        }
    }
}

impl SuiteComparison<'_, '_> {
    /// The run that the plan begins with, unless the base's results call for another.
    fn plain_first_run(&self, context: &CheckContext<'_>, known: &SuiteFacts) -> RunRequest {
        let Self { runner, subject, suite, sides, .. } = self;
        RunRequest {
            // Changed runner settings may turn compiler warnings into errors, which cached bytecode would hide.
            bytecode: !context.ignores_caches
                && sides.base.bytecode(runner).is_some()
                && known.changed_harness.iter().all(|path| is_source(path) && !is_shared_fixture(path)),
            instrumented: sides.instrumented.is_some()
                && suite.test_script(&subject.tree).is_none_or(|script| script.tolerates_markers()),
            ..RunRequest::new(plan::Side::Change, Scope::Whole, Checkout::Stacked)
        }
    }

    fn adds_nondeterminism(&self, known: &SuiteFacts) -> bool {
        let adds = |path: &String| {
            let [old, new] = [&self.subject.base, &self.subject.tree].map(|tree| tree.text(path).unwrap_or_default());
            honesty::adds_nondeterminism(path, &old, &new)
        };
        self.suite.test.is_some() && !known.untouched_by_change && known.changed.iter().any(adds)
    }

    /// The base's results. If the check of a change ahead in the merge queue is about to bring them, this waits, and
    /// meanwhile makes the run that the plan is likely to begin with.
    fn cached_results(
        &self,
        context: &CheckContext<'_>,
        first: &RunRequest,
    ) -> Result<(Option<CachedResults>, Option<TestRun>), Error> {
        let (Self { runner, suite, sides, .. }, mut run_ahead) = (self, None);
        loop {
            let is_pending = (context.is_base_pending)();
            let cached = (!context.ignores_caches).then(|| self.results_cache().read()).flatten();
            if cached.is_some() || !is_pending {
                return Ok((cached, run_ahead));
            } else if run_ahead.is_none() && !suite.split {
                let change = if first.instrumented { sides.traced(runner, suite) } else { self.change() }?;
                let options = TestOptions { bytecode: first.bytecode, ..TestOptions::default() };
                run_ahead = Some(self.run_with_timeout(change, options)?);
            } else {
                std::thread::sleep(PENDING_BASE_POLL_INTERVAL);
            }
        }
    }

    /// Raises the hang timeout to suit these runs of the base, unless the policy sets a time limit. The longest run
    /// counts, because an earlier one may have failed quickly on the wrong kind of workspace.
    pub(super) fn learn_timeout(&self, base: &[TestRun], known: &SuiteFacts) {
        if let Some(timeout) = plan::hang_timeout(base, known).filter(|_| self.runner.policy.limits.time.is_none()) {
            self.hang_timeout_ms.fetch_max(timeout.as_millis() as u64, Ordering::Relaxed);
        }
    }

    /// Narrows the comparison to the tests that the change can reach, or says why they cannot be determined.
    fn select_reachable(
        &mut self,
        context: &CheckContext<'_>,
        cached: Option<&BaseResults>,
        known: &SuiteFacts,
    ) -> Result<Result<ReachableTests, String>, Error> {
        let Some((cached, whole_run)) = cached.and_then(|cached| Some((cached, cached.runs.first()?))) else {
            return Ok(Err("they had not yet run on this base".into()));
        };
        Ok(self.choose_tests(context, whole_run, known)?.map(|part| {
            let left_out =
                whole_run.tests.iter().filter(|test| part.leaves_out(test) && test.unit == Unit::Test).count();
            self.part = Some(part.searching_known_files(&self.subject.base, whole_run, &known.changed));
            let runs = cached.runs.iter().map(|run| self.within_part(run.clone())).collect();
            ReachableTests { cached: BaseResults { checkout: cached.checkout, runs }, left_out }
        }))
    }

    /// Cites the runs as evidence, and caches what later checks can use.
    fn keep_results(&self, counted: &CountedRuns, cached: Option<&CachedResults>) {
        let (runner, facts, cache) = (self.runner, &counted.facts, self.results_cache());
        counted.rejected_split.iter().for_each(|split| runner.recorder.cite("change-tests-split", &split.run));
        for (name, runs) in
            [("base-tests", &facts.base), ("change-tests", &facts.change), ("change-tests-with-markers", &facts.traced)]
        {
            runs.iter().filter(|_| self.suite.test.is_some()).for_each(|run| runner.recorder.cite(name, &run.run));
        }
        let made = match counted.cache_update {
            CacheUpdate::None => None,
            CacheUpdate::Extend => cached.map(|cached| cached.made),
            CacheUpdate::Replace => Some(SystemTime::now()),
        };
        let reused = cached.filter(|_| facts.change.iter().any(|run| run.reused_tests > 0));
        reused
            .iter()
            .flat_map(|cached| &cached.isolation)
            .for_each(|kept| runner.recorder.add_sandbox(kept, &[], false));
        let entry = |made, checkout, runs: &[TestRun]| CachedResults {
            made,
            isolation: runner.recorder.isolation(),
            results: BaseResults { checkout, runs: runs.to_vec() },
        };
        if let Some(made) = made {
            cache.write(&entry(made, counted.base_checkout, &facts.base));
        }
        if plan::can_promote(facts) && !facts.changed.iter().any(|path| is_manifest(path)) {
            let made = reused.map_or_else(SystemTime::now, |cached| cached.made);
            cache.offer_for_promotion(&self.subject.tree.oid, &entry(made, self.checkout, &facts.change));
        }
        if counted.bytecode_breaks_tests {
            self.sides.base.do_without_bytecode(runner);
        }
    }
}
