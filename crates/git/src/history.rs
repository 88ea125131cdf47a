//! The commits behind a commit, and packs of all that they reach.

use std::path::Path;
use std::time::SystemTime;

use proofbox_report::Oid;

use crate::{Error, GitStore, command};

pub struct Commit {
    pub oid: Oid,
    pub parents: Vec<Oid>,
    pub message: Option<String>,
    pub time: Option<SystemTime>,
}

impl GitStore {
    pub fn commit(&self, oid: &Oid) -> Result<Commit, Error> {
        let object = self.required(oid.as_str())?;
        let text = String::from_utf8_lossy(&object.contents);
        let message = text.split_once("\n\n").map(|(_, message)| message.trim_end().to_owned());
        Ok(Commit { oid: oid.clone(), parents: object.parents(), message, time: object.commit_time() })
    }

    pub fn is_ancestor(&self, older: &Oid, newer: &Oid) -> Result<bool, Error> {
        Ok(older == newer
            || self.commit(newer).is_ok_and(|newer| newer.parents.contains(older))
            || self.git().args(["merge-base", "--is-ancestor", older.as_str(), newer.as_str()]).answer()?.is_some())
    }

    /// The newest commit that both descend from.
    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>, Error> {
        Ok(self.git().args(["merge-base", one.as_str(), other.as_str()]).answer()?.as_deref().and_then(Oid::parse))
    }

    fn rev_list(&self, arguments: &[&str]) -> Result<Vec<Oid>, Error> {
        let listed = self.git().args(["rev-list"]).args(arguments).bytes()?;
        listed.split_inclusive(|byte| *byte == b'\n').map(command::oid).collect()
    }

    /// The commit and its nearest ancestors, newest first.
    pub fn history(&self, commit: &Oid, max: usize) -> Result<Vec<Oid>, Error> {
        self.rev_list(&[&format!("--max-count={max}"), commit.as_str()])
    }

    /// The commit and up to `steps` of its first parents, newest first.
    pub fn first_parents(&self, commit: &Oid, steps: usize) -> Result<Vec<Oid>, Error> {
        self.rev_list(&["--first-parent", &format!("--max-count={}", steps + 1), commit.as_str()])
    }

    /// The commit that lies this many first parents back, or else the oldest that there is.
    pub fn ancestor(&self, commit: &Oid, steps: usize) -> Result<Oid, Error> {
        Ok(self.first_parents(commit, steps)?.pop().unwrap_or_else(|| commit.clone()))
    }

    /// Every commit that `tip` adds to `base`, newest first.
    pub fn commits_since(&self, base: &Oid, tip: &Oid) -> Result<Vec<Commit>, Error> {
        let newest = self.commit(tip)?;
        if newest.parents == std::slice::from_ref(base) {
            return Ok(vec![newest]);
        }
        self.rev_list(&[&format!("{base}..{tip}")])?.iter().map(|oid| self.commit(oid)).collect()
    }

    /// The commits at which a shallow clone's history is cut off, as git lists them.
    pub fn shallow_boundary(&self) -> Option<Vec<u8>> {
        std::fs::read(self.repository.common.join("shallow")).ok()
    }

    /// Packs the objects that `tip` reaches and `except` does not, into an object folder. What a partial clone lacks is
    /// left out.
    pub fn pack_history(&self, tip: &Oid, except: Option<&Oid>, into: &Path) -> Result<(), Error> {
        let pack = self.packing_into(into)?;
        if except == Some(tip) {
            return Ok(());
        }
        let list = self.git().args(["rev-list", "--objects", "--missing=allow-any", tip.as_str()]);
        list.args(except.map(|commit| format!("^{commit}"))).pipe_into(pack)
    }
}
