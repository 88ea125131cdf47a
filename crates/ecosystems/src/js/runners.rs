//! jest, vitest, `node --test`, `bun test`, mocha, AVA, tape and Playwright. Most report through the hook in `reporters`.

use proofbox_syntax::path::join;
use proofbox_syntax::pattern;

use super::jest;
use crate::formats::events::EventRunner;
use crate::formats::{events, junit};
use crate::mounts::{OUT, WORK};
use crate::reported::Reported;
use crate::traits::ecosystem::TestSetup;
use crate::traits::runner::{Report, SelectionFiles, TestRunner, escaped, one_of};

pub(super) const JEST: Jest = Jest { name: "jest", report_kind: "jest", selection: ["jest-files", "jest-titles"] };
pub(super) const VITEST: Jest =
    Jest { name: "vitest", report_kind: "vitest.jest", selection: ["vitest-files", "vitest-titles"] };
pub(super) const AVA: EventRunner = EventRunner { name: "ava", report_kind: "ava.jsonl", chooses_tests: false };
pub(super) const MOCHA: EventRunner = EventRunner { name: "mocha", report_kind: "mocha.jsonl", chooses_tests: true };

/// Ids are the file, the groups and the test's title, with ` > ` between them.
fn is_nested_in(id: &str, parent: &str) -> bool {
    id.strip_prefix(parent).is_some_and(|rest| rest.starts_with(" > "))
}

/// A runner that writes jest's JSON report.
pub(super) struct Jest {
    name: &'static str,
    report_kind: &'static str,
    /// The names under which the hook reads the selected files and titles.
    selection: [&'static str; 2],
}

impl TestRunner for Jest {
    fn name(&self) -> &'static str {
        self.name
    }

    fn report_kind(&self) -> &'static str {
        self.report_kind
    }

    fn parse(&self, report: &Report<'_>) -> Reported {
        jest::read(report.text)
    }

    fn select(&self, ids: &[&str], dir: &str) -> SelectionFiles {
        // A runner in a workspace's package has another working folder than the suite.
        let absolute = |file: &str| if file.starts_with('/') { file.to_owned() } else { join(WORK, &join(dir, file)) };
        // jest joins the titles of a test and its groups with a space, and Vitest 5 with ` > `.
        let joined = |titles: &str| escaped(titles).replace(" > ", "[ >]+");
        let (files, titles): (Vec<_>, Vec<_>) = ids
            .iter()
            .filter_map(|id| id.split_once(" > "))
            .map(|(file, titles)| (absolute(file), joined(titles)))
            .unzip();
        self.selection.into_iter().zip([files.join("\n"), format!("^[ >]*({})[ >]*$", titles.join("|"))]).collect()
    }

    fn can_shuffle(&self) -> bool {
        true
    }
}

pub(super) struct BunTest;

impl TestRunner for BunTest {
    fn name(&self) -> &'static str {
        "bun"
    }

    /// bun names a test's groups as its class.
    fn parse(&self, report: &Report<'_>) -> Reported {
        let mut reported = junit::read(report.text).unwrap_or_default();
        for test in &mut reported.tests {
            test.id =
                test.file.iter().cloned().chain([test.id.replacen("::", " > ", 1)]).collect::<Vec<_>>().join(" > ");
        }
        reported
    }

    fn can_select(&self, _id: &str) -> bool {
        false
    }
}

pub(super) struct NodeTest;

impl TestRunner for NodeTest {
    fn name(&self) -> &'static str {
        "node"
    }

    fn report_kind(&self) -> &'static str {
        "node.jsonl"
    }

    fn parse(&self, report: &Report<'_>) -> Reported {
        events::read(report.text)
    }

    /// `node --test` matches a test's own title, which may itself hold ` > `.
    fn select(&self, ids: &[&str], _dir: &str) -> SelectionFiles {
        let endings = ids.iter().flat_map(|id| id.match_indices(" > ").map(|(at, _)| &id[at + 3..]));
        vec![("last-titles", one_of(endings))]
    }

    fn is_subtest(&self, id: &str, parent: &str) -> bool {
        is_nested_in(id, parent)
    }
}

pub(super) struct Tape;

impl TestRunner for Tape {
    fn name(&self) -> &'static str {
        "tape"
    }

    fn report_kind(&self) -> &'static str {
        "tape.jsonl"
    }

    fn parse(&self, report: &Report<'_>) -> Reported {
        events::read(report.text)
    }

    fn is_subtest(&self, id: &str, parent: &str) -> bool {
        is_nested_in(id, parent)
    }

    fn can_shuffle(&self) -> bool {
        true
    }
}

pub(super) struct Playwright;

impl Playwright {
    pub fn attach(setup: &mut TestSetup<'_>) {
        if setup.parts.iter().any(|part| pattern!(r"playwright(\.js)? +test").is_match(part)) {
            // Playwright adds this reporter to the project's own.
            let reporting = [
                ("PW_TEST_REPORTER", "junit".into()),
                ("PLAYWRIGHT_JUNIT_OUTPUT_FILE", format!("{OUT}/playwright.junit")),
            ];
            setup.env.extend(
                reporting.into_iter().filter(|_| setup.suite.junit.is_none()).map(|(name, value)| (name.into(), value)),
            );
            setup.artifacts.push("test-results/*/*".into());
        }
    }
}

impl TestRunner for Playwright {
    fn name(&self) -> &'static str {
        "playwright"
    }

    fn report_kind(&self) -> &'static str {
        "junit"
    }

    fn parse(&self, report: &Report<'_>) -> Reported {
        junit::read(report.text).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_selected_however_its_runner_joins_titles() {
        let ids = ["a/b.test.js > max() > 2 > 1"];
        let files = [VITEST.select(&ids, "web"), NodeTest.select(&ids, "web")].concat();
        let file = |wanted: &str| files.iter().find(|(name, _)| *name == wanted).unwrap().1.as_str();
        let selects = |pattern: &str, title: &str| regex::Regex::new(file(pattern)).unwrap().is_match(title);
        assert!(selects("vitest-titles", "max() 2 > 1") && selects("vitest-titles", "max() > 2 > 1"));
        assert!(!selects("vitest-titles", "max() > 2 > 10") && selects("last-titles", "2 > 1"));
        assert_eq!(file("vitest-files"), "/sandbox/work/web/a/b.test.js");
    }
}
