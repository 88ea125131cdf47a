//! Builds the index for a sandbox's `.git`. git takes time in proportion to the repository to write one, so it writes
//! only the base's, and a change's entries are patched into a copy. See gitformat-index(5), version 2.

use std::fs;
use std::os::unix::ffi::OsStrExt;

use proofbox_report::{Entry, FileChange, Oid};
use sha2::Digest;

use crate::edits::Index;
use crate::{Error, GitStore};

const HEADER: &[u8] = b"DIRC\0\0\0\x02";
/// Times, device, inode, mode, owner and size, each of four bytes. Zeros make git look at the file itself.
const STATUS: usize = 40;
const MODE_AT: usize = 24;

impl GitStore {
    pub(crate) fn index_file(&self, base: &Oid, tree: &Oid) -> Result<Vec<u8>, Error> {
        let base = self.tree_of(base)?;
        let known = self.memo(&base, "index", || Ok(fs::read(Index::of(self, &base)?.file())?))?;
        match edited(&known, base.as_str().len() / 2, &self.differences(&base, tree)?) {
            Some(index) => Ok(index),
            None => Ok(fs::read(Index::of(self, tree)?.file())?),
        }
    }
}

/// An entry ends with up to eight zeros.
fn padded(length: usize) -> usize {
    (length + 8) & !7
}

fn written(path: &[u8], entry: &Entry) -> Option<Vec<u8>> {
    let (mode, flags) = (u32::from_str_radix(entry.mode.octal(), 8).ok()?, path.len().min(0xfff) as u16);
    let mut bytes = [&[0; STATUS][..], &entry.oid.to_bytes(), &flags.to_be_bytes(), path].concat();
    bytes[MODE_AT..MODE_AT + 4].copy_from_slice(&mode.to_be_bytes());
    bytes.resize(padded(bytes.len()), 0);
    Some(bytes)
}

/// `None` if the index has another form.
fn edited(index: &[u8], oid_length: usize, changes: &[FileChange]) -> Option<Vec<u8>> {
    let (count, mut rest) = index.strip_prefix(HEADER)?.split_first_chunk::<4>()?;
    let mut new = Vec::with_capacity(index.len() + 256 * changes.len());
    new.extend([HEADER, count].concat());
    let (mut changes, mut kept, path_at) = (changes.iter().peekable(), 0u32, STATUS + oid_length + 2);
    let path_of = |change: &'_ FileChange| change.path.as_os_str().as_bytes().to_vec();
    let add = |change: &FileChange, new: &mut Vec<u8>| {
        change
            .new
            .as_ref()
            .and_then(|entry| written(&path_of(change), entry))
            .map_or(0, |bytes| (new.extend(bytes), 1).1)
    };
    for _ in 0..u32::from_be_bytes(*count) {
        let path = std::ffi::CStr::from_bytes_until_nul(rest.get(path_at..)?).ok()?.to_bytes();
        let (entry, later) = rest.split_at_checked(padded(path_at + path.len()))?;
        let mut stays = true;
        while let Some(change) = changes.next_if(|change| change.path.as_os_str().as_bytes() <= path) {
            stays &= path_of(change) != path;
            kept += add(change, &mut new);
        }
        if stays {
            new.extend_from_slice(entry);
            kept += 1;
        }
        rest = later;
    }
    kept += changes.map(|change| add(change, &mut new)).sum::<u32>();
    new[HEADER.len()..HEADER.len() + 4].copy_from_slice(&kept.to_be_bytes());
    let sum = if oid_length == 20 { sha1::Sha1::digest(&new).to_vec() } else { sha2::Sha256::digest(&new).to_vec() };
    new.extend(sum);
    Some(new)
}
