//! One tree, set up and built: the base, the change, or a mix of the two. Each is made from one below it, by a
//! layer that holds the files that differ and what building them wrote.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use proofbox_ecosystems::inputs::{Inputs, opened_sources, watched_folders};
use proofbox_ecosystems::{Suite, Tracing, results};
use proofbox_git::Tree;
use proofbox_judge::{BuildRun, CommandRun, Trace};
use proofbox_report::{FileChange, Files, Oid};
use proofbox_sandbox::Workspace;
use proofbox_sandbox::layer::Draft;
use proofbox_store::{Error, digest};

use crate::command::CommandResult;
use crate::runner::CommandRunner;
use crate::state::{LayerState, untracked};

#[derive(Clone)]
pub struct BuiltTree<'a> {
    pub tree: Tree<'a>,
    pub state: LayerState,
    /// The layers on top of the cached ones, topmost first.
    pub drafts: Vec<Arc<Draft>>,
    /// What its builds and tests trace.
    pub tracing: Tracing,
    /// What setup and the needed builds were seen to do, in those commands that succeeded.
    pub trace: Trace,
}

impl<'a> BuiltTree<'a> {
    pub(crate) fn new(tree: Tree<'a>, state: LayerState, drafts: Vec<Arc<Draft>>) -> Self {
        Self { tree, state, drafts, tracing: Tracing::default(), trace: Trace::default() }
    }

    /// Topmost first.
    pub fn layers(&self, runner: &CommandRunner<'_>) -> Vec<PathBuf> {
        self.drafts
            .iter()
            .map(|draft| draft.files())
            .chain(self.state.keys.iter().map(|key| runner.layers.files(key)))
            .collect()
    }

    /// Whether a command that opened these paths would do the same on `other`, as would setup and the builds before it.
    /// `differences` lead from the older of the two trees to the newer.
    pub fn has_same_inputs(
        &self,
        runner: &CommandRunner<'_>,
        suite: &Suite,
        opened: &BTreeSet<String>,
        (other, differences): (&Tree<'_>, &[FileChange]),
    ) -> bool {
        let Some(of_builds) = self.state.opened.as_ref().filter(|_| runner.reuses_results) else { return false };
        if suite.refresh.is_some() && !self.state.setup_inputs(differences).is_empty() {
            return false;
        }
        let is_common_folder =
            |folder: &str| [&self.tree, other].iter().all(|tree| tree.reaches(folder.as_ref()) && !tree.has(folder));
        let opened = of_builds | opened;
        let changed = Inputs::new(suite, &self.tree, &opened).first_changed(differences, &is_common_folder);
        changed.inspect(|input| tracing::debug!(suite = ?suite.name, path = ?input.path, "an input changed")).is_none()
    }

    /// Stacks `tree` on top of this one, without building it.
    pub fn stack(
        &self,
        runner: &CommandRunner<'_>,
        suite: &Suite,
        commit: &Oid,
        tree: &Tree<'a>,
    ) -> Result<UnbuiltTree<'a>, Error> {
        let differences = if self.tree.oid == tree.oid {
            Vec::new()
        } else {
            runner.store.git.differences(&self.tree.oid, &tree.oid)?
        };
        let has_same_variables = self.state.variables == *suite.variables();
        let is_built = self.state.keys.len() + self.drafts.len() > 1
            && has_same_variables
            && !(suite.builds.is_empty() && suite.caching_lints().is_empty())
            && self.has_same_inputs(runner, suite, &BTreeSet::new(), (tree, &differences));
        let names: Vec<String> = differences.iter().filter(|_| !is_built).map(FileChange::name).collect();
        let written = differences.iter().filter(|change| change.new.is_some()).map(|change| change.path.as_path());
        let mut written: BTreeSet<&Path> =
            written.chain(suite.outdated_by(tree, &names).into_iter().map(Path::new)).collect();
        // Attributes say how the files below them are checked out.
        for change in differences.iter().filter(|change| change.path.ends_with(".gitattributes")) {
            let is_below = |path: &&Path| change.path.parent().is_some_and(|folder| path.starts_with(folder));
            written.extend(tree.paths().into_iter().map(Path::new).filter(is_below));
        }

        let draft = Draft::new(&runner.store.dirs)?;
        runner.store.git.check_out(commit, &tree.oid, Some(&written.into_iter().collect::<Vec<_>>()), &draft.work())?;
        let deleted: Vec<&Path> =
            differences.iter().filter(|change| change.new.is_none()).map(|change| change.path.as_path()).collect();
        for path in &deleted {
            // Hide a folder along with its last file, or Python would still import it as an empty package.
            draft.hide(path.ancestors().take_while(|above| !tree.reaches(above)).last().unwrap_or(path))?;
        }
        let (commit, variables) = (commit.clone(), suite.variables().clone());
        let mut state = LayerState { commit, tree: tree.oid.clone(), variables, ..self.state.clone() };
        let current_builds = is_built.then_some(std::mem::take(&mut state.builds));
        if !(is_built || (deleted.is_empty() && has_same_variables)) {
            // Hide old build outputs, because builds seldom remove those of a deleted source, or notice a variable.
            std::mem::take(&mut state.build_made).iter().try_for_each(|made| draft.hide(Path::new(made)))?;
        }
        if !differences.is_empty() {
            // Give a new base the earliest valid time, so that its change need not wait for a later second.
            let soonest = if state.commit == self.state.commit { SystemTime::now() } else { self.state.sealed };
            state.sealed = draft.stamp_after(self.state.sealed, soonest)?;
        }
        let inputs = if suite.refresh.is_some() { self.state.setup_inputs(&differences) } else { Vec::new() };
        let below = Self::new(tree.clone(), state, self.drafts.clone());
        Ok(UnbuiltTree { below, draft, inputs, current_builds, has_run: false })
    }

    /// A variant of this tree, set up and built. Skips type checkers, which already ran.
    pub fn with_tree(
        &self,
        runner: &CommandRunner<'_>,
        suite: &Suite,
        tree: &Tree<'a>,
        whose: &str,
    ) -> Result<Self, Error> {
        self.with_traced_tree(runner, suite, tree, whose, &Tracing::default())
    }

    pub fn with_traced_tree(
        &self,
        runner: &CommandRunner<'_>,
        suite: &Suite,
        tree: &Tree<'a>,
        whose: &str,
        tracing: &Tracing,
    ) -> Result<Self, Error> {
        let suite = suite.without_checkers();
        let stack = || self.stack(runner, &suite, &self.state.commit, tree).map(|unbuilt| unbuilt.traced(tracing));
        let mut unbuilt = stack()?;
        if !unbuilt.inputs.is_empty() && unbuilt.refresh(runner, &suite)?.is_some_and(|run| !run.succeeded()) {
            unbuilt = stack()?;
        }
        unbuilt.build(runner, &suite, whose)
    }

    /// Checks out all of `tree` on top of this one, and sets it up without network.
    pub fn install(
        &self,
        runner: &CommandRunner<'_>,
        suite: &Suite,
        tree: &Tree<'a>,
        command: &str,
        tracing: &Tracing,
    ) -> Result<(UnbuiltTree<'a>, CommandRun), Error> {
        let draft = Draft::new(&runner.store.dirs)?;
        runner.store.git.check_out(&self.state.commit, &tree.oid, None, &draft.work())?;
        let state = LayerState {
            tree: tree.oid.clone(),
            builds: Vec::new(),
            build_made: BTreeSet::new(),
            ..self.state.clone()
        };
        let mut unbuilt = UnbuiltTree {
            below: Self::new(tree.clone(), state, self.drafts.clone()),
            draft,
            inputs: Vec::new(),
            current_builds: None,
            has_run: true,
        }
        .traced(tracing);
        let whole = runner
            .environment
            .create
            .as_ref()
            .map(|first| proofbox_ecosystems::devcontainer::then(first, Some(command)));
        let run = unbuilt.run(runner, suite, whole.as_deref().unwrap_or(command), true)?.run;
        unbuilt.below.state.setup_made = untracked(&unbuilt.draft.work(), tree);
        Ok((unbuilt, run))
    }

    pub fn builds_succeeded(&self) -> bool {
        self.state.builds.iter().all(|build| !build.needed || build.run.succeeded())
    }
}

/// A tree that is checked out on its layers, and not yet built.
pub struct UnbuiltTree<'a> {
    /// Has the new tree and state, but not yet the new layer.
    below: BuiltTree<'a>,
    draft: Draft,
    /// The changed files that setup read. If there are any, call [`UnbuiltTree::refresh`].
    pub inputs: Vec<String>,
    /// The results of the builds below, if none of their inputs has changed.
    current_builds: Option<Vec<BuildRun>>,
    /// A command has written to the new layer.
    has_run: bool,
}

/// The key of the layer with the downloads of `command`. On first use, the command runs with network on the base's
/// setup layer. `None` if it fails.
pub fn prefetch_layer(
    runner: &CommandRunner<'_>,
    suite: &Suite,
    state: &LayerState,
    command: &str,
) -> Result<Option<String>, Error> {
    let Some(setup) = state.keys.last() else { return Ok(None) };
    let key = format!("stock-{}", digest::short(&(setup, command)));
    let _lock = runner.layers.lock(&key)?;
    if runner.layers.get::<()>(&key).is_none() {
        let draft = Draft::new(&runner.store.dirs)?;
        let workspace = Workspace::Stacked {
            layers: &[runner.layers.files(setup)],
            keep: Some(&draft.files()),
            copied_except: None,
        };
        let run = runner.command(suite, command, workspace, true)?.run;
        runner.recorder.cite("setup-downloads", &run);
        if !run.succeeded() {
            return Ok(None);
        }
        draft.keep_only_home()?;
        runner.layers.publish(&key, draft, ())?;
    }
    Ok(Some(key))
}

impl<'a> UnbuiltTree<'a> {
    /// The new layer as it is, neither set up nor built.
    pub fn into_draft(self) -> Draft {
        self.draft
    }

    pub fn traced(mut self, tracing: &Tracing) -> Self {
        self.below.tracing = tracing.clone();
        self
    }

    /// A command is traced only if the tests need its output.
    fn run(
        &mut self,
        runner: &CommandRunner<'_>,
        suite: &Suite,
        command: &str,
        is_needed: bool,
    ) -> Result<CommandResult, Error> {
        let installs = !self.inputs.is_empty() || suite.builds.iter().any(|build| build.needed);
        let prefetch_layer = suite
            .prefetch
            .as_ref()
            .filter(|_| installs)
            .map(|command| prefetch_layer(runner, suite, &self.below.state, command))
            .transpose()?
            .flatten();
        let layers: Vec<PathBuf> =
            prefetch_layer.map(|key| runner.layers.files(&key)).into_iter().chain(self.below.layers(runner)).collect();
        let workspace = Workspace::Stacked { layers: &layers, keep: Some(&self.draft.files()), copied_except: None };
        let tracing = if is_needed { &self.below.tracing } else { &Tracing::default() };
        let watched = watched_folders(self.below.tree.folders()?);
        let (mut done, trace) = runner.traced_command(suite, command, workspace, tracing, &watched)?;
        let (known, opened) = (self.below.state.opened.take(), done.opened.take().map(opened_sources));
        (self.below.state.opened, self.has_run) = (known.zip(opened).map(|(known, new)| &known | &new), true);
        if done.run.succeeded() {
            self.below.trace.extend(trace);
        }
        Ok(done)
    }

    /// Redoes, without network, what setup made from the sources. Its old outputs go first, so that a step which
    /// fails quietly cannot leave the base's code in place.
    pub fn refresh(&mut self, runner: &CommandRunner<'_>, suite: &Suite) -> Result<Option<CommandRun>, Error> {
        let Some(command) = &suite.refresh else { return Ok(None) };
        self.below.state.setup_made.iter().try_for_each(|made| self.draft.hide(Path::new(made)))?;
        let run = self.run(runner, suite, command, true)?.run;
        self.current_builds = None;
        // Setup has now read the new files too, so a later edit of one calls for another refresh.
        self.below.state.setup_read.iter_mut().for_each(|read| read.extend(self.inputs.iter().cloned()));
        self.below.state.setup_made.extend(untracked(&self.draft.work(), &self.below.tree));
        Ok(Some(run))
    }

    /// Repeats setup with network, for a base whose dependencies differ from those of the layers below.
    pub(crate) fn download(&mut self, runner: &CommandRunner<'_>, suite: &Suite) -> Result<Option<CommandRun>, Error> {
        let Some(command) = &suite.setup else { return Ok(None) };
        runner.say(suite, &format!("fetching the base's new dependencies: `{command}`"));
        let (layers, keep) = (self.below.layers(runner), self.draft.files());
        let workspace = Workspace::Stacked { layers: &layers, keep: Some(&keep), copied_except: None };
        let done = runner.command(suite, command, workspace, true)?;
        (self.current_builds, self.has_run) = (None, true);
        self.below.state.setup_made.extend(untracked(&self.draft.work(), &self.below.tree));
        self.below.state.setup = Some((done.run.clone(), done.traffic));
        Ok(Some(done.run))
    }

    /// Also fills the linters' caches, and finds out which optional builds fail here.
    pub(crate) fn build_as_base(mut self, runner: &CommandRunner<'_>, suite: &Suite) -> Result<BuiltTree<'a>, Error> {
        let are_caches_current = self.current_builds.is_some();
        for command in suite.caching_lints().into_iter().filter(|_| !are_caches_current) {
            runner.say(suite, &format!("`{command}` on the base"));
            self.run(runner, suite, command, false)?;
        }
        let optional = suite.builds.iter().filter(|build| build.is_optional);
        self.below.state.failed_optional_builds = optional.map(|build| build.command.clone()).collect();
        let mut built = self.build(runner, suite, "base")?;
        for (build, _) in suite.builds.iter().zip(&built.state.builds).filter(|(_, done)| done.run.succeeded()) {
            built.state.failed_optional_builds.remove(&build.command);
        }
        Ok(built)
    }

    pub fn build(mut self, runner: &CommandRunner<'_>, suite: &Suite, whose: &str) -> Result<BuiltTree<'a>, Error> {
        for build in &suite.builds {
            let command = runner.secrets.redacted(&build.command);
            let mut passed = self.current_builds.iter().flatten().filter(|known| known.run.succeeded());
            if let Some(known) = passed.find(|known| known.run.command == command) {
                self.below.state.builds.push(BuildRun { run: known.run.reused(), ..known.clone() });
                continue;
            }
            self.current_builds.take_if(|_| build.needed);
            runner.say(suite, &format!("`{}` on the {whose}", build.command));
            let done = self.run(runner, suite, &build.command, build.needed)?;
            let mut result = results::build_run(suite, &self.below.tree, build, done.run, &done.output);
            result.needed &=
                result.run.succeeded() || !self.below.state.failed_optional_builds.contains(&build.command);
            self.below.state.builds.push(result);
        }
        let Self { below: mut built, mut draft, has_run, .. } = self;
        if !suite.builds.is_empty() {
            let made = &untracked(&draft.work(), &built.tree) - &built.state.setup_made;
            built.state.build_made.extend(made);
        }
        if has_run {
            built.state.sealed = SystemTime::now();
            draft.may_be_large();
        }
        built.drafts.insert(0, Arc::new(draft));
        Ok(built)
    }
}
