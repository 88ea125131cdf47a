//! Children of proofbox's own cgroups, where the kernel lets us make them. No existing cgroup is altered.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::{Enforcement, Limit, Limits};

const MOUNT: &str = "/sys/fs/cgroup";

#[derive(Debug, Default)]
pub(crate) struct Cgroup {
    /// Folders that we made. Version 2 has one for both controllers.
    made: Vec<PathBuf>,
    memory: Option<PathBuf>,
    pids: Option<PathBuf>,
    unified: bool,
}

impl Cgroup {
    pub(crate) fn create(limits: &Limits) -> Self {
        let own = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        // The time tells apart keepers that have the same PID in different containers.
        let nanos = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.subsec_nanos());
        let name = format!("proofbox-{}-{nanos}", std::process::id());
        let mut cgroup = Self::default();
        cgroup.unified = Path::new(MOUNT).join("cgroup.controllers").exists();
        let set = |folder: &Path, file: &str, value: u64| {
            let file = folder.join(file);
            file.exists() && fs::write(file, value.to_string()).is_ok()
        };

        let (limit, swap) = if cgroup.unified {
            ("memory.max", ("memory.swap.max", 0))
        } else {
            ("memory.limit_in_bytes", ("memory.memsw.limit_in_bytes", limits.memory))
        };
        cgroup.memory = cgroup.child(&own, "memory", &name).filter(|folder| set(folder, limit, limits.memory));
        if let Some(folder) = &cgroup.memory {
            set(folder, swap.0, swap.1);
        }
        cgroup.pids = cgroup.child(&own, "pids", &name).filter(|folder| set(folder, "pids.max", limits.processes));
        cgroup
    }

    fn child(&mut self, own: &str, controller: &str, name: &str) -> Option<PathBuf> {
        let parent = own.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let wanted = if self.unified { "" } else { controller };
            controllers
                .split(',')
                .any(|listed| listed == wanted)
                .then(|| Path::new(MOUNT).join(controllers).join(path.trim_start_matches('/')))
        })?;
        let folder = parent.join(name);
        if !self.made.contains(&folder) {
            fs::create_dir(&folder).ok()?;
            self.made.push(folder.clone());
        }
        Some(folder)
    }

    /// Moves the calling process in, and says which limits now bind it.
    pub(crate) fn join(&self) -> Enforcement {
        // Moving one thread through `tasks` avoids a machine-wide lock.
        let file = if self.unified { "cgroup.procs" } else { "tasks" };
        let joined = |folder: &Option<PathBuf>| folder.as_ref().is_some_and(|at| fs::write(at.join(file), "0").is_ok());
        Enforcement { memory_cgroup: joined(&self.memory), pids_cgroup: joined(&self.pids), landlock_abi: None }
    }

    pub(crate) fn limit_hit(&self) -> Option<Limit> {
        let counted = |folder: &Option<PathBuf>, file: &str, key: &str| {
            let text = folder.as_ref().and_then(|at| fs::read_to_string(at.join(file)).ok()).unwrap_or_default();
            text.lines().filter_map(|line| line.split_once(' ')).any(|(name, count)| name == key && count != "0")
        };
        if counted(&self.memory, if self.unified { "memory.events" } else { "memory.oom_control" }, "oom_kill") {
            Some(Limit::Memory)
        } else {
            counted(&self.pids, "pids.events", "max").then_some(Limit::Processes)
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for folder in &self.made {
            let _ = fs::remove_dir(folder);
        }
    }
}
