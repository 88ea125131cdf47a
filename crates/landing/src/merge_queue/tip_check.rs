//! The check of an approved change on the commit that it is to land on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::Scope;
use std::time::Duration;

use proofbox_report::{Change, Report};
use proofbox_store::{Error, Progress};

pub struct TipCheck<'a> {
    /// The id to record it under, which the commit to be landed names already.
    pub id: &'a str,
    pub approved: &'a Report,
    /// The approved change, merged onto its new base.
    pub change: &'a Change,
    /// True while the base is an earlier entry's commit that has not landed. The check must not be recorded before this
    /// is false: if that entry is taken out, the check is cancelled and leaves no trace.
    pub is_base_pending: &'a (dyn Fn() -> bool + Sync),
}

pub trait TipChecker: Sync {
    /// Records the check as a replay of the approved one.
    fn check(&self, request: &TipCheck<'_>, progress: &dyn Progress) -> Result<Report, Error>;
}

#[derive(Default)]
struct Signals {
    has_base_landed: AtomicBool,
    is_cancelled: AtomicBool,
}

/// Shows only the steps of the check that is next to land.
struct CheckProgress<'a> {
    outer: &'a dyn Progress,
    signals: &'a Signals,
    approved: &'a str,
}

impl Progress for CheckProgress<'_> {
    fn step(&self, doing: &str) {
        if self.signals.has_base_landed.load(Ordering::SeqCst) {
            self.outer.step(&format!("{}: {doing}", self.approved));
        }
    }

    fn warn(&self, message: &str) {
        self.outer.warn(message);
    }

    fn is_cancelled(&self) -> bool {
        self.signals.is_cancelled.load(Ordering::SeqCst) || self.outer.is_cancelled()
    }
}

/// A check on another thread. Dropping this cancels it.
pub(super) struct RunningCheck {
    signals: Arc<Signals>,
    result: Receiver<Result<Report, Error>>,
}

impl RunningCheck {
    pub fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        (checker, outer): (&'scope dyn TipChecker, &'scope dyn Progress),
        id: String,
        approved: Report,
        change: Change,
    ) -> Self {
        let ((sender, result), signals) = (mpsc::channel(), Arc::<Signals>::default());
        let running = Self { signals: Arc::clone(&signals), result };
        scope.spawn(move || {
            let progress = CheckProgress { outer, signals: &signals, approved: &approved.id };
            let is_base_pending = &|| !signals.has_base_landed.load(Ordering::SeqCst) && !progress.is_cancelled();
            let request = TipCheck { id: &id, approved: &approved, change: &change, is_base_pending };
            // Nobody listens for a cancelled check.
            let _ = sender.send(checker.check(&request, &progress));
        });
        running
    }

    /// Call this only once the check's base is the branch's tip. `None` if the check takes longer.
    pub fn wait(&self, timeout: Duration) -> Option<Result<Report, Error>> {
        self.signals.has_base_landed.store(true, Ordering::SeqCst);
        match self.result.recv_timeout(timeout) {
            Ok(result) => Some(result),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => {
                Some(Err(Error::Refused("its check crashed, which is a bug in proofbox; please report it".into())))
            }
        }
    }
}

impl Drop for RunningCheck {
    fn drop(&mut self) {
        self.signals.is_cancelled.store(true, Ordering::SeqCst);
    }
}
