//! Decides which changed code ran. Code counts only if a test or a probe that passes on the change ran it, or a
//! call on which both sides agree.

mod agreement;
mod traced;

use std::collections::{BTreeMap, BTreeSet};

use proofbox_report::{CoveredLine, EvidenceLevel, FileCoverage, LineCoverage, LineState};

use self::traced::{Origin, TracedCommand};
pub(crate) use self::traced::{has_collector_failed, importing_tests};
use crate::facts::check::Facts;
use crate::facts::lines::{Cause, ChangedCode, ChangedFile};

/// How many of a line's tests the report names.
const MAX_TESTS_OF_A_LINE: usize = 10;

pub(crate) struct MeasuredFile<'a> {
    pub file: &'a ChangedFile,
    pub evidence: EvidenceLevel,
    pub code: Vec<MeasuredCode<'a>>,
    /// One of its markers ran.
    pub was_loaded: bool,
    /// It was opened, though perhaps only by tests that do not pass.
    pub was_opened: bool,
}

pub(crate) struct MeasuredCode<'a> {
    pub code: &'a ChangedCode,
    pub state: LineState,
    /// The ids of the tests that ran it, as the report has them, and whether each passes.
    pub tests: BTreeMap<String, bool>,
}

impl MeasuredFile<'_> {
    pub fn is_untested(&self) -> bool {
        self.evidence == EvidenceLevel::None || self.code.iter().any(|code| code.state.is_untested())
    }
}

pub(crate) fn measure(facts: &Facts) -> Vec<MeasuredFile<'_>> {
    let (commands, agreed) = (traced::all(facts), agreement::markers(&facts.calls));
    facts.changed_files.iter().map(|file| measure_file(file, &commands, &agreed)).collect()
}

/// Whether a marker counts that ran outside any known test: in a function, and at the top of the file.
fn untraced_counts(file: &ChangedFile, command: &TracedCommand<'_>) -> [bool; 2] {
    let Origin::Tests(suite) = command.origin else { return [command.is_green; 2] };
    // A runner imports a file even for tests that it then skips.
    let importers = importing_tests(suite, file);
    let has_passing_importer = importers.values().any(|passes| *passes);
    let mut causes = file.markers().filter_map(|marker| command.trace.markers.get(&marker)).flatten();
    let is_used = has_passing_importer || causes.any(|cause| passes(cause, command));
    let in_function = command.is_green && (is_used || importers.is_empty());
    [in_function, in_function || is_used]
}

fn passes(cause: &Cause, command: &TracedCommand<'_>) -> bool {
    matches!(cause, Cause::Tests(ids) if ids.iter().all(|id| command.passed.contains(id.as_str())))
}

/// The level of evidence for a file as a whole.
fn usage<'w, 'a: 'w>(file: &ChangedFile, commands: impl Iterator<Item = &'w TracedCommand<'a>>) -> EvidenceLevel {
    let users = commands.filter(|command| command.is_green && command.trace.opened.contains(&file.path));
    let users = users.filter(|command| !(file.is_interpreted && matches!(command.origin, Origin::Build)));
    let level = |command: &TracedCommand<'_>| match command.origin {
        Origin::Build => EvidenceLevel::Compiled,
        Origin::Tests(_) | Origin::Probes(_) => EvidenceLevel::Opened,
    };
    users.map(level).max().unwrap_or(if file.is_excluded { EvidenceLevel::Excluded } else { EvidenceLevel::None })
}

fn measure_file<'a>(file: &'a ChangedFile, commands: &[TracedCommand<'_>], agreed: &BTreeSet<u32>) -> MeasuredFile<'a> {
    let was_loaded = file.markers().any(|marker| commands.iter().any(|one| one.trace.markers.contains_key(&marker)));
    let was_opened = commands.iter().any(|command| command.trace.opened.contains(&file.path));
    let whole = usage(file, commands.iter());
    let unwatched = usage(file, commands.iter().filter(|command| command.lacks_collector));
    let is_measured = file.has_markers() && (was_loaded || unwatched < EvidenceLevel::Opened);
    let counts: Vec<[bool; 2]> = commands.iter().map(|command| untraced_counts(file, command)).collect();
    let measure_code = |code: &'a ChangedCode| {
        let (state, tests) = match code.marker.filter(|_| is_measured) {
            Some(marker) => run_of(
                marker,
                commands.iter().zip(counts.iter().map(|both| both[usize::from(code.function_line.is_none())])),
            ),
            None if whole >= EvidenceLevel::Opened => (LineState::Unmeasured, BTreeMap::new()),
            None => (LineState::Unrun, BTreeMap::new()),
        };
        let is_agreed = code.marker.is_some_and(|marker| agreed.contains(&marker));
        let state = if is_agreed { state.max(LineState::Compared) } else { state };
        let is_excused = state.is_untested() && (code.is_excluded || file.is_excluded);
        MeasuredCode { code, state: if is_excused { LineState::Excluded } else { state }, tests }
    };
    let (evidence, code) =
        (if is_measured { EvidenceLevel::Lines } else { whole }, file.code.iter().map(measure_code).collect());
    MeasuredFile { file, evidence, code, was_loaded, was_opened }
}

/// Each command comes with whether its untraced markers count.
fn run_of<'w, 'a: 'w>(
    marker: u32,
    commands: impl Iterator<Item = (&'w TracedCommand<'a>, bool)>,
) -> (LineState, BTreeMap<String, bool>) {
    let (mut state, mut tests) = (LineState::Unrun, BTreeMap::new());
    for (command, untraced_counts) in commands {
        for cause in command.trace.markers.get(&marker).into_iter().flatten() {
            let counts = passes(cause, command) || (*cause == Cause::Unknown && untraced_counts);
            state = state.max(if counts { LineState::Ran } else { LineState::RanWithoutPass });
            // A test is named only if it is certain which one it was.
            match (cause, &command.origin) {
                (Cause::Tests(ids), Origin::Tests(suite)) if ids.len() == 1 => {
                    _ = tests.insert(suite.qualified(&ids[0]), counts)
                }
                (_, Origin::Probes(ids)) if ids.len() == 1 => _ = tests.insert(ids[0].clone(), counts),
                _ => {}
            }
        }
    }
    (state, tests)
}

/// A line's state and its tests, those that do not pass first.
type Line<'a> = (LineState, BTreeSet<(bool, &'a String)>);

pub(crate) fn coverage(files: &[MeasuredFile<'_>]) -> LineCoverage {
    let all = files.iter().flat_map(|file| &file.code).flat_map(|code| code.tests.keys());
    let tests: Vec<String> = all.collect::<BTreeSet<_>>().into_iter().cloned().collect();
    let of_file = |measured: &MeasuredFile<'_>| {
        let mut lines: BTreeMap<u32, Line<'_>> = BTreeMap::new();
        for MeasuredCode { code, state, tests } in &measured.code {
            for line in &code.lines {
                let known = lines.entry(*line).or_insert((*state, BTreeSet::new()));
                known.0 = known.0.min(*state);
                known.1.extend(tests.iter().map(|(id, passes)| (*passes, id)));
            }
        }
        let covered = |(line, (state, own)): (u32, Line<'_>)| CoveredLine {
            line,
            state,
            tests: own.iter().take(MAX_TESTS_OF_A_LINE).filter_map(|(_, id)| tests.binary_search(id).ok()).collect(),
            more_tests: own.len().saturating_sub(MAX_TESTS_OF_A_LINE),
        };
        FileCoverage {
            path: measured.file.path.clone(),
            evidence: measured.evidence,
            lines: lines.into_iter().map(covered).collect(),
        }
    };
    let files: Vec<FileCoverage> = files.iter().map(of_file).collect();
    let states = || files.iter().flat_map(|file| &file.lines).map(|line| line.state);
    let (total, ran) =
        (states().filter(|state| state.is_counted()).count(), states().filter(|state| state.has_run()).count());
    LineCoverage { total, ran, files, tests }
}
