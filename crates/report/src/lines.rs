//! Which of a change's lines ran, and under which tests.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::text::count;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LineCoverage {
    /// The changed lines that need a run, and could be measured.
    pub total: usize,
    /// Those of them that a passing test or probe ran, or a call on which both sides agree.
    pub ran: usize,
    /// The changed files that need a run.
    pub files: Vec<FileCoverage>,
    /// The tests and probes that are known to have run a changed line, whether they pass or not.
    pub tests: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FileCoverage {
    pub path: String,
    pub evidence: EvidenceLevel,
    pub lines: Vec<CoveredLine>,
}

/// How much is known of a changed file, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EvidenceLevel {
    /// Nothing was seen to use the file.
    None,
    /// The base's coverage settings leave the file out.
    Excluded,
    /// A passing run opened it.
    Opened,
    /// A build that the tests need read it.
    Compiled,
    /// Its lines were measured.
    Lines,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct CoveredLine {
    /// In the change's version of the file. For a deletion, the line that stands in its place.
    pub line: u32,
    pub state: LineState,
    /// Some of the tests that ran it, as positions in the list of tests.
    pub tests: Vec<usize>,
    /// How many further tests ran it.
    pub more_tests: usize,
}

/// A line with several pieces of code has the first of their states in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LineState {
    Unrun,
    /// It ran, but not in a test that passes.
    RanWithoutPass,
    /// It did not run, and the base excludes it from coverage.
    Excluded,
    /// It cannot be measured, and its file was opened or compiled.
    Unmeasured,
    /// No test ran it, but calls that did had the same outcomes on the base.
    Compared,
    Ran,
}

impl LineState {
    pub fn is_untested(self) -> bool {
        self < Self::Excluded
    }

    /// Whether the line is part of [`LineCoverage::total`].
    pub fn is_counted(self) -> bool {
        self.is_untested() || self.has_run()
    }

    pub fn has_run(self) -> bool {
        self >= Self::Compared
    }
}

impl LineCoverage {
    /// "14 of 16 changed lines ran", and what is known of the rest.
    pub fn in_words(&self) -> String {
        let lines = |state| self.files.iter().flat_map(|file| &file.lines).filter(|line| line.state == state).count();
        let files = |level| self.files.iter().filter(|file| file.evidence == level).count();
        let measured = (self.total > 0).then(|| format!("{} of {} ran", self.ran, count(self.total, "changed line")));
        let others = [
            (lines(LineState::Compared), "line", "ran only in calls that agree with the base"),
            (lines(LineState::RanWithoutPass), "line", "ran only in tests that do not pass"),
            (lines(LineState::Excluded), "line", "excluded by the base"),
            (files(EvidenceLevel::Excluded), "file", "excluded by the base"),
            (files(EvidenceLevel::Compiled), "file", "only compiled"),
            (files(EvidenceLevel::Opened), "file", "only opened"),
            (files(EvidenceLevel::None), "file", "never opened"),
        ];
        let others = others.into_iter().filter(|(number, ..)| *number > 0);
        let others = others.map(|(number, noun, what)| format!("{} {what}", count(number, noun)));
        let all: Vec<String> = measured.into_iter().chain(others).collect();
        if all.is_empty() { "no changed line needs a run".into() } else { all.join("; ") }
    }
}

impl FileCoverage {
    pub fn in_words(&self) -> String {
        let counted = |wanted: fn(LineState) -> bool| self.lines.iter().filter(|line| wanted(line.state)).count();
        let (total, unrun) = (counted(LineState::is_counted), line_ranges(self.untested_lines()));
        let unmeasured =
            line_ranges(self.lines.iter().filter(|line| line.state == LineState::Unmeasured).map(|line| line.line));
        let listed = |label: &str, lines: String| if lines.is_empty() { lines } else { format!("; {label} {lines}") };
        match self.evidence {
            EvidenceLevel::None => "never opened".into(),
            EvidenceLevel::Excluded => "excluded by the base".into(),
            EvidenceLevel::Opened => "opened; its lines were not measured".into(),
            EvidenceLevel::Compiled => "compiled; its lines were not measured".into(),
            EvidenceLevel::Lines => {
                let ran = counted(LineState::has_run);
                format!(
                    "{ran} of {} ran{}{}",
                    count(total, "line"),
                    listed("not", unrun),
                    listed("only compiled or opened:", unmeasured)
                )
            }
        }
    }

    pub fn untested_lines(&self) -> impl Iterator<Item = u32> {
        self.lines.iter().filter(|line| line.state.is_untested()).map(|line| line.line)
    }
}

/// Ascending line numbers, as in `3-5, 9`.
pub fn line_ranges(lines: impl IntoIterator<Item = u32>) -> String {
    let lines: Vec<u32> = lines.into_iter().collect();
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u32::to_string).collect(),
    };
    lines.chunk_by(|one, next| one + 1 == *next).map(range).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn neighbouring_lines_form_a_range() {
        assert_eq!(super::line_ranges([3, 4, 5, 9, 11, 12]), "3-5, 9, 11-12");
    }
}
