//! Runs a command in a box of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, SystemTime};

use globset::GlobSet;
use proofbox_git::Snapshot;
use proofbox_net::Mock;
use proofbox_probes::{ProbeSandbox, RunningNeeds};
use proofbox_report::{Change, LimitSettings, Oid, SourceKind};
use proofbox_sandbox::boxes::{Client, Launch};
use proofbox_sandbox::{Caller, Exec, Limits, Live, Outcome, Size, execute, keep_saving};
use proofbox_store::{Error, Progress, digest};
use proofbox_workspace::{Access, SandboxChoice, grants, read_policy};

use crate::config::{BoxCommand, BoxConfig, BoxSettings, Start};
use crate::drive::without_needs;
use crate::handle::Boxes;
use crate::runs::globs::globs;
use crate::runs::tee::{Tee, Teeing};

#[derive(Clone, Debug)]
pub struct RunRequest {
    pub command: Vec<OsString>,
    /// Relative to the repository's root.
    pub dir: PathBuf,
    /// A variable without a value is inherited from the caller's environment, and its value is not recorded.
    pub env: BTreeMap<String, Option<String>>,
    pub choice: SandboxChoice,
    pub access: Access,
    pub limits: LimitSettings,
    pub record: bool,
    /// Globs of files to record too, relative to `dir`.
    pub keep: Vec<String>,
    pub propose: bool,
}

/// A box that is ready for its command. It is removed on drop, unless it may hold work that is still to be checked.
pub struct Prepared<'a> {
    pub(super) boxes: Boxes<'a>,
    pub(super) request: RunRequest,
    name: String,
    pub(super) config: BoxConfig,
    pub(super) launch: Launch,
    /// How many of the layers are the box's own, not cached ones.
    own: usize,
    pub(super) exec: Exec,
    pub(super) keep: GlobSet,
    hold: Option<File>,
    holds_work: bool,
    /// Set if the tests' services are to run beside the command. It hears how they start.
    with_needs: Option<&'a dyn Progress>,
}

pub struct Finished<'a> {
    pub outcome: Outcome,
    pub(super) prepared: Prepared<'a>,
    pub(super) streams: Tee,
}

impl<'a> Boxes<'a> {
    pub fn prepare_run(
        &self,
        start: &Start,
        request: RunRequest,
        progress: &dyn Progress,
    ) -> Result<Prepared<'a>, Error> {
        let quiet = Quiet(progress);
        let point = self.starting_point(start, if request.propose { progress } else { &quiet })?;
        self.prepare_at(point, request, Vec::new(), progress)
    }

    /// `answers` take precedence over other mocks, and are not recorded as settings.
    pub(super) fn prepare_at(
        &self,
        point: (Oid, Oid),
        request: RunRequest,
        answers: Vec<Mock>,
        progress: &dyn Progress,
    ) -> Result<Prepared<'a>, Error> {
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
        let (mut config, first) = self.prepare(point, &settings, progress)?;
        config.disposable = !request.propose;
        let command =
            BoxCommand { argv: request.command.clone(), dir: request.dir.clone(), env, ..BoxCommand::default() };
        let exec =
            config.exec(&command, grants(&config.access.policy_in(self.store, config.choice.is_native())?.secrets)?);

        let name = format!("run-{}", digest::hex(&digest::random::<3>()?));
        let (box_store, mut stored) = self.add(&name, config, &first)?;
        let (hold, own) = (Client::new(box_store.folder(&name)).hold()?, box_store.layers(&stored).len());
        let launch = self.launch(&box_store, &mut stored, progress)?;
        Ok(Prepared {
            boxes: *self,
            request,
            name,
            config: stored.config,
            launch,
            own,
            exec,
            keep,
            hold: Some(hold),
            holds_work: false,
            with_needs: None,
        })
    }
}

struct Quiet<'a>(&'a dyn Progress);

impl Progress for Quiet<'_> {
    fn step(&self, doing: &str) {
        self.0.step(doing);
    }

    fn output(&self, line: &str) {
        self.0.output(line);
    }

    fn warn(&self, _: &str) {}

    fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

impl<'a> Prepared<'a> {
    pub fn limits(&self) -> Limits {
        self.config.limits
    }

    /// Has the databases and services that the tests need run beside the command.
    pub fn start_needs(&mut self, progress: &'a dyn Progress) {
        self.with_needs = Some(progress).filter(|_| !self.config.base_layers.needs.is_empty());
    }

    fn needs_in(&self, live: &Arc<dyn Live>, progress: &dyn Progress) -> Result<RunningNeeds, Error> {
        let git = &self.boxes.store.git;
        let (policy, _) = read_policy(&git.tree(&git.tree_of(&self.config.base)?)?, None)?;
        let template = self.config.exec(&BoxCommand::default(), self.exec.grants.clone());
        let (sandbox, mut running) = (ProbeSandbox::of_box(live, template, Arc::default()), RunningNeeds::default());
        let start = || running.start(&sandbox, &self.config.base_layers.needs, &policy);
        if let Err(why) = ProbeSandbox::watched(&sandbox.over, &|_| progress.is_cancelled(), start) {
            progress.warn(&without_needs(&why));
        }
        Ok(running)
    }

    pub fn run(mut self, caller: &mut dyn Caller, terminal: Option<Size>) -> Result<Finished<'a>, Error> {
        let store = self.boxes.store;
        let backend = self.launch.recipe.backend(&store.dirs, &store.operator)?;
        let live: Arc<dyn Live> = self.launch.open(&*backend)?.into();
        let _needs = self.with_needs.map(|progress| self.needs_in(&live, progress)).transpose()?;
        self.exec.command.terminal = terminal;
        let input = Arc::new(Mutex::new((self.request.record && terminal.is_none()).then(Vec::new)));
        let mut teeing = Teeing { caller, tee: Tee { input, ..Tee::default() } };
        let wanted = self.request.record || self.request.propose;
        let (outcome, saved) = std::thread::scope(|scope| {
            // If the back end works on a copy, save it regularly, so that killing this process does not lose hours of
            // work.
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

    pub(super) fn files(&self) -> Result<Snapshot, Error> {
        self.boxes.tree_in(&self.config.base, &self.config.start, &self.launch.layers, self.own)
    }
}

impl Drop for Prepared<'_> {
    fn drop(&mut self) {
        self.hold.take();
        if !self.holds_work {
            let _ = self.boxes.remove(&self.name);
        }
    }
}

impl Finished<'_> {
    /// The box that keeps the command's work until it has been checked.
    pub fn box_name(&self) -> &str {
        &self.prepared.name
    }

    pub fn choice(&self) -> &SandboxChoice {
        &self.prepared.config.choice
    }

    /// What the command changed; `None` if that is nothing.
    pub fn change(&self) -> Result<Option<Change>, Error> {
        let (config, Snapshot { tree, excluded }) = (&self.prepared.config, self.prepared.files()?);
        let program = self.prepared.request.command.first().map(|word| Path::new(word).file_name().unwrap_or(word));
        let source = format!("a run of {}", program.unwrap_or_default().to_string_lossy());
        let change =
            Change { excluded, source_kind: SourceKind::Anonymous, ..Change::new(config.base.clone(), tree, source) };
        Ok((change.tree != config.start).then_some(change))
    }

    /// Marks the command's work as checked, so that the box is removed on drop.
    pub fn release(&mut self) {
        self.prepared.holds_work = false;
    }
}
