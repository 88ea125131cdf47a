//! Syncs a persistent layer to disk. A sandbox's own `fsync` does nothing, because its overlay is volatile.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{Folder, Kind, items};
use crate::{Context, Error};

/// Beyond these counts it is quicker to sync the whole file system, though that also waits for others' writes.
const MAX_VISITED: usize = 20_000;
const MAX_SYNCED: usize = 256;
/// File timestamps come from a clock that lags.
const CLOCK_LAG: Duration = Duration::from_millis(50);

/// Returns once all that has changed in the layer `since` is on disk.
pub fn sync(layer: &Path, since: SystemTime) -> Result<(), Error> {
    let one_by_one = changed(layer, since.checked_sub(CLOCK_LAG).unwrap_or(since))
        .and_then(|files| proofbox_disk::sync_each(&files, File::sync_all));
    one_by_one.or_else(|_| sync_file_system(layer)).doing("put the box's files on disk")
}

/// The changed files and folders. Links and whiteouts are synced with their folders.
fn changed(layer: &Path, since: SystemTime) -> io::Result<Vec<File>> {
    let (mut files, mut visited) = (vec![Folder::open(layer)?.into()], 0);
    items::walk(layer, &mut |path, folder, node| {
        visited += 1;
        let name = path.file_name().unwrap_or_default();
        match node.kind {
            _ if visited > MAX_VISITED || files.len() > MAX_SYNCED => return Err(io::ErrorKind::QuotaExceeded.into()),
            Kind::File if node.changed >= since => files.push(folder.file(name)?),
            Kind::Folder if node.changed >= since => files.push(folder.enter(name)?.into()),
            _ => {}
        }
        Ok(())
    })?;
    Ok(files)
}

#[cfg(target_os = "linux")]
fn sync_file_system(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(path)?)?)
}

#[cfg(not(target_os = "linux"))]
fn sync_file_system(_: &Path) -> io::Result<()> {
    rustix::fs::sync();
    Ok(())
}
