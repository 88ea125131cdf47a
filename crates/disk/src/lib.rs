//! Writes that survive a power cut. Whatever proofbox reports as stored goes through here, or through SQLite.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Syncs run in parallel, because a file system serves concurrent requests with one commit of its journal.
const MAX_THREADS: usize = 16;

/// Calls `sync` for every item, several at a time.
pub fn sync_each<T: Sync>(items: &[T], sync: impl Fn(&T) -> io::Result<()> + Sync) -> io::Result<()> {
    std::thread::scope(|scope| {
        let sync = &sync;
        let start =
            |share| std::thread::Builder::new().spawn_scoped(scope, move || <[T]>::iter(share).try_for_each(sync));
        let shares = items.chunks(items.len().div_ceil(MAX_THREADS).max(1));
        let threads = shares.map(start).collect::<io::Result<Vec<_>>>()?;
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Returns once these files or folders, and their names in the folders above them, are on disk.
pub fn sync(paths: &[PathBuf]) -> io::Result<()> {
    let all: BTreeSet<&Path> = paths.iter().flat_map(|path| path.ancestors().take(2)).collect();
    sync_each(&Vec::from_iter(all), |path| File::open(path)?.sync_all())
}

/// Replaces a file's contents atomically, and returns once they are on disk.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(folder)?.sync_all()
}

/// Marks a stored file as in use. Pruning spares every file that is newer than the oldest running command.
pub fn touch(path: &Path) -> io::Result<()> {
    File::open(path)?.set_modified(SystemTime::now())
}
