//! The operator's own configuration: the only source of anything that reaches the host.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use proofbox_net::{Pin, Rule, Secret};
use proofbox_report::{SandboxMode, units};
use serde::Deserialize;

use crate::{Dirs, Error};

#[derive(Clone, Debug)]
pub struct Operator {
    /// The mode for commands that name none.
    pub mode: SandboxMode,
    /// Further host paths that sandboxes see, read-only.
    pub mounts: Vec<PathBuf>,
    /// Further variables that sandboxes inherit.
    pub pass_env: Vec<String>,
    /// Hosts that setup may reach even at a private address.
    pub setup_hosts: Vec<Rule>,
    /// What every run and box may reach, and a repository may ask for even at a private address.
    pub allow: Vec<Rule>,
    pub pinned: BTreeMap<String, Pin>,
    pub secrets: Vec<Secret>,
    pub docker: DockerSettings,
    pub kubernetes: KubernetesSettings,
    pub models: ModelSettings,
    /// The budget for cached layers, in bytes.
    pub cache: u64,
    /// How long `gc` keeps records. `None` means forever.
    pub retention: Option<Duration>,
    pub landlock: bool,
    /// Whether a change may be approved without a terminal.
    pub allow_yes: bool,
    /// Whether every change that lands is pushed.
    pub push: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DockerSettings {
    /// The engine's address, unless `DOCKER_HOST` names one.
    pub host: Option<String>,
    /// The image for repositories without a dev container.
    pub image: Option<String>,
    pub runtime: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KubernetesSettings {
    pub context: Option<String>,
    pub namespace: Option<String>,
    /// The image for repositories without a dev container.
    pub image: Option<String>,
    pub pull_secret: Option<String>,
    pub runtime: Option<String>,
    /// A profile file on the nodes, in place of their runtime's default profile.
    pub seccomp_profile: Option<String>,
    pub node_selector: BTreeMap<String, String>,
    /// The keys of the taints to tolerate.
    pub tolerate: Vec<String>,
    /// In the cluster's own units.
    pub cpu_request: Option<String>,
    pub cpu_limit: Option<String>,
    #[serde(deserialize_with = "units::size")]
    pub memory_request: Option<u64>,
    #[serde(deserialize_with = "units::size")]
    pub memory_limit: Option<u64>,
    /// How many pods one suite is spread over.
    pub parts: Option<std::num::NonZeroUsize>,
    /// How long a pod may take to be scheduled and start.
    #[serde(deserialize_with = "units::duration")]
    pub patience: Option<Duration>,
}

/// Each is `PROVIDER:NAME`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// The model for each role that has none of its own.
    pub default: Option<String>,
    pub lead: Option<String>,
    pub investigator: Option<String>,
    pub fixer: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    version: Option<u32>,
    mode: SandboxMode,
    mounts: Vec<PathBuf>,
    pass_env: Vec<String>,
    setup_hosts: Vec<Rule>,
    allow: Vec<Rule>,
    hosts: BTreeMap<String, String>,
    secrets: BTreeMap<String, WrittenSecret>,
    docker: DockerSettings,
    kubernetes: KubernetesSettings,
    models: ModelSettings,
    #[serde(deserialize_with = "units::size")]
    cache: Option<u64>,
    #[serde(deserialize_with = "units::duration")]
    retention: Option<Duration>,
    landlock: Option<bool>,
    allow_yes: Option<bool>,
    push: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenSecret {
    env: Option<String>,
    command: Option<String>,
    #[serde(deserialize_with = "units::duration")]
    refresh: Option<Duration>,
    hosts: Vec<Rule>,
    header: Option<String>,
    user: Option<String>,
    query: Option<String>,
    repositories: Vec<PathBuf>,
    setup: bool,
}

impl WrittenSecret {
    fn named(self, name: String) -> Result<Secret, String> {
        let wrong = |why: &str| format!("the secret {name} {why}");
        if name.is_empty() || !name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_') {
            return Err(wrong("needs a name that a variable can have"));
        } else if self.hosts.is_empty() {
            return Err(wrong("needs `hosts`, the only ones that it is sent to"));
        } else if self.env.is_some() && self.command.is_some() {
            return Err(wrong("has both `env` and `command`"));
        } else if self.setup && self.repositories.is_empty() {
            return Err(wrong("needs `repositories`, the only ones whose setup gets it"));
        }
        Ok(Secret {
            env: self.env.unwrap_or_else(|| name.clone()),
            command: self.command,
            refresh: self.refresh.unwrap_or(Duration::from_secs(300)),
            hosts: self.hosts,
            header: self.header.as_deref().map(Secret::parse_header).transpose()?,
            user: self.user,
            query: self.query,
            repositories: self.repositories,
            for_setup: self.setup,
            name,
        })
    }
}

impl Operator {
    pub fn load(dirs: &Dirs) -> Result<Self, Error> {
        let file = dirs.config.display().to_string();
        let wrong = |message: String| Error::new(message, format!("correct or remove {file}"));
        let written: Written = match std::fs::read(&dirs.config).map(|bytes| proofbox_report::text::decoded(&bytes)) {
            Ok(text) => proofbox_report::parse_settings(&file, &text).map_err(|cause| wrong(cause.to_string()))?,
            Err(_) if !dirs.config.exists() => Written::default(),
            Err(cause) => return Err(wrong(format!("cannot read {file}: {cause}"))),
        };
        if let Some(version) = written.version.filter(|version| *version != 1) {
            return Err(wrong(format!("{file} has version {version}; this proofbox reads version 1")));
        }
        if let Some(mount) = written.mounts.iter().find(|mount| !mount.is_absolute() || !mount.exists()) {
            return Err(wrong(format!("the mount {} is not an absolute path that exists", mount.display())));
        }
        if written.mode == SandboxMode::Python {
            return Err(wrong("python cannot be the mode of every command".into()));
        }
        let pin = |(name, address): (String, String)| Ok((name.to_ascii_lowercase(), address.parse()?));
        let secret = |(name, secret): (String, WrittenSecret)| secret.named(name);
        Ok(Self {
            mode: written.mode,
            mounts: written.mounts,
            pass_env: written.pass_env,
            setup_hosts: written.setup_hosts,
            allow: written.allow,
            pinned: written.hosts.into_iter().map(pin).collect::<Result<_, _>>().map_err(wrong)?,
            secrets: written.secrets.into_iter().map(secret).collect::<Result<_, _>>().map_err(wrong)?,
            docker: written.docker,
            kubernetes: written.kubernetes,
            models: written.models,
            cache: written.cache.unwrap_or(20 * units::GIB),
            retention: written.retention,
            landlock: written.landlock.unwrap_or(true),
            allow_yes: written.allow_yes.unwrap_or(true),
            push: written.push,
        })
    }
}
