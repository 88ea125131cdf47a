//! One of git's objects, and what it refers to.

use std::time::{Duration, SystemTime};

use gix_hash::ObjectId;
use gix_object::{CommitRefIter, Kind, TagRefIter};
use proofbox_report::Oid;

use crate::Error;

pub(crate) struct Object {
    pub oid: Oid,
    pub kind: Kind,
    pub contents: Vec<u8>,
}

pub(crate) fn hash_kind(oid: &Oid) -> gix_hash::Kind {
    gix_hash::Kind::from_hex_len(oid.as_str().len()).unwrap_or(gix_hash::Kind::Sha1)
}

pub(crate) fn to_gix(oid: &Oid) -> Result<ObjectId, Error> {
    ObjectId::from_hex(oid.as_str().as_bytes()).map_err(Error::format)
}

impl Object {
    fn as_commit(&self) -> CommitRefIter<'_> {
        CommitRefIter::from_bytes(&self.contents, hash_kind(&self.oid))
    }

    /// A commit's tree.
    pub fn tree(&self) -> Option<Oid> {
        Oid::from_bytes(self.as_commit().tree_id().ok()?.as_slice())
    }

    /// A commit's parents.
    pub fn parents(&self) -> Vec<Oid> {
        self.as_commit().parent_ids().filter_map(|parent| Oid::from_bytes(parent.as_slice())).collect()
    }

    /// When a commit was made.
    pub fn commit_time(&self) -> Option<SystemTime> {
        let seconds = self.as_commit().committer().ok()?.time().ok()?.seconds;
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds.try_into().ok()?))
    }

    /// What a tag names.
    pub fn target(&self) -> Option<Oid> {
        Oid::from_bytes(TagRefIter::from_bytes(&self.contents, hash_kind(&self.oid)).target_id().ok()?.as_slice())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_with_a_malformed_author_keeps_its_tree_and_parents() {
        let [tree, first, second] = ["a", "b", "c"].map(|digit| Oid::parse(&digit.repeat(40)).unwrap());
        let text = format!("tree {tree}\nparent {first}\nparent {second}\nauthor nobody\n\nparent {tree}\n");
        let commit = Object { oid: tree.clone(), kind: Kind::Commit, contents: text.into() };
        assert_eq!((commit.tree(), commit.parents()), (Some(tree), vec![first, second]));
    }
}
