//! Copies what a change adds into the store, so that it outlives the branch that it came from.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use proofbox_model::{Mode, Oid};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::{Error, Store};

/// More objects go into a pack. Every pack slows down every later start of git.
const MOST_LOOSE: usize = 100;

fn object(kind: &str, contents: &[u8]) -> Vec<u8> {
    [format!("{kind} {}\0", contents.len()).as_bytes(), contents].concat()
}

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

    fn loose_file(&self, oid: &Oid) -> PathBuf {
        let (start, rest) = oid.as_str().split_at(2);
        self.git_dir.join("objects").join(start).join(rest)
    }

    fn keep_loose(&self, kind: &str, oid: &Oid) -> Result<(), Error> {
        if self.loose_file(oid).exists() {
            return Ok(());
        }
        self.put(oid, &object(kind, &self.required(oid.as_str())?.1))
    }

    pub(crate) fn write_loose(&self, kind: &str, contents: &[u8]) -> Result<Oid, Error> {
        let object = object(kind, contents);
        let oid =
            Oid::from_bytes(&self.digest(&object)).ok_or_else(|| Error::Machine("cannot name an object".into()))?;
        (!self.loose_file(&oid).exists()).then(|| self.put(&oid, &object)).transpose()?;
        Ok(oid)
    }

    /// In the repository's own hash.
    fn digest(&self, bytes: &[u8]) -> Vec<u8> {
        if self.repository.object_format == "sha1" {
            Sha1::digest(bytes).to_vec()
        } else {
            Sha256::digest(bytes).to_vec()
        }
    }

    fn put(&self, oid: &Oid, object: &[u8]) -> Result<(), Error> {
        let file = self.loose_file(oid);
        let folder = file.parent().unwrap_or(&file);
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::Builder::new().prefix("tmp_obj_").tempfile_in(folder)?;
        draft.write_all(&miniz_oxide::deflate::compress_to_vec_zlib(object, 1))?;
        // A container's user is another.
        draft.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o444))?;
        Ok(draft.persist(&file).map(drop).map_err(|failed| failed.error)?)
    }
}
