use proofbox_report::Verdict;

use super::*;
use crate::facts::check::Facts;
use crate::facts::runs::Grain;
use crate::testing::run;
use crate::verdict::judge;

struct Planned {
    counted: CountedRuns,
    /// One word per batch, and one letter per request: `b` for the base, `c` for the change.
    batches: String,
}

impl Planned {
    fn verdict(&self) -> Verdict {
        judge(&Facts { suites: vec![self.counted.facts.clone()], ..Facts::default() }).verdict
    }
}

fn cached(runs: &[&str]) -> BaseResults {
    BaseResults { checkout: Checkout::Stacked, runs: runs.iter().map(|words| run(words)).collect() }
}

fn inputs<'a>(suite: &'a SuiteFacts, cached: Option<&'a BaseResults>) -> RunInputs<'a> {
    RunInputs {
        suite,
        cached,
        reachable: None,
        has_same_inputs: false,
        can_split: false,
        has_bytecode: false,
        begins_instrumented: false,
        adds_nondeterminism: false,
        has_must_fix: false,
    }
}

/// Follows the plan to its end. Every batch takes `seconds`.
fn follow(inputs: &RunInputs<'_>, seconds: u64, mut answer: impl FnMut(&RunRequest) -> &'static str) -> Planned {
    follow_runs(inputs, seconds, |request| run(answer(request)))
}

/// Like [`follow`], for a suite of a minute whose runner can select tests. A run of broken tests gets a capital letter.
fn follow_slow(inputs: &RunInputs<'_>, mut answer: impl FnMut(&RunRequest) -> String) -> Planned {
    follow_runs(inputs, 60, |request| {
        let mut slow = TestRun { grain: Grain::Tests, ..run(&answer(request)) };
        slow.run.ms = 60_000;
        if let Scope::Broken(ids) = &request.scope {
            slow.tests.retain(|test| ids.contains(&test.id));
        }
        slow
    })
}

fn follow_runs(inputs: &RunInputs<'_>, seconds: u64, mut answer: impl FnMut(&RunRequest) -> TestRun) -> Planned {
    let letter = |request: &RunRequest| match (request.side, &request.scope) {
        (Side::Base, Scope::Broken(_)) => 'B',
        (Side::Base, _) => 'b',
        (Side::Change, Scope::Broken(_)) => 'C',
        (Side::Change, _) => 'c',
    };
    let (mut log, mut batches) = (RunLog::default(), Vec::<String>::new());
    loop {
        match next_runs(inputs, &log) {
            Next::Done(counted) => return Planned { counted: *counted, batches: batches.join(" ") },
            Next::Run(Batch { requests, .. }) => {
                batches.push(requests.iter().map(letter).collect());
                log.append(requests.iter().map(&mut answer).collect(), Duration::from_secs(seconds));
            }
        }
    }
}

fn steady(base: &'static str, change: &'static str) -> impl Fn(&RunRequest) -> &'static str {
    move |request| if request.side == Side::Base { base } else { change }
}

#[test]
fn a_green_change_runs_once_and_the_base_only_without_a_cache() {
    let (suite, green) = (SuiteFacts::default(), cached(&["a:p"]));
    let cold = follow(&inputs(&suite, None), 0, steady("a:p", "a:p"));
    assert_eq!(
        (&*cold.batches, cold.counted.cache_update, cold.verdict()),
        ("bc", CacheUpdate::Replace, Verdict::Pass)
    );
    let warm = follow(&inputs(&suite, Some(&green)), 0, steady("a:p", "a:p"));
    assert_eq!((&*warm.batches, warm.counted.cache_update, warm.verdict()), ("c", CacheUpdate::None, Verdict::Pass));
}

#[test]
fn a_regression_is_confirmed_on_a_fresh_base_and_less_often_in_a_slow_suite() {
    let (suite, green) = (SuiteFacts::default(), cached(&["a:p b:p"]));
    for (seconds, batches) in [(0, "c bc bc bc bc"), (5, "c bc bc"), (30, "c bc")] {
        let planned = follow(&inputs(&suite, Some(&green)), seconds, steady("a:p b:p", "a:p b:f"));
        assert_eq!((&*planned.batches, planned.verdict()), (batches, Verdict::Fail));
    }
}

#[test]
fn a_cached_failure_excuses_and_credits_only_if_it_happens_again() {
    let (suite, red) = (SuiteFacts::default(), cached(&["a:p b:f", "a:p b:f"]));
    let recurring = follow(&inputs(&suite, Some(&red)), 0, steady("b:f", "a:p b:f"));
    assert_eq!((&*recurring.batches, recurring.verdict()), ("bc", Verdict::Pass));
    assert_eq!(follow(&inputs(&suite, Some(&red)), 0, steady("a:p b:p", "a:p b:f")).verdict(), Verdict::Fail);
    let recovered = follow(&inputs(&suite, Some(&red)), 0, steady("a:p b:p", "a:p b:p")).counted.facts;
    assert!(judge(&Facts { suites: vec![recovered], ..Facts::default() }).tests.fixed.is_empty());
}

#[test]
fn an_outage_that_began_after_the_base_was_cached_blames_no_change() {
    let (suite, green) = (SuiteFacts::default(), cached(&["a:p b:p"]));
    let planned = follow(&inputs(&suite, Some(&green)), 0, steady("a:p b:f", "a:p b:f"));
    assert_eq!((planned.verdict(), planned.counted.facts.base.len()), (Verdict::Pass, 12));
}

#[test]
fn a_suite_that_passes_only_on_a_copy_stays_on_copies() {
    let planned = follow(&inputs(&SuiteFacts::default(), None), 0, |one| {
        if one.checkout == Checkout::Copied { "a:p b:p" } else { "a:p b:f" }
    });
    assert_eq!((&*planned.batches, planned.verdict()), ("bc b b c", Verdict::Pass));
    assert!(planned.counted.base_checkout == Checkout::Copied && !planned.counted.facts.change[0].has_failures());
}

#[test]
fn a_split_run_counts_only_if_it_shows_nothing_new() {
    let (suite, green) = (SuiteFacts::default(), cached(&["a:p b:p"]));
    let inputs = RunInputs { can_split: true, ..inputs(&suite, Some(&green)) };
    for (split, batches) in
        [("a:p b:p", "c"), ("a:p b:f", "c c"), ("a:p", "c c"), ("a:p b:s", "c c"), ("a:p b:p !", "c c")]
    {
        let planned = follow(&inputs, 0, |one| if one.scope == Scope::Split { split } else { "a:p b:p" });
        assert_eq!((&*planned.batches, planned.verdict()), (batches, Verdict::Pass), "{split}");
    }
}

#[test]
fn a_quick_check_runs_everything_if_its_tests_need_the_others() {
    let (suite, green) = (SuiteFacts::default(), cached(&["a:p b:p"]));
    let reachable = Some(Ok(ReachableTests { cached: cached(&["b:p"]), left_out: 1 }));
    let inputs = RunInputs { reachable, ..inputs(&suite, Some(&green)) };
    let independent = follow(&inputs, 0, |_| "b:p").counted.facts;
    assert!(independent.left_out == Some(Ok(1)) && !crate::plan::can_promote(&independent));
    let dependent = follow(&inputs, 0, |one| if one.scope == Scope::Reachable { "b:f" } else { "a:p b:p" });
    assert_eq!((&*dependent.batches, dependent.verdict()), ("c b c", Verdict::Pass));
    assert!(matches!(dependent.counted.facts.left_out, Some(Err(_))));
}

#[test]
fn a_failure_that_bytecode_causes_on_both_sides_does_not_count() {
    let (suite, green) = (SuiteFacts::default(), cached(&["a:p b:p"]));
    let inputs = RunInputs { has_bytecode: true, ..inputs(&suite, Some(&green)) };
    let on_both = follow(&inputs, 0, |one| if one.bytecode { "a:p b:f" } else { "a:p b:p" });
    assert!(on_both.counted.bytecode_breaks_tests && on_both.verdict() == Verdict::Pass);
    let on_change =
        follow(&inputs, 0, |one| if one.bytecode && one.side == Side::Change { "a:p b:f" } else { "a:p b:p" });
    assert!(!on_change.counted.bytecode_breaks_tests && on_change.verdict() == Verdict::Review);
}

#[test]
fn a_change_that_adds_chance_is_rerun_with_new_seeds_while_nothing_differs() {
    let (suite, green) = (SuiteFacts::default(), cached(&["a:p b:p"]));
    let inputs = RunInputs { adds_nondeterminism: true, ..inputs(&suite, Some(&green)) };
    let planned =
        follow(&inputs, 0, |one| if (one.side, one.round) == (Side::Change, 6) { "a:p b:f" } else { "a:p b:p" });
    assert_eq!(planned.verdict(), Verdict::Review);
}

#[test]
fn an_instrumented_run_counts_only_if_it_shows_nothing_new() {
    let (suite, green) = (SuiteFacts::default(), cached(&["a:p b:p"]));
    let inputs = RunInputs { begins_instrumented: true, ..inputs(&suite, Some(&green)) };
    for (instrumented, batches) in [("a:p b:p", "c"), ("a:p b:f", "c c bc"), ("a:p !", "c c"), ("a:p b:s", "c c")] {
        let planned = follow(&inputs, 5, |one| if one.instrumented { instrumented } else { "a:p b:p" });
        assert_eq!((&*planned.batches, planned.verdict()), (batches, Verdict::Pass), "{instrumented}");
    }
    let by_chance = follow(&inputs, 0, |one| {
        if one.instrumented || (one.side, one.round) == (Side::Change, 3) { "a:p b:f" } else { "a:p b:p" }
    });
    assert_eq!(by_chance.verdict(), Verdict::Review);
}

#[test]
fn only_complete_passes_with_known_inputs_are_reused() {
    let watched = |runs: &[&str]| {
        let mut results = cached(runs);
        results.runs.iter_mut().zip(["a.py", "b.py"]).for_each(|(run, path)| run.opened = Some([path.into()].into()));
        results
    };
    let green = watched(&["a:p b:s", "a:p b:s"]);
    assert_eq!(green.reusable_inputs().unwrap().len(), 2);
    for other in [cached(&["a:p"]), watched(&[]), watched(&["a:p b:f"]), watched(&["a:p", "a:f"]), watched(&["a:p !"])]
    {
        assert_eq!(other.reusable_inputs(), None, "{other:?}");
    }
    let suite = SuiteFacts::default();
    let planned = follow(&RunInputs { has_same_inputs: true, ..inputs(&suite, Some(&green)) }, 0, steady("a:f", "a:f"));
    assert_eq!((&*planned.batches, planned.verdict()), ("", Verdict::Pass));
}

#[test]
fn the_same_failure_with_markers_saves_one_rerun() {
    let (suite, green) = (SuiteFacts::default(), cached(&["a:p b:p"]));
    let inputs = RunInputs { begins_instrumented: true, ..inputs(&suite, Some(&green)) };
    let planned = follow(&inputs, 5, steady("a:p b:p", "a:p b:f"));
    assert_eq!((&*planned.batches, planned.verdict()), ("c c bc", Verdict::Fail));
}

#[test]
fn a_slow_suite_runs_only_its_broken_tests_again() {
    let (suite, green) = (SuiteFacts::default(), cached(&["a:p b:p"]));
    let inputs = RunInputs { begins_instrumented: true, ..inputs(&suite, Some(&green)) };
    for (change, batches) in [("a:p b:f", "c BC CC"), ("a:p b:p new:f", "c C CC"), ("b:f", "c c bc")] {
        let planned = follow_slow(&inputs, |one| steady("a:p b:p", change)(one).into());
        assert_eq!((&*planned.batches, planned.verdict()), (batches, Verdict::Fail), "{change}");
    }
}

#[test]
fn the_whole_suite_decides_if_its_broken_tests_do_not_end_alike_by_themselves() {
    let (suite, green) = (SuiteFacts::default(), cached(&["a:p b:p"]));
    let inputs = RunInputs { begins_instrumented: true, ..inputs(&suite, Some(&green)) };
    let verdict = |fails: fn(&RunRequest) -> bool| {
        follow_slow(&inputs, |one| if fails(one) { "a:p b:f" } else { "a:p b:p" }.into()).verdict()
    };
    assert_eq!(verdict(|one| one.instrumented), Verdict::Pass, "markers break it");
    assert_eq!(verdict(|_| true), Verdict::Pass, "it now fails on the base too");
    assert_eq!(verdict(|one| one.side == Side::Change && one.round != 2), Verdict::Fail, "the whole runs fail");
    assert_eq!(verdict(|one| one.instrumented || one.side == Side::Change && one.round == 1), Verdict::Review);
    assert_eq!(
        verdict(|one| one.side == Side::Change && one.scope == Scope::Whole),
        Verdict::Fail,
        "another breaks it"
    );
}

#[test]
fn a_sample_confirms_a_great_many_broken_tests() {
    let all = |outcome: &str| (0..1000).map(|number| format!("t{number}:{outcome} ")).collect::<String>();
    let (suite, green, mut sizes) = (SuiteFacts::default(), cached(&[&all("p")]), Vec::new());
    let planned = follow_slow(&inputs(&suite, Some(&green)), |one| {
        sizes.extend(if let Scope::Broken(ids) = &one.scope { Some(ids.len()) } else { None });
        all(if one.side == Side::Base { "p" } else { "f" })
    });
    assert_eq!((sizes, planned.counted.facts.change[0].count(Outcome::Failed)), (vec![200; 4], 1000));
}
