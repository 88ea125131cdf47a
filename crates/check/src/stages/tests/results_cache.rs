//! Caches a suite's results next to the base's layers. The judge decides whether they can be trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use proofbox_ecosystems::Suite;
use proofbox_git::Tree;
use proofbox_judge::plan::BaseResults;
use proofbox_judge::{BuildRun, CommandRun};
use proofbox_report::{FileChange, Isolation, Oid};
use proofbox_sandbox::layer::Cached;
use proofbox_workspace::{BuiltTree, CommandRunner, LayerState};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Tests can depend on the date, so the base's results expire.
const KEPT_FOR: Duration = Duration::from_secs(12 * 3600);
/// The folder, next to a setup layer, with the results of changes. They are reused if a change's tree becomes a base.
const PROMOTED_RESULTS: &str = "heirs";
/// The extension of the file that says which tests ran each function.
const FUNCTIONS: &str = "functions";
/// The extension of the file with a tree's linters that passed.
const LINTS: &str = "lints";
const WORKER: &str = "worker";
const MAX_PROMOTED_RESULTS: usize = 96;

#[derive(Serialize, Deserialize)]
pub(super) struct CachedResults {
    pub made: SystemTime,
    /// The protections under which the runs were made.
    pub isolation: Option<Isolation>,
    #[serde(flatten)]
    pub results: BaseResults,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PassedLint {
    pub made: SystemTime,
    pub run: BuildRun,
    pub opened: BTreeSet<String>,
}

/// By their commands.
pub(crate) type PassedLints = BTreeMap<String, PassedLint>;

/// The cache only saves time, so a failure to write it is ignored.
pub(crate) struct ResultsCache<'a, 'b> {
    pub runner: &'a CommandRunner<'b>,
    pub suite: &'a Suite,
    pub base: &'a BuiltTree<'b>,
}

impl ResultsCache<'_, '_> {
    /// `None` if the base itself is not cached.
    fn file(&self) -> Option<PathBuf> {
        Some(self.file_of(self.base.state.keys.first().filter(|_| self.base.drafts.is_empty())?))
    }

    fn file_of(&self, layer: &str) -> PathBuf {
        self.runner.layers.side_file(layer, &format!("tests-{}.json", self.runner.results_fingerprint(self.suite)))
    }

    /// The file is next to the setup layer, so only a base that shares that setup finds it.
    fn promoted_file(&self, tree: &Oid) -> Option<PathBuf> {
        let setup = self.base.state.keys.last().filter(|_| self.base.drafts.is_empty())?;
        let name = format!("{tree}-{}.json", self.runner.results_fingerprint(self.suite));
        Some(self.runner.layers.side_file(setup, PROMOTED_RESULTS).join(name))
    }

    /// A run's logs may have been pruned with the last record that cited them.
    fn is_usable(&self, made: SystemTime, run: &CommandRun) -> bool {
        let mut logs = run.evidence().filter(|sha256| !sha256.is_empty());
        made.elapsed().is_ok_and(|age| age < KEPT_FOR) && logs.all(|sha256| self.runner.store.evidence.touch(sha256))
    }

    fn read_first(&self, files: [Option<PathBuf>; 2]) -> Option<CachedResults> {
        let is_usable = |CachedResults { made, results, .. }: &CachedResults| {
            !results.runs.is_empty() && results.runs.iter().all(|run| self.is_usable(*made, &run.run))
        };
        files.into_iter().flatten().filter_map(read).find(is_usable)
    }

    pub(super) fn read(&self) -> Option<CachedResults> {
        let own = self.read_first([self.file(), self.promoted_file(&self.base.tree.oid)]);
        own.or_else(|| self.of_ancestor().inspect(|cached| _ = self.write(cached)))
    }

    /// The results of the layer below the base's, if they are still valid.
    fn of_ancestor(&self) -> Option<CachedResults> {
        let (layer, git) =
            (self.base.state.keys.get(1).filter(|_| self.base.drafts.is_empty())?, &self.runner.store.git);
        let tree = self.runner.layers.get::<LayerState>(layer)?.notes.tree;
        let cached = self.read_first([Some(self.file_of(layer)), self.promoted_file(&tree)])?;
        let (ancestor, differences) = (git.tree(&tree).ok()?, git.differences(&tree, &self.base.tree.oid).ok()?);
        self.has_same_inputs(&cached.results, (&ancestor, &differences)).then_some(cached)
    }

    /// Whether results of the base or of another tree are valid for both. What tests get over a network can change at any time.
    pub(super) fn has_same_inputs(&self, results: &BaseResults, other: (&Tree<'_>, &[FileChange])) -> bool {
        let opened = results.reusable_inputs().filter(|_| self.runner.is_closed());
        opened.is_some_and(|opened| self.base.has_same_inputs(self.runner, self.suite, &opened, other))
    }

    pub(super) fn write(&self, cached: &CachedResults) -> Option<()> {
        write(&self.file()?, cached)
    }

    pub fn read_lints(&self, tree: &Oid) -> PassedLints {
        let file = self.promoted_file(tree).map(|file| file.with_extension(LINTS));
        let mut lints: PassedLints = file.and_then(read).unwrap_or_default();
        lints.retain(|_, lint| self.is_usable(lint.made, &lint.run.run));
        lints
    }

    pub fn write_lints(&self, tree: &Oid, lints: &PassedLints) -> Option<()> {
        write_among_promoted(&self.promoted_file(tree)?.with_extension(LINTS), lints)
    }

    /// The file for the program that last made calls on the base.
    pub fn worker_file(&self) -> Option<PathBuf> {
        Some(self.file()?.with_extension(WORKER))
    }

    pub fn read_functions<T: DeserializeOwned>(&self) -> Option<T> {
        read(self.file()?.with_extension(FUNCTIONS))
    }

    pub fn write_functions(&self, index: &impl Serialize) -> Option<()> {
        write(&self.file()?.with_extension(FUNCTIONS), index)
    }

    /// Stores a change's results, so that its tests need not run again if its tree becomes a base.
    pub(super) fn offer_for_promotion(&self, tree: &Oid, results: &CachedResults) -> Option<()> {
        write_among_promoted(&self.promoted_file(tree)?, results)
    }
}

fn read<T: DeserializeOwned>(file: PathBuf) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

/// Makes room by removing the oldest files of the folder.
fn write_among_promoted(file: &Path, cached: &impl Serialize) -> Option<()> {
    fs::create_dir_all(file.parent()?).ok()?;
    let mut others: Vec<_> = fs::read_dir(file.parent()?).ok()?.flatten().collect();
    others.sort_by_cached_key(|other| std::cmp::Reverse(other.metadata().and_then(|found| found.modified()).ok()));
    others.iter().skip(MAX_PROMOTED_RESULTS - 1).for_each(|old| _ = fs::remove_file(old.path()));
    write(file, cached)
}

fn write(file: &Path, cached: &impl Serialize) -> Option<()> {
    replace_file(file, &serde_json::to_vec(cached).ok()?)
}

/// In one step, since other checks may be reading it.
pub(crate) fn replace_file(file: &Path, contents: &[u8]) -> Option<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.parent()?).ok()?;
    draft.write_all(contents).ok()?;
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
