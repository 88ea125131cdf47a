use proofbox_calls::Tally;
use proofbox_report::Verdict;

use super::*;
use crate::facts::lines::{Cause, ChangedCode, ChangedFile, CodeKind};
use crate::testing::suite;

fn difference(kind: DifferenceKind, marker: u32) -> CallDifference {
    let (subject, path, line, witness) = ("f".into(), None, None, Witness::default());
    CallDifference {
        subject,
        path,
        line,
        witness,
        kind,
        markers: [marker].into(),
        is_tied_to_literals: false,
        is_hidden_by_callers: false,
    }
}

/// The test `fixed` runs marker 1, and the test `green` runs marker 2.
fn verdict(difference: CallDifference) -> Verdict {
    let mut suite = suite(&["fixed:f green:p"; 2], &["fixed:p green:p"; 2]);
    suite.change[0].trace.markers =
        [(1, "fixed"), (2, "green")].map(|(marker, test)| (marker, [Cause::Tests(vec![test.into()])].into())).into();
    let mut facts = Facts { suites: vec![suite], ..Facts::default() };
    facts.calls.differences.push(difference);
    crate::judge(&facts).verdict
}

#[test]
fn only_a_test_that_the_change_fixes_excuses_a_difference_in_its_lines() {
    assert_eq!(verdict(difference(DifferenceKind::Behaviour, 1)), Verdict::Pass);
    assert_eq!(verdict(difference(DifferenceKind::Behaviour, 2)), Verdict::Review);
    assert_eq!(verdict(difference(DifferenceKind::Wording, 2)), Verdict::Pass);
}

#[test]
fn no_test_excuses_a_new_crash_or_a_fix_for_its_literals() {
    assert_eq!(verdict(difference(DifferenceKind::Crash, 1)), Verdict::Review);
    assert_eq!(
        verdict(CallDifference { is_tied_to_literals: true, ..difference(DifferenceKind::Behaviour, 1) }),
        Verdict::Review
    );
}

#[test]
fn agreeing_calls_stand_in_for_a_test_only_if_they_show_all() {
    let verdict = |edit: fn(&mut ComparedFunction)| {
        let code = ChangedCode {
            kind: CodeKind::Statement,
            lines: vec![2],
            function: None,
            function_line: Some(1),
            marker: Some(1),
            is_excluded: false,
        };
        let changed_files = vec![ChangedFile { path: "a.py".into(), code: vec![code], ..ChangedFile::default() }];
        let mut facts = Facts { suites: vec![suite(&["a:p"], &["a:p"])], changed_files, ..Facts::default() };
        let tally = Tally { compared: 50, agreed: [1].into(), has_shown_something: true, ..Tally::default() };
        facts.calls.functions.push(ComparedFunction { tally, ..ComparedFunction::default() });
        edit(&mut facts.calls.functions[0]);
        crate::judge(&facts).verdict
    };
    assert_eq!(verdict(|_| {}), Verdict::Pass);
    let doubts: [fn(&mut ComparedFunction); 5] = [
        |function| function.tally.has_doubt = true,
        |function| function.tally.compared = 1,
        |function| function.tally.agreed.clear(),
        |function| function.tally.has_shown_something = false,
        |function| function.may_hide_effects = true,
    ];
    assert_eq!(doubts.map(verdict), [Verdict::Review; 5]);
}
