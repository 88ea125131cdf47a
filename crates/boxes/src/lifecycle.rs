//! Makes, copies, resets and removes boxes.

use proofbox_net::Rule;
use proofbox_report::{Oid, SandboxMode};
use proofbox_sandbox::boxes::{BoxStore, Client, Forward, Snapshot, Stored};
use proofbox_store::{Error, Progress};
use serde::Serialize;

use crate::config::{BoxConfig, BoxSettings, Start};
use crate::handle::{Boxes, check_free, check_name};

#[derive(Clone, Debug, Serialize)]
pub struct BoxInfo {
    pub name: String,
    pub running: bool,
    pub mode: SandboxMode,
    pub base: Oid,
    pub created: String,
    pub snapshots: Vec<String>,
    pub forwards: Vec<Forward>,
    pub allow: Vec<Rule>,
    pub secrets: Vec<String>,
}

fn snapshot_of(stored: &Stored<BoxConfig>, name: &str) -> Result<Snapshot, Error> {
    stored.snapshots.iter().find(|snapshot| snapshot.name == name).cloned().ok_or_else(|| {
        let names: Vec<&str> = stored.snapshots.iter().map(|snapshot| snapshot.name.as_str()).collect();
        Error::Input(format!("the box {} has no snapshot {name:?}; it has {}", stored.name, names.join(", ")))
    })
}

fn info(box_store: &BoxStore, stored: Stored<BoxConfig>) -> Result<BoxInfo, Error> {
    let status = Client::new(box_store.folder(&stored.name)).status()?;
    let Stored { name, created, snapshots, config, .. } = stored;
    Ok(BoxInfo {
        name,
        running: status.is_some(),
        mode: config.choice.mode.unwrap_or_default(),
        base: config.base,
        created,
        snapshots: snapshots.into_iter().map(|snapshot| snapshot.name).collect(),
        forwards: status.map(|status| status.forwards).unwrap_or_default(),
        allow: config.access.allow,
        secrets: config.access.secrets,
    })
}

impl Boxes<'_> {
    pub fn create(
        &self,
        name: &str,
        start: &Start,
        settings: &BoxSettings,
        progress: &dyn Progress,
    ) -> Result<BoxInfo, Error> {
        check_free(&self.lock_all()?, name)?;
        if settings.choice.resolved(&self.store.operator)?.mode == Some(SandboxMode::Local) {
            return Err(Error::Input(
                "local mode has no boxes; use `proofbox run --mode local`, or another mode".into(),
            ));
        }
        let (config, first) = self.prepare(self.starting_point(start, progress)?, settings, progress)?;
        let (box_store, stored) = self.add(name, config, &first)?;
        info(&box_store, stored)
    }

    pub fn info(&self, name: &str) -> Result<BoxInfo, Error> {
        let (box_store, _, stored) = self.find(name)?;
        info(&box_store, stored)
    }

    pub fn list(&self) -> Result<Vec<BoxInfo>, Error> {
        let box_store = self.lock_all()?;
        let all =
            box_store.names().iter().map(|name| box_store.read::<BoxConfig>(name)).collect::<Result<Vec<_>, _>>()?;
        all.into_iter().filter(|stored| !stored.config.disposable).map(|stored| info(&box_store, stored)).collect()
    }

    /// Copies a box's files, but not its processes, into a new box. The original keeps running.
    pub fn fork(
        &self,
        name: &str,
        new: &str,
        snapshot: Option<&str>,
        progress: &dyn Progress,
    ) -> Result<BoxInfo, Error> {
        let (box_store, client, mut stored) = self.find(name)?;
        check_free(&box_store, new)?;
        let from = snapshot.map(|name| snapshot_of(&stored, name)).transpose()?;
        let running = from.is_some() || client.settle(true)?;
        let cached = self.cached_layers(&box_store, &mut stored, false, progress)?;
        info(&box_store, box_store.fork(&mut stored, from.as_ref(), new, running, &cached)?)
    }

    /// Returns the snapshot's name, which defaults to a number.
    pub fn snapshot(
        &self,
        name: &str,
        snapshot: Option<&str>,
        replace: bool,
        progress: &dyn Progress,
    ) -> Result<String, Error> {
        let (box_store, client, mut stored) = self.find(name)?;
        let last = stored.snapshots.iter().filter_map(|snapshot| snapshot.name.parse::<u32>().ok()).max();
        let snapshot = snapshot.map_or_else(|| last.unwrap_or(0).saturating_add(1).to_string(), str::to_owned);
        check_name("snapshot", &snapshot)?;
        if snapshot == BoxStore::START {
            return Err(Error::Input(format!("the snapshot {snapshot} is how the box began; choose another name")));
        } else if !replace && snapshot_of(&stored, &snapshot).is_ok() {
            return Err(Error::Input(format!(
                "{name} has a snapshot {snapshot} already; choose another name, or add --replace"
            )));
        }
        let (running, cached) = (client.settle(true)?, self.cached_layers(&box_store, &mut stored, false, progress)?);
        box_store.snapshot(&mut stored, &snapshot, running, &cached)?;
        box_store.sweep();
        Ok(snapshot)
    }

    /// Goes back to a snapshot, by default the latest, and returns its name. The box's processes end.
    pub fn reset(&self, name: &str, snapshot: Option<&str>) -> Result<String, Error> {
        let (box_store, client, mut stored) = self.find(name)?;
        let to = snapshot_of(
            &stored,
            snapshot.or(stored.snapshots.last().map(|last| last.name.as_str())).unwrap_or(BoxStore::START),
        )?;
        client.stop()?;
        box_store.reset(&mut stored, &to)?;
        box_store.sweep();
        Ok(to.name)
    }

    pub fn stop(&self, name: &str) -> Result<(), Error> {
        Ok(self.open(name)?.1.stop()?)
    }

    pub fn remove(&self, name: &str) -> Result<(), Error> {
        let (box_store, client) = self.open(name)?;
        client.stop()?;
        box_store.remove(name)?;
        box_store.sweep();
        Ok(())
    }

    /// Adds to what a box may reach. Its processes end, because a sandbox's network is fixed when it starts.
    pub fn allow(
        &self,
        name: &str,
        allow: Vec<Rule>,
        secrets: Vec<String>,
        progress: &dyn Progress,
    ) -> Result<(), Error> {
        let (box_store, client, mut stored) = self.find(name)?;
        let access = &mut stored.config.access;
        access.allow.retain(|known| !allow.contains(known));
        access.secrets.retain(|known| !secrets.contains(known));
        access.allow.extend(allow);
        access.secrets.extend(secrets);
        if !stored.config.choice.is_native() {
            return Err(proofbox_sandbox::no_allowlist().into());
        }
        stored.config.access.policy_in(self.store, true)?.leak_risk(None).inspect(|risk| progress.warn(risk));
        if client.settle(true)? {
            client.stop()?;
            progress.warn("the box was stopped to take the new rules; start its servers again");
        }
        Ok(box_store.write(&stored)?)
    }
}
