//! Caches a suite's results next to the base's layers. The judge decides whether they can be trusted.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use proofbox_ecosystems::Suite;
use proofbox_judge::plan::BaseResults;
use proofbox_report::Oid;
use proofbox_sandbox::layer::Cached;
use proofbox_workspace::{BuiltTree, CommandRunner};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Tests can depend on the date, so the base's results expire.
const KEPT_FOR: Duration = Duration::from_secs(12 * 3600);
/// The folder, next to a setup layer, with the results of changes. They are reused if a change's tree becomes a base.
const PROMOTED_RESULTS: &str = "heirs";
/// The extension of the file that says which tests ran each function.
const FUNCTIONS: &str = "functions";
const MAX_PROMOTED_RESULTS: usize = 32;

#[derive(Serialize, Deserialize)]
pub(super) struct CachedResults {
    pub made: SystemTime,
    #[serde(flatten)]
    pub results: BaseResults,
}

/// The cache only saves time, so a failure to write it is ignored.
pub(super) struct ResultsCache<'a, 'b> {
    pub runner: &'a CommandRunner<'b>,
    pub suite: &'a Suite,
    pub base: &'a BuiltTree<'b>,
}

impl ResultsCache<'_, '_> {
    /// `None` if the base itself is not cached.
    fn file(&self) -> Option<PathBuf> {
        let key = self.base.state.keys.first().filter(|_| self.base.drafts.is_empty())?;
        Some(self.runner.layers.side_file(key, &format!("tests-{}.json", self.runner.results_fingerprint(self.suite))))
    }

    /// The file is next to the setup layer, so only a base with the same dependencies finds it.
    fn promoted_file(&self, tree: &Oid) -> Option<PathBuf> {
        let setup = self.base.state.keys.last().filter(|_| self.base.drafts.is_empty())?;
        let name = format!("{tree}-{}.json", self.runner.results_fingerprint(self.suite));
        Some(self.runner.layers.side_file(setup, PROMOTED_RESULTS).join(name))
    }

    pub fn read(&self) -> Option<CachedResults> {
        let read = |file: PathBuf| serde_json::from_slice::<CachedResults>(&fs::read(file).ok()?).ok();
        let is_usable = |CachedResults { made, results }: &CachedResults| {
            // The logs may have been pruned with the last record that cited them.
            let mut logs = results.runs.iter().flat_map(|run| run.run.evidence()).filter(|sha256| !sha256.is_empty());
            made.elapsed().is_ok_and(|age| age < KEPT_FOR)
                && !results.runs.is_empty()
                && logs.all(|sha256| self.runner.store.evidence.touch(sha256))
        };
        [self.file(), self.promoted_file(&self.base.tree.oid)].into_iter().flatten().filter_map(read).find(is_usable)
    }

    pub fn write(&self, cached: &CachedResults) -> Option<()> {
        write(&self.file()?, cached)
    }

    pub fn read_functions<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(self.file()?.with_extension(FUNCTIONS)).ok()?).ok()
    }

    pub fn write_functions(&self, index: &impl Serialize) -> Option<()> {
        write(&self.file()?.with_extension(FUNCTIONS), index)
    }

    /// Stores a change's results, so that its tests need not run again if its tree becomes a base.
    pub fn offer_for_promotion(&self, tree: &Oid, results: BaseResults) -> Option<()> {
        let file = self.promoted_file(tree)?;
        fs::create_dir_all(file.parent()?).ok()?;
        let mut others: Vec<_> = fs::read_dir(file.parent()?).ok()?.flatten().collect();
        others.sort_by_cached_key(|other| std::cmp::Reverse(other.metadata().and_then(|found| found.modified()).ok()));
        others.iter().skip(MAX_PROMOTED_RESULTS - 1).for_each(|old| _ = fs::remove_file(old.path()));
        write(&file, &CachedResults { made: SystemTime::now(), results })
    }
}

fn write(file: &Path, cached: &impl Serialize) -> Option<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.parent()?).ok()?;
    draft.write_all(&serde_json::to_vec(cached).ok()?).ok()?;
    draft.persist(file).ok().map(drop)
}

/// Removes the results of changes whose tree is not `needed`, since they quote the end of the change's output.
pub(crate) fn forget_results(layer: &Cached, needed: &BTreeSet<Oid>, since: SystemTime) {
    for file in fs::read_dir(layer.side_file(PROMOTED_RESULTS)).into_iter().flatten().flatten() {
        let tree = file.file_name().to_string_lossy().split('-').next().and_then(Oid::parse);
        let is_old = file.metadata().and_then(|found| found.modified()).is_ok_and(|written| written < since);
        if is_old && tree.is_none_or(|tree| !needed.contains(&tree)) {
            let _ = fs::remove_file(file.path());
        }
    }
}
