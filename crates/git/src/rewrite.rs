//! Edits a tree by rewriting only the tree objects that change.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use gix_object::Kind;
use proofbox_report::{Entry, MAX_PATH_DEPTH, Oid};

use crate::edits::Index;
use crate::folders::too_deep;
use crate::tree_object::{self, Folder, Node};
use crate::{Error, GitStore};

type Edit<'a> = (&'a Path, Option<&'a Entry>);

impl GitStore {
    /// `None` removes an entry. What is written replaces whatever is in its way.
    pub fn edited(&self, tree: &Oid, edits: &[(PathBuf, Option<Entry>)]) -> Result<Oid, Error> {
        if let Some((path, _)) = edits.iter().find(|(path, _)| path.iter().count() > MAX_PATH_DEPTH) {
            return Err(too_deep(path));
        }
        // git validates the paths, unless only the contents of files change.
        let old = self.tree(tree)?;
        let mode = |entry: Option<&Entry>| entry.map(|entry| entry.mode);
        if edits.iter().any(|(path, new)| new.is_none() || mode(new.as_ref()) != mode(old.get(path).as_ref())) {
            Index::empty(self)?.set(edits)?;
        }
        let edits = edits.iter().map(|(path, entry)| (path.as_path(), entry.as_ref())).collect();
        self.write_folder(&self.rewritten(Some(tree), edits)?)
    }

    fn rewritten(&self, oid: Option<&Oid>, mut edits: Vec<Edit<'_>>) -> Result<Folder, Error> {
        let mut folder = oid.map(|oid| self.folder(oid)).transpose()?.as_deref().cloned().unwrap_or_default();
        let mut below: BTreeMap<&OsStr, Vec<Edit<'_>>> = BTreeMap::new();
        edits.sort_by_key(|(_, entry)| entry.is_some());
        for (path, entry) in edits {
            let mut parts = path.iter();
            let Some(name) = parts.next() else { continue };
            if parts.clone().next().is_some() {
                below.entry(name).or_default().push((parts.as_path(), entry));
            } else if let Some(entry) = entry {
                below.remove(name);
                folder.insert(name.into(), Node::Entry(entry.clone()));
            } else if folder.get(name).is_some_and(|node| node.entry().is_some()) {
                folder.remove(name);
            }
        }
        for (name, edits) in below {
            let old = folder.get(name).and_then(Node::folder).cloned();
            let new = self.rewritten(old.as_ref(), edits)?;
            if !new.is_empty() {
                folder.insert(name.into(), Node::Folder(self.write_folder(&new)?));
            } else if old.is_some() {
                folder.remove(name);
            }
        }
        Ok(folder)
    }

    fn write_folder(&self, folder: &Folder) -> Result<Oid, Error> {
        self.write_loose(Kind::Tree, &tree_object::encode(folder)?)
    }
}
