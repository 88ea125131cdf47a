//! Removes records, and then the evidence and git objects that nothing names. The audit log stays.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use proofbox_model::{Action, Change, Decision, Oid};
use proofbox_sandbox::boxes::Shelf;
use proofbox_sandbox::{Dirs, TempFolder, layer};
use serde::Serialize;

use crate::boxes::About;
use crate::decide::lock_decisions;
use crate::side::State;
use crate::{Error, EvidenceStore, Recorded, Records, impact, report, stages};

/// Removes one record. An earlier check that it kept from landing is rejected, so that it stays so.
pub fn forget(dirs: &Dirs, record: &Recorded) -> Result<(), Error> {
    let records = Records::open(dirs)?;
    let Recorded::Check(report) = record else { return records.remove(&[record.id()], &[]) };
    let _deciding = lock_decisions(dirs, &report.repository)?;
    let by = proofbox_git::person(Path::new(&report.repository))?;
    let (earlier, _) = records.twins(report)?;
    let overruled = earlier.iter().filter(|one| one.token.is_some() && one.decision.is_none() && report.overrules(one));
    let why = format!("a later check of it, {}, was {}", report.id, report.verdict);
    let reject =
        |one| Decision { why: Some(why.clone()), ..Decision::on(one, Action::Rejected, by.clone(), report::now()) };
    let forgotten = Decision::on(report, Action::Forgotten, by.clone(), report::now());
    records.remove(&[&report.id], &overruled.map(reject).chain([forgotten]).collect::<Vec<_>>())
}

/// Removes every record that is older, and returns how many there were.
pub fn expire(dirs: &Dirs, retention: Duration) -> Result<usize, Error> {
    let is_old = |record: &Recorded| {
        let age = humantime::parse_rfc3339(record.created()).ok().and_then(|created| created.elapsed().ok());
        age.is_some_and(|age| age > retention)
    };
    let (records, mut old) = (Records::open(dirs)?, Vec::new());
    records.for_each(|record| old.extend(is_old(&record).then(|| record.id().to_owned())))?;
    if !old.is_empty() {
        records.remove(&old.iter().map(String::as_str).collect::<Vec<_>>(), &[])?;
    }
    Ok(old.len())
}

/// The ids of the records that have the same diff as one of these, and so keep its files stored.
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
    /// Those that no record names, and that stay because a running command may be about to.
    pub spared_files: usize,
}

/// What is still in use.
#[derive(Default)]
struct Needed {
    evidence: HashSet<String>,
    objects: BTreeSet<Oid>,
}

impl Needed {
    fn add_boxes(&mut self, dirs: &Dirs) -> Result<(), Error> {
        for repository in Shelf::repositories(dirs) {
            let shelf = Shelf::lock(dirs, &repository)?;
            for name in shelf.names() {
                let About { base, start, .. } = shelf.read(&name)?.about;
                self.objects.extend([base, start]);
            }
        }
        Ok(())
    }

    fn add_record(&mut self, record: &Recorded) {
        self.objects.extend(record.objects());
        self.evidence.extend(record.evidence().iter().map(|one| one.sha256.clone()));
    }

    /// Later checks cite the logs of a cached layer's setup and builds.
    fn add_layer(&mut self, state: State) {
        let runs = state.setup.iter().map(|(run, _)| run).chain(state.builds.iter().map(|build| &build.run));
        self.evidence.extend(runs.flat_map(|run| run.evidence()).cloned());
        self.objects.extend([state.commit, state.tree]);
    }
}

/// The time of the oldest running command. Take it before anything else is read for [`prune`].
pub struct PruningStart(SystemTime);

impl PruningStart {
    pub fn now(dirs: &Dirs) -> Result<Self, Error> {
        Ok(Self(TempFolder::earliest_start(dirs)?))
    }
}

/// Removes what no record, box, cached layer or `queued` change needs. It is safe beside running commands: whatever they
/// store or reuse is dated later than they began, and is spared.
pub fn prune(dirs: &Dirs, PruningStart(since): PruningStart, queued: &[Change]) -> Result<Pruned, Error> {
    let (mut needed, layers) = (Needed::default(), layer::cached(dirs));
    let of_change = |change: &Change| [Some(change.base.clone()), Some(change.tree.clone()), change.commit.clone()];
    needed.objects.extend(queued.iter().flat_map(of_change).flatten());
    needed.add_boxes(dirs)?;
    Records::open(dirs)?.for_each(|record| needed.add_record(&record))?;
    layers.iter().filter_map(|layer| layer.notes()).for_each(|state| needed.add_layer(state));
    layers.iter().for_each(|layer| stages::tests::forget_results(layer, &needed.objects, since));

    let (pruned_files, spared_files) = EvidenceStore::new(dirs).prune(&needed.evidence, since)?;
    let (mut done, roots) = (Pruned { pruned_files, spared_files }, Vec::from_iter(needed.objects));
    let stores = fs::read_dir(dirs.data.join("git")).into_iter().flatten().flatten();
    for store in stores.filter(|store| store.path().join("HEAD").exists()) {
        let pruned = proofbox_git::prune(&store.path(), &roots, since)?;
        impact::forget_files(dirs, &store.file_name().to_string_lossy(), &pruned.removed)?;
        done.pruned_files += pruned.removed.len();
        done.spared_files += pruned.spared;
    }
    Ok(done)
}
