//! Spreads the change's run of a suite over several sandboxes, and leaves out the test files that it cannot affect.

use std::collections::{BTreeSet, HashSet};

use proofbox_ecosystems::{Part, Selection};
use proofbox_judge::plan::BaseResults;
use proofbox_judge::{CommandRun, Grain, Outcome, SuiteFacts, TestRun, Unit};
use proofbox_report::FileChange;
use proofbox_report::text::count;
use proofbox_store::Error;
use proofbox_workspace::{BuiltTree, TestOptions};

use crate::context::CheckContext;
use crate::stages::tests::comparison::SuiteComparison;
use crate::stages::tests::reachable::reached;

pub(super) struct Split<'a> {
    parts: Vec<Part>,
    /// A passing run of the base, and the part that leaves out the tests whose results are taken from it.
    reused: Option<(&'a TestRun, Part)>,
}

impl SuiteComparison<'_, '_> {
    /// `None` if there is nothing to gain.
    pub(super) fn plan_split<'r>(
        &self,
        context: &CheckContext<'_>,
        cached: &'r BaseResults,
        facts: &SuiteFacts,
    ) -> Result<Option<Split<'r>>, Error> {
        let (Some(base), runner) = (cached.runs.first(), self.runner) else { return Ok(None) };
        // What a test file loaded does not show which folders it listed, so no file may be new or gone.
        let may_reuse = runner.is_closed()
            && context.must_fix.is_empty()
            && cached.reusable_inputs().is_some()
            && base.grain >= Grain::Files
            && self.subject.differences.iter().all(FileChange::is_edit);
        let affected = may_reuse.then(|| reached(context, self.suite, &self.sides.base, base, facts)).transpose()?;
        let is_observed = |part: &Part| {
            let mut left_out = base.tests.iter().filter(|test| part.leaves_out(test)).peekable();
            left_out.peek().is_some()
                && left_out.all(|test| test.home().is_some_and(|file| base.loads.contains_key(file)))
        };
        let split = match affected.and_then(Result::ok).filter(is_observed) {
            Some(part) => Split { parts: part.split_further(base, runner.width()), reused: Some((base, part)) },
            None => Split { parts: Part::split(base, runner.width()), reused: None },
        };
        Ok((!split.parts.is_empty()).then_some(split))
    }

    pub(super) fn run_split(
        &self,
        side: &BuiltTree<'_>,
        Split { parts, reused }: &Split<'_>,
        options: TestOptions<'_>,
    ) -> Result<TestRun, Error> {
        self.runner.say(self.suite, &format!("testing the change, in {}", count(parts.len(), "part")));
        let runs = std::thread::scope(|scope| {
            let run = |part| {
                let selection = Some(Selection { part: Some(part), ..Selection::default() });
                scope.spawn(move || self.run_with_timeout(side, TestOptions { selection, ..options }))
            };
            let running: Vec<_> = parts.iter().map(run).collect();
            let ended =
                running.into_iter().map(|one| one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            ended.collect::<Result<Vec<TestRun>, Error>>()
        })?;
        let run = self.joined(runs)?;
        Ok(reused.iter().fold(run, |run, (base, affected)| with_left_out(run, base, affected)))
    }

    /// Merges the parts into one run, which is marked incomplete if a test ran in two parts.
    fn joined(&self, runs: Vec<TestRun>) -> Result<TestRun, Error> {
        let (mut all, mut log, mut is_disjoint) = (TestRun::default(), Vec::new(), true);
        (all.complete, all.opened) = (true, Some(BTreeSet::new()));
        let (number, mut ids) = (runs.len(), HashSet::new());
        for (place, part) in (1..).zip(runs) {
            log.extend(format!("[proofbox: part {place} of {number}]\n").bytes());
            log.extend(self.runner.store.evidence.get(&part.run.log)?);
            if part.run.har.is_some() || !part.run.artifacts.is_empty() {
                self.runner.recorder.cite(&format!("change-tests-part-{place}"), &part.run);
            }
            for test in part.tests {
                let is_first = ids.insert(test.id.clone());
                is_disjoint &= is_first
                    || (test.unit != Unit::Test && (test.outcome == Outcome::Passed || all.tests.contains(&test)));
                all.tests.extend(is_first.then_some(test));
            }
            let ms = all.run.ms + part.run.ms;
            if place == 1 || (all.run.succeeded() && !part.run.succeeded()) {
                all.run = CommandRun { har: None, artifacts: Vec::new(), ..part.run };
            }
            all.run.ms = ms;
            all.parts.resize(part.parts.len(), Default::default());
            for (known, step) in all.parts.iter_mut().zip(part.parts).filter(|(known, _)| known.1 == 0) {
                *known = step;
            }
            all.complete &= part.complete;
            all.canary_passed |= part.canary_passed;
            all.measures_coverage |= part.measures_coverage;
            all.opened = all.opened.zip(part.opened).map(|(known, new)| &known | &new);
            all.trace.extend(part.trace);
            all.stale_copies.extend(part.stale_copies);
            (all.can_shuffle, all.grain) = (part.can_shuffle, part.grain);
            for (file, load) in part.loads {
                let known = all.loads.entry(file).or_default();
                known.paths.extend(load.paths);
                (known.starts_programs, known.micros) = (known.starts_programs || load.starts_programs, load.micros);
            }
        }
        all.run.log = self.runner.store.evidence.put(&log)?;
        Ok(TestRun { complete: all.complete && is_disjoint, ..all })
    }
}

/// Adds the base's results for the tests that the run left out. Its time stays comparable with that of a whole run.
fn with_left_out(mut run: TestRun, base: &TestRun, affected: &Part) -> TestRun {
    let ran: HashSet<String> = run.tests.iter().map(|test| test.id.clone()).collect();
    for test in base.tests.iter().filter(|test| affected.leaves_out(test) && !ran.contains(&test.id)) {
        run.tests.push(test.clone());
        run.reused_tests += 1;
    }
    for (file, load) in &base.loads {
        let known = run.loads.entry(file.clone()).or_insert_with(|| load.clone());
        known.paths.extend(load.paths.iter().cloned());
    }
    run.run.ms = run.run.ms.max(base.run.ms);
    TestRun { opened: run.opened.as_ref().zip(base.opened.as_ref()).map(|(own, other)| own | other), ..run }
}
