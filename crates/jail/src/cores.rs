//! Spreads a jail's processes over different cores while it is built. A lightly loaded scheduler would run them in turn
//! on one core.

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// The default changes no affinity. Errors are ignored, because affinity only saves time.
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

    pub fn move_off_caller_core(self, process: Pid) {
        self.allow(Some(process), CpuSet::unset);
    }

    /// Pins this process to the caller's core.
    pub fn move_to_caller_core(self) {
        self.allow(None, |cores, callers| {
            *cores = CpuSet::new();
            cores.set(callers);
        });
    }

    pub fn release(self) {
        self.allow(None, |_, _| ());
    }
}
