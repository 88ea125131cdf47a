//! The last steps of the queue's first entry: it lands, is pushed, or is taken out.

use proofbox_judge::{Removal, removal_after, why_closed};
use proofbox_report::{Action, Decision, Oid, Report};
use proofbox_store::{Error, LandingAttempt, Progress, QueueEntry, Store, now};

use crate::lock::DecisionLock;
use crate::readiness::ensure_may_land;

/// Lands the commit of a check, or takes the entry out. It stays if its branch is no longer at the check's base.
pub(super) fn settle(
    store: &Store,
    first: &QueueEntry,
    result: Result<(&Report, &Oid), Removal>,
    progress: &dyn Progress,
) -> Result<(), Error> {
    let (lock, id) = (DecisionLock::take(store)?, &first.approval.check);
    // A person may have rejected, withdrawn or approved it again since it was read.
    let entry = lock.records.queue_entry(id)?.filter(|entry| entry.number == first.number && entry.landing.is_none());
    let Some(entry) = entry else { return Ok(()) };
    if why_closed(&lock.records.decisions_with_replays(id)?).is_some() {
        return lock.records.remove_queue_entry(id, None);
    }
    let landed = result.and_then(|(checked, commit)| {
        removal_after(checked, &entry.approval.accepted, &entry.branch).map_or(Ok(()), Err)?;
        land(&lock, entry.clone(), checked, commit).map_err(Removal::refused)
    });
    match landed {
        Ok(Some(attempt)) => lock.record_landing(&entry, &attempt),
        Ok(None) => Ok(()),
        // The signal that stops proofbox may have killed git too, which is no reason to take the approval back.
        Err(_) if progress.is_cancelled() => Err(Error::Cancelled),
        Err(Removal { action, why }) => {
            lock.records.remove_queue_entry(id, Some(&Decision { action, why: Some(why), at: now(), ..entry.approval }))
        }
    }
}

/// `None` if the branch has moved.
fn land(
    DecisionLock { store, records, .. }: &DecisionLock<'_>,
    mut entry: QueueEntry,
    checked: &Report,
    commit: &Oid,
) -> Result<Option<LandingAttempt>, Error> {
    ensure_may_land(store, records, checked)?;
    if checked.id != entry.approval.check {
        ensure_may_land(store, records, &records.find(&entry.approval.check, None)?)?;
    }
    if store.git.tree_of(commit)? != checked.tree {
        return Err(Error::Refused(format!("check {} is of another tree; approve it again", checked.id)));
    }
    let attempt = LandingAttempt { check: checked.id.clone(), tree: checked.tree.clone(), commit: commit.clone() };
    entry.attempts.push(attempt.clone());
    records.save_queue_entry(&checked.repository, &entry, None)?;
    match store.git.land(&checked.change(), commit, &checked.id, &entry.branch) {
        Ok(()) => Ok(Some(attempt)),
        Err(_) if store.git.repository.tip_of(&entry.branch)? != checked.base => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// No lock is held, because a push can take long. It ends early if the entry is withdrawn.
pub(super) fn push(
    store: &Store,
    entry: &QueueEntry,
    landing: &Decision,
    progress: &dyn Progress,
) -> Result<(), Error> {
    let records = store.records()?;
    let is_withdrawn = || records.queue_entry(&entry.approval.check).is_ok_and(|entry| entry.is_none());
    let push = |commit| store.git.repository.push(&entry.branch, commit, &|| progress.is_cancelled() || is_withdrawn());
    let failure = landing.commit.as_ref().and_then(|commit| push(commit).err());
    if failure.is_some() && progress.is_cancelled() {
        return Err(Error::Cancelled);
    } else if failure.is_some() && is_withdrawn() {
        return Ok(());
    }
    let action = if failure.is_some() { Action::PushFailed } else { Action::Pushed };
    let why = failure.map(|error| error.to_string());
    let decision = Decision { action, why, at: now(), accepted: Vec::new(), ..landing.clone() };
    records.remove_queue_entry(&entry.approval.check, Some(&decision))
}
