//! Items as a tar stream, for sandboxes that cannot mount this machine's folders.

use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tar::{EntryType, Header};

use super::items::Item;

pub(crate) struct Packer<W: Write> {
    builder: tar::Builder<W>,
    /// The user and group of the items that follow.
    pub owner: u32,
}

impl<W: Write> Packer<W> {
    pub fn new(to: W) -> Self {
        Self { builder: tar::Builder::new(to), owner: 0 }
    }

    /// Skips deleted items, which tar cannot represent.
    pub fn put(&mut self, path: &Path, item: Item<'_>) -> io::Result<()> {
        let header = |kind, mode, modified: SystemTime, size| {
            let mut header = Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_mtime(modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs());
            header.set_size(size);
            header.set_uid(self.owner.into());
            header.set_gid(self.owner.into());
            header
        };
        let now = SystemTime::now();
        match item {
            Item::Folder { mode } => {
                self.builder.append_data(&mut header(EntryType::Directory, mode | 0o700, now, 0), path, io::empty())
            }
            Item::File { mode, modified, size, contents } => {
                // A file whose size changes meanwhile must not shift the entries behind it.
                let exactly = contents.chain(io::repeat(0)).take(size);
                self.builder.append_data(&mut header(EntryType::Regular, mode, modified, size), path, exactly)
            }
            Item::Link(to) => self.builder.append_link(&mut header(EntryType::Symlink, 0o777, now, 0), path, to),
            Item::HardLink(first) => self.builder.append_link(&mut header(EntryType::Link, 0o644, now, 0), path, first),
            Item::Gone => Ok(()),
        }
    }

    pub fn put_bytes(&mut self, path: &Path, mode: u32, mut bytes: &[u8]) -> io::Result<()> {
        self.put(path, Item::File { mode, modified: SystemTime::now(), size: bytes.len() as u64, contents: &mut bytes })
    }

    pub fn finish(self) -> io::Result<W> {
        let mut to = self.builder.into_inner()?;
        to.flush().map(|()| to)
    }
}

/// Skips devices, pipes and sockets. Fails on more than `max` bytes.
pub(crate) fn unpack(
    from: impl Read,
    max: u64,
    take: &mut dyn FnMut(&Path, Item<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let tidy = |path: &Path| -> PathBuf { path.components().filter(|part| *part != Component::CurDir).collect() };
    let (mut archive, mut room) = (tar::Archive::new(from.take(max.saturating_mul(2))), max);
    // Several archives may follow each other.
    archive.set_ignore_zeros(true);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (path, size, header) = (tidy(&entry.path()?), entry.size(), entry.header().clone());
        room = room.checked_sub(size + 512).ok_or_else(|| io::Error::other("it is more than the limit on disk"))?;
        let (mode, modified) = (header.mode()?, UNIX_EPOCH + Duration::from_secs(header.mtime()?.min(1 << 36)));
        let to = entry.link_name()?.unwrap_or_default().into_owned();
        match header.entry_type() {
            _ if path.as_os_str().is_empty() => {}
            EntryType::Directory => take(&path, Item::Folder { mode })?,
            EntryType::Regular | EntryType::GNUSparse => {
                take(&path, Item::File { mode, modified, size, contents: &mut entry })?
            }
            EntryType::Symlink => take(&path, Item::Link(&to))?,
            EntryType::Link => take(&path, Item::HardLink(&tidy(&to)))?,
            _ => {}
        }
    }
    Ok(())
}
