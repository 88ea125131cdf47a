//! What a suite does on the base. Cached results stand by themselves only where both sides pass: whatever blames, excuses
//! or credits a change is seen again during its own check.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use proofbox_lang::{Selection, is_manifest};
use proofbox_model::{Oid, Outcome, Setup, SuiteObservation, TestResult, TestRun, Unit};
use proofbox_sandbox::layer::Cached;
use serde::{Deserialize, Serialize};

use super::{Trial, needs_copy};
use crate::side::Manner;
use crate::{Error, digest};

/// Tests can depend on the date, so the base's results expire.
const KEPT_FOR: Duration = Duration::from_secs(12 * 3600);
/// How many changes' results wait for their tree to become a base.
const MOST_HEIRS: usize = 32;
/// Beside a setup layer: the folder of those results.
const HEIRS: &str = "heirs";

/// Removes the results of changes whose tree is not `needed`, since they quote the end of the change's output.
pub(crate) fn forget_results(layer: &Cached, needed: &BTreeSet<Oid>, since: SystemTime) {
    for file in fs::read_dir(layer.side_file(HEIRS)).into_iter().flatten().flatten() {
        let tree = file.file_name().to_string_lossy().split('-').next().and_then(Oid::parse);
        let is_old = file.metadata().and_then(|found| found.modified()).is_ok_and(|written| written < since);
        if is_old && tree.is_none_or(|tree| !needed.contains(&tree)) {
            let _ = fs::remove_file(file.path());
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct BaseResults {
    pub made: SystemTime,
    /// The suite needs a copied workspace.
    pub copied: bool,
    pub runs: Vec<TestRun>,
}

impl BaseResults {
    /// What failed in every run, and so would excuse the change or earn it a credit.
    fn steady_failures(&self) -> Vec<TestResult> {
        let failed =
            |run: &'_ TestRun| run.tests.iter().filter(|test| test.outcome == Outcome::Failed).cloned().collect();
        let mut all: Vec<TestResult> = self.runs.first().map(failed).unwrap_or_default();
        for run in self.runs.iter().skip(1) {
            let ids: HashSet<String> = Vec::into_iter(failed(run)).map(|test| test.id).collect();
            all.retain(|test| ids.contains(&test.id));
        }
        all
    }

    fn is_younger(&self, age: Duration) -> bool {
        self.made.elapsed().is_ok_and(|elapsed| elapsed < age)
    }

    /// The cache only saves time, so a failure to write it is no error.
    fn write(&self, file: &Path) -> Option<()> {
        let mut draft = tempfile::NamedTempFile::new_in(file.parent()?).ok()?;
        draft.write_all(&serde_json::to_vec(self).ok()?).ok()?;
        draft.persist(file).ok().map(drop)
    }
}

impl Trial<'_, '_> {
    /// A failure on the base excuses the same on the change, so it is confirmed, and in a copied workspace, in case
    /// that the overlay caused it.
    pub(super) fn base_results(&self) -> Result<BaseResults, Error> {
        self.bench.trail.marks().is_base_new = true;
        let first = self.on_base(false)?;
        let second = (first.has_failures() && first.run.limit.is_none()).then(|| self.on_base(true)).transpose()?;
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
        let known = BaseResults { made: SystemTime::now(), copied, runs };
        self.learn_patience(&known);
        Ok(known)
    }

    /// Whether the cached failures still happen. Only the tests that failed are run, and each must fail where it did.
    pub(super) fn failures_recur(&self, known: &BaseResults) -> Result<bool, Error> {
        let (failures, Some(first)) = (known.steady_failures(), known.runs.first()) else { return Ok(false) };
        if !known.runs.iter().all(|run| run.has_failures() || !run.complete) {
            return Ok(true);
        } else if failures.is_empty() || !first.complete || failures.iter().any(|test| test.unit != Unit::Test) {
            return Ok(false);
        }
        let selection = Some(Selection { tests: Some(&failures), ..Selection::default() });
        let manner = Manner { copied: known.copied, selection, ..Manner::default() };
        let again = self.base.test(self.bench, self.suite, manner, &|_| false)?;
        self.bench.cite("base-failures", &again.run);
        let place = |test: &TestResult| test.failure.as_ref().map(|failure| (failure.path.clone(), failure.line));
        let failed = again.tests.iter().filter(|test| test.outcome == Outcome::Failed);
        let places: HashMap<&String, _> = failed.map(|test| (&test.id, place(test))).collect();
        Ok(again.parts == first.parts && failures.iter().all(|test| places.get(&test.id) == Some(&place(test))))
    }

    pub(super) fn cached(&self) -> Option<BaseResults> {
        let read = |file: PathBuf| serde_json::from_slice::<BaseResults>(&fs::read(file).ok()?).ok();
        let mut known = [self.cache_file(), self.heir_file(&self.base.tree.oid)].into_iter().flatten().filter_map(read);
        // The logs go with the last record that cites them.
        let has_logs = |known: &BaseResults| {
            let mut logs = known.runs.iter().flat_map(|run| run.run.evidence()).filter(|sha256| !sha256.is_empty());
            logs.all(|sha256| self.bench.gate.evidence.touch(sha256))
        };
        known
            .find(|known| !self.bench.afresh && known.is_younger(KEPT_FOR) && !known.runs.is_empty() && has_logs(known))
            .inspect(|known| self.learn_patience(known))
    }

    fn learn_patience(&self, known: &BaseResults) {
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
    }

    fn inputs(&self) -> String {
        let bench = self.bench;
        digest::short(&(self.suite, &bench.tools, bench.policy.limits, &bench.network, &bench.policy.services))
    }

    pub(super) fn cache_file(&self) -> Option<PathBuf> {
        let key = self.base.state.keys.first().filter(|_| self.base.drafts.is_empty())?;
        Some(self.bench.layers.side_file(key, &format!("tests-{}.json", self.inputs())))
    }

    /// It lies beside the setup, so only a base with the very same dependencies finds it.
    fn heir_file(&self, tree: &Oid) -> Option<PathBuf> {
        let setup = self.base.state.keys.last().filter(|_| self.base.drafts.is_empty())?;
        Some(self.bench.layers.side_file(setup, HEIRS).join(format!("{tree}-{}.json", self.inputs())))
    }

    pub(super) fn remember(&self, known: &BaseResults) -> Option<()> {
        known.write(&self.cache_file().filter(|_| known.runs.iter().all(|run| run.run.limit.is_none()))?)
    }

    /// Should this very tree become a base, its tests need not run again. A failure would excuse the same on the next
    /// change, so only results without one are handed on.
    pub(super) fn hand_on(&self, seen: &SuiteObservation) -> Option<()> {
        let is_clean = |run: &TestRun| run.complete && !run.has_failures() && !run.canary_passed;
        let same_dependencies =
            matches!(seen.setup, Setup::Current) && !seen.changed.iter().any(|path| is_manifest(path));
        let file =
            self.heir_file(&self.change.tree.oid).filter(|_| same_dependencies && seen.change.iter().all(is_clean))?;
        fs::create_dir_all(file.parent()?).ok()?;
        let mut others: Vec<_> = fs::read_dir(file.parent()?).ok()?.flatten().collect();
        others.sort_by_cached_key(|other| std::cmp::Reverse(other.metadata().and_then(|found| found.modified()).ok()));
        others.iter().skip(MOST_HEIRS - 1).for_each(|old| _ = fs::remove_file(old.path()));
        BaseResults { made: SystemTime::now(), copied: self.copied, runs: seen.change.clone() }.write(&file)
    }
}
