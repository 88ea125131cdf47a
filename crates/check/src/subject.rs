//! The change under test, as two trees.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use proofbox_ecosystems::{Suite, harness};
use proofbox_git::Tree;
use proofbox_report::{Change, FileChange};
use proofbox_store::{Error, Store};
use proofbox_syntax::harness::{is_harness, may_hold_inline_tests};
use proofbox_syntax::renames::Renames;

/// The change under test, with its submodules' files in place.
pub(crate) struct Subject<'a> {
    pub change: &'a Change,
    pub base: Tree<'a>,
    pub tree: Tree<'a>,
    pub differences: Vec<FileChange>,
    renames: OnceLock<Renames>,
}

impl<'a> Subject<'a> {
    pub fn of(store: &'a Store, change: &'a Change) -> Result<Self, Error> {
        let git = &store.git;
        let base = git.tree(&git.tree_of(&change.base)?)?;
        let differences = git.differences(&base.oid, &change.tree)?;
        let (base_oid, tree) = (base.oid.clone(), base.changed(&change.tree, &differences));
        let (base, tree) = (git.flatten(base)?, git.flatten(tree)?);
        let plain = base.oid == base_oid && tree.oid == change.tree;
        let differences = if plain { differences } else { git.differences(&base.oid, &tree.oid)? };
        Ok(Self { change, base, tree, differences, renames: OnceLock::new() })
    }

    /// The renames that the change carries through code and tests.
    pub fn renames(&self) -> &Renames {
        self.renames.get_or_init(|| {
            let changed: Vec<String> = self.differences.iter().map(FileChange::name).collect();
            let may_edit_tests = changed.iter().any(|path| is_harness(path) || may_hold_inline_tests(path));
            if may_edit_tests { Renames::find(&self.base, &self.tree, &changed) } else { Renames::default() }
        })
    }

    /// The changed files that belong to a suite's tests, although neither their name nor their folder says so.
    pub fn implicit_harness_files(&self, suite: &Suite) -> BTreeSet<String> {
        let drivers = suite.test_drivers(&self.base);
        let changed = self.differences.iter().map(FileChange::name).filter(|path| !is_harness(path));
        changed.filter(|path| drivers.contains(path) || harness::is_fixture(&self.base, path)).collect()
    }
}
