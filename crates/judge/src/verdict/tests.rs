use proofbox_report::Verdict;

use crate::facts::check::Facts;
use crate::facts::edit::{TestEdit, TestName};
use crate::facts::runs::{BuildRun, CommandRun, Diagnostic, Unit};
use crate::facts::suite::{BuildFacts, BuildStep, SuiteFacts};
use crate::records::{Discrepancy, discrepancy};
use crate::testing::{run, suite};
use crate::verdict::{Judgement, judge};

fn judged(suite: SuiteFacts) -> Judgement {
    judge(&Facts { suites: vec![suite], ..Default::default() })
}

#[test]
fn verdicts_follow_from_the_two_sides() {
    let cases: [(&[&str], &[&str], Verdict); 19] = [
        (&["a:p x:p y:p", "a:p x:p z:p"], &["a:p y:p z:p", "a:p w:p x:p"], Verdict::Pass),
        (&["a:p x:p", "a:p y:p"], &["a:p z:f", "a:p w:f"], Verdict::Fail),
        (&["a:p r1:p", "a:p r2:p"], &["a:p r3:p", "a:p r4:p"], Verdict::Pass),
        (&["a:p r1:p", "a:p r2:p"], &["a:p", "a:p"], Verdict::Fail),
        (&["a:p"], &["a:p"], Verdict::Pass),
        (&["a:p b:f"], &["a:p b:f"], Verdict::Pass),
        (&["a:f"], &["a:p"], Verdict::Pass),
        (&["a:p b:p"], &["a:p b:f"], Verdict::Fail),
        (&["a:p b:p"], &["a:p"], Verdict::Fail),
        (&["a:p"], &["a:p !"], Verdict::Fail),
        (&["a:p"], &["a:p b:f"], Verdict::Fail),
        (&[""], &["a:f"], Verdict::Fail),
        (&["a:p b:p"], &["a:p b:s"], Verdict::Review),
        (&[""], &[""], Verdict::Review),
        (&["a:f"], &["a:f b:f"], Verdict::Inconclusive),
        (&["a:s"], &["a:s"], Verdict::Inconclusive),
        (&["a:p", "a:f"], &["a:f", "a:p"], Verdict::Pass),
        (&["a:p", "a:p"], &["a:f", "a:p"], Verdict::Review),
        (&["a:p", "a:f"], &["a:f", "a:f"], Verdict::Fail),
    ];
    for (base, change, verdict) in cases {
        assert_eq!(judged(suite(base, change)).verdict, verdict, "{base:?} -> {change:?}");
    }
}

#[test]
fn a_rewritten_test_that_keeps_its_name_is_not_removed() {
    let name = |path: &str| TestName { path: path.into(), names: vec!["t".into()], line: 1 };
    let successors = vec![name("test_it.py")];
    let edit = TestEdit { old: name("test_it.py"), is_test: true, successors, lost: vec!["x".into()], gained: vec![] };
    let changed = ["test_it.py".to_owned()].into();
    let judged =
        judged(SuiteFacts { edits: vec![edit], changed, ..suite(&["A.t[1]:p A.t[2]:p"], &["B.t[3]:p B.t[1]:p"]) });
    assert_eq!((judged.verdict, judged.tests.removed), (Verdict::Review, vec!["A.t[2]".into()]));
    assert_eq!(judged.tests.renamed, [("A.t[1]".into(), "B.t[1]".into())]);
}

#[test]
fn a_change_is_not_blamed_for_the_old_version_of_a_test_that_failed_already() {
    for (on_base, blames) in [("a:p t:p", true), ("a:p t:f", false)] {
        let old = TestName { path: "test_it.py".into(), names: vec!["t".into()], line: 1 };
        let edit =
            TestEdit { successors: vec![old.clone()], old, is_test: true, lost: vec!["x".into()], gained: vec![] };
        let mut facts = SuiteFacts { edits: vec![edit], ..suite(&[on_base], &["a:p t:p"]) };
        facts.crossed.old_tests = vec![run("a:p t:f")];
        assert_eq!(judged(facts).findings[0].message.contains("fails on this change"), blames);
    }
}

#[test]
fn a_flaky_test_is_excused_only_at_its_own_rate() {
    let runs = |passes: usize| -> Vec<&str> { (0..24).map(|run| if run < passes { "a:p" } else { "a:f" }).collect() };
    for (on_base, on_change, verdict) in
        [(24, 23, Verdict::Pass), (12, 10, Verdict::Pass), (24, 1, Verdict::Review), (20, 6, Verdict::Review)]
    {
        let facts = SuiteFacts { known_flaky: ["a".into()].into(), ..suite(&runs(on_base), &runs(on_change)) };
        assert_eq!(judged(facts).verdict, verdict, "{on_base} -> {on_change}");
    }
    let undecided = SuiteFacts { known_flaky: ["a".into()].into(), ..suite(&["a:p", "a:p"], &["a:f", "a:p"]) };
    assert_eq!(discrepancy(&undecided), Discrepancy::Chance);
}

#[test]
fn tests_that_a_fault_kept_from_reporting_are_in_the_total() {
    let mut broken = suite(&["a:p b:p c:p"], &["a:p file:f"]);
    broken.change[0].tests[1].unit = Unit::Group;
    let tests = judged(broken).tests;
    assert_eq!((tests.passed, tests.total, tests.regressed.len()), (1, 3, 2));
}

#[test]
fn nothing_observed_is_no_pass() {
    assert_eq!(judge(&Facts::default()).verdict, Verdict::Review);
}

#[test]
fn a_missing_test_is_removed_only_if_the_run_finished() {
    let edited = |change| SuiteFacts { changed: ["test_it.py".to_owned()].into(), ..suite(&["a:p b:p"], &[change]) };
    assert_eq!(judged(edited("a:p")).tests.removed, ["b"]);
    assert_eq!(judged(edited("a:p !")).tests.regressed, ["b"]);
}

#[test]
fn ids_that_vary_do_not_stand_in_for_a_steady_one() {
    let lost = suite(&["x:p r1:p", "x:p r2:p"], &["r3:p r4:p", "r5:p r6:p"]);
    assert_eq!(discrepancy(&lost), Discrepancy::Chance);
    assert_eq!(judged(lost).tests.regressed, ["x"]);
}

#[test]
fn a_command_that_fails_with_green_tests_is_a_regression() {
    let mut suite = suite(&["a:p"], &["a:p"]);
    suite.change[0].run.status = 1;
    assert_eq!(discrepancy(&suite), Discrepancy::Worse);
    assert_eq!(judged(suite).verdict, Verdict::Fail);
}

#[test]
fn compiler_errors_count_only_if_the_base_lacks_them() {
    let build = |errors: &[(&str, u32, &str)]| BuildRun {
        run: CommandRun { status: 1, ..Default::default() },
        errors: errors
            .iter()
            .map(|(path, line, message)| Diagnostic {
                path: Some((*path).into()),
                line: Some(*line),
                code: None,
                message: (*message).into(),
                detail: None,
            })
            .collect(),
        ..Default::default()
    };
    let verdict = |change| {
        let builds = vec![BuildStep { base: build(&[("a", 1, "x is defined on line 1")]), change: build(change) }];
        let changed = ["a".to_owned(), "b".to_owned()].into();
        judged(SuiteFacts {
            build: BuildFacts { steps: builds, ..Default::default() },
            changed,
            ..suite(&["a:p"], &["a:p"])
        })
        .verdict
    };
    assert_eq!(verdict(&[("a", 9, "x is defined on line 7")]), Verdict::Pass);
    assert_eq!(verdict(&[("b", 1, "x is defined on line 1")]), Verdict::Pass);
    assert_eq!(verdict(&[("c", 1, "x is defined on line 1")]), Verdict::Fail);
    assert_eq!(verdict(&[("a", 1, "x is defined on line 1"), ("a", 2, "x is defined on line 1")]), Verdict::Fail);
}

/// A test that always passed on the base and never on the change prevents a pass, whatever else was observed.
#[test]
fn no_observations_with_a_regression_pass() {
    let mut passes_without = 0;
    for seed in 0..20_000 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let mut runs = |max: usize| -> Vec<String> {
            let words = |dice: &mut fastrand::Rng| {
                let word = |name| format!("{name}{} ", [":p", ":p", ":p", ":p", ":p", ":f", ":s", ""][dice.usize(..8)]);
                ["a", "b", "c"].map(word).concat()
            };
            (0..dice.usize(1..=max)).map(|_| words(&mut dice)).collect()
        };
        let (base, change, old) = (runs(3), runs(3), runs(2));
        let odds: [bool; 10] = std::array::from_fn(|_| dice.u8(..5) == 0);
        let broken = [" x:f", " x:s", "", " x:f !"][dice.usize(..4)];
        let verdict = |outcome: &str| {
            let with = |side: &[String], last: &str| side.iter().map(|words| run(&format!("{words}{last}"))).collect();
            let mut facts =
                SuiteFacts { base: with(&base, " x:p"), change: with(&change, outcome), ..Default::default() };
            facts.changed_harness.extend(odds[0].then(|| "test_it.py".into()));
            facts.changed = facts.changed_harness.clone();
            facts.crossed.old_tests = if odds[0] && odds[1] { with(&old, outcome) } else { Vec::new() };
            facts
                .known_flaky
                .extend([("a", odds[2]), ("x", odds[3])].iter().filter(|one| one.1).map(|one| one.0.into()));
            facts.untouched_by_change = odds[4];
            facts.change.iter_mut().filter(|_| odds[5]).for_each(|run| run.run.status = 0);
            facts.base.iter_mut().filter(|_| odds[6]).for_each(|run| run.run.status = 1);
            facts.base.iter_mut().filter(|_| odds[7]).for_each(|run| run.complete = false);
            facts.left_out = odds[8].then_some(Ok(2));
            let suites = odds[9].then(|| suite(&["z:f"], &["z:p"])).into_iter().chain([facts]).collect();
            judge(&Facts { suites, ..Default::default() }).verdict
        };
        assert_ne!(verdict(broken), Verdict::Pass, "seed {seed}: {base:?} -> {change:?} {broken:?} {odds:?}");
        passes_without += usize::from(verdict(" x:p") == Verdict::Pass);
    }
    assert!(passes_without > 2_000, "{passes_without}");
}
