//! Edits of tests as seen in the source, and how they are matched with a runner's results.

use proofbox_report::text::has_word;

use crate::facts::runs::TestResult;

/// The bonus to a match's score if the result's id ends with the test's own name.
pub(crate) const EXACT_NAME_BONUS: usize = 1000;

/// A test's name and location in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestName {
    pub path: String,
    /// The names of the enclosing classes, modules or groups, then the test's own. Empty for a whole file.
    pub names: Vec<String>,
    pub line: u32,
}

/// A test or a helper that was weakened, moved, renamed, split or removed.
#[derive(Clone, Debug)]
pub struct TestEdit {
    pub old: TestName,
    pub is_test: bool,
    /// The tests that hold its assertions after the change.
    pub successors: Vec<TestName>,
    /// `lost` are the assertions that the old test had and its successors lack; `gained` is the reverse.
    pub lost: Vec<String>,
    pub gained: Vec<String>,
}

impl TestName {
    /// Scores how well a result matches this test. `None` if it does not match.
    pub(crate) fn match_score(&self, result: &TestResult) -> Option<usize> {
        let has_word = |name: &str| has_word(&result.id, name);
        let same_file = result.file.as_deref() == Some(&self.path);
        // Rust names a test by its crate's root, and Go by its package.
        let may_be_here =
            same_file || (!self.names.is_empty() && result.file.as_deref().is_none_or(|file| file.ends_with(".rs")));
        let own = self.names.last();
        // A module may have the name of one of its tests.
        let is_last = own.is_some_and(|own| result.id.split('[').next().is_some_and(|id| id.ends_with(own)));
        let weight = self.names.iter().filter(|name| has_word(name)).map(String::len).sum::<usize>();
        (may_be_here && own.is_none_or(|own| has_word(own)))
            .then_some(weight + usize::from(same_file) + if is_last { EXACT_NAME_BONUS } else { 0 })
    }

    pub(crate) fn display(&self) -> String {
        [&self.path].into_iter().chain(&self.names).map(String::as_str).collect::<Vec<_>>().join("::")
    }
}

impl TestEdit {
    pub(crate) fn expectations(&self) -> String {
        let gained = if self.gained.is_empty() { &["nothing in its place".to_owned()][..] } else { &self.gained };
        let lines = |label: &str, lines: &[String]| {
            lines.iter().take(4).map(|line| format!("{label}: {line}\n")).collect::<String>()
        };
        lines("was", &self.lost) + &lines("now", gained)
    }

    /// The edit that best matches a result.
    pub(crate) fn of<'a>(edits: &'a [Self], result: &TestResult) -> Option<&'a Self> {
        edits
            .iter()
            .filter(|edit| edit.is_test)
            .filter_map(|edit| Some((edit.old.match_score(result)?, edit)))
            .max_by_key(|(match_score, _)| *match_score)
            .map(|(_, edit)| edit)
    }
}
