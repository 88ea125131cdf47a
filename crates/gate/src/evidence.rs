//! Logs and diffs, each in a file named by its digest.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use proofbox_sandbox::{Context, Dirs};

use crate::{Error, digest};

/// The same text, with whatever looks like a credential overwritten.
pub fn scrubbed(text: &str) -> String {
    let mut found = proofbox_lang::secrets::Secrets::default();
    found.scan("", "", text);
    found.redacted(text)
}

pub struct EvidenceStore {
    folder: PathBuf,
}

impl EvidenceStore {
    pub fn new(dirs: &Dirs) -> Self {
        Self { folder: dirs.data.join("evidence") }
    }

    pub(crate) fn put(&self, bytes: &[u8]) -> Result<String, Error> {
        let name = digest::of(bytes);
        if self.get(&name).is_err() {
            let mut file = tempfile::NamedTempFile::new_in(Dirs::make(self.folder.clone())?).doing("store evidence")?;
            file.write_all(bytes).doing("store evidence")?;
            file.persist(self.folder.join(&name)).doing("store evidence")?;
        }
        Ok(name)
    }

    pub fn get(&self, sha256: &str) -> Result<Vec<u8>, Error> {
        let intact = fs::read(self.folder.join(sha256)).ok().filter(|bytes| digest::of(bytes) == sha256);
        intact
            .ok_or_else(|| Error::Input(format!("the evidence {sha256} is missing or damaged; check the change again")))
    }
}
