//! Further work that tells which changed lines ran, where the suites' own runs leave a doubt.

use proofbox_ecosystems::{Part, Selection, Suite, is_manifest};
use proofbox_judge::plan::Checkout;
use proofbox_judge::{Cause, ChangedFile, ProbeRun, Round, SuiteFacts, TestRun, Trace, plan};
use proofbox_probes::{ProbeSandbox, Services, Session};
use proofbox_sandbox::Limits;
use proofbox_store::Error;
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::import_graph::ImportGraph;
use proofbox_syntax::path::split;
use proofbox_workspace::{BuiltProgram, CommandRunner, TestOptions};

use crate::context::CheckContext;
use crate::impact;
use crate::stages::build::BuiltSides;
use crate::stages::runtime;

pub(crate) fn with_importers(context: &CheckContext<'_>, files: &[ChangedFile]) -> Result<Vec<ChangedFile>, Error> {
    let outlines = impact::outlines(context.runner.store, &context.subject.tree)?;
    let graph = ImportGraph::new(&outlines, is_manifest);
    let complete = |file: &ChangedFile| {
        let tests = graph.closure([file.path.as_str()]).0.into_iter().filter(|path| is_harness(path));
        ChangedFile {
            importers: tests.flat_map(|path| [path, split(path).0]).map(Into::into).collect(),
            ..file.clone()
        }
    };
    Ok(files.iter().map(complete).collect())
}

/// Runs the tests that pass on the change, without the others.
pub(crate) fn passing_tests(
    runner: &CommandRunner<'_>,
    suite: &Suite,
    sides: &BuiltSides<'_>,
    facts: &SuiteFacts,
    checkout: Checkout,
) -> Result<Option<TestRun>, Error> {
    let Some(whole) = facts.change.first() else { return Ok(None) };
    runner.say(suite, "seeing which lines the passing tests run");
    let (part, timeout) = (Part::passing(suite, whole), plan::hang_timeout(&facts.change, facts));
    let selection = Some(Selection { part: Some(&part), ..Selection::default() });
    let options = TestOptions { checkout, selection, ..TestOptions::default() };
    let run = sides
        .traced(runner, suite)?
        .test(runner, suite, options, &|taken| timeout.is_some_and(|limit| taken > limit))?;
    runner.recorder.cite("change-tests-with-markers", &run.run);
    Ok(Some(run))
}

/// Starts the services on the instrumented tree, and runs each of the named probes once.
pub(crate) fn program(
    &CheckContext { runner, subject, instrumentation, .. }: &CheckContext<'_>,
    parts: &[(&Suite, &BuiltSides<'_>)],
    names: &[String],
    policy_from_flag: bool,
) -> Result<(Round, Trace), Error> {
    runner.progress.step("seeing which lines the program runs");
    let (mut probes, _) = runtime::probes_of(runner.policy, subject, policy_from_flag)?;
    probes.retain(|probe| names.contains(&probe.name));
    // Every project's layer holds the changed files, and the first project's are the ones that show.
    let (marked, plain): (Vec<_>, Vec<_>) = parts.iter().partition(|(_, sides)| sides.instrumented.is_some());
    let tracing = instrumentation.tracing(!marked.is_empty());
    let built = marked.into_iter().chain(plain).map(|&(suite, sides)| Ok((suite, sides.traced(runner, suite)?)));
    let (program, time) =
        (BuiltProgram { parts: built.collect::<Result<_, Error>>()? }, Limits::new(&runner.policy.limits).time);
    let work = |sandbox: &ProbeSandbox| {
        let (services, mut runs, mut in_browser) =
            (Services::start(sandbox, &runner.policy.services, None), Vec::new(), Vec::new());
        for probe in probes.iter().filter(|_| services.have_started()) {
            let recording = Session::probe(sandbox, probe, false);
            runs.push(ProbeRun {
                name: probe.name.clone(),
                failure: recording.failure,
                incidents: recording.incidents,
            });
            in_browser.extend(recording.markers);
        }
        (Round { services: services.finish(), probes: runs, limit: None }, in_browser)
    };
    let ((round, in_browser), mut trace, limit) = program.run_traced(runner, &tracing, &|taken| taken > time, work)?;
    in_browser.into_iter().for_each(|marker| _ = trace.markers.entry(marker).or_default().insert(Cause::Unknown));
    Ok((Round { limit, ..round }, trace))
}
