//! Builds the index for a sandbox's `.git`. git takes time in proportion to the repository to write one, so it writes
//! only the base's, and a change's entries are patched into a copy.

use std::collections::HashSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use gix_index::entry::{Flags, Stat};
use gix_index::{State, decode, write};
use gix_object::tree::EntryMode;
use proofbox_report::Oid;

use crate::edits::Index;
use crate::object::to_gix;
use crate::tree_object::entry_kind;
use crate::{Error, GitStore};

impl GitStore {
    pub(crate) fn index_file(&self, base: &Oid, tree: &Oid) -> Result<Vec<u8>, Error> {
        let base = self.tree_of(base)?;
        let known = self.memo(&base, "index", || Ok(fs::read(Index::of(self, &base)?.file())?))?;
        let (time, options) = (SystemTime::UNIX_EPOCH.into(), decode::Options::default());
        let Ok((mut index, _)) = State::from_bytes(&known, time, self.repository.object_format, options) else {
            // The cached index is damaged.
            return Ok(fs::read(Index::of(self, tree)?.file())?);
        };
        let changes = self.differences(&base, tree)?;
        let changed: HashSet<&[u8]> = changes.iter().map(|change| change.path.as_os_str().as_bytes()).collect();
        index.remove_entries(|_, path, _| changed.contains(&**path));
        for (path, entry) in changes.iter().filter_map(|change| Some((&change.path, change.new.as_ref()?))) {
            let (mode, path) = (EntryMode::from(entry_kind(entry.mode)).into(), path.as_os_str().as_bytes().into());
            // An empty `Stat` makes git look at the file itself.
            index.dangerously_push_entry(Stat::default(), to_gix(&entry.oid)?, Flags::empty(), mode, path);
        }
        index.sort_entries();
        let (mut bytes, options) =
            (Vec::new(), write::Options { extensions: write::Extensions::None, skip_hash: false });
        gix_index::File::from_state(index, "index").write_to(&mut bytes, options).map_err(Error::format)?;
        Ok(bytes)
    }
}
