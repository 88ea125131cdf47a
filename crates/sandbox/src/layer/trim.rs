//! Measures and evicts cached layers.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;

use super::{NOTES, root};
use crate::{Context, Dirs, Error, TempFolder};

const SIZE: &str = "size";

pub struct Cached {
    pub repository: String,
    pub key: String,
    pub bytes: u64,
    pub used: SystemTime,
    folder: PathBuf,
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn bytes_on_disk(folder: &Path) -> u64 {
    let (mut bytes, mut folders) = (0, vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for (found, entry) in entries(&folder).filter_map(|entry| Some((entry.metadata().ok()?, entry))) {
            bytes += found.blocks() * 512;
            folders.extend(found.is_dir().then(|| entry.path()));
        }
    }
    bytes
}

/// The layers of every repository. Each is measured only once.
pub fn cached(dirs: &Dirs) -> Vec<Cached> {
    let describe = |folder: PathBuf| {
        let used = folder.metadata().ok().filter(fs::Metadata::is_dir)?.modified().ok()?;
        let known = fs::read_to_string(folder.join(SIZE)).ok().and_then(|text| text.strip_suffix('\n')?.parse().ok());
        let bytes = known.unwrap_or_else(|| {
            let bytes = bytes_on_disk(&folder);
            let _ = fs::write(folder.join(SIZE), format!("{bytes}\n"));
            let _ = File::open(&folder).and_then(|folder| folder.set_modified(used));
            bytes
        });
        let name = |path: &Path| Some(path.file_name()?.to_str()?.to_owned());
        Some(Cached { repository: name(folder.parent()?)?, key: name(&folder)?, bytes, used, folder })
    };
    entries(&root(dirs))
        .flat_map(|repository| entries(&repository.path()))
        .filter_map(|entry| describe(entry.path()))
        .collect()
}

impl Cached {
    pub fn notes<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(self.folder.join(NOTES)).ok()?).ok()
    }

    /// See [`super::Layers::side_file`].
    pub fn side_file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub(crate) fn identity(&self) -> Option<String> {
        super::identity(&self.folder.join(super::FILES))
    }

    /// Moves the layer away atomically, unless it is held or being rebuilt.
    pub fn evict(&self, into: &TempFolder) -> Result<bool, Error> {
        let making = File::create(self.folder.with_file_name(format!("{}.lock", self.key))).doing("create a lock")?;
        if making.try_lock().is_err() {
            return Ok(false);
        }
        let notes = File::open(self.folder.join(NOTES));
        if notes.as_ref().is_ok_and(|notes| notes.try_lock().is_err()) {
            return Ok(false);
        }
        match fs::rename(&self.folder, into.path().join(format!("{}-{}", self.repository, self.key))) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(true),
            moved => moved.map(|()| true).doing("evict a layer"),
        }
    }
}
