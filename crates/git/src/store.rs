//! proofbox's own bare repository, which borrows the user's objects.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use proofbox_model::Oid;
use tempfile::TempDir;

use crate::command::{self, Git};
use crate::folders::Folder;
use crate::{Error, Repository};

pub struct Store {
    pub repository: Repository,
    pub(crate) git_dir: PathBuf,
    scratch: PathBuf,
    pub(crate) memos: PathBuf,
    pub(crate) folders: Mutex<HashMap<Oid, Arc<Folder>>>,
    /// Why something could not be read, where there was no way to say so.
    failure: OnceLock<String>,
    /// The object folders of the repository and of its submodules.
    borrowed: Mutex<Vec<PathBuf>>,
    reader: Mutex<Option<Reader>>,
}

/// One `git cat-file` that answers many questions.
struct Reader {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Drop for Reader {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Store {
    /// Makes the store at `git_dir` if it is not there. Temporary files go into `scratch`, and what can be
    /// worked out again into `memos`.
    pub fn open(repository: Repository, git_dir: PathBuf, scratch: &Path, memos: PathBuf) -> Result<Self, Error> {
        if !git_dir.join("HEAD").exists() {
            for folder in ["objects/pack", "refs"] {
                fs::create_dir_all(git_dir.join(folder))?;
            }
            for (name, text) in
                [("config", config(&repository, "bare = true")), ("HEAD", "ref: refs/heads/none\n".into())]
            {
                let mut file = tempfile::NamedTempFile::new_in(&git_dir)?;
                file.write_all(text.as_bytes())?;
                file.persist(git_dir.join(name)).map_err(|failed| failed.error)?;
            }
        }
        let store = Self {
            repository,
            git_dir,
            scratch: scratch.to_owned(),
            memos,
            folders: Mutex::default(),
            failure: OnceLock::new(),
            borrowed: Mutex::default(),
            reader: Mutex::default(),
        };
        store.borrow(store.repository.common.join("objects"));
        Ok(store)
    }

    /// Also reads objects from this folder, and from those that it borrows from.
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

    pub(crate) fn object_folders(&self) -> Vec<PathBuf> {
        [vec![self.git_dir.join("objects")], locked(&self.borrowed).clone()].concat()
    }

    /// Makes a command put new objects here.
    pub(crate) fn receiving(&self, git: Git) -> Git {
        let mut list = OsString::new();
        for folder in locked(&self.borrowed).iter() {
            match folder.to_str().filter(|text| text.contains(':')) {
                Some(text) => list.push(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))),
                None => list.push(folder),
            }
            list.push(":");
        }
        git.env("GIT_OBJECT_DIRECTORY", self.git_dir.join("objects")).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", list)
    }

    pub(crate) fn git(&self) -> Git {
        self.receiving(Git::new(|git| {
            git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(&self.git_dir);
            git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_ATTR_NOSYSTEM", "1")]);
            git.env("GIT_DIR", &self.git_dir).env("GIT_SHALLOW_FILE", self.repository.common.join("shallow"));
        }))
    }

    pub(crate) fn scratch(&self) -> Result<TempDir, Error> {
        Ok(tempfile::tempdir_in(&self.scratch)?)
    }

    /// The name and contents of an object, if it exists.
    pub(crate) fn object(&self, name: &str) -> Result<Option<(Oid, Vec<u8>)>, Error> {
        let mut slot = locked(&self.reader);
        if slot.is_none() {
            let mut child = self.git().args(["cat-file", "--batch"]).spawn()?;
            *slot = child.stdout.take().map(|stdout| Reader { answers: BufReader::new(stdout), child });
        }
        let gone = || Error::Machine("git stopped while reading objects; run `git fsck`".into());
        let reader = slot.as_mut().ok_or_else(gone)?;
        reader.child.stdin.as_mut().ok_or_else(gone)?.write_all(format!("{name}\n").as_bytes())?;
        let mut head = String::new();
        reader.answers.read_line(&mut head)?;
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            [.., "missing"] => Ok(None),
            [oid, _, size] => {
                let mut contents = vec![0; size.parse::<usize>().map_err(|_| gone())? + 1];
                reader.answers.read_exact(&mut contents)?;
                contents.pop();
                Ok(Some((command::oid(oid.as_bytes())?, contents)))
            }
            _ => Err(gone()),
        }
    }

    pub(crate) fn noting_failure<T>(&self, read: Result<T, Error>) -> Option<T> {
        read.map_err(|cause| self.failure.set(cause.to_string())).ok()
    }

    /// Fails if a [`crate::Tree`] has had to pass something over. Nothing that was concluded from it then holds.
    pub fn has_read_everything(&self) -> Result<(), Error> {
        self.failure.get().map_or(Ok(()), |why| Err(Error::Input(why.clone())))
    }

    pub(crate) fn required(&self, name: &str) -> Result<(Oid, Vec<u8>), Error> {
        self.object(name)?
            .ok_or_else(|| Error::Input(format!("the object {name} is not in this repository; fetch it first")))
    }

    pub fn blob(&self, oid: &Oid) -> Result<Vec<u8>, Error> {
        Ok(self.required(oid.as_str())?.1)
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid, Error> {
        Ok(self.required(&format!("{commit}^{{tree}}"))?.0)
    }

    pub(crate) fn message_of(&self, commit: &Oid) -> Result<Option<String>, Error> {
        let text = String::from_utf8_lossy(&self.required(commit.as_str())?.1).into_owned();
        Ok(text.split_once("\n\n").map(|(_, message)| message.trim_end().to_owned()))
    }

    /// The same tree and parent always give the same commit.
    pub fn stand_in_commit(&self, tree: &Oid, parent: &Oid) -> Result<Oid, Error> {
        let parent_text = String::from_utf8_lossy(&self.required(parent.as_str())?.1).into_owned();
        let time =
            parent_text.lines().find(|line| line.starts_with("committer ")).and_then(|line| line.rsplit(' ').nth(1));
        let who = format!("proofbox <proofbox@localhost> {} +0000", time.unwrap_or("0"));
        let commit = format!("tree {tree}\nparent {parent}\nauthor {who}\ncommitter {who}\n\nThe change under test\n");
        self.write_loose("commit", commit.as_bytes())
    }

    fn parents(&self, commit: &Oid) -> Vec<Oid> {
        let text = self.required(commit.as_str()).map(|(_, text)| text).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        text.lines().skip(1).map_while(|line| Oid::parse(line.strip_prefix("parent ")?)).collect()
    }

    pub fn is_ancestor(&self, older: &Oid, newer: &Oid) -> Result<bool, Error> {
        Ok(older == newer
            || self.parents(newer).contains(older)
            || self.git().args(["merge-base", "--is-ancestor", older.as_str(), newer.as_str()]).answer()?.is_some())
    }

    /// The newest commit that both descend from.
    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>, Error> {
        Ok(self.git().args(["merge-base", one.as_str(), other.as_str()]).answer()?.as_deref().and_then(Oid::parse))
    }

    /// The commit and its nearest ancestors, newest first.
    pub fn history(&self, commit: &Oid, most: usize) -> Result<Vec<Oid>, Error> {
        let listed = self.git().args(["rev-list", &format!("--max-count={most}"), commit.as_str()]).bytes()?;
        Ok(String::from_utf8_lossy(&listed).lines().filter_map(Oid::parse).collect())
    }

    /// The newest of the commits that `commit` adds to `base`, each with its first parent and its subject.
    pub fn commits_since(
        &self,
        base: &Oid,
        commit: &Oid,
        most: usize,
    ) -> Result<Vec<(Oid, Option<Oid>, String)>, Error> {
        if self.parents(commit) == std::slice::from_ref(base) {
            let message = self.message_of(commit)?.unwrap_or_default();
            let subject: Vec<&str> =
                message.trim().lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
            return Ok(vec![(commit.clone(), Some(base.clone()), subject.join(" "))]);
        }
        let (most, range) = (format!("--max-count={most}"), format!("{base}..{commit}"));
        let listed =
            self.git().args(["rev-list", "--no-commit-header", "--format=%H %P%x00%s", &most, &range]).bytes()?;
        let read = |line: &str| {
            let (commits, subject) = line.split_once('\0')?;
            let mut commits = commits.split(' ').filter_map(Oid::parse);
            Some((commits.next()?, commits.next(), subject.to_owned()))
        };
        Ok(String::from_utf8_lossy(&listed).lines().filter_map(read).collect())
    }

    /// A patch that `git apply` takes.
    pub fn patch(&self, from: &Oid, to: &Oid) -> Result<Vec<u8>, Error> {
        self.begin_patch(from, to)?()
    }

    /// git works on it meanwhile.
    pub fn begin_patch(&self, from: &Oid, to: &Oid) -> Result<impl FnOnce() -> Result<Vec<u8>, Error> + use<>, Error> {
        let git = self.git().args(["diff-tree", "-r", "-p", "-M", "--binary", from.as_str(), to.as_str()]);
        let working = std::thread::Builder::new().spawn(|| git.bytes())?;
        Ok(|| working.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

pub(crate) fn config(repository: &Repository, core: &str) -> String {
    match repository.object_format.as_str() {
        "sha1" => format!("[core]\nrepositoryformatversion = 0\n{core}\n"),
        other => format!("[core]\nrepositoryformatversion = 1\n{core}\n[extensions]\nobjectformat = {other}\n"),
    }
}
