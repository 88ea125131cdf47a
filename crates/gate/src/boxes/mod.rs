//! Boxes: named sandboxes on the warm layers of a base, whose changes can be checked.

mod change;
mod commands;
mod drive;
mod ground;
mod look;
mod workroom;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

pub use commands::{BoxCommand, WRITE_FILE};
pub use drive::Drive;
pub(crate) use drive::with_probe;
use ground::Ground;
pub use ground::Start;
pub use look::BoxEntry;
use proofbox_model::text::nearest;
use proofbox_model::{Change, LimitSettings, Oid, SandboxMode};
use proofbox_net::Rule;
use proofbox_sandbox::Limits;
use proofbox_sandbox::boxes::{Client, Forward, Shelf, Snapshot, Stored};
use serde::{Deserialize, Serialize};
pub use workroom::Workroom;

use crate::{Access, Choice, Error, Gate, Progress, Records};

#[derive(Clone, Debug)]
pub struct BoxSettings {
    pub choice: Choice,
    pub access: Access,
    /// Time and output are for each command, the others for the whole box.
    pub limits: LimitSettings,
    /// After this long without a command or a forwarded connection, the box stops.
    pub idle: Duration,
    pub env: BTreeMap<String, String>,
}

/// Part of a box's stored form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct About {
    pub base: Oid,
    /// The base's tree, with the edits that the work tree had.
    pub start: Oid,
    pub choice: Choice,
    pub access: Access,
    pub limits: Limits,
    idle: Duration,
    env: BTreeMap<String, String>,
    ground: Ground,
    /// It was made for one command, and holds nothing that anybody wants once that has gone.
    pub disposable: bool,
    /// Its `.git` holds the objects that `start` adds to the base. Otherwise they are shown with the base's history.
    #[serde(default)]
    has_start_objects: bool,
}

impl About {
    pub fn layer_keys(&self) -> &[String] {
        &self.ground.keys
    }
}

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

fn check_name(what: &str, name: &str) -> Result<(), Error> {
    let wrong =
        || Error::Input(format!("{name:?} cannot name a {what}; use up to 64 small letters, digits, `-`, `_` and `.`"));
    Shelf::is_name(name).then_some(()).ok_or_else(wrong)
}

fn check_free(shelf: &Shelf, name: &str) -> Result<(), Error> {
    check_name("box", name)?;
    let taken =
        || Error::Input(format!("there is a box {name} already; choose another name, or `proofbox box rm {name}`"));
    (!shelf.has(name)).then_some(()).ok_or_else(taken)
}

fn snapshot_of(stored: &Stored<About>, name: &str) -> Result<Snapshot, Error> {
    stored.snapshots.iter().find(|snapshot| snapshot.name == name).cloned().ok_or_else(|| {
        let names: Vec<&str> = stored.snapshots.iter().map(|snapshot| snapshot.name.as_str()).collect();
        Error::Input(format!("the box {} has no snapshot {name:?}; it has {}", stored.name, names.join(", ")))
    })
}

fn info(shelf: &Shelf, stored: Stored<About>) -> Result<BoxInfo, Error> {
    let status = Client::new(shelf.folder(&stored.name)).status()?;
    let Stored { name, created, snapshots, about, .. } = stored;
    Ok(BoxInfo {
        name,
        running: status.is_some(),
        mode: about.choice.mode.unwrap_or_default(),
        base: about.base,
        created,
        snapshots: snapshots.into_iter().map(|snapshot| snapshot.name).collect(),
        forwards: status.map(|status| status.forwards).unwrap_or_default(),
        allow: about.access.allow,
        secrets: about.access.secrets,
    })
}

impl Gate {
    pub(crate) fn shelf(&self) -> Result<Shelf, Error> {
        Ok(Shelf::lock(&self.dirs, &self.key)?)
    }

    fn shelf_with(&self, name: &str) -> Result<(Shelf, Client), Error> {
        let shelf = self.shelf()?;
        if !shelf.has(name) {
            let names = shelf.names();
            let near = nearest(name, names.iter().map(String::as_str));
            let remedy = near.map_or("`proofbox box list` shows those of this repository".into(), |near| {
                format!("did you mean {near}?")
            });
            return Err(Error::Missing(format!("there is no box {name:?}; {remedy}")));
        }
        let client = Client::new(shelf.folder(name));
        Ok((shelf, client))
    }

    fn find_box(&self, name: &str) -> Result<(Shelf, Client, Stored<About>), Error> {
        let (shelf, client) = self.shelf_with(name)?;
        let stored = shelf.read(name)?;
        Ok((shelf, client, stored))
    }

    /// The cached layers below a box. If they are gone, they are made again.
    fn warm_layers(
        &self,
        shelf: &Shelf,
        stored: &mut Stored<About>,
        to_run: bool,
        progress: &dyn Progress,
    ) -> Result<Vec<PathBuf>, Error> {
        let about = &mut stored.about;
        if !if to_run { about.ground.is_whole(self, &about.choice)? } else { about.ground.has_layers(self)? } {
            let choice = self.again(about.choice.clone(), &Choice::default())?;
            let settings = BoxSettings {
                choice,
                access: about.access.clone(),
                limits: LimitSettings::default(),
                idle: about.idle,
                env: BTreeMap::new(),
            };
            about.ground = self.lay_ground((about.base.clone(), about.start.clone()), &settings, progress)?.0.ground;
            shelf.write(stored)?;
            // It only spares a stale build inside the box; no check rests on it.
            let _ = self.date_edits(&stored.about, &shelf.layers(stored));
        }
        stored.about.ground.layers(self)
    }

    pub fn new_box(
        &self,
        name: &str,
        start: &Start,
        settings: &BoxSettings,
        progress: &dyn Progress,
    ) -> Result<BoxInfo, Error> {
        check_free(&self.shelf()?, name)?;
        if self.settled(&settings.choice)?.mode == Some(SandboxMode::Local) {
            return Err(Error::Input(
                "local mode has no boxes; use `proofbox run --mode local`, or another mode".into(),
            ));
        }
        let (about, first) = self.lay_ground(self.starting_point(start, progress)?, settings, progress)?;
        let (shelf, stored) = self.shelve(name, about, &first)?;
        info(&shelf, stored)
    }

    pub(crate) fn shelve(
        &self,
        name: &str,
        about: About,
        first: &proofbox_sandbox::layer::Draft,
    ) -> Result<(Shelf, Stored<About>), Error> {
        let shelf = self.shelf()?;
        check_free(&shelf, name)?;
        let is_left = |name: &String| {
            let client = Client::new(shelf.folder(name));
            shelf.read::<About>(name).is_ok_and(|stored| stored.about.disposable)
                && !client.is_held()
                && client.is_leased() != Some(true)
                && client.stop().is_ok()
        };
        let left: Vec<String> = shelf.names().into_iter().filter(is_left).collect();
        if !left.is_empty() {
            left.iter().try_for_each(|name| shelf.remove(name))?;
            shelf.sweep();
        }
        let stored = shelf.create(name, first, &about.ground.layers(self)?, about)?;
        Ok((shelf, stored))
    }

    pub fn box_info(&self, name: &str) -> Result<BoxInfo, Error> {
        let (shelf, _, stored) = self.find_box(name)?;
        info(&shelf, stored)
    }

    pub fn boxes(&self) -> Result<Vec<BoxInfo>, Error> {
        let shelf = self.shelf()?;
        let all = shelf.names().iter().map(|name| shelf.read::<About>(name)).collect::<Result<Vec<_>, _>>()?;
        all.into_iter().filter(|stored| !stored.about.disposable).map(|stored| info(&shelf, stored)).collect()
    }

    /// The new box has the files, and none of the processes. Those of the old one run on.
    pub fn fork_box(
        &self,
        name: &str,
        new: &str,
        snapshot: Option<&str>,
        progress: &dyn Progress,
    ) -> Result<BoxInfo, Error> {
        let (shelf, client, mut stored) = self.find_box(name)?;
        check_free(&shelf, new)?;
        let from = snapshot.map(|name| snapshot_of(&stored, name)).transpose()?;
        let running = from.is_some() || client.settle(true)?;
        let warm = self.warm_layers(&shelf, &mut stored, false, progress)?;
        info(&shelf, shelf.fork(&mut stored, from.as_ref(), new, running, &warm)?)
    }

    /// Returns its name, which is a number unless one is given.
    pub fn snapshot_box(
        &self,
        name: &str,
        snapshot: Option<&str>,
        replace: bool,
        progress: &dyn Progress,
    ) -> Result<String, Error> {
        let (shelf, client, mut stored) = self.find_box(name)?;
        let last = stored.snapshots.iter().filter_map(|snapshot| snapshot.name.parse::<u32>().ok()).max();
        let snapshot = snapshot.map_or_else(|| last.unwrap_or(0).saturating_add(1).to_string(), str::to_owned);
        check_name("snapshot", &snapshot)?;
        if snapshot == Shelf::START {
            return Err(Error::Input(format!("the snapshot {snapshot} is how the box began; choose another name")));
        } else if !replace && snapshot_of(&stored, &snapshot).is_ok() {
            return Err(Error::Input(format!(
                "{name} has a snapshot {snapshot} already; choose another name, or add --replace"
            )));
        }
        let (running, warm) = (client.settle(true)?, self.warm_layers(&shelf, &mut stored, false, progress)?);
        shelf.snapshot(&mut stored, &snapshot, running, &warm)?;
        shelf.sweep();
        Ok(snapshot)
    }

    /// Goes back to a snapshot, by default the latest, and returns its name. The box's processes end.
    pub fn reset_box(&self, name: &str, snapshot: Option<&str>) -> Result<String, Error> {
        let (shelf, client, mut stored) = self.find_box(name)?;
        let to = snapshot_of(
            &stored,
            snapshot.or(stored.snapshots.last().map(|last| last.name.as_str())).unwrap_or(Shelf::START),
        )?;
        client.stop()?;
        shelf.reset(&mut stored, &to)?;
        shelf.sweep();
        Ok(to.name)
    }

    pub fn stop_box(&self, name: &str) -> Result<(), Error> {
        Ok(self.shelf_with(name)?.1.stop()?)
    }

    pub fn remove_box(&self, name: &str) -> Result<(), Error> {
        let (shelf, client) = self.shelf_with(name)?;
        client.stop()?;
        shelf.remove(name)?;
        shelf.sweep();
        Ok(())
    }

    /// Adds to what a box may reach. Its processes end, because a sandbox's network is fixed when it starts.
    pub fn allow_in_box(
        &self,
        name: &str,
        allow: Vec<Rule>,
        secrets: Vec<String>,
        progress: &dyn Progress,
    ) -> Result<(), Error> {
        let (shelf, client, mut stored) = self.find_box(name)?;
        let access = &mut stored.about.access;
        access.allow.retain(|known| !allow.contains(known));
        access.secrets.retain(|known| !secrets.contains(known));
        access.allow.extend(allow);
        access.secrets.extend(secrets);
        if !stored.about.choice.is_native() {
            return Err(proofbox_sandbox::no_allowlist().into());
        }
        self.network(&stored.about.access, true)?.leak_risk(None).inspect(|risk| progress.warn(risk));
        if client.settle(true)? {
            client.stop()?;
            progress.warn("the box was stopped to take the new rules; start its servers again");
        }
        Ok(shelf.write(&stored)?)
    }

    /// The change that a box holds, and how the box runs.
    pub fn box_change(&self, name: &str, progress: &dyn Progress) -> Result<(Change, Choice), Error> {
        let (shelf, client, mut stored) = self.find_box(name)?;
        if !client.is_held() {
            client.settle(false)?;
        }
        let (own, warm) = (shelf.layers(&stored), self.warm_layers(&shelf, &mut stored, false, progress)?);
        let About { base, start, choice, .. } = stored.about;
        let _reading = own.first().map(|top| proofbox_sandbox::layer::hold(top)).transpose()?;
        let proofbox_git::Snapshot { tree, excluded } =
            self.tree_in(&base, &start, &[&own[..], &warm].concat(), own.len())?;
        // What has landed of its work is no longer part of its change.
        let source = format!("the box {name}");
        let landed = Records::open(&self.dirs)?.last_landed(&self.repository(), &source, &stored.created)?;
        let base = landed.filter(|commit| self.store.is_ancestor(&base, commit).unwrap_or(false)).unwrap_or(base);
        Ok((Change { excluded, ..Change::new(base, tree, source) }, choice))
    }

    /// The same request, for what a box has changed by now, in the box's mode unless the request names one. The check
    /// uses nothing else of the box.
    pub fn request_for_box(
        &self,
        name: &str,
        mut request: crate::CheckRequest,
        progress: &dyn Progress,
    ) -> Result<crate::CheckRequest, Error> {
        let (change, choice) = self.box_change(name, progress)?;
        if self.is_empty(&change)? {
            progress.warn(&format!(
                "no file has changed in {name}; if the work is on another branch there, switch to that"
            ));
        }
        (request.change.source, request.choice) =
            (crate::Source::Recorded(change), self.again(choice, &request.choice)?);
        Ok(request)
    }

    /// What a box has changed, as a patch.
    pub fn box_diff(&self, name: &str, progress: &dyn Progress) -> Result<Vec<u8>, Error> {
        let (change, _) = self.box_change(name, progress)?;
        Ok(self.store.patch(&change.base, &change.tree)?)
    }
}
