//! A box for one model or agent, removed on drop. If proofbox is killed, the box stops, and creating the next box
//! removes it.

use std::fs::File;

use proofbox_report::Oid;
use proofbox_sandbox::boxes::{BoxStore, Client};
use proofbox_sandbox::layer::Draft;
use proofbox_store::{Error, Progress, digest};

use crate::config::BoxSettings;
use crate::handle::Boxes;

pub struct TempBox<'a> {
    pub boxes: Boxes<'a>,
    pub name: String,
    _lease: File,
}

fn new_name() -> Result<String, Error> {
    Ok(format!("work-{}", digest::new_id()?))
}

impl<'a> Boxes<'a> {
    /// A temporary box with the files of `tree`, on the cached layers of the commit `base`.
    pub fn temporary(
        &self,
        base: &Oid,
        tree: &Oid,
        settings: &BoxSettings,
        progress: &dyn Progress,
    ) -> Result<TempBox<'a>, Error> {
        self.temporary_with((base.clone(), tree.clone()), &[], settings, progress)
    }

    /// `built` are layers, lowest first, with the outputs of setup and the build for that tree.
    pub fn temporary_with(
        &self,
        point: (Oid, Oid),
        built: &[&Draft],
        settings: &BoxSettings,
        progress: &dyn Progress,
    ) -> Result<TempBox<'a>, Error> {
        let (mut config, first) = self.prepare(point, settings, progress)?;
        let (below, name) = (config.base_layers.layers(self.store)?, new_name()?);
        built.iter().try_for_each(|layer| first.absorb(layer, &below))?;
        config.disposable = true;
        TempBox::lease(*self, &self.add(&name, config, &first)?.0, name)
    }
}

impl<'a> TempBox<'a> {
    /// Call this while the box store is locked, so that the box cannot be removed as abandoned first.
    fn lease(boxes: Boxes<'a>, box_store: &BoxStore, name: String) -> Result<Self, Error> {
        Ok(Self { boxes, _lease: Client::new(box_store.folder(&name)).lease()?, name })
    }

    /// A copy of a box that has never run.
    pub fn fork(&self) -> Result<Self, Error> {
        let ((box_store, _, mut stored), name) = (self.boxes.find(&self.name)?, new_name()?);
        let cached = stored.config.base_layers.layers(self.boxes.store)?;
        box_store.fork(&mut stored, None, &name, false, &cached)?;
        Self::lease(self.boxes, &box_store, name)
    }
}

impl Drop for TempBox<'_> {
    fn drop(&mut self) {
        let _ = self.boxes.remove(&self.name);
    }
}
