//! Learns from the kernel which files and folders a command opens, so that its inputs need not be guessed.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::io::{self, PipeReader, PipeWriter};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

pub struct ReadWatch(Option<(PipeWriter, Receiver<Option<BTreeSet<PathBuf>>>)>);

impl ReadWatch {
    /// Watches the folders that `root` has now.
    pub fn start(root: &Path) -> Self {
        let (mut folders, mut next) = (vec![PathBuf::new()], 0);
        while let Some(folder) = folders.get(next).cloned() {
            let Ok(entries) = fs::read_dir(root.join(&folder)) else { return Self(None) };
            let inner = entries
                .flatten()
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".git");
            folders.extend(inner.map(|entry| folder.join(entry.file_name())));
            next += 1;
        }
        let watch_all = || -> io::Result<_> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            let flags = WatchFlags::OPEN | WatchFlags::MOVED_FROM | WatchFlags::DONT_FOLLOW;
            let watch =
                |folder: PathBuf| inotify::add_watch(&events, root.join(&folder), flags).map(|number| (number, folder));
            let folders = folders.into_iter().map(watch).collect::<Result<_, _>>()?;
            Ok(Self::of_events(events, folders))
        };
        watch_all().unwrap_or(Self(None))
    }

    /// Reads an inotify instance that watches these folders, by their watch descriptors.
    pub(crate) fn of_events(events: OwnedFd, folders: HashMap<i32, PathBuf>) -> Self {
        let start = || -> io::Result<_> {
            let ((stopped, stop), (sender, result)) = (io::pipe()?, mpsc::channel());
            // Closing the instance takes milliseconds, so the thread does that after it has sent the result.
            thread::Builder::new().spawn(move || sender.send(collect(&events, &folders, &stopped)))?;
            Ok((stop, result))
        };
        Self(start().ok())
    }

    /// The files that were opened or moved and the folders that were opened, relative to the root. `None` if the kernel
    /// could not keep track.
    pub fn finish(self) -> Option<BTreeSet<PathBuf>> {
        let (stop, result) = self.0?;
        drop(stop);
        result.recv().ok()?
    }
}

fn collect(events: &OwnedFd, folders: &HashMap<i32, PathBuf>, stopped: &PipeReader) -> Option<BTreeSet<PathBuf>> {
    let mut opened = BTreeSet::new();
    let mut buffer = vec![MaybeUninit::uninit(); 1 << 16];
    let mut reader = inotify::Reader::new(events, &mut buffer);
    loop {
        let mut waiting = [PollFd::new(stopped, PollFlags::IN), PollFd::new(events, PollFlags::IN)];
        let _ = poll(&mut waiting, None);
        while let Ok(event) = reader.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return None;
            }
            if event.events().intersects(ReadFlags::OPEN | ReadFlags::MOVED_FROM) {
                let (folder, name) = (folders.get(&event.wd())?, event.file_name());
                opened.insert(
                    name.map_or_else(|| folder.clone(), |name| folder.join(OsStr::from_bytes(name.to_bytes()))),
                );
            }
        }
        if !waiting[0].revents().is_empty() {
            return Some(opened);
        }
    }
}
