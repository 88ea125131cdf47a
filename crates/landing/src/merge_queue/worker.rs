//! Checks the queue's first entries side by side, each on the assumption that those before it land.

use std::collections::VecDeque;
use std::thread::Scope;
use std::time::{Duration, Instant};

use proofbox_judge::Removal;
use proofbox_report::Oid;
use proofbox_store::{Error, Progress, QueueEntry, Records, Store};

use super::candidate::{Candidate, Check, Plan};
use super::settle::{push, settle};
use super::tip_check::TipChecker;
use crate::lock::DecisionLock;

/// How soon a running check notices a rejection, a withdrawal or a commit on its branch.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Long enough to write a commit message. A lock that is held longer was probably left by a crash.
const MAX_WAIT_FOR_GIT: Duration = Duration::from_secs(600);
/// Each check beyond the first is wasted if an earlier one fails.
const MAX_CHECKS_AT_ONCE: usize = 4;

pub(super) struct Worker<'a> {
    pub store: &'a Store,
    pub records: Records,
    pub checker: &'a dyn TipChecker,
    pub progress: &'a dyn Progress,
}

impl<'a> Worker<'a> {
    pub fn run(&self, last_wanted: &mut dyn FnMut() -> Result<Option<i64>, Error>) -> Result<(), Error> {
        std::thread::scope(|scope| {
            let mut candidates = VecDeque::new();
            while let Some(last) = last_wanted()? {
                if self.progress.is_cancelled() {
                    return Err(Error::Cancelled);
                } else if candidates.is_empty() {
                    // Taking the lock records a landing that a killed worker could not.
                    drop(DecisionLock::take(self.store)?);
                }
                let mut entries = self.records.merge_queue(Some(&self.store.repository()))?;
                entries.retain(|entry| entry.number <= last);
                let Some(first) = entries.first() else { break };
                match (&first.landing, self.store.git.repository.tip_of(&first.branch)) {
                    (Some(landing), _) => {
                        self.progress.step(&format!("pushing {}", first.branch));
                        push(self.store, first, landing, self.progress)?;
                    }
                    (None, Err(error)) => settle(self.store, first, Err(Removal::refused(error)), self.progress)?,
                    (None, Ok(tip)) => {
                        self.plan(scope, &mut candidates, &entries, tip);
                        self.advance(first, &mut candidates)?;
                    }
                }
            }
            Ok(())
        })
    }

    /// Keeps the candidates whose assumptions still hold, cancels the others, and adds new ones.
    fn plan<'scope>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        candidates: &mut VecDeque<Candidate>,
        entries: &[QueueEntry],
        mut base: Oid,
    ) where
        'a: 'scope,
    {
        let width = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_CHECKS_AT_ONCE);
        let of_branch = entries.iter().take_while(|entry| entry.branch == entries[0].branch);
        let (mut kept, mut running) = (0, 0);
        for entry in of_branch.take(2 * MAX_CHECKS_AT_ONCE) {
            if running == width {
                break;
            } else if candidates.get(kept).is_none_or(|known| (known.number, &known.base) != (entry.number, &base)) {
                candidates.truncate(kept);
                let plan = Plan::make((self.store, &self.records), scope, (self.checker, self.progress), entry, &base);
                let plan = plan.unwrap_or_else(|error| Err(Removal::refused(error)));
                candidates.push_back(Candidate { number: entry.number, base, plan });
            }
            running += usize::from(matches!(candidates[kept].plan, Ok(Plan { check: Check::Running(_), .. })));
            (base, kept) = (candidates[kept].next_base().clone(), kept + 1);
        }
        candidates.truncate(kept);
    }

    /// Settles the first entry, if its check ends soon.
    fn advance(&self, first: &QueueEntry, candidates: &mut VecDeque<Candidate>) -> Result<(), Error> {
        let ended;
        let result = match &candidates[0].plan {
            Err(removal) => Err(removal.clone()),
            Ok(Plan { commit, check: Check::Done(report) }) => Ok((&**report, commit)),
            Ok(Plan { commit, check: Check::Running(check) }) => {
                let Some(result) = check.wait(POLL_INTERVAL) else { return Ok(()) };
                ended = result;
                ended.as_ref().map(|report| (report, commit)).map_err(Removal::refused)
            }
        };
        if result.is_ok() {
            self.wait_for_git(first)?;
        }
        if self.progress.is_cancelled() {
            return Err(Error::Cancelled);
        }
        settle(self.store, first, result, self.progress)?;
        candidates.pop_front();
        Ok(())
    }

    /// Waits while someone commits in a checkout of the branch. No lock is held, so the entry can still be withdrawn.
    fn wait_for_git(&self, first: &QueueEntry) -> Result<(), Error> {
        let (held, began) = (|| self.store.git.repository.held_index_lock(&first.branch), Instant::now());
        let Some(lock) = held() else { return Ok(()) };
        self.progress.step(&format!("waiting for the git command that holds {}", lock.display()));
        while held().is_some()
            && began.elapsed() < MAX_WAIT_FOR_GIT
            && !self.progress.is_cancelled()
            && self.records.queue_entry(&first.approval.check)?.is_some()
        {
            std::thread::sleep(POLL_INTERVAL / 4);
        }
        Ok(())
    }
}
