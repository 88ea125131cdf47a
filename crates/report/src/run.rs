//! The record of one command. Its JSON form is public, and is what the store keeps.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::change::Oid;
use crate::isolation::{Isolation, SandboxMode, Traffic};
use crate::limit::Limit;
use crate::report::{Evidence, FileSummary, Replay};

pub const RUN_SCHEMA: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRecord {
    pub schema: u32,
    pub id: String,
    pub repository: String,
    /// RFC 3339, in UTC.
    pub created: String,
    pub ms: u64,
    pub command: Vec<String>,
    /// Relative to the repository's root.
    pub dir: String,
    /// A variable that was inherited from the caller's environment has no value here.
    pub env: BTreeMap<String, Option<String>>,
    pub base: Oid,
    /// The tree that the command started with.
    pub start: Oid,
    /// The tree that the command left, if git can store it.
    pub tree: Option<Oid>,
    /// The differences between `start` and `tree`.
    pub files: Vec<FileSummary>,
    pub status: i32,
    pub limit: Option<Limit>,
    pub mode: SandboxMode,
    pub isolation: Isolation,
    pub network: Vec<Traffic>,
    /// The globs of the files that were kept.
    pub keep: Vec<String>,
    /// `settings`, `stdin`, `stdout`, `stderr`, `har`, `diff`, and each kept file as `file:PATH`.
    pub evidence: Vec<Evidence>,
    /// The id of the check of the command's changes.
    pub check: Option<String>,
    pub replay: Option<Replay>,
}
