//! The base, set up and built, from the cache as far as it goes.

use std::collections::BTreeSet;
use std::fs;
use std::time::SystemTime;

use proofbox_git::Tree;
use proofbox_lang::{Suite, is_manifest, tools};
use proofbox_model::{Kind, Obstacle, Oid};
use proofbox_sandbox::layer::{Draft, Layer};
use proofbox_sandbox::{Context, Workspace};

use crate::bench::{Bench, Done};
use crate::side::{Side, State, untracked};
use crate::{Error, digest};

/// Every lookup walks the whole stack.
const MOST_LAYERS: usize = 10;
const ANCESTORS_SEARCHED: usize = 500;

pub(crate) fn base<'a>(
    bench: &Bench<'a>,
    suite: &Suite,
    commit: &Oid,
    tree: &Tree<'a>,
) -> Result<Result<Side<'a>, Obstacle>, Error> {
    let installed = digest::short(&(&bench.fingerprint, &suite.dir, &suite.setup, suite.environment(true)));
    let family = format!("base-{}-", digest::short(&(&installed, &suite.builds, &suite.refresh)));
    let version = digest::short(&(commit, &tree.oid));
    let key = format!("{family}{version}");
    let cached =
        || whole(bench, bench.layers.get(&key)).map(|state| Side { tree: tree.clone(), state, drafts: Vec::new() });
    if let Some(side) = cached() {
        return Ok(Ok(side));
    }
    bench.say(suite, "preparing the base");
    let _lock = bench.layers.lock(&key)?;
    if let Some(side) = cached() {
        return Ok(Ok(side));
    }

    let mut stacked = None;
    if let Some(near) = nearest(bench, &family, commit, tree)? {
        let mut on_near = near.stack(bench, suite, commit, tree)?;
        if on_near.inputs.is_empty() || on_near.refresh(bench, suite)?.is_none_or(|run| run.succeeded()) {
            stacked = Some(on_near);
        }
    }
    let stacked = match stacked {
        Some(stacked) => stacked,
        None => match set_up(bench, suite, &format!("setup-{installed}-{version}"), commit, tree)? {
            Ok(state) => Side { tree: tree.clone(), state, drafts: Vec::new() }.stack(bench, suite, commit, tree)?,
            Err(obstacle) => return Ok(Err(obstacle)),
        },
    };
    let mut side = stacked.build(bench, suite, "base")?;
    // A failure that no compiler error explains may be the machine's, and must not stick.
    let lasting =
        side.state.builds.iter().all(|build| {
            build.run.limit.is_none() && (build.run.succeeded() || !build.errors.is_empty() || !build.needed)
        });
    if let Some(draft) = side.drafts.pop_if(|_| lasting).and_then(std::sync::Arc::into_inner) {
        side.state.keys.insert(0, key.clone());
        bench.layers.publish(&key, draft, &side.state)?;
    }
    Ok(Ok(side))
}

fn whole(bench: &Bench<'_>, layer: Option<Layer<State>>) -> Option<State> {
    layer.map(|layer| layer.notes).filter(|state| state.keys.iter().all(|key| bench.layers.hold(key)))
}

/// The newest cached ancestor with the same dependencies. Only ancestors will do: anything else may hold what an
/// unlanded change wrote.
fn nearest<'a>(bench: &Bench<'a>, family: &str, commit: &Oid, tree: &Tree<'a>) -> Result<Option<Side<'a>>, Error> {
    let is_whole = |state: &State| state.keys.iter().all(|key| bench.layers.files(key).is_dir());
    let states: Vec<State> = bench.layers.all(family).into_iter().map(|layer| layer.notes).filter(is_whole).collect();
    if states.is_empty() {
        return Ok(None);
    }
    let history = bench.store.history(commit, ANCESTORS_SEARCHED)?;
    let at = |ancestor: &Oid| states.iter().find(|state| state.commit == *ancestor);
    let Some(newest) = history.iter().find_map(at) else { return Ok(None) };
    // A stack that has grown too high starts again from its first build.
    let first =
        newest.keys.iter().rev().nth(1).and_then(|key| states.iter().find(|state| state.keys.first() == Some(key)));
    let state = if newest.keys.len() < MOST_LAYERS { newest } else { first.unwrap_or(newest) };
    let Ok(differences) = bench.store.differences(&tree.oid, &state.tree) else { return Ok(None) };
    let same_dependencies = differences.iter().all(|change| !is_manifest(&change.name()));
    Ok((same_dependencies && state.keys.iter().all(|key| bench.layers.hold(key))).then(|| Side {
        tree: tree.changed(&state.tree, &differences),
        state: state.clone(),
        drafts: Vec::new(),
    }))
}

fn set_up(
    bench: &Bench<'_>,
    suite: &Suite,
    key: &str,
    commit: &Oid,
    tree: &Tree<'_>,
) -> Result<Result<State, Obstacle>, Error> {
    let _lock = bench.layers.lock(key)?;
    if let Some(state) = whole(bench, bench.layers.get(key)) {
        return Ok(Ok(state));
    }
    let draft = Draft::new(&bench.gate.dirs)?;
    bench.store.check_out(commit, &tree.oid, None, &draft.work())?;
    for (path, text) in
        bench.backend.home_files().into_iter().chain(tools::home_files().map(|(path, text)| (path.into(), text)))
    {
        let file = draft.home().join(path);
        file.parent()
            .map(fs::create_dir_all)
            .transpose()
            .and_then(|_| fs::write(file, text))
            .doing("prepare the home folder")?;
    }
    let mut state = State {
        commit: commit.clone(),
        tree: tree.oid.clone(),
        keys: vec![key.to_owned()],
        sealed: SystemTime::now(),
        setup_read: Some(BTreeSet::new()),
        setup_made: BTreeSet::new(),
        build_made: BTreeSet::new(),
        setup: None,
        builds: Vec::new(),
    };
    if let Some(command) = &suite.setup {
        bench.say(suite, &format!("setting up, once for these dependencies: `{command}`"));
        let done = bench.command(suite, command, Workspace::InPlace(&draft.files()), true)?;
        if !done.run.succeeded() {
            bench.cite("setup", &done.run);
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
    Ok(Ok(bench.layers.publish(key, draft, state)?.notes))
}

fn failed_setup(done: &Done) -> Obstacle {
    let denied: Vec<String> =
        done.traffic.iter().filter_map(|tried| Some(format!("{} ({})", tried.host, tried.denied.as_ref()?))).collect();
    let remedy = match done.run.limit {
        Some(limit) => format!("raise `{limit}` under [limits] in proofbox.toml"),
        None if !denied.is_empty() => format!(
            "setup could not reach {}; see `setup` under [network] in proofbox.toml, and `setup_hosts` in proofbox's config.toml",
            proofbox_model::text::some_of(&denied)
        ),
        None => {
            "install what it lacks on this machine, or commit a proofbox.toml with another `setup` (`proofbox init`)"
                .into()
        }
    };
    let message =
        format!("setup {} on the base, so the change is not to blame: `{}`", done.run.ending(), done.run.command);
    Obstacle { kind: Kind::Setup, message, detail: Some(done.run.tail.clone()), remedy }
}
