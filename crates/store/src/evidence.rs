//! Logs and diffs, each in a file named by its digest.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use proofbox_report::Evidence;
use proofbox_sandbox::{Context, Dirs, remove_tree};

use crate::digest;
use crate::error::Error;

/// The name of the patch that adds every reproduction that counts against the change.
pub const PROVEN_TESTS: &str = "proven-tests.patch";

/// The same text, with whatever looks like a credential overwritten.
pub fn scrubbed(text: &str) -> String {
    let mut found = proofbox_syntax::secrets::Secrets::default();
    found.learn("", text);
    found.redacted(text)
}

pub struct EvidenceStore {
    folder: PathBuf,
}

impl EvidenceStore {
    pub fn new(dirs: &Dirs) -> Self {
        Self { folder: dirs.data.join("evidence") }
    }

    pub fn put(&self, bytes: &[u8]) -> Result<String, Error> {
        let name = digest::of(bytes);
        if !self.touch(&name) || self.get(&name).is_err() {
            let mut file = tempfile::NamedTempFile::new_in(Dirs::make(self.folder.clone())?).doing("store evidence")?;
            file.write_all(bytes).doing("store evidence")?;
            file.persist(self.folder.join(&name)).doing("store evidence")?;
        }
        Ok(name)
    }

    /// Protects the evidence from pruning while this command runs. False if it is already gone.
    pub fn touch(&self, sha256: &str) -> bool {
        proofbox_disk::touch(&self.folder.join(sha256)).is_ok()
    }

    /// Returns once all of this evidence is on disk.
    pub(crate) fn sync(&self, evidence: &[Evidence]) -> Result<(), Error> {
        let files: Vec<PathBuf> = evidence.iter().map(|one| self.folder.join(&one.sha256)).collect();
        // A cached layer may cite a log that was deleted by hand.
        let files: Vec<PathBuf> = files.into_iter().filter(|file| file.exists()).collect();
        Ok(proofbox_disk::sync(&files).doing("store evidence")?)
    }

    /// Removes every file that is not `needed` and was not used `since`. Returns how many were removed, and how many
    /// unneeded ones were spared.
    pub(crate) fn prune(&self, needed: &HashSet<String>, since: SystemTime) -> Result<(usize, usize), Error> {
        let (mut removed, mut spared) = (0, 0);
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if needed.contains(&*entry.file_name().to_string_lossy()) {
                continue;
            }
            match entry.metadata().and_then(|found| found.modified()) {
                Ok(used) if used < since => {
                    remove_tree(&entry.path()).doing("remove evidence")?;
                    removed += 1;
                }
                Ok(_) => spared += 1,
                Err(_) => {}
            }
        }
        Ok((removed, spared))
    }

    /// The evidence of this name among a record's, if it has one.
    pub fn named(&self, evidence: &[Evidence], name: &str) -> Result<Option<Vec<u8>>, Error> {
        evidence.iter().find(|one| one.name == name).map(|one| self.get(&one.sha256)).transpose()
    }

    pub fn get(&self, sha256: &str) -> Result<Vec<u8>, Error> {
        let intact = fs::read(self.folder.join(sha256)).ok().filter(|bytes| digest::of(bytes) == sha256);
        intact
            .ok_or_else(|| Error::Input(format!("the evidence {sha256} is missing or damaged; check the change again")))
    }
}
