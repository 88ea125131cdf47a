//! Detects whether a layer's files have changed since they were stored.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sha2::{Digest, Sha256};

/// A digest of every path below `root`, with its mode and, unless it is a folder, its size and date. No file is read.
pub(super) fn of(root: &Path) -> Vec<u8> {
    let (mut digest, mut folders) = (Sha256::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        let mut entries: Vec<_> = fs::read_dir(&folder).into_iter().flatten().flatten().collect();
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for (found, entry) in entries.iter().filter_map(|entry| Some((entry.metadata().ok()?, entry))) {
            digest.update(entry.file_name().as_bytes());
            digest.update([0]);
            digest.update(found.mode().to_le_bytes());
            if found.is_dir() {
                folders.push(entry.path());
            } else {
                digest.update(found.size().to_le_bytes());
                digest.update(found.mtime().to_le_bytes());
                digest.update(found.mtime_nsec().to_le_bytes());
            }
        }
        digest.update("/");
    }
    digest.finalize().to_vec()
}
