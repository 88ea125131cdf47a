//! Writes trees into empty folders, each with a `.git` that works inside a sandbox. git on the host never reads such a
//! folder again once a sandbox has used it.
//!
//! That `.git` holds the objects that the tree adds to its base. The caller mounts the base's objects at
//! [`OBJECT_FOLDERS`], so the sandbox sees no other branch, stash or change.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use proofbox_report::{Entry, Mode, Oid, check_path};

use crate::edits::Index;
use crate::store::config;
use crate::{Error, GitStore, Tree, command};

/// Where a sandbox's git finds the base's history: its older part, and the rest.
pub const OBJECT_FOLDERS: [&str; 2] = ["/proofbox/objects/0", "/proofbox/objects/1"];
/// The attributes by which a checked-out file differs from the stored one. The store has no filters.
const CONVERSIONS: [&str; 3] = ["crlf", "ident", "working-tree-encoding"];

impl GitStore {
    /// The commit that is HEAD in a checkout of `tree`.
    pub fn head_for(&self, base: &Oid, tree: &Oid) -> Result<Oid, Error> {
        if self.tree_of(base)? == *tree { Ok(base.clone()) } else { self.stand_in_commit(tree, base) }
    }

    /// Copies the refs of these kinds that lie in the base's history into a checkout.
    fn write_refs(&self, base: &Oid, kinds: &[&str], git: &Path) -> Result<(), Error> {
        let list = self
            .receiving(self.repository.git())
            .args(["for-each-ref", "--format=%(objecttype) %(objectname) %(refname)"]);
        let listed = list.args([format!("--merged={base}")]).args(kinds).bytes()?;
        let (mut refs, mut tags) = (Vec::new(), Vec::new());
        for line in listed.split_inclusive(|byte| *byte == b'\n') {
            let mut words = line.splitn(2, |byte| *byte == b' ');
            let (kind, rest) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
            refs.extend(rest);
            let mut next = (kind == b"tag").then(|| command::oid(&rest[..base.as_str().len()])).transpose()?;
            // A tag may name another tag.
            while let Some(tag) =
                next.map(|oid| self.required(oid.as_str())).transpose()?.filter(|one| one.kind.is_tag())
            {
                next = tag.target();
                tags.push(tag.oid);
            }
        }
        self.copy_objects(&tags, &git.join("objects"))?;
        Ok(fs::write(git.join("packed-refs"), refs)?)
    }

    /// Prepares a checkout for editing: puts it on its own branch, and ignores the user's patterns plus `ignored`.
    pub fn prepare_for_work(&self, base: &Oid, checkout: &Path, ignored: &str) -> Result<(), Error> {
        const BRANCH: &str = "refs/heads/proofbox";
        let git = checkout.join(".git");
        self.write_refs(base, &["refs/heads", "refs/remotes", "refs/tags"], &git)?;
        fs::create_dir_all(git.join("info"))?;
        fs::write(git.join("info/exclude"), self.repository.ignored()? + ignored)?;
        fs::rename(git.join("HEAD"), git.join(BRANCH))?;
        Ok(fs::write(git.join("HEAD"), format!("ref: {BRANCH}\n"))?)
    }

    /// Writes all of `tree`, or `only` some paths. In the sandbox, HEAD is `base` or a commit of the tree on top of it.
    pub fn check_out(&self, base: &Oid, tree: &Oid, only: Option<&[&Path]>, into: &Path) -> Result<(), Error> {
        let index = match only {
            Some(paths) if self.write_plain_files(&self.tree(tree)?, paths, into)? => self.index_file(base, tree)?,
            _ => self.write_with_git(tree, only, into).map_err(|error| self.repository.explain_partial_clone(error))?,
        };
        let git = into.join(".git");
        for folder in ["objects/info", "refs/heads", "refs/tags"] {
            fs::create_dir_all(git.join(folder))?;
        }
        let (head, flat_base) = (self.head_for(base, tree)?, self.flat_tree_of(base)?);
        if *tree != flat_base {
            let objects = [self.added_objects(&flat_base, tree)?, vec![head.clone()]].concat();
            self.copy_objects(&objects, &git.join("objects"))?;
        }
        fs::write(git.join("HEAD"), format!("{head}\n"))?;
        fs::write(git.join("objects/info/alternates"), OBJECT_FOLDERS.join("\n") + "\n")?;
        fs::write(git.join("index"), index)?;
        self.fill_lfs_files(tree, only, into, &git.join("index"))?;
        // With this date and these settings, `git status` in setup trusts the index, and does not seem to read every
        // file.
        File::open(git.join("index"))?.set_modified(SystemTime::now() + Duration::from_secs(2))?;
        fs::write(git.join("config"), config(&self.repository, "checkStat = minimal\ntrustctime = false"))?;
        if let Some(shallow) = self.shallow_boundary() {
            fs::write(git.join("shallow"), shallow)?;
        }
        if only.is_none() {
            self.write_refs(base, &["refs/tags"], &git)?;
        }
        Ok(())
    }

    /// Returns the index.
    fn write_with_git(&self, tree: &Oid, only: Option<&[&Path]>, into: &Path) -> Result<Vec<u8>, Error> {
        let index = Index::of(self, tree)?;
        let write = index.git().env("GIT_WORK_TREE", into).args(["-C"]).args([into]).args(["checkout-index"]);
        match only {
            None => write.args(["--index", "--all"]),
            Some(paths) => write.args(["-z", "--stdin"]).input(command::listed(paths.iter().copied())),
        }
        .bytes()?;
        Ok(fs::read(index.file())?)
    }

    /// Writes the files without git. Writes nothing and returns false if git would convert or refuse any of them.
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
