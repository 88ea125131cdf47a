//! Spreads the change's run of a suite over several sandboxes. That counts only if it shows nothing new: any
//! difference from the base, for better or worse, is left to a run in the suite's own order.

use std::collections::{BTreeSet, HashSet};

use proofbox_lang::{Part, Selection};
use proofbox_model::{CommandRun, Dispute, Outcome, SuiteObservation, TestRun, Unit, dispute};

use super::base::BaseResults;
use super::{Trial, against};
use crate::Error;

fn ids(run: &TestRun, outcome: Outcome) -> BTreeSet<&String> {
    run.tests.iter().filter(|test| test.outcome == outcome && test.unit == Unit::Test).map(|test| &test.id).collect()
}

impl Trial<'_, '_> {
    pub(super) fn split(&self, known: &BaseResults, seen: &mut SuiteObservation) -> Result<TestRun, Error> {
        let parts = known.runs.first().map(|run| Part::split(run, self.bench.width())).unwrap_or_default();
        if parts.is_empty() {
            return self.first(None);
        }
        self.bench.say(self.suite, &format!("testing the change, in {} parts", parts.len()));
        let runs = std::thread::scope(|scope| {
            let run =
                |part| scope.spawn(move || self.first(Some(Selection { part: Some(part), ..Selection::default() })));
            let running: Vec<_> = parts.iter().map(run).collect();
            let ended =
                running.into_iter().map(|one| one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            ended.collect::<Result<Vec<TestRun>, Error>>()
        })?;
        let (joined, is_disjoint) = self.joined(runs)?;
        let reported: HashSet<&String> = joined.tests.iter().map(|test| &test.id).collect();
        let ran = known.runs.iter().flat_map(|run| &run.tests).filter(|test| test.unit == Unit::Test);
        let newly_skipped = &ids(&joined, Outcome::Skipped) - &ids(&known.runs[0], Outcome::Skipped);
        if is_disjoint
            && joined.complete
            && ran.map(|test| &test.id).all(|id| reported.contains(id))
            && newly_skipped.is_empty()
            && dispute(&against(seen, &known.runs, &joined)) == Dispute::None
            && (self.bench.must_fix.is_empty() || !joined.has_failures())
        {
            return Ok(joined);
        }
        self.bench.cite("change-tests-split", &joined.run);
        self.bench.say(self.suite, "testing the change again, in the suite's own order");
        let own = self.first(None)?;
        seen.worse_when_split =
            (&ids(&joined, Outcome::Failed) & &ids(&own, Outcome::Passed)).into_iter().cloned().collect();
        Ok(own)
    }

    /// The parts as one run, and whether no test was in two of them.
    fn joined(&self, runs: Vec<TestRun>) -> Result<(TestRun, bool), Error> {
        let (mut all, mut log, mut is_disjoint) = (TestRun { complete: true, ..TestRun::default() }, Vec::new(), true);
        let (number, mut ids) = (runs.len(), HashSet::new());
        for (place, part) in (1..).zip(runs) {
            log.extend(format!("[proofbox: part {place} of {number}]\n").bytes());
            log.extend(self.bench.gate.evidence.get(&part.run.log)?);
            if part.run.har.is_some() || !part.run.exhibits.is_empty() {
                self.bench.cite(&format!("change-tests-part-{place}"), &part.run);
            }
            for test in part.tests {
                let is_first = ids.insert(test.id.clone());
                is_disjoint &= is_first
                    || (test.unit != Unit::Test && (test.outcome == Outcome::Passed || all.tests.contains(&test)));
                all.tests.extend(is_first.then_some(test));
            }
            let ms = all.run.ms + part.run.ms;
            if place == 1 || (all.run.succeeded() && !part.run.succeeded()) {
                all.run = CommandRun { har: None, exhibits: Vec::new(), ..part.run };
            }
            all.run.ms = ms;
            all.parts.resize(part.parts.len(), Default::default());
            for (known, step) in all.parts.iter_mut().zip(part.parts).filter(|(known, _)| known.1 == 0) {
                *known = step;
            }
            all.complete &= part.complete;
            all.canary_passed |= part.canary_passed;
            all.stale_copies.extend(part.stale_copies);
            (all.can_shuffle, all.grain) = (part.can_shuffle, part.grain);
            for (file, load) in part.loads {
                let known = all.loads.entry(file).or_default();
                known.paths.extend(load.paths);
                (known.starts_programs, known.micros) = (known.starts_programs || load.starts_programs, load.micros);
            }
        }
        all.run.log = self.bench.gate.evidence.put(&log)?;
        Ok((all, is_disjoint))
    }
}
