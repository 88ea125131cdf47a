//! Stores the boxes of one repository.
//!
//! A box is a list of layers from a shared pool, of which only the top one is ever written. A snapshot, a reset and a
//! fork each replace one small file atomically. Layers that no list names are garbage-collected.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::layer::items::Writer;
use crate::layer::{Draft, Folder};
use crate::{Context, Dirs, Error, remove_tree};

const VERSION: u32 = 1;
const FILE: &str = "box.json";
/// Bounds the stack of layers, because every file lookup walks all of it.
const MAX_LAYERS: usize = 48;
/// The kernel writes a file back within about half a minute.
const WRITTEN_BACK_AFTER: Duration = Duration::from_secs(300);

/// `T` is the box's configuration.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stored<T> {
    version: u32,
    pub name: String,
    /// RFC 3339, in UTC.
    pub created: String,
    /// Topmost first. Writes go to the first layer.
    layers: Vec<String>,
    /// Oldest first. The first snapshot is the box's initial state.
    pub snapshots: Vec<Snapshot>,
    #[serde(rename = "about")]
    pub config: T,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub name: String,
    pub created: String,
    layers: Vec<String>,
}

/// Holds a lock, so that no other process changes the repository's boxes meanwhile.
pub struct BoxStore {
    root: PathBuf,
    lock: File,
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

impl BoxStore {
    pub const START: &str = "start";

    fn unlocked(dirs: &Dirs, repository: &str) -> Result<Self, Error> {
        let root = Dirs::make(dirs.data.join("boxes").join(repository))?;
        Ok(Self { lock: File::create(root.join(".lock")).doing("create a lock")?, root })
    }

    pub fn lock(dirs: &Dirs, repository: &str) -> Result<Self, Error> {
        let box_store = Self::unlocked(dirs, repository)?;
        box_store.lock.lock().doing("take a lock")?;
        Ok(box_store)
    }

    pub fn lock_if_free(dirs: &Dirs, repository: &str) -> Result<Option<Self>, Error> {
        Ok(Some(Self::unlocked(dirs, repository)?).filter(|box_store| box_store.lock.try_lock().is_ok()))
    }

    /// The repositories that have ever had a box.
    pub fn repositories(dirs: &Dirs) -> Vec<String> {
        let names = Folder::open(&dirs.data.join("boxes")).and_then(|all| all.names()).unwrap_or_default();
        names.into_iter().filter_map(|name| name.into_string().ok()).collect()
    }

    /// Box names are restricted because they become folder names, on file systems that may ignore case.
    pub fn is_name(name: &str) -> bool {
        let plain = name.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || b"._-".contains(&c));
        plain && (1..=64).contains(&name.len()) && !name.starts_with(['.', '-'])
    }

    /// The folder that holds a box's socket and log.
    pub fn folder(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn names(&self) -> Vec<String> {
        let names = Folder::open(&self.root).and_then(|root| root.names()).unwrap_or_default();
        names.into_iter().filter_map(|name| name.into_string().ok()).filter(|name| self.has(name)).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        Self::is_name(name) && self.folder(name).join(FILE).exists()
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Stored<T>, Error> {
        let file = self.folder(name).join(FILE);
        let damaged = |cause: serde_json::Error| {
            Error::new(format!("{} is damaged: {cause}", file.display()), "restore it, or remove the box")
        };
        let json: serde_json::Value = serde_json::from_slice(&fs::read(&file).doing("read a box")?).map_err(damaged)?;
        if json["version"].as_u64().is_some_and(|version| version > VERSION.into()) {
            return Err(Error::new(format!("the box {name} was made by a newer proofbox"), "upgrade this one"));
        }
        serde_json::from_value(json).map_err(damaged)
    }

    pub fn write<T: Serialize>(&self, stored: &Stored<T>) -> Result<(), Error> {
        let folder = Dirs::make(self.folder(&stored.name))?;
        let json = serde_json::to_vec_pretty(stored).doing("store a box")?;
        proofbox_disk::replace(&folder.join(FILE), &json)
            .and_then(|()| proofbox_disk::sync(&[folder]))
            .doing("store a box")
    }

    fn pool(&self) -> PathBuf {
        self.root.join(".layers")
    }

    /// A box's own layers, topmost first. Writes go to the first layer.
    pub fn layers<T>(&self, stored: &Stored<T>) -> Vec<PathBuf> {
        stored.layers.iter().map(|id| self.pool().join(id)).collect()
    }

    /// Merges the layers `of`, lowest first, into a new layer.
    fn layer(&self, of: &[PathBuf], below: &[PathBuf]) -> Result<String, Error> {
        let made = tempfile::Builder::new()
            .prefix("")
            .rand_bytes(12)
            .tempdir_in(Dirs::make(self.pool())?)
            .doing("start a layer")?
            .keep();
        let writer = Writer::new(&made, below).doing("start a layer")?;
        of.iter().try_for_each(|layer| writer.apply(layer)).doing("copy the box's files")?;
        crate::layer::sync(&made, SystemTime::UNIX_EPOCH)?;
        Ok(made.file_name().unwrap_or_default().to_string_lossy().into_owned())
    }

    /// Stores a new box, with `first` on top of the `warm` layers.
    pub fn create<T: Serialize>(
        &self,
        name: &str,
        first: &Draft,
        warm: &[PathBuf],
        config: T,
    ) -> Result<Stored<T>, Error> {
        self.create_on(name, vec![self.layer(&[first.files()], warm)?], config)
    }

    fn create_on<T: Serialize>(&self, name: &str, below: Vec<String>, config: T) -> Result<Stored<T>, Error> {
        let layers = [vec![self.layer(&[], &[])?], below.clone()].concat();
        let snapshots = vec![Snapshot { name: Self::START.into(), created: now(), layers: below }];
        let stored = Stored { version: VERSION, name: name.into(), created: now(), layers, snapshots, config };
        self.write(&stored).map(|()| stored)
    }

    /// Returns immutable layers with the box's current files. A `running` box keeps its top layer, so that layer is
    /// copied; a stopped box gets a new one. The caller must store the box afterwards.
    fn freeze<T>(&self, stored: &mut Stored<T>, running: bool, warm: &[PathBuf]) -> Result<Vec<String>, Error> {
        let own = self.layers(stored);
        let Some((top, below)) = own.split_first() else { return Ok(Vec::new()) };
        let _reading = crate::layer::hold(top)?;
        let frozen = if is_empty(top) {
            return Ok(stored.layers[1..].to_vec());
        } else if own.len() >= MAX_LAYERS {
            vec![self.layer(&own.iter().rev().cloned().collect::<Vec<_>>(), warm)?]
        } else if running {
            [&[self.layer(std::slice::from_ref(top), &[below, warm].concat())?], &stored.layers[1..]].concat()
        } else {
            // A box that was killed has not synced its last writes.
            crate::layer::sync(top, SystemTime::now() - WRITTEN_BACK_AFTER)?;
            stored.layers.clone()
        };
        if !running {
            stored.layers = [vec![self.layer(&[], &[])?], frozen.clone()].concat();
        }
        Ok(frozen)
    }

    /// Replaces any snapshot of that name.
    pub fn snapshot<T: Serialize>(
        &self,
        stored: &mut Stored<T>,
        name: &str,
        running: bool,
        warm: &[PathBuf],
    ) -> Result<(), Error> {
        let layers = self.freeze(stored, running, warm)?;
        stored.snapshots.retain(|snapshot| snapshot.name != name);
        stored.snapshots.push(Snapshot { name: name.into(), created: now(), layers });
        self.write(stored)
    }

    /// Makes a new box from a snapshot, or else from the current files.
    pub fn fork<T: Serialize + Clone>(
        &self,
        stored: &mut Stored<T>,
        from: Option<&Snapshot>,
        name: &str,
        running: bool,
        warm: &[PathBuf],
    ) -> Result<Stored<T>, Error> {
        let layers = from.map_or_else(|| self.freeze(stored, running, warm), |snapshot| Ok(snapshot.layers.clone()))?;
        self.write(stored)?;
        self.create_on(name, layers, stored.config.clone())
    }

    /// The box must not be running.
    pub fn reset<T: Serialize>(&self, stored: &mut Stored<T>, to: &Snapshot) -> Result<(), Error> {
        stored.layers = [vec![self.layer(&[], &[])?], to.layers.clone()].concat();
        self.write(stored)
    }

    /// The box must not be running.
    pub fn remove(&self, name: &str) -> Result<(), Error> {
        remove_tree(&self.folder(name)).doing("remove a box")
    }

    /// Removes the layers that no box needs. Does nothing if a box cannot be read, since that box might need any layer.
    pub fn sweep(&self) {
        let boxes: Result<Vec<Stored<serde::de::IgnoredAny>>, _> =
            self.names().iter().map(|name| self.read(name)).collect();
        let (Ok(boxes), Ok(pool)) = (boxes, Folder::open(&self.pool())) else { return };
        let lists = boxes
            .iter()
            .flat_map(|stored| stored.snapshots.iter().map(|snapshot| &snapshot.layers).chain([&stored.layers]));
        let needed: BTreeSet<&str> = lists.flatten().map(String::as_str).collect();
        for id in pool.names().unwrap_or_default().iter().filter(|id| id.to_str().is_none_or(|id| !needed.contains(id)))
        {
            let _ = pool.remove(id);
        }
    }
}

fn is_empty(layer: &Path) -> bool {
    fs::read_dir(layer).is_ok_and(|mut entries| entries.next().is_none())
}
