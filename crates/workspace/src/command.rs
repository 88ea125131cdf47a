//! Runs one command in a sandbox of its own, and stores its output as evidence.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use proofbox_ecosystems::artifacts::ARTIFACTS;
use proofbox_ecosystems::{Selection, Suite, Tracing, mounts, results};
use proofbox_judge::{CommandRun, Trace};
use proofbox_net::Redactor;
use proofbox_report::{SandboxMode, Traffic};
use proofbox_sandbox::{
    Context, Job, Limits, MountKind, Network, ReadOnlyMount, RecentOutput, SandboxSpec, TempFolder, Workspace,
};
use proofbox_store::{Error, scrubbed};

use crate::access;
use crate::named_folder::NamedFolder;
use crate::runner::CommandRunner;

/// How often a running command's latest line is shown.
const OUTPUT_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NetworkAccess {
    Nothing,
    Setup,
    Tests,
}

pub(crate) struct CommandSpec<'a> {
    pub suite: &'a Suite,
    /// The command as it is shown to the user.
    pub command: &'a str,
    pub script: &'a str,
    pub env: &'a BTreeMap<String, String>,
    pub workspace: Workspace<'a>,
    pub network: NetworkAccess,
    pub selection: Option<Selection<'a>>,
    pub bytecode: Option<&'a Path>,
    /// The folders for which [`CommandResult::opened`] is wanted.
    pub watched: &'a [PathBuf],
    /// It runs in a folder that has the repository's name.
    pub is_named: bool,
}

pub struct CommandResult {
    pub run: CommandRun,
    pub output: String,
    pub reports: BTreeMap<String, Vec<u8>>,
    pub traffic: Vec<Traffic>,
    pub opened: Option<BTreeSet<PathBuf>>,
}

impl CommandRunner<'_> {
    /// Only whole lines are shown, since half a secret would not be recognised.
    fn show_latest_line(&self, recent: &RecentOutput) {
        let Some(mut bytes) = recent.if_changed() else { return };
        Redactor::new(self.grants.iter().flat_map(|grant| grant.value.lines())).redact(&mut bytes);
        self.secrets.redact(&mut bytes);
        let text = scrubbed(&results::readable(&bytes));
        if let Some(line) = text.rsplit(['\n', '\r']).skip(1).map(str::trim).find(|line| !line.is_empty()) {
            tracing::debug!(?line, "output");
            self.progress.output(line);
        }
    }

    /// A command of a suite's setup or build.
    pub fn command(
        &self,
        suite: &Suite,
        command: &str,
        workspace: Workspace<'_>,
        online: bool,
    ) -> Result<CommandResult, Error> {
        self.run(
            &CommandSpec {
                suite,
                command,
                script: command,
                env: &suite.environment(online),
                workspace,
                network: if online { NetworkAccess::Setup } else { NetworkAccess::Nothing },
                selection: None,
                bytecode: None,
                watched: &[],
                is_named: false,
            },
            &|_| false,
        )
    }

    /// The same without network, and with what it does to the changed files.
    pub(crate) fn traced_command(
        &self,
        suite: &Suite,
        command: &str,
        workspace: Workspace<'_>,
        tracing: &Tracing,
        watched: &[PathBuf],
    ) -> Result<(CommandResult, Trace), Error> {
        let (script, env) =
            (&tracing.around(command), &suite.environment(false).into_iter().chain(tracing.variables()).collect());
        let network = NetworkAccess::Nothing;
        let done = self.run(
            &CommandSpec {
                suite,
                command,
                script,
                env,
                workspace,
                network,
                selection: None,
                bytecode: None,
                watched,
                is_named: false,
            },
            &|_| false,
        )?;
        let trace = tracing.read(&done.reports, &suite.dir, &[]);
        Ok((done, trace))
    }

    pub(crate) fn run(
        &self,
        spec: &CommandSpec<'_>,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
    ) -> Result<CommandResult, Error> {
        let mut shown = self.mounts(&[spec.suite])?;
        let is_named = spec.is_named && self.environment.mode() == SandboxMode::Native;
        let named = is_named.then(|| NamedFolder::of(self.store)).flatten();
        let inward = |text: &str| named.as_ref().map_or_else(|| text.into(), |named| named.inward(text));
        let select = spec.selection.map(|_| TempFolder::new(&self.store.dirs)).transpose()?;
        if let Some((folder, selection)) = select.as_ref().zip(spec.selection) {
            selection
                .files(&spec.suite.dir)
                .iter()
                .try_for_each(|(name, text)| fs::write(folder.path().join(name), inward(text)))
                .doing("select tests")?;
            shown.push(ReadOnlyMount {
                source: folder.path().into(),
                target: mounts::SELECT.into(),
                kind: MountKind::Scripts,
            });
        }
        let for_setup =
            access::grants(if spec.network == NetworkAccess::Setup { &self.registry_secrets } else { &[] })?;
        // A package manager may refuse to start if a variable in its settings is missing.
        let unusable = self.registry_secrets.iter().map(|secret| (secret.name.clone(), "only-for-setup".to_owned()));
        let env = &unusable.chain(spec.env.clone()).collect();
        let (network, grants) = match spec.network {
            NetworkAccess::Nothing => (Network::None, &[][..]),
            NetworkAccess::Setup => {
                (Network::Setup { only: self.setup_hosts.as_deref(), secrets: &self.registry_secrets }, &for_setup[..])
            }
            NetworkAccess::Tests => (Network::Policy(&self.network), &self.grants[..]),
        };
        let site = SandboxSpec {
            workspace: spec.workspace,
            shown: &shown,
            network,
            limits: Limits::new(&self.policy.limits),
            watched: spec.watched,
            alias: named.as_ref().map(NamedFolder::path),
        };
        let has_services = spec.network == NetworkAccess::Tests && !spec.suite.needs.is_empty();
        let may_need_databases = match spec.network {
            NetworkAccess::Tests => !has_services,
            NetworkAccess::Nothing => spec.suite.may_need_databases(spec.command),
            NetworkAccess::Setup => false,
        };
        let script = if may_need_databases { spec.suite.start_databases() } else { String::new() }
            + &named.as_ref().map(|named| named.enter(&spec.suite.dir)).unwrap_or_default()
            + &inward(spec.script);
        let recent_output = RecentOutput::default();
        let job = Job {
            recent_output: &recent_output,
            site,
            script: &script,
            dir: &spec.suite.dir,
            env,
            path: &spec.suite.path(),
            grants,
            bytecode: spec.bytecode,
        };
        let wanted = || if self.progress.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) };
        wanted()?;
        let command = self.secrets.redacted(spec.command);
        tracing::info!(suite = ?spec.suite.name, ?command, network = ?spec.network, "command started");
        let shown_at = Cell::new(Duration::ZERO);
        let watch = |taken| {
            if taken > shown_at.get() + OUTPUT_INTERVAL {
                shown_at.set(taken);
                self.show_latest_line(&recent_output);
            }
            overdue(taken) || wanted().is_err()
        };
        let ran = if has_services {
            self.run_with_services(spec.suite, &job, overdue)
        } else {
            self.backend.run(&job, &watch).map_err(Error::from)
        };
        // A cancelled run says nothing about the code, so its result must not be cached.
        let mut ran = wanted().map(|()| ran)??;
        let (files, left_out) =
            ran.reports.remove(ARTIFACTS).map(|tar| proofbox_probes::artifacts(&tar)).unwrap_or_default();
        left_out.iter().for_each(|name| self.note_dropped(name));
        let mut artifacts = Vec::new();
        for (name, bytes) in files {
            let name = self.secrets.redacted(&name);
            artifacts.extend(self.store_artifact(&name, bytes)?.map(|sha256| (name, sha256)));
        }
        for bytes in ran.reports.values_mut().chain([&mut ran.output]) {
            self.secrets.redact(bytes);
            named.iter().for_each(|named| named.outward(bytes));
        }
        let output = results::readable(&ran.output);
        let run = CommandRun {
            suite: Some(spec.suite.name.clone()).filter(|name| name != "."),
            command,
            status: ran.status,
            limit: ran.limit,
            ms: ran.time.as_millis().try_into().unwrap_or(u64::MAX),
            tail: results::end_of(&output),
            log: self.store.evidence.put(output.as_bytes())?,
            har: (!ran.seen.har.is_empty())
                .then(|| self.store.evidence.put(scrubbed(&self.secrets.redacted(&ran.seen.har.to_json())).as_bytes()))
                .transpose()?,
            artifacts,
            is_reused: false,
        };
        tracing::info!(command = ?run.command, run.status, run.ms, limit = ?run.limit, "command ended");
        self.note_sandbox(&mut ran, spec.network == NetworkAccess::Tests);
        Ok(CommandResult { run, output, reports: ran.reports, traffic: ran.seen.traffic, opened: ran.opened })
    }
}
