//! A jail's cgroups, below proofbox's own or in its scope, where the kernel lets us make them. No existing cgroup is altered.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use crate::scope::{LEAF, MOUNT, is_unified};
use crate::{Enforcement, Limit, Limits};

#[derive(Debug, Default)]
pub(crate) struct Cgroup {
    /// Folders that we made. Version 2 has one for both controllers.
    made: Vec<PathBuf>,
    memory: Option<PathBuf>,
    pids: Option<PathBuf>,
    unified: bool,
}

/// How PID 1 gets into the cgroups for memory and for processes.
#[derive(Serialize, Deserialize)]
pub(crate) enum Joining {
    /// It writes to these files.
    ByItself([Option<OsString>; 2]),
    /// The keeper has moved it, or has failed to.
    Done([bool; 2]),
}

impl Joining {
    /// Returns which limits now apply to the calling process.
    pub(crate) fn finish(self) -> Enforcement {
        let [memory_cgroup, pids_cgroup] = match self {
            Self::ByItself(files) => files.map(|file| file.is_some_and(|file| write(Path::new(&file), "0"))),
            Self::Done(has_joined) => has_joined,
        };
        Enforcement { memory_cgroup, pids_cgroup, landlock_abi: None }
    }
}

fn write(file: &Path, text: &str) -> bool {
    fs::File::options().write(true).open(file).and_then(|mut file| file.write_all(text.as_bytes())).is_ok()
}

impl Cgroup {
    /// The new cgroup has no limits yet.
    pub(crate) fn create() -> Self {
        let own = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        // The time tells apart keepers that have the same PID in different containers.
        let nanos = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.subsec_nanos());
        let name = format!("proofbox-{}-{nanos}", std::process::id());
        let mut cgroup = Self::default();
        cgroup.unified = is_unified();
        (cgroup.memory, cgroup.pids) = (cgroup.child(&own, "memory", &name), cgroup.child(&own, "pids", &name));
        cgroup
    }

    pub(crate) fn limit(&mut self, limits: &Limits) {
        let set = |folder: &Path, file: &str, value: u64| write(&folder.join(file), &value.to_string());
        let (limit, swap) = if self.unified {
            ("memory.max", ("memory.swap.max", 0))
        } else {
            ("memory.limit_in_bytes", ("memory.memsw.limit_in_bytes", limits.memory))
        };
        self.memory.take_if(|folder| !set(folder, limit, limits.memory));
        if let Some(folder) = &self.memory {
            set(folder, swap.0, swap.1);
        }
        self.pids.take_if(|folder| !set(folder, "pids.max", limits.processes));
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
        let folder = if parent.ends_with(LEAF) { parent.with_file_name(name) } else { parent.join(name) };
        if !self.made.contains(&folder) {
            fs::create_dir(&folder).ok()?;
            self.made.push(folder.clone());
        }
        Some(folder)
    }

    pub(crate) fn admit(&self, init: Pid) -> Joining {
        let folders = [&self.memory, &self.pids].map(Option::as_ref);
        if !self.unified {
            // Moving one thread through `tasks` avoids a machine-wide lock.
            return Joining::ByItself(folders.map(|folder| Some(folder?.join("tasks").into())));
        }
        // PID 1 cannot move itself, because the cgroup lies outside its cgroup namespace.
        let pid = init.as_raw_nonzero().to_string();
        let has_moved = folders.into_iter().flatten().next().is_some_and(|at| write(&at.join("cgroup.procs"), &pid));
        Joining::Done(folders.map(|folder| has_moved && folder.is_some()))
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
