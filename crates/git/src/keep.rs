//! Copies what a change adds: into the store, so that it outlives the branch that it came from, and into a sandbox's
//! `.git`.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gix_object::Kind;
use proofbox_report::{Mode, Oid};

use crate::{Error, GitStore};

/// More objects than this go into a pack. Fewer stay loose, because every pack slows down every later start of git.
const MAX_LOOSE: usize = 100;

fn loose_file(objects: &Path, oid: &Oid) -> PathBuf {
    let (start, rest) = oid.as_str().split_at(2);
    objects.join(start).join(rest)
}

/// Marks the file as in use, if it exists. An empty file counts as missing, because a power cut can leave one.
fn is_present(file: &Path) -> bool {
    file.metadata().is_ok_and(|found| found.len() > 0) && proofbox_disk::touch(file).is_ok()
}

fn write_object(file: &Path, kind: Kind, contents: &[u8]) -> Result<(), Error> {
    let object = [&gix_object::encode::loose_header(kind, contents.len() as u64), contents].concat();
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().prefix("tmp_obj_").tempfile_in(folder)?;
    draft.write_all(&miniz_oxide::deflate::compress_to_vec_zlib(&object, 1))?;
    // Readable by all, because a container runs as another user.
    draft.as_file().set_permissions(PermissionsExt::from_mode(0o444))?;
    Ok(draft.persist(file).map(drop).map_err(|failed| failed.error)?)
}

impl GitStore {
    /// Returns once the objects that `tree` adds to `base` are on disk.
    pub fn keep(&self, base: &Oid, tree: &Oid) -> Result<(), Error> {
        let files = self.copy_objects(&self.added_objects(base, tree)?, &self.objects())?;
        Ok(proofbox_disk::sync(&files)?)
    }

    /// The folders and files of `tree` that differ from those of `base`.
    pub(crate) fn added_objects(&self, base: &Oid, tree: &Oid) -> Result<Vec<Oid>, Error> {
        let (changes, folders) = self.compare(base, tree)?;
        let files = changes.into_iter().filter_map(|change| change.new).filter(|new| new.mode != Mode::Submodule);
        Ok(folders.into_iter().chain(files.map(|file| file.oid)).collect())
    }

    /// Returns the files in the object folder `into` that hold them.
    pub(crate) fn copy_objects(&self, oids: &[Oid], into: &Path) -> Result<Vec<PathBuf>, Error> {
        if oids.len() <= MAX_LOOSE {
            return oids.iter().map(|oid| self.copy_loose(oid, into)).collect();
        }
        let names: String = oids.iter().map(|oid| format!("{oid}\n")).collect();
        let name = String::from_utf8_lossy(&self.packing_into(into)?.input(names).bytes()?).trim().to_owned();
        let files = ["pack", "idx"].map(|kind| into.join(format!("pack/pack-{name}.{kind}")));
        proofbox_disk::touch(&files[0])?;
        Ok(files.into())
    }

    /// A command that packs the objects which its input names. It reuses deltas, and searches for no new ones.
    pub(crate) fn packing_into(&self, objects: &Path) -> Result<crate::command::Git, Error> {
        fs::create_dir_all(objects.join("pack"))?;
        let git = self.writing_to(self.git(), objects).args(["-c", "core.fsync=none", "-c", "pack.compression=1"]);
        Ok(git.args(["pack-objects", "-q", "--window=0", "--delta-base-offset"]).args([objects.join("pack/pack")]))
    }

    fn copy_loose(&self, oid: &Oid, into: &Path) -> Result<PathBuf, Error> {
        let file = loose_file(into, oid);
        if !is_present(&file) {
            let object = self.required(oid.as_str())?;
            write_object(&file, object.kind, &object.contents)?;
        }
        Ok(file)
    }

    pub(crate) fn write_loose(&self, kind: Kind, contents: &[u8]) -> Result<Oid, Error> {
        let hash = gix_object::compute_hash(self.repository.object_format, kind, contents).map_err(Error::format)?;
        let oid = Oid::from_bytes(hash.as_slice()).ok_or_else(|| Error::format(hash))?;
        let file = loose_file(&self.objects(), &oid);
        if !is_present(&file) {
            write_object(&file, kind, contents)?;
        }
        Ok(oid)
    }
}
