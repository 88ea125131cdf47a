//! Immutable, cached file trees. A layer has a `work` and a `home` folder, and is either whole or a difference to
//! the layers below it, in overlayfs's own form.

pub(crate) mod archive;
#[cfg(target_os = "linux")]
pub(crate) mod bytecode;
mod draft;
mod folder;
pub(crate) mod items;
pub(crate) mod listing;
mod seal;
mod sync;
mod trim;
mod view;
#[cfg_attr(not(target_os = "linux"), path = "no_watch.rs")]
mod watch;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::layer::draft::FILES;
use crate::{Context, Dirs, Error, locked, remove_tree};

pub use draft::Draft;
pub use folder::{Folder, Kind, Node};
pub use sync::sync;
pub use trim::{Cached, cached};
pub use view::{Entry, View};
pub use watch::ReadWatch;

/// Part of the cache folder's name, so that a new format starts a new cache.
const FORMAT: u32 = 1;
const NOTES: &str = "notes.json";
const SEAL: &str = "seal";

/// Locks a box's top layer until the returned file is closed. Back ends take this lock to copy files into the layer.
pub fn hold(top: &Path) -> Result<File, Error> {
    File::open(top).and_then(|folder| folder.lock().map(|()| folder)).doing("take a lock")
}

/// If `files` belongs to a cached layer: an id that differs from that of any earlier layer at the same path.
pub(crate) fn identity(files: &Path) -> Option<String> {
    let published = files.parent()?.join(NOTES).metadata().ok()?.modified().ok()?;
    Some(format!("{files:?} {published:?}"))
}

fn is_sealed(folder: &Path) -> bool {
    fs::read(folder.join(SEAL)).is_ok_and(|stored| stored == seal::of(&folder.join(FILES)))
}

fn root(dirs: &Dirs) -> PathBuf {
    dirs.cache.join(format!("layers-{FORMAT}"))
}

/// The layers of one repository. A layer that this value has returned is not evicted until the value is dropped.
#[derive(Debug)]
pub struct Layers {
    root: PathBuf,
    /// The notes file of each held layer, with a shared lock on it.
    held: Mutex<BTreeMap<String, File>>,
    has_grown: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Sound,
    /// The layer's files differ from those that were stored.
    Damaged,
    /// Another process has found the layer damaged.
    Withdrawn,
}

/// A finished layer, with the metadata that was stored with it.
#[derive(Clone, Debug)]
pub struct Layer<T> {
    pub key: String,
    pub files: PathBuf,
    pub notes: T,
}

impl Layers {
    pub fn open(dirs: &Dirs, repository: &str) -> Result<Self, Error> {
        Ok(Self { root: Dirs::make(root(dirs).join(repository))?, held: Mutex::default(), has_grown: false.into() })
    }

    /// Marks a layer as used, and keeps it from being evicted. False if the layer does not exist.
    pub fn hold(&self, key: &str) -> bool {
        let folder = self.root.join(key);
        let take = || {
            let notes = File::open(folder.join(NOTES))?;
            notes.lock_shared()?;
            // The layer may have been evicted while this waited for the lock.
            let is_there = notes.metadata()?.ino() == folder.join(NOTES).metadata()?.ino();
            File::open(&folder)?.set_modified(SystemTime::now())?;
            let is_usable = is_there && folder.join(FILES).is_dir();
            if is_usable {
                locked(&self.held).entry(key.into()).or_insert(notes);
            }
            std::io::Result::Ok(is_usable)
        };
        take().unwrap_or(false)
    }

    /// Like [`Layers::hold`], but also false if the layer's files differ from those that were stored.
    pub fn hold_if_sound(&self, key: &str) -> bool {
        self.hold(key) && is_sealed(&self.root.join(key))
    }

    pub fn has_grown(&self) -> bool {
        self.has_grown.load(Ordering::Relaxed)
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<Layer<T>> {
        self.hold(key).then(|| self.read(key))?
    }

    fn read<T: DeserializeOwned>(&self, key: &str) -> Option<Layer<T>> {
        let folder = self.root.join(key);
        let notes = serde_json::from_slice(&fs::read(folder.join(NOTES)).ok()?).ok()?;
        Some(Layer { key: key.to_owned(), files: folder.join(FILES), notes }).filter(|layer| layer.files.is_dir())
    }

    pub fn files(&self, key: &str) -> PathBuf {
        self.root.join(key).join(FILES)
    }

    /// Every layer whose key starts with `prefix`. They are not protected from eviction.
    pub fn all<T: DeserializeOwned>(&self, prefix: &str) -> Vec<Layer<T>> {
        let names = fs::read_dir(&self.root)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        names.filter(|name| name.starts_with(prefix)).filter_map(|name| self.read(&name)).collect()
    }

    /// Waits until no other check is making this layer. The lock ends with the file, or with the process.
    pub fn lock(&self, key: &str) -> Result<File, Error> {
        let file = File::create(self.root.join(format!("{key}.lock"))).doing("create a lock")?;
        file.lock().doing("take a lock")?;
        Ok(file)
    }

    /// Publishes a draft atomically. The caller must hold the key's lock.
    pub fn publish<T: Serialize>(&self, key: &str, draft: Draft, notes: T) -> Result<Layer<T>, Error> {
        let folder = self.root.join(key);
        let json = serde_json::to_vec(&notes).doing("describe a layer")?;
        fs::write(draft.folder().join(NOTES), json).doing("describe a layer")?;
        fs::write(draft.folder().join(SEAL), seal::of(&draft.files())).doing("describe a layer")?;
        let held = File::open(draft.folder().join(NOTES)).and_then(|notes| notes.lock_shared().map(|()| notes));
        locked(&self.held).insert(key.into(), held.doing("take a lock")?);
        remove_tree(&folder).doing("remove a damaged layer")?;
        fs::rename(draft.folder(), &folder).doing("store a layer")?;
        self.has_grown.store(true, Ordering::Relaxed);
        Ok(Layer { key: key.to_owned(), files: folder.join(FILES), notes })
    }

    /// The condition of each held layer. This takes time in proportion to the number of files.
    pub fn examine(&self) -> Vec<(String, Condition)> {
        let condition = |folder: PathBuf, notes: &File| {
            let inode = |found: std::io::Result<fs::Metadata>| found.ok().map(|found| found.ino());
            match (inode(notes.metadata()) == inode(folder.join(NOTES).metadata()), is_sealed(&folder)) {
                (false, _) => Condition::Withdrawn,
                (true, false) => Condition::Damaged,
                (true, true) => Condition::Sound,
            }
        };
        locked(&self.held).iter().map(|(key, notes)| (key.clone(), condition(self.root.join(key), notes))).collect()
    }

    /// Makes a layer unavailable. Its files stay until it is rebuilt or evicted.
    pub fn withdraw(&self, key: &str) {
        let _ = fs::remove_file(self.root.join(key).join(NOTES));
    }

    /// A path for results observed on a layer. The file is removed with the layer.
    pub fn side_file(&self, key: &str, name: &str) -> PathBuf {
        self.root.join(key).join(name)
    }
}
