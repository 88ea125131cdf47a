//! The inbox's files. Proposers can write to the folder, so links in it are never followed, and reports are written by
//! renaming.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

pub(super) const MAX_BYTES: u64 = 32 << 20;
const REPORT: &str = ".report.json";

pub(super) struct Folder(pub PathBuf);

/// Differs whenever a file was written or replaced.
pub(super) fn stamp(file: &Metadata) -> String {
    format!("{} {} {}.{}", file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

pub(super) fn is_json(name: &OsStr) -> bool {
    Path::new(name).extension().is_some_and(|kind| kind.eq_ignore_ascii_case("json"))
}

/// `fix.json` gets `fix.report.json`, and `fix.patch` gets `fix.patch.report.json`.
pub(super) fn answer_to(name: &OsStr, kind: &str) -> OsString {
    let mut answer = Path::new(name).file_stem().filter(|_| is_json(name)).unwrap_or(name).to_owned();
    answer.push(format!(".report.{kind}"));
    answer
}

fn is_proposal(name: &OsStr) -> bool {
    let is_patch = Path::new(name)
        .extension()
        .is_some_and(|kind| ["patch", "diff"].iter().any(|one| kind.eq_ignore_ascii_case(one)));
    (is_patch || is_json(name)) && !name.as_bytes().starts_with(b".") && !name.as_bytes().ends_with(REPORT.as_bytes())
}

impl Folder {
    /// Oldest first.
    pub fn proposals(&self) -> io::Result<Vec<(OsString, Metadata)>> {
        let named = fs::read_dir(&self.0)?.flatten().filter(|entry| is_proposal(&entry.file_name()));
        let mut found: Vec<_> = named.filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?))).collect();
        found.retain(|(_, file)| !file.is_dir());
        found.sort_by_key(|(name, file)| (file.mtime(), file.mtime_nsec(), name.clone()));
        Ok(found)
    }

    pub fn open(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let no_file = || io::Error::other("it is a link, or something other than a plain file");
        let file = match rustix::fs::open(self.0.join(name), flags, Mode::empty()) {
            Err(rustix::io::Errno::LOOP) => return Err(no_file()),
            other => File::from(other?),
        };
        file.metadata()?.is_file().then_some(file).ok_or_else(no_file)
    }

    /// Reads at most one byte more than [`MAX_BYTES`], so that an oversized file can be detected.
    pub fn read(file: &File) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// The digest of the proposal that this file's existing report is about.
    pub fn answered(&self, name: &OsStr) -> Option<String> {
        let report = Self::read(&self.open(&answer_to(name, "json")).ok()?).ok()?;
        Some(serde_json::from_slice::<serde_json::Value>(&report).ok()?["proposal"]["sha256"].as_str()?.into())
    }

    pub fn withdraw_answers(&self, name: &OsStr) {
        ["json", "html"].iter().for_each(|kind| _ = fs::remove_file(self.0.join(answer_to(name, kind))));
    }

    pub fn write(&self, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
        // The report is readable by anyone who can read the folder, subject to the umask.
        let mut draft = tempfile::Builder::new()
            .prefix(".proofbox-")
            .permissions(Permissions::from_mode(0o644))
            .tempfile_in(&self.0)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(self.0.join(name))?;
        File::open(&self.0)?.sync_all()
    }
}
