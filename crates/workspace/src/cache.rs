//! Keeps the cached layers intact, and within a size budget.

use std::collections::BTreeMap;

use proofbox_report::Oid;
use proofbox_sandbox::boxes::BoxStore;
use proofbox_sandbox::layer::{self, Cached, Condition, Layer, Layers};
use proofbox_sandbox::{Dirs, TempFolder};
use proofbox_store::{Error, Store};
use serde::{Deserialize, Serialize};

/// A repository's layers, for one operation. If the operation adds any, the cache is trimmed on drop.
pub struct Cache<'a> {
    store: &'a Store,
    layers: Layers,
}

impl<'a> Cache<'a> {
    pub fn open(store: &'a Store) -> Result<Self, Error> {
        Ok(Self { store, layers: Layers::open(&store.dirs, &store.key)? })
    }

    /// Withdraws each damaged layer in use, and the layers built on it. Returns whether any layer in use was unsound.
    pub fn withdraw_damaged(&self) -> bool {
        let held = self.layers.examine();
        if held.iter().all(|(_, condition)| *condition == Condition::Sound) {
            return false;
        }
        let is = |key: &String, condition: Condition| held.contains(&(key.clone(), condition));
        for Layer { key, notes, .. } in self.layers.all::<Stack>("") {
            // A layer that is not held here may be built on the withdrawn layer's replacement, so it stays.
            let is_unsound = |below: &String| {
                is(below, Condition::Damaged) || (is(below, Condition::Withdrawn) && is(&key, Condition::Sound))
            };
            if notes.keys.iter().any(is_unsound) {
                self.layers.withdraw(&key);
            }
        }
        held.iter().filter(|(key, _)| is(key, Condition::Damaged)).for_each(|(key, _)| self.layers.withdraw(key));
        true
    }
}

impl std::ops::Deref for Cache<'_> {
    type Target = Layers;

    fn deref(&self) -> &Layers {
        &self.layers
    }
}

impl Drop for Cache<'_> {
    /// This operation's layers are still held, so they stay. Errors are ignored, so that the verdict is still
    /// delivered.
    fn drop(&mut self) {
        if self.layers.has_grown() {
            let _ = collect(&self.store.dirs, self.store.operator.cache, false);
        }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub evicted: usize,
    pub freed_bytes: u64,
    pub kept_bytes: u64,
}

/// The field of a layer's notes that lists its own key and the keys of the layers below.
#[derive(Default, Deserialize)]
struct Stack {
    keys: Vec<String>,
}

/// The field of a layer's notes that only layers of git history have.
#[derive(Deserialize)]
struct History {
    base: Oid,
}

/// The part of a box's stored configuration that says which cached layers it needs.
#[derive(Deserialize)]
struct BoxNeeds {
    base: Oid,
    #[serde(rename = "ground")]
    layers: Stack,
}

/// A box that cannot be read may need any layer.
fn is_needed_by_boxes(box_store: &BoxStore, layer: &Cached) -> bool {
    let history_of = layer.notes::<History>().map(|history| history.base);
    let needs = |needs: BoxNeeds| needs.layers.keys.contains(&layer.key) || history_of == Some(needs.base);
    box_store.names().iter().any(|name| box_store.read::<BoxNeeds>(name).map_or(true, |stored| needs(stored.config)))
}

/// Evicts the least recently used layers, except those that a box, a running check or another layer needs. Unless
/// `waits` is set, another process deletes the files.
pub fn collect(dirs: &Dirs, budget: u64, waits: bool) -> Result<Collected, Error> {
    let mut all = layer::cached(dirs);
    let mut done = Collected { kept_bytes: all.iter().map(|layer| layer.bytes).sum(), ..Collected::default() };
    if done.kept_bytes <= budget {
        return Ok(done);
    }
    all.sort_by_key(|layer| layer.used);
    let below = |layer: &Cached| {
        let keys = layer.notes::<Stack>().unwrap_or_default().keys.into_iter().filter(|key| *key != layer.key);
        keys.map(|key| (layer.repository.clone(), key)).collect::<Vec<_>>()
    };
    let mut left: Vec<_> = all.iter().map(|layer| (layer, below(layer))).collect();
    let mut load = BTreeMap::<_, usize>::new();
    left.iter().flat_map(|(_, below)| below).for_each(|name| *load.entry(name.clone()).or_default() += 1);

    let mut bin = TempFolder::new(dirs)?;
    if !waits {
        bin.may_be_large();
    }
    while done.kept_bytes > budget {
        let is_free = |layer: &Cached| load.get(&(layer.repository.clone(), layer.key.clone())).is_none_or(|n| *n == 0);
        let Some(oldest) = left.iter().position(|(layer, _)| is_free(layer)) else { break };
        let (layer, below) = left.remove(oldest);
        // Do not wait for the lock: the caller may hold it while rebuilding a box's layers.
        let box_store = BoxStore::lock_if_free(dirs, &layer.repository)?;
        if box_store.as_ref().is_some_and(|box_store| !is_needed_by_boxes(box_store, layer)) && layer.evict(&bin)? {
            below.into_iter().for_each(|name| *load.entry(name).or_default() -= 1);
            done.evicted += 1;
            done.freed_bytes += layer.bytes;
            done.kept_bytes -= layer.bytes;
        }
    }
    Ok(done)
}
