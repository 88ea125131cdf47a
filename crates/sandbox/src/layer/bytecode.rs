//! Keeps the bytecode that Python wrote during a job, so that later jobs on the same layers need not compile again. A
//! `.pyc` file records its source's date and size, and is kept only if they match the source in the layers. Any other
//! version of that source has a later date, so Python never uses the file for the wrong version.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::time::UNIX_EPOCH;

use super::folder::MAX_DEPTH;
use super::{Folder, Kind, View};

const CACHE: &str = "__pycache__";
const MAX_BYTES: u64 = 64 << 20;

/// `written` is a folder of the job's own layer, and `below` is the same folder in the layers that the job ran on.
pub(crate) fn keep(written: &Folder, below: &View, into: &Path) -> io::Result<()> {
    for name in written.names()? {
        let Ok(inner) = written.enter(&name) else { continue };
        if name == CACHE {
            inner.names()?.iter().try_for_each(|file| keep_file(&inner, file, written, below, &into.join(CACHE)))?;
        } else if below.entry(&name)?.is_some_and(|entry| entry.node.kind == Kind::Folder)
            && into.iter().count() < MAX_DEPTH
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
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    if source.node.kind == Kind::File && bytes.get(4..16) == Some(&header) && (bytes.len() as u64) < MAX_BYTES {
        fs::create_dir_all(into)?;
        fs::write(into.join(name), bytes)?;
    }
    Ok(())
}
