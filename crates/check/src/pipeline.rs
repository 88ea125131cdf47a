//! The stages that need sandboxes, in their order. The pipeline collects their facts, and asks the judge which of them
//! are still worth running.

use std::path::PathBuf;

use proofbox_ecosystems::Suite;
use proofbox_judge::plan::Checkout;
use proofbox_judge::{Facts, SuiteFacts, TestRun, plan};
use proofbox_report::{FileChange, Policy};
use proofbox_store::Error;
use proofbox_workspace::{BuiltProgram, CommandRunner};

use crate::context::CheckContext;
use crate::review::run::ReviewPlan;
use crate::review::session::{BuiltSuite, ReviewSession};
use crate::stages::build::BuiltSides;
use crate::stages::tests::planned;
use crate::stages::{build, calls, declarations, lint, requests, runtime, suite, traced};
use crate::subject::Subject;

struct Built<'a> {
    /// The suite's index.
    place: usize,
    sides: BuiltSides<'a>,
    /// What its tests need.
    checkout: Checkout,
}

/// What was observed before an error stays in `facts`.
pub(crate) fn run(
    context: &CheckContext<'_>,
    suites: &[Suite],
    review_plan: &ReviewPlan<'_>,
    facts: &mut Facts,
) -> Result<(), Error> {
    let CheckContext { runner, subject, instrumentation, .. } = *context;
    facts.missing_submodules = missing_submodules(subject)?;
    facts.missing_lfs_files = missing_lfs_files(runner, subject);
    if !plan::needs_suites(facts) {
        return Ok(());
    }
    facts.new_projects = new_projects(subject, runner.policy, suites);
    let runs_program = review_plan.has_work() || runtime::is_configured(runner.policy, subject);
    let mut built = test_suites(context, suites, runs_program, facts)?;

    let runs_program = runs_program
        && (review_plan.has_work()
            || !runtime::ran_with_tests(runner.policy, subject, suites)
            || plan::needs_services_alone(facts));
    let (bare, can_run) = (Suite::bare(), runs_program && plan::can_run_program(facts));
    if can_run && built.is_empty() {
        let (_, sides) = build::both_sides(runner, subject, &bare, SuiteFacts::default(), &[], instrumentation)?;
        built.extend(sides.map(|sides| Built { place: suites.len(), sides, checkout: Checkout::Stacked }));
    }
    let suite_at = |place: usize| suites.get(place).unwrap_or(&bare);
    let mut pairs = Vec::new();
    for Built { place, sides, .. } in built.iter().filter(|_| runs_program) {
        pairs.push((*place, sides.pair(runner, suite_at(*place))?));
    }
    if can_run {
        let program = |side: usize| BuiltProgram {
            parts: pairs.iter().map(|(place, sides)| (suite_at(*place), &sides[side])).collect(),
        };
        facts.static_findings.extend(runtime::edited_probes(runner.policy, subject));
        let (observed, answers) = runtime::compare(context, [0, 1].map(program), facts.policy_from_flag)?;
        facts.runtime = observed;
        facts.calls.extend(answers);
    } else if runs_program {
        facts.runtime.is_unbuilt = !runner.policy.services.is_empty() || !runner.policy.probes.is_empty();
    }

    if plan::needs_importers(facts) {
        facts.changed_files = traced::with_importers(context, &facts.changed_files)?;
    }
    for Built { place, sides, checkout } in &built {
        if let Some(known) = facts.suites.get(*place).filter(|known| plan::needs_trace_of_passing_tests(facts, known)) {
            let run = runner
                .recorder
                .timed("tests", || traced::passing_tests(runner, suite_at(*place), sides, known, *checkout))?;
            facts.suites[*place].traced.extend(run);
        }
    }
    if let Some(probes) = plan::probes_to_trace(facts) {
        let parts: Vec<_> = built.iter().map(|one| (suite_at(one.place), &one.sides)).collect();
        let round =
            runner.recorder.timed("running", || traced::program(context, &parts, &probes, facts.policy_from_flag))?;
        facts.runtime.traced = Some(round);
    }

    if !review_plan.has_work() || !plan::needs_review(facts) {
        return Ok(());
    }
    let projects = pairs.iter().map(|(place, sides)| BuiltSuite {
        suite: suite_at(*place),
        sides,
        facts: facts.suites.get(*place),
    });
    let session = ReviewSession::new(*context, projects.collect(), facts);
    let (review, ended) = runner.recorder.timed("review", || session.run(review_plan));
    facts.review = Some(review);
    ended
}

/// Returns the suites that could be built. A suite with nothing to build or test is set up only if the program will
/// run.
fn test_suites<'a>(
    context: &CheckContext<'a>,
    suites: &[Suite],
    runs_program: bool,
    facts: &mut Facts,
) -> Result<Vec<Built<'a>>, Error> {
    let CheckContext { runner, subject, instrumentation, .. } = *context;
    let (known_flaky, mut built) = (runner.store.records()?.flaky(&runner.store.repository())?, Vec::new());
    let of_change = declarations::suites_of_change(subject, runner.policy);
    facts.static_findings.extend(declarations::findings(subject, suites, &of_change));
    for (place, suite) in suites.iter().enumerate() {
        let (mut known, has_commands) = (
            suite::read(subject, suites, suite, &instrumentation.files, &known_flaky),
            suite.test.is_some() || !suite.builds.is_empty(),
        );
        let as_changed = declarations::counterpart(&of_change, suite);
        known.declares_other_tests = as_changed.is_some_and(|new| suite.has_other_declared_tests(new));
        known.replaced_checkers = as_changed.map(|new| suite.checkers_replaced_in(new)).unwrap_or_default();
        let lints = lint::wanted(subject, suite, as_changed, &known);
        if !has_commands && !known.untouched_by_change {
            let no_tests = TestRun { complete: true, ..TestRun::default() };
            (known.base, known.change) = (vec![no_tests.clone()], vec![no_tests]);
        }
        let (mut known, sides) = match has_commands || runs_program || !lints.is_empty() {
            true => build::both_sides(runner, subject, suite, known, &facts.dependencies, instrumentation)?,
            false => (known, None),
        };
        let mut test = |sides| {
            let run_tests = |known: &mut SuiteFacts| {
                runner.recorder.timed("tests", || planned::compare(context, suite, sides, known))
            };
            calls::beside_tests(context, (suites, suite), sides, &mut known, run_tests)
        };
        let mut test = || sides.as_ref().filter(|_| has_commands).map(&mut test).transpose();
        let tested = match sides.as_ref().filter(|sides| sides.has_pending_checkers || !lints.is_empty()) {
            Some(sides) => {
                let check =
                    || sides.has_pending_checkers.then(|| build::pending_checkers(runner, suite, sides)).transpose();
                let run_linters = || runner.recorder.timed("lint", || lint::run(runner, subject, suite, sides, &lints));
                let lint = || (!lints.is_empty()).then(run_linters).transpose();
                runner.both(|| runner.both(check, lint), test).map(|((steps, lints), tested)| {
                    known.build.steps.extend(steps.into_iter().flatten());
                    known.lints.extend(lints.into_iter().flatten());
                    tested
                })
            }
            None => test(),
        };
        facts.suites.push(known);
        let (checkout, calls) = tested?.unwrap_or_default();
        facts.calls.extend(calls);
        if let Some((sides, known)) = sides.as_ref().zip(facts.suites.last()).filter(|_| context.compares) {
            facts.calls.extend(requests::compare(context, suite, sides, known, checkout)?);
        }
        built.extend(sides.map(|sides| Built { place, sides, checkout }));
    }
    Ok(built)
}

/// The submodules whose pinned commit is not on this machine, and whether the change moves them.
fn missing_submodules(subject: &Subject<'_>) -> Result<Vec<(String, bool)>, Error> {
    let is_moved = |path: &PathBuf| subject.differences.iter().any(|change| change.path == *path);
    Ok(subject.tree.submodules()?.keys().map(|path| (path.to_string_lossy().into_owned(), is_moved(path))).collect())
}

/// The changed files that are Git LFS pointers without contents.
fn missing_lfs_files(runner: &CommandRunner<'_>, subject: &Subject<'_>) -> Vec<String> {
    let is_missing =
        |change: &&FileChange| change.new.as_ref().is_some_and(|new| runner.store.git.lacks_lfs_contents(new));
    subject.differences.iter().filter(is_missing).map(FileChange::name).collect()
}

/// The folders of projects that are detected only on the change. Their tests do not run, which the report must say.
fn new_projects(subject: &Subject<'_>, policy: &Policy, suites: &[Suite]) -> Vec<String> {
    if suites.is_empty() || subject.differences.iter().all(|change| change.old.is_some()) {
        return Vec::new();
    }
    let is_known =
        |new: &Suite| suites.iter().any(|old| old.dir == new.dir && (old.test == new.test || old.name == new.name));
    let found = proofbox_ecosystems::suites(&subject.tree, policy)
        .into_iter()
        .filter(|new| new.test.is_some() && !is_known(new));
    found.map(|new| if new.dir.is_empty() { ".".into() } else { new.dir }).collect()
}
