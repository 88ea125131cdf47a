//! What proofbox knows about languages, package managers and test runners. Nothing here executes anything: it
//! reads trees and reports, and says which commands to run.

pub mod code;
mod data;
pub mod dependencies;
mod detect;
pub mod devcontainer;
mod go;
pub mod harness;
pub mod honesty;
mod js;
pub mod locks;
mod part;
mod project;
mod python;
pub mod results;
mod rust;
pub mod secrets;
mod selection;
mod shell;
mod suite;
pub mod syntax;
pub mod tools;
mod yaml;

use code::symbols::{Outline, Reach, reach};
use dependencies::{Dependency, Fetch, is_lock};
use project::Project;
use proofbox_judge::Diagnostic;
use proofbox_report::SuiteSettings;
use syntax::Parsed;

pub use detect::{detect, is_manifest, suites};
pub use js::packages_without_results;
pub use part::Part;
pub use selection::Selection;
pub use suite::{Build, KEPT_FOLDERS, Suite, TestScript};

/// To add one, write a module and list it in [`ECOSYSTEMS`].
trait Ecosystem: Sync {
    fn name(&self) -> &'static str;

    /// Whether a file of this name makes its folder a project.
    fn marks_project(&self, name: &str) -> bool;

    /// Whether a file says what setup installs.
    fn is_manifest(&self, path: &str) -> bool;

    /// Whether the project at `outer` already builds and tests the one in the folder `inner`, relative to it.
    fn covers(&self, outer: &Project<'_>, inner: &str) -> bool;

    fn detect(&self, project: &Project<'_>) -> Option<Detected>;

    /// Adds what a suite's commands imply, whether they were detected or configured.
    fn complete(&self, project: &Project<'_>, suite: &mut Suite);

    /// `None` for a file of another language.
    fn parse(&self, path: &str, text: &str) -> Option<Parsed>;

    /// The errors in the output of this ecosystem's compilers, with paths as they print them.
    fn diagnostics(&self, output: &str) -> Diagnostics;

    /// Whether a file is a test, or is all about running tests.
    fn is_harness(&self, path: &str) -> bool;

    /// For a file that holds both: the product of one version with the tests and test settings of another.
    fn swap_tests(&self, _path: &str, _product: &str, _harness: &str) -> Option<String> {
        None
    }

    /// `None` for a file of another language.
    fn grammar(&self, path: &str) -> Option<tree_sitter::Language>;

    /// How near an import in the file `from` comes to the file `to`.
    fn reach(&self, from: &str, import: &str, to: &str) -> Reach;

    /// Whether running the file `from` may run the file `to`, as far as its imports show.
    fn may_run(&self, from: &str, outline: &Outline, to: &str) -> bool {
        reach(from, &outline.imports, to) > Reach::None
    }

    /// How to tell the files that may run any other. `None` if imports never show what a file runs.
    fn blind_spots(&self, _files: &dyn proofbox_report::Files) -> Option<code::reached::BlindSpots> {
        None
    }

    /// Code by which a file could tell that it is tested, or alter the results.
    fn signs(&self, path: &str, in_harness: bool) -> Option<&'static crate::Pattern>;

    /// What a manifest or a lock file names.
    fn dependencies(&self, path: &str, text: &str) -> Vec<Dependency>;

    /// What else decides the installed packages, such as the links between a workspace's own. If a change alters
    /// it, they are installed again.
    fn links(&self, _project: &Project<'_>) -> std::collections::BTreeSet<String> {
        std::collections::BTreeSet::new()
    }

    /// How to get the dependencies that a change brings, given the project and its suite as the change has them.
    /// The error says why that cannot be done without running their code beside the network.
    fn fetch(&self, project: &Project<'_>, suite: &Suite, arriving: &[&Dependency]) -> Result<Fetch, String>;
}

static ECOSYSTEMS: [&dyn Ecosystem; 4] = [&python::Python, &rust::Rust, &js::Js, &go::Go];

struct Detected {
    settings: SuiteSettings,
    /// A quicker way than `setup` to redo what it makes from the project's own sources.
    refresh: Option<String>,
}

#[derive(Default)]
struct Diagnostics {
    errors: Vec<Diagnostic>,
    incomplete: bool,
}

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: crate::Pattern =
            crate::Pattern::new(|| regex::Regex::new($text).expect("the pattern is a constant"));
        &PATTERN
    }};
}
use pattern;

/// Compiling takes far longer than matching a changed file, so it waits for the first match.
type Pattern = std::sync::LazyLock<regex::Regex>;

/// The errors that a pattern with the groups `path`, `line`, `message` and perhaps `code` finds.
fn errors_matching(pattern: &regex::Regex, output: &str) -> Vec<Diagnostic> {
    let error = |found: regex::Captures<'_>| {
        let group = |name| found.name(name).map(|text| text.as_str().trim().to_owned());
        let line = group("line").and_then(|line| line.parse().ok());
        Diagnostic {
            path: group("path"),
            line,
            code: group("code"),
            message: group("message").unwrap_or_default(),
            detail: group("detail"),
        }
    };
    pattern.captures_iter(output).map(error).collect()
}
