//! Removes the evidence and the git objects that nothing uses, and what checks have cached about them.

use proofbox_report::Change;
use proofbox_sandbox::Dirs;
use proofbox_store::Error;
use proofbox_store::retention::{self, Needed, Pruned, PruningStart};
use proofbox_workspace::LayerState;

use crate::impact::index::forget_files;
use crate::stages::tests::results_cache::forget_results;

/// Spares what a record, a box, a cached layer or a `queued` change needs.
pub fn prune(dirs: &Dirs, start: PruningStart, queued: &[Change]) -> Result<Pruned, Error> {
    let (mut needed, layers) = (Needed::default(), proofbox_sandbox::layer::cached(dirs));
    let of_change = |change: &Change| [Some(change.base.clone()), Some(change.tree.clone()), change.commit.clone()];
    needed.objects.extend(queued.iter().flat_map(of_change).flatten());
    needed.objects.extend(proofbox_boxes::objects_in_use(dirs)?);
    needed.add_records(dirs)?;
    for state in layers.iter().filter_map(|layer| layer.notes::<LayerState>()) {
        // Later checks cite the logs of a cached layer's setup and builds.
        let runs = state.setup.iter().map(|(run, _)| run).chain(state.builds.iter().map(|build| &build.run));
        needed.evidence.extend(runs.flat_map(|run| run.evidence()).cloned());
        needed.objects.extend([state.commit, state.tree]);
    }
    layers.iter().for_each(|layer| forget_results(layer, &needed.objects, start.0));
    retention::prune(dirs, start, needed, |repository, removed| forget_files(dirs, repository, removed))
}
