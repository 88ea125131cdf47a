//! Puts the stages of a jail on different cores while it is built. Left alone, a scheduler that sees little load runs
//! them in turn on one.

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// The default moves nothing. Every move only saves time, so none can fail.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cores(Option<(CpuSet, usize)>);

impl Cores {
    pub fn of_caller() -> Self {
        let (all, own) = (sched_getaffinity(None).ok(), sched_getcpu());
        Self(all.filter(|all| all.count() > 1 && own < CpuSet::MAX_CPU).map(|all| (all, own)))
    }

    fn allow(self, task: Option<Pid>, change: impl FnOnce(&mut CpuSet, usize)) {
        if let Some((mut cores, callers)) = self.0 {
            change(&mut cores, callers);
            let _ = sched_setaffinity(task, &cores);
        }
    }

    pub fn send_away(self, process: Pid) {
        self.allow(Some(process), CpuSet::unset);
    }

    /// This process goes to the caller's core.
    pub fn bring_back(self) {
        self.allow(None, |cores, callers| {
            *cores = CpuSet::new();
            cores.set(callers);
        });
    }

    pub fn release(self) {
        self.allow(None, |_, _| ());
    }
}
