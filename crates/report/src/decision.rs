//! A person's decision on a check.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::change::Oid;
use crate::finding::Kind;

/// One entry of the audit log.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    pub check: String,
    pub action: Action,
    /// RFC 3339, in UTC.
    pub at: String,
    pub by: String,
    /// The id of the key that it was made with, if any.
    #[serde(default)]
    pub key: Option<String>,
    pub tree: Oid,
    pub why: Option<String>,
    pub accepted: Vec<Kind>,
    /// It was given with `--yes`, not on a terminal.
    pub unattended: bool,
    pub branch: Option<String>,
    pub commit: Option<Oid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// It joined the merge queue.
    Approved,
    Landed,
    /// It was approved, but could not land, for a cause that is not the change's.
    Refused,
    /// The merge queue gave it back: on the tip it conflicts, fails, or has a reason that was not accepted.
    Returned,
    /// A person took it out of the merge queue.
    Withdrawn,
    Pushed,
    PushFailed,
    /// The person said no when asked, for now.
    Declined,
    Rejected,
    Exported,
    /// Its record was removed, with `proofbox forget`.
    Forgotten,
}

impl Action {
    /// Whether this action is the outcome that the proposer waits for, not an intermediate step.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Landed | Self::Rejected | Self::Returned | Self::Exported)
    }

    /// Whether the proposer has more work to do.
    pub fn sends_back(self) -> bool {
        matches!(self, Self::Rejected | Self::Returned)
    }
}

/// A key, as records name it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KeyName {
    pub key: String,
    pub name: String,
}
