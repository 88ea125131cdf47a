//! Removes the objects of a store that nothing needs. The user's repository is not read, and may be gone: a store
//! reaches all its objects of a change through its own objects.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gix_object::Kind;
use proofbox_report::{Mode, Oid};

use crate::Error;
use crate::command::Git;
use crate::object::hash_kind;
use crate::reader::Reader;
use crate::tree_object::{self, Node};

#[derive(Debug, Default)]
pub struct Pruned {
    pub removed: Vec<Oid>,
    /// How many unreachable objects stay, because running commands may need them.
    pub spared: usize,
}

/// A loose object, a pack, or what a killed git left behind.
struct ObjectFile {
    path: PathBuf,
    objects: Vec<Oid>,
}

impl ObjectFile {
    fn is_used_since(&self, time: SystemTime) -> bool {
        self.path.metadata().and_then(|found| found.modified()).is_ok_and(|modified| modified >= time)
    }

    fn is_pack(&self) -> bool {
        self.path.extension().is_some_and(|kind| kind == "pack")
    }
}

fn object_files(git_dir: &Path) -> Result<Vec<ObjectFile>, Error> {
    let mut files = Vec::new();
    for folder in fs::read_dir(git_dir.join("objects"))? {
        let folder = folder?;
        for entry in fs::read_dir(folder.path()).into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            let index = name.ends_with(".pack").then(|| fs::read(path.with_extension("idx")).ok()).flatten();
            if let Some(index) = index {
                let listed = Git::isolated(git_dir).args(["show-index"]).input(index).bytes()?;
                let objects = String::from_utf8_lossy(&listed).split(' ').filter_map(Oid::parse).collect();
                files.push(ObjectFile { path, objects });
            } else if let Some(oid) = Oid::parse(&format!("{}{name}", folder.file_name().display())) {
                files.push(ObjectFile { path, objects: vec![oid] });
            } else if name.starts_with("tmp_") {
                files.push(ObjectFile { path, objects: Vec::new() });
            }
        }
    }
    Ok(files)
}

/// Removes from `unreached` every object that is reachable from `pending`.
fn reach(reader: &mut Reader, mut pending: Vec<Oid>, unreached: &mut HashSet<Oid>) -> Result<(), Error> {
    while let Some(oid) = pending.pop() {
        let Some(object) = unreached.remove(&oid).then(|| reader.read(oid.as_str())).transpose()?.flatten() else {
            continue;
        };
        match object.kind {
            Kind::Commit => pending.extend(object.tree().into_iter().chain(object.parents())),
            Kind::Tree => {
                for node in tree_object::decode(&object.contents, hash_kind(&oid)).unwrap_or_default().into_values() {
                    match node {
                        Node::Folder(oid) => pending.push(oid),
                        Node::Entry(entry) if entry.mode == Mode::Submodule => pending.push(entry.oid),
                        Node::Entry(entry) => _ = unreached.remove(&entry.oid),
                    }
                }
            }
            Kind::Blob | Kind::Tag => {}
        }
    }
    Ok(())
}

/// Keeps what is reachable from the `roots`, or from any object that was written or touched `since`.
pub fn prune(git_dir: &Path, roots: &[Oid], since: SystemTime) -> Result<Pruned, Error> {
    let files = object_files(git_dir)?;
    let mut unreached: HashSet<Oid> = files.iter().flat_map(|file| file.objects.clone()).collect();
    let mut reader = Reader::start(Git::isolated(git_dir))?;
    reach(&mut reader, roots.to_vec(), &mut unreached)?;
    let unneeded = unreached.len();
    let recent = files.iter().filter(|file| file.is_used_since(since)).flat_map(|file| file.objects.clone());
    reach(&mut reader, recent.collect(), &mut unreached)?;

    let is_stale =
        |file: &&ObjectFile| file.objects.is_empty() || file.objects.iter().any(|oid| unreached.contains(oid));
    let stale: Vec<&ObjectFile> = files.iter().filter(is_stale).collect();
    let rescued = stale.iter().flat_map(|file| &file.objects).filter(|oid| !unreached.contains(oid));
    let rescued: String = rescued.map(|oid| format!("{oid}\n")).collect();
    if !rescued.is_empty() {
        Git::isolated(git_dir).durable().args(["pack-objects", "-q", "objects/pack/pack"]).input(rescued).bytes()?;
        proofbox_disk::sync(&[git_dir.join("objects/pack")])?;
    }
    for file in stale.into_iter().filter(|file| !file.is_used_since(since)) {
        let beside = ["idx", "rev"].into_iter().filter(|_| file.is_pack()).map(|kind| file.path.with_extension(kind));
        for path in beside.chain([file.path.clone()]) {
            // Another `gc` may have been quicker.
            fs::remove_file(&path).or_else(|cause| if path.exists() { Err(cause) } else { Ok(()) })?;
        }
    }
    Ok(Pruned { spared: unneeded - unreached.len(), removed: unreached.into_iter().collect() })
}
