//! The result of one command, one build or one run of a suite.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_report::Limit;
use serde::{Deserialize, Serialize};

use crate::facts::lines::Trace;

const SLOW_SUITE_MS: u64 = 1500;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CommandRun {
    /// The name of its suite, unless that is the repository's root.
    #[serde(default)]
    pub suite: Option<String>,
    pub command: String,
    pub status: i32,
    pub limit: Option<Limit>,
    pub ms: u64,
    /// The end of its output.
    pub tail: String,
    /// The digest under which its output is kept.
    pub log: String,
    /// The digest of its HTTP traffic, if it had any.
    #[serde(default)]
    pub har: Option<String>,
    /// The names and digests of further evidence that it left.
    #[serde(default)]
    pub artifacts: Vec<(String, String)>,
    /// It ran on an earlier tree, and none of its inputs has changed since.
    #[serde(skip)]
    pub is_reused: bool,
}

impl CommandRun {
    pub fn reused(&self) -> Self {
        Self { is_reused: true, ..self.clone() }
    }

    pub fn succeeded(&self) -> bool {
        self.status == 0 && self.limit.is_none()
    }

    /// The digests of the log, the traffic and the artifacts.
    pub fn evidence(&self) -> impl Iterator<Item = &String> {
        [&self.log].into_iter().chain(&self.har).chain(self.artifacts.iter().map(|(_, sha256)| sha256))
    }

    /// How the command ended, as a phrase that follows its name in a sentence.
    pub fn ending(&self) -> String {
        match self.limit {
            Some(Limit::Time) => "ran out of time".into(),
            Some(limit) => format!("hit the limit on {limit}"),
            None => format!("exited with status {}", self.status),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BuildRun {
    pub run: CommandRun,
    pub errors: Vec<Diagnostic>,
    /// An error stopped the tool before it had checked everything.
    pub incomplete: bool,
    /// The tests need this build's output. False for a type checker.
    pub needed: bool,
    /// Errors are reported, but do not affect the verdict.
    pub advisory: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub path: Option<String>,
    pub line: Option<u32>,
    pub code: Option<String>,
    pub message: String,
    pub detail: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TestRun {
    pub run: CommandRun,
    /// The commands that the test command consists of, with their statuses, if it has several.
    pub parts: Vec<(String, i32)>,
    pub tests: Vec<TestResult>,
    /// Every runner that started also finished.
    pub complete: bool,
    /// A test that cannot pass was reported as passing.
    pub canary_passed: bool,
    /// The runners accept a seed for the order of tests.
    pub can_shuffle: bool,
    /// Project files of which the tests loaded a differing copy, each with the copy's path.
    pub stale_copies: Vec<(String, String)>,
    #[serde(default)]
    pub grain: Grain,
    /// Keyed by test file, if the runner reports this. The empty key covers what happened outside any test file.
    #[serde(default)]
    pub loads: BTreeMap<String, Load>,
    /// The command ran a coverage tool of the project's own.
    #[serde(default)]
    pub measures_coverage: bool,
    /// The project's files and folders that the command opened, if that is known.
    #[serde(default)]
    pub opened: Option<BTreeSet<String>>,
    /// How many of `tests` are the base's results, because none of their inputs has changed.
    #[serde(skip)]
    pub reused_tests: usize,
    #[serde(skip)]
    pub trace: Trace,
}

/// How finely a suite's runners can select tests, coarsest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grain {
    #[default]
    Whole,
    /// The runners can skip files, and run the rest in parallel by themselves.
    Spreads,
    Files,
    Tests,
}

/// What one test file did, from its import to the end of its tests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Load {
    /// The project's files that it opened, or was the first to import.
    pub paths: BTreeSet<String>,
    pub starts_programs: bool,
    /// How long the import took.
    pub micros: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    pub id: String,
    pub outcome: Outcome,
    pub unit: Unit,
    pub file: Option<String>,
    /// The folder, where the runner knows tests by their package and not by their file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    pub failure: Option<Failure>,
    /// The duration, or 0 if the runner does not report it.
    #[serde(default)]
    pub micros: u64,
    /// The name of the runner that reported it. `None` for JUnit files, TAP and exit statuses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    /// If the id holds the position of a table's row, the id without it: `test[error]` for pytest's `test[error3]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unnumbered_id: Option<String>,
}

impl TestResult {
    /// The test's file, or else its package.
    pub fn home(&self) -> Option<&String> {
        self.file.as_ref().or(self.package.as_ref())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// If the result has a failure, it was allowed to fail.
    Passed,
    Failed,
    /// Not executed; or, if the result has a failure, expected to fail.
    Skipped,
}

/// What a result is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    Test,
    /// A file, package or hook that failed outside any test. It is reported only when it fails.
    Group,
    /// A whole command, of which only the exit status is known.
    Command,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    pub path: Option<String>,
    pub line: Option<u32>,
}

impl TestRun {
    pub fn count(&self, outcome: Outcome) -> usize {
        self.tests.iter().filter(|test| test.outcome == outcome).count()
    }

    pub fn ids(&self, outcome: Outcome) -> BTreeSet<&String> {
        self.tests.iter().filter(|test| test.outcome == outcome).map(|test| &test.id).collect()
    }

    /// Whether further runs can leave tests out, and would gain by it. A faster suite spends its time on starting.
    pub(crate) fn is_worth_narrowing(&self) -> bool {
        self.complete && self.run.limit.is_none() && self.grain > Grain::Whole && self.run.ms >= SLOW_SUITE_MS
    }

    pub fn has_failures(&self) -> bool {
        !self.run.succeeded() || self.tests.iter().any(|test| test.outcome == Outcome::Failed)
    }
}
