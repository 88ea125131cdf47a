//! Finds which of a suite's files and tests a change edits.

use std::collections::BTreeSet;
use std::path::Path;

use proofbox_ecosystems::{Suite, harness};
use proofbox_judge::{ChangedFile, SuiteFacts};
use proofbox_report::{FileChange, Files};
use proofbox_syntax::harness::may_hold_inline_tests;
use proofbox_syntax::honesty;

use crate::subject::Subject;

/// `known_flaky` are the suites and names of tests that have varied on some base.
pub(crate) fn read(
    subject: &Subject<'_>,
    all: &[Suite],
    suite: &Suite,
    changed_files: &[ChangedFile],
    known_flaky: &[(String, String)],
) -> SuiteFacts {
    let name = if all.len() > 1 { suite.name.clone() } else { String::new() };
    let changed: BTreeSet<String> = subject.differences.iter().map(FileChange::name).collect();
    let untouched_by_change = all.len() > 1
        && !suite.configured
        && !subject.differences.iter().any(|change| belongs(&change.path, all, suite));
    let unnamed = subject.implicit_harness_files(suite);
    let edits_harness = |path: &&String| {
        unnamed.contains(*path)
            || harness::is_edited(path, subject.base.read(path).as_deref(), subject.tree.read(path).as_deref())
    };
    let changed_harness: BTreeSet<String> =
        changed.iter().filter(|_| !untouched_by_change).filter(edits_harness).cloned().collect();
    let may_hold_tests = |path: &&String| {
        (changed_harness.contains(*path) || may_hold_inline_tests(path))
            && suite.speaks(path)
            && belongs(Path::new(path), all, suite)
    };
    let edits = honesty::test_edits(
        &subject.renames().applied_to(&subject.base),
        &subject.tree,
        changed.iter().filter(may_hold_tests),
    );
    let known_flaky = known_flaky.iter().filter(|(of, _)| *of == name).map(|(_, test)| test.clone()).collect();
    let depends_on_change =
        untouched_by_change && suite.depends_on(&subject.base, changed_files.iter().map(|file| &*file.path));
    let drives_browser =
        !changed_files.is_empty() && suite.test_script(&subject.base).is_some_and(|script| script.drives_browser());
    SuiteFacts {
        name,
        untouched_by_change,
        depends_on_change,
        drives_browser,
        changed,
        changed_harness,
        edits,
        known_flaky,
        ..SuiteFacts::default()
    }
}

/// A file belongs to the innermost projects around it, or to all if it lies in none.
fn belongs(path: &Path, all: &[Suite], suite: &Suite) -> bool {
    let innermost =
        all.iter().map(|other| other.dir.as_str()).filter(|dir| path.starts_with(dir)).max_by_key(|dir| dir.len());
    innermost.map_or(suite.test.is_some(), |dir| dir == suite.dir)
}
