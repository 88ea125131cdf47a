//! Puts each submodule's pinned files in place of its commit, so that the rest of a check sees one plain tree.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use proofbox_report::Oid;

use crate::edits::Index;
use crate::store::locked;
use crate::{Error, GitStore, Tree};

impl GitStore {
    /// Submodules whose commit is not on this machine stay as they are. Nothing is fetched.
    pub fn flatten<'a>(&'a self, mut tree: Tree<'a>) -> Result<Tree<'a>, Error> {
        loop {
            let mut found: Vec<(PathBuf, Oid)> = Vec::new();
            for (path, entry) in &tree.submodules()? {
                if self.object(entry.oid.as_str())?.is_none() {
                    self.borrow_from_submodules(path);
                }
                found.extend(self.object(&format!("{}^{{tree}}", entry.oid))?.map(|files| (path.clone(), files.oid)));
            }
            if found.is_empty() {
                return Ok(tree);
            }
            let index = Index::of(self, &tree.oid)?;
            index.set(&found.iter().map(|(path, _)| (path.clone(), None)).collect::<Vec<_>>())?;
            for (path, files) in found {
                let mut prefix = OsString::from("--prefix=");
                prefix.extend([path.as_os_str(), "/".as_ref()]);
                index.git().args(["read-tree", "-i"]).args([prefix]).args([files.as_str()]).bytes()?;
            }
            tree = self.tree(&index.tree()?)?;
        }
    }

    /// A commit's tree, with its submodules' files in place.
    pub fn flat_tree_of(&self, commit: &Oid) -> Result<Oid, Error> {
        if let Some(known) = locked(&self.flattened).get(commit) {
            return Ok(known.clone());
        }
        let tree = self.flatten(self.tree(&self.tree_of(commit)?)?)?.oid;
        locked(&self.flattened).insert(commit.clone(), tree.clone());
        Ok(tree)
    }

    fn borrow_from_submodules(&self, path: &Path) {
        let repository = &self.repository;
        let checkout = repository.root.join(path);
        // A change chooses the path, so a link must not lead it to another repository.
        if checkout.canonicalize().is_ok_and(|real| real == checkout) {
            self.borrow(checkout.join(".git/objects"));
        }
        let mut pending = vec![repository.git_dir.join("modules"), repository.common.join("modules")];
        while let Some(folder) = pending.pop() {
            if folder.join("HEAD").is_file() {
                self.borrow(folder.join("objects"));
                pending.push(folder.join("modules"));
            } else {
                let entries = fs::read_dir(folder).into_iter().flatten().flatten();
                pending.extend(
                    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
                );
            }
        }
    }
}
