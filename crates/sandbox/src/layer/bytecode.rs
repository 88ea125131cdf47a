//! Keeps the bytecode that Python wrote during a job, so that later jobs on the same layers need not compile again.
//! A file names the date and the size of its source, and is kept only if they are those of the layers' own source. Any
//! other version of that source has a later date, so Python will never take this file for it.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::time::UNIX_EPOCH;

use super::folder::DEEPEST;
use super::{Folder, Kind, View};

const CACHE: &str = "__pycache__";
const LARGEST: u64 = 64 << 20;

/// `written` is the job's own layer, and `below` the same folder of those that it ran on.
pub(crate) fn keep(written: &Folder, below: &View, into: &Path) -> io::Result<()> {
    for name in written.names()? {
        let Ok(inner) = written.enter(&name) else { continue };
        if name == CACHE {
            inner.names()?.iter().try_for_each(|file| keep_file(&inner, file, written, below, &into.join(CACHE)))?;
        } else if below.entry(&name)?.is_some_and(|entry| entry.node.kind == Kind::Folder)
            && into.iter().count() < DEEPEST
        {
            keep(&inner, &below.enter(&name)?, &into.join(name))?;
        }
    }
    Ok(())
}

fn keep_file(cache: &Folder, name: &OsStr, written: &Folder, below: &View, into: &Path) -> io::Result<()> {
    let source = name.to_str().and_then(|name| Some(format!("{}.py", name.strip_suffix(".pyc")?.split_once('.')?.0)));
    let (Some(source), Ok(file)) = (source, cache.file(name)) else { return Ok(()) };
    let (None, Some(source)) = (written.node(source.as_ref())?, below.entry(source.as_ref())?) else { return Ok(()) };
    let seconds = source.node.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    // After the magic number: no flags, the date, the size.
    let header = [0, seconds as u32, source.node.size as u32].map(u32::to_le_bytes).concat();
    let mut bytes = Vec::new();
    file.take(LARGEST).read_to_end(&mut bytes)?;
    if source.node.kind == Kind::File && bytes.get(4..16) == Some(&header) && (bytes.len() as u64) < LARGEST {
        fs::create_dir_all(into)?;
        fs::write(into.join(name), bytes)?;
    }
    Ok(())
}
