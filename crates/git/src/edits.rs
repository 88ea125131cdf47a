//! Makes a tree from another one and some edits.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_object::Kind;
use proofbox_report::{Content, Entry, Mode, Oid, ProposedFile};
use tempfile::TempDir;

use crate::command::{self, Git, error_text};
use crate::{Error, GitStore, Repository};

/// The input of `git update-index -z --index-info`.
pub(crate) fn index_lines(repository: &Repository, edits: &[(PathBuf, Option<Entry>)]) -> Vec<u8> {
    let null = repository.object_format.null();
    let (removed, written): (Vec<_>, Vec<_>) = edits.iter().partition(|(_, entry)| entry.is_none());
    let line = |(path, entry): &(PathBuf, Option<Entry>)| {
        let head =
            entry.as_ref().map_or(format!("0 {null}\t"), |entry| format!("{} {}\t", entry.mode.octal(), entry.oid));
        [head.as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
    };
    removed.into_iter().chain(written).flat_map(line).collect()
}

/// A throwaway index.
pub(crate) struct Index<'a> {
    store: &'a GitStore,
    folder: TempDir,
}

impl<'a> Index<'a> {
    pub fn empty(store: &'a GitStore) -> Result<Self, Error> {
        Ok(Self { store, folder: store.scratch()? })
    }

    pub fn of(store: &'a GitStore, tree: &Oid) -> Result<Self, Error> {
        let index = Self::empty(store)?;
        index.git().args(["read-tree", tree.as_str()]).bytes()?;
        Ok(index)
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    pub fn git(&self) -> Git {
        self.store.git().env("GIT_INDEX_FILE", self.file())
    }

    /// `None` removes the path.
    pub fn set(&self, edits: &[(PathBuf, Option<Entry>)]) -> Result<(), Error> {
        let lines = index_lines(&self.store.repository, edits);
        let done = self.git().args(["update-index", "-z", "--index-info"]).input(lines).output()?;
        // git only warns about a path that it leaves out.
        if done.status.success() && done.stderr.is_empty() {
            Ok(())
        } else {
            Err(Error::Input(format!("git refuses a path of this change: {}; rename it", error_text(&done))))
        }
    }

    pub fn tree(&self) -> Result<Oid, Error> {
        self.git().args(["write-tree"]).oid()
    }
}

impl GitStore {
    /// The tree with these paths as they are in `folder`, which must hold no `.git`, and without the `deleted` ones.
    /// Line ends are converted as the tree's attributes say.
    pub fn with_folder(
        &self,
        tree: &Oid,
        folder: &Path,
        written: &[PathBuf],
        deleted: &[PathBuf],
    ) -> Result<Oid, Error> {
        let index = Index::of(self, tree)?;
        index.set(&deleted.iter().map(|path| (path.clone(), None)).collect::<Vec<_>>())?;
        let names = command::listed(written.iter().map(PathBuf::as_path));
        let git = index.git().env("GIT_WORK_TREE", folder).args(["-c", "core.safecrlf=false", "-C"]).args([folder]);
        let done = git.args(["update-index", "--add", "--replace", "-z", "--stdin"]).input(names).output()?;
        if done.status.success() && done.stderr.is_empty() {
            index.tree()
        } else {
            Err(Error::Input(format!("git refuses a path of this change: {}; rename it", error_text(&done))))
        }
    }

    pub fn write_blobs(&self, blobs: &[&[u8]]) -> Result<Vec<Oid>, Error> {
        blobs.iter().map(|blob| self.write_loose(Kind::Blob, blob)).collect()
    }

    pub(crate) fn with_files(&self, base: &Oid, files: &[ProposedFile]) -> Result<Oid, Error> {
        let mut entries = self.tree(base)?.entries_near(files.iter().map(|file| Path::new(&file.path)))?;
        fn bytes(file: &ProposedFile) -> Option<&[u8]> {
            match &file.content {
                Content::File { bytes, .. } => bytes.as_deref(),
                Content::Symlink(to) => Some(to.as_bytes()),
                Content::Deleted => None,
            }
        }
        let mut blobs = self.write_blobs(&files.iter().filter_map(bytes).collect::<Vec<_>>())?.into_iter();
        let wrong = |path: &Path, why: &str| Error::Input(format!("the proposal's entry for {path:?} {why}"));
        let mut edits = Vec::new();
        for file in files {
            let path = PathBuf::from(&file.path);
            let old = entries.remove(&path);
            let oid = bytes(file).and_then(|_| blobs.next()).or_else(|| old.clone().map(|old| old.oid));
            let oid = oid
                .ok_or_else(|| wrong(&path, "names a file that the base does not have; check the path and the base"))?;
            let mode = match (&file.content, old.map(|old| old.mode)) {
                (Content::Deleted, _) => None,
                (Content::Symlink(_), _) => Some(Mode::Symlink),
                (Content::File { bytes: None, .. }, Some(Mode::Symlink | Mode::Submodule)) => {
                    return Err(wrong(&path, "sets the mode of something that is no file; give `content` too"));
                }
                (Content::File { executable, .. }, old) => {
                    Some(if executable.unwrap_or(old == Some(Mode::Executable)) {
                        Mode::Executable
                    } else {
                        Mode::File
                    })
                }
            };
            edits.push((path, mode.map(|mode| Entry { mode, oid })));
        }
        for (path, entry) in edits.iter().filter_map(|(path, entry)| Some((path, entry.clone()?))) {
            if entries.range(path.clone()..).next().is_some_and(|(first, _)| first.starts_with(path)) {
                return Err(wrong(path, "would replace a folder; delete the folder's files in the same proposal"));
            } else if let Some(above) = path.ancestors().find(|above| entries.contains_key(*above)) {
                return Err(wrong(
                    path,
                    &format!("lies below {above:?}, which is no folder; delete that in the same proposal"),
                ));
            }
            entries.insert(path.clone(), entry);
        }
        self.edited(base, &edits)
    }
}
