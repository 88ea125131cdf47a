//! One layer as a series of items, and the writer that puts such items on top of a folder.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use super::View;
use super::folder::{Folder, Kind, MAX_DEPTH, Node};

const ASIDE: &str = ".proofbox-arriving";

pub(crate) enum Item<'a> {
    Folder {
        mode: u32,
    },
    File {
        mode: u32,
        modified: SystemTime,
        size: u64,
        contents: &'a mut dyn Read,
    },
    Link(&'a Path),
    /// A hard link to an earlier file.
    HardLink(&'a Path),
    Gone,
}

/// Calls `visit` with each entry's path, its folder and its node; a folder comes before what is in it.
pub(crate) fn walk(root: &Path, visit: &mut dyn FnMut(&Path, &Folder, Node) -> io::Result<()>) -> io::Result<()> {
    fn within(
        folder: &Folder,
        at: &Path,
        visit: &mut dyn FnMut(&Path, &Folder, Node) -> io::Result<()>,
    ) -> io::Result<()> {
        for name in folder.names()? {
            let (path, Some(node)) = (at.join(&name), folder.node(&name)?) else { continue };
            let inner = visit(&path, folder, node).and_then(|()| match node.kind {
                Kind::Folder if at.iter().count() >= MAX_DEPTH => {
                    Err(io::Error::other("folders are nested too deeply"))
                }
                Kind::Folder => folder.enter(&name).map(Some),
                _ => Ok(None),
            });
            match inner {
                // A running box has removed the entry meanwhile.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => return Err(io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))),
                Ok(inner) => inner.map_or(Ok(()), |inner| within(&inner, &path, visit))?,
            }
        }
        Ok(())
    }
    within(&Folder::open(root)?, Path::new(""), visit)
}

/// Whether the entry takes the place of all that the layers below have at its path.
pub(crate) fn replaces(path: &Path, folder: &Folder, node: Node) -> io::Result<bool> {
    Ok(node.kind != Kind::Folder || folder.enter(name_of(path))?.is_opaque())
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

/// Converts one entry of a [`walk`] to an item. Sockets and the like count as deleted.
pub(crate) fn with_item(
    path: &Path,
    folder: &Folder,
    node: Node,
    take: impl FnOnce(Item<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let Node { mode, modified, size, .. } = node;
    match node.kind {
        Kind::Folder => take(Item::Folder { mode }),
        Kind::File => take(Item::File { mode, modified, size, contents: &mut folder.file(name_of(path))? }),
        Kind::Link => take(Item::Link(&folder.link(name_of(path))?)),
        Kind::Deleted | Kind::Other => take(Item::Gone),
    }
}

/// Writes items into a folder. It trusts neither the items nor the folder's existing contents.
pub(crate) struct Writer {
    root: Folder,
    /// A deleted path gets a whiteout if these layers have it. Without layers, the folder stays a plain folder.
    below: View,
    is_layer: bool,
    /// The folder belongs to a user, so a file must not replace a folder, nor a folder a file.
    pub keeps_entry_kinds: bool,
}

impl Writer {
    pub fn new(root: &Path, below: &[PathBuf]) -> io::Result<Self> {
        Ok(Self {
            root: Folder::open(root)?,
            below: View::of(below)?,
            is_layer: !below.is_empty(),
            keeps_entry_kinds: false,
        })
    }

    /// Applies a whole layer on top of the folder.
    pub fn apply(&self, layer: &Path) -> io::Result<()> {
        walk(layer, &mut |path, folder, node| {
            if node.kind == Kind::Folder && replaces(path, folder, node)? {
                self.put(path, Item::Gone)?;
            }
            with_item(path, folder, node, |item| self.put(path, item))
        })
    }

    fn folder(&self, parent: &Folder, name: &OsStr) -> io::Result<Folder> {
        let found = parent.node(name)?;
        if found.is_some_and(|node| node.kind == Kind::Folder) {
            return parent.enter(name);
        } else if self.keeps_entry_kinds && found.is_some_and(|node| node.kind != Kind::Link) {
            return Err(io::Error::other(format!("{} is a folder there, and none here", name.display())));
        }
        parent.remove(name)?;
        let folder = parent.make_folder(name)?;
        if found.is_some() && self.is_layer {
            folder.make_opaque()?;
        }
        Ok(folder)
    }

    /// The folder that holds the path, and whether the layers below show through to it.
    fn parent<'a>(&self, path: &'a Path) -> io::Result<(Folder, &'a OsStr, bool)> {
        let plain = path.components().all(|part| matches!(part, Component::Normal(_)));
        let Some(name) = path.file_name().filter(|_| plain && path.iter().count() <= MAX_DEPTH) else {
            return Err(io::Error::other(format!("{path:?} is no path below the folder")));
        };
        let (mut folder, mut shows_through) = (self.root.enter(".".as_ref())?, self.is_layer);
        for part in path.parent().into_iter().flatten() {
            folder = self.folder(&folder, part)?;
            shows_through = shows_through && !folder.is_opaque();
        }
        Ok((folder, name, shows_through))
    }

    pub fn put(&self, path: &Path, item: Item<'_>) -> io::Result<()> {
        let (parent, name, shows_through) = self.parent(path)?;
        // Replaces a file atomically, so that a kill leaves the old or the new version intact.
        let found = parent.node(name)?.map(|node| node.kind);
        let is_swapped = matches!(item, Item::File { .. }) && found.is_some_and(|kind| kind != Kind::Folder);
        if self.keeps_entry_kinds && found == Some(Kind::Folder) && !matches!(item, Item::Folder { .. }) {
            return Err(io::Error::other(format!("{} is a folder here, and none there", path.display())));
        } else if is_swapped {
            parent.remove(ASIDE.as_ref())?;
        } else if found.is_some() && !matches!(item, Item::Folder { .. }) {
            parent.remove(name)?;
        }
        match item {
            Item::Folder { mode } => self.folder(&parent, name)?.set_mode(mode),
            Item::File { mode, modified, contents, .. } => {
                let mut file = parent.create(if is_swapped { ASIDE.as_ref() } else { name }, mode)?;
                io::copy(contents, &mut file)?;
                // An output from a clock that runs ahead would seem newer than the next change's sources.
                file.set_modified(modified.min(SystemTime::now()))?;
                if is_swapped { parent.rename(ASIDE.as_ref(), name) } else { Ok(()) }
            }
            Item::Link(to) => parent.make_link(name, to),
            Item::HardLink(first) => {
                self.parent(first).and_then(|(folder, first, _)| parent.make_hard_link(name, (&folder, first)))
            }
            // overlayfs lists a whiteout that hides nothing as if it were a file.
            Item::Gone if shows_through && self.below.has(path)? => parent.mark_deleted(name),
            Item::Gone => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn file(writer: &Writer, path: &str) -> io::Result<()> {
        writer.put(
            path.as_ref(),
            Item::File { mode: 0o644, modified: SystemTime::now(), size: 1, contents: &mut &b"x"[..] },
        )
    }

    #[test]
    fn nothing_is_written_outside() {
        let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(outside.path().join("kept"), "kept").unwrap();
        let writer = Writer::new(root.path(), &[]).unwrap();
        for link in ["a", "b", "c"] {
            writer.put(link.as_ref(), Item::Link(outside.path())).unwrap();
        }
        file(&writer, "a/new").unwrap();
        writer.put("b/kept".as_ref(), Item::Gone).unwrap();
        assert!(writer.put("twin".as_ref(), Item::HardLink("c/kept".as_ref())).is_err());
        assert!(
            file(&writer, "../new").is_err() && file(&writer, outside.path().join("new").to_str().unwrap()).is_err()
        );
        assert!(root.path().join("a/new").is_file());
        assert_eq!(Folder::open(outside.path()).unwrap().names().unwrap(), ["kept"]);
    }

    #[test]
    fn what_is_gone_stays_gone_when_its_folder_comes_back() {
        let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let [lower, upper, copy] = folders.each_ref().map(|folder| folder.path().to_owned());
        let below = [lower.clone()];
        ["dir/old", "gone", "stays"].iter().for_each(|path| file(&Writer::new(&lower, &[]).unwrap(), path).unwrap());
        let writer = Writer::new(&upper, &below).unwrap();
        ["dir", "gone"].iter().for_each(|path| writer.put(path.as_ref(), Item::Gone).unwrap());
        file(&writer, "dir/new").unwrap();
        Writer::new(&copy, &below).unwrap().apply(&upper).unwrap();
        for top in [upper, copy] {
            let view = View::of(&[top, lower.clone()]).unwrap();
            assert_eq!(
                ["dir/old", "gone", "stays", "dir/new"].map(|path| view.has(path.as_ref()).unwrap()),
                [false, false, true, true]
            );
        }
    }
}
