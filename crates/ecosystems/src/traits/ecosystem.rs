//! One kind of project: how it is found, and what builds and tests it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use proofbox_judge::{StaticFinding, TestRun};
use proofbox_report::{Files, SuiteSettings, WantedVersion};
use proofbox_syntax::Language;
use proofbox_syntax::changed::Collector;

use crate::ci::declared::Declared;
use crate::lint::Lint;
use crate::project::Project;
use crate::suite::Suite;
use crate::traits::call_harness::CallHarness;
use crate::traits::checker::Checker;
use crate::traits::command_reader::CommandReader;
use crate::traits::package_manager::PackageManager;
use crate::traits::runner::{Reports, TestRunner};
use crate::traits::toolchain::Toolchain;

pub(crate) trait Ecosystem: Sync {
    fn name(&self) -> &'static str;

    fn toolchain(&self) -> &'static Toolchain;

    fn language(&self) -> Option<&'static dyn Language> {
        None
    }

    fn package_manager(&self) -> Option<&'static dyn PackageManager> {
        None
    }

    fn runners(&self) -> &'static [&'static dyn TestRunner] {
        &[]
    }

    fn checkers(&self) -> &'static [&'static dyn Checker] {
        &[]
    }

    /// The names of the files that make their folder a project.
    fn project_markers(&self) -> &'static [&'static str];

    /// Whether the project at `outer` already builds and tests the one in the folder `inner`, relative to it.
    fn covers(&self, _outer: &Project<'_>, _inner: &str) -> bool {
        false
    }

    /// The declared test commands, builds and linters are laid over the result. Setup has to install what they need.
    fn detect(&self, project: &Project<'_>, declared: &Declared) -> Option<Detected>;

    fn command_reader(&self) -> Option<&'static dyn CommandReader> {
        None
    }

    /// The releases of its toolchain that the project's manifest supports, and the name of that.
    fn supported_versions(&self, _project: &Project<'_>) -> Option<(WantedVersion, &'static str)> {
        None
    }

    /// Whether `detect` is also tried at the root of a repository in which no project has tests.
    fn is_fallback(&self) -> bool {
        false
    }

    /// Adds what a suite's commands imply, whether they were detected or configured.
    fn complete(&self, _project: &Project<'_>, _suite: &mut Suite) {}

    /// For a file of settings: one version, with the test settings of another. `None` for other files.
    fn swap_tests(&self, _path: &str, _product: &str, _harness: &str) -> Option<String> {
        None
    }

    /// What an edit does to the build or to the runner's settings, so that passing tests prove less.
    fn weakened_checks(&self, _path: &str, _old: &str, _new: &str) -> Vec<StaticFinding> {
        Vec::new()
    }

    /// Unchanged files that must look new too, because the build would not notice that they are affected.
    fn outdated_by<'a>(&self, _suite: &Suite, _files: &'a dyn Files, _changed: &[&str]) -> Vec<&'a str> {
        Vec::new()
    }

    /// Whether a build command only shows that the code compiles, so that the tests do not run what it makes.
    fn is_compile_check(&self, _command: &str) -> bool {
        false
    }

    /// `false` if the suite's tests cannot be left out file by file.
    fn can_skip_test_files(&self, _suite: &Suite) -> bool {
        true
    }

    /// The text in a file that may name modules for the runner to load. `None` if the file is no such setting.
    fn runner_settings(&self, _project: &Project<'_>, _path: &str) -> Option<String> {
        None
    }

    /// The commands that a call of a task stands for. `env` gets the variables that the task runner would set.
    fn unfold(
        &self,
        _project: &Project<'_>,
        _command: &str,
        _env: &mut BTreeMap<String, String>,
    ) -> Option<Vec<String>> {
        None
    }

    /// Switches its reporters on, where the toolchain's wrappers and variables are not enough.
    fn attach(&self, _setup: &mut TestSetup<'_>) {}

    /// The code that records these markers of one file in its language. `name` is free to use as a name, or as a prefix.
    fn collector(&self, _name: &str, _markers: Range<u32>) -> Option<Collector> {
        None
    }

    /// What makes calls in its language, to compare them on both sides.
    fn call_harness(&self) -> Option<&'static dyn CallHarness> {
        None
    }

    /// What the coverage settings in a folder leave out.
    fn coverage_exclusions(&self, _project: &Project<'_>) -> Exclusions {
        Exclusions::default()
    }

    /// Whether a file that is no manifest is only for developers' tools. `at_root` says that it lies in a project's folder.
    fn is_tooling(&self, _name: &str, _at_root: bool) -> bool {
        false
    }

    /// Files for the sandbox's home folder.
    fn home_files(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The name and status of each command that a task runner ran.
    fn task_statuses(&self, _reports: &Reports, _run_succeeded: bool) -> Vec<(String, i32)> {
        Vec::new()
    }

    /// The folders of the packages that the `changed` paths can affect, and whose test script gave nothing to compare
    /// in a task runner's failing `run`: it reported no test, and it failed or never started.
    fn packages_without_results(
        &self,
        _project: &Project<'_>,
        _changed: &BTreeSet<String>,
        _run: &TestRun,
    ) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Default)]
pub(crate) struct Detected {
    pub settings: SuiteSettings,
    /// A quicker way than `setup` to redo what it makes from the project's own sources.
    pub refresh: Option<String>,
    /// The test command may run anything, so it is treated like one that the repository configured.
    pub is_opaque: bool,
    /// proofbox's own commands for the lint stage.
    pub lints: Vec<Lint>,
}

#[derive(Default)]
pub(crate) struct Exclusions {
    /// Globs, relative to the folder of the settings. `*` matches `/` too.
    pub paths: Vec<String>,
    /// Regular expressions for lines.
    pub lines: Vec<String>,
}

/// A test script under construction.
pub(crate) struct TestSetup<'a> {
    pub suite: &'a Suite,
    /// How many runs of the whole suite this side has had.
    pub round: usize,
    /// The commands that run in turn.
    pub parts: &'a [String],
    /// The texts of the scripts and makefiles that those call.
    pub drivers: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Lines of shell that run before the commands.
    pub prelude: String,
    pub artifacts: Vec<String>,
}
