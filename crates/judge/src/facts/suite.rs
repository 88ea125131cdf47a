//! What the stages observed of one suite.

use std::collections::BTreeSet;

use proofbox_report::Kind;

use crate::facts::edit::TestEdit;
use crate::facts::lines::Trace;
use crate::facts::problems::InfrastructureError;
use crate::facts::runs::{BuildRun, CommandRun, TestResult, TestRun};

#[derive(Clone, Debug, Default)]
pub struct SuiteFacts {
    /// Empty if the repository has one suite.
    pub name: String,
    /// The suite was detected, not configured, and the change touches only other projects' files.
    pub untouched_by_change: bool,
    /// The suite's manifests name the folder of a changed file that needs a run.
    pub depends_on_change: bool,
    /// Its tests may run the project's code in a browser, where markers record nothing.
    pub drives_browser: bool,
    /// Every path that the change touches.
    pub changed: BTreeSet<String>,
    /// The changed paths that are tests, fixtures or the runner's settings.
    pub changed_harness: BTreeSet<String>,
    pub edits: Vec<TestEdit>,
    /// Tests that have both passed and failed on some base.
    pub known_flaky: BTreeSet<String>,
    pub build: BuildFacts,
    pub lints: Vec<LintFacts>,
    /// The change's own CI files name another test command than the base's, which is the one that ran.
    pub declares_other_tests: bool,
    /// The base's type checkers for which the change would have another command, as when it moves their folder.
    pub replaced_checkers: Vec<String>,
    /// The runs that count for the verdict. Empty if the check stopped before the tests.
    pub base: Vec<TestRun>,
    pub change: Vec<TestRun>,
    /// The base had no usable results from an earlier check.
    pub base_was_uncached: bool,
    /// How many of the base's tests a quick check left out, or why it left out none.
    pub left_out: Option<Result<usize, String>>,
    /// Tests that failed in a split run, but passed in the suite's own order.
    pub worse_when_split: Vec<String>,
    /// Runs of the instrumented tree that show which lines ran, and whose results do not count.
    pub traced: Vec<TestRun>,
    pub crossed: CrossedFacts,
    pub alone: AloneFacts,
}

impl SuiteFacts {
    /// Puts the suite's name before a message or a test's id, if there are several suites.
    pub(crate) fn qualified(&self, text: &str) -> String {
        if self.name.is_empty() { text.to_owned() } else { format!("[{}] {text}", self.name) }
    }
}

/// The results of setting up and building the base and the change.
#[derive(Clone, Debug, Default)]
pub struct BuildFacts {
    /// Why the base could not be set up.
    pub error: Option<InfrastructureError>,
    pub setup: Setup,
    pub outdated_locks: Vec<OutdatedLock>,
    /// Fetched packages that turned out to have an install script.
    pub install_scripts: Vec<String>,
    pub steps: Vec<BuildStep>,
    /// What setup and the needed builds did with the changed files, in those commands that succeeded.
    pub trace: Trace,
    /// The change builds, but its instrumented tree does not.
    pub rejects_markers: bool,
}

/// The results of the base's tests on the change's code, and of the change's tests on the base's code.
#[derive(Clone, Debug, Default)]
pub struct CrossedFacts {
    /// The lines by which fixtures and snapshots differ, for people.
    pub fixture_edits: String,
    /// Commands in the base's test script that have no counterpart in the change's.
    pub dropped_steps: Vec<String>,
    /// The folders of workspace packages that the change can affect, and whose test script reported no test and
    /// failed or never started.
    pub packages_without_results: Vec<String>,
    /// Runs of the base's tests on the change's code. If those do not build, `old_tests_unbuilt` is the failed build.
    pub old_tests: Vec<TestRun>,
    pub old_tests_unbuilt: Option<BuildRun>,
    /// The base's tests run too little of the change's code for the project's threshold, which the change leaves alone.
    pub old_tests_cover_too_little: bool,
    /// A run of the change's harness on the base's code. If that does not build, it has no results.
    pub new_tests_on_base: Option<TestRun>,
}

/// What the change's new tests do without the rest of the suite.
#[derive(Clone, Debug, Default)]
pub struct AloneFacts {
    /// Each result comes from a separate run.
    pub results: Vec<TestResult>,
    /// New tests that did not execute in the run that selected them.
    pub unselected: Vec<UnselectedTest>,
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

/// Whether the base's setup works for the change.
#[derive(Clone, Debug, Default)]
pub enum Setup {
    /// The change touches nothing that setup read, or setup was repeated on it.
    #[default]
    Current,
    /// Setup can be repeated on the base, but fails on the change.
    Broken(CommandRun),
    /// The registry has no such package, or no such version of it.
    NoSuchPackage { name: String, run: CommandRun },
    /// The change's dependencies could not be fetched or installed, so the tests ran with the base's.
    Unfetched { why: String, detail: String },
    /// Setup read these changed files, and cannot be repeated without network even on the base.
    Stale { inputs: Vec<String> },
}

#[derive(Clone, Debug)]
pub struct BuildStep {
    pub base: BuildRun,
    pub change: BuildRun,
}

/// One command of the lint stage.
#[derive(Clone, Debug)]
pub struct LintFacts {
    /// The kind of finding for its errors.
    pub kind: Kind,
    /// The project names the command. Otherwise it is one of proofbox's own.
    pub is_declared: bool,
    pub change: BuildRun,
    /// `None` if it succeeds on the change, or if the base's scripts do not run it.
    pub base: Option<BuildRun>,
}

impl LintFacts {
    /// Whether it fails on both sides, and stopped on the base before it had found the errors there.
    pub fn shows_nothing(&self) -> bool {
        self.base.as_ref().is_some_and(|base| !base.run.succeeded() && (base.incomplete || base.errors.is_empty()))
    }
}
