//! Writes trees into empty folders, each with a `.git` that works inside a sandbox. git on the host never looks
//! at such a folder again once a sandbox has had it.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use proofbox_model::Oid;

use crate::edits::Index;
use crate::store::config;
use crate::{Error, Store};

/// Below this, numbered, a sandbox sees the object folders.
const OBJECTS: &str = "/proofbox/objects";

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
        let index = Index::of(self, tree)?;
        let write =
            index.git().env("GIT_WORK_TREE", into).args(["-C"]).args([into]).args(["checkout-index", "--index"]);
        match only {
            None => write.args(["--all"]),
            Some(paths) => write
                .args(["-z", "--stdin"])
                .input(paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect::<Vec<_>>()),
        }
        .bytes()?;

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
        fs::copy(index.file(), git.join("index"))?;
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
}
