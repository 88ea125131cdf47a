//! Resolves bases and changes. The base determines the policy, so entry points use these methods to keep a caller
//! within the target branch's history.

use proofbox_git::Request;
use proofbox_report::{Change, Files, Oid, Report};

use crate::error::Error;
use crate::store::Store;

impl Store {
    /// The branch that changes land on, and its tip.
    pub fn target(&self) -> Result<(String, Oid), Error> {
        Ok(self.git.repository.target()?)
    }

    pub fn commit(&self, revision: &str) -> Result<Oid, Error> {
        Ok(self.git.repository.commit(revision)?)
    }

    pub fn is_in_history(&self, commit: &Oid) -> Result<bool, Error> {
        Ok(self.git.is_ancestor(commit, &self.target()?.1)?)
    }

    /// The newest commit of the target branch that HEAD descends from, or the branch's tip if there is none.
    pub fn fork_point(&self) -> Result<Oid, Error> {
        let tip = self.target()?.1;
        Ok(self.git.merge_base(&self.commit("HEAD")?, &tip)?.unwrap_or(tip))
    }

    /// Resolves a request to a fixed change, which can be checked later as [`proofbox_git::Source::Recorded`].
    pub fn resolve(&self, request: &Request) -> Result<Change, Error> {
        Ok(self.git.resolve(request)?)
    }

    /// Stores the change's git objects, and returns once they are on disk.
    pub fn keep(&self, change: &Change) -> Result<(), Error> {
        Ok(self.git.keep(&change.base, &change.tree)?)
    }

    /// The files of a check's base, and of its change.
    pub fn files_of(&self, report: &Report) -> Result<[impl Files; 2], Error> {
        Ok([self.git.tree(&self.git.tree_of(&report.base)?)?, self.git.tree(&report.tree)?])
    }

    pub fn is_empty(&self, change: &Change) -> Result<bool, Error> {
        Ok(self.git.tree_of(&change.base)? == change.tree)
    }
}
