//! `go test`, which reports through the `go` wrapper.

use proofbox_syntax::pattern;

use super::events;
use crate::reported::Reported;
use crate::traits::runner::{Report, SelectionFiles, TestRunner, one_of};

pub(super) struct GoTest;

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
        let functions = ids.iter().filter_map(|id| pattern!(r"\.((?:Test|Example|Fuzz)\w*)").captures(id)?.get(1));
        vec![("functions", one_of(functions.map(|function| function.as_str())))]
    }

    fn can_shuffle(&self) -> bool {
        true
    }
}
