//! The threads with which a server works on its repositories' merge queues.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::Duration;

use proofbox_check::QueueChecker;
use proofbox_landing::MergeQueue;
use proofbox_sandbox::{Context, Dirs};
use proofbox_store::{Error, Progress, Records, Store};

use crate::{Repository, Settings, locked};

/// How soon an entry is noticed that another process has left behind.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Landers {
    threads: Mutex<Vec<Thread>>,
    working: Arc<AtomicUsize>,
}

struct UntilStopped<'a>(&'a AtomicBool);

impl Progress for UntilStopped<'_> {
    fn step(&self, _doing: &str) {}

    fn warn(&self, message: &str) {
        tracing::warn!("{message}");
    }

    fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

impl Landers {
    pub fn start(&self, dirs: &Dirs, settings: &Settings, stopping: &Arc<AtomicBool>) -> Result<(), Error> {
        for Repository { path, work_tree, .. } in settings.repositories.clone() {
            let (dirs, choice) = (dirs.clone(), settings.choice.clone());
            let (stopping, working) = (Arc::clone(stopping), Arc::clone(&self.working));
            let run = move || {
                let drain = || {
                    if Records::open(&dirs)?.merge_queue(Some(&path))?.is_empty() {
                        return Ok(());
                    }
                    let store = &Store::open(&dirs, &work_tree)?;
                    let checker = &QueueChecker { store, choice: &choice };
                    MergeQueue { store, checker, progress: &UntilStopped(&stopping) }.drain()
                };
                while !stopping.load(Ordering::SeqCst) {
                    working.fetch_add(1, Ordering::SeqCst);
                    let ended = catch_unwind(AssertUnwindSafe(drain));
                    working.fetch_sub(1, Ordering::SeqCst);
                    if let Ok(Err(error)) = &ended {
                        tracing::warn!(repository = %path, %error, "the merge queue has stopped");
                    }
                    std::thread::park_timeout(if matches!(ended, Ok(Ok(()))) {
                        POLL_INTERVAL
                    } else {
                        PAUSE_AFTER_ERROR
                    });
                }
            };
            locked(&self.threads)
                .push(std::thread::Builder::new().spawn(run).doing("start a thread")?.thread().clone());
        }
        Ok(())
    }

    pub fn wake(&self) {
        locked(&self.threads).iter().for_each(Thread::unpark);
    }

    pub fn are_working(&self) -> bool {
        self.working.load(Ordering::SeqCst) > 0
    }
}
