//! A stack of layers as overlayfs would show it, read without mounting anything.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use super::folder::{Folder, Kind, MAX_DEPTH, Node};

/// One folder of the stack.
#[derive(Debug, Default)]
pub struct View {
    /// This folder in each layer that has it, with the layer's index from the top.
    folders: Vec<(usize, Folder)>,
    depth: usize,
}

pub struct Entry<'a> {
    pub node: Node,
    /// The index from the top of the topmost layer that has the entry, and that layer's folder.
    pub layer: usize,
    pub folder: &'a Folder,
}

impl View {
    /// Topmost first.
    pub fn of(layers: &[PathBuf]) -> io::Result<Self> {
        let folders = layers.iter().map(|layer| Folder::open(layer)).collect::<io::Result<Vec<_>>>()?;
        Ok(Self { folders: folders.into_iter().enumerate().collect(), depth: 0 })
    }

    pub fn entries(&self) -> io::Result<BTreeMap<OsString, Entry<'_>>> {
        let mut entries = BTreeMap::new();
        for (layer, folder) in &self.folders {
            for name in folder.names()? {
                if !entries.contains_key(&name)
                    && let Some(node) = folder.node(&name)?
                {
                    entries.insert(name, Entry { node, layer: *layer, folder });
                }
            }
        }
        entries.retain(|_, entry| entry.node.kind != Kind::Deleted);
        Ok(entries)
    }

    pub fn entry(&self, name: &OsStr) -> io::Result<Option<Entry<'_>>> {
        for (layer, folder) in &self.folders {
            if let Some(node) = folder.node(name)? {
                return Ok((node.kind != Kind::Deleted).then_some(Entry { node, layer: *layer, folder }));
            }
        }
        Ok(None)
    }

    /// Empty if there is no such folder.
    pub fn enter(&self, name: &OsStr) -> io::Result<Self> {
        let mut inner = Self { folders: Vec::new(), depth: self.depth + 1 };
        for (layer, folder) in &self.folders {
            match folder.node(name)?.map(|node| node.kind) {
                None => continue,
                Some(Kind::Folder) if self.depth >= MAX_DEPTH => {
                    return Err(io::Error::other("folders are nested too deeply"));
                }
                Some(Kind::Folder) => inner.folders.push((*layer, folder.enter(name)?)),
                Some(_) => break,
            }
            if inner.folders.last().is_some_and(|(_, folder)| folder.is_opaque()) {
                break;
            }
        }
        Ok(inner)
    }

    /// Applies `look` to the entry at this path, if there is one.
    pub fn at<T>(&self, path: &Path, look: impl FnOnce(&OsStr, Entry<'_>) -> T) -> io::Result<Option<T>> {
        let mut parts = path.iter();
        match (parts.next(), parts.as_path()) {
            (None, _) => Ok(None),
            (Some(name), rest) if rest.as_os_str().is_empty() => Ok(self.entry(name)?.map(|entry| look(name, entry))),
            (Some(name), rest) => self.enter(name)?.at(rest, look),
        }
    }

    pub fn has(&self, path: &Path) -> io::Result<bool> {
        Ok(self.at(path, |_, _| ())?.is_some())
    }
}
