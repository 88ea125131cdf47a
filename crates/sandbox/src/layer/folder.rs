//! Access to a folder that a sandbox wrote, or is writing. Every step is relative to a descriptor, and none follows a
//! link.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, XattrFlags};
use rustix::io::Errno;

/// Bounds the stack depth and the descriptors that a hostile tree can use. It leaves room for a change's deepest path
/// below a layer's own folders, and for what tools write next to it.
pub(crate) const MAX_DEPTH: usize = proofbox_report::MAX_PATH_DEPTH + 8;
const OPAQUE: &str = "user.overlay.opaque";
/// overlayfs marks a deleted entry with character device 0:0. On other systems only root could create that.
const DELETED: FileType = if cfg!(target_os = "linux") { FileType::CharacterDevice } else { FileType::Fifo };
const NO_FOLLOW: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Folder,
    File,
    Link,
    /// Hides the same path in the layers below.
    Deleted,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub kind: Kind,
    /// The permissions.
    pub mode: u32,
    pub size: u64,
    pub modified: SystemTime,
    pub(crate) changed: SystemTime,
}

#[derive(Debug)]
pub struct Folder(OwnedFd);

impl From<OwnedFd> for Folder {
    fn from(folder: OwnedFd) -> Self {
        Self(folder)
    }
}

impl From<Folder> for File {
    fn from(folder: Folder) -> Self {
        folder.0.into()
    }
}

impl Folder {
    /// `path` must be one that proofbox controls, since links in it are followed.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::openat(CWD, path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    pub fn enter(&self, name: &OsStr) -> io::Result<Self> {
        Ok(Self(rustix::fs::openat(&self.0, name, OFlags::DIRECTORY | NO_FOLLOW, Mode::empty())?))
    }

    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let entries = Dir::read_from(&self.0)?.collect::<Result<Vec<_>, _>>()?;
        let names =
            entries.iter().map(|entry| entry.file_name().to_bytes()).filter(|name| !matches!(*name, b"." | b".."));
        let mut names: Vec<OsString> = names.map(|name| OsStr::from_bytes(name).into()).collect();
        names.sort();
        Ok(names)
    }

    // The widths of these fields differ between systems.
    #[allow(clippy::unnecessary_cast)]
    pub fn node(&self, name: &OsStr) -> io::Result<Option<Node>> {
        let found = match rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(None),
            found => found?,
        };
        let kind = match FileType::from_raw_mode(found.st_mode) {
            FileType::Directory => Kind::Folder,
            FileType::RegularFile => Kind::File,
            FileType::Symlink => Kind::Link,
            kind if kind == DELETED => Kind::Deleted,
            _ => Kind::Other,
        };
        let time = |seconds: i64, nanos: u32| UNIX_EPOCH + Duration::new(seconds.clamp(0, 1 << 36) as u64, nanos);
        Ok(Some(Node {
            kind,
            mode: found.st_mode as u32 & 0o777,
            size: found.st_size as u64,
            modified: time(found.st_mtime as i64, found.st_mtime_nsec as u32),
            changed: time(found.st_ctime as i64, found.st_ctime_nsec as u32),
        }))
    }

    pub fn file(&self, name: &OsStr) -> io::Result<File> {
        let file = File::from(rustix::fs::openat(&self.0, name, OFlags::NONBLOCK | NO_FOLLOW, Mode::empty())?);
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is no longer a file")) }
    }

    pub fn link(&self, name: &OsStr) -> io::Result<PathBuf> {
        Ok(OsString::from_vec(rustix::fs::readlinkat(&self.0, name, Vec::new())?.into_bytes()).into())
    }

    /// Whether this folder hides all contents of the same folder in the layers below.
    pub(crate) fn is_opaque(&self) -> bool {
        let mut value = [0; 4];
        rustix::fs::fgetxattr(&self.0, OPAQUE, &mut value[..]) == Ok(1) && value[0] == b'y'
    }

    pub(crate) fn make_opaque(&self) -> io::Result<()> {
        Ok(rustix::fs::fsetxattr(&self.0, OPAQUE, b"y", XattrFlags::empty())?)
    }

    /// The new folder is always writable by its owner.
    pub(crate) fn make_folder(&self, name: &OsStr) -> io::Result<Self> {
        rustix::fs::mkdirat(&self.0, name, Mode::from_raw_mode(0o755))?;
        self.enter(name)
    }

    pub(crate) fn set_mode(&self, mode: u32) -> io::Result<()> {
        Ok(rustix::fs::fchmod(&self.0, Mode::from_raw_mode((mode & 0o777 | 0o700) as _))?)
    }

    pub(crate) fn create(&self, name: &OsStr, mode: u32) -> io::Result<File> {
        let mode = Mode::from_raw_mode((mode & 0o777 | 0o400) as _);
        let file = rustix::fs::openat(&self.0, name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | NO_FOLLOW, mode)?;
        rustix::fs::fchmod(&file, mode)?;
        Ok(file.into())
    }

    pub(crate) fn make_link(&self, name: &OsStr, to: &Path) -> io::Result<()> {
        Ok(rustix::fs::symlinkat(to, &self.0, name)?)
    }

    pub(crate) fn make_hard_link(&self, name: &OsStr, of: (&Self, &OsStr)) -> io::Result<()> {
        Ok(rustix::fs::linkat(&of.0.0, of.1, &self.0, name, AtFlags::empty())?)
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn mark_deleted(&self, name: &OsStr) -> io::Result<()> {
        Ok(rustix::fs::mknodat(&self.0, name, DELETED, Mode::empty(), 0)?)
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn mark_deleted(&self, name: &OsStr) -> io::Result<()> {
        let folder = OsString::from_vec(rustix::fs::getpath(&self.0)?.into_bytes());
        let made = std::process::Command::new("mkfifo").arg(Path::new(&folder).join(name)).status()?;
        made.success().then_some(()).ok_or_else(|| io::Error::other("mkfifo failed"))
    }

    pub(crate) fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(rustix::fs::renameat(&self.0, from, &self.0, to)?)
    }

    pub(crate) fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(crate::temp::remove_at(self.0.as_fd(), name, 0)?)
    }
}
