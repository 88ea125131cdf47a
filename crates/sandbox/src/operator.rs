//! The operator's own configuration: the only source of anything that reaches the host.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use proofbox_net::{Pin, Rule, Secret};
use proofbox_report::{SandboxMode, units};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DockerSettings {
    /// The engine's address, unless `DOCKER_HOST` names one.
    pub host: Option<String>,
    /// The image for repositories without a dev container.
    pub image: Option<String>,
    /// The OCI runtime, such as `"runsc"`.
    pub runtime: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KubernetesSettings {
    /// The kubeconfig's context.
    pub context: Option<String>,
    /// By default the context's.
    pub namespace: Option<String>,
    /// The image for repositories without a dev container.
    pub image: Option<String>,
    /// The Secret with which the image is pulled.
    pub pull_secret: Option<String>,
    /// A RuntimeClass.
    pub runtime: Option<String>,
    /// A profile file on the nodes, in place of their runtime's default profile.
    pub seccomp_profile: Option<String>,
    /// The labels of the nodes to run on.
    pub node_selector: BTreeMap<String, String>,
    /// The keys of the taints to tolerate.
    pub tolerate: Vec<String>,
    /// By default `"250m"`.
    pub cpu_request: Option<String>,
    /// By default `"2"`.
    pub cpu_limit: Option<String>,
    /// By default `"256MiB"`.
    #[serde(deserialize_with = "units::size")]
    #[schema(value_type = Option<String>)]
    pub memory_request: Option<u64>,
    /// By default `"4GiB"`. A project can lower it, but not raise it.
    #[serde(deserialize_with = "units::size")]
    #[schema(value_type = Option<String>)]
    pub memory_limit: Option<u64>,
    /// How many pods a suite with `split = true` is spread over. By default 4.
    #[schema(value_type = Option<usize>)]
    pub parts: Option<std::num::NonZeroUsize>,
    /// How long a pod may take to be scheduled and start. By default `"10m"`.
    #[serde(deserialize_with = "units::duration")]
    #[schema(value_type = Option<String>)]
    pub patience: Option<Duration>,
}

/// Each is `PROVIDER:NAME`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// The model for each role that has none of its own.
    pub default: Option<String>,
    /// The model that names suspicions.
    pub lead: Option<String>,
    /// The model that tries to reproduce them.
    pub investigator: Option<String>,
    /// The model of `proofbox fix`.
    pub fixer: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Written {
    /// The format of this file, which is 1.
    version: Option<u32>,
    /// The mode for commands without `--mode`. By default `"native"`.
    mode: SandboxMode,
    /// Further paths that sandboxes see, read-only.
    #[schema(value_type = Vec<String>)]
    mounts: Vec<PathBuf>,
    /// Further variables that sandboxes inherit.
    pass_env: Vec<String>,
    /// Hosts that setup may reach even at a private address.
    #[schema(value_type = Vec<String>)]
    setup_hosts: Vec<Rule>,
    /// Rules for what every run and box may reach, and what a repository may ask for at a private address.
    #[schema(value_type = Vec<String>)]
    allow: Vec<Rule>,
    /// Addresses for names, which then are not looked up.
    hosts: BTreeMap<String, String>,
    /// A credential that sandboxes can use and cannot read. NAME is its variable inside.
    secrets: BTreeMap<String, WrittenSecret>,
    /// For docker mode.
    docker: DockerSettings,
    /// For kubernetes mode.
    kubernetes: KubernetesSettings,
    /// For `review` and `fix`. Each is `PROVIDER:NAME`.
    models: ModelSettings,
    /// The budget for cached layers. By default `"20GiB"`.
    #[serde(deserialize_with = "units::size")]
    #[schema(value_type = Option<String>)]
    cache: Option<u64>,
    /// `gc` removes records that are older than this, such as `"90d"`. By default they stay.
    #[serde(deserialize_with = "units::duration")]
    #[schema(value_type = Option<String>)]
    retention: Option<Duration>,
    /// `false` does without Landlock, on kernels that lack it.
    landlock: Option<bool>,
    /// `false` makes `approve` insist on a terminal.
    allow_yes: Option<bool>,
    /// `true` pushes every change that lands.
    push: bool,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct WrittenSecret {
    /// The variable that holds the value outside. By default NAME.
    env: Option<String>,
    /// Prints the value instead. It runs in your home folder, anew for each run.
    command: Option<String>,
    /// The command runs again when its value is older than this. By default `"5m"`.
    #[serde(deserialize_with = "units::duration")]
    #[schema(value_type = Option<String>)]
    refresh: Option<Duration>,
    /// Rules for the requests that get the value; at least one. They are allowed too, unless another rule names the
    /// same host.
    #[schema(value_type = Vec<String>)]
    hosts: Vec<Rule>,
    /// A header to add to every request, whatever the program sends: `"Authorization: Bearer {}"`.
    header: Option<String>,
    /// Adds a Basic login to every request, with the value as its password. git then needs no settings.
    user: Option<String>,
    /// A query parameter in which the placeholder is replaced too.
    query: Option<String>,
    /// Those whose `proofbox.toml` may ask for it. A check of any other that asks is `inconclusive`.
    #[schema(value_type = Vec<String>)]
    repositories: Vec<PathBuf>,
    /// Gives it to those repositories' setup, for a private registry.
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
    /// The JSON schema of the file.
    pub fn schema() -> serde_json::Value {
        proofbox_report::schema::<Written>()
    }

    pub fn load(dirs: &Dirs) -> Result<Self, Error> {
        let file = dirs.config.display().to_string();
        let wrong = |message: String| Error::new(message, format!("correct that in {file}"));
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
