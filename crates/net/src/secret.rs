//! A credential that a sandbox can use and never sees.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use hyper::header::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use crate::Rule;

/// A secret as the operator defines it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Secret {
    /// The variable that holds the placeholder inside.
    pub name: String,
    /// If there is no command, the variable that holds the value outside.
    pub env: String,
    pub command: Option<String>,
    /// After this long, the command is run again for the next request.
    pub refresh: Duration,
    pub hosts: Vec<Rule>,
    /// A header that every request gets, with `{}` for the value.
    pub header: Option<(String, String)>,
    /// Every request gets this user and the value as its Basic login.
    pub user: Option<String>,
    /// The query parameter in which the placeholder is replaced too.
    pub query: Option<String>,
    /// The repositories whose own policy may ask for this secret.
    pub repositories: Vec<PathBuf>,
    /// The setup of those repositories gets it, to download from a private registry.
    #[serde(default)]
    pub for_setup: bool,
}

/// A secret for one run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub secret: Secret,
    pub placeholder: String,
    pub value: String,
}

impl fmt::Debug for Grant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Grant({})", self.secret.name)
    }
}

impl Secret {
    /// Reads `Name: text with {}`.
    pub fn parse_header(text: &str) -> Result<(String, String), String> {
        let parts = text.split_once(':').map(|(name, value)| (name.trim(), value.trim()));
        parts
            .filter(|(name, value)| {
                value.contains("{}") && name.parse::<HeaderName>().is_ok() && HeaderValue::from_str(value).is_ok()
            })
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .ok_or_else(|| format!("{text:?} is not a header; write it like \"Authorization: Bearer {{}}\""))
    }

    /// Whether the operator has listed this repository, given by its canonical path.
    pub fn is_granted_to(&self, repository: Option<&Path>) -> bool {
        self.repositories.iter().any(|listed| listed.canonicalize().is_ok_and(|listed| Some(&*listed) == repository))
    }

    /// The same secret, where each rule that names no method allows only reading. Packages' install scripts run in setup.
    pub fn for_downloads(&self) -> Self {
        let mut narrowed = self.clone();
        for rule in narrowed.hosts.iter_mut().filter(|rule| rule.methods.is_empty()) {
            rule.methods = vec!["GET".into(), "HEAD".into()];
        }
        narrowed
    }

    /// Fetches the value, and makes up a placeholder.
    pub fn grant(&self) -> Result<Grant, String> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|cause| format!("cannot get random bytes: {cause}"))?;
        let placeholder = format!("proofbox-placeholder-{:032x}", u128::from_ne_bytes(random));
        Ok(Grant { secret: self.clone(), placeholder, value: self.fetch()? })
    }

    pub(crate) fn fetch(&self) -> Result<String, String> {
        let missing = |why: String| format!("the secret {} has no value: {why}", self.name);
        let value = match &self.command {
            None => std::env::var(&self.env).map_err(|_| missing(format!("{} is not set", self.env)))?,
            Some(command) => {
                // Runs outside the repository, whose files could influence the command.
                let folder = std::env::home_dir().filter(|home| home.is_dir()).unwrap_or_else(|| "/".into());
                let done = Command::new("sh").args(["-c", command]).current_dir(folder).stdin(Stdio::null()).output();
                let done = done.map_err(|cause| missing(format!("cannot start sh: {cause}")))?;
                if !done.status.success() {
                    // The command's output is left out, because it may contain the secret.
                    return Err(missing(format!("its command ended with {}; try that in a shell", done.status)));
                }
                String::from_utf8_lossy(&done.stdout).into_owned()
            }
        };
        match value.trim() {
            "" => Err(missing("it is empty".into())),
            value if value.chars().any(char::is_control) => Err(missing("it is more than one line of text".into())),
            value => Ok(value.to_owned()),
        }
    }
}
