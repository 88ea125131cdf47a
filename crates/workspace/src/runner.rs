//! What all commands on one base share: the back end, the policy, the cached layers and the recorder.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use proofbox_ecosystems::Suite;
use proofbox_git::Tree;
use proofbox_net::{Grant, Rule, Secret};
use proofbox_report::{Files, Oid, Policy, SandboxMode};
use proofbox_sandbox::{Backend, Context, Ran, ReadOnlyMount};
use proofbox_store::{Error, Progress, Store, digest, scrubbed};
use proofbox_syntax::secrets::Secrets;

use crate::access::{self, Access};
use crate::cache::Cache;
use crate::environment::Environment;
use crate::git_history::GitHistory;
use crate::recorder::Recorder;
use crate::{mounts, tools};

/// Raise this when a layer's notes, `.git` or home folder are written differently, so that no older layer is built upon.
const CHECKOUT_FORMAT: u32 = 4;

pub struct CommandRunner<'a> {
    pub store: &'a Store,
    pub policy: &'a Policy,
    /// The secrets to redact from all output.
    pub secrets: &'a Secrets,
    pub progress: &'a dyn Progress,
    pub recorder: &'a Recorder,
    pub layers: Cache<'a>,
    pub environment: Environment,
    /// Whether a command that passed may be left out while none of its inputs has changed.
    pub reuses_results: bool,
    pub(crate) history: GitHistory<'a>,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) setup_hosts: Option<Vec<Rule>>,
    pub(crate) registry_secrets: Vec<Secret>,
    /// What tests may reach, and the secrets for it.
    pub(crate) network: proofbox_net::Policy,
    pub(crate) grants: Vec<Grant>,
    /// Known once the suites are.
    has_databases: AtomicBool,
}

impl<'a> CommandRunner<'a> {
    pub fn new(
        store: &'a Store,
        base: &Oid,
        environment: Environment,
        policy: &'a Policy,
        secrets: &'a Secrets,
        progress: &'a dyn Progress,
        recorder: &'a Recorder,
    ) -> Result<Self, Error> {
        Ok(Self {
            setup_hosts: policy.network.setup.as_deref().map(access::rules).transpose()?,
            registry_secrets: access::registry_secrets(store),
            backend: environment.recipe.backend(&store.dirs, &store.operator)?.into(),
            layers: Cache::open(store)?,
            history: GitHistory::of(store, base, None)?,
            network: proofbox_net::Policy::default(),
            grants: Vec::new(),
            reuses_results: false,
            has_databases: AtomicBool::default(),
            store,
            policy,
            secrets,
            progress,
            recorder,
            environment,
        })
    }

    /// Lets tests reach what the base's policy names.
    pub fn with_network(self, base: &dyn Files) -> Result<Self, Error> {
        let mut network = Access::default().with_repository(self.policy, base)?.policy_in(self.store, false)?;
        network.trace = true;
        Ok(Self { grants: access::grants(&network.secrets)?, network, ..self })
    }

    /// Overrides the environment's back end.
    pub fn with_backend(self, backend: Arc<dyn Backend>) -> Self {
        Self { backend, ..self }
    }

    /// Differs whenever the machine, the policy or proofbox itself would make a layer differently.
    pub(crate) fn layer_fingerprint(&self) -> String {
        digest::short(&(env!("CARGO_PKG_VERSION"), CHECKOUT_FORMAT, self.backend.fingerprint(), &self.setup_hosts))
    }

    /// Differs whenever the same layers could give this suite other results.
    pub fn results_fingerprint(&self, suite: &Suite) -> String {
        digest::short(&(suite, tools::version(), self.policy.limits, &self.network, &self.policy.services))
    }

    /// Whether made-up requests can do no harm: the sandbox is a real one, and reaches no other machine.
    pub fn is_closed(&self) -> bool {
        self.environment.mode() != SandboxMode::Local && self.policy.network.allow.is_empty() && self.grants.is_empty()
    }

    /// How the tests' network could be used to take private data out.
    pub fn leak_risk(&self) -> Option<String> {
        self.network.leak_risk(Some("the change"))
    }

    /// Makes the layers of git history ahead of the first command.
    pub fn prepare_history(&self) -> Result<(), Error> {
        self.history.with_tools(self.progress).map(drop)
    }

    /// proofbox's own files that a sandbox for these suites sees.
    pub(crate) fn mounts(&self, suites: &[&Suite]) -> Result<Vec<ReadOnlyMount>, Error> {
        let native = mounts::of_native(&self.store.dirs, self.environment.mode(), suites)?;
        Ok([self.history.with_tools(self.progress)?, native].concat())
    }

    pub fn suites(&self, base: &Tree<'_>) -> Result<Vec<Suite>, Error> {
        let Policy { root, suites, services, .. } = self.policy;
        let name = digest::of_this_binary(&format!("suites-{}", digest::short(&(root, suites, services))));
        let detect =
            || Ok(serde_json::to_vec(&proofbox_ecosystems::suites(base, self.policy)).map_err(std::io::Error::other)?);
        let mut suites: Vec<Suite> = serde_json::from_slice(&self.store.git.memo(&base.oid, &name, detect)?)
            .doing("read the detected commands")?;
        self.environment.create.iter().for_each(|first| suites.iter_mut().for_each(|suite| suite.set_up_after(first)));
        self.has_databases.fetch_or(suites.iter().any(|suite| !suite.databases.is_empty()), Ordering::Relaxed);
        Ok(suites)
    }

    /// Runs two closures concurrently, or in sequence if their services would share this machine's ports.
    pub fn both<A: Send, B>(
        &self,
        one: impl FnOnce() -> Result<A, Error> + Send,
        other: impl FnOnce() -> Result<B, Error>,
    ) -> Result<(A, B), Error> {
        let has_servers = !self.policy.services.is_empty() || self.has_databases.load(Ordering::Relaxed);
        if self.environment.mode() == SandboxMode::Local && has_servers {
            return Ok((one()?, other()?));
        }
        std::thread::scope(|scope| {
            let one = scope.spawn(one);
            let other = other();
            Ok((one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, other?))
        })
    }

    /// How many sandboxes to run at once. Tests also wait for I/O, so two are worthwhile even on one core.
    pub fn width(&self) -> usize {
        match self.environment.mode() {
            // Local sandboxes would share this machine's ports.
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

    /// Adds a text to the report's evidence, with secrets redacted.
    pub fn cite_text(&self, name: &str, text: &str) -> Result<(), Error> {
        self.recorder.add_evidence(name, None, self.store.evidence.put(self.secrets.redacted(text).as_bytes())?);
        Ok(())
    }

    /// Redacts and stores a file from a sandbox, and returns its digest. `None` if it exceeds the limits on artifacts.
    pub fn store_artifact(&self, name: &str, mut bytes: Vec<u8>) -> Result<Option<String>, Error> {
        if !self.recorder.reserve_artifact(bytes.len()) {
            self.note_dropped(name);
            return Ok(None);
        }
        self.secrets.redact(&mut bytes);
        if name.ends_with(".har") {
            bytes = scrubbed(&String::from_utf8_lossy(&bytes)).into();
        }
        self.store.evidence.put(&bytes).map(Some)
    }

    /// Records for the report that this artifact was too large to keep.
    pub fn note_dropped(&self, name: &str) {
        self.recorder.add_dropped_artifact(self.secrets.redacted(name));
    }

    /// Redacts a sandbox's traffic, and records that and its isolation.
    pub(crate) fn note_sandbox(&self, ran: &mut Ran, is_test: bool) {
        for line in &mut ran.seen.traffic {
            let texts = [Some(&mut line.host), line.request.as_mut().map(|(_, path)| path), line.allow.as_mut()];
            texts.into_iter().flatten().for_each(|text| *text = self.secrets.redacted(text));
        }
        self.recorder.add_sandbox(&ran.isolation, &ran.seen.traffic, is_test);
    }
}
