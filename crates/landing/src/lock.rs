//! The lock under which decisions are made, and the steps of a queue's entry that need it.

use std::fs::File;

use proofbox_report::{Action, Decision};
use proofbox_store::{Error, LandingAttempt, QueueEntry, Records, Store, lock_decisions, now};

/// While this exists, nothing else decides on the repository's checks or records one.
pub(crate) struct DecisionLock<'a> {
    pub store: &'a Store,
    pub records: Records,
    _lock: File,
}

impl<'a> DecisionLock<'a> {
    /// Also completes the audit log, if proofbox was killed between moving a branch and recording that.
    pub fn take(store: &'a Store) -> Result<Self, Error> {
        let repository = store.repository();
        let lock = Self { store, records: store.records()?, _lock: lock_decisions(&store.dirs, &repository)? };
        let first = lock.records.merge_queue(Some(&repository))?.into_iter().next();
        if let Some(entry) = first.filter(|entry| !entry.attempts.is_empty() && entry.landing.is_none())
            && let Ok(tip) = store.git.repository.settled_tip_of(&entry.branch)
        {
            for attempt in &entry.attempts {
                if store.git.is_ancestor(&attempt.commit, &tip)? {
                    return lock.record_landing(&entry, attempt).map(|()| lock);
                }
            }
        }
        Ok(lock)
    }

    /// The entry leaves the queue, unless it still has to be pushed.
    pub fn record_landing(&self, entry: &QueueEntry, attempt: &LandingAttempt) -> Result<(), Error> {
        let landing = Decision {
            check: attempt.check.clone(),
            tree: attempt.tree.clone(),
            commit: Some(attempt.commit.clone()),
            action: Action::Landed,
            at: now(),
            ..entry.approval.clone()
        };
        if !entry.push {
            return self.records.remove_queue_entry(&entry.approval.check, Some(&landing));
        }
        let entry = QueueEntry { landing: Some(landing), ..entry.clone() };
        self.records.save_queue_entry(&self.store.repository(), &entry, entry.landing.as_ref())
    }
}
