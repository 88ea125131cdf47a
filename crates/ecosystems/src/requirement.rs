//! A suite's need for a release of a toolchain or a database.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirement {
    pub tool: String,
    /// As under `[versions]`.
    pub wanted: String,
    /// The file or the job that declares it.
    pub source: String,
}

impl fmt::Display for Requirement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", format!("{} {}", self.tool, self.wanted.replace("||", "or")).trim_end(), self.source)
    }
}
