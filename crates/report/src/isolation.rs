//! How a sandbox was isolated, and the network traffic that it attempted.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How sandboxes are made. It is never chosen for the user.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxMode {
    #[default]
    Native,
    Python,
    Docker,
    Kubernetes,
    Local,
}

impl SandboxMode {
    pub fn has_image(self) -> bool {
        matches!(self, Self::Docker | Self::Kubernetes)
    }
}

impl std::str::FromStr for SandboxMode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        serde_json::from_value(text.into())
            .map_err(|_| format!("{text:?} is no mode; use native, python, docker, kubernetes or local"))
    }
}

/// The protections that were in force.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Isolation {
    pub mode: String,
    pub namespaces: Vec<String>,
    pub seccomp: bool,
    /// The kernel's Landlock version.
    pub landlock: Option<u32>,
    /// `cgroup`, `watchdog` or `none`.
    pub memory_limit: String,
    /// `cgroup`, `rlimit` or `none`.
    pub process_limit: String,
    /// A container's image, by its id, and its runtime.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<String>,
    /// In a cluster, what closed the network: `network-policy`, a `namespace` inside the pod, or nothing (`open`).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<String>,
    /// Why it was `open`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leak: Option<String>,
}

impl fmt::Display for Isolation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespaces.is_empty() {
            return write!(out, "{}, with no isolation by the kernel", self.mode);
        }
        write!(out, "{} namespaces, {}seccomp, ", self.mode, if self.seccomp { "" } else { "no " })?;
        match (&self.image, self.landlock) {
            (Some(image), _) => {
                write!(out, "image {image:.19} under {}", self.runtime.as_deref().unwrap_or("the default runtime"))
            }
            (None, Some(version)) => write!(out, "Landlock {version}"),
            (None, None) => write!(out, "no Landlock"),
        }?;
        write!(out, ", memory by {}, processes by {}", self.memory_limit, self.process_limit)?;
        match self.network.as_deref() {
            Some("open") => write!(out, ", network open"),
            Some(how) => write!(out, ", network closed by {how}"),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Traffic {
    pub host: String,
    /// Absent if only the name was asked for.
    pub port: Option<u16>,
    /// Why it was refused, if it was.
    pub denied: Option<String>,
    /// The method and path, if only this request was refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    pub request: Option<(String, String)>,
    /// The rule that would allow it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow: Option<String>,
    /// A mock answered.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mocked: bool,
}

impl fmt::Display for Traffic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.port.map_or_else(|| self.host.clone(), |port| format!("{}:{port}", self.host));
        match &self.request {
            Some((method, path)) => write!(out, "{method} {place}{path}"),
            None => out.write_str(&place),
        }
    }
}
