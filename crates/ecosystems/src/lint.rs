//! A command of the lint stage.

use std::collections::BTreeSet;

use proofbox_report::Kind;
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::path::{below, extension};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lint {
    pub command: String,
    /// The kind of finding for its errors.
    pub kind: Kind,
    /// The project names the command. Otherwise it is one of proofbox's own.
    pub is_declared: bool,
    /// It runs only if the change touches one of these folders or files. If there are none, it always runs.
    pub(crate) scope: Vec<String>,
    /// It runs only if the change adds product code with one of these extensions, unless there are none.
    pub(crate) new_extensions: Vec<String>,
    /// Runs on the base, with network, to fetch what the command needs.
    pub prefetch: Option<String>,
}

impl Lint {
    pub(crate) fn declared(command: String) -> Self {
        Self { is_declared: true, ..Self::own(Kind::Lint, command) }
    }

    pub(crate) fn own(kind: Kind, command: String) -> Self {
        Self { command, kind, is_declared: false, scope: Vec::new(), new_extensions: Vec::new(), prefetch: None }
    }

    pub fn applies(&self, changed: &BTreeSet<String>, added: &[String]) -> bool {
        let is_in_scope = |path: &String| self.scope.iter().any(|place| place == path || below(place, path).is_some());
        let is_new_code =
            |path: &String| !is_harness(path) && self.new_extensions.iter().any(|one| one == extension(path));
        (self.scope.is_empty() || changed.iter().any(is_in_scope))
            && (self.new_extensions.is_empty() || added.iter().any(is_new_code))
    }

    /// Whether it checks files outside its suite's folder.
    pub fn leaves_folder(&self) -> bool {
        self.command.contains("..") || self.command.contains("pre-commit")
    }
}
