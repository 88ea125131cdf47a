//! Runs a suite on both sides, and again for as long as more runs could change the verdict.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

use proofbox_lang::{Selection, Suite, honesty};
use proofbox_model::{Dispute, Files, Outcome, SuiteObservation, TestRun, dispute};
use serde::{Deserialize, Serialize};

use super::Subject;
use super::loaded::LoadWatch;
use crate::bench::Bench;
use crate::side::Side;
use crate::{Error, digest};

/// Tests can depend on the date, so the base's results expire; sooner, if a change is to be blamed on their word.
const KEPT_FOR: Duration = Duration::from_secs(12 * 3600);
const TRUSTED_TO_BLAME_FOR: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
struct BaseResults {
    made: SystemTime,
    /// The suite needs a copied workspace.
    copied: bool,
    runs: Vec<TestRun>,
}

impl BaseResults {
    fn is_younger(&self, age: Duration) -> bool {
        self.made.elapsed().is_ok_and(|elapsed| elapsed < age)
    }
}

pub(super) struct Trial<'a, 'b> {
    pub bench: &'a Bench<'b>,
    pub suite: &'a Suite,
    pub base: &'a Side<'b>,
    pub change: &'a Side<'b>,
    /// After this long, the change has hung. It is known once the base has run.
    patience: OnceLock<Duration>,
    tests_edited: bool,
    /// The change needs a copied workspace.
    copied: bool,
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
    };
    let cached = trial.cache_file().and_then(|file| serde_json::from_slice::<BaseResults>(&fs::read(file).ok()?).ok());
    let cached = cached.filter(|known| !bench.afresh && known.is_younger(KEPT_FOR) && !known.runs.is_empty());
    let (guess, cached_runs) = cached.as_ref().map_or((false, 0), |known| (known.copied, known.runs.len()));
    bench.say(suite, if cached.is_some() { "testing the change" } else { "testing the base and the change" });
    trial.copied = guess;
    let watch = LoadWatch::start(bench, suite, change, seen);
    let (mut known, mut first) = bench.both(|| trial.base_results(cached), || trial.on(change, None))?;
    seen.unloaded = watch.filter(|_| first.complete).map(LoadWatch::unloaded).unwrap_or_default();
    trial.copied = known.copied || needs_copy(&first);
    if trial.copied != guess {
        first = trial.on(change, None)?;
    }
    (seen.base, seen.change) = (std::mem::take(&mut known.runs), vec![first]);

    if dispute(seen) >= Dispute::Worse && cached_runs > 0 && !known.is_younger(TRUSTED_TO_BLAME_FOR) {
        known.made = SystemTime::now();
        seen.base.clear();
    }
    let adds_chance = |path: &String| {
        honesty::adds_chance(
            path,
            &subject.base.text(path).unwrap_or_default(),
            &subject.tree.text(path).unwrap_or_default(),
        )
    };
    let chancy = suite.test.is_some() && !seen.bystander && seen.changed.iter().any(adds_chance);
    let began = Instant::now();
    while seen.base.is_empty() || wants_rerun(seen, chancy, began.elapsed()) {
        bench.say(suite, &format!("telling chance from cause: run {}", seen.change.len() + 1));
        let behind = seen.base.len() <= seen.change.len();
        let (on_base, on_change) =
            bench.both(|| behind.then(|| trial.on_base(known.copied)).transpose(), || trial.on(change, None))?;
        seen.base.extend(on_base);
        seen.change.push(on_change);
    }
    for (name, runs) in [("base-tests", &seen.base), ("change-tests", &seen.change)] {
        runs.iter().filter(|_| suite.test.is_some()).for_each(|run| bench.cite(name, &run.run));
    }
    if seen.base.len() != cached_runs || seen.change.len() > 1 {
        trial.remember(&BaseResults { runs: seen.base.clone(), ..known });
    }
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
    fn on_base(&self, copied: bool) -> Result<TestRun, Error> {
        self.base.test(self.bench, self.suite, copied, None, &|_| false)
    }

    pub fn on(&self, side: &Side<'_>, selection: Option<Selection<'_>>) -> Result<TestRun, Error> {
        side.test(self.bench, self.suite, self.copied, selection, &|taken| {
            self.patience.get().is_some_and(|patience| taken > *patience)
        })
    }

    /// A failure on the base excuses the same on the change, so it is confirmed, and in a copied workspace, in case
    /// that the overlay caused it.
    fn base_results(&self, cached: Option<BaseResults>) -> Result<BaseResults, Error> {
        let known = match cached {
            Some(known) => known,
            None => {
                let first = self.on_base(false)?;
                let second =
                    (first.has_failures() && first.run.limit.is_none()).then(|| self.on_base(true)).transpose()?;
                let passed = |run: &TestRun| {
                    (run.tests.iter().filter(|test| test.outcome == Outcome::Passed).count(), run.run.succeeded())
                };
                let copied = second.as_ref().is_some_and(|second| passed(second) > passed(&first));
                // A flaky test can do better by chance; then the overlay gets another turn, and all runs count.
                let third = (copied && !needs_copy(&first)).then(|| self.on_base(false)).transpose()?;
                let copied = copied && third.as_ref().is_none_or(|third| passed(third) == passed(&first));
                let runs = if copied {
                    second.into_iter().collect()
                } else {
                    [Some(first), second.filter(|run| run.run.limit.is_none()), third].into_iter().flatten().collect()
                };
                BaseResults { made: SystemTime::now(), copied, runs }
            }
        };
        let representative = known
            .runs
            .iter()
            .filter(|run| run.complete && run.tests.iter().any(|test| test.outcome == Outcome::Passed));
        if let Some(ms) = representative.map(|run| run.run.ms).max().filter(|_| self.bench.policy.limits.time.is_none())
        {
            // New tests may be slow ones.
            let _ = self
                .patience
                .set(Duration::from_secs(if self.tests_edited { 180 } else { 30 }) + Duration::from_millis(ms) * 10);
        }
        Ok(known)
    }

    fn cache_file(&self) -> Option<PathBuf> {
        let key = self.base.state.keys.first().filter(|_| self.base.drafts.is_empty())?;
        let inputs =
            (self.suite, &self.bench.tools, self.bench.policy.limits, &self.bench.network, &self.bench.policy.services);
        Some(self.bench.layers.side_file(key, &format!("tests-{}.json", digest::short(&inputs))))
    }

    /// The cache only saves time, so a failure to write it is no error.
    fn remember(&self, known: &BaseResults) -> Option<()> {
        let file = self.cache_file().filter(|_| known.runs.iter().all(|run| run.run.limit.is_none()))?;
        let mut draft = tempfile::NamedTempFile::new_in(file.parent()?).ok()?;
        draft.write_all(&serde_json::to_vec(known).ok()?).ok()?;
        draft.persist(file).ok().map(drop)
    }
}
