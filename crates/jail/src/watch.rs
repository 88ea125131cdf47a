//! Lets the caller see which files and folders the jail's programs open.

use std::ffi::OsString;
use std::os::fd::OwnedFd;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

/// An inotify instance that watches the jail's own mounts, so it hears nothing of other jails on the same layers.
#[derive(Debug)]
pub struct Watch {
    pub events: OwnedFd,
    /// The watch descriptor of each of [`crate::Plan::watched`]. `None` for a folder that does not exist.
    pub descriptors: Vec<Option<i32>>,
}

/// `None` if there is nothing to watch, or if the kernel refuses, as it does beyond the user's limit on watches.
pub(crate) fn start(folders: &[OsString]) -> Option<Watch> {
    if folders.is_empty() {
        return None;
    }
    let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
    let flags = WatchFlags::OPEN | WatchFlags::MOVED_FROM | WatchFlags::DONT_FOLLOW | WatchFlags::ONLYDIR;
    let watch = |folder: &OsString| match inotify::add_watch(&events, folder, flags) {
        Ok(descriptor) => Some(Some(descriptor)),
        Err(Errno::NOENT) => Some(None),
        Err(_) => None,
    };
    Some(Watch { descriptors: folders.iter().map(watch).collect::<Option<_>>()?, events })
}
