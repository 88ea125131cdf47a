//! Sets up and builds one suite, on the base and on the change.

use std::sync::{Mutex, OnceLock, PoisonError};

use proofbox_ecosystems::{Suite, is_manifest, results};
use proofbox_git::Tree;
use proofbox_judge::{BuildFacts, BuildRun, BuildStep, SuiteFacts, plan};
use proofbox_report::DependencyChange;
use proofbox_sandbox::Workspace;
use proofbox_store::Error;
use proofbox_syntax::is_source;
use proofbox_workspace::{BuiltTree, CommandRunner, UnbuiltTree, build_base};

use crate::stages::changed_code::Instrumentation;
use crate::stages::setup;
use crate::subject::Subject;

pub(crate) struct BuiltSides<'a> {
    pub base: BuiltTree<'a>,
    /// The change with markers, if the suite can use it.
    pub instrumented: Option<BuiltTree<'a>>,
    change: OnceLock<BuiltTree<'a>>,
    /// The change, until it is built.
    unbuilt: Mutex<Option<UnbuiltTree<'a>>>,
    /// The change's layers hold what setup made for it, so its variants are stacked on them.
    pub has_own_setup: bool,
    /// The suite's builds are all type checkers, which have yet to run. The tests need not wait for them.
    pub has_pending_checkers: bool,
}

impl<'a> BuiltSides<'a> {
    /// The change as it is. The first call builds it.
    pub fn change(&self, runner: &CommandRunner<'_>, suite: &Suite) -> Result<&BuiltTree<'a>, Error> {
        let mut unbuilt = self.unbuilt.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(built) = unbuilt.take().map(|unbuilt| unbuilt.build(runner, suite, "change")).transpose()? {
            return Ok(self.change.get_or_init(|| built));
        }
        let failed = || proofbox_sandbox::Error::new("the change's build was lost", "check it again");
        Ok(self.change.get().ok_or_else(failed)?)
    }

    /// The change, without the builds that only compile its tests.
    pub fn change_for_linters(
        &self,
        runner: &CommandRunner<'a>,
        suite: &Suite,
        tree: &Tree<'a>,
    ) -> Result<BuiltTree<'a>, Error> {
        match self.change.get() {
            Some(built) => Ok(built.clone()),
            // A linter may read what a type checker writes, such as declarations.
            None if self.has_pending_checkers => self.change(runner, suite).cloned(),
            None => self.base.with_tree(runner, &suite.without_builds(), tree, "change"),
        }
    }

    /// The tree that shows most of what runs.
    pub fn traced(&self, runner: &CommandRunner<'_>, suite: &Suite) -> Result<&BuiltTree<'a>, Error> {
        self.instrumented.as_ref().map_or_else(|| self.change(runner, suite), Ok)
    }

    /// The base and the change.
    pub fn pair(&self, runner: &CommandRunner<'_>, suite: &Suite) -> Result<[BuiltTree<'a>; 2], Error> {
        Ok([self.base.clone(), self.change(runner, suite)?.clone()])
    }
}

/// Returns the suite's facts with those of its build, and the base and the change if they can be tested.
pub(crate) fn both_sides<'a>(
    runner: &CommandRunner<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    known: SuiteFacts,
    dependencies: &[DependencyChange],
    instrumentation: &Instrumentation<'a>,
) -> Result<(SuiteFacts, Option<BuiltSides<'a>>), Error> {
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
    if !base.state.toolchains.is_empty() {
        runner.cite_text("toolchains", &(base.state.toolchains.join("\n") + "\n"))?;
    }
    let marked = instrumentation.tree_for(suite, known.untouched_by_change && !known.depends_on_change);
    let instrument = |below: &BuiltTree<'a>| {
        let build =
            |tree| below.with_traced_tree(runner, suite, tree, "change, with markers", &instrumentation.tracing(true));
        marked.map(build).transpose()
    };
    let tracing = instrumentation.tracing(false);
    let set_up =
        || recorder.timed("setup", || setup::for_change(runner, subject, suite, &base, dependencies, &tracing));
    // If setup read a changed source file, the marked tree needs a setup of its own anyway, and is stacked on the base.
    let inputs = if suite.refresh.is_some() { base.state.setup_inputs(&subject.differences) } else { Vec::new() };
    let has_own_setup = subject.differences.iter().any(|change| is_manifest(&change.name()))
        || (!inputs.is_empty() && !inputs.iter().any(|path| is_source(path)));
    let needs_no_build = !has_own_setup && suite.builds.iter().all(|build| !build.needed);
    // Setup may have to be repeated on both trees.
    let (instrumented, (unbuilt, build)) =
        if needs_no_build { runner.both(|| instrument(&base), set_up)? } else { (None, set_up()?) };
    let mut facts = SuiteFacts { build, ..known };
    if !plan::can_build(&facts) {
        return Ok((facts, None));
    }

    let mut sides = BuiltSides {
        base,
        has_pending_checkers: instrumented.is_some() && !suite.builds.is_empty(),
        instrumented,
        change: OnceLock::new(),
        unbuilt: Mutex::new(Some(unbuilt)),
        has_own_setup,
    };
    if let Some(built) = &sides.instrumented {
        facts.build.trace.extend(built.trace.clone());
        return Ok((facts, Some(sides)));
    }
    sides.instrumented = recorder.timed("compile", || {
        if has_own_setup {
            instrument(sides.change(runner, suite)?)
        } else if suite.only_compiles() && suite.builds.iter().all(|build| build.needed) {
            // Markers make no code compile that otherwise would not, so the change itself is built only when needed.
            instrument(&sides.base)
        } else {
            Ok(runner.both(|| instrument(&sides.base), || sides.change(runner, suite).map(drop))?.0)
        }
    })?;
    let stands_in =
        sides.instrumented.as_ref().filter(|built| built.builds_succeeded() && sides.change.get().is_none());
    let change = recorder.timed("compile", || stands_in.map_or_else(|| sides.change(runner, suite), Ok))?;
    facts.build.steps = recorder.timed("compile", || steps(runner, suite, &sides.base, change))?;
    [change].into_iter().chain(&sides.instrumented).for_each(|built| facts.build.trace.extend(built.trace.clone()));
    let change_builds = change.builds_succeeded();
    if let Some(rejected) = sides.instrumented.take_if(|built| change_builds && !built.builds_succeeded()) {
        rejected.state.builds.iter().for_each(|build| recorder.cite("change-build-with-markers", &build.run));
        facts.build.rejects_markers = true;
    }
    let sides = plan::can_test(&facts).then_some(sides);
    Ok((facts, sides))
}

/// Runs the type checkers on the change.
pub(crate) fn pending_checkers(
    runner: &CommandRunner<'_>,
    suite: &Suite,
    sides: &BuiltSides<'_>,
) -> Result<Vec<BuildStep>, Error> {
    runner.recorder.timed("compile", || steps(runner, suite, &sides.base, sides.change(runner, suite)?))
}

fn steps(
    runner: &CommandRunner<'_>,
    suite: &Suite,
    base: &BuiltTree<'_>,
    change: &BuiltTree<'_>,
) -> Result<Vec<BuildStep>, Error> {
    let pairs = confirmed_builds(runner, suite, base, change)?.into_iter().zip(change.state.builds.iter().cloned());
    let step = |(base, change): (BuildRun, BuildRun)| {
        runner.recorder.cite("base-build", &base.run);
        runner.recorder.cite("change-build", &change.run);
        BuildStep { base, change }
    };
    Ok(pairs.map(step).collect())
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
            *cached = BuildRun {
                needed: cached.needed,
                ..results::build_run(suite, &base.tree, build, done.run, &done.output)
            };
        }
    }
    Ok(builds)
}
