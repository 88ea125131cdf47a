//! Updates one of the user's checkouts when a change lands. Each file is replaced atomically, so a kill leaves every
//! path in its old or its new state, and the next attempt resumes from there.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use proofbox_report::text::some_of;
use proofbox_report::{Entry, FileChange, Mode, Oid};

use crate::command::{self, Git, listed};
use crate::locks::IndexLock;
use crate::{Error, GitStore, Repository};

pub(crate) struct CheckoutUpdate<'a> {
    checkout: &'a Repository,
    differences: &'a [FileChange],
    to_remove: Vec<&'a Path>,
    to_write: Vec<&'a Path>,
    /// Paths that a sparse checkout has only in its index.
    to_skip: Vec<&'a Path>,
}

#[derive(Default)]
struct IndexEntries {
    entries: BTreeMap<PathBuf, Entry>,
    /// The paths with git's skip-worktree flag.
    skipped: BTreeSet<PathBuf>,
}

fn read_index(git: Git) -> Result<IndexEntries, Error> {
    let parse = |line: &[u8]| {
        let (head, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
        let mut words = std::str::from_utf8(head).ok()?.split(' ');
        let is_skipped = words.next()? == "S";
        let entry = Entry { mode: Mode::parse(words.next()?)?, oid: Oid::parse(words.next()?)? };
        Some((command::path(&path[1..]), entry, is_skipped))
    };
    let mut index = IndexEntries::default();
    for (path, entry, is_skipped) in
        command::fields(&git.args(["ls-files", "-t", "--stage", "-z"]).bytes()?).filter_map(parse)
    {
        index.skipped.extend(is_skipped.then(|| path.clone()));
        index.entries.insert(path, entry);
    }
    Ok(index)
}

impl Repository {
    fn flag(&self, name: &str) -> Result<Option<bool>, Error> {
        Ok(self.git().args(["config", "--type=bool", name]).answer()?.map(|value| value == "true"))
    }

    /// What a sparse checkout includes. The patterns are written like those of a `.gitignore`, in cone mode too.
    fn sparse_patterns(&self) -> Result<Option<Gitignore>, Error> {
        let file = self.git_dir.join("info/sparse-checkout");
        if !file.exists() || self.flag("core.sparseCheckout")? != Some(true) {
            return Ok(None);
        }
        let mut patterns = GitignoreBuilder::new("");
        patterns.add(file);
        Ok(patterns.build().ok())
    }

    fn refuse_unfinished_merge(&self) -> Result<(), Error> {
        let marks = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply"];
        if marks.iter().any(|mark| self.git_dir.join(mark).exists()) {
            let root = self.root.display();
            return Err(Error::Refused(format!("a merge or a like operation is under way in {root}; finish it first")));
        }
        Ok(())
    }
}

impl<'a> CheckoutUpdate<'a> {
    /// A path may be in its old state or already in its new one, in the index and on disk. Anything else is the user's
    /// own work, and is refused.
    pub fn plan(store: &GitStore, checkout: &'a Repository, differences: &'a [FileChange]) -> Result<Self, Error> {
        checkout.refuse_unfinished_merge()?;
        let root = &checkout.root;
        let kind = |path: &Path| fs::symlink_metadata(root.join(path)).ok();
        let file_above = |path: &Path| {
            path.ancestors().skip(1).find(|above| kind(above).is_some_and(|found| !found.is_dir())).map(Path::to_owned)
        };
        let is_file = |path: &&Path| file_above(path).is_none() && kind(path).is_some_and(|found| !found.is_dir());
        // An empty index makes git read every file, whatever it was told to assume, and ignored ones too.
        let scratch = store.scratch()?;
        let fresh = || store.receiving(checkout.git()).env("GIT_INDEX_FILE", scratch.path().join("index"));
        fresh()
            .args(["-c", "core.safecrlf=false", "update-index", "--add", "--info-only", "-z", "--stdin"])
            .input(listed(differences.iter().map(|change| change.path.as_path()).filter(is_file)))
            .bytes()?;
        let (on_disk, staged) = (read_index(fresh())?.entries, read_index(checkout.git())?);
        let (trusts_modes, sparse) = (checkout.flag("core.fileMode")? != Some(false), checkout.sparse_patterns()?);
        let same = |one: Option<&Entry>, other: &Option<Entry>| match (one, other) {
            (Some(one), Some(other)) => one.oid == other.oid && (one.mode == other.mode || !trusts_modes),
            (one, other) => one.is_none() && other.is_none(),
        };
        let is_left_out = |path: &Path| match &sparse {
            _ if on_disk.contains_key(path) => false,
            _ if staged.entries.contains_key(path) => staged.skipped.contains(path),
            Some(patterns) => !patterns.matched_path_or_any_parents(path, false).is_ignore(),
            None => false,
        };
        let deleted: BTreeSet<&Path> =
            differences.iter().filter(|one| one.new.is_none()).map(|one| &*one.path).collect();

        let mut update =
            Self { checkout, differences, to_remove: Vec::new(), to_write: Vec::new(), to_skip: Vec::new() };
        let mut in_the_way = Vec::new();
        for FileChange { path, old, new } in differences {
            let is_submodule = [old, new].into_iter().flatten().any(|entry| entry.mode == Mode::Submodule);
            let mut is_users = ![old, new].iter().any(|state| staged.entries.get(path) == state.as_ref());
            if is_left_out(path) {
                update.to_skip.extend(new.as_ref().map(|_| path.as_path()));
            } else if is_submodule {
                is_users |= on_disk.contains_key(path) && !same(on_disk.get(path), old);
            } else if !same(on_disk.get(path), new) {
                is_users |= !same(on_disk.get(path), old);
                let around = new.iter().flat_map(|_| file_above(path).into_iter().chain(files_below(root, path)));
                in_the_way.extend(around.filter(|other| !deleted.contains(other.as_path())));
                if new.is_some() { &mut update.to_write } else { &mut update.to_remove }.push(path);
            }
            in_the_way.extend(is_users.then(|| path.clone()));
        }
        if in_the_way.is_empty() {
            return Ok(update);
        }
        let names: Vec<_> = in_the_way.iter().map(|path| path.to_string_lossy()).collect();
        Err(Error::Refused(format!(
            "landing would overwrite your uncommitted {} in {}; commit, stash or move that first",
            some_of(&names),
            root.display()
        )))
    }

    pub fn apply(&self, lock: &IndexLock) -> Result<(), Error> {
        let (root, index) = (&self.checkout.root, self.checkout.git_dir.join("index"));
        command::copy_index(&index, &lock.draft)?;
        let git = || self.checkout.git().env("GIT_INDEX_FILE", &lock.draft);
        let edits: Vec<_> = self.differences.iter().map(|change| (change.path.clone(), change.new.clone())).collect();
        let lines = crate::edits::index_lines(self.checkout, &edits);
        git().args(["update-index", "-z", "--index-info"]).input(lines).bytes()?;
        if !self.to_skip.is_empty() {
            let skip = ["update-index", "--skip-worktree", "-z", "--stdin"];
            git().args(skip).input(listed(self.to_skip.iter().copied())).bytes()?;
        }

        let prefix: OsString = ["--prefix=".as_ref(), lock.staging.as_os_str(), "/".as_ref()].into_iter().collect();
        let stage = git().args(["checkout-index", "--force", "-z", "--stdin"]).args([prefix]);
        stage.input(listed(self.to_write.iter().copied())).bytes()?;
        let staged = self.to_write.iter().map(|path| lock.staging.join(path));
        proofbox_disk::sync(&staged.filter(|file| !file.is_symlink()).collect::<Vec<_>>())?;

        for path in &self.to_remove {
            fs::remove_file(root.join(path))?;
            let mut above = path.ancestors().skip(1).take_while(|above| *above != "");
            let _ = above.try_for_each(|above| fs::remove_dir(root.join(above)));
        }
        self.to_write.iter().try_for_each(|path| move_into_place(&lock.staging.join(path), &root.join(path)))?;
        let folders = self.differences.iter().filter_map(|change| Some(root.join(change.path.parent()?)));
        let folders: BTreeSet<PathBuf> = folders.filter(|folder| folder.is_dir()).collect();
        // The exit status is ignored: it only says that some of the user's own edits remain.
        git().args(["update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh"]).output()?;
        proofbox_disk::sync(&folders.into_iter().chain([lock.draft.clone()]).collect::<Vec<_>>())?;
        Ok(fs::rename(&lock.draft, index)?)
    }
}

fn move_into_place(from: &Path, to: &Path) -> io::Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder)?;
    if to.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        remove_empty_folders(to)?;
    }
    match fs::rename(from, to) {
        // A linked worktree may lie on another file system than its git folder.
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {
            let copy = |beside: &Path| match fs::read_link(from) {
                Ok(target) => std::os::unix::fs::symlink(target, beside),
                Err(_) => fs::copy(from, beside).and_then(|_| fs::File::open(beside)?.sync_all()),
            };
            Ok(tempfile::Builder::new().prefix(".proofbox-").make_in(folder, copy)?.persist(to)?)
        }
        moved => moved,
    }
}

/// Fails on anything but a folder.
fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}

/// Everything but folders below `path`, if that is a folder.
fn files_below(root: &Path, path: &Path) -> Vec<PathBuf> {
    let is_folder = |path: &Path| fs::symlink_metadata(root.join(path)).is_ok_and(|found| found.is_dir());
    let entries = is_folder(path).then(|| fs::read_dir(root.join(path)).ok()).flatten().into_iter().flatten().flatten();
    entries
        .map(|entry| path.join(entry.file_name()))
        .flat_map(|inner| if is_folder(&inner) { files_below(root, &inner) } else { vec![inner] })
        .collect()
}
