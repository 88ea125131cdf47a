//! Reads the user's work tree into the store, with a copy of their index.

use std::path::PathBuf;

use proofbox_report::{Oid, is_credential_file};

use crate::command::{self, Git, both, error_text};
use crate::{Error, GitStore, Repository};

/// The files of a work tree or a box.
pub struct Snapshot {
    pub tree: Oid,
    /// Untracked credential files. They are never read, so the store has no copy of them.
    pub excluded: Vec<String>,
}

impl Repository {
    /// What `git add --all` would commit, less untracked credential files and this repository's other worktrees.
    pub fn snapshot(&self, store: &GitStore) -> Result<Snapshot, Error> {
        if self.bare {
            return Err(Error::Input(
                "a bare repository has no work tree; name a revision, a patch or a proposal".into(),
            ));
        }
        let scratch = store.scratch()?;
        let (index, copy) = (self.git_dir.join("index"), scratch.path().join("index"));
        command::copy_index(&index, &copy)?;
        let git = || store.receiving(self.git()).env("GIT_INDEX_FILE", &copy).args(["-c", "core.safecrlf=false"]);
        let (updated, untracked) = both(
            || read_files(git().args(["add", "--update"])),
            || read_files(self.git().args(["ls-files", "--others", "--exclude-standard", "-z"])),
        );
        // A repository inside this one is listed as a folder, with a final slash.
        let (excluded, added): (Vec<PathBuf>, Vec<PathBuf>) = command::fields(&updated.and(untracked)?)
            .filter(|path| !(path.ends_with(b"/") && self.has_worktree_at(&self.root.join(command::path(path)))))
            .map(|path| command::path(path.strip_suffix(b"/").unwrap_or(path)))
            .partition(|path| is_credential_file(path));
        if !added.is_empty() {
            let add = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
            read_files(git().args(add).input(command::listed(added.iter().map(PathBuf::as_path))))?;
        }
        if self.root.join(".gitmodules").exists() {
            refuse_edited_submodules(git())?;
        }
        let excluded = excluded.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        Ok(Snapshot { tree: git().args(["write-tree"]).oid()?, excluded })
    }

    /// Refuses unresolved conflicts, because git would add those files with their conflict markers.
    pub(crate) fn has_no_conflicts(&self) -> Result<(), Error> {
        let unmerged = if self.bare { Vec::new() } else { self.git().args(["ls-files", "--unmerged"]).bytes()? };
        match String::from_utf8_lossy(&unmerged).lines().find_map(|line| line.split_once('\t')) {
            Some((_, path)) => {
                Err(Error::Input(format!("{path} has a merge conflict; resolve it and `git add` it, or abort")))
            }
            None => Ok(()),
        }
    }
}

/// Runs a command that reads the work tree. `update-index` only warns of a path that it refuses.
fn read_files(git: Git) -> Result<Vec<u8>, Error> {
    let done = git.output()?;
    if done.status.success() && !String::from_utf8_lossy(&done.stderr).contains("Ignoring path") {
        Ok(done.stdout)
    } else {
        Err(Error::Input(format!("cannot read the work tree: {}; remove or ignore that path", error_text(&done))))
    }
}

fn refuse_edited_submodules(git: Git) -> Result<(), Error> {
    let status = git.args(["status", "--porcelain=v2", "-z", "--ignore-submodules=untracked"]).bytes()?;
    let is_edited = |line: &&[u8]| line.starts_with(b"1 ") && line.get(5) == Some(&b'S') && line.get(7) == Some(&b'M');
    let Some(line) = command::fields(&status).find(is_edited) else { return Ok(()) };
    let line = String::from_utf8_lossy(line);
    let path = line.splitn(9, ' ').last().unwrap_or_default();
    Err(Error::Input(format!("the submodule {path} has edits that would go untested; commit them there first")))
}
