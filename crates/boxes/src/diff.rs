//! The change that a box holds.

use proofbox_report::Change;
use proofbox_store::{Error, Progress};
use proofbox_workspace::SandboxChoice;

use crate::config::BoxConfig;
use crate::handle::Boxes;

impl Boxes<'_> {
    /// The change that a box holds, and the box's sandbox settings.
    pub fn change(&self, name: &str, progress: &dyn Progress) -> Result<(Change, SandboxChoice), Error> {
        let (box_store, client, mut stored) = self.find(name)?;
        if !client.is_held() {
            client.settle(false)?;
        }
        let (own, cached) = (box_store.layers(&stored), self.cached_layers(&box_store, &mut stored, false, progress)?);
        let BoxConfig { base, start, choice, .. } = stored.config;
        let _reading = own.first().map(|top| proofbox_sandbox::layer::hold(top)).transpose()?;
        let proofbox_git::Snapshot { tree, excluded } =
            self.tree_in(&base, &start, &[&own[..], &cached].concat(), own.len())?;
        // If earlier work from this box has landed, the landed commit becomes the base.
        let source = format!("the box {name}");
        let landed = self.store.records()?.last_landed(&self.store.repository(), &source, &stored.created)?;
        let base = landed.filter(|commit| self.store.git.is_ancestor(&base, commit).unwrap_or(false)).unwrap_or(base);
        Ok((Change { excluded, ..Change::new(base, tree, source) }, choice))
    }

    /// What a box has changed, as a patch.
    pub fn diff(&self, name: &str, progress: &dyn Progress) -> Result<Vec<u8>, Error> {
        let (change, _) = self.change(name, progress)?;
        Ok(self.store.git.patch(&change.base, &change.tree)?)
    }
}
