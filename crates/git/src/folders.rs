//! Reads git's tree objects one folder at a time, so that work grows with a change and not with its repository.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use proofbox_report::{FileChange, MAX_PATH_DEPTH, Oid};

use crate::object::hash_kind;
use crate::store::locked;
use crate::tree_object::{self, Folder};
use crate::{Error, GitStore};

/// Bounds a comparison, because a few trees that refer to each other can expand to billions of files.
const MAX_DIFFERENCES: usize = 500_000;

pub(crate) fn too_deep(path: &Path) -> Error {
    let top = path.iter().next().unwrap_or_default().display();
    Error::Input(format!("a path in {top} is more than {MAX_PATH_DEPTH} folders deep; flatten it"))
}

impl GitStore {
    /// A commit stands for its tree.
    pub(crate) fn folder(&self, oid: &Oid) -> Result<Arc<Folder>, Error> {
        if let Some(known) = locked(&self.folders).get(oid) {
            return Ok(Arc::clone(known));
        }
        let folder = tree_object::decode(&self.required(&format!("{oid}^{{tree}}"))?.contents, hash_kind(oid));
        let malformed = || Error::Input(format!("the tree {oid} is malformed; `git fsck` says how"));
        let folder = Arc::new(folder.ok_or_else(malformed)?);
        locked(&self.folders).insert(oid.clone(), Arc::clone(&folder));
        Ok(folder)
    }

    /// The differences, in git's order.
    pub fn differences(&self, from: &Oid, to: &Oid) -> Result<Vec<FileChange>, Error> {
        Ok(self.compare(from, to)?.0)
    }

    /// Also returns the tree objects of `to` that differ, including the root.
    pub(crate) fn compare(&self, from: &Oid, to: &Oid) -> Result<(Vec<FileChange>, Vec<Oid>), Error> {
        let (mut changes, mut folders, mut looked_at) = (Vec::new(), Vec::new(), 0);
        let mut pending = vec![(PathBuf::new(), [Some(from.clone()), Some(to.clone())])];
        while let Some((at, sides)) = pending.pop() {
            let read = |side: &Option<Oid>| side.as_ref().map_or_else(|| Ok(Arc::default()), |oid| self.folder(oid));
            let (old, new) = (read(&sides[0])?, read(&sides[1])?);
            folders.extend(sides[1].clone());
            let differing = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name));
            for name in differing.collect::<BTreeSet<_>>() {
                let nodes = [old.get(name), new.get(name)];
                let (inner, [old, new]) =
                    (nodes.map(|node| node?.folder().cloned()), nodes.map(|node| node?.entry().cloned()));
                pending.extend(inner.iter().any(Option::is_some).then(|| (at.join(name), inner)));
                changes.extend((old != new).then(|| FileChange { path: at.join(name), old, new }));
                looked_at += 1;
            }
            if looked_at > MAX_DIFFERENCES {
                return Err(Error::Input(format!("more than {MAX_DIFFERENCES} paths differ; split the change")));
            } else if at.iter().count() > MAX_PATH_DEPTH {
                return Err(too_deep(&at));
            }
        }
        changes.sort_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
        Ok((changes, folders))
    }
}
