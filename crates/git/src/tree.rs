//! A tree's listing, with its contents at hand.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proofbox_model::{Entry, FileChange, Files, Mode, Oid};

use crate::{Error, Store, command};

#[derive(Clone)]
pub struct Tree<'a> {
    store: &'a Store,
    pub oid: Oid,
    pub entries: BTreeMap<PathBuf, Entry>,
}

impl Store {
    pub fn tree(&self, oid: &Oid) -> Result<Tree<'_>, Error> {
        let listed = self.git().args(["ls-tree", "-r", "-z", oid.as_str()]).bytes()?;
        let entry = |line: &[u8]| {
            let (head, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
            let mut words = std::str::from_utf8(head).ok()?.split(' ');
            Some((
                command::path(&path[1..]),
                Entry { mode: Mode::parse(words.next()?)?, oid: Oid::parse(words.nth(1)?)? },
            ))
        };
        Ok(Tree { store: self, oid: oid.clone(), entries: command::fields(&listed).filter_map(entry).collect() })
    }
}

impl Tree<'_> {
    /// The tree `oid`, given how it differs from this one.
    pub fn changed(&self, oid: &Oid, differences: &[FileChange]) -> Self {
        let mut tree = Self { oid: oid.clone(), ..self.clone() };
        for change in differences {
            match &change.new {
                Some(entry) => tree.entries.insert(change.path.clone(), entry.clone()),
                None => tree.entries.remove(&change.path),
            };
        }
        tree
    }

    /// Whether the path is an entry, or a folder that holds one.
    pub fn reaches(&self, path: &Path) -> bool {
        self.entries.range(path.to_owned()..).next().is_some_and(|(first, _)| first.starts_with(path))
    }
}

impl Files for Tree<'_> {
    fn paths(&self) -> Vec<&str> {
        self.entries.iter().filter(|(_, entry)| entry.mode.is_file()).filter_map(|(path, _)| path.to_str()).collect()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.store.blob(&self.entries.get(Path::new(path)).filter(|entry| entry.mode.is_file())?.oid).ok()
    }

    fn has(&self, path: &str) -> bool {
        self.entries.get(Path::new(path)).is_some_and(|entry| entry.mode.is_file())
    }
}
