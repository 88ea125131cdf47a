//! Lands approved changes, first in, first out.
//!
//! The queue is in the database, and no process owns it. Whoever waits for an entry tries to become its one *worker*, so a
//! killed worker's place is taken by the next that waits.

mod candidate;
mod outcome;
mod settle;
mod tip_check;
mod worker;

use std::fs::File;
use std::time::Duration;

use proofbox_sandbox::{Context, Dirs};
use proofbox_store::{Error, Progress, Store};

pub use outcome::{Outcome, outcome_of};
pub use tip_check::{TipCheck, TipChecker};
use worker::Worker;

/// How often a process that is not the worker looks at the queue.
const POLL_INTERVAL: Duration = Duration::from_millis(40);

pub struct MergeQueue<'a> {
    pub store: &'a Store,
    pub checker: &'a dyn TipChecker,
    pub progress: &'a dyn Progress,
}

impl MergeQueue<'_> {
    /// Returns once each of these approved checks has left the queue. Entries behind the last of them are left alone.
    pub fn wait_for(&self, checks: &[String], on_outcome: &mut dyn FnMut(&str, Outcome)) -> Result<(), Error> {
        let (records, mut waiting) = (self.store.records()?, checks.to_vec());
        let mut last_wanted = || {
            let (mut last, mut still) = (None, Vec::new());
            for check in &waiting {
                match records.queue_entry(check)? {
                    Some(entry) => {
                        last = last.max(Some(entry.number));
                        still.push(check.clone());
                    }
                    None => on_outcome(check, outcome_of(&records, check)?),
                }
            }
            waiting = still;
            Ok::<_, Error>(last)
        };
        let mut has_said = false;
        while last_wanted()?.is_some() {
            if self.progress.is_cancelled() {
                return Err(Error::Cancelled);
            } else if !self.try_work(&mut last_wanted)? {
                if !std::mem::replace(&mut has_said, true) {
                    self.progress.step("waiting for the merge queue, which another proofbox is working on");
                }
                std::thread::sleep(POLL_INTERVAL);
            }
        }
        Ok(())
    }

    /// Works until the queue is empty, unless another process is the worker.
    pub fn drain(&self) -> Result<(), Error> {
        self.try_work(&mut || Ok(Some(i64::MAX))).map(drop)
    }

    /// `last_wanted` gives the number of the last entry to work on. Returns false if another process is the worker.
    fn try_work(&self, last_wanted: &mut dyn FnMut() -> Result<Option<i64>, Error>) -> Result<bool, Error> {
        let &Self { store, checker, progress } = self;
        let file = Dirs::make(store.dirs.data.join("deciding"))?.join(format!("{}-queue.lock", store.key));
        let lock = File::create(file).doing("create a lock")?;
        if lock.try_lock().is_err() {
            return Ok(false);
        }
        Worker { store, checker, progress, records: store.records()? }.run(last_wanted).map(|()| true)
    }
}
