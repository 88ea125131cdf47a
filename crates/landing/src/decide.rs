//! What only a person does: approving, withdrawing, rejecting and exporting a checked change.

use std::path::Path;

use proofbox_judge::why_closed;
use proofbox_report::{Action, Decision, Kind, Oid, Report};
use proofbox_sandbox::Dirs;
use proofbox_store::{Error, QueueEntry, Records, Store, now};

use crate::lock::DecisionLock;
use crate::readiness::ensure_may_land;

#[derive(Clone, Debug, Default)]
pub struct Approval {
    /// The branch to land on, if not the target.
    pub onto: Option<String>,
    pub accepted: Vec<Kind>,
    /// The approval came from `--yes`, not from a prompt.
    pub unattended: bool,
    /// Push the branch afterwards, even if the operator's settings do not ask for it.
    pub push: bool,
}

fn ensure_undecided(lock: &DecisionLock<'_>, report: &Report) -> Result<(), Error> {
    why_closed(&lock.records.decisions_with_replays(&report.id)?).map(Error::Refused).map_or(Ok(()), Err)
}

/// Refuses a check whose change has since landed on the branch through another replay of the same original.
fn ensure_not_landed_elsewhere(lock: &DecisionLock<'_>, report: &Report, branch: &str) -> Result<(), Error> {
    for landed in
        lock.records.landings_of_same_original(&report.id)?.iter().filter(|one| one.branch.as_deref() == Some(branch))
    {
        let Some(commit) = &landed.commit else { continue };
        if !lock.store.git.is_ancestor(commit, &report.base)? {
            return Err(Error::Refused(format!("{} landed this change as check {}", landed.by, landed.check)));
        }
    }
    Ok(())
}

/// The decisions on one repository's checks.
pub struct Decisions<'a> {
    store: &'a Store,
}

impl<'a> Decisions<'a> {
    pub fn of(store: &'a Store) -> Self {
        Self { store }
    }

    fn decision(&self, report: &Report, action: Action) -> Result<Decision, Error> {
        let by = match &self.store.actor {
            Some(actor) => actor.name.clone(),
            None => proofbox_git::person(self.store.root())?,
        };
        let key = self.store.actor.as_ref().map(|actor| actor.key.clone());
        Ok(Decision { key, ..Decision::on(report, action, by, now()) })
    }

    /// Puts the change at the end of the merge queue. One that is already there keeps its place.
    pub fn approve(&self, report: &Report, approval: &Approval) -> Result<(), Error> {
        let (accepted, unattended) = (approval.accepted.clone(), approval.unattended);
        let decision = Decision { accepted, unattended, ..self.decision(report, Action::Approved)? };
        let was_queued = self.store.records()?.queue_entry(&report.id)?.is_some();
        let lock = DecisionLock::take(self.store)?;
        let known = lock.records.queue_entry(&report.id)?;
        if was_queued && known.as_ref().is_none_or(|entry| entry.landing.is_some()) {
            // An earlier approval has just come to its end, whose outcome answers this one too.
            return Ok(());
        }
        match self.entry_for(&lock, report, approval, &decision, known) {
            Ok(entry) => lock.records.save_queue_entry(&report.repository, &entry, Some(&entry.approval)),
            Err(error) => {
                let why = Some(error.to_string());
                lock.records.add_decision(&Decision { action: Action::Refused, why, ..decision }).and(Err(error))
            }
        }
    }

    fn entry_for(
        &self,
        lock: &DecisionLock<'_>,
        report: &Report,
        approval: &Approval,
        decision: &Decision,
        known: Option<QueueEntry>,
    ) -> Result<QueueEntry, Error> {
        let Store { operator, dirs, actor, git, .. } = self.store;
        if approval.unattended && !operator.allow_yes {
            let config = dirs.config.display();
            return Err(Error::Refused(format!("--yes is switched off in {config}; approve on a terminal")));
        }
        ensure_may_land(self.store, &lock.records, report)?;
        let open = report.reasons().into_iter().filter(|kind| !approval.accepted.contains(kind));
        let open: Vec<String> =
            open.map(|kind| if actor.is_some() { kind.to_string() } else { format!("--accept {kind}") }).collect();
        if !open.is_empty() {
            return Err(Error::Refused(format!("each reason for review must be accepted: {}", open.join(" "))));
        }
        let branch = match &approval.onto {
            Some(name) => git.repository.tip_of(name).map(|_| name.clone())?,
            None => git.repository.target()?.0,
        };
        ensure_not_landed_elsewhere(lock, report, &branch)?;
        let push = approval.push || operator.push || known.as_ref().is_some_and(|entry| entry.push);
        push.then(|| git.repository.push_remote(&branch)).transpose()?;
        let approval = Decision { branch: Some(branch.clone()), ..decision.clone() };
        match known {
            Some(known) if known.branch != branch => {
                Err(Error::Refused(format!("it already waits to land on {}; withdraw it first", known.branch)))
            }
            Some(known) => Ok(QueueEntry { approval, push, ..known }),
            None => Ok(QueueEntry { number: 0, approval, branch, push, attempts: Vec::new(), landing: None }),
        }
    }

    /// Takes the change out of the merge queue. It can be approved again. Of one that has landed, only the push is given up.
    pub fn withdraw(&self, report: &Report) -> Result<(), Error> {
        let (decision, lock) = (self.decision(report, Action::Withdrawn)?, DecisionLock::take(self.store)?);
        if let Some(landing) = lock.records.queue_entry(&report.id)?.and_then(|entry| entry.landing) {
            let why = Some(format!("{} withdrew the push; run `git push` when the remote is back", decision.by));
            let given_up = Decision { action: Action::PushFailed, why, at: now(), accepted: Vec::new(), ..landing };
            return lock.records.remove_queue_entry(&report.id, Some(&given_up));
        }
        ensure_undecided(&lock, report)?;
        let missing = || Error::Refused(format!("check {} is not in the merge queue", report.id));
        lock.records.queue_entry(&report.id)?.ok_or_else(missing)?;
        lock.records.remove_queue_entry(&report.id, Some(&decision))
    }

    /// Withdraws every change that waits with this key's approval, in any repository.
    pub fn withdraw_approvals_of(dirs: &Dirs, key: &str) -> Result<Vec<String>, Error> {
        let (records, mut withdrawn) = (Records::open(dirs)?, Vec::new());
        for entry in records.merge_queue(None)?.iter().filter(|entry| entry.approval.key.as_deref() == Some(key)) {
            let report = records.find(&entry.approval.check, None)?;
            match Decisions::of(&Store::open(dirs, Path::new(&report.repository))?).withdraw(&report) {
                Ok(()) => withdrawn.push(report.id),
                Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(withdrawn)
    }

    pub fn decline(&self, report: &Report) -> Result<(), Error> {
        self.store.records()?.add_decision(&self.decision(report, Action::Declined)?)
    }

    pub fn reject(&self, report: &Report, why: &str) -> Result<Decision, Error> {
        if why.trim().is_empty() {
            return Err(Error::Input("the reason is empty; say what the proposer should do differently".into()));
        }
        let lock = DecisionLock::take(self.store)?;
        ensure_undecided(&lock, report)?;
        if let Ok((target, _)) = self.store.target() {
            ensure_not_landed_elsewhere(&lock, report, &target)?;
        }
        let records = &lock.records;
        if let Some(landed) =
            records.decision_on(&report.repository, &report.tree, Some(&report.base), Action::Landed)?
        {
            return Err(Error::Refused(format!("{} landed this change as check {}", landed.by, landed.check)));
        }
        let reject = |report: &Report| {
            let decision = Decision { why: Some(why.to_owned()), ..self.decision(report, Action::Rejected)? };
            records.remove_queue_entry(&report.id, Some(&decision)).map(|()| decision)
        };
        // A rejection applies to the change, so reject its other checks too.
        records.related_open_checks(report)?.iter().try_for_each(|other| reject(other).map(drop))?;
        reject(report)
    }

    /// Puts the tested tree on a new local branch.
    pub fn export(&self, report: &Report, branch: &str) -> Result<Oid, Error> {
        let (decision, lock) = (self.decision(report, Action::Exported)?, DecisionLock::take(self.store)?);
        ensure_may_land(self.store, &lock.records, report)?;
        let commit = self.store.git.export(&report.change(), &report.id, branch)?;
        let (branch, recorded) = (Some(branch.to_owned()), Some(commit.clone()));
        lock.records.add_decision(&Decision { branch, commit: recorded, ..decision }).map(|()| commit)
    }
}
