//! A tree whose contents are read on demand. It is listed in full only on request.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use proofbox_report::{Entry, FileChange, Files, Mode, Oid};

use crate::tree_object::Node;
use crate::{Error, GitStore, command};

pub type Entries = BTreeMap<PathBuf, Entry>;

/// Unreadable entries appear absent, and [`GitStore::has_read_everything`] reports the error.
#[derive(Clone)]
pub struct Tree<'a> {
    store: &'a GitStore,
    pub oid: Oid,
    entries: Arc<OnceLock<Entries>>,
    /// Another tree, and how this one differs from it.
    origin: Option<Arc<(Tree<'a>, Vec<FileChange>)>>,
}

impl GitStore {
    pub fn tree(&self, oid: &Oid) -> Result<Tree<'_>, Error> {
        self.folder(oid)?;
        Ok(Tree { store: self, oid: oid.clone(), entries: Arc::default(), origin: None })
    }
}

/// From what `git ls-tree -z` prints.
fn parse(listed: &[u8]) -> Entries {
    let entry = |line: &[u8]| {
        let (head, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
        let mut words = std::str::from_utf8(head).ok()?.split(' ');
        let entry = Entry { mode: Mode::parse(words.next()?)?, oid: Oid::parse(words.next_back()?)? };
        Some((command::path(&path[1..]), entry))
    };
    command::fields(listed).filter_map(entry).collect()
}

fn apply<'a>(mut entries: Entries, changes: impl Iterator<Item = (&'a PathBuf, Option<&'a Entry>)>) -> Entries {
    for (path, entry) in changes {
        match entry {
            Some(entry) => entries.insert(path.clone(), entry.clone()),
            None => entries.remove(path),
        };
    }
    entries
}

impl Tree<'_> {
    /// The tree `oid`, given how it differs from this one.
    pub fn changed(&self, oid: &Oid, differences: &[FileChange]) -> Self {
        let origin = Some(Arc::new((self.clone(), differences.to_vec())));
        Self { store: self.store, oid: oid.clone(), entries: Arc::default(), origin }
    }

    pub fn entries(&self) -> &Entries {
        self.entries.get_or_init(|| match self.origin.as_deref() {
            Some((origin, changes)) if origin.entries.get().is_some() => {
                apply(origin.entries().clone(), changes.iter().map(|change| (&change.path, change.new.as_ref())))
            }
            _ => {
                let listed = self.store.git().args(["ls-tree", "-r", "-z", self.oid.as_str()]).bytes();
                parse(&self.store.noting_failure(listed).unwrap_or_default())
            }
        })
    }

    /// The entries that `is_wanted` accepts. The tree or its origin is listed only once, and the result is cached under
    /// `name` by [`GitStore::memo`].
    pub fn entries_of_kind(&self, name: &str, is_wanted: &dyn Fn(&Path, &Entry) -> bool) -> Result<Entries, Error> {
        if let Some((origin, changes)) = self.origin.as_deref() {
            let changes =
                changes.iter().map(|one| (&one.path, one.new.as_ref().filter(|new| is_wanted(&one.path, new))));
            return Ok(apply(origin.entries_of_kind(name, is_wanted)?, changes));
        }
        let line = |(path, entry): (&PathBuf, &Entry)| {
            [format!("{} {}\t", entry.mode.octal(), entry.oid).as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
        };
        let list = || Ok(self.entries().iter().filter(|(path, entry)| is_wanted(path, entry)).flat_map(line).collect());
        Ok(parse(&self.store.memo(&self.oid, name, list)?))
    }

    /// Every folder, with the root as the empty path. The folders of the tree's origin are among them, and are cached.
    pub fn folders(&self) -> Result<BTreeSet<PathBuf>, Error> {
        let around = |path: &PathBuf| path.ancestors().skip(1).map(Path::to_owned).collect::<Vec<_>>();
        if let Some((origin, changes)) = self.origin.as_deref() {
            return Ok(origin.folders()?.into_iter().chain(changes.iter().flat_map(|one| around(&one.path))).collect());
        }
        let list = || {
            let folders: BTreeSet<&Path> = self.entries().keys().flat_map(|path| path.ancestors().skip(1)).collect();
            Ok(folders.iter().flat_map(|folder| [folder.as_os_str().as_bytes(), b"\0"].concat()).collect())
        };
        let listed = self.store.memo(&self.oid, "folders", list)?;
        Ok(command::fields(&listed).map(command::path).chain([PathBuf::new()]).collect())
    }

    pub fn submodules(&self) -> Result<Entries, Error> {
        self.entries_of_kind("submodules", &|_, entry| entry.mode == Mode::Submodule)
    }

    fn node(&self, path: &Path) -> Option<Node> {
        path.iter().try_fold(Node::Folder(self.oid.clone()), |above, name| {
            self.store.noting_failure(self.store.folder(above.folder()?))?.get(name).cloned()
        })
    }

    /// The entries at these paths, above them and below them.
    pub(crate) fn entries_near<'p>(&self, paths: impl Iterator<Item = &'p Path>) -> Result<Entries, Error> {
        let mut entries = Entries::new();
        for path in paths {
            entries.extend(path.ancestors().filter_map(|above| Some((above.to_owned(), self.get(above)?))));
            if let Some(Node::Folder(oid)) = self.node(path) {
                let inner = self.store.tree(&oid)?;
                entries.extend(inner.entries().iter().map(|(rest, entry)| (path.join(rest), entry.clone())));
            }
        }
        Ok(entries)
    }

    pub fn get(&self, path: &Path) -> Option<Entry> {
        self.node(path)?.entry().cloned()
    }

    /// Whether the path is an entry or a folder.
    pub fn reaches(&self, path: &Path) -> bool {
        self.node(path).is_some()
    }
}

impl Files for Tree<'_> {
    fn paths(&self) -> Vec<&str> {
        self.entries().iter().filter(|(_, entry)| entry.mode.is_file()).filter_map(|(path, _)| path.to_str()).collect()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let file = self.get(Path::new(path)).filter(|entry| entry.mode.is_file())?;
        self.store.noting_failure(self.store.blob(&file.oid))
    }

    fn has(&self, path: &str) -> bool {
        self.get(Path::new(path)).is_some_and(|entry| entry.mode.is_file())
    }
}
