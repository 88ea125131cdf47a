//! `go test`, which reports through the `go` wrapper.

use proofbox_syntax::pattern;

use super::events;
use crate::reported::Reported;
use crate::traits::runner::{Report, SelectionFiles, TestRunner, one_of};

pub(super) struct GoTest;

/// The test function, in an id or in the name of a function or closure.
fn test_function(name: &str) -> Option<&str> {
    Some(pattern!(r"\.((?:Test|Example|Fuzz)\w*)").captures(name)?.get(1)?.as_str())
}

impl TestRunner for GoTest {
    fn name(&self) -> &'static str {
        "go"
    }

    fn parse(&self, report: &Report<'_>) -> Reported {
        events::read(report.text, &report.project)
    }

    fn readable(&self, line: &str) -> Option<String> {
        events::printed(line)
    }

    /// A subtest is selected with all of its function.
    fn select(&self, ids: &[&str], _dir: &str) -> SelectionFiles {
        vec![("functions", one_of(ids.iter().filter_map(|id| test_function(id))))]
    }

    fn is_subtest(&self, id: &str, parent: &str) -> bool {
        id.strip_prefix(parent).is_some_and(|rest| rest.starts_with('/'))
    }

    fn name_in_traces<'a>(&self, id: &'a str) -> Option<&'a str> {
        test_function(id).filter(|function| !id.contains(&format!(".{function}/")))
    }

    fn traced_name<'a>(&self, written: &'a str) -> &'a str {
        test_function(written).unwrap_or_default()
    }

    fn can_shuffle(&self) -> bool {
        true
    }
}
