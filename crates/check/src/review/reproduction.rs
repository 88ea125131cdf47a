//! A reviewer's test or probe, and how it is stored as evidence.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proofbox_git::{GitStore, Tree};
use proofbox_report::{Entry, Mode, Oid, Report, Step, Suspicion};
use proofbox_store::{Error, Store};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reproduction {
    version: u32,
    /// New files and their contents: tests, or files that the steps need.
    pub(super) files: BTreeMap<String, String>,
    /// If not empty, the reproduction is a probe.
    pub(super) steps: Vec<Step>,
}

impl Reproduction {
    pub fn new(files: BTreeMap<String, String>, steps: Vec<Step>) -> Self {
        Self { version: VERSION, files, steps }
    }

    pub(super) fn listed(&self) -> Vec<(&str, &str)> {
        self.files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect()
    }
}

/// The tree with these files written.
pub(super) fn with_files<'a>(git: &'a GitStore, tree: &Tree<'a>, files: &[(&str, &str)]) -> Result<Tree<'a>, Error> {
    let blobs = git.write_blobs(&files.iter().map(|(_, text)| text.as_bytes()).collect::<Vec<_>>())?;
    let edit = |((path, _), oid): (&(&str, &str), _)| {
        let mode = tree.get(path.as_ref()).map(|entry| entry.mode).filter(|mode| mode.is_file());
        (PathBuf::from(path), Some(Entry { mode: mode.unwrap_or(Mode::File), oid }))
    };
    let oid = git.edited(&tree.oid, &files.iter().zip(blobs).map(edit).collect::<Vec<_>>())?;
    Ok(tree.changed(&oid, &git.differences(&tree.oid, &oid)?))
}

pub(super) fn stored_reproduction(
    store: &Store,
    report: &Report,
    suspicion: &Suspicion,
) -> Result<Option<Reproduction>, Error> {
    let Some(name) = &suspicion.reproduction else { return Ok(None) };
    let stored = store.evidence.named(&report.evidence, name)?.and_then(|json| serde_json::from_slice(&json).ok());
    let unread = || Error::Input(format!("cannot read {name} of check {}; upgrade proofbox", report.id));
    stored.filter(|stored: &Reproduction| stored.version <= VERSION).ok_or_else(unread).map(Some)
}

/// The checked tree, plus the files of each reproduction that counts against the change.
pub fn tree_with_proven_tests(store: &Store, report: &Report) -> Result<Oid, Error> {
    let mut tree = store.git.tree(&report.tree)?;
    for suspicion in report.suspicions().filter(|one| one.outcome.counts()) {
        if let Some(reproduction) = stored_reproduction(store, report, suspicion)? {
            tree = with_files(&store.git, &tree, &reproduction.listed())?;
        }
    }
    Ok(tree.oid)
}
