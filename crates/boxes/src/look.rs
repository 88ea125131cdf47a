//! Reads a box's files from its layers. The box is not started, so none of the project's code runs.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use proofbox_report::units::show_size;
use proofbox_sandbox::layer::{Kind, View, hold};
use proofbox_sandbox::{HOME, WORK};
use proofbox_store::Error;

use crate::handle::Boxes;

#[derive(Debug)]
pub enum BoxEntry {
    File(Vec<u8>),
    /// The folder's entries. The names of subfolders end with a slash.
    Folder(Vec<String>),
    Link(PathBuf),
}

/// Where a path of the box lies in its layers.
fn in_layers(path: &Path) -> Option<PathBuf> {
    let whole = path.strip_prefix("~").map_or_else(|_| Path::new(WORK).join(path), |rest| Path::new(HOME).join(rest));
    let below = |(top, folder): (&str, &str)| Some(Path::new(folder).join(whole.strip_prefix(top).ok()?));
    let inner = [(WORK, "work"), (HOME, "home")].into_iter().find_map(below)?;
    inner.components().all(|part| matches!(part, Component::Normal(_))).then(|| inner.components().collect())
}

fn read(layers: &[PathBuf], path: &Path, max: u64) -> io::Result<Option<BoxEntry>> {
    let view = View::of(layers)?;
    let found = view.at(path, |name, entry| match entry.node.kind {
        Kind::File if entry.node.size <= max => {
            let mut bytes = Vec::new();
            entry.folder.file(name)?.take(max).read_to_end(&mut bytes).map(|_| BoxEntry::File(bytes))
        }
        Kind::File => Err(io::Error::other(format!("it has more than {}", show_size(max)))),
        Kind::Link => entry.folder.link(name).map(BoxEntry::Link),
        Kind::Folder => Ok(BoxEntry::Folder(Vec::new())),
        _ => Err(io::Error::other("it is no plain file")),
    })?;
    let Some(Ok(BoxEntry::Folder(_))) = found else { return found.transpose() };
    let folder = path.iter().try_fold(view, |view, name| view.enter(name))?;
    let names = folder.entries()?.into_iter().map(|(name, entry)| {
        format!("{}{}", name.to_string_lossy(), if entry.node.kind == Kind::Folder { "/" } else { "" })
    });
    Ok(Some(BoxEntry::Folder(names.collect())))
}

impl Boxes<'_> {
    /// `path` is relative to the repository's root in the box. No link is followed.
    pub fn look(&self, name: &str, path: &Path, max: u64) -> Result<BoxEntry, Error> {
        let (box_store, client, stored) = self.find(name)?;
        let wrong = |why: &str| Error::Input(format!("cannot read {} in {name}: {why}; use a command", path.display()));
        let inner = in_layers(path).ok_or_else(|| wrong(&format!("it has `..`, or lies outside {WORK} and {HOME}")))?;
        if !stored.config.base_layers.has_layers(self.store)? {
            return Err(wrong("the box must first be set up again"));
        } else if !client.is_held() {
            client.settle(false)?;
        }
        let layers = [box_store.layers(&stored), stored.config.base_layers.layers(self.store)?].concat();
        let _reading = layers.first().map(|top| hold(top)).transpose()?;
        read(&layers, &inner, max).map_err(|cause| wrong(&cause.to_string()))?.ok_or_else(|| {
            Error::Missing(format!("{name} has no {}, or only behind a link; list the folder above it", path.display()))
        })
    }
}
