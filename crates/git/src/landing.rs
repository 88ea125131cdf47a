//! Lands a change in the user's repository. No other code writes there. It runs only on request, and runs no hook.

use std::fs;
use std::path::PathBuf;

use proofbox_report::{Change, Oid};

use crate::checkout_update::CheckoutUpdate;
use crate::command::{self, error_text};
use crate::locks::{BranchMove, IndexLock};
use crate::{Error, GitStore, Repository};

impl GitStore {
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
        repository.git().durable().args(["unpack-objects", "-q"]).input(pack).bytes()?;

        let subject = match (&own, &change.message) {
            (Some(_), _) => format!("Merge {}", change.source),
            (None, Some(message)) if !message.trim().is_empty() => message.replace('\0', ""),
            (None, _) => format!("Apply {}", change.source),
        };
        let parents = [&change.base].into_iter().chain(&own).flat_map(|parent| ["-p", parent.as_str()]);
        let commit = repository.git().durable().args(["commit-tree", change.tree.as_str()]).args(parents);
        let done = commit.input(format!("{}\n\nProofbox-Check: {check}\n", subject.trim_end())).output()?;
        if !done.status.success() {
            return Err(Error::Refused(format!(
                "git cannot make the commit: {}; set user.name and user.email",
                error_text(&done)
            )));
        }
        command::oid(&done.stdout)
    }

    /// Makes a new branch, and moves no other.
    pub fn export(&self, change: &Change, check: &str, branch: &str) -> Result<Oid, Error> {
        let commit = self.commit_for(change, check)?;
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

    /// Moves the branch, only if it is at the change's base, and updates its checkouts. The branch moves last: if a
    /// crash left a checkout behind the branch, the user's next commit would undo the change.
    pub fn land(&self, change: &Change, check: &str, branch: &str) -> Result<Oid, Error> {
        let differences = self.differences(&change.base, &change.tree)?;
        let checkouts = self.repository.checkouts_of(branch)?;
        // Holding git's own lock keeps the index as it was examined.
        let locks = checkouts.iter().map(IndexLock::take).collect::<Result<Vec<_>, _>>()?;
        let updates = checkouts.iter().map(|checkout| CheckoutUpdate::plan(self, checkout, &differences));
        let updates = updates.collect::<Result<Vec<_>, _>>()?;
        let commit = self.commit_for(change, check)?;
        let why = format!("proofbox: approve {check}");
        let moving = BranchMove::prepare(&self.repository, branch, [&change.base, &commit], &why)?;
        for (update, lock) in updates.iter().zip(&locks) {
            update.apply(lock).map_err(|cause| {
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
}
