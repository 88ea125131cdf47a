//! Test runners: how their reports are read, and how they are told which tests to run.

use std::collections::BTreeMap;

use proofbox_syntax::pattern;

use crate::project::Project;
use crate::reported::Reported;

/// The reports of one run of a test command, by file name.
pub(crate) type Reports = BTreeMap<String, Vec<u8>>;

/// The names and contents of files in [`crate::mounts::SELECT`].
pub(crate) type SelectionFiles = Vec<(&'static str, String)>;

pub(crate) trait TestRunner: Sync {
    /// Recorded with each of its results.
    fn name(&self) -> &'static str;

    /// What follows the first dot in the names of its reports. Its wrapper or reporter chooses that.
    fn report_kind(&self) -> &'static str {
        self.name()
    }

    fn parse(&self, report: &Report<'_>) -> Reported;

    /// Whether `parse` may need JUnit files that the command wrote into the project.
    fn needs_junit_files(&self) -> bool {
        false
    }

    /// What a line of output would have been without the machine format that the wrapper asked for, if it is in that.
    fn readable(&self, _line: &str) -> Option<String> {
        None
    }

    /// The files that make its wrapper run only these tests. `ids` is empty if all selected tests are other runners'.
    /// `dir` is the suite's.
    fn select(&self, _ids: &[&str], _dir: &str) -> SelectionFiles {
        Vec::new()
    }

    fn can_select(&self, _id: &str) -> bool {
        true
    }

    /// Whether a test is started by another, and so runs only if that one is selected too.
    fn is_subtest(&self, _id: &str, _parent: &str) -> bool {
        false
    }

    /// The name by which a collector knows a test. `None` if it knows only the test around it.
    fn name_in_traces<'a>(&self, id: &'a str) -> Option<&'a str> {
        Some(id)
    }

    /// The same, from what a collector wrote.
    fn traced_name<'a>(&self, written: &'a str) -> &'a str {
        written
    }

    /// Whether its wrapper or reporter takes a seed for the order of tests.
    fn can_shuffle(&self) -> bool {
        false
    }

    /// How a test is assigned to a part of a split suite.
    fn split_key<'a>(&self, _id: &'a str) -> SplitKey<'a> {
        SplitKey::FileOrId
    }

    /// The files that make its wrapper run `only` the tests with these [`SplitKey::Name`]s, or else all but those.
    fn select_part(&self, _names: &[&str], _only: bool) -> SelectionFiles {
        Vec::new()
    }
}

pub(crate) enum SplitKey<'a> {
    FileOrId,
    /// All tests of this name go to the same part.
    Name(&'a str),
    /// The test cannot be named, so it stays in the part that runs all the rest.
    Rest,
}

/// One runner's report, and what lies beside it.
pub(crate) struct Report<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub project: Project<'a>,
    pub all: &'a Reports,
    /// The names of the JUnit files that belong to no runner.
    pub junit_files: &'a [&'a str],
}

/// Empty if the report is missing.
pub(crate) fn report_text(reports: &Reports, name: &str) -> String {
    reports.get(name).map(|bytes| proofbox_report::text::decoded(bytes)).unwrap_or_default()
}

/// A regular expression for exactly this text, which Go and JavaScript both accept.
pub(crate) fn escaped(name: &str) -> String {
    pattern!(r"[\\^$.*+?()\[\]{}|]").replace_all(name, r"\$0").into_owned()
}

/// A regular expression that matches exactly one of these names.
pub(crate) fn one_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    format!("^({})$", names.into_iter().map(escaped).collect::<Vec<_>>().join("|"))
}
