//! Lets commands rename any folder. Rootless overlayfs refuses to rename a lower layer's folder, so seccomp notifies
//! PID 1 of each rename, and PID 1 moves such a folder by copying it. PID 1 has no privilege that the command lacks, so
//! it does no harm if the path changes after it was read.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::{overlay, sys};

#[cfg(target_arch = "x86_64")]
const CALLS: [libc::c_long; 3] = [libc::SYS_renameat2, libc::SYS_renameat, libc::SYS_rename];
/// The second is `renameat` in the table that newer architectures share.
#[cfg(not(target_arch = "x86_64"))]
const CALLS: [libc::c_long; 2] = [libc::SYS_renameat2, 38];

/// From now on, renames by this process and its descendants are reported to the returned descriptor, if there is one.
pub(crate) fn install_listener() -> Option<OwnedFd> {
    let step = |code: u32, k: u32, jt: usize| libc::sock_filter { code: code as u16, jt: jt as u8, jf: 0, k };
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    let is_call = |(place, call): (usize, &libc::c_long)| {
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, *call as u32, CALLS.len() - place)
    };
    steps.extend(CALLS.iter().enumerate().map(is_call));
    steps.extend(
        [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF]
            .map(|action| step(libc::BPF_RET | libc::BPF_K, action, 0)),
    );
    sys::filter_with_listener(&mut steps).ok()
}

/// Handles one reported rename. The descriptor must be readable.
pub(crate) fn answer(listener: BorrowedFd<'_>) {
    if let Ok(asked) = sys::receive_call(listener) {
        sys::answer_call(listener, asked.id, of_folder(&asked).map(|(from, to, flags)| rename(&from, &to, flags)));
    }
}

/// The paths and flags, if the call moves a folder.
fn of_folder(asked: &libc::seccomp_notif) -> Option<(PathBuf, PathBuf, RenameFlags)> {
    let (here, [a, b, c, d, e, _]) = (libc::AT_FDCWD as u64, asked.data.args);
    let (from, to, flags) = match CALLS.iter().position(|call| *call == asked.data.nr.into())? {
        0 => ((a, b), (c, d), RenameFlags::from_bits(e as u32)?),
        1 => ((a, b), (c, d), RenameFlags::empty()),
        _ => ((here, a), (here, b), RenameFlags::empty()),
    };
    let process = PathBuf::from(format!("/proc/{}", asked.pid));
    let memory = File::open(process.join("mem")).ok()?;
    let path = |(folder, address): (u64, u64)| {
        let mut text = [0; libc::PATH_MAX as usize];
        let length = memory.read_at(&mut text, address).ok()?;
        let path = Path::new(OsStr::from_bytes(&text[..text[..length].iter().position(|byte| *byte == 0)?]));
        let folder = if folder as i32 == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{}", folder as i32) };
        // In this process, paths in `/proc` and `/dev` would name PID 1's own descriptors.
        let is_plain = path.file_name().is_some() && !path.starts_with("/proc") && !path.starts_with("/dev");
        is_plain.then(|| process.join(folder).join(path))
    };
    let from =
        path(from).filter(|from| from.components().as_path().symlink_metadata().is_ok_and(|found| found.is_dir()))?;
    Some((from, path(to)?, flags)).filter(|_| (flags - RenameFlags::NOREPLACE).is_empty())
}

fn rename(from: &Path, to: &Path, flags: RenameFlags) -> Result<(), Errno> {
    let device = |path: &Path| path.parent().and_then(|folder| folder.metadata().ok()).map(|found| found.dev());
    match renameat_with(CWD, from, CWD, to, flags) {
        Err(Errno::XDEV) if device(from) == device(to) => {}
        done => return done,
    }
    let copy = to.with_file_name(format!(".proofbox-moving-{}", from.metadata().map_or(0, |found| found.ino())));
    let moved = overlay::copy_tree(from, &copy, &[]).and_then(|()| Ok(renameat_with(CWD, &copy, CWD, to, flags)?));
    let removed = fs::remove_dir_all(if moved.is_ok() { from } else { &copy });
    moved.and(removed).map_err(|cause: io::Error| Errno::from_io_error(&cause).unwrap_or(Errno::XDEV))
}
