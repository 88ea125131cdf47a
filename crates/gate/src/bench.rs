//! What the stages of one check share, and how they run a command.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use proofbox_git::{Store, Tree};
use proofbox_lang::secrets::Secrets;
use proofbox_lang::{Selection, Suite, results, tools};
use proofbox_model::{CommandRun, Evidence, Files, Isolation, Oid, Policy, SandboxMode, Traffic, text};
use proofbox_net::{Grant, Rule};
use proofbox_sandbox::{
    Backend, Context, Dirs, Job, Limits, Network, Ran, Shown, ShownKind, Site, TempFolder, Workspace,
};

use crate::environment::Environment;
use crate::gc::Cache;
use crate::git_history::GitHistory;
use crate::{Access, Error, Gate, Progress, access, digest, scrubbed};

/// Raise this when a layer's `.git` is written differently, so that no older layer is built upon.
const CHECKOUT_FORMAT: u32 = 2;

pub(crate) struct Bench<'a> {
    pub gate: &'a Gate,
    pub store: &'a Store,
    pub policy: &'a Policy,
    pub history: GitHistory<'a>,
    pub layers: Cache<'a>,
    pub backend: Box<dyn Backend>,
    /// Differs whenever the machine, the policy or proofbox itself would make a layer differently.
    pub fingerprint: String,
    /// The suites and names of tests that have varied on some base.
    pub known_flaky: Vec<(String, String)>,
    /// The base's cached results are not to be used.
    pub afresh: bool,
    pub quick: bool,
    pub is_reviewed: bool,
    pub must_fix: &'a [String],
    pub secrets: &'a Secrets,
    pub setup_hosts: Option<Vec<Rule>>,
    /// What tests may reach, and the secrets for it.
    pub network: proofbox_net::Policy,
    pub grants: Vec<Grant>,
    pub environment: Environment,
    pub tools: PathBuf,
    pub progress: &'a dyn Progress,
    pub trail: &'a Trail,
}

/// What a check leaves for its report, beside its observations.
#[derive(Default)]
pub(crate) struct Trail(Mutex<Marks>);

#[derive(Default)]
pub(crate) struct Marks {
    pub times: BTreeMap<&'static str, Duration>,
    pub isolation: Option<Isolation>,
    pub traffic: BTreeSet<Traffic>,
    /// The part of it that tests were refused.
    pub denied: BTreeSet<Traffic>,
    pub evidence: Vec<Evidence>,
    /// The bytes of pictures, videos and artifacts so far, and the names of those that had no room.
    pub exhibited: usize,
    pub dropped: BTreeSet<String>,
    /// Some suite had no results from an earlier run on the base.
    pub is_base_new: bool,
}

impl Trail {
    pub fn marks(&self) -> MutexGuard<'_, Marks> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn timed<T>(&self, stage: &'static str, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let done = work();
        *self.marks().times.entry(stage).or_default() += began.elapsed();
        done
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Nothing,
    Setup,
    Tests,
}

pub(crate) struct Step<'a> {
    pub suite: &'a Suite,
    /// As people know it.
    pub command: &'a str,
    pub script: &'a str,
    pub env: &'a BTreeMap<String, String>,
    pub workspace: Workspace<'a>,
    pub reach: Reach,
    pub selection: Option<Selection<'a>>,
    pub bytecode: Option<&'a Path>,
}

pub(crate) struct Done {
    pub run: CommandRun,
    pub output: String,
    pub reports: BTreeMap<String, Vec<u8>>,
    pub traffic: Vec<Traffic>,
    pub opened: Option<BTreeSet<PathBuf>>,
}

impl<'a> Bench<'a> {
    pub fn new(
        gate: &'a Gate,
        base: &Oid,
        environment: Environment,
        policy: &'a Policy,
        secrets: &'a Secrets,
        progress: &'a dyn Progress,
        trail: &'a Trail,
    ) -> Result<Self, Error> {
        let setup_hosts = policy.network.setup.as_deref().map(access::rules).transpose()?;
        let backend = environment.recipe.backend(&gate.dirs, &gate.operator)?;
        let fingerprint =
            digest::short(&(env!("CARGO_PKG_VERSION"), CHECKOUT_FORMAT, backend.fingerprint(), &setup_hosts));
        let (layers, tools) = (Cache::open(gate)?, install_tools(&gate.dirs)?);
        Ok(Self {
            gate,
            store: &gate.store,
            policy,
            history: GitHistory::of(gate, base, None)?,
            layers,
            backend,
            fingerprint,
            known_flaky: Vec::new(),
            afresh: false,
            quick: false,
            is_reviewed: false,
            must_fix: &[],
            secrets,
            setup_hosts,
            network: proofbox_net::Policy::default(),
            grants: Vec::new(),
            environment,
            tools,
            progress,
            trail,
        })
    }

    /// Lets tests reach what the base's policy names.
    pub fn with_network(self, base: &dyn Files) -> Result<Self, Error> {
        let mut network = self.gate.network(&Access::default().with_repository(self.policy, base)?, false)?;
        network.trace = true;
        Ok(Self { grants: access::grants(&network)?, network, ..self })
    }

    pub fn suites(&self, base: &Tree<'_>) -> Result<Vec<Suite>, Error> {
        let name =
            digest::of_this_binary(&format!("suites-{}", digest::short(&(&self.policy.root, &self.policy.suites))));
        let detect =
            || Ok(serde_json::to_vec(&proofbox_lang::suites(base, self.policy)).map_err(std::io::Error::other)?);
        let mut suites: Vec<Suite> =
            serde_json::from_slice(&self.store.memo(&base.oid, &name, detect)?).doing("read the detected commands")?;
        self.environment.create.iter().for_each(|first| suites.iter_mut().for_each(|suite| suite.set_up_after(first)));
        Ok(suites)
    }

    /// At the same time, unless they would share this machine's ports.
    pub fn both<A: Send, B>(
        &self,
        one: impl FnOnce() -> Result<A, Error> + Send,
        other: impl FnOnce() -> Result<B, Error>,
    ) -> Result<(A, B), Error> {
        if self.environment.mode() == SandboxMode::Local && !self.policy.services.is_empty() {
            return Ok((one()?, other()?));
        }
        std::thread::scope(|scope| {
            let one = scope.spawn(one);
            let other = other();
            Ok((one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, other?))
        })
    }

    /// How many sandboxes are worth running at once. Tests also wait, so two are even on one core.
    pub fn width(&self) -> usize {
        match self.environment.mode() {
            // They would share this machine's ports.
            SandboxMode::Local => 1,
            _ => self
                .backend
                .width()
                .unwrap_or_else(|| std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2))),
        }
    }

    pub fn say(&self, suite: &Suite, doing: &str) {
        self.progress.step(&if suite.name == "." { doing.into() } else { format!("{}: {doing}", suite.name) });
    }

    /// Lists a command's log in the report.
    pub fn cite(&self, name: &str, run: &CommandRun) {
        let (evidence, first) = (&mut self.trail.marks().evidence, name);
        let numbered = (1..).map(|number| if number == 1 { name.to_owned() } else { format!("{name}-{number}") });
        let name = numbered
            .take(evidence.len() + 1)
            .find(|name| evidence.iter().all(|known| known.name != *name))
            .unwrap_or_default();
        let traffic = |sha256: &String| Evidence {
            name: format!("{name}.har"),
            command: None,
            status: None,
            sha256: sha256.clone(),
        };
        evidence.extend(run.har.iter().map(traffic));
        let exhibit = |(own, sha256): &(String, String)| Evidence { name: format!("{name}-{own}"), ..traffic(sha256) };
        // Those of a repeat that ended alike would only be more of the same.
        let is_alike = evidence.iter().any(|known| {
            known.name.starts_with(first)
                && known.command.as_ref() == Some(&run.command)
                && known.status == Some(run.status)
        });
        evidence.extend(run.exhibits.iter().filter(|_| name == first || !is_alike).map(exhibit));
        evidence.push(Evidence {
            name,
            command: Some(run.command.clone()),
            status: Some(run.status),
            sha256: run.log.clone(),
        });
    }

    /// Lists a text in the report, less any secret.
    pub fn cite_text(&self, name: &str, text: &str) -> Result<(), Error> {
        let sha256 = self.gate.evidence.put(self.secrets.redacted(text).as_bytes())?;
        self.trail.marks().evidence.push(Evidence { name: name.into(), command: None, status: None, sha256 });
        Ok(())
    }

    pub fn command(&self, suite: &Suite, command: &str, workspace: Workspace<'_>, online: bool) -> Result<Done, Error> {
        self.run(
            &Step {
                suite,
                command,
                script: command,
                env: &suite.environment(online),
                workspace,
                reach: if online { Reach::Setup } else { Reach::Nothing },
                selection: None,
                bytecode: None,
            },
            &|_| false,
        )
    }

    pub fn run(&self, step: &Step<'_>, overdue: &(dyn Fn(Duration) -> bool + Sync)) -> Result<Done, Error> {
        let mut shown = shown(&self.history, &self.tools, self.progress)?;
        let select = step.selection.map(|_| TempFolder::new(&self.gate.dirs)).transpose()?;
        if let Some((folder, selection)) = select.as_ref().zip(step.selection) {
            selection
                .files(&step.suite.dir)
                .iter()
                .try_for_each(|(name, text)| fs::write(folder.path().join(name), text))
                .doing("select tests")?;
            shown.push(Shown { source: folder.path().into(), target: tools::SELECT.into(), kind: ShownKind::Scripts });
        }
        let (network, grants) = match step.reach {
            Reach::Nothing => (Network::None, &[][..]),
            Reach::Setup => (Network::Setup { only: self.setup_hosts.as_deref() }, &[][..]),
            Reach::Tests => (Network::Policy(&self.network), &self.grants[..]),
        };
        let site = Site { workspace: step.workspace, shown: &shown, network, limits: Limits::new(&self.policy.limits) };
        let job = Job {
            site,
            script: step.script,
            dir: &step.suite.dir,
            env: step.env,
            path: &step.suite.path(),
            grants,
            bytecode: step.bytecode,
        };
        let wanted = || if self.progress.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) };
        wanted()?;
        let ran = if step.reach == Reach::Tests && !step.suite.needs.is_empty() {
            self.run_beside(step.suite, &job, overdue)
        } else {
            self.backend.run(&job, &|taken| overdue(taken) || wanted().is_err()).map_err(Error::from)
        };
        // What was cut short says nothing about the code, and must reach no cache.
        let mut ran = wanted().map(|()| ran)??;
        let (files, left_out) =
            ran.reports.remove(tools::ARTIFACTS).map(|tar| proofbox_drive::artifacts(&tar)).unwrap_or_default();
        self.trail.marks().dropped.extend(left_out.iter().map(|name| self.secrets.redacted(name)));
        let mut exhibits = Vec::new();
        for (name, bytes) in files {
            let name = self.secrets.redacted(&name);
            exhibits.extend(self.exhibit(&name, bytes)?.map(|sha256| (name, sha256)));
        }
        ran.reports.values_mut().chain([&mut ran.output]).for_each(|bytes| self.secrets.redact(bytes));
        let output = results::readable(&ran.output);
        let run = CommandRun {
            command: self.secrets.redacted(step.command),
            status: ran.status,
            limit: ran.limit,
            ms: ran.time.as_millis().try_into().unwrap_or(u64::MAX),
            tail: text::tail(&output, 12),
            log: self.gate.evidence.put(output.as_bytes())?,
            har: (!ran.seen.har.is_empty())
                .then(|| self.gate.evidence.put(scrubbed(&self.secrets.redacted(&ran.seen.har.to_json())).as_bytes()))
                .transpose()?,
            exhibits,
        };
        self.note_surroundings(&mut ran, step.reach == Reach::Tests);
        Ok(Done { run, output, reports: ran.reports, traffic: ran.seen.traffic, opened: ran.opened })
    }

    /// Redacts a sandbox's traffic, and keeps that and its isolation for the report.
    pub fn note_surroundings(&self, ran: &mut Ran, is_test: bool) {
        for line in &mut ran.seen.traffic {
            let texts = [Some(&mut line.host), line.request.as_mut().map(|(_, path)| path), line.allow.as_mut()];
            texts.into_iter().flatten().for_each(|text| *text = self.secrets.redacted(text));
        }
        let mut marks = self.trail.marks();
        // The report has the weakest, and that of a setup only if there is no other.
        let weakness = |kept: &Isolation| (kept.leak.is_some(), kept.network.is_some());
        marks.isolation = marks.isolation.take().into_iter().chain([ran.isolation.clone()]).max_by_key(weakness);
        marks.traffic.extend(ran.seen.traffic.clone());
        marks.denied.extend(ran.seen.traffic.iter().filter(|line| is_test && line.denied.is_some()).cloned());
    }
}

/// The folders of proofbox's own that every sandbox on layers needs.
pub(crate) fn shown(history: &GitHistory<'_>, tools: &Path, progress: &dyn Progress) -> Result<Vec<Shown>, Error> {
    let tools = Shown { source: tools.into(), target: tools::TOOLS.into(), kind: ShownKind::Scripts };
    Ok([history.shown(progress)?, vec![tools]].concat())
}

pub(crate) fn install_tools(dirs: &Dirs) -> Result<PathBuf, Error> {
    let folder = dirs.cache.join(format!("tools-{}", digest::short(&tools::FILES)));
    if !folder.exists() {
        let draft = TempFolder::new(dirs)?;
        let write = |(path, contents): &(&str, &str)| {
            let file = draft.path().join(path);
            file.parent().map(fs::create_dir_all).transpose()?;
            fs::write(&file, contents)?;
            fs::set_permissions(file, fs::Permissions::from_mode(if path.starts_with("bin/") { 0o755 } else { 0o644 }))
        };
        tools::FILES.iter().try_for_each(write).doing("unpack the test reporters")?;
        // Another check may have been quicker.
        fs::rename(draft.path(), &folder)
            .or_else(|cause| folder.exists().then_some(()).ok_or(cause))
            .doing("unpack the test reporters")?;
    }
    Ok(folder)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_tools_and_the_sandbox_agree_on_paths() {
        assert_eq!((super::tools::WORK, super::tools::OUT), (proofbox_sandbox::WORK, proofbox_sandbox::OUT));
    }
}
