//! Spreads the change's run of a suite over several sandboxes.

use std::collections::HashSet;

use proofbox_ecosystems::{Part, Selection};
use proofbox_judge::{CommandRun, Outcome, TestRun, Unit};
use proofbox_store::Error;
use proofbox_workspace::{BuiltTree, TestOptions};

use crate::stages::tests::comparison::SuiteComparison;

impl SuiteComparison<'_, '_> {
    pub(super) fn run_split(
        &self,
        side: &BuiltTree<'_>,
        parts: &[Part],
        options: TestOptions<'_>,
    ) -> Result<TestRun, Error> {
        self.runner.say(self.suite, &format!("testing the change, in {} parts", parts.len()));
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
        self.joined(runs)
    }

    /// Merges the parts into one run, which is marked incomplete if a test ran in two parts.
    fn joined(&self, runs: Vec<TestRun>) -> Result<TestRun, Error> {
        let (mut all, mut log, mut is_disjoint) = (TestRun { complete: true, ..TestRun::default() }, Vec::new(), true);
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
