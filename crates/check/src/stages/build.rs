//! Sets up and builds one suite, on the base and on the change.

use proofbox_ecosystems::{Suite, results};
use proofbox_judge::{BuildFacts, BuildRun, BuildStep, SuiteFacts, plan};
use proofbox_report::DependencyChange;
use proofbox_sandbox::Workspace;
use proofbox_store::Error;
use proofbox_workspace::{BuiltTree, CommandRunner, build_base};

use crate::stages::setup;
use crate::subject::Subject;

/// Returns the suite's facts with those of its build, and the base and the change if they can be tested.
pub(crate) fn both_sides<'a>(
    runner: &CommandRunner<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    known: SuiteFacts,
    dependencies: &[DependencyChange],
) -> Result<(SuiteFacts, Option<[BuiltTree<'a>; 2]>), Error> {
    let recorder = runner.recorder;
    let base = match recorder.timed("setup", || build_base(runner, suite, &subject.change.base, &subject.base))? {
        Ok(base) => base,
        Err(error) => {
            return Ok((
                SuiteFacts { build: BuildFacts { error: Some(error), ..BuildFacts::default() }, ..known },
                None,
            ));
        }
    };
    if let Some((run, traffic)) = &base.state.setup {
        recorder.cite("setup", run);
        recorder.add_traffic(traffic);
    }
    let (unbuilt, build) =
        recorder.timed("setup", || setup::for_change(runner, subject, suite, &base, dependencies))?;
    let mut facts = SuiteFacts { build, ..known };
    if !plan::can_build(&facts) {
        return Ok((facts, None));
    }

    let change = recorder.timed("compile", || unbuilt.build(runner, suite, "change"))?;
    let base_builds = recorder.timed("compile", || confirmed_builds(runner, suite, &base, &change))?;
    for (base, change) in base_builds.into_iter().zip(change.state.builds.iter().cloned()) {
        recorder.cite("base-build", &base.run);
        recorder.cite("change-build", &change.run);
        facts.build.steps.push(BuildStep { base, change });
    }
    let sides = plan::can_test(&facts).then_some([base, change]);
    Ok((facts, sides))
}

/// The base's build results: cached ones, or fresh ones where the judge asks for confirmation.
fn confirmed_builds(
    runner: &CommandRunner<'_>,
    suite: &Suite,
    base: &BuiltTree<'_>,
    change: &BuiltTree<'_>,
) -> Result<Vec<BuildRun>, Error> {
    let mut builds = base.state.builds.clone();
    for ((cached, on_change), build) in builds.iter_mut().zip(&change.state.builds).zip(&suite.builds) {
        if base.drafts.is_empty() && plan::needs_base_build(cached, on_change) {
            let workspace = Workspace::Stacked { layers: &base.layers(runner), keep: None, copied_except: None };
            let done = runner.command(suite, &build.command, workspace, false)?;
            *cached = results::build_run(suite, &base.tree, build, done.run, &done.output);
        }
    }
    Ok(builds)
}
