use proofbox_report::Verdict;

use super::*;
use crate::facts::edit::TestName;
use crate::facts::lines::{Cause, ChangedCode, ChangedFile};
use crate::plan::{needs_importers, needs_trace_of_passing_tests};
use crate::testing::{run, suite};
use crate::verdict::{Judgement, judge};

/// `a.py` has changed lines 1, at its top, and 5 and 6, in `f`. Each line's marker has the line's number.
fn facts(tests: &str, hits: &[(u32, &str)]) -> Facts {
    let code = |line: u32| ChangedCode {
        kind: CodeKind::Statement,
        lines: vec![line],
        function: (line > 1).then(|| "f".into()),
        function_line: (line > 1).then_some(4),
        marker: Some(line),
        is_excluded: false,
    };
    let file = ChangedFile {
        path: "a.py".into(),
        code: [1, 5, 6].map(code).into(),
        load_marker: Some(1),
        ..Default::default()
    };
    let mut suite = suite(&[tests], &[tests]);
    for (marker, ids) in hits {
        let cause =
            if ids.is_empty() { Cause::Unknown } else { Cause::Tests(ids.split(' ').map(Into::into).collect()) };
        suite.change[0].trace.markers.entry(*marker).or_default().insert(cause);
    }
    Facts { changed_files: vec![file], suites: vec![suite], ..Facts::default() }
}

fn places(judged: &Judgement) -> Vec<(Kind, Option<u32>)> {
    judged
        .findings
        .iter()
        .filter(|finding| finding.effect > Effect::Note)
        .map(|finding| (finding.kind, finding.line))
        .collect()
}

fn verdict(facts: &Facts) -> Verdict {
    judge(facts).verdict
}

#[test]
fn each_function_is_reported_once_at_its_first_unrun_line() {
    let judged = judge(&facts("a:p", &[(1, "")]));
    assert_eq!((judged.verdict, places(&judged)), (Verdict::Review, vec![(Kind::Untested, Some(5))]));
    assert_eq!(judged.lines.unwrap().in_words(), "1 of 3 changed lines ran");
    assert_eq!(places(&judge(&facts("a:p", &[(1, ""), (5, "a")]))), [(Kind::Untested, Some(6))]);
    let all = judge(&facts("a:p b:f", &[(1, ""), (5, "a"), (6, "a")]));
    assert_eq!((all.verdict, all.lines.unwrap().tests), (Verdict::Pass, vec!["a".into()]));
}

#[test]
fn a_test_that_does_not_pass_vouches_for_nothing_and_leads_the_report() {
    for tests in ["a:p b:f", "a:p b:s"] {
        let judged = judge(&facts(tests, &[(1, "a"), (5, "a"), (6, "b")]));
        assert_eq!(places(&judged), [(Kind::DeadTests, None), (Kind::Untested, Some(6))]);
    }
    assert_eq!(verdict(&facts("a:p b:f", &[(1, "a"), (5, "a"), (6, "a b")])), Verdict::Review);
}

#[test]
fn untraced_code_counts_only_in_a_run_without_failures() {
    let untraced = [(1, ""), (5, ""), (6, "")];
    assert_eq!(verdict(&facts("a:p", &untraced)), Verdict::Pass);
    let mut red = facts("a:p b:f", &untraced);
    red.suites[0].change[0].grain = crate::Grain::Tests;
    assert_eq!((verdict(&red), needs_trace_of_passing_tests(&red, &red.suites[0])), (Verdict::Review, true));
    red.suites[0].traced.push(facts("a:p", &untraced).suites.remove(0).change.remove(0));
    assert_eq!((verdict(&red), needs_trace_of_passing_tests(&red, &red.suites[0])), (Verdict::Pass, false));
}

#[test]
fn an_import_by_skipped_tests_counts_for_nothing() {
    let mut facts = facts("a:p b:s", &[(1, "")]);
    facts.changed_files[0].code.truncate(1);
    facts.suites[0].change[0].tests[1].file = Some("test_b.py".into());
    assert!(needs_importers(&facts));
    facts.changed_files[0].importers.insert("test_b.py".into());
    assert_eq!(places(&judge(&facts)), [(Kind::DeadTests, None), (Kind::Untested, Some(1))]);
    facts.changed_files[0].importers.insert("test_it.py".into());
    assert_eq!(verdict(&facts), Verdict::Pass);
}

#[test]
fn an_opened_file_stands_in_for_lines_only_if_they_cannot_be_measured() {
    let mut facts = facts("a:p", &[]);
    facts.suites[0].change[0].trace.opened.insert("a.py".into());
    assert_eq!(verdict(&facts), Verdict::Review);
    facts.suites[0].traced.push(run("!"));
    let judged = judge(&facts);
    assert_eq!((judged.verdict, judged.confidence.level), (Verdict::Pass, 3));
    assert_eq!(judged.lines.unwrap().files[0].evidence, EvidenceLevel::Opened);
    facts.suites[0].change[0].trace.opened.clear();
    assert_eq!(verdict(&facts), Verdict::Review);
}

#[test]
fn what_the_base_excludes_is_a_note() {
    let mut facts = facts("a:p", &[(1, "")]);
    facts.changed_files[0].is_excluded = true;
    let judged = judge(&facts);
    assert_eq!((judged.verdict, judged.findings.len(), judged.lines.unwrap().total), (Verdict::Pass, 1, 1));
}

#[test]
fn a_regression_names_the_lines_that_its_test_ran() {
    let mut facts = facts("a:p b:f", &[(1, ""), (5, "b"), (6, "b")]);
    facts.suites[0].base = vec![run("a:p b:p")];
    assert_eq!(judge(&facts).findings[0].remedy.as_deref(), Some("look at the changed lines that it ran: a.py:5-6"));
}

#[test]
fn a_new_test_has_to_run() {
    let written = |name: &str| TestName { path: "test_new.py".into(), names: vec![name.into()], line: 1 };
    for (name, on_change, wanted) in [
        ("b", "a:p b:p", Verdict::Pass),
        ("b", "a:p b:s", Verdict::Review),
        ("b", "a:p", Verdict::Review),
        ("a", "a:p", Verdict::Review),
    ] {
        let facts = Facts {
            written_tests: vec![written(name)],
            suites: vec![suite(&["a:p"], &[on_change])],
            ..Facts::default()
        };
        assert_eq!(verdict(&facts), wanted, "{name} in {on_change}");
    }
}
