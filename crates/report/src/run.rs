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
    /// A variable that was passed on from the caller's has no value here.
    pub env: BTreeMap<String, Option<String>>,
    pub base: Oid,
    /// The files that it started with.
    pub start: Oid,
    /// The files that it ended with, if git can hold them.
    pub tree: Option<Oid>,
    /// How those differ.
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
    /// The check of what it changed.
    pub check: Option<String>,
    pub replay: Option<Replay>,
}
