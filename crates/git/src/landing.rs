//! Lands a change in the user's repository. No other code writes there. It runs only on request, and runs no hook.

use std::fs;
use std::path::PathBuf;

use proofbox_report::{Change, Oid};

use crate::checkout_update::CheckoutUpdate;
use crate::command::{self, error_text};
use crate::locks::{BranchMove, IndexLock};
use crate::{Error, GitStore, Repository};

impl GitStore {
    /// A commit whose tree is exactly the change's, and whose first parent is its base. A branch's own commits are
    /// kept. A new commit is made in the store, so the user's repository is not written.
    pub fn commit_for(&self, change: &Change, check: &str) -> Result<Oid, Error> {
        let repository = &self.repository;
        let own = change.commit.as_ref().map(|commit| repository.try_commit(commit.as_str())).transpose()?.flatten();
        if let Some(own) = &own
            && self.commit(own)?.parents.first() == Some(&change.base)
            && self.tree_of(own)? == change.tree
        {
            return Ok(own.clone());
        }
        // As a parent, the branch would count as merged whole, which it is only if git's own merge gives this tree.
        let own =
            own.filter(|own| self.merged(&change.base, own, &change.source).is_ok_and(|tree| tree == change.tree));
        let subject = match (&own, &change.message) {
            (Some(_), _) => format!("Merge {}", change.source),
            (None, Some(message)) if !message.trim().is_empty() => message.replace('\0', ""),
            (None, _) => format!("Apply {}", change.source),
        };
        let parents = [&change.base].into_iter().chain(&own).flat_map(|parent| ["-p", parent.as_str()]);
        let commit = self.receiving(repository.git()).args(["commit-tree", change.tree.as_str()]).args(parents);
        let done = commit.input(format!("{}\n\nProofbox-Check: {check}\n", subject.trim_end())).output()?;
        if !done.status.success() {
            return Err(Error::Refused(format!(
                "git cannot make the commit: {}; set user.name and user.email",
                error_text(&done)
            )));
        }
        command::oid(&done.stdout)
    }

    /// Copies a commit from the store into the user's repository, which has its parents.
    fn hand_over(&self, commit: &Oid) -> Result<(), Error> {
        let parents: String = self.commit(commit)?.parents.iter().map(|parent| format!("^{parent}\n")).collect();
        let wanted = format!("{commit}\n{parents}");
        let pack = self.git().args(["pack-objects", "--revs", "--stdout", "-q"]).input(wanted).bytes()?;
        self.repository.git().durable().args(["unpack-objects", "-q"]).input(pack).bytes().map(drop)
    }

    /// Makes a new branch, and moves no other.
    pub fn export(&self, change: &Change, check: &str, branch: &str) -> Result<Oid, Error> {
        let is_whole = |own: &&Oid| {
            self.repository.try_commit(own.as_str()).is_ok_and(|found| found.is_some())
                && self.is_ancestor(&change.base, own).is_ok_and(|descends| descends)
                && self.tree_of(own).is_ok_and(|tree| tree == change.tree)
        };
        let commit =
            change.commit.as_ref().filter(is_whole).cloned().map_or_else(|| self.commit_for(change, check), Ok)?;
        self.hand_over(&commit)?;
        let done =
            self.repository.git().durable().args(["branch", "--no-track", "--", branch, commit.as_str()]).output()?;
        if done.status.success() {
            Ok(commit)
        } else {
            Err(Error::Refused(format!("{}; name another with --branch", error_text(&done))))
        }
    }

    /// Fails if landing would overwrite something that is not committed.
    pub fn can_land(&self, change: &Change, branch: &str) -> Result<(), Error> {
        let differences = self.differences(&change.base, &change.tree)?;
        self.repository
            .checkouts_of(branch)?
            .iter()
            .try_for_each(|checkout| CheckoutUpdate::plan(self, checkout, &differences).map(drop))
    }

    /// Moves the branch to `commit`, only if it is at the change's base, and updates its checkouts. The branch moves last: if a
    /// crash left a checkout behind the branch, the user's next commit would undo the change.
    pub fn land(&self, change: &Change, commit: &Oid, check: &str, branch: &str) -> Result<(), Error> {
        let differences = self.differences(&change.base, &change.tree)?;
        let checkouts = self.repository.checkouts_of(branch)?;
        // Holding git's own lock keeps the index as it was examined.
        let locks = checkouts.iter().map(IndexLock::take).collect::<Result<Vec<_>, _>>()?;
        let updates = checkouts.iter().map(|checkout| CheckoutUpdate::plan(self, checkout, &differences));
        let updates = updates.collect::<Result<Vec<_>, _>>()?;
        self.hand_over(commit)?;
        let why = format!("proofbox: approve {check}");
        let moving = BranchMove::prepare(&self.repository, branch, [&change.base, commit], &why)?;
        for (update, lock) in updates.iter().zip(&locks) {
            update.apply(lock).map_err(|cause| {
                Error::Refused(format!(
                    "{branch} did not move, because its checkout cannot be written: {cause}; see `git status`, and approve again"
                ))
            })?;
        }
        moving.commit()
    }
}

impl Repository {
    pub fn tip_of(&self, branch: &str) -> Result<Oid, Error> {
        self.commit(&format!("refs/heads/{branch}"))
    }

    /// The branch's tip, once a move that a killed proofbox has begun is over. git completes such a move by itself.
    pub fn settled_tip_of(&self, branch: &str) -> Result<Oid, Error> {
        let tip = self.tip_of(branch)?;
        drop(BranchMove::prepare(self, branch, [&tip, &tip], "proofbox"));
        self.tip_of(branch)
    }

    /// The lock on the index of a checkout of the branch, while a git command holds it. `git commit` does until its
    /// editor is closed.
    pub fn held_index_lock(&self, branch: &str) -> Option<PathBuf> {
        let linked = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten().map(|one| one.path());
        let has_branch = |git_dir: &PathBuf| {
            fs::read_to_string(git_dir.join("HEAD"))
                .is_ok_and(|head| head.trim() == format!("ref: refs/heads/{branch}"))
        };
        linked
            .chain([self.common.clone()])
            .filter(has_branch)
            .map(|at| at.join("index.lock"))
            .find(|lock| lock.exists())
    }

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
}
