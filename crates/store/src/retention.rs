//! Removes records, and then the evidence and git objects that nothing refers to. The audit log stays.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::time::{Duration, SystemTime};

use proofbox_report::Oid;
use proofbox_sandbox::{Dirs, TempFolder};
use serde::Serialize;

use crate::error::Error;
use crate::evidence::EvidenceStore;
use crate::records::any::Recorded;
use crate::records::database::Records;

/// Removes every record that is older than `retention` and not in the merge queue, and returns how many there were.
pub fn expire(dirs: &Dirs, retention: Duration) -> Result<usize, Error> {
    let is_old = |record: &Recorded| {
        let age = humantime::parse_rfc3339(record.created()).ok().and_then(|created| created.elapsed().ok());
        age.is_some_and(|age| age > retention)
    };
    let (records, mut old) = (Records::open(dirs)?, Vec::new());
    records.for_each(|record| old.extend(is_old(&record).then(|| record.id().to_owned())))?;
    let queue = records.merge_queue(None)?;
    old.retain(|id| queue.iter().all(|entry| entry.approval.check != *id));
    if !old.is_empty() {
        records.remove(&old.iter().map(String::as_str).collect::<Vec<_>>(), &[])?;
    }
    Ok(old.len())
}

/// The ids of the records that have the same diff as a `removed` one, and so keep its files stored.
pub fn sharing_files(dirs: &Dirs, removed: &[Recorded]) -> Result<Vec<String>, Error> {
    let diff =
        |record: &Recorded| record.evidence().iter().find(|one| one.name == "diff").map(|one| one.sha256.clone());
    let has_changes = |record: &&Recorded| match record {
        Recorded::Check(report) => !report.files.is_empty(),
        Recorded::Run(run) => !run.files.is_empty(),
    };
    let diffs: BTreeSet<String> = removed.iter().filter(has_changes).filter_map(diff).collect();
    let mut ids = Vec::new();
    Records::open(dirs)?.for_each(|record| {
        ids.extend(diff(&record).filter(|own| diffs.contains(own)).map(|_| record.id().to_owned()))
    })?;
    Ok(ids)
}

#[derive(Debug, Default, Serialize)]
pub struct Pruned {
    /// Files of evidence, and git objects.
    pub pruned_files: usize,
    /// Unreferenced files that were kept because a running command may be about to refer to them.
    pub spared_files: usize,
}

/// What is still in use.
#[derive(Default)]
pub struct Needed {
    /// The digests of evidence.
    pub evidence: HashSet<String>,
    /// Commits and trees, each with all that it reaches.
    pub objects: BTreeSet<Oid>,
}

impl Needed {
    pub fn add_records(&mut self, dirs: &Dirs) -> Result<(), Error> {
        Records::open(dirs)?.for_each(|record| {
            self.objects.extend(record.objects());
            self.evidence.extend(record.evidence().iter().map(|one| one.sha256.clone()));
        })
    }
}

/// The start time of the oldest running command. Get it before reading anything else for [`prune`].
pub struct PruningStart(pub SystemTime);

impl PruningStart {
    pub fn now(dirs: &Dirs) -> Result<Self, Error> {
        Ok(Self(TempFolder::earliest_start(dirs)?))
    }
}

/// Removes what is not `needed`, and calls `on_removed` with each repository's key and its removed objects. Safe while
/// commands run: whatever they store or reuse has a later time than their start, and is spared.
pub fn prune(
    dirs: &Dirs,
    PruningStart(since): PruningStart,
    needed: Needed,
    on_removed: impl Fn(&str, &[Oid]) -> Result<(), Error>,
) -> Result<Pruned, Error> {
    let (pruned_files, spared_files) = EvidenceStore::new(dirs).prune(&needed.evidence, since)?;
    let (mut done, roots) = (Pruned { pruned_files, spared_files }, Vec::from_iter(needed.objects));
    let folders = fs::read_dir(dirs.data.join("git")).into_iter().flatten().flatten();
    for folder in folders.filter(|folder| folder.path().join("HEAD").exists()) {
        let pruned = proofbox_git::prune(&folder.path(), &roots, since)?;
        on_removed(&folder.file_name().to_string_lossy(), &pruned.removed)?;
        done.pruned_files += pruned.removed.len();
        done.spared_files += pruned.spared;
    }
    Ok(done)
}
