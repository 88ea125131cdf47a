//! A box for one model or agent. It goes when it is dropped; if proofbox is killed it stops, and the next box sweeps it.

use std::fs::File;

use proofbox_model::Oid;
use proofbox_sandbox::boxes::{Client, Shelf};
use proofbox_sandbox::layer::Draft;

use super::BoxSettings;
use crate::{Error, Gate, Progress, digest};

pub struct Workroom<'a> {
    pub gate: &'a Gate,
    pub name: String,
    _lease: File,
}

fn new_name() -> Result<String, Error> {
    Ok(format!("work-{}", digest::new_id()?))
}

impl Gate {
    /// It has `tree`, on the warm layers of the commit `base`.
    pub fn workroom(
        &self,
        base: &Oid,
        tree: &Oid,
        settings: &BoxSettings,
        progress: &dyn Progress,
    ) -> Result<Workroom<'_>, Error> {
        self.workroom_with((base.clone(), tree.clone()), &[], settings, progress)
    }

    /// `built` are layers, lowest first, with what setup and the build made of that tree.
    pub(crate) fn workroom_with(
        &self,
        point: (Oid, Oid),
        built: &[&Draft],
        settings: &BoxSettings,
        progress: &dyn Progress,
    ) -> Result<Workroom<'_>, Error> {
        let (mut about, first) = self.lay_ground(point, settings, progress)?;
        let (below, name) = (about.ground.layers(self)?, new_name()?);
        built.iter().try_for_each(|layer| first.absorb(layer, &below))?;
        about.disposable = true;
        Workroom::lease(self, &self.shelve(&name, about, &first)?.0, name)
    }
}

impl<'a> Workroom<'a> {
    /// The shelf is still locked, so that no sweep comes first.
    fn lease(gate: &'a Gate, shelf: &Shelf, name: String) -> Result<Self, Error> {
        Ok(Self { gate, _lease: Client::new(shelf.folder(&name)).lease()?, name })
    }

    /// Of one that has never run.
    pub(crate) fn fork(&self) -> Result<Self, Error> {
        let ((shelf, _, mut stored), name) = (self.gate.find_box(&self.name)?, new_name()?);
        let warm = stored.about.ground.layers(self.gate)?;
        shelf.fork(&mut stored, None, &name, false, &warm)?;
        Self::lease(self.gate, &shelf, name)
    }
}

impl Drop for Workroom<'_> {
    fn drop(&mut self) {
        let _ = self.gate.remove_box(&self.name);
    }
}
