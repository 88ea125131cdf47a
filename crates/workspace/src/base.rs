//! Sets up and builds the base, reusing cached layers where possible.

use std::collections::BTreeSet;
use std::fs;
use std::time::SystemTime;

use proofbox_ecosystems::{Suite, dependencies, is_manifest, tools};
use proofbox_git::Tree;
use proofbox_judge::InfrastructureError;
use proofbox_report::{FileChange, Files, Kind, Oid};
use proofbox_sandbox::layer::{Draft, Layer};
use proofbox_sandbox::{Context, Workspace};
use proofbox_store::{Error, digest};

use crate::command::CommandResult;
use crate::runner::CommandRunner;
use crate::state::{LayerState, untracked};
use crate::toolchains;
use crate::tree::BuiltTree;

/// Limits the height of a stack, because every file lookup walks all of its layers.
const MAX_LAYERS: usize = 10;
const ANCESTORS_SEARCHED: usize = 500;

/// The inner error says why setup failed.
pub fn build_base<'a>(
    runner: &CommandRunner<'a>,
    suite: &Suite,
    commit: &Oid,
    tree: &Tree<'a>,
) -> Result<Result<BuiltTree<'a>, InfrastructureError>, Error> {
    let installed = digest::short(&(
        runner.layer_fingerprint(),
        &suite.dir,
        &suite.setup,
        suite.setup_variables(),
        &suite.versions,
        &suite.databases,
        runner.store.git.lfs_fingerprint(&tree.oid)?,
    ));
    let family =
        format!("base-{}-", digest::short(&(&installed, &suite.builds, &suite.refresh, suite.caching_lints())));
    let version = digest::short(&(commit, &tree.oid, suite.variables()));
    let key = format!("{family}{version}");
    let cached =
        || held_state(runner, runner.layers.get(&key)).map(|state| BuiltTree::new(tree.clone(), state, Vec::new()));
    if let Some(built) = cached() {
        tracing::debug!(suite = ?suite.name, %key, "the built base is cached");
        return Ok(Ok(built));
    }
    runner.prepare_history()?;
    runner.say(suite, "preparing the base");
    let _lock = runner.layers.lock(&key)?;
    if let Some(built) = cached() {
        return Ok(Ok(built));
    }

    let mut unbuilt = None;
    if let Some(Ancestor { built, has_same_dependencies }) = nearest(runner, suite, &family, commit, tree)? {
        let mut on_near = built.stack(runner, suite, commit, tree)?;
        let setup = match (has_same_dependencies, on_near.inputs.is_empty()) {
            (true, true) => None,
            (true, false) => on_near.refresh(runner, suite)?,
            (false, _) => on_near.download(runner, suite)?,
        };
        unbuilt = setup.is_none_or(|run| run.succeeded()).then_some(on_near);
    }
    let unbuilt = match unbuilt {
        Some(unbuilt) => unbuilt,
        None => match set_up(runner, suite, &format!("setup-{installed}-{version}"), commit, tree)? {
            Ok(state) => BuiltTree::new(tree.clone(), state, Vec::new()).stack(runner, suite, commit, tree)?,
            Err(error) => return Ok(Err(error)),
        },
    };
    let mut built = unbuilt.build_as_base(runner, suite)?;
    // A failure that no compiler error explains may be the machine's fault, so it is not cached.
    let lasting =
        built.state.builds.iter().all(|build| {
            build.run.limit.is_none() && (build.run.succeeded() || !build.errors.is_empty() || !build.needed)
        });
    if let Some(draft) = built.drafts.pop_if(|_| lasting).and_then(std::sync::Arc::into_inner) {
        built.state.keys.insert(0, key.clone());
        runner.layers.publish(&key, draft, &built.state)?;
    }
    Ok(Ok(built))
}

fn held_state(runner: &CommandRunner<'_>, layer: Option<Layer<LayerState>>) -> Option<LayerState> {
    layer.map(|layer| layer.notes).filter(|state| state.keys.iter().all(|key| runner.layers.hold(key)))
}

struct Ancestor<'a> {
    built: BuiltTree<'a>,
    has_same_dependencies: bool,
}

/// The newest cached ancestor, if it has the same dependencies or setup only downloads. Only ancestors qualify, because
/// any other layer may hold files that an unlanded change wrote.
fn nearest<'a>(
    runner: &CommandRunner<'a>,
    suite: &Suite,
    family: &str,
    commit: &Oid,
    tree: &Tree<'a>,
) -> Result<Option<Ancestor<'a>>, Error> {
    let is_whole = |state: &LayerState| state.keys.iter().all(|key| runner.layers.files(key).is_dir());
    let states = runner.layers.all(family).into_iter().map(|layer| layer.notes).filter(is_whole);
    let states: Vec<LayerState> = states.filter(|state| state.suits(suite.variables(), tree)).collect();
    if states.is_empty() {
        return Ok(None);
    }
    let history = runner.store.git.history(commit, ANCESTORS_SEARCHED)?;
    let at = |ancestor: &Oid| states.iter().find(|state| state.commit == *ancestor);
    let Some(newest) = history.iter().find_map(at) else { return Ok(None) };
    // A stack that has grown too high starts again from its first build.
    let first =
        newest.keys.iter().rev().nth(1).and_then(|key| states.iter().find(|state| state.keys.first() == Some(key)));
    let state = if newest.keys.len() < MAX_LAYERS { newest } else { first.unwrap_or(newest) };
    let Ok(differences) = runner.store.git.differences(&tree.oid, &state.tree) else { return Ok(None) };
    let older = tree.changed(&state.tree, &differences);
    let is_release = |path: &str| {
        older
            .text(path)
            .zip(tree.text(path))
            .is_some_and(|(old, new)| dependencies::differ_only_in_own_release(path, &old, &new))
    };
    let has_same_dependencies =
        differences.iter().map(FileChange::name).all(|path| !is_manifest(&path) || is_release(&path));
    let is_usable = has_same_dependencies || dependencies::setup_only_downloads(suite);
    Ok((is_usable && state.keys.iter().all(|key| runner.layers.hold(key)))
        .then(|| Ancestor { built: BuiltTree::new(older, state.clone(), Vec::new()), has_same_dependencies }))
}

fn set_up(
    runner: &CommandRunner<'_>,
    suite: &Suite,
    key: &str,
    commit: &Oid,
    tree: &Tree<'_>,
) -> Result<Result<LayerState, InfrastructureError>, Error> {
    let _lock = runner.layers.lock(key)?;
    if let Some(state) = held_state(runner, runner.layers.get(key)) {
        return Ok(Ok(state));
    }
    let draft = Draft::new(&runner.store.dirs)?;
    let toolchains = match toolchains::provide(runner, suite, &draft.home())? {
        Ok(toolchains) => toolchains,
        Err(error) => return Ok(Err(error)),
    };
    runner.store.git.check_out(commit, &tree.oid, None, &draft.work())?;
    for (path, text) in
        runner.backend.home_files().into_iter().chain(tools::home_files().map(|(path, text)| (path.into(), text)))
    {
        let file = draft.home().join(path);
        file.parent()
            .map(fs::create_dir_all)
            .transpose()
            .and_then(|_| fs::write(file, text))
            .doing("prepare the home folder")?;
    }
    let mut state = LayerState {
        commit: commit.clone(),
        tree: tree.oid.clone(),
        keys: vec![key.to_owned()],
        sealed: SystemTime::now(),
        setup_read: Some(BTreeSet::new()),
        setup_made: BTreeSet::new(),
        build_made: BTreeSet::new(),
        setup: None,
        builds: Vec::new(),
        opened: Some(BTreeSet::new()),
        variables: suite.variables().clone(),
        failed_optional_builds: BTreeSet::new(),
        toolchains,
    };
    if let Some(command) = suite.create_databases() {
        runner.say(suite, "creating the databases");
        let done = runner.command(suite, &command, Workspace::InPlace(&draft.files()), true)?;
        if !done.run.succeeded() {
            runner.recorder.cite("setup", &done.run);
            return Ok(Err(failed_databases(done)));
        }
    }
    if let Some(command) = &suite.setup {
        runner.say(suite, &format!("setting up, once for these dependencies: `{command}`"));
        let done = runner.command(suite, command, Workspace::InPlace(&draft.files()), true)?;
        if !done.run.succeeded() {
            runner.recorder.cite("setup", &done.run);
            return Ok(Err(failed_setup(&done)));
        }
        let tracked = |opened: BTreeSet<_>| {
            opened
                .into_iter()
                .filter(|path: &std::path::PathBuf| tree.get(path).is_some())
                .map(|path: std::path::PathBuf| path.to_string_lossy().into_owned())
                .collect()
        };
        state.setup_read = done.opened.map(tracked);
        state.setup_made = untracked(&draft.work(), tree);
        state.setup = Some((done.run, done.traffic));
        state.sealed = SystemTime::now();
    }
    Ok(Ok(runner.layers.publish(key, draft, state)?.notes))
}

fn failed_databases(done: CommandResult) -> InfrastructureError {
    InfrastructureError {
        kind: Kind::Setup,
        message: "a database that the tests need could not be created, so the change is not to blame".into(),
        detail: Some(done.run.tail),
        remedy: "choose another release under [versions] in proofbox.toml, or start it as a [[service]] of your own"
            .into(),
    }
}

fn failed_setup(done: &CommandResult) -> InfrastructureError {
    let denied: Vec<String> =
        done.traffic.iter().filter_map(|tried| Some(format!("{} ({})", tried.host, tried.denied.as_ref()?))).collect();
    let remedy = match done.run.limit {
        Some(limit) => format!("raise `{limit}` under [limits] in proofbox.toml"),
        None if dependencies::lacks_login(&done.output) => {
            "if a registry asks for a login, define it under [secrets] in proofbox's config.toml, with `setup = true`"
                .into()
        }
        None if !denied.is_empty() => format!(
            "setup could not reach {}; see `setup` under [network] in proofbox.toml, and `setup_hosts` in proofbox's config.toml",
            proofbox_report::text::some_of(&denied)
        ),
        None => {
            "install what it lacks on this machine, or commit a proofbox.toml with another `setup` (`proofbox init`)"
                .into()
        }
    };
    let message =
        format!("setup {} on the base, so the change is not to blame: `{}`", done.run.ending(), done.run.command);
    InfrastructureError { kind: Kind::Setup, message, detail: Some(done.run.tail.clone()), remedy }
}
