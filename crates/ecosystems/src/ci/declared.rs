//! What a repository declares about one project.

use std::collections::BTreeMap;

use proofbox_report::{Database, WantedVersion};

use super::command::{Purpose, Variables};

#[derive(Clone, Debug)]
pub(crate) struct DeclaredCommand {
    pub purpose: Purpose,
    /// As proofbox would run it.
    pub text: String,
    /// From the repository's root.
    pub dir: String,
    pub env: Variables,
    /// The ecosystem that recognised it. Empty for a command that any project may use.
    pub ecosystem: &'static str,
    /// The index of its job.
    pub job: usize,
    /// Its job, and the task file that it stands in.
    pub source: String,
    /// Its text depends on the matrix.
    pub varies: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Declared {
    pub tests: Vec<DeclaredCommand>,
    /// `tests` may leave some out, so the detected command runs too.
    pub needs_detected_tests: bool,
    /// The tests' jobs run these first.
    pub installs: Vec<DeclaredCommand>,
    pub builds: Vec<DeclaredCommand>,
    pub migrations: Vec<DeclaredCommand>,
    pub lints: Vec<DeclaredCommand>,
    /// The linters' jobs run these first.
    pub lint_installs: Vec<DeclaredCommand>,
    /// These three have the source beside each value.
    pub env: BTreeMap<String, (String, String)>,
    pub databases: Vec<(Database, String)>,
    pub versions: BTreeMap<String, (WantedVersion, String)>,
}
