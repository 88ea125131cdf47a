//! What one sandbox may use.

use std::time::Duration;

use proofbox_report::LimitSettings;
use proofbox_report::units::GIB;

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Limits {
    pub time: Duration,
    /// Files written to memory-backed folders count too.
    pub memory: u64,
    /// If false, `memory` is derived from this machine's size, which does not apply to a cluster.
    #[serde(default)]
    pub is_memory_chosen: bool,
    pub processes: u64,
    pub disk: u64,
    pub output: u64,
}

impl Limits {
    /// Uses the defaults for whatever `settings` leave unset.
    pub fn new(settings: &LimitSettings) -> Self {
        Self {
            time: settings.time.unwrap_or(Duration::from_secs(30 * 60)),
            // Half, because base and change run at the same time.
            memory: settings.memory.unwrap_or_else(|| machine_memory() / 2),
            is_memory_chosen: settings.memory.is_some(),
            processes: settings.processes.map_or(4096, u64::from),
            disk: settings.disk.unwrap_or(32 * GIB),
            output: settings.output.unwrap_or(2 * GIB),
        }
    }
}

#[cfg(target_os = "linux")]
fn machine_memory() -> u64 {
    let machine = rustix::system::sysinfo();
    machine.totalram * u64::from(machine.mem_unit)
}

/// On other systems sandboxes run in the container engine's virtual machine, whose size is the real limit.
#[cfg(not(target_os = "linux"))]
fn machine_memory() -> u64 {
    16 * GIB
}
