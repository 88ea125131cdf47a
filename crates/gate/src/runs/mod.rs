//! A command in a box of its own, so that its inputs can be recorded and what it changed can be checked.

mod record;
mod replay;
mod tee;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, SystemTime};

use globset::GlobSet;
use proofbox_git::Snapshot;
use proofbox_model::{Change, LimitSettings, Oid, Report, RunRecord};
use proofbox_net::Mock;
use proofbox_sandbox::boxes::{Client, Launch};
use proofbox_sandbox::{Caller, Exec, Limits, Outcome, Size, execute, keep_saving};
use record::globs;
use tee::{Tee, Teeing};

use crate::boxes::About;
use crate::{
    Access, BoxCommand, BoxSettings, CheckRequest, Choice, Error, Gate, Progress, Records, Request, Source, Start,
    digest,
};

#[derive(Clone, Debug)]
pub struct RunRequest {
    pub command: Vec<OsString>,
    /// Relative to the repository's root.
    pub dir: PathBuf,
    /// A variable without a value is passed on from the caller's, and is not recorded.
    pub env: BTreeMap<String, Option<String>>,
    pub choice: Choice,
    pub access: Access,
    pub limits: LimitSettings,
    pub record: bool,
    /// Globs of files to record too, relative to `dir`.
    pub keep: Vec<String>,
    pub propose: bool,
}

/// A box that is ready for its command. Unless it may hold work that is still to be checked, it goes when this does.
pub struct Prepared<'a> {
    gate: &'a Gate,
    request: RunRequest,
    name: String,
    about: About,
    launch: Launch,
    /// How many of its layers are its own.
    own: usize,
    exec: Exec,
    keep: GlobSet,
    hold: Option<File>,
    holds_work: bool,
}

pub struct Finished<'a> {
    pub outcome: Outcome,
    prepared: Prepared<'a>,
    streams: Tee,
}

impl Gate {
    pub fn prepare_run(
        &self,
        start: &Start,
        request: RunRequest,
        progress: &dyn Progress,
    ) -> Result<Prepared<'_>, Error> {
        let quiet = Quiet(progress);
        let point = self.starting_point(start, if request.propose { progress } else { &quiet })?;
        self.prepare_at(point, request, Vec::new(), progress)
    }

    /// `answers` come before any other mocks, and are not recorded as settings.
    fn prepare_at(
        &self,
        point: (Oid, Oid),
        request: RunRequest,
        answers: Vec<Mock>,
        progress: &dyn Progress,
    ) -> Result<Prepared<'_>, Error> {
        let keep = globs(&request.keep, &request.dir)?;
        let variable = |(name, value): (&String, &Option<String>)| {
            let value = value.clone().map(OsString::from).or_else(|| std::env::var_os(name));
            value
                .map(|value| (name.into(), value))
                .ok_or_else(|| Error::Input(format!("{name:?} is not set; write --env NAME=VALUE")))
        };
        let env = proofbox_sandbox::terminal_variables()
            .map(Ok)
            .chain(request.env.iter().map(variable))
            .collect::<Result<_, _>>()?;
        let mut access = request.access.clone();
        access.trace |= request.record;
        access.mocks.splice(..0, answers);
        let settings = BoxSettings {
            choice: request.choice.clone(),
            access,
            limits: request.limits,
            idle: Duration::from_secs(1800),
            env: BTreeMap::new(),
        };
        let (mut about, first) = self.lay_ground(point, &settings, progress)?;
        about.disposable = !request.propose;
        let command =
            BoxCommand { argv: request.command.clone(), dir: request.dir.clone(), env, ..BoxCommand::default() };
        let exec = about.exec(&command, crate::grants(&self.network(&about.access, about.choice.is_native())?)?);

        let name = format!("run-{}", digest::hex(&digest::random::<3>()?));
        let (shelf, mut stored) = self.shelve(&name, about, &first)?;
        let (hold, own) = (Client::new(shelf.folder(&name)).hold()?, shelf.layers(&stored).len());
        let launch = self.launch(&shelf, &mut stored, progress)?;
        Ok(Prepared {
            gate: self,
            request,
            name,
            about: stored.about,
            launch,
            own,
            exec,
            keep,
            hold: Some(hold),
            holds_work: false,
        })
    }
}

struct Quiet<'a>(&'a dyn Progress);

impl Progress for Quiet<'_> {
    fn step(&self, doing: &str) {
        self.0.step(doing);
    }

    fn warn(&self, _: &str) {}

    fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

impl<'a> Prepared<'a> {
    pub fn limits(&self) -> Limits {
        self.about.limits
    }

    pub fn run(mut self, caller: &mut dyn Caller, terminal: Option<Size>) -> Result<Finished<'a>, Error> {
        let gate = self.gate;
        let backend = self.launch.recipe.backend(&gate.dirs, &gate.operator)?;
        let live = self.launch.open(&*backend)?;
        self.exec.command.terminal = terminal;
        let input = Arc::new(Mutex::new((self.request.record && terminal.is_none()).then(Vec::new)));
        let mut teeing = Teeing { caller, tee: Tee { input, ..Tee::default() } };
        let wanted = self.request.record || self.request.propose;
        let (outcome, saved) = std::thread::scope(|scope| {
            // Where the back end works on a copy, hours of work must not hang on this process's life.
            let (running, over) = mpsc::channel::<()>();
            let live = &*live;
            scope.spawn(move || wanted.then(|| keep_saving(live, &over)));
            let outcome = execute(live, &self.exec, &mut teeing);
            drop(running);
            let is_there = outcome.as_ref().is_ok_and(|outcome| wanted && !outcome.ended_all);
            (outcome, if is_there { live.save() } else { Ok(()) })
        });
        self.holds_work = self.request.propose && outcome.is_ok();
        saved?;
        if let Some(top) = self.launch.layers.first().filter(|_| self.holds_work) {
            proofbox_sandbox::layer::sync(top, SystemTime::UNIX_EPOCH)?;
        }
        Ok(Finished { outcome: outcome?, prepared: self, streams: teeing.tee })
    }

    fn files(&self) -> Result<Snapshot, Error> {
        self.gate.tree_in(&self.about.base, &self.about.start, &self.launch.layers, self.own)
    }
}

impl Drop for Prepared<'_> {
    fn drop(&mut self) {
        self.hold.take();
        if !self.holds_work {
            let _ = self.gate.remove_box(&self.name);
        }
    }
}

impl Finished<'_> {
    /// The box that keeps the command's work until it has been checked.
    pub fn box_name(&self) -> &str {
        &self.prepared.name
    }

    /// Checks what the command changed; `None` if that is nothing. After an error, the box is kept.
    pub fn propose(
        &mut self,
        message: Option<String>,
        must_fix: Vec<String>,
        record: Option<&mut RunRecord>,
        progress: &dyn Progress,
    ) -> Result<Option<Report>, Error> {
        let prepared = &mut self.prepared;
        let (gate, about, Snapshot { tree, excluded }) = (prepared.gate, &prepared.about, prepared.files()?);
        let program =
            prepared.request.command.first().map(|word| Path::new(word).file_name().unwrap_or(word).to_string_lossy());
        let source = format!("a run of {}", program.unwrap_or_default());
        let change = (tree != about.start).then(|| Change {
            message,
            excluded,
            ..Change::new(about.base.clone(), tree, source)
        });
        let check = |change| {
            let change = Request { source: Source::Recorded(change), base: None, message: None };
            gate.check(&CheckRequest { must_fix, choice: about.choice.clone(), ..CheckRequest::of(change) }, progress)
        };
        let report = change.map(check).transpose()?;
        prepared.holds_work = false;
        if let Some((record, report)) = record.zip(report.as_ref()) {
            record.check = Some(report.id.clone());
            Records::open(&gate.dirs)?.add_run(record)?;
        }
        Ok(report)
    }
}
