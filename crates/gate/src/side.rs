//! One tree, set up and built: the base, the change, or a mix of the two. Each is made from one below it, by a
//! layer that holds the files that differ and what building them wrote.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use proofbox_git::Tree;
use proofbox_lang::{KEPT_FOLDERS, Selection, Suite, is_manifest, results};
use proofbox_model::{BuildRun, CommandRun, FileChange, Files, Oid, TestRun};
use proofbox_sandbox::layer::Draft;
use proofbox_sandbox::{Context, Workspace};
use serde::{Deserialize, Serialize};

use crate::bench::{Bench, Reach, Step};
use crate::{Error, digest};

#[derive(Clone)]
pub(crate) struct Side<'a> {
    pub tree: Tree<'a>,
    pub state: State,
    /// The layers on top of the cached ones, topmost first.
    pub drafts: Vec<Arc<Draft>>,
}

/// Beside a cached layer: what Python compiled of its sources.
const BYTECODE: &str = "bytecode";
/// Beside a setup: its tests do worse with that.
const NO_BYTECODE: &str = "no-bytecode";

#[derive(Clone, Copy, Default)]
pub(crate) struct Manner<'a> {
    /// On a copy of the project's files, in which folders can be renamed.
    pub copied: bool,
    pub selection: Option<Selection<'a>>,
    /// With the bytecode of the base's runs, which a test can tell by its `__pycache__` folders.
    pub compiled: bool,
    /// How many runs of the whole suite this side has had. Each round has another hash seed.
    pub round: usize,
}

/// What is known about a stack of layers. Cached layers keep it as their notes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    /// The base commit that it belongs to.
    pub commit: Oid,
    pub tree: Oid,
    /// The keys of its cached layers, topmost first. The last one is the setup's.
    pub keys: Vec<String>,
    /// Nothing in it is newer.
    pub sealed: SystemTime,
    /// The tracked files that setup opened. `None` if that is not known.
    pub setup_read: Option<BTreeSet<String>>,
    /// The untracked files and folders that setup and the builds made.
    pub setup_made: BTreeSet<String>,
    pub build_made: BTreeSet<String>,
    pub setup: Option<(CommandRun, Vec<proofbox_model::Traffic>)>,
    pub builds: Vec<BuildRun>,
}

impl State {
    /// The changed files that setup's outputs may depend on.
    pub fn setup_inputs(&self, differences: &[FileChange]) -> Vec<String> {
        let is_like = |known: &Path, new: &Path| {
            let folder = known.parent().unwrap_or(known);
            let is_near = new.parent() == Some(folder) || (folder != Path::new("") && new.starts_with(folder));
            is_near && known.extension() == new.extension()
        };
        let is_input = |change: &&FileChange| {
            self.setup_read.as_ref().is_none_or(|read| {
                // A new file counts if setup read its like beside or above it, since a pattern would have matched it too.
                let alike = || read.iter().any(|known| !is_manifest(known) && is_like(Path::new(known), &change.path));
                read.contains(&change.name()) || (change.old.is_none() && alike())
            })
        };
        differences.iter().filter(is_input).map(FileChange::name).collect()
    }
}

impl<'a> Side<'a> {
    /// Topmost first.
    pub fn layers(&self, bench: &Bench<'_>) -> Vec<PathBuf> {
        self.drafts
            .iter()
            .map(|draft| draft.files())
            .chain(self.state.keys.iter().map(|key| bench.layers.files(key)))
            .collect()
    }

    /// Its lowest layer, which may be an ancestor's.
    pub fn only_set_up(&self, bench: &Bench<'_>) -> Result<Self, Error> {
        let layer = self.state.keys.last().and_then(|key| bench.layers.get::<State>(key));
        let state =
            layer.ok_or(std::io::Error::from(std::io::ErrorKind::NotFound)).doing("open the base's setup")?.notes;
        let tree = self.tree.changed(&state.tree, &bench.store.differences(&self.tree.oid, &state.tree)?);
        Ok(Self { tree, state, drafts: Vec::new() })
    }

    /// Puts `tree` on top of this side, not yet built.
    pub fn stack(&self, bench: &Bench<'_>, suite: &Suite, commit: &Oid, tree: &Tree<'a>) -> Result<Stacked<'a>, Error> {
        let differences =
            if self.tree.oid == tree.oid { Vec::new() } else { bench.store.differences(&self.tree.oid, &tree.oid)? };
        let names: Vec<String> = differences.iter().map(FileChange::name).collect();
        let written = differences.iter().filter(|change| change.new.is_some()).map(|change| change.path.as_path());
        let mut written: BTreeSet<&Path> =
            written.chain(suite.outdated_by(tree, &names).into_iter().map(Path::new)).collect();
        // Attributes say how the files below them are checked out.
        for change in differences.iter().filter(|change| change.path.ends_with(".gitattributes")) {
            let is_below = |path: &&Path| change.path.parent().is_some_and(|folder| path.starts_with(folder));
            written.extend(tree.paths().into_iter().map(Path::new).filter(is_below));
        }

        let draft = Draft::new(&bench.gate.dirs)?;
        bench.store.check_out(commit, &tree.oid, Some(&written.into_iter().collect::<Vec<_>>()), &draft.work())?;
        let deleted: Vec<&Path> =
            differences.iter().filter(|change| change.new.is_none()).map(|change| change.path.as_path()).collect();
        for path in &deleted {
            // A folder goes with its last file, or Python would still import it as an empty package.
            draft.hide(path.ancestors().take_while(|above| !tree.reaches(above)).last().unwrap_or(path))?;
        }
        let mut state =
            State { commit: commit.clone(), tree: tree.oid.clone(), builds: Vec::new(), ..self.state.clone() };
        if !deleted.is_empty() {
            // Builds seldom remove what they once made from a source that is gone.
            std::mem::take(&mut state.build_made).iter().try_for_each(|made| draft.hide(Path::new(made)))?;
        }
        if !differences.is_empty() {
            // A new base is dated as early as it may be, so that its change need not wait for a later second.
            let soonest = if *commit == self.state.commit { SystemTime::now() } else { self.state.sealed };
            state.sealed = draft.stamp_after(self.state.sealed, soonest)?;
        }
        let inputs = if suite.refresh.is_some() { self.state.setup_inputs(&differences) } else { Vec::new() };
        Ok(Stacked {
            below: Side { tree: tree.clone(), state, drafts: self.drafts.clone() },
            draft,
            inputs,
            has_run: false,
        })
    }

    /// A variant of this side, set up and built. Type checkers have had their say.
    pub fn with_tree(&self, bench: &Bench<'_>, suite: &Suite, tree: &Tree<'a>, whose: &str) -> Result<Self, Error> {
        let suite = suite.without_checkers();
        let mut stacked = self.stack(bench, &suite, &self.state.commit, tree)?;
        if !stacked.inputs.is_empty() && stacked.refresh(bench, &suite)?.is_some_and(|run| !run.succeeded()) {
            stacked = self.stack(bench, &suite, &self.state.commit, tree)?;
        }
        stacked.build(bench, &suite, whose)
    }

    /// Puts all of `tree` on top of this side, and sets it up without network.
    pub fn install(
        &self,
        bench: &Bench<'_>,
        suite: &Suite,
        tree: &Tree<'a>,
        command: &str,
    ) -> Result<(Stacked<'a>, CommandRun), Error> {
        let draft = Draft::new(&bench.gate.dirs)?;
        bench.store.check_out(&self.state.commit, &tree.oid, None, &draft.work())?;
        let state =
            State { tree: tree.oid.clone(), builds: Vec::new(), build_made: BTreeSet::new(), ..self.state.clone() };
        let mut stacked = Stacked {
            below: Side { tree: tree.clone(), state, drafts: self.drafts.clone() },
            draft,
            inputs: Vec::new(),
            has_run: true,
        };
        let whole =
            bench.environment.create.as_ref().map(|first| proofbox_lang::devcontainer::then(first, Some(command)));
        let run = stacked.run(bench, suite, whole.as_deref().unwrap_or(command))?.run;
        stacked.below.state.setup_made = untracked(&stacked.draft.work(), tree);
        Ok((stacked, run))
    }

    pub fn test(
        &self,
        bench: &Bench<'_>,
        suite: &Suite,
        Manner { copied, selection, compiled, round }: Manner<'_>,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
    ) -> Result<TestRun, Error> {
        let Some(script) = suite.test_script_for_round(&self.tree, round) else {
            return Ok(TestRun { complete: true, ..TestRun::default() });
        };
        let mut layers = self.layers(bench);
        // At the very bottom, where it is hidden with whatever folder a later layer deletes.
        layers.extend(self.bytecode(bench).filter(|_| compiled));
        // Only the base's own run may leave anything for others.
        let own = self.state.keys.first().map(|key| bench.layers.side_file(key, BYTECODE));
        let missing = own
            .as_ref()
            .filter(|own| self.drafts.is_empty() && !copied && !compiled && selection.is_none() && !own.exists());
        let draft = missing.map(|_| Draft::new(&bench.gate.dirs)).transpose()?;
        let (kept, into) = (KEPT_FOLDERS.map(OsString::from), draft.as_ref().map(Draft::files));
        let step = Step {
            suite,
            command: &script.command,
            script: &script.script,
            env: &script.env,
            workspace: Workspace::Stacked { layers: &layers, keep: None, copied_except: copied.then_some(&kept) },
            reach: Reach::Tests,
            selection,
            bytecode: into.as_deref(),
        };
        let done = bench.run(&step, overdue)?;
        if let Some((draft, own)) = draft.zip(missing).filter(|(draft, _)| fs::remove_dir(draft.work()).is_err()) {
            // Another check may have been quicker.
            let _ = fs::rename(draft.files(), own);
        }
        Ok(results::test_run(suite, &self.tree, &script, done.run, &done.output, &done.reports))
    }

    /// The newest that there is, unless some test minds it.
    pub fn bytecode(&self, bench: &Bench<'_>) -> Option<PathBuf> {
        let is_minded = bench.layers.side_file(self.state.keys.last()?, NO_BYTECODE).exists();
        let mut folders = self.state.keys.iter().map(|key| bench.layers.side_file(key, BYTECODE));
        folders.find(|folder| !is_minded && folder.is_dir())
    }

    pub fn do_without_bytecode(&self, bench: &Bench<'_>) {
        self.state.keys.last().map(|setup| fs::write(bench.layers.side_file(setup, NO_BYTECODE), ""));
    }

    pub fn builds_succeeded(&self) -> bool {
        self.state.builds.iter().all(|build| !build.needed || build.run.succeeded())
    }
}

/// A side in the making.
pub(crate) struct Stacked<'a> {
    /// It has the new tree and state, but not yet the new layer.
    below: Side<'a>,
    draft: Draft,
    /// The changed files that setup read. If there are any, [`Stacked::refresh`] is due.
    pub inputs: Vec<String>,
    /// A command has written to the new layer.
    has_run: bool,
}

/// The key of the layer that a command makes on the base's setup, with network, when it is first needed.
pub(crate) fn stock(bench: &Bench<'_>, suite: &Suite, state: &State, command: &str) -> Result<Option<String>, Error> {
    let Some(setup) = state.keys.last() else { return Ok(None) };
    let key = format!("stock-{}", digest::short(&(setup, command)));
    let _lock = bench.layers.lock(&key)?;
    if bench.layers.get::<()>(&key).is_none() {
        let draft = Draft::new(&bench.gate.dirs)?;
        let workspace = Workspace::Stacked {
            layers: &[bench.layers.files(setup)],
            keep: Some(&draft.files()),
            copied_except: None,
        };
        let run = bench.command(suite, command, workspace, true)?.run;
        bench.cite("setup-downloads", &run);
        if !run.succeeded() {
            return Ok(None);
        }
        draft.keep_only_home()?;
        bench.layers.publish(&key, draft, ())?;
    }
    Ok(Some(key))
}

impl<'a> Stacked<'a> {
    /// The new layer as it is, neither set up nor built.
    pub fn into_draft(self) -> Draft {
        self.draft
    }

    fn run(&self, bench: &Bench<'_>, suite: &Suite, command: &str) -> Result<crate::bench::Done, Error> {
        let installs = !self.inputs.is_empty() || suite.builds.iter().any(|build| build.needed);
        let stock = suite
            .stock
            .as_ref()
            .filter(|_| installs)
            .map(|command| stock(bench, suite, &self.below.state, command))
            .transpose()?
            .flatten();
        let layers: Vec<PathBuf> =
            stock.map(|key| bench.layers.files(&key)).into_iter().chain(self.below.layers(bench)).collect();
        bench.command(
            suite,
            command,
            Workspace::Stacked { layers: &layers, keep: Some(&self.draft.files()), copied_except: None },
            false,
        )
    }

    /// Redoes, without network, what setup made from the sources. Its old outputs go first, so that a step which
    /// fails quietly cannot leave the base's code in place.
    pub fn refresh(&mut self, bench: &Bench<'_>, suite: &Suite) -> Result<Option<CommandRun>, Error> {
        let Some(command) = &suite.refresh else { return Ok(None) };
        self.below.state.setup_made.iter().try_for_each(|made| self.draft.hide(Path::new(made)))?;
        let run = self.run(bench, suite, command)?.run;
        self.has_run = true;
        // Setup has now read the new files too, so a later edit of one calls for another refresh.
        self.below.state.setup_read.iter_mut().for_each(|read| read.extend(self.inputs.iter().cloned()));
        self.below.state.setup_made.extend(untracked(&self.draft.work(), &self.below.tree));
        Ok(Some(run))
    }

    pub fn build(mut self, bench: &Bench<'_>, suite: &Suite, whose: &str) -> Result<Side<'a>, Error> {
        for build in &suite.builds {
            bench.say(suite, &format!("`{}` on the {whose}", build.command));
            let done = self.run(bench, suite, &build.command)?;
            self.below.state.builds.push(results::build_run(suite, &self.below.tree, build, done.run, &done.output));
        }
        let Self { below: mut side, mut draft, has_run, .. } = self;
        if !suite.builds.is_empty() {
            let made = &untracked(&draft.work(), &side.tree) - &side.state.setup_made;
            side.state.build_made.extend(made);
        }
        if has_run || !suite.builds.is_empty() {
            side.state.sealed = SystemTime::now();
            draft.may_be_large();
        }
        side.drafts.insert(0, Arc::new(draft));
        Ok(side)
    }
}

/// The outermost paths in a layer's `work` that the tree does not have, less downloads. No link is followed.
pub(crate) fn untracked(work: &Path, tree: &Tree<'_>) -> BTreeSet<String> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter((!work.is_symlink()).then(PathBuf::new)));
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(work.join(&folder)).into_iter().flatten().flatten() {
            let path = folder.join(entry.file_name());
            let Some((kind, name)) = entry.file_type().ok().zip(path.to_str()) else { continue };
            if tree.reaches(&path) {
                pending.extend(kind.is_dir().then(|| path.clone()));
                continue;
            }
            let is_venv = kind.is_dir() && entry.path().join("pyvenv.cfg").symlink_metadata().is_ok();
            let kept = KEPT_FOLDERS.iter().any(|kept| entry.file_name() == *kept)
                || is_venv
                || is_manifest(name)
                || name.contains(".pnp.");
            found.extend((!kept && !kind.is_char_device()).then(|| name.to_owned()));
        }
    }
    found
}
