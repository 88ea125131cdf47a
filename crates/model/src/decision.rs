//! What a person made of a check.

use serde::{Deserialize, Serialize};

use crate::{Kind, Oid};

/// One entry of the audit log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub check: String,
    pub action: Action,
    /// RFC 3339, in UTC.
    pub at: String,
    pub by: String,
    pub tree: Oid,
    pub why: Option<String>,
    pub accepted: Vec<Kind>,
    /// It was given with `--yes`, not on a terminal.
    pub unattended: bool,
    pub branch: Option<String>,
    pub commit: Option<Oid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Approved,
    Landed,
    /// It was approved, but could not land.
    Refused,
    /// The person said no when asked, for now.
    Declined,
    Rejected,
    Exported,
}
