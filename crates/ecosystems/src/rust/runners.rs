//! `cargo test` and nextest, which both report through the `cargo` wrapper.

use super::libtest;
use crate::formats::junit;
use crate::reported::Reported;
use crate::traits::runner::{Report, SelectionFiles, SplitKey, TestRunner, report_text};

pub(super) struct CargoTest;

/// cargo knows a test by its path in the crate, in whichever target. A doc test has no such path.
fn path_in_crate(id: &str) -> Option<&str> {
    id.split_once(".rs::").map(|(_, path)| path)
}

impl TestRunner for CargoTest {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn parse(&self, report: &Report<'_>) -> Reported {
        libtest::read(report.text)
    }

    fn readable(&self, line: &str) -> Option<String> {
        line.starts_with("{\"reason\":").then(String::new)
    }

    fn select(&self, ids: &[&str], _dir: &str) -> SelectionFiles {
        vec![("paths", ids.iter().filter_map(|id| path_in_crate(id)).map(|path| format!("{path}\n")).collect())]
    }

    fn can_select(&self, id: &str) -> bool {
        !id.ends_with("(doc test)")
    }

    /// A test's thread has its name. Doc tests are programs without names.
    fn name_in_traces<'a>(&self, id: &'a str) -> Option<&'a str> {
        if self.can_select(id) { path_in_crate(id) } else { Some("doc test") }
    }

    fn can_shuffle(&self) -> bool {
        true
    }

    fn split_key<'a>(&self, id: &'a str) -> SplitKey<'a> {
        path_in_crate(id).filter(|path| !path.contains(' ')).map_or(SplitKey::Rest, SplitKey::Name)
    }

    fn select_part(&self, names: &[&str], only: bool) -> SelectionFiles {
        let filters: String =
            names.iter().map(|name| format!("{}{name}\n", if only { "" } else { "--skip=" })).collect();
        // cargo would run everything for a part that names nothing of its own.
        vec![("filters", if only && filters.is_empty() { "no::such::test\n".into() } else { filters })]
    }
}

pub(super) struct Nextest;

impl TestRunner for Nextest {
    fn name(&self) -> &'static str {
        "nextest"
    }

    fn parse(&self, report: &Report<'_>) -> Reported {
        let own = format!("{}.xml", report.name);
        let mut names = [own.as_str()].into_iter().chain(report.junit_files.iter().copied());
        names.find_map(|name| junit::read(&report_text(report.all, name))).unwrap_or_default()
    }

    /// An id begins with the crate's name, and the target's unless that is the library.
    fn name_in_traces<'a>(&self, id: &'a str) -> Option<&'a str> {
        id.rsplit("::").next()
    }

    fn traced_name<'a>(&self, written: &'a str) -> &'a str {
        written.rsplit("::").next().unwrap_or(written)
    }

    /// The project's own settings may send the report elsewhere.
    fn needs_junit_files(&self) -> bool {
        true
    }
}
