//! Runs a suite on both sides, and again for as long as more runs could change the verdict.

mod base;
mod crossed;
mod loaded;
mod quick;
mod split;
mod spoiled;

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

use base::BaseResults;
pub(crate) use base::forget_results;
use loaded::LoadWatch;
use proofbox_lang::{Part, Selection, Suite, code, honesty};
use proofbox_model::{Dispute, Files, Outcome, SuiteObservation, TestRun, disagreeing, dispute, flaky_on_base};

pub(crate) use quick::reached;

use super::Subject;
use crate::Error;
use crate::bench::Bench;
use crate::side::{Manner, Side};

struct Trial<'a, 'b> {
    bench: &'a Bench<'b>,
    suite: &'a Suite,
    base: &'a Side<'b>,
    change: &'a Side<'b>,
    /// After this long, the change has hung. It is known once the base has run.
    patience: OnceLock<Duration>,
    tests_edited: bool,
    /// The change needs a copied workspace.
    copied: bool,
    /// The change's first run gets the base's bytecode.
    compiled: bool,
    /// In a quick check, all that every run is about.
    part: Option<Part>,
}

pub(super) fn compare<'a>(
    bench: &Bench<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    base: &Side<'a>,
    change: &Side<'a>,
    seen: &mut SuiteObservation,
) -> Result<(), Error> {
    let mut trial = Trial {
        bench,
        suite,
        base,
        change,
        patience: OnceLock::new(),
        tests_edited: !seen.changed_harness.is_empty(),
        copied: false,
        // Other settings of the runner's may make an error of what the compiler warns of.
        compiled: !bench.afresh
            && base.bytecode(bench).is_some()
            && seen.changed_harness.iter().all(|path| code::is_source(path) && !path.ends_with("conftest.py")),
        part: None,
    };
    let cached = trial.cached();
    trial.copied = cached.as_ref().is_some_and(|known| known.copied);
    if bench.quick && suite.test.is_some() {
        seen.left_out = Some(trial.in_part(subject, cached.as_ref(), seen)?);
    }
    if trial.part.is_none() {
        trial.whole(subject, cached, seen)?;
    }
    for (name, runs) in [("base-tests", &seen.base), ("change-tests", &seen.change)] {
        runs.iter().filter(|_| suite.test.is_some()).for_each(|run| bench.cite(name, &run.run));
    }
    seen.ignores_sources = trial.ignores_sources(subject, seen)?;
    // A run that hit a limit would only hit it again.
    if seen.change.iter().any(|run| run.run.limit.is_none()) { trial.cross(subject, seen) } else { Ok(()) }
}

/// A test that fails half the time looks like a regression in one check of 4 after one run of each side, in one of
/// 64 after three, and in one of 1,024 after five. Slow suites get fewer, so that a verdict stays in reach.
/// A `chancy` change is run again even while nothing differs.
fn wants_rerun(seen: &SuiteObservation, chancy: bool, spent: Duration) -> bool {
    let (runs, spent) = (seen.change.len(), spent.as_secs());
    let limited = |runs: &[TestRun]| runs.iter().any(|run| run.run.limit.is_some());
    match dispute(seen) {
        _ if limited(&seen.base) && limited(&seen.change) => false,
        Dispute::None | Dispute::Better
            if chancy && runs < 10 && spent + seen.change.first().map_or(0, |run| run.run.ms / 1000) < 10 =>
        {
            true
        }
        Dispute::None => false,
        Dispute::Better => runs < 2,
        Dispute::Worse => runs < 2 || (runs < 3 && spent < 20) || (runs < 5 && spent < 3),
        Dispute::Chance => runs < 4 || (runs < 24 && spent < 60),
    }
}

/// The tests that fail in a fresh run of the base, and passed in a cached one. An outage may have begun, or they may be
/// flaky, so one failure is too little to excuse the change.
fn newly_failing(cached: &[TestRun], fresh: &TestRun) -> Vec<String> {
    let passed = cached.iter().flat_map(|run| &run.tests).filter(|test| test.outcome == Outcome::Passed);
    let passed: BTreeSet<&String> = passed.map(|test| &test.id).collect();
    let failed = fresh.tests.iter().filter(|test| test.outcome == Outcome::Failed && passed.contains(&test.id));
    failed.map(|test| test.id.clone()).collect()
}

/// Rootless overlayfs refuses to rename a folder of a lower layer, with this error.
fn needs_copy(run: &TestRun) -> bool {
    let mut texts = run
        .tests
        .iter()
        .filter_map(|test| test.failure.as_ref())
        .map(|failure| &failure.message)
        .chain([&run.run.tail]);
    run.has_failures() && texts.any(|text| text.contains("ross-device link") || text.contains("EXDEV"))
}

impl Trial<'_, '_> {
    fn whole(
        &mut self,
        subject: &Subject<'_>,
        cached: Option<BaseResults>,
        seen: &mut SuiteObservation,
    ) -> Result<(), Error> {
        let (bench, change, guess) = (self.bench, self.change, self.copied);
        bench.say(self.suite, if cached.is_some() { "testing the change" } else { "testing the base and the change" });
        let watch = LoadWatch::start(bench, self.suite, change, seen);
        let (fresh, mut first) = bench.both(
            || match &cached {
                Some(known) if self.failures_recur(known)? => Ok(None),
                _ => self.base_results().map(Some),
            },
            || match &cached {
                Some(known) if self.suite.split => self.split(known, seen),
                Some(known) => self.forewarned(subject, known, seen),
                None => self.first(None),
            },
        )?;
        let is_cached = fresh.is_none();
        if let Some((cached, fresh)) = cached.as_ref().zip(fresh.as_ref().and_then(|fresh| fresh.runs.first())) {
            seen.known_flaky.extend(newly_failing(&cached.runs, fresh));
        }
        let Some(mut known) = fresh.or(cached) else { return Ok(()) };
        seen.unloaded = watch.filter(|_| first.complete).map(LoadWatch::unloaded).unwrap_or_default();
        self.copied = known.copied || needs_copy(&first);
        if self.copied != guess {
            first = self.on(change, None)?;
        }
        (seen.base, seen.change) = (std::mem::take(&mut known.runs), vec![first]);
        let has_failed = |runs: &[TestRun]| runs.iter().any(TestRun::has_failures);
        // A test that varied in the cached runs was not among those that were tried again.
        let rests_on_chance = has_failed(&seen.change) && !flaky_on_base(seen).is_empty();
        let is_renewed = is_cached && (dispute(seen) != Dispute::None || rests_on_chance || !bench.must_fix.is_empty());
        let unconfirmed = if is_renewed { std::mem::take(&mut seen.base) } else { Vec::new() };
        self.settle(subject, known.copied, unconfirmed, seen)?;
        if !is_cached || seen.change.len() > 1 {
            let made = if is_renewed { SystemTime::now() } else { known.made };
            self.remember(&BaseResults { made, runs: seen.base.clone(), ..known });
        }
        self.hand_on(seen);
        Ok(())
    }

    /// `unconfirmed` are cached runs of the base. One of them counts, if the first fresh run agrees with them.
    fn settle(
        &self,
        subject: &Subject<'_>,
        base_is_copied: bool,
        mut unconfirmed: Vec<TestRun>,
        seen: &mut SuiteObservation,
    ) -> Result<(), Error> {
        let adds_chance = |path: &String| {
            let [old, new] = [&subject.base, &subject.tree].map(|tree| tree.text(path).unwrap_or_default());
            honesty::adds_chance(path, &old, &new)
        };
        let chancy = self.suite.test.is_some() && !seen.bystander && seen.changed.iter().any(adds_chance);
        let (began, mut has_rerun) = (Instant::now(), false);
        while seen.base.is_empty() || wants_rerun(seen, chancy, began.elapsed()) {
            self.bench.say(self.suite, &format!("telling chance from cause: run {}", seen.change.len() + 1));
            let behind = seen.base.len() <= seen.change.len();
            let (on_base, on_change) = self.bench.both(
                || behind.then(|| self.on_base_in_round(base_is_copied, seen.base.len())).transpose(),
                || self.with_patience(self.change, Manner { round: seen.change.len(), ..self.manner(None) }),
            )?;
            if let Some(fresh) = on_base.as_ref().filter(|_| !unconfirmed.is_empty()) {
                let mut cached = std::mem::take(&mut unconfirmed);
                seen.known_flaky.extend(newly_failing(&cached, fresh));
                seen.base.extend(disagreeing(&cached, fresh).is_empty().then(|| cached.remove(0)));
            }
            seen.base.extend(on_base);
            seen.change.push(on_change);
            if self.compiled && !std::mem::replace(&mut has_rerun, true) {
                self.excuse_bytecode(base_is_copied, seen)?;
            }
        }
        Ok(())
    }

    /// Forgets the change's first run, if all that it alone failed also fails on the base once that has bytecode.
    fn excuse_bytecode(&self, copied: bool, seen: &mut SuiteObservation) -> Result<(), Error> {
        let [first, .., last] = &seen.change[..] else { return Ok(()) };
        let failed = |run: &TestRun| {
            let tests = run.tests.iter().filter(|test| test.outcome == Outcome::Failed).map(|test| test.id.clone());
            tests.chain((!run.run.succeeded()).then(String::new)).collect::<BTreeSet<_>>()
        };
        let only_first = &failed(first) - &failed(last);
        let manner = Manner { copied, compiled: true, ..self.manner(None) };
        if !only_first.is_empty()
            && only_first.is_subset(&failed(&self.base.test(self.bench, self.suite, manner, &|_| false)?))
        {
            seen.change.remove(0);
            self.base.do_without_bytecode(self.bench);
        }
        Ok(())
    }

    fn manner<'a>(&'a self, selection: Option<Selection<'a>>) -> Manner<'a> {
        let part = self.part.as_ref().map(|part| Selection { part: Some(part), ..Selection::default() });
        Manner { copied: self.copied, selection: selection.or(part), ..Manner::default() }
    }

    fn on_base(&self, copied: bool) -> Result<TestRun, Error> {
        self.on_base_in_round(copied, 0)
    }

    fn on_base_in_round(&self, copied: bool, round: usize) -> Result<TestRun, Error> {
        let run = self.base.test(self.bench, self.suite, Manner { copied, round, ..self.manner(None) }, &|_| false)?;
        Ok(self.less_what_was_left_out(run))
    }

    fn on(&self, side: &Side<'_>, selection: Option<Selection<'_>>) -> Result<TestRun, Error> {
        self.with_patience(side, self.manner(selection))
    }

    fn first(&self, selection: Option<Selection<'_>>) -> Result<TestRun, Error> {
        self.with_patience(self.change, Manner { compiled: self.compiled, ..self.manner(selection) })
    }

    fn with_patience(&self, side: &Side<'_>, manner: Manner<'_>) -> Result<TestRun, Error> {
        let overdue = |taken| self.patience.get().is_some_and(|patience| taken > *patience);
        Ok(self.less_what_was_left_out(side.test(self.bench, self.suite, manner, &overdue)?))
    }
}

/// How a run of the change stands against some of the base.
fn against(seen: &SuiteObservation, base: &[TestRun], change: &TestRun) -> SuiteObservation {
    SuiteObservation { base: base.to_vec(), change: vec![change.clone()], ..seen.clone() }
}
