//! The git objects that a sandbox sees of its base: all that the base reaches, and nothing else of the repository.
//!
//! They are two cached layers. The *old* one is packed once, for a commit far enough back that later bases descend from
//! it too. The *recent* one has the rest: it links the packs of the nearest ancestor's, and adds one. So only the first
//! check of a repository takes time in proportion to its history.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use proofbox_ecosystems::mounts;
use proofbox_git::OBJECT_FOLDERS;
use proofbox_report::Oid;
use proofbox_sandbox::layer::{Draft, Layers};
use proofbox_sandbox::{Context, MountKind, ReadOnlyMount};
use proofbox_store::{Error, Progress, Store, digest};
use serde::{Deserialize, Serialize};

use crate::tools::install_tools;

/// The distance, in first parents, from the first base back to the old layer's commit.
const RECENT_COMMITS: usize = 100;
const ANCESTORS_SEARCHED: usize = 500;
/// git opens every pack on start-up, so at this many files the recent packs are merged into one.
const MAX_PACK_FILES: usize = 48;
const OBJECTS: &str = "objects";

#[derive(Clone, Serialize, Deserialize)]
struct Notes {
    /// The layer's own key, followed for a recent layer by the old layer's key.
    keys: Vec<String>,
    /// This layer and the one below hold every object that this commit reaches.
    tip: Oid,
    /// The sandboxes' base commit. `tip` is this commit or one on top of it.
    base: Oid,
}

/// The history of one base. Its layers are made on first use, and held from then on.
pub struct GitHistory<'a> {
    store: &'a Store,
    /// Not a `Cache`: trimming that last would evict the layers that the check has just let go of.
    layers: Layers,
    base: Oid,
    /// The tree of the sandbox's HEAD, if that is not the base's.
    tree: Option<Oid>,
    shown: Mutex<Option<Vec<ReadOnlyMount>>>,
}

impl<'a> GitHistory<'a> {
    pub fn of(store: &'a Store, base: &Oid, tree: Option<Oid>) -> Result<Self, Error> {
        Ok(Self {
            store,
            layers: Layers::open(&store.dirs, &store.key)?,
            base: base.clone(),
            tree,
            shown: Mutex::default(),
        })
    }

    /// The folders that proofbox mounts into every layered sandbox: this history, and the tools.
    pub fn with_tools(&self, progress: &dyn Progress) -> Result<Vec<ReadOnlyMount>, Error> {
        let source = install_tools(&self.store.dirs)?;
        let tools = ReadOnlyMount { source, target: mounts::TOOLS.into(), kind: MountKind::Scripts };
        Ok([self.shown(progress)?, vec![tools]].concat())
    }

    fn shown(&self, progress: &dyn Progress) -> Result<Vec<ReadOnlyMount>, Error> {
        let (git, mut shown) = (&self.store.git, self.shown.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(known) = &*shown {
            return Ok(known.clone());
        }
        // With submodules, HEAD is a commit on top of the base, and has their files.
        let tree = self.tree.clone().map_or_else(|| git.flat_tree_of(&self.base), Ok)?;
        let keys = self.recent(&git.head_for(&self.base, &tree)?, progress)?.keys;
        let folders = keys.iter().rev().zip(OBJECT_FOLDERS).zip([MountKind::SharedData, MountKind::Data]);
        let folders = folders.map(|((key, target), kind)| ReadOnlyMount {
            source: self.objects(key),
            target: target.into(),
            kind,
        });
        Ok(shown.insert(folders.collect()).clone())
    }

    /// The prefix of a layer's key. It changes when a shallow clone is deepened.
    fn family(&self, part: &str) -> String {
        format!("history-{part}-{}-", digest::short(&self.store.git.shallow_boundary()))
    }

    fn objects(&self, key: &str) -> PathBuf {
        self.layers.files(key).join(OBJECTS)
    }

    fn usable(&self, key: &str) -> Option<Notes> {
        let notes = self.layers.get::<Notes>(key)?.notes;
        notes.keys.iter().all(|key| self.layers.hold_if_sound(key)).then_some(notes)
    }

    /// Gets or makes a layer. `fill` writes packs into an object folder, and returns the key of the layer below, if
    /// any.
    fn layer(
        &self,
        part: &str,
        tip: &Oid,
        fill: impl FnOnce(&Path) -> Result<Option<String>, Error>,
    ) -> Result<Notes, Error> {
        let key = format!("{}{tip}", self.family(part));
        if let Some(notes) = self.usable(&key) {
            return Ok(notes);
        }
        let _lock = self.layers.lock(&key)?;
        if let Some(notes) = self.usable(&key) {
            return Ok(notes);
        }
        let draft = Draft::new(&self.store.dirs)?;
        let keys = [key.clone()].into_iter().chain(fill(&draft.files().join(OBJECTS))?).collect();
        Ok(self.layers.publish(&key, draft, Notes { keys, tip: tip.clone(), base: self.base.clone() })?.notes)
    }

    fn recent(&self, tip: &Oid, progress: &dyn Progress) -> Result<Notes, Error> {
        self.layer("recent", tip, |objects| {
            let nearest =
                if *tip == self.base { self.nearest_recent()? } else { Some(self.recent(&self.base, progress)?) };
            let packs = |notes: &Notes| {
                let files = fs::read_dir(self.objects(&notes.keys[0]).join("pack"))?;
                files.map(|file| Ok(file?.path())).collect::<std::io::Result<Vec<_>>>()
            };
            let inherited = nearest.map(|notes| packs(&notes).map(|files| (notes, files))).transpose();
            let (below, files) = match inherited.doing("read the cached history")? {
                Some((notes, files)) if files.len() < MAX_PACK_FILES => (notes, files),
                _ => (self.old(progress)?, Vec::new()),
            };
            self.store.git.pack_history(tip, Some(&below.tip), objects)?;
            let link =
                |file: &PathBuf| fs::hard_link(file, objects.join("pack").join(file.file_name().unwrap_or_default()));
            files.iter().try_for_each(link).doing("link the cached history")?;
            Ok(below.keys.last().cloned())
        })
    }

    fn nearest_recent(&self) -> Result<Option<Notes>, Error> {
        let (family, ancestors) = (self.family("recent"), self.store.git.history(&self.base, ANCESTORS_SEARCHED)?);
        Ok(ancestors.iter().skip(1).find_map(|ancestor| self.usable(&format!("{family}{ancestor}"))))
    }

    fn old(&self, progress: &dyn Progress) -> Result<Notes, Error> {
        let git = &self.store.git;
        for known in self.layers.all::<Notes>(&self.family("old")) {
            if let Some(notes) =
                git.is_ancestor(&known.notes.tip, &self.base)?.then(|| self.usable(&known.key)).flatten()
            {
                return Ok(notes);
            }
        }
        let tip = git.ancestor(&self.base, RECENT_COMMITS)?;
        progress.step("copying the base's history, once for this repository");
        self.layer("old", &tip, |objects| Ok(git.pack_history(&tip, None, objects).map(|()| None)?))
    }
}
