//! Notices that a jail has reached a limit, and stands in for cgroups where there are none.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::fs::{Dir, Mode, OFlags};

use crate::cgroup::Cgroup;
use crate::{Enforcement, Limit, Limits, Plan};

/// A measurement is followed by a pause this many times as long, which bounds the watchdog's share of a core.
const PAUSE_FACTOR: u32 = 20;

pub(crate) struct Watchdog<'a> {
    limits: Limits,
    cgroup: &'a Cgroup,
    enforcement: Enforcement,
    proc: OwnedFd,
    scratch: OwnedFd,
    /// Each writable host folder, with the free bytes that its file system had at the start.
    host_folders: Vec<(OsString, u64)>,
    started: Instant,
    next_measurement: Instant,
    next_disk_walk: Instant,
}

impl<'a> Watchdog<'a> {
    pub(crate) fn new(
        plan: &Plan,
        cgroup: &'a Cgroup,
        enforcement: Enforcement,
        proc: OwnedFd,
        scratch: OwnedFd,
    ) -> Self {
        let host_folders = plan.written_host_folders().into_iter().map(|at| (at.clone(), free_bytes(&at))).collect();
        let now = Instant::now();
        let limits = plan.limits;
        Self {
            limits,
            cgroup,
            enforcement,
            proc,
            scratch,
            host_folders,
            started: now,
            next_measurement: now,
            next_disk_walk: now,
        }
    }

    /// The limit for which the jail must now be killed.
    pub(crate) fn exceeded(&mut self) -> Option<Limit> {
        if self.limits.time.is_some_and(|time| self.started.elapsed() >= time) {
            return Some(Limit::Time);
        }
        self.cgroup.limit_hit().or_else(|| self.measure_processes()).or_else(|| self.disk())
    }

    /// The limit that was hit by a jail that ended by itself.
    pub(crate) fn limit_at_exit(&self, status: i32) -> Option<Limit> {
        let full = rustix::fs::fstatvfs(&self.scratch).is_ok_and(|space| space.f_bavail == 0 || space.f_favail == 0);
        self.cgroup.limit_hit().or((full || status == 128 + libc::SIGXFSZ).then_some(Limit::Disk))
    }

    fn measure_processes(&mut self) -> Option<Limit> {
        let began = Instant::now();
        if (self.enforcement.memory_cgroup && self.enforcement.pids_cgroup) || began < self.next_measurement {
            return None;
        }
        let pids: Vec<String> = Dir::read_from(&self.proc)
            .ok()?
            .filter_map(|entry| Some(entry.ok()?.file_name().to_str().ok()?.to_owned()))
            .filter(|name| name.bytes().all(|byte| byte.is_ascii_digit()))
            .collect();
        let statuses: Vec<String> = pids.iter().filter_map(|pid| self.read(pid, "status")).collect();
        let threads: u64 = statuses.iter().map(|status| sum_of(status, &["Threads:"])).sum();
        let limit = if !self.enforcement.pids_cgroup && threads >= self.limits.processes {
            Some(Limit::Processes)
        } else {
            (!self.enforcement.memory_cgroup && self.over_memory(&pids, &statuses)).then_some(Limit::Memory)
        };
        self.next_measurement = Instant::now() + (began.elapsed() * PAUSE_FACTOR).min(Duration::from_millis(250));
        limit
    }

    fn over_memory(&self, pids: &[String], statuses: &[String]) -> bool {
        let in_files = rustix::fs::fstatvfs(&self.scratch).map_or(0, |fs| (fs.f_blocks - fs.f_bfree) * fs.f_frsize);
        let over = |kibibytes: u64| kibibytes * 1024 + in_files > self.limits.memory;
        let resident = |status: &str| sum_of(status, &["RssAnon:", "RssShmem:", "VmSwap:"]);
        // Resident sizes count pages shared after a fork many times. The exact figure is slow, so it only confirms.
        let exact = |pid: &String| match self.read(pid, "smaps_rollup") {
            Some(rollup) => sum_of(&rollup, &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]),
            None => self.read(pid, "status").map_or(0, |status| resident(&status)),
        };
        over(statuses.iter().map(|status| resident(status)).sum()) && over(pids.iter().map(exact).sum())
    }

    fn read(&self, pid: &str, file: &str) -> Option<String> {
        let fd = rustix::fs::openat(&self.proc, format!("{pid}/{file}"), OFlags::CLOEXEC, Mode::empty()).ok()?;
        let mut bytes = Vec::new();
        File::from(fd).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn disk(&mut self) -> Option<Limit> {
        let began = Instant::now();
        if began < self.next_disk_walk {
            return None;
        }
        // Free space is cheap to ask for but shared with others, so it only says when to look closer.
        let over = self.host_folders.iter().any(|(folder, free_at_start)| {
            free_at_start.saturating_sub(free_bytes(folder)) > self.limits.disk / 2
                && used_bytes(folder.into()) > self.limits.disk
        });
        self.next_disk_walk = Instant::now() + began.elapsed() * PAUSE_FACTOR;
        over.then_some(Limit::Disk)
    }
}

/// Adds up the numbers behind the given keys in a `/proc` file.
fn sum_of(text: &str, keys: &[&str]) -> u64 {
    let value = |line: &str| -> Option<u64> {
        let mut words = line.split_whitespace();
        keys.contains(&words.next()?).then(|| words.next()?.parse().ok())?
    };
    text.lines().filter_map(value).sum()
}

fn free_bytes(folder: &OsString) -> u64 {
    rustix::fs::statvfs(folder).map_or(0, |space| space.f_bavail * space.f_frsize)
}

fn used_bytes(folder: PathBuf) -> u64 {
    let (mut total, mut pending) = (0, vec![folder]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            if found.is_dir() {
                pending.push(entry.path());
            }
            total += found.blocks() * 512 / if found.is_dir() { 1 } else { found.nlink().max(1) };
        }
    }
    total
}
