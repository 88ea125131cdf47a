//! Some of a suite's tests, or another order, in the terms of each runner.

use proofbox_judge::TestResult;

use crate::project::join;
use crate::tools::WORK;
use crate::{Part, pattern};

#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'a> {
    /// `None` for all.
    pub tests: Option<&'a [TestResult]>,
    pub seed: Option<u32>,
    pub part: Option<&'a Part>,
}

/// Escapes only what is special in a regular expression, which Go and JavaScript both accept.
fn escaped(name: &str) -> String {
    pattern!(r"[\\^$.*+?()\[\]{}|]").replace_all(name, r"\$0").into_owned()
}

impl Selection<'_> {
    /// Whether a runner can be asked for this test. cargo cannot be for a doc test.
    pub fn can_name(test: &TestResult) -> bool {
        !pattern!(r"\(doc test\)( #\d+)?$").is_match(&test.id)
    }

    /// The files for [`crate::tools::SELECT`]. Each wrapper and reporter takes those that it understands.
    pub fn files(&self, dir: &str) -> Vec<(&'static str, String)> {
        let mut files: Vec<_> = self.seed.iter().map(|seed| ("seed", seed.to_string())).collect();
        files.extend(self.part.iter().flat_map(|part| part.files(dir)));
        let Some(tests) = self.tests else { return files };
        let ids: Vec<String> =
            tests.iter().map(|test| pattern!(r" #\d+$").replace(&test.id, "").into_owned()).collect();
        let each = |part: fn(&str) -> Option<String>| ids.iter().filter_map(|id| part(id)).collect::<Vec<_>>();
        let any_of = |names: Vec<String>| names.iter().map(|name| escaped(name)).collect::<Vec<_>>().join("|");
        // A runner in a workspace's package has another working folder than the suite.
        let absolute = |file: &String| if file.starts_with('/') { file.clone() } else { join(WORK, &join(dir, file)) };
        let test_files: Vec<String> =
            each(|id| Some(id.split_once(" > ")?.0.to_owned())).iter().map(absolute).collect();
        // jest joins the titles of a test and its groups with a space, and Vitest 5 with ` > `.
        let titles = each(|id| Some(escaped(id.split_once(" > ")?.1).replace(" > ", "[ >]+")));
        // `node --test` matches a test's own title, which may itself hold ` > `.
        let endings = ids.iter().flat_map(|id| id.match_indices(" > ").map(|(at, _)| id[at + 3..].to_owned()));
        files.extend([
            ("paths", each(|id| Some(format!("{}\n", id.split_once(".rs::")?.1))).concat()),
            (
                "functions",
                format!(
                    "^({})$",
                    any_of(each(|id| Some(pattern!(r"\.((?:Test|Example|Fuzz)\w*)").captures(id)?[1].to_owned())))
                ),
            ),
            ("files", test_files.join("\n")),
            ("titles", format!("^[ >]*({})[ >]*$", titles.join("|"))),
            ("last-titles", format!("^({})$", any_of(endings.collect()))),
            ("ids", ids.join("\n")),
        ]);
        files
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_javascript_test_is_selected_however_its_runner_joins_titles() {
        let tests = [crate::results::result("a/b.test.js > max() > 2 > 1", proofbox_judge::Outcome::Passed)];
        let files = Selection { tests: Some(&tests), ..Selection::default() }.files("web");
        let file = |wanted: &str| files.iter().find(|(name, _)| *name == wanted).unwrap().1.as_str();
        let selects = |pattern: &str, title: &str| regex::Regex::new(file(pattern)).unwrap().is_match(title);
        assert!(selects("titles", "max() 2 > 1") && selects("titles", "max() > 2 > 1"));
        assert!(!selects("titles", "max() > 2 > 10") && selects("last-titles", "2 > 1"));
        assert_eq!(file("files"), "/sandbox/work/web/a/b.test.js");
    }
}
