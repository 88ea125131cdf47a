//! The operator's own configuration: the only source of anything that reaches the host.

use std::path::PathBuf;

use proofbox_net::Rule;
use serde::Deserialize;

use crate::{Dirs, Error};

#[derive(Clone, Debug)]
pub struct Operator {
    /// Further host paths that sandboxes see, read-only.
    pub mounts: Vec<PathBuf>,
    /// Further variables that sandboxes inherit.
    pub pass_env: Vec<String>,
    /// Hosts that setup may reach even at a private address.
    pub setup_hosts: Vec<Rule>,
    pub landlock: bool,
    /// Whether a change may be approved without a terminal.
    pub allow_yes: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    version: Option<u32>,
    mounts: Vec<PathBuf>,
    pass_env: Vec<String>,
    setup_hosts: Vec<String>,
    landlock: Option<bool>,
    allow_yes: Option<bool>,
}

impl Operator {
    pub fn load(dirs: &Dirs) -> Result<Self, Error> {
        let file = dirs.config.display().to_string();
        let wrong = |message: String| Error::new(message, format!("correct or remove {file}"));
        let written: Written = match std::fs::read_to_string(&dirs.config) {
            Ok(text) => proofbox_model::parse_settings(&file, &text).map_err(|cause| wrong(cause.to_string()))?,
            Err(_) if !dirs.config.exists() => Written::default(),
            Err(cause) => return Err(wrong(format!("cannot read {file}: {cause}"))),
        };
        if let Some(version) = written.version.filter(|version| *version != 1) {
            return Err(wrong(format!("{file} has version {version}; this proofbox reads version 1")));
        }
        if let Some(mount) = written.mounts.iter().find(|mount| !mount.is_absolute() || !mount.exists()) {
            return Err(wrong(format!("the mount {} is not an absolute path that exists", mount.display())));
        }
        let setup_hosts =
            written.setup_hosts.iter().map(|host| host.parse()).collect::<Result<_, _>>().map_err(wrong)?;
        Ok(Self {
            mounts: written.mounts,
            pass_env: written.pass_env,
            setup_hosts,
            landlock: written.landlock.unwrap_or(true),
            allow_yes: written.allow_yes.unwrap_or(true),
        })
    }
}
