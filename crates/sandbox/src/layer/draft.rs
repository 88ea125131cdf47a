//! A layer that is being made.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use super::Folder;
use crate::{Context, Dirs, Error, TempFolder};

#[derive(Debug)]
pub struct Draft(TempFolder);

impl Draft {
    pub fn new(dirs: &Dirs) -> Result<Self, Error> {
        let draft = Self(TempFolder::new(dirs)?);
        [draft.work(), draft.home()].iter().try_for_each(fs::create_dir_all).doing("start a layer")?;
        Ok(draft)
    }

    /// Makes the removal happen in the background.
    pub fn may_be_large(&mut self) {
        self.0.may_be_large();
    }

    pub(super) fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn files(&self) -> PathBuf {
        self.folder().join(super::FILES)
    }

    pub fn work(&self) -> PathBuf {
        self.files().join("work")
    }

    pub fn home(&self) -> PathBuf {
        self.files().join("home")
    }

    /// Hides a path of `work` in the layers below, unless this layer already replaces it or a folder above it.
    pub fn hide(&self, path: &Path) -> Result<(), Error> {
        let mut at = self.work();
        let mut parts = path.components().peekable();
        while let Some(part) = parts.next() {
            at.push(part);
            match fs::symlink_metadata(&at) {
                Ok(found) if found.is_dir() => {}
                Ok(_) => break,
                Err(_) if parts.peek().is_some() => fs::create_dir(&at).doing("mark a deleted file")?,
                Err(_) => Folder::open(at.parent().unwrap_or(&at))
                    .and_then(|folder| folder.mark_deleted(part.as_os_str()))
                    .doing("mark a deleted file")?,
            }
        }
        Ok(())
    }

    /// Hides all of `work` in the layers below.
    pub fn hide_all(&self) -> Result<(), Error> {
        Folder::open(&self.work()).and_then(|work| work.make_opaque()).doing("mark a folder as replaced")
    }

    /// Copies another layer on top of this one's contents. `below` are the layers that this one will be stacked on.
    pub fn absorb(&self, other: &Self, below: &[PathBuf]) -> Result<(), Error> {
        super::items::Writer::new(&self.files(), below).and_then(|own| own.apply(&other.files())).doing("copy a layer")
    }

    /// Discards all changes to `work`.
    pub fn keep_only_home(&self) -> Result<(), Error> {
        crate::remove_tree(&self.work()).and_then(|()| fs::create_dir(self.work())).doing("clear a layer")
    }

    /// Makes everything in `work` newer than `sealed` by whole seconds, and waits for that time to come. Build
    /// tools trust an output that is not older than its source, and `.pyc` files compare only seconds and size.
    /// Returns the date, which is `soonest` at the earliest.
    pub fn stamp_after(&self, sealed: SystemTime, soonest: SystemTime) -> Result<SystemTime, Error> {
        let seconds = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let stamp = (seconds(sealed) + 1).max(seconds(soonest));
        let time = Timespec { tv_sec: stamp.try_into().unwrap_or(i64::MAX), tv_nsec: 0 };
        stamp_tree(&self.work(), &Timestamps { last_access: time, last_modification: time })
            .doing("date the changed files")?;
        // The kernel's file clock lags by a tick. If the clock was set back, a date in the future only costs rebuilds.
        let wait =
            (UNIX_EPOCH + Duration::from_secs(stamp) + Duration::from_millis(10)).duration_since(SystemTime::now());
        std::thread::sleep(wait.ok().filter(|wait| wait.as_secs() < 2).unwrap_or_default());
        Ok(UNIX_EPOCH + Duration::from_secs(stamp))
    }
}

fn stamp_tree(path: &Path, times: &Timestamps) -> io::Result<()> {
    if fs::symlink_metadata(path)?.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| stamp_tree(&entry?.path(), times))?;
    }
    Ok(rustix::fs::utimensat(CWD, path, times, AtFlags::SYMLINK_NOFOLLOW)?)
}

pub(crate) const FILES: &str = "files";
