//! Computes a box's change as a tree. Files are read from the box's layers, and its own `.git` is ignored: whatever was
//! committed, staged or hidden there, the change is what `git add --all` would find on top of the starting tree,
//! without new credential files.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use proofbox_ecosystems::folders;
use proofbox_git::{Snapshot, Tree};
use proofbox_report::{Mode, Oid, check_path, is_credential_file};
use proofbox_sandbox::layer::{Entry, Kind, View};
use proofbox_sandbox::{Context, TempFolder};
use proofbox_store::Error;

use crate::config::BoxConfig;
use crate::handle::Boxes;

const MAX_BYTES: u64 = 2 << 30;
const MAX_FILES: usize = 100_000;

struct Walk<'a> {
    base: &'a Tree<'a>,
    start: &'a Tree<'a>,
    /// How many layers, from the top, hold the box's writes.
    own: usize,
    /// The folder that receives a copy of each written file.
    copy: &'a Path,
    /// Innermost last.
    ignores: Vec<Gitignore>,
    written: Vec<PathBuf>,
    deleted: Vec<PathBuf>,
    excluded: Vec<String>,
    bytes: u64,
}

fn patterns(folder: &Path, text: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(Path::new("/").join(folder));
    text.lines().for_each(|line| _ = builder.add_line(None, line));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

impl Boxes<'_> {
    /// `layers` are all of the box's layers, topmost first. The first `own` hold its writes, and the rest are cached.
    pub(crate) fn tree_in(&self, base: &Oid, start: &Oid, layers: &[PathBuf], own: usize) -> Result<Snapshot, Error> {
        let (git, copy) = (&self.store.git, TempFolder::new(&self.store.dirs)?);
        let pinned = git.tree(start)?;
        let flat = git.flatten(pinned.clone())?;
        let base = git.flatten(git.tree(&git.tree_of(base)?)?)?;
        let ignores = vec![patterns(Path::new(""), &git.repository.ignored()?)];
        let mut walk = Walk {
            base: &base,
            start: &flat,
            own,
            copy: copy.path(),
            ignores,
            written: Vec::new(),
            deleted: Vec::new(),
            excluded: Vec::new(),
            bytes: 0,
        };
        let work = |layers: &[PathBuf]| {
            View::of(layers).and_then(|view| view.enter("work".as_ref())).doing("read the box's files")
        };
        walk.folder(Path::new(""), &work(layers)?, &work(&layers[own..])?, false).map_err(|cause| {
            Error::Input(format!("cannot take the change from the box: {cause}; remove or ignore that there"))
        })?;
        walk.written.retain(|path| !flat.get(path).is_some_and(|entry| git.points_to(&entry, &copy.path().join(path))));

        let edits =
            git.differences(&flat.oid, &git.with_folder(&flat.oid, copy.path(), &walk.written, &walk.deleted)?)?;
        git.has_read_everything()?;
        if let Some(path) =
            pinned.submodules()?.keys().find(|path| edits.iter().any(|edit| edit.path.starts_with(path)))
        {
            return Err(Error::Input(format!(
                "the submodule {} was edited, and a change cannot hold that; take it back in the box",
                path.display()
            )));
        }
        let tree = git.edited(start, &edits.into_iter().map(|edit| (edit.path, edit.new)).collect::<Vec<_>>())?;
        Ok(Snapshot { tree, excluded: walk.excluded })
    }

    /// Touches the box's edited files, so that they are newer than the build outputs in cached layers that were
    /// rebuilt.
    pub(crate) fn touch_edits(&self, config: &BoxConfig, own: &[PathBuf]) -> Result<(), Error> {
        let layers = [own, &config.base_layers.layers(self.store)?].concat();
        let (tree, view) = (
            self.tree_in(&config.base, &config.start, &layers, own.len())?.tree,
            View::of(own).doing("read the box's files")?,
        );
        for edit in self.store.git.differences(&config.base, &tree)? {
            let _ = view.at(&Path::new("work").join(edit.path), |name, entry| {
                entry.folder.file(name)?.set_modified(SystemTime::now())
            });
        }
        Ok(())
    }
}

impl Walk<'_> {
    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let whole = Path::new("/").join(path);
        self.ignores
            .iter()
            .rev()
            .map(|patterns| patterns.matched(&whole, is_folder))
            .find(|found| !found.is_none())
            .is_some_and(|found| found.is_ignore())
    }

    fn tracked_below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a PathBuf, Mode)> {
        self.start
            .entries()
            .range(path.to_owned()..)
            .take_while(move |(tracked, _)| tracked.starts_with(path))
            .map(|(path, entry)| (path, entry.mode))
    }

    /// `cached` is the same folder in the cached layers alone. In an `ignored` folder, only tracked files count.
    fn folder(&mut self, at: &Path, view: &View, cached: &View, ignored: bool) -> io::Result<()> {
        let entries = view.entries()?;
        let mut text = Vec::new();
        if let Some(entry) = entries.get(OsStr::new(".gitignore")).filter(|entry| entry.node.kind == Kind::File) {
            entry.folder.file(".gitignore".as_ref())?.take(1 << 20).read_to_end(&mut text)?;
        }
        self.ignores.push(patterns(at, &String::from_utf8_lossy(&text)));

        let depth = at.iter().count();
        let tracked: BTreeSet<OsString> =
            self.tracked_below(at).filter_map(|(path, _)| Some(path.iter().nth(depth)?.to_owned())).collect();
        for name in &tracked {
            let (path, kind) = (at.join(name), entries.get(name).map(|entry| entry.node.kind));
            let was_folder = !self.start.entries().contains_key(&path);
            // A file that setup removed was not deleted by the box.
            let is_removed = || Ok::<_, io::Error>(cached.entry(name)?.is_some() || !self.base.reaches(&path));
            let is_gone =
                kind.map_or_else(is_removed, |kind| Ok(kind == Kind::Other || (kind == Kind::Folder) != was_folder))?;
            let gone: Vec<PathBuf> = self
                .tracked_below(&path)
                .filter(|(_, mode)| is_gone && *mode != Mode::Submodule)
                .map(|(path, _)| path.clone())
                .collect();
            self.deleted.extend(gone);
        }
        for (name, entry) in entries.iter().filter(|(_, entry)| entry.layer < self.own).collect::<Vec<_>>() {
            let (path, is_folder, is_tracked) =
                (at.join(name), entry.node.kind == Kind::Folder, tracked.contains(name));
            let ignored = ignored || self.is_ignored(&path, is_folder);
            if name == ".git" || (ignored && !is_tracked) {
                continue;
            }
            let placed = |cause: io::Error| io::Error::other(format!("{}: {cause}", path.display()));
            if !is_folder && !is_tracked && is_credential_file(&path) {
                self.excluded.push(path.to_string_lossy().into_owned());
                continue;
            } else if !is_folder {
                self.file(&path, name, entry).map_err(placed)?;
                continue;
            }
            let inner = view.enter(name).map_err(placed)?;
            let holds = |marker: &str| inner.entry(marker.as_ref()).is_ok_and(|found| found.is_some());
            let is_tool_folder = folders::is_tool_folder(&name.to_string_lossy(), holds);
            if is_tracked || !is_tool_folder {
                self.folder(&path, &inner, &cached.enter(name)?, ignored)?;
            }
        }
        self.ignores.pop();
        Ok(())
    }

    fn file(&mut self, path: &Path, name: &OsStr, entry: &Entry<'_>) -> io::Result<()> {
        check_path(&path.to_string_lossy()).map_err(|wrong| io::Error::other(format!("it {}", wrong.why)))?;
        self.bytes += entry.node.size;
        if self.bytes > MAX_BYTES || self.written.len() >= MAX_FILES {
            return Err(io::Error::other(format!("with it, the change has more than 2 GiB or {MAX_FILES} files")));
        }
        let copy = self.copy.join(path);
        copy.parent().map(fs::create_dir_all).transpose()?;
        match entry.node.kind {
            Kind::Link => symlink(entry.folder.link(name)?, copy)?,
            Kind::File => {
                let mut file = File::create_new(copy)?;
                io::copy(&mut entry.folder.file(name)?.take(entry.node.size), &mut file)?;
                file.set_permissions(fs::Permissions::from_mode(0o600 | entry.node.mode & 0o100))?;
            }
            _ => return Ok(()),
        }
        self.written.push(path.to_owned());
        Ok(())
    }
}
