//! Temporary folders that are removed even if proofbox is killed. Each is locked while in use, and a later run removes
//! the unlocked ones.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags};
use rustix::io::Errno;

use crate::{Context, Dirs, Error, helper_command};

/// Covers the moment between making a folder and locking it.
const GRACE: Duration = Duration::from_secs(60);
/// A marker file in the folder of a command that stores data. Its date is the command's start time.
const START_MARK: &str = "started";

#[derive(Debug)]
pub struct TempFolder {
    path: PathBuf,
    lock: File,
    is_large: bool,
}

impl TempFolder {
    pub fn new(dirs: &Dirs) -> Result<Self, Error> {
        Self::below(&dirs.cache)
    }

    /// A folder that counts for [`TempFolder::earliest_start`] while it exists.
    pub fn marking_start(dirs: &Dirs) -> Result<Self, Error> {
        let folder = Self::new(dirs)?;
        fs::write(folder.path.join(START_MARK), "").doing("create a temporary folder").map(|()| folder)
    }

    /// The start time of the oldest marked folder in use, or else the current time. Both come from the file system's
    /// clock.
    pub fn earliest_start(dirs: &Dirs) -> Result<SystemTime, Error> {
        let own = Self::marking_start(dirs)?;
        let start = |folder: &Path| folder.join(START_MARK).metadata()?.modified();
        let all = fs::read_dir(dirs.cache.join("tmp")).doing("list the running commands")?;
        let in_use = all.flatten().filter_map(|entry| {
            let started = start(&entry.path()).ok()?;
            File::open(entry.path()).ok()?.try_lock().is_err().then_some(started)
        });
        Ok(in_use.fold(start(&own.path).doing("list the running commands")?, SystemTime::min))
    }

    /// A folder on the same file system as `path`, a path of proofbox's. The cache and the data may be on different
    /// ones.
    pub fn near(dirs: &Dirs, path: &Path) -> Result<Self, Error> {
        Self::below(if path.starts_with(&dirs.cache) { &dirs.cache } else { &dirs.data })
    }

    fn below(root: &Path) -> Result<Self, Error> {
        let parent = Dirs::make(root.join("tmp"))?;
        let make = || -> io::Result<Self> {
            let path = tempfile::Builder::new().prefix("").rand_bytes(12).tempdir_in(&parent)?.keep();
            let lock = File::open(&path)?;
            lock.lock()?;
            Ok(Self { path, lock, is_large: false })
        };
        make().doing("create a temporary folder")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the removal happen in the background.
    pub fn may_be_large(&mut self) {
        self.is_large = true;
    }

    /// The helper process shares the lock. If it is killed, the next sweep finishes the removal.
    fn remove_in_background(&self) -> io::Result<()> {
        let mut remover = helper_command::command(helper_command::REMOVER);
        remover.arg(&self.path).stdin(self.lock.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null());
        let mut remover = remover.current_dir("/").spawn()?;
        std::thread::Builder::new().spawn(move || remover.wait()).map(drop)
    }

    /// Removes what killed runs left behind.
    pub fn sweep(dirs: &Dirs) {
        for entry in
            [&dirs.cache, &dirs.data].iter().flat_map(|root| fs::read_dir(root.join("tmp"))).flatten().flatten()
        {
            let age = entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > GRACE)
                && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
            {
                let _ = remove_tree(&entry.path());
            }
        }
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        if !self.is_large || (self.path.exists() && self.remove_in_background().is_err()) {
            let _ = remove_tree(&self.path);
        }
    }
}

/// Removes what a sandbox wrote, whatever its permissions, without following a link.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    Ok(remove_at(CWD, path.as_os_str(), 0)?)
}

pub(crate) fn remove_at(parent: BorrowedFd<'_>, name: &OsStr, depth: u32) -> rustix::io::Result<()> {
    match rustix::fs::unlinkat(parent, name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => return Ok(()),
        // The depth limit bounds the stack and the descriptors that a hostile tree can use.
        Err(Errno::ISDIR) if depth < 500 => {}
        Err(Errno::PERM) if depth < 500 && cfg!(target_os = "macos") => {}
        Err(cause) => return Err(cause),
    }
    rustix::fs::chmodat(parent, name, Mode::RWXU, AtFlags::empty())?;
    let folder =
        rustix::fs::openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
    let entries = Dir::read_from(&folder)?.collect::<Result<Vec<_>, _>>()?;
    for name in entries.iter().map(|entry| entry.file_name().to_bytes()).filter(|name| !matches!(*name, b"." | b"..")) {
        remove_at(folder.as_fd(), OsStr::from_bytes(name), depth + 1)?;
    }
    rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR)
}
