//! The stages, cheapest first. Each adds to the observations, and none decides.

mod exhibits;
pub(crate) mod fixing;
pub(crate) mod history;
pub(crate) mod reading;
pub(crate) mod runtime;
pub(crate) mod setup;
pub(crate) mod suite;
pub(crate) mod syntax;
pub(crate) mod tests;

use std::collections::BTreeSet;

use proofbox_git::Tree;
use proofbox_lang::{Suite, harness};
use proofbox_model::{Change, FileChange};

/// The change under test, with its submodules' files in place.
pub(crate) struct Subject<'a> {
    pub change: &'a Change,
    pub base: Tree<'a>,
    pub tree: Tree<'a>,
    pub differences: Vec<FileChange>,
}

impl Subject<'_> {
    /// The changed files that belong to a suite's harness although neither their name nor their folder says so.
    pub fn harness_beyond_its_names(&self, suite: &Suite) -> BTreeSet<String> {
        let drivers = suite.test_drivers(&self.base);
        let changed = self.differences.iter().map(FileChange::name).filter(|path| !harness::is_harness(path));
        changed.filter(|path| drivers.contains(path) || harness::is_fixture(&self.base, path)).collect()
    }
}
