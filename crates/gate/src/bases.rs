//! Whoever picks the base picks the policy. These let an entry point hold a caller to the target's history.

use proofbox_model::{Change, Oid};

use crate::{Error, Gate, Request};

impl Gate {
    /// The branch that changes land on, and its tip.
    pub fn target(&self) -> Result<(String, Oid), Error> {
        Ok(self.store.repository.target()?)
    }

    pub fn commit(&self, revision: &str) -> Result<Oid, Error> {
        Ok(self.store.repository.commit(revision)?)
    }

    pub fn is_in_history(&self, commit: &Oid) -> Result<bool, Error> {
        Ok(self.store.is_ancestor(commit, &self.target()?.1)?)
    }

    /// The newest commit of the target's that HEAD descends from; the tip, if there is none.
    pub fn fork_point(&self) -> Result<Oid, Error> {
        let tip = self.target()?.1;
        Ok(self.store.merge_base(&self.commit("HEAD")?, &tip)?.unwrap_or(tip))
    }

    /// Pins a change down, so that it can be checked later as [`crate::Source::Recorded`].
    pub fn resolve(&self, request: &Request) -> Result<Change, Error> {
        Ok(self.store.resolve(request)?)
    }

    /// Returns once the change's files are on disk.
    pub fn keep(&self, change: &Change) -> Result<(), Error> {
        Ok(self.store.keep(&change.base, &change.tree)?)
    }

    pub fn is_empty(&self, change: &Change) -> Result<bool, Error> {
        Ok(self.store.tree_of(&change.base)? == change.tree)
    }
}
