//! Builds the jail's root from the plan's operations, and moves into it.

use std::ffi::{CString, OsStr};
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, UnmountFlags, mount, mount_bind, mount_bind_recursive};

use crate::error::Step;
use crate::overlay::{self, SCRATCH};
use crate::{Error, Op, Primitive, sys};

/// Where the root is put together. It exists wherever proofbox can run and is never the source of a mount, so
/// covering it, in our own mount namespace, needs no new folder on the host and hides nothing of use.
const BUILD_DIR: &str = "/proc/fs";
const READ_ONLY: u64 = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

/// Parts of `/proc` that the kernel lets the host's root write without any capability.
const PROC_READ_ONLY: [&str; 4] = ["sys", "sysrq-trigger", "irq", "bus"];
/// Parts of `/proc` that tell about the host.
const PROC_MASKED: [&str; 3] = ["kcore", "keys", "timer_list"];
const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];

/// Creates an empty root and changes into it. Returns the scratch file system, which holds everything memory-backed
/// that the jail can write.
pub(crate) fn create_empty() -> Result<OwnedFd, Error> {
    let make = || {
        rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        tmpfs(BUILD_DIR, "mode=755")?;
        std::env::set_current_dir(BUILD_DIR)?;
        fs::create_dir("root")?;
        mount_bind("root", "root")?;
        std::env::set_current_dir("root")?;
        fs::create_dir(SCRATCH)?;
        tmpfs(SCRATCH, "mode=755")?;
        Ok::<_, io::Error>(rustix::fs::open(SCRATCH, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)
    };
    make().step(Primitive::Mounts, "mount a tmpfs")
}

pub(crate) fn bound_scratch(disk: u64) -> Result<(), Error> {
    // A size of 0 would mean no limit. Empty files cost kernel memory, so their number is bounded too.
    let options = format!("size={},nr_inodes={}", disk.max(1), (disk / 4096).max(4096));
    rustix::mount::mount_remount(SCRATCH, MountFlags::NOSUID | MountFlags::NODEV, options)
        .step(Primitive::Mounts, "limit the size of a tmpfs")
}

pub(crate) fn add(ops: &[Op]) -> Result<(), Error> {
    ops.iter().try_for_each(|op| {
        carry_out(op).map_err(|cause| {
            let (primitive, step) = describe(op);
            Error::new(primitive, step, cause)
        })
    })
}

fn tmpfs(target: &str, options: &str) -> io::Result<()> {
    Ok(mount("tmpfs", target, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, &*CString::new(options)?)?)
}

pub(crate) fn enter() -> Result<(), Error> {
    let pivot = || {
        sys::restrict_mount(Path::new("."), READ_ONLY, false)?;
        rustix::process::pivot_root(".", ".")?;
        rustix::mount::unmount(".", UnmountFlags::DETACH)?;
        std::env::set_current_dir("/")
    };
    pivot().step(Primitive::Mounts, "move into the new root")
}

fn inside(target: impl AsRef<OsStr>) -> PathBuf {
    let target = Path::new(&target);
    Path::new(".").join(target.strip_prefix("/").unwrap_or(target))
}

/// If `make` fails because the parents of `path` are missing, creates them and tries again.
fn with_parents(path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    match (make(path), path.parent()) {
        (Err(cause), Some(parent)) if cause.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(parent).and_then(|()| make(path))
        }
        (done, _) => done,
    }
}

fn folder(path: PathBuf) -> io::Result<PathBuf> {
    fs::create_dir_all(&path)?;
    Ok(path)
}

fn carry_out(op: &Op) -> io::Result<()> {
    match op {
        Op::File { target, contents } => with_parents(&inside(target), |path| fs::write(path, contents)),
        Op::Symlink { target, to } => with_parents(&inside(target), |path| symlink(to, path)),
        Op::Bind { source, target, writable } => {
            let target = bind(Path::new(source), inside(target))?;
            sys::restrict_mount(&target, if *writable { READ_ONLY & !MOUNT_ATTR_RDONLY } else { READ_ONLY }, true)
        }
        Op::Scratch { name, target } => scratch(name, inside(target)),
        Op::Overlay(plan) => overlay::mount(plan, &folder(inside(&plan.target))?),
        Op::Alias { of, target } => alias(&inside(of), inside(target)),
        Op::Mask { target } => mask(&inside(target)),
        Op::Proc => proc(),
        Op::Dev => dev(),
    }
}

fn describe(op: &Op) -> (Primitive, String) {
    match op {
        Op::File { target, .. }
        | Op::Symlink { target, .. }
        | Op::Scratch { target, .. }
        | Op::Alias { target, .. } => (Primitive::Mounts, format!("create {} in the sandbox", target.display())),
        Op::Bind { source, .. } => (Primitive::Mounts, format!("show {} in the sandbox", source.display())),
        Op::Overlay(plan) => (Primitive::Overlay, format!("mount an overlay on {}", plan.target.display())),
        Op::Mask { target } => (Primitive::Mounts, format!("hide {}", target.display())),
        Op::Proc => (Primitive::Proc, "mount /proc".into()),
        Op::Dev => (Primitive::Mounts, "build /dev".into()),
    }
}

fn bind(source: &Path, target: PathBuf) -> io::Result<PathBuf> {
    if fs::metadata(source)?.is_dir() {
        fs::create_dir_all(&target)?;
    } else {
        with_parents(&target, empty_file)?;
    }
    mount_bind_recursive(source, &target)?;
    Ok(target)
}

/// Refuses a link, which a layer's author could aim at the host.
fn alias(of: &Path, target: PathBuf) -> io::Result<()> {
    if !fs::symlink_metadata(of)?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    Ok(mount_bind(of, folder(target)?)?)
}

/// Succeeds if the path already exists.
fn empty_file(path: &Path) -> io::Result<()> {
    match rustix::fs::mknodat(CWD, path, FileType::RegularFile, Mode::from_raw_mode(0o644), 0) {
        Err(rustix::io::Errno::EXIST) => Ok(()),
        done => Ok(done?),
    }
}

fn scratch(name: &str, target: PathBuf) -> io::Result<()> {
    Ok(mount_bind(folder(Path::new(SCRATCH).join(name))?, folder(target)?)?)
}

fn mask(target: &Path) -> io::Result<()> {
    let empty = match fs::symlink_metadata(target) {
        Ok(found) if found.is_dir() => folder("../empty-folder".into())?,
        Ok(found) if found.is_file() => empty_file(Path::new("../empty-file")).map(|()| "../empty-file".into())?,
        // A symlink shows only what the sandbox can see anyway.
        Ok(_) => return Ok(()),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(cause) => return Err(cause),
    };
    mount_bind(empty, target)?;
    sys::restrict_mount(target, READ_ONLY, false)
}

fn proc() -> io::Result<()> {
    let proc = folder(inside("/proc"))?;
    mount("proc", &proc, "proc", MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, None)?;
    for part in PROC_READ_ONLY.map(|name| proc.join(name)).iter().filter(|part| part.exists()) {
        mount_bind(part, part)?;
        sys::restrict_mount(part, READ_ONLY, false)?;
    }
    PROC_MASKED.iter().try_for_each(|name| mask(&proc.join(name)))
}

fn dev() -> io::Result<()> {
    let dev = folder(inside("/dev"))?;
    for name in DEVICES {
        // Devices stay writable on a read-only mount, but their owner can no longer change their mode on the host.
        let device = bind(&Path::new("/dev").join(name), dev.join(name))?;
        sys::restrict_mount(&device, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID, false)?;
    }
    for (name, to) in DEVICE_LINKS {
        symlink(to, dev.join(name))?;
    }
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount("devpts", folder(dev.join("pts"))?, "devpts", flags, c"newinstance,ptmxmode=0666,mode=620,max=256")?;
    scratch("shm", dev.join("shm"))
}
