//! Takes one project through setup, compilation and tests.

use std::path::Path;

use proofbox_lang::{Suite, harness, honesty, results};
use proofbox_model::{BuildRun, BuildStep, DependencyChange, FileChange, Files, Setup, SuiteObservation, new_errors};
use proofbox_sandbox::Workspace;

use super::{Subject, setup, tests};
use crate::bench::Bench;
use crate::side::Side;
use crate::{Error, warm};

/// Returns the base and the change, if both could be built.
pub(crate) fn observe<'a>(
    bench: &Bench<'a>,
    subject: &Subject<'a>,
    all: &[Suite],
    suite: &Suite,
    dependencies: &[DependencyChange],
    seen: &mut SuiteObservation,
) -> Result<Option<[Side<'a>; 2]>, Error> {
    seen.name = if all.len() > 1 { suite.name.clone() } else { String::new() };
    seen.changed = subject.differences.iter().map(FileChange::name).collect();
    seen.bystander = all.len() > 1
        && !suite.configured
        && !subject.differences.iter().any(|change| belongs(&change.path, all, suite));
    let whole = subject.harness_beyond_its_names(suite);
    let edits_harness = |path: &&String| {
        whole.contains(*path)
            || harness::is_edited(path, subject.base.read(path).as_deref(), subject.tree.read(path).as_deref())
    };
    seen.changed_harness = seen.changed.iter().filter(|_| !seen.bystander).filter(edits_harness).cloned().collect();
    // Rust's doc tests stand in product files.
    let may_hold_tests = |path: &&String| {
        (seen.changed_harness.contains(*path) || path.ends_with(".rs"))
            && suite.speaks(path)
            && belongs(Path::new(path), all, suite)
    };
    seen.edits = honesty::test_edits(&subject.base, &subject.tree, seen.changed.iter().filter(may_hold_tests));
    seen.known_flaky =
        bench.known_flaky.iter().filter(|(name, _)| *name == seen.name).map(|(_, test)| test.clone()).collect();
    if suite.test.is_none() && suite.builds.is_empty() {
        let none = proofbox_model::TestRun { complete: true, ..Default::default() };
        (seen.base, seen.change) = if seen.bystander { Default::default() } else { (vec![none.clone()], vec![none]) };
        return if super::runtime::may_run(bench, subject) {
            build(bench, subject, suite, dependencies, seen)
        } else {
            Ok(None)
        };
    }
    let Some([base, change]) = build(bench, subject, suite, dependencies, seen)? else { return Ok(None) };
    bench.trail.timed("tests", || tests::compare(bench, subject, suite, &base, &change, seen))?;
    Ok(Some([base, change]))
}

/// The base and the change. If they cannot be had, `seen` says why.
pub(crate) fn build<'a>(
    bench: &Bench<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    dependencies: &[DependencyChange],
    seen: &mut SuiteObservation,
) -> Result<Option<[Side<'a>; 2]>, Error> {
    let commit = &subject.change.base;
    let base = match bench.trail.timed("setup", || warm::base(bench, suite, commit, &subject.base))? {
        Ok(base) => base,
        Err(obstacle) => {
            seen.obstacle = Some(obstacle);
            return Ok(None);
        }
    };
    if let Some((run, traffic)) = &base.state.setup {
        bench.cite("setup", run);
        bench.trail.marks().traffic.extend(traffic.clone());
    }
    let stacked = bench.trail.timed("setup", || setup::for_change(bench, subject, suite, &base, dependencies, seen))?;
    if matches!(seen.setup, Setup::Broken(_) | Setup::NoSuchPackage { .. }) {
        return Ok(None);
    }

    let change = bench.trail.timed("compile", || stacked.build(bench, suite, "change"))?;
    let base_builds = bench.trail.timed("compile", || confirmed_builds(bench, suite, &base, &change))?;
    for (base, change) in base_builds.iter().zip(&change.state.builds) {
        bench.cite("base-build", &base.run);
        bench.cite("change-build", &change.run);
        seen.builds.push(BuildStep { base: base.clone(), change: change.clone() });
    }
    let newly_broken = |step: &BuildStep| step.base.run.succeeded() || !new_errors(step, &seen.changed).is_empty();
    if !change.builds_succeeded()
        && seen.builds.iter().any(|step| step.change.needed && !step.change.run.succeeded() && newly_broken(step))
    {
        return Ok(None);
    }
    Ok(Some([base, change]))
}

/// The base's builds. A checker's cached failure that no error explains may have been the machine's, so the checker runs
/// again before that failure excuses the change's.
fn confirmed_builds(
    bench: &Bench<'_>,
    suite: &Suite,
    base: &Side<'_>,
    change: &Side<'_>,
) -> Result<Vec<BuildRun>, Error> {
    let mut builds = base.state.builds.clone();
    for ((cached, on_change), build) in builds.iter_mut().zip(&change.state.builds).zip(&suite.builds) {
        if base.drafts.is_empty() && !cached.run.succeeded() && cached.errors.is_empty() && !on_change.run.succeeded() {
            let workspace = Workspace::Stacked { layers: &base.layers(bench), keep: None, copied_except: None };
            let done = bench.command(suite, &build.command, workspace, false)?;
            *cached = results::build_run(suite, &base.tree, build, done.run, &done.output);
        }
    }
    Ok(builds)
}

/// A file belongs to the innermost projects around it, or to all if it lies in none.
fn belongs(path: &Path, all: &[Suite], suite: &Suite) -> bool {
    let innermost =
        all.iter().map(|other| other.dir.as_str()).filter(|dir| path.starts_with(dir)).max_by_key(|dir| dir.len());
    innermost.map_or(suite.test.is_some(), |dir| dir == suite.dir)
}
