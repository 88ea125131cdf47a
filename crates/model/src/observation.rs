//! What the stages saw. Facts only: the judge says what they mean.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Decision, DependencyChange, DependencyPolicy, Kind, SandboxMode, TestEdit, Traffic};

#[derive(Clone, Debug, Default)]
pub struct Observations {
    pub syntax: Vec<SyntaxError>,
    pub concerns: Vec<Concern>,
    pub dependencies: Vec<DependencyChange>,
    pub dependency_policy: DependencyPolicy,
    pub must_fix: Vec<String>,
    /// A person's rejection of this tree, or of the last change from the same branch.
    pub rejection: Option<Decision>,
    pub obstacles: Vec<Obstacle>,
    pub suites: Vec<SuiteObservation>,
    pub runtime: crate::RuntimeObservation,
    pub inquiry: Option<crate::InquiryObservation>,
    /// The id of a review in which a reproduction stands against this change.
    pub disproved_by: Option<String>,
    /// For a fix: the tests that failed in the check that it is to fix.
    pub failed_earlier: Vec<String>,
    /// For a fix: nothing is left of that check's change but tests.
    pub takes_all_back: bool,
    /// Untracked credential files that were kept out of the change.
    pub excluded: Vec<String>,
    /// Why the commits of the change's branch could not all be searched for secrets.
    pub unsearched_history: Option<String>,
    /// The change's tree is the base's.
    pub empty: bool,
    /// The policy came from a flag, not from the base.
    pub policy_from_flag: bool,
    pub mode: SandboxMode,
    /// Why some sandbox that was to have no network had one.
    pub open_network: Option<String>,
    /// How the network policy could be used to take private data out.
    pub leak_risk: Option<String>,
    /// What the tests tried to reach and were refused.
    pub denied: Vec<Traffic>,
    /// Folders of projects that only the change has, and that nothing ran for.
    pub new_projects: Vec<String>,
    /// Submodules whose pinned commit is not on this machine, and whether the change moves them.
    pub missing_submodules: Vec<(String, bool)>,
}

#[derive(Clone, Debug)]
pub struct SyntaxError {
    pub path: String,
    pub line: Option<u32>,
    pub message: String,
    /// The parser is the language's own or equal to it, and the file is meant to parse.
    pub certain: bool,
}

/// Something in the change's text that a person should see.
#[derive(Clone, Debug)]
pub struct Concern {
    pub kind: Kind,
    pub message: String,
    /// Empty if it is about no file.
    pub path: String,
    pub line: Option<u32>,
    pub detail: Option<String>,
}

/// Something that kept the gate from looking.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub kind: Kind,
    pub message: String,
    pub detail: Option<String>,
    pub remedy: String,
}

#[derive(Clone, Debug, Default)]
pub struct SuiteObservation {
    /// Empty if the repository has one suite.
    pub name: String,
    /// The suite was detected, not configured, and the change touches only other projects' files.
    pub bystander: bool,
    pub obstacle: Option<Obstacle>,
    pub setup: Setup,
    pub builds: Vec<BuildStep>,
    /// The first run and any reruns. Empty if the tests were not reached, or the suite has none.
    pub base: Vec<TestRun>,
    pub change: Vec<TestRun>,
    /// Every path that the change touches.
    pub changed: BTreeSet<String>,
    /// Those of them that are tests, fixtures or the runner's settings.
    pub changed_harness: BTreeSet<String>,
    pub edits: Vec<TestEdit>,
    /// The lines by which fixtures and snapshots differ, for people.
    pub fixture_edits: String,
    /// Commands of the base's test script that the change's has no counterpart of.
    pub dropped_steps: Vec<String>,
    /// Runs of the base's harness on the change's code, or the build that kept it from running.
    pub old_tests: Vec<TestRun>,
    pub old_tests_unbuilt: Option<BuildRun>,
    /// A run of the change's harness on the base's code. If that does not build, it has no results.
    pub new_tests_on_base: Option<TestRun>,
    /// The results of new tests, each from a run of its own.
    pub alone: Vec<TestResult>,
    /// New tests that did not execute in the run that selected them.
    pub unselected: Vec<UnselectedTest>,
    /// The folders of workspace packages that the change can affect, and whose test script reported no test and
    /// failed or never started.
    pub packages_without_results: Vec<String>,
    pub outdated_locks: Vec<OutdatedLock>,
    /// Fetched packages that turned out to have an install script.
    pub install_scripts: Vec<String>,
    /// Tests that have varied on some base.
    pub known_flaky: BTreeSet<String>,
    /// Changed source files that the test run never opened.
    pub unloaded: Vec<String>,
    /// The base's tests do as well with every source file of the product spoiled.
    pub ignores_sources: bool,
    /// How many of the base's tests a quick check left out, or why it left out none.
    pub left_out: Option<Result<usize, String>>,
    /// Tests that did worse in a split suite than in its own order.
    pub worse_when_split: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct UnselectedTest {
    pub id: String,
    /// Another run of the whole suite had the same id.
    pub has_stable_id: bool,
}

/// A lock file that does not match the change's manifests. The base's matched, or the base had none.
#[derive(Clone, Debug)]
pub struct OutdatedLock {
    pub path: String,
    /// What the package manager said.
    pub detail: String,
    /// The command that updates the file.
    pub update: String,
    /// The suite's setup refuses such a lock file.
    pub breaks_setup: bool,
}

/// What became of the base's setup on the change.
#[derive(Clone, Debug, Default)]
pub enum Setup {
    /// The change touches nothing that setup read, or setup was repeated on it.
    #[default]
    Current,
    /// Setup can be repeated on the base, but fails on the change.
    Broken(CommandRun),
    /// The registry has no such package, or no such version of it.
    NoSuchPackage { name: String, run: CommandRun },
    /// The change's dependencies could not be had, so the tests ran with the base's.
    Unfetched { why: String, detail: String },
    /// Setup read these changed files, and cannot be repeated without network even on the base.
    Stale { inputs: Vec<String> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Time,
    Memory,
    Processes,
    Disk,
    Output,
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Time => "time",
            Self::Memory => "memory",
            Self::Processes => "processes",
            Self::Disk => "disk",
            Self::Output => "output",
        })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CommandRun {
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
    pub exhibits: Vec<(String, String)>,
}

impl CommandRun {
    pub fn succeeded(&self) -> bool {
        self.status == 0 && self.limit.is_none()
    }

    /// The digests of all that it left.
    pub fn evidence(&self) -> impl Iterator<Item = &String> {
        [&self.log].into_iter().chain(&self.har).chain(self.exhibits.iter().map(|(_, sha256)| sha256))
    }

    /// How it ended, to follow its name in a sentence.
    pub fn ending(&self) -> String {
        match self.limit {
            Some(Limit::Time) => "ran out of time".into(),
            Some(limit) => format!("hit the limit on {limit}"),
            None => format!("exited with status {}", self.status),
        }
    }
}

#[derive(Clone, Debug)]
pub struct BuildStep {
    pub base: BuildRun,
    pub change: BuildRun,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BuildRun {
    pub run: CommandRun,
    pub errors: Vec<Diagnostic>,
    /// An error kept the tool from looking at the rest.
    pub incomplete: bool,
    /// The tests need what this makes. A type checker makes nothing.
    pub needed: bool,
    /// Its errors are reported, and decide nothing.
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
    /// Its runners take a seed.
    pub can_shuffle: bool,
    /// Files of the project of which the tests loaded a differing copy, with the copy's path.
    pub stale_copies: Vec<(String, String)>,
    #[serde(default)]
    pub grain: Grain,
    /// By test file, where the runner tells. The empty name stands for what happened outside any.
    #[serde(default)]
    pub loads: BTreeMap<String, Load>,
}

/// How finely a suite's runners can be told what to run, coarsest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grain {
    #[default]
    Whole,
    /// They can leave out files, and spread the rest over the cores by themselves.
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
    /// What its import took.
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
    /// 0 if the runner does not tell.
    #[serde(default)]
    pub micros: u64,
}

impl TestResult {
    /// Its file or package.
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
    pub fn has_failures(&self) -> bool {
        !self.run.succeeded() || self.tests.iter().any(|test| test.outcome == Outcome::Failed)
    }
}
