//! proofbox's own bare repository, which uses the user's objects as alternates.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use gix_object::Kind;
use proofbox_report::{FileChange, FileSummary, Oid};
use tempfile::TempDir;

use crate::command::{self, Git};
use crate::object::Object;
use crate::reader::Reader;
use crate::tree_object::Folder;
use crate::{Error, Repository};

/// Many stages read each changed file, so the latest are kept.
const MAX_KEPT_BLOBS: usize = 32;
const MAX_KEPT_BYTES: usize = 256 << 10;

pub struct GitStore {
    pub repository: Repository,
    pub(crate) git_dir: PathBuf,
    scratch: PathBuf,
    pub(crate) memos: PathBuf,
    pub(crate) folders: Mutex<HashMap<Oid, Arc<Folder>>>,
    blobs: Mutex<VecDeque<(Oid, Vec<u8>)>>,
    /// For some commits, the tree with their submodules' files in place.
    pub(crate) flattened: Mutex<HashMap<Oid, Oid>>,
    /// The first read error in a method that cannot return errors.
    failure: OnceLock<String>,
    /// The object folders of the repository and of its submodules.
    borrowed: Mutex<Vec<PathBuf>>,
    reader: Mutex<Option<Reader>>,
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl GitStore {
    /// Creates the store at `git_dir` if it is missing. Temporary files go into `scratch`, and cached results into
    /// `memos`.
    pub fn open(repository: Repository, git_dir: PathBuf, scratch: &Path, memos: PathBuf) -> Result<Self, Error> {
        if !git_dir.join("HEAD").exists() {
            for folder in ["objects/pack", "refs"] {
                fs::create_dir_all(git_dir.join(folder))?;
            }
            for (name, text) in
                [("config", config(&repository, "bare = true")), ("HEAD", "ref: refs/heads/none\n".into())]
            {
                proofbox_disk::replace(&git_dir.join(name), text.as_bytes())?;
            }
        }
        let store = Self {
            repository,
            git_dir,
            scratch: scratch.to_owned(),
            memos,
            folders: Mutex::default(),
            blobs: Mutex::default(),
            flattened: Mutex::default(),
            failure: OnceLock::new(),
            borrowed: Mutex::default(),
            reader: Mutex::default(),
        };
        store.borrow(store.repository.common.join("objects"));
        Ok(store)
    }

    /// Also reads objects from this folder, and from its alternates.
    pub(crate) fn borrow(&self, objects: PathBuf) {
        let Some(objects) = objects.canonicalize().ok().filter(|objects| !locked(&self.borrowed).contains(objects))
        else {
            return;
        };
        locked(&self.borrowed).push(objects.clone());
        *locked(&self.reader) = None;
        for line in fs::read_to_string(objects.join("info/alternates"))
            .unwrap_or_default()
            .lines()
            .filter(|line| !line.is_empty())
        {
            self.borrow(objects.join(line));
        }
    }

    /// Makes a command write new objects into this store.
    pub(crate) fn receiving(&self, git: Git) -> Git {
        self.writing_to(git, &self.objects())
    }

    /// Makes a command read every object that the store can, and put new ones into this folder.
    pub(crate) fn writing_to(&self, git: Git, objects: &Path) -> Git {
        let mut list = OsString::new();
        for folder in [&self.objects()].into_iter().chain(locked(&self.borrowed).iter()).filter(|one| *one != objects) {
            match folder.to_str().filter(|text| text.contains(':')) {
                Some(text) => list.push(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))),
                None => list.push(folder),
            }
            list.push(":");
        }
        git.env("GIT_OBJECT_DIRECTORY", objects).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", list)
    }

    pub(crate) fn objects(&self) -> PathBuf {
        self.git_dir.join("objects")
    }

    pub(crate) fn git(&self) -> Git {
        self.receiving(Git::isolated(&self.git_dir).env("GIT_SHALLOW_FILE", self.repository.common.join("shallow")))
    }

    pub(crate) fn scratch(&self) -> Result<TempDir, Error> {
        Ok(tempfile::tempdir_in(&self.scratch)?)
    }

    pub(crate) fn object(&self, name: &str) -> Result<Option<Object>, Error> {
        let mut slot = locked(&self.reader);
        match &mut *slot {
            Some(reader) => reader.read(name),
            None => slot.insert(Reader::start(self.git())?).read(name),
        }
    }

    pub(crate) fn noting_failure<T>(&self, read: Result<T, Error>) -> Option<T> {
        read.map_err(|cause| self.failure.set(cause.to_string())).ok()
    }

    /// Fails if a [`crate::Tree`] could not read something. Every result derived from that tree is then invalid.
    pub fn has_read_everything(&self) -> Result<(), Error> {
        self.failure.get().map_or(Ok(()), |why| Err(Error::Input(why.clone())))
    }

    pub(crate) fn required(&self, name: &str) -> Result<Object, Error> {
        self.object(name)?
            .ok_or_else(|| Error::Input(format!("the object {name} is not in this repository; fetch it first")))
    }

    pub fn blob(&self, oid: &Oid) -> Result<Vec<u8>, Error> {
        if let Some((_, contents)) = locked(&self.blobs).iter().find(|(known, _)| known == oid) {
            return Ok(contents.clone());
        }
        let contents = self.required(oid.as_str())?.contents;
        if contents.len() <= MAX_KEPT_BYTES {
            let mut kept = locked(&self.blobs);
            kept.truncate(MAX_KEPT_BLOBS - 1);
            kept.push_front((oid.clone(), contents.clone()));
        }
        Ok(contents)
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid, Error> {
        Ok(self.required(&format!("{commit}^{{tree}}"))?.oid)
    }

    pub fn empty_tree(&self) -> Result<Oid, Error> {
        self.write_loose(Kind::Tree, b"")
    }

    /// The same tree and parent always give the same commit.
    pub fn stand_in_commit(&self, tree: &Oid, parent: &Oid) -> Result<Oid, Error> {
        let parent_text = String::from_utf8_lossy(&self.required(parent.as_str())?.contents).into_owned();
        let time =
            parent_text.lines().find(|line| line.starts_with("committer ")).and_then(|line| line.rsplit(' ').nth(1));
        let who = format!("proofbox <proofbox@localhost> {} +0000", time.unwrap_or("0"));
        let commit = format!("tree {tree}\nparent {parent}\nauthor {who}\ncommitter {who}\n\nThe change under test\n");
        self.write_loose(Kind::Commit, commit.as_bytes())
    }

    /// The files that differ, as in [`GitStore::patch`]: a renamed file counts once.
    pub fn changed_files(&self, from: &Oid, to: &Oid) -> Result<Vec<FileSummary>, Error> {
        let differences = self.differences(from, to)?;
        let mut listed = Vec::new();
        if differences.iter().any(|one| one.old.is_none()) && differences.iter().any(|one| one.new.is_none()) {
            let renames = ["diff-tree", "-r", "-M", "-z", "--name-status", "--diff-filter=R"];
            listed = self.git().args(renames).args([from.as_str(), to.as_str()]).bytes()?;
        }
        // Each rename has a status, its old path and its new one.
        let fields: Vec<PathBuf> = command::fields(&listed).map(command::path).collect();
        let origins: HashMap<&PathBuf, &PathBuf> = fields.chunks_exact(3).map(|one| (&one[2], &one[1])).collect();
        let moved: HashSet<&PathBuf> = origins.values().copied().collect();
        let summary = |change: &FileChange| match origins.get(&change.path) {
            Some(old) => FileSummary {
                path: change.name(),
                status: "renamed".into(),
                from: Some(old.to_string_lossy().into_owned()),
            },
            None => change.into(),
        };
        Ok(differences.iter().filter(|change| !moved.contains(&change.path)).map(summary).collect())
    }

    /// A patch that `git apply` takes.
    pub fn patch(&self, from: &Oid, to: &Oid) -> Result<Vec<u8>, Error> {
        self.begin_patch(from, to)?()
    }

    /// Starts making the patch in the background. The returned closure waits for it.
    pub fn begin_patch(&self, from: &Oid, to: &Oid) -> Result<impl FnOnce() -> Result<Vec<u8>, Error> + use<>, Error> {
        let git = self.git().args(["diff-tree", "-r", "-p", "-M", "--binary", from.as_str(), to.as_str()]);
        let working = std::thread::Builder::new().spawn(|| git.bytes())?;
        Ok(|| working.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

pub(crate) fn config(repository: &Repository, core: &str) -> String {
    match repository.object_format {
        gix_hash::Kind::Sha1 => format!("[core]\nrepositoryformatversion = 0\n{core}\n"),
        other => format!("[core]\nrepositoryformatversion = 1\n{core}\n[extensions]\nobjectformat = {other}\n"),
    }
}
