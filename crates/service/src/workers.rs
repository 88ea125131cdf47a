//! Takes jobs into the queue, and runs them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use proofbox_check::{CheckOptions, CheckRequest, check_with};
use proofbox_forge::Subject;
use proofbox_report::Report;
use proofbox_sandbox::Context;
use proofbox_store::{Progress, Records};
use rusqlite::{OptionalExtension, TransactionBehavior, params};
use tokio::sync::watch;

use crate::database::{from_json, seconds, to_json};
use crate::idempotency::Claim;
use crate::queue::{Entry, JobState, QueueState, Task, Work};
use crate::{ApiService, EntryPoint, Error, Fault, Key, locked};

/// A check that was running during this many crashes is given up, since it may be their cause.
pub(crate) const MAX_STARTS: u32 = 5;

pub(crate) const ENDED_KEPT_FOR_SECONDS: i64 = 30 * 24 * 3600;

pub(crate) const TIME_TO_STOP: Duration = Duration::from_secs(10);

impl ApiService {
    pub(crate) fn start_queue(self: &Arc<Self>) -> Result<(), Error> {
        if self.settings.entry_point == EntryPoint::Network {
            self.resume()?;
            self.landers.start(&self.dirs, &self.settings, &self.stopping)?;
        }
        for _ in 0..self.settings.workers {
            let service = Arc::clone(self);
            std::thread::Builder::new().spawn(move || service.work()).doing("start a thread")?;
        }
        Ok(())
    }

    pub(crate) fn resume(&self) -> Result<(), Error> {
        let rows: Vec<(String, u32)> = {
            let database = self.database.get();
            database.execute("DELETE FROM jobs WHERE ended < ?", [seconds() - ENDED_KEPT_FOR_SECONDS])?;
            let mut query = database.prepare("SELECT task, starts FROM jobs WHERE ended IS NULL ORDER BY number")?;
            query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?
        };
        let records = Records::open(&self.dirs)?;
        for (json, starts) in rows {
            let task: Task = from_json(&json)?;
            if !self.repositories().iter().any(|one| one.path == task.job.repository) {
                continue;
            } else if !matches!(task.work, Work::Pull { .. }) && records.get(&task.job.id)?.is_some() {
                self.database.get().execute("DELETE FROM jobs WHERE id = ?", [&task.job.id])?;
            } else if starts >= MAX_STARTS {
                self.end(&task, &format!("was given up, because the server died {starts} times while it ran"))?;
            } else {
                locked(&self.queue.state).waiting.push(self.entry(task));
            }
        }
        Ok(())
    }

    pub(crate) fn entry(&self, task: Task) -> Arc<Entry> {
        let (status, stopping) = (watch::Sender::new(task.job.clone()), Arc::clone(&self.stopping));
        Arc::new(Entry { task, status, cancelled: AtomicBool::new(false), stopping })
    }

    pub(crate) fn has_room(&self, key: Option<&Key>) -> Result<(), Error> {
        self.has_room_in(&locked(&self.queue.state), key)
    }

    pub(crate) fn has_room_in(&self, state: &QueueState, key: Option<&Key>) -> Result<(), Error> {
        let busy = |why: String| Err(Fault::Busy(Duration::from_secs(2)).because(why));
        let own = state.all().filter(|entry| entry.task.asker.as_ref() == key.map(|key| &key.id)).count();
        if self.stopping.load(Ordering::SeqCst) {
            Err(Fault::Stopping.because("proofbox is stopping; send this again once it is back"))
        } else if state.all().count() >= self.settings.queue + self.settings.workers {
            busy(format!("the queue is full, with {} checks; try again in a moment", self.settings.queue))
        } else if let Some(max) = key.and_then(|key| key.pending).filter(|max| own >= *max as usize) {
            busy(format!("this key may have {max} unfinished checks at once; wait for one, or cancel it"))
        } else {
            Ok(())
        }
    }

    /// Stores the job, its use of the quota and its idempotent reply in one transaction.
    pub(crate) fn enqueue(&self, mut task: Task, key: Option<&Key>, claim: Option<&Claim<'_>>) -> Result<(), Error> {
        let mut state = locked(&self.queue.state);
        self.has_room_in(&state, key)?;
        let mut database = self.database.get();
        let storing = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        key.map(|key| key.spend(&storing)).transpose()?;
        claim.map(|claim| claim.keep(&storing, Some(to_json(&task.job.id)?))).transpose()?;
        if self.settings.entry_point == EntryPoint::Network {
            storing.execute("INSERT INTO jobs (id, task) VALUES (?, ?)", [&task.job.id, &to_json(&task)?])?;
        }
        storing.commit()?;
        task.lease.take_if(|_| self.settings.entry_point == EntryPoint::Network);
        state.waiting.push(self.entry(task));
        self.queue.changed.notify_all();
        Ok(())
    }

    /// The running jobs, then the waiting ones.
    pub(crate) fn entries(&self) -> Vec<Arc<Entry>> {
        locked(&self.queue.state).all().cloned().collect()
    }

    /// How many checks wait, and how many run.
    pub fn load(&self) -> (usize, usize) {
        let state = locked(&self.queue.state);
        (state.waiting.len(), state.running.len())
    }

    /// A job that will have no report, and why.
    pub(crate) fn ended(&self, id: &str) -> Result<Option<(Task, String)>, Error> {
        let query = "SELECT task, why FROM jobs WHERE id = ? AND ended IS NOT NULL";
        let row: Option<(String, String)> =
            self.database.get().query_row(query, [id], |row| row.try_into()).optional()?;
        row.map(|(task, why)| Ok((from_json(&task)?, why))).transpose()
    }

    /// Records why a job ended without a report. An earlier reason is not overwritten.
    pub(crate) fn end(&self, task: &Task, why: &str) -> Result<(), Error> {
        let end = "INSERT INTO jobs (id, task, ended, why) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT (id) DO UPDATE SET ended = ?3, why = ?4 WHERE ended IS NULL";
        Ok(self.database.get().execute(end, params![task.job.id, to_json(task)?, seconds(), why]).map(drop)?)
    }

    /// A check that is about to be recorded still gets its report.
    pub(crate) fn cancel(&self, entry: &Arc<Entry>, why: &str) -> Result<(), Error> {
        self.end(&entry.task, why)?;
        entry.cancelled.store(true, Ordering::SeqCst);
        locked(&self.queue.state).waiting.retain(|other| !Arc::ptr_eq(other, entry));
        Ok(())
    }

    /// Ends the running checks, and waits for their sandboxes to go. A server's next start runs them again.
    pub fn stop(&self) {
        self.stopping.store(true, Ordering::SeqCst);
        for entry in self.entries().iter().filter(|_| self.settings.entry_point == EntryPoint::Checkout) {
            let _ = self.end(&entry.task, "was cancelled when its client left; check the change again");
        }
        // Wait for any decision in progress.
        drop(locked(&self.deciding));
        let began = Instant::now();
        let is_busy = || self.load().1 > 0 || self.busy.load(Ordering::SeqCst) > 0 || self.landers.are_working();
        while is_busy() && began.elapsed() < TIME_TO_STOP {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub(crate) fn work(&self) {
        loop {
            let is_idle = |state: &mut QueueState| state.waiting.is_empty() || self.stopping.load(Ordering::SeqCst);
            let state = self.queue.changed.wait_while(locked(&self.queue.state), is_idle);
            let Some(entry) = state.unwrap_or_else(PoisonError::into_inner).start_next() else { continue };
            entry.status.send_modify(|job| job.state = JobState::Running);
            let crashed = || Err(Fault::Machine.because("proofbox has a bug; please report it, with the server's log"));
            let done = catch_unwind(AssertUnwindSafe(|| self.run_job(&entry))).unwrap_or_else(|_| crashed());
            let change =
                |statement: &str| Ok(self.database.get().execute(statement, [&entry.task.job.id]).map(drop)?);
            // If this cannot be stored, the next start finds the job again.
            let _ = match done {
                Ok(report) => {
                    (self.settings.on_report)(&report);
                    change("DELETE FROM jobs WHERE id = ?")
                }
                Err(_) if entry.is_cancelled() => change("UPDATE jobs SET starts = max(starts - 1, 0) WHERE id = ?"),
                Err(error) => {
                    (self.settings.on_failure)(&entry.task.job, &error);
                    self.end(&entry.task, &format!("could not run: {error}"))
                }
            };
            locked(&self.queue.state).running.retain(|other| !Arc::ptr_eq(other, &entry));
        }
    }

    pub(crate) fn run_job(&self, entry: &Entry) -> Result<Report, Error> {
        let Task { job, asker, work, .. } = &entry.task;
        self.database.get().execute("UPDATE jobs SET starts = starts + 1 WHERE id = ?", [&job.id])?;
        if asker.as_ref().map(|id| self.database.key(id)).transpose()?.is_some_and(|key| key.revoked.is_some()) {
            return Err(Fault::Unauthenticated.because("its key was revoked while it waited"));
        }
        let (store, usual) = (self.store(&job.repository)?.acting_as(job.proposer.clone()), &self.settings.choice);
        Ok(match work {
            Work::Check { change, must_fix, quick, choice, decisions_seen } => {
                let request = CheckRequest::recorded(change.clone(), choice.as_ref().unwrap_or(usual).clone());
                let options =
                    CheckOptions { id: Some(&job.id), decisions_seen: *decisions_seen, ..CheckOptions::default() };
                check_with(
                    &store,
                    &CheckRequest { must_fix: must_fix.clone(), quick: *quick, ..request },
                    &options,
                    entry,
                )?
            }
            Work::Pull { number, queue_branch, .. } => {
                self.check_pull(&store, job, &Subject { number: *number, queue_branch: queue_branch.clone() }, entry)?
            }
            Work::Replay { of, on_tip } => {
                let base = on_tip.then(|| store.target()).transpose()?.map(|(_, tip)| tip.to_string());
                proofbox_check::replay(&store, &store.records()?.find(of, None)?, base, usual, Some(&job.id), entry)?
            }
        })
    }
}
