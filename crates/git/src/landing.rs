//! The only code that writes to the user's repository. It runs when a person says so, and runs no hook.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use proofbox_model::text::some_of;
use proofbox_model::{Change, Entry, FileChange, Mode, Oid};

use crate::command::{self, Git, complaint};
use crate::locks::{BranchMove, IndexLock};
use crate::{Error, Repository, Store};

impl Store {
    /// A commit in the user's repository whose tree is exactly the change's, and that descends from its base. A
    /// branch's own commits are kept.
    fn commit_for(&self, change: &Change, check: &str) -> Result<Oid, Error> {
        let repository = &self.repository;
        let own = change.commit.as_ref().map(|commit| repository.try_commit(commit.as_str())).transpose()?.flatten();
        if let Some(own) = &own
            && self.is_ancestor(&change.base, own)?
            && self.tree_of(own)? == change.tree
        {
            return Ok(own.clone());
        }
        let wanted = format!("{}\n^{}\n", change.tree, self.tree_of(&change.base)?);
        let pack = self.git().args(["pack-objects", "--revs", "--stdout", "-q"]).input(wanted).bytes()?;
        repository.git().args(["unpack-objects", "-q"]).input(pack).bytes()?;

        let subject = match (&own, &change.message) {
            (Some(_), _) => format!("Merge {}", change.source),
            (None, Some(message)) if !message.trim().is_empty() => message.replace('\0', ""),
            (None, _) => format!("Apply {}", change.source),
        };
        let parents = [&change.base].into_iter().chain(&own).flat_map(|parent| ["-p", parent.as_str()]);
        let commit = repository.git().args(["commit-tree", change.tree.as_str()]).args(parents);
        let done = commit.input(format!("{}\n\nProofbox-Check: {check}\n", subject.trim_end())).output()?;
        if !done.status.success() {
            return Err(Error::Refused(format!(
                "git cannot make the commit: {}; set user.name and user.email",
                complaint(&done)
            )));
        }
        command::oid(&done.stdout)
    }

    /// Makes a new branch, and moves no other.
    pub fn export(&self, change: &Change, check: &str, branch: &str) -> Result<Oid, Error> {
        let commit = self.commit_for(change, check)?;
        let done = self.repository.git().args(["branch", "--no-track", "--", branch, commit.as_str()]).output()?;
        if done.status.success() {
            Ok(commit)
        } else {
            Err(Error::Refused(format!("{}; name another with --branch", complaint(&done))))
        }
    }

    /// Fails if landing would overwrite something that is not committed.
    pub fn can_land(&self, change: &Change, branch: &str) -> Result<(), Error> {
        let differences = self.differences(&change.base, &change.tree)?;
        self.repository
            .checkouts_of(branch)?
            .iter()
            .try_for_each(|checkout| checkout.pending(self, &differences).map(drop))
    }

    /// Moves the branch from the change's base, and only from there, and brings its checkout along. The branch moves
    /// last: a checkout that a crash left behind it would undo the change with the user's next commit.
    pub fn land(&self, change: &Change, check: &str, branch: &str) -> Result<Oid, Error> {
        let differences = self.differences(&change.base, &change.tree)?;
        let checkouts = self.repository.checkouts_of(branch)?;
        // Holding git's own lock keeps the index as it was examined.
        let locks = checkouts.iter().map(IndexLock::take).collect::<Result<Vec<_>, _>>()?;
        let pending =
            checkouts.iter().map(|checkout| checkout.pending(self, &differences)).collect::<Result<Vec<_>, _>>()?;
        let commit = self.commit_for(change, check)?;
        let why = format!("proofbox: approve {check}");
        let moving = BranchMove::prepare(&self.repository, branch, [&change.base, &commit], &why)?;
        for ((checkout, lock), pending) in checkouts.iter().zip(&locks).zip(pending) {
            checkout.follow(lock, &differences, &pending).map_err(|cause| {
                Error::Refused(format!(
                    "{branch} did not move, because its checkout cannot be written: {cause}; see `git status`, and approve again"
                ))
            })?;
        }
        moving.commit().map(|()| commit)
    }

    /// The commit that brought this change's tree into the history of `tip`, if there is one.
    pub fn landed_as(&self, change: &Change, tip: &Oid) -> Result<Option<Oid>, Error> {
        let since = format!("{}..{tip}", change.base);
        let log = self.git().args(["rev-list", "--no-commit-header", "--format=%T %H", &since]).bytes()?;
        let log = String::from_utf8_lossy(&log);
        Ok(log.lines().rev().find_map(|line| Oid::parse(line.strip_prefix(change.tree.as_str())?.trim())))
    }
}

fn listed<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect()
}

fn entries(git: Git) -> Result<BTreeMap<PathBuf, Entry>, Error> {
    let entry = |line: &[u8]| {
        let (head, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
        let mut words = std::str::from_utf8(head).ok()?.split(' ');
        Some((command::path(&path[1..]), Entry { mode: Mode::parse(words.next()?)?, oid: Oid::parse(words.next()?)? }))
    };
    Ok(command::fields(&git.args(["ls-files", "--stage", "-z"]).bytes()?).filter_map(entry).collect())
}

impl Repository {
    fn checkouts_of(&self, branch: &str) -> Result<Vec<Self>, Error> {
        let list = self.git().args(["worktree", "list", "--porcelain", "-z"]).bytes()?;
        let (mut found, mut folder) = (Vec::new(), PathBuf::new());
        for line in command::fields(&list) {
            folder = line.strip_prefix(b"worktree ").map_or(folder, command::path);
            if line == format!("branch refs/heads/{branch}").as_bytes() && folder.exists() {
                found.push(Self::discover(&folder)?);
            } else if line == b"detached" && folder.exists() {
                // A rebase ends by setting the branch, whatever has landed on it meanwhile.
                let git_dir = Self::discover(&folder)?.git_dir;
                let names_it = |file: &&str| {
                    fs::read_to_string(git_dir.join(file))
                        .is_ok_and(|name| name.trim() == format!("refs/heads/{branch}"))
                };
                if ["rebase-merge/head-name", "rebase-apply/head-name"].iter().any(names_it) {
                    return Err(Error::Refused(format!(
                        "{branch} is being rebased in {}; finish that first",
                        folder.display()
                    )));
                }
            }
        }
        Ok(found)
    }

    /// The paths whose file must still be written or removed. A path may be in its old state or already in its new
    /// one, in the index and on disk; anything else is the user's own work.
    fn pending(&self, store: &Store, differences: &[FileChange]) -> Result<Vec<PathBuf>, Error> {
        if ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply"]
            .iter()
            .any(|mark| self.git_dir.join(mark).exists())
        {
            return Err(Error::Refused(format!(
                "a merge or a like operation is under way in {}; finish it first",
                self.root.display()
            )));
        }
        let kind = |path: &Path| fs::symlink_metadata(self.root.join(path)).ok();
        let is_behind_file = |path: &Path| {
            path.ancestors().skip(1).find(|above| kind(above).is_some_and(|found| !found.is_dir())).map(Path::to_owned)
        };
        let is_file =
            |path: &&PathBuf| is_behind_file(path).is_none() && kind(path).is_some_and(|found| !found.is_dir());
        // An empty index makes git read every file, whatever it was told to assume, and ignored ones too.
        let scratch = store.scratch()?;
        let fresh = || store.receiving(self.git()).env("GIT_INDEX_FILE", scratch.path().join("index"));
        let files = listed(differences.iter().map(|change| &change.path).filter(is_file));
        fresh()
            .args(["-c", "core.safecrlf=false", "update-index", "--add", "--info-only", "-z", "--stdin"])
            .input(files)
            .bytes()?;
        let (on_disk, staged) = (entries(fresh())?, entries(self.git())?);
        let trusts_modes =
            self.git().args(["config", "--type=bool", "core.fileMode"]).answer()?.as_deref() != Some("false");
        let same = |one: Option<&Entry>, other: &Option<Entry>| match (one, other) {
            (Some(one), Some(other)) => one.oid == other.oid && (one.mode == other.mode || !trusts_modes),
            (one, other) => one.is_none() && other.is_none(),
        };

        let goes = |path: &Path| differences.iter().any(|change| change.path == path && change.new.is_none());
        let (mut pending, mut in_the_way) = (Vec::new(), Vec::new());
        for FileChange { path, old, new } in differences {
            let is_submodule = [old, new].into_iter().flatten().any(|entry| entry.mode == Mode::Submodule);
            let mut own = ![old, new].iter().any(|state| staged.get(path) == state.as_ref());
            if !is_submodule && !same(on_disk.get(path), new) {
                own |= !same(on_disk.get(path), old);
                in_the_way.extend(new.iter().filter_map(|_| is_behind_file(path)).filter(|above| !goes(above)));
                in_the_way.extend(new.iter().flat_map(|_| files_below(&self.root, path)).filter(|below| !goes(below)));
                pending.push(path.clone());
            }
            own |= is_submodule && on_disk.contains_key(path) && !same(on_disk.get(path), old);
            in_the_way.extend(own.then(|| path.clone()));
        }
        if in_the_way.is_empty() {
            return Ok(pending);
        }
        let names: Vec<_> = in_the_way.iter().map(|path| path.to_string_lossy()).collect();
        Err(Error::Refused(format!(
            "landing would overwrite your uncommitted {} in {}; commit, stash or move that first",
            some_of(&names),
            self.root.display()
        )))
    }

    fn follow(&self, lock: &IndexLock, differences: &[FileChange], pending: &[PathBuf]) -> Result<(), Error> {
        let index = self.git_dir.join("index");
        command::copy_index(&index, &lock.draft)?;
        let git = || self.git().env("GIT_INDEX_FILE", &lock.draft);
        let edits: Vec<_> = differences.iter().map(|change| (change.path.clone(), change.new.clone())).collect();
        git().args(["update-index", "-z", "--index-info"]).input(crate::edits::index_lines(self, &edits)).bytes()?;
        let (gone, written): (Vec<&FileChange>, Vec<_>) =
            differences.iter().filter(|change| pending.contains(&change.path)).partition(|change| change.new.is_none());
        for change in gone {
            fs::remove_file(self.root.join(&change.path))?;
            let _ = change
                .path
                .ancestors()
                .skip(1)
                .take_while(|above| *above != "")
                .try_for_each(|above| fs::remove_dir(self.root.join(above)));
        }
        git()
            .args(["checkout-index", "--force", "--index", "-z", "--stdin"])
            .input(listed(written.iter().map(|change| &change.path)))
            .bytes()?;
        Ok(fs::rename(&lock.draft, index)?)
    }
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
