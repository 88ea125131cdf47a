//! Merges, in proofbox's own store.

use proofbox_report::text::some_of;
use proofbox_report::{Change, FileChange, Oid};

use crate::command::{self, error_text};
use crate::{Error, GitStore};

/// What a change amounts to on a later commit.
#[derive(Debug)]
pub enum OnTip {
    Merged(Change),
    /// With the paths that conflict.
    Conflict(Vec<String>),
    /// Its branch is built on work that has landed since, and alters that in these paths. Its diff did not show this.
    AltersLanded(Vec<String>),
    /// The tip has the change already.
    Empty,
    /// The tip does not descend from the change's base. A merge would bring the base's own commits, which nobody approved.
    Diverged,
}

impl GitStore {
    /// The inner error has the paths that conflict.
    fn try_merge(&self, base: &Oid, commit: &Oid, name: &str) -> Result<Result<Oid, Vec<String>>, Error> {
        let merge =
            ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", base.as_str(), commit.as_str()];
        let done = self.git().args(merge).output()?;
        let mut fields = command::fields(&done.stdout);
        let name_of =
            |path| String::from_utf8_lossy(path).replace(&format!("~{base}"), "").replace(&format!("~{commit}"), "");
        match (done.status.code(), fields.next()) {
            (Some(0), Some(tree)) => command::oid(tree).map(Ok),
            (Some(1), Some(_)) => Ok(Err(fields.map(name_of).collect())),
            _ if self.repository.common.join("shallow").exists() => Err(Error::Input(format!(
                "this shallow clone lacks the commit where {name} and the base part; run `git fetch --unshallow`"
            ))),
            _ => Err(Error::Input(format!(
                "cannot merge {name} onto the base: {}; name another base",
                error_text(&done)
            ))),
        }
    }

    /// The tree that `commit` gives when it is merged onto `base`.
    pub(crate) fn merged(&self, base: &Oid, commit: &Oid, name: &str) -> Result<Oid, Error> {
        if self.is_ancestor(base, commit)? {
            return self.tree_of(commit);
        }
        self.try_merge(base, commit, name)?.map_err(|paths| {
            Error::Input(format!("{name} conflicts with the base in {}; rebase or merge it first", some_of(&paths)))
        })
    }

    /// What git would make of the change's branch on the tip, if the two share commits that the change's base lacks.
    fn merged_by_history(&self, change: &Change, tip: &Oid) -> Result<Option<Oid>, Error> {
        let Some(own) = change.commit.as_ref().filter(|own| *tip != change.base && self.tree_of(own).is_ok()) else {
            return Ok(None);
        };
        match self.merge_base(tip, own)? {
            Some(shared) if !self.is_ancestor(&shared, &change.base)? && shared != *own => {
                Ok(self.try_merge(tip, own, &change.source)?.ok())
            }
            _ => Ok(None),
        }
    }

    pub fn on_tip(&self, change: &Change, tip: &Oid) -> Result<OnTip, Error> {
        let mut tree = Ok(change.tree.clone());
        if !self.is_ancestor(&change.base, tip)? {
            return Ok(OnTip::Diverged);
        } else if *tip != change.base {
            tree = self.try_merge(tip, &self.stand_in_commit(&change.tree, &change.base)?, &change.source)?;
        }
        if let Some(by_history) = self.merged_by_history(change, tip)? {
            match &tree {
                Ok(by_diff) if *by_diff == by_history => {}
                Ok(by_diff) => {
                    let paths = self.differences(by_diff, &by_history)?.iter().map(FileChange::name).collect();
                    return Ok(OnTip::AltersLanded(paths));
                }
                Err(paths) => return Ok(OnTip::AltersLanded(paths.clone())),
            }
        }
        Ok(match tree {
            Ok(tree) if tree == self.tree_of(tip)? => OnTip::Empty,
            Ok(tree) => OnTip::Merged(Change { base: tip.clone(), tree, ..change.clone() }),
            Err(paths) => OnTip::Conflict(paths),
        })
    }
}
