//! The changed code, and what was seen to run it.
//!
//! A *marker* is a numbered call that is put into a copy of a changed file, and records that control reached it. The
//! tree with those copies is the *instrumented* tree.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_calls::RecordedCall;
use proofbox_calls::requests::Exchange;

/// A changed product file that needs a run.
#[derive(Clone, Debug, Default)]
pub struct ChangedFile {
    pub path: String,
    /// Empty if the file's lines cannot be measured.
    pub code: Vec<ChangedCode>,
    /// The marker that runs when the file is loaded.
    pub load_marker: Option<u32>,
    /// The text of the lines that `code` names.
    pub text: BTreeMap<u32, String>,
    /// The base's coverage settings leave the file out.
    pub is_excluded: bool,
    /// No build compiles it, so a build that reads it is no evidence.
    pub is_interpreted: bool,
    /// The test files, and their folders, whose imports may lead to it. Filled in only if the judge asks.
    pub importers: BTreeSet<String>,
}

/// A piece of code that runs as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedCode {
    pub kind: CodeKind,
    pub lines: Vec<u32>,
    /// The named function around it, with its class.
    pub function: Option<String>,
    /// Where that function begins, or else the outermost closure. `None` for code that runs when its file is loaded.
    pub function_line: Option<u32>,
    /// `None` if no marker can stand there.
    pub marker: Option<u32>,
    /// The base excludes this place from coverage.
    pub is_excluded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeKind {
    Statement,
    /// The place where deleted code stood.
    Deletion,
    /// It only declares something, so it is enough that its file was loaded or compiled.
    Declaration,
}

/// What one command did with the changed files.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub markers: BTreeMap<u32, BTreeSet<Cause>>,
    pub opened: BTreeSet<String>,
    pub calls: Vec<RecordedCall>,
    /// The HTTP requests that tests made.
    pub requests: Vec<(Cause, Exchange)>,
}

/// What made a marker run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// One of these tests. There are several if the collector's name for a test fits several.
    Tests(Vec<String>),
    /// Something outside any test, or a thread or process that could not be traced to one.
    Unknown,
}

impl Trace {
    pub fn extend(&mut self, other: Self) {
        self.opened.extend(other.opened);
        self.calls.extend(other.calls);
        self.requests.extend(other.requests);
        for (marker, causes) in other.markers {
            self.markers.entry(marker).or_default().extend(causes);
        }
    }
}

impl ChangedFile {
    pub fn has_markers(&self) -> bool {
        self.markers().next().is_some()
    }

    pub(crate) fn markers(&self) -> impl Iterator<Item = u32> {
        self.code.iter().filter_map(|code| code.marker).chain(self.load_marker)
    }
}

/// The markers of the changed code inside functions.
pub fn function_markers(files: &[ChangedFile]) -> BTreeSet<u32> {
    files
        .iter()
        .flat_map(|file| &file.code)
        .filter(|code| code.function_line.is_some())
        .filter_map(|code| code.marker)
        .collect()
}
