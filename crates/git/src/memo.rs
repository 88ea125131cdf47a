//! Caches results that need a scan of a whole tree, once per tree.

use std::fs;
use std::io::Write;

use proofbox_report::Oid;

use crate::{Error, GitStore};

impl GitStore {
    /// `name` must differ whenever `make` would give something else for the same tree.
    pub fn memo(
        &self,
        tree: &Oid,
        name: &str,
        make: impl FnOnce() -> Result<Vec<u8>, Error>,
    ) -> Result<Vec<u8>, Error> {
        // The file ends with its own length, which reveals one that a crash has truncated.
        let (file, length) = (self.memos.join(format!("{tree}.{name}")), |bytes: &[u8]| bytes.len().to_le_bytes());
        let mut known = fs::read(&file).unwrap_or_default();
        let end = known.split_off(known.len().saturating_sub(size_of::<usize>()));
        if end == length(&known) {
            return Ok(known);
        }
        let made = make()?;
        self.has_read_everything()?;
        // The cache only saves time, so a failed write is not an error.
        let _ = fs::create_dir_all(&self.memos).and_then(|()| {
            let mut draft = tempfile::NamedTempFile::new_in(&self.memos)?;
            draft.write_all(&made)?;
            draft.write_all(&length(&made))?;
            Ok(draft.persist(file)?)
        });
        Ok(made)
    }
}
