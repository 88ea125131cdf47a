//! Copies what a change adds into the store, so that it outlives the branch that it came from.

use std::fs;
use std::io::Write;

use proofbox_model::{Mode, Oid};

use crate::{Error, Store};

/// More objects go into a pack. Every pack slows down every later start of git.
const MOST_LOOSE: usize = 100;

impl Store {
    pub fn keep(&self, base: &Oid, tree: &Oid) -> Result<(), Error> {
        let (changes, folders) = self.compare(base, tree)?;
        let files = changes.into_iter().filter_map(|change| change.new).filter(|new| new.mode != Mode::Submodule);
        let objects: Vec<(&str, Oid)> =
            folders.into_iter().map(|oid| ("tree", oid)).chain(files.map(|file| ("blob", file.oid))).collect();
        if objects.len() <= MOST_LOOSE {
            return objects.iter().try_for_each(|(kind, oid)| self.keep_loose(kind, oid));
        }
        let names: String = objects.iter().map(|(_, oid)| format!("{oid}\n")).collect();
        self.git().args(["pack-objects", "-q", "objects/pack/pack"]).input(names).bytes().map(drop)
    }

    fn keep_loose(&self, kind: &str, oid: &Oid) -> Result<(), Error> {
        let (start, rest) = oid.as_str().split_at(2);
        let folder = self.git_dir.join("objects").join(start);
        if folder.join(rest).exists() {
            return Ok(());
        }
        let contents = self.required(oid.as_str())?.1;
        let object = [format!("{kind} {}\0", contents.len()).as_bytes(), &contents].concat();
        fs::create_dir_all(&folder)?;
        let mut draft = tempfile::Builder::new().prefix("tmp_obj_").tempfile_in(&folder)?;
        draft.write_all(&miniz_oxide::deflate::compress_to_vec_zlib(&object, 1))?;
        // A container's user is another.
        draft.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o444))?;
        Ok(draft.persist(folder.join(rest)).map(drop).map_err(|failed| failed.error)?)
    }
}
