//! Flags that several commands share.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use proofbox_net::Rule;
use proofbox_report::units::{parse_duration, parse_size};
use proofbox_report::{LimitSettings, SandboxMode};
use proofbox_workspace::{Access, SandboxChoice};

use crate::failure::Failure;

pub fn mode_parser() -> impl TypedValueParser<Value = SandboxMode> {
    let modes = [
        ("native", "This machine's kernel and toolchains"),
        ("python", "Restricted Python, for `run`"),
        ("docker", "A container of Docker's or Podman's"),
        ("kubernetes", "A pod of a cluster"),
        ("local", "No isolation, in a throwaway copy"),
    ];
    PossibleValuesParser::new(modes.map(|(name, help)| PossibleValue::new(name).help(help)))
        .try_map(|name| name.parse())
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Mode")]
pub struct ModeFlags {
    /// How sandboxes are made [default: native, or that of proofbox's config.toml]
    #[arg(long, value_parser = mode_parser())]
    pub mode: Option<SandboxMode>,
    /// In docker and kubernetes mode [default: the base's devcontainer.json]
    #[arg(long)]
    image: Option<String>,
    /// A container runtime or a RuntimeClass, such as gVisor's [default: the engine's or the cluster's]
    #[arg(long, value_name = "NAME")]
    runtime: Option<String>,
}

impl From<ModeFlags> for SandboxChoice {
    fn from(ModeFlags { mode, image, runtime }: ModeFlags) -> Self {
        Self { mode, image, runtime }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Network")]
pub struct NetworkFlags {
    /// Let it reach this: example.com, *.example.com, localhost:5432, 'GET example.com/v1/*'
    #[arg(long, value_name = "RULE")]
    allow: Vec<Rule>,
    /// Let it use this secret of proofbox's config.toml, without seeing it
    #[arg(long, value_name = "NAME")]
    secret: Vec<String>,
    /// Answer its requests from this HAR file, or TOML file of [[mock]] tables
    #[arg(long, value_name = "FILE")]
    mock: Vec<PathBuf>,
}

impl NetworkFlags {
    pub fn is_empty(&self) -> bool {
        self.allow.is_empty() && self.secret.is_empty() && self.mock.is_empty()
    }

    pub fn access(self, trace: bool) -> Result<Access, Failure> {
        let mut access = Access::new(self.allow, self.secret);
        self.mock.iter().try_for_each(|file| access.add_mocks(file))?;
        access.trace = trace;
        Ok(access)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitFlags {
    /// For a command [default: 30m; 12h on a terminal]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// [default: half of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
    /// Processes and threads [default: 4096]
    #[arg(long, value_name = "NUMBER")]
    processes: Option<NonZeroU64>,
    /// What it may write [default: 32GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    disk: Option<u64>,
    /// What a command may print [default: 2GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    output: Option<u64>,
}

/// The limit on time where a person is at the keyboard, or an agent does a whole task.
pub const LONG: Duration = Duration::from_secs(12 * 3600);

impl From<LimitFlags> for LimitSettings {
    fn from(LimitFlags { timeout, memory, processes, disk, output }: LimitFlags) -> Self {
        Self { time: timeout, memory, processes, disk, output }
    }
}

#[derive(clap::Args)]
pub struct EnvFlags {
    /// Set a variable, or pass on one of yours
    #[arg(long, short, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
}

impl EnvFlags {
    /// A variable that is passed on from the caller has no value here.
    pub fn named(&self) -> BTreeMap<String, Option<String>> {
        let variable = |given: &String| match given.split_once('=') {
            Some((name, value)) if !name.is_empty() => (name.into(), Some(value.into())),
            _ => (given.clone(), None),
        };
        self.env.iter().map(variable).collect()
    }

    pub fn values(&self) -> Result<Vec<(OsString, OsString)>, Failure> {
        let value = |(name, value): (String, Option<String>)| {
            let value = value.map(OsString::from).or_else(|| std::env::var_os(&name));
            value
                .map(|value| (name.clone().into(), value))
                .ok_or_else(|| Failure::input(format!("{name:?} is not set; write --env NAME=VALUE")))
        };
        self.named().into_iter().map(value).collect()
    }
}
