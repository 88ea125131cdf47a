//! Reads the files that a sandbox left for proofbox, trusting nothing about them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::os::fd::BorrowedFd;

use rustix::fs::{Dir, Mode, OFlags, openat};

/// Reports are truncated beyond this total. A truncated report does not parse as a finished run.
pub(crate) const MAX_REPORT_BYTES: u64 = 256 << 20;
pub(crate) const MAX_REPORTS: usize = 20_000;

pub(crate) fn read(parent: BorrowedFd<'_>, name: &str) -> BTreeMap<String, Vec<u8>> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let Ok(folder) = openat(parent, name, flags | OFlags::DIRECTORY, Mode::empty()) else { return BTreeMap::new() };
    let mut room = MAX_REPORT_BYTES;
    let entries = Dir::read_from(&folder).into_iter().flatten().flatten().take(MAX_REPORTS);
    let files = entries.filter_map(|entry| {
        let file = File::from(openat(&folder, entry.file_name(), flags, Mode::empty()).ok()?);
        file.metadata().ok().filter(|found| found.is_file())?;
        let mut bytes = Vec::new();
        room -= file.take(room).read_to_end(&mut bytes).ok()? as u64;
        Some((entry.file_name().to_string_lossy().into_owned(), bytes))
    });
    files.collect()
}
