//! Writes trees into empty folders, each with a `.git` that works inside a sandbox. git on the host never looks
//! at such a folder again once a sandbox has had it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use proofbox_model::{Entry, Mode, Oid, check_path};

use crate::edits::Index;
use crate::store::config;
use crate::{Error, Store, Tree};

/// Below this, numbered, a sandbox sees the object folders.
const OBJECTS: &str = "/proofbox/objects";
/// The attributes by which a checked-out file differs from the stored one. The store has no filters.
const CONVERSIONS: [&str; 3] = ["crlf", "ident", "working-tree-encoding"];

impl Store {
    /// The host folders that a sandbox needs, and where it needs them.
    pub fn shown_objects(&self) -> Vec<(PathBuf, String)> {
        self.object_folders()
            .into_iter()
            .enumerate()
            .map(|(number, folder)| (folder, format!("{OBJECTS}/{number}")))
            .collect()
    }

    /// Makes a checkout one to work in: on a branch of its own, with the repository's at hand, and ignoring what the
    /// user does and these patterns too.
    pub fn prepare_for_work(&self, checkout: &Path, ignored: &str) -> Result<(), Error> {
        const BRANCH: &str = "refs/heads/proofbox";
        let git = checkout.join(".git");
        fs::write(git.join("packed-refs"), self.repository.refs(&["refs/heads", "refs/remotes", "refs/tags"])?)?;
        fs::create_dir_all(git.join("info"))?;
        fs::write(git.join("info/exclude"), self.repository.ignored()? + ignored)?;
        fs::rename(git.join("HEAD"), git.join(BRANCH))?;
        Ok(fs::write(git.join("HEAD"), format!("ref: {BRANCH}\n"))?)
    }

    /// Writes all of `tree`, or `only` some paths. In the sandbox, HEAD is `base` or a commit of the tree on top of it.
    pub fn check_out(&self, base: &Oid, tree: &Oid, only: Option<&[&Path]>, into: &Path) -> Result<(), Error> {
        let index = match only {
            Some(paths) if self.write_plain_files(&self.tree(tree)?, paths, into)? => self.index_file(base, tree)?,
            _ => self.write_with_git(tree, only, into).map_err(|error| self.repository.unless_partial(error))?,
        };
        let git = into.join(".git");
        for folder in ["objects/info", "refs/heads", "refs/tags"] {
            fs::create_dir_all(git.join(folder))?;
        }
        let head = if self.tree_of(base)? == *tree { base.clone() } else { self.stand_in_commit(tree, base)? };
        fs::write(git.join("HEAD"), format!("{head}\n"))?;
        fs::write(
            git.join("objects/info/alternates"),
            self.shown_objects().into_iter().map(|(_, at)| at + "\n").collect::<String>(),
        )?;
        fs::write(git.join("index"), index)?;
        // With these two, `git status` in setup trusts the index, and does not seem to read every file.
        File::open(git.join("index"))?.set_modified(SystemTime::now() + Duration::from_secs(2))?;
        fs::write(git.join("config"), config(&self.repository, "checkStat = minimal\ntrustctime = false"))?;
        if let Ok(shallow) = fs::read(self.repository.common.join("shallow")) {
            fs::write(git.join("shallow"), shallow)?;
        }
        if only.is_none() {
            fs::write(git.join("packed-refs"), self.repository.refs(&["refs/tags"])?)?;
        }
        Ok(())
    }

    /// Returns the index.
    fn write_with_git(&self, tree: &Oid, only: Option<&[&Path]>, into: &Path) -> Result<Vec<u8>, Error> {
        let index = Index::of(self, tree)?;
        let write = index.git().env("GIT_WORK_TREE", into).args(["-C"]).args([into]).args(["checkout-index"]);
        match only {
            None => write.args(["--index", "--all"]),
            Some(paths) => write
                .args(["-z", "--stdin"])
                .input(paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect::<Vec<_>>()),
        }
        .bytes()?;
        Ok(fs::read(index.file())?)
    }

    /// Writes nothing, unless git would write every one of them just as it is stored.
    fn write_plain_files(&self, tree: &Tree<'_>, paths: &[&Path], into: &Path) -> Result<bool, Error> {
        let folders: BTreeSet<&Path> = paths.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let converts = |folder: &Path| {
            let text = tree.get(&folder.join(".gitattributes")).map(|file| self.blob(&file.oid).unwrap_or_default());
            text.is_some_and(|text| CONVERSIONS.iter().any(|word| String::from_utf8_lossy(&text).contains(word)))
        };
        let plain = |path: &&Path| {
            tree.get(path).filter(|entry| entry.mode.is_file() && check_path(&path.to_string_lossy()).is_ok())
        };
        let files: Option<Vec<Entry>> = paths.iter().map(plain).collect();
        let Some(files) = files.filter(|_| !folders.iter().copied().any(converts)) else { return Ok(false) };
        folders.iter().try_for_each(|folder| fs::create_dir_all(into.join(folder)))?;
        for (path, file) in paths.iter().zip(files) {
            let mode = if file.mode == Mode::Executable { 0o777 } else { 0o666 };
            let mut written = File::options().write(true).create_new(true).mode(mode).open(into.join(path))?;
            written.write_all(&self.blob(&file.oid)?)?;
        }
        Ok(true)
    }
}
