//! The contents of one of git's tree objects.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use gix_object::tree::EntryKind;
use gix_object::{TreeRefIter, WriteTo};
use proofbox_report::{Entry, Mode, Oid};

use crate::Error;
use crate::object::to_gix;

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Node {
    Folder(Oid),
    Entry(Entry),
}

pub(crate) type Folder = BTreeMap<OsString, Node>;

impl Node {
    pub fn folder(&self) -> Option<&Oid> {
        if let Self::Folder(oid) = self { Some(oid) } else { None }
    }

    pub fn entry(&self) -> Option<&Entry> {
        if let Self::Entry(entry) = self { Some(entry) } else { None }
    }
}

pub(crate) fn entry_kind(mode: Mode) -> EntryKind {
    match mode {
        Mode::File => EntryKind::Blob,
        Mode::Executable => EntryKind::BlobExecutable,
        Mode::Symlink => EntryKind::Link,
        Mode::Submodule => EntryKind::Commit,
    }
}

/// `None` for a tree that git itself would not have written, such as one with the same name twice.
pub(crate) fn decode(bytes: &[u8], hash_kind: gix_hash::Kind) -> Option<Folder> {
    let mut folder = Folder::new();
    for entry in TreeRefIter::from_bytes(bytes, hash_kind) {
        let entry = entry.ok()?;
        let (oid, name) = (Oid::from_bytes(entry.oid.as_bytes())?, entry.filename);
        let node = match entry.mode.value() {
            mode if mode == EntryKind::Tree as u16 => Node::Folder(oid),
            mode => Node::Entry(Entry { mode: Mode::parse(&format!("{mode:o}"))?, oid }),
        };
        if name.is_empty() || name.contains(&b'/') || folder.insert(OsStr::from_bytes(name).into(), node).is_some() {
            return None;
        }
    }
    Some(folder)
}

pub(crate) fn encode(folder: &Folder) -> Result<Vec<u8>, Error> {
    let (mut tree, mut bytes) = (gix_object::Tree::empty(), Vec::new());
    for (name, node) in folder {
        let (kind, oid) = match node {
            Node::Folder(oid) => (EntryKind::Tree, oid),
            Node::Entry(entry) => (entry_kind(entry.mode), &entry.oid),
        };
        tree.entries.push(gix_object::tree::Entry {
            mode: kind.into(),
            filename: name.as_bytes().into(),
            oid: to_gix(oid)?,
        });
    }
    tree.entries.sort();
    tree.write_to(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_well_formed_trees_are_read() {
        let tree = |heads: &[&str]| heads.iter().flat_map(|head| [head.as_bytes(), &[0], &[7; 20]].concat()).collect();
        let read = |bytes: Vec<u8>| decode(&bytes, gix_hash::Kind::Sha1).map(|folder| folder.len());
        assert_eq!(read(tree(&["100644 a b", "40000 c", "040000 d"])), Some(3));
        for heads in [&["120000 a", "40000 a"][..], &["100644 a/b"], &["100644 "], &["777 a"], &["100644"]] {
            assert_eq!(read(tree(heads)), None, "{heads:?}");
        }
        assert_eq!(read(b"100644 a\0short".to_vec()), None);
    }
}
