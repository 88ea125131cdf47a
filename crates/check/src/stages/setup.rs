//! Updates the base's setup for the change: its dependencies, and what setup generates from the sources.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use proofbox_ecosystems::{Fetch, LockCheck, Suite, Tracing, dependencies, is_manifest, locks};
use proofbox_git::Tree;
use proofbox_judge::{BuildFacts, CommandRun, OutdatedLock, Setup};
use proofbox_report::{DependencyChange, FileChange};
use proofbox_sandbox::layer::Draft;
use proofbox_sandbox::{Context, Workspace};
use proofbox_store::Error;
use proofbox_workspace::{BuiltTree, CommandResult, CommandRunner, UnbuiltTree, prefetch_layer};

use crate::subject::Subject;

pub(crate) fn for_change<'a>(
    runner: &CommandRunner<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    base: &BuiltTree<'a>,
    changes: &[DependencyChange],
    tracing: &Tracing,
) -> Result<(UnbuiltTree<'a>, BuildFacts), Error> {
    let mut facts = BuildFacts::default();
    let manifests: BTreeSet<String> =
        subject.differences.iter().map(FileChange::name).filter(|path| is_manifest(path)).collect();
    // The change's manifests determine which extras and requirement lists the tests need.
    let as_changed = || {
        proofbox_ecosystems::suites(&subject.tree, runner.policy)
            .into_iter()
            .find(|other| other.name == suite.name && other.dir == suite.dir)
    };
    let plan = (!manifests.is_empty()).then(|| {
        dependencies::fetch(&subject.base, &subject.tree, &as_changed().unwrap_or_else(|| suite.clone()), changes)
    });
    let check_locks = |below: &BuiltTree<'a>| outdated_locks(runner, subject, suite, base, below, &manifests);
    let unfetched = |failure| refreshed(runner, subject, suite, base, tracing).map(|(unbuilt, _)| (unbuilt, failure));
    let (unbuilt, setup) = match plan.flatten() {
        None => {
            facts.outdated_locks = check_locks(base)?;
            refreshed(runner, subject, suite, base, tracing)?
        }
        Some(Err(why)) => unfetched(Setup::Unfetched { why, detail: String::new() })?,
        Some(Ok(fetch)) => match fetched(runner, subject, suite, base, &fetch, &mut facts.install_scripts)? {
            Ok(below) => {
                facts.outdated_locks = check_locks(&below)?;
                installed(runner, subject, suite, &below, &fetch, tracing)?.map_or_else(unfetched, Ok)?
            }
            Err(failure) => unfetched(failure)?,
        },
    };
    Ok((unbuilt, BuildFacts { setup, ..facts }))
}

/// The lock files that match their manifests on the base, and not on the change. `below` has the change's downloads.
fn outdated_locks<'a>(
    runner: &CommandRunner<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    base: &BuiltTree<'a>,
    below: &BuiltTree<'a>,
    manifests: &BTreeSet<String>,
) -> Result<Vec<OutdatedLock>, Error> {
    // On a fresh checkout, because setup and the fetch may have rewritten the lock file.
    let run = |check: &LockCheck, side: &BuiltTree<'a>, tree: &Tree<'a>| -> Result<CommandResult, Error> {
        let draft = Draft::new(&runner.store.dirs)?;
        draft.hide_all()?;
        runner.store.git.check_out(&subject.change.base, &tree.oid, None, &draft.work())?;
        let layers: Vec<_> = [draft.files()].into_iter().chain(side.layers(runner)).collect();
        let scratch = Draft::new(&runner.store.dirs)?;
        let workspace = Workspace::Stacked { layers: &layers, keep: Some(&scratch.files()), copied_except: None };
        runner.command(suite, check.command, workspace, false)
    };
    let mut outdated = Vec::new();
    for check in locks::checks(&subject.tree, suite, manifests) {
        runner.say(suite, &format!("comparing {} with the manifests", check.file));
        let on_change = run(&check, below, &subject.tree)?;
        let Some(detail) = check.complaint(&on_change.output).filter(|_| !on_change.run.succeeded()) else { continue };
        runner.recorder.cite("change-lock", &on_change.run);
        if let Some(of_base) = locks::checks(&subject.base, suite, manifests).iter().find(|old| old.file == check.file)
        {
            let on_base = run(of_base, base, &subject.base)?.run;
            runner.recorder.cite("base-lock", &on_base);
            if !on_base.succeeded() {
                continue;
            }
        }
        outdated.push(OutdatedLock {
            path: Path::new(&suite.dir).join(check.file).to_string_lossy().into_owned(),
            detail,
            update: check.update.into(),
            breaks_setup: check.is_enforced_by(suite),
        });
    }
    Ok(outdated)
}

fn refreshed<'a>(
    runner: &CommandRunner<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    base: &BuiltTree<'a>,
    tracing: &Tracing,
) -> Result<(UnbuiltTree<'a>, Setup), Error> {
    let commit = &subject.change.base;
    let mut unbuilt = base.stack(runner, suite, commit, &subject.tree)?.traced(tracing);
    let inputs = unbuilt.inputs.clone();
    if inputs.is_empty() {
        return Ok((unbuilt, Setup::Current));
    }
    runner.say(suite, "repeating setup on the change, without network");
    let Some(run) = unbuilt
        .refresh(runner, suite)?
        .inspect(|run| runner.recorder.cite("change-setup", run))
        .filter(|run| !run.succeeded())
    else {
        return Ok((unbuilt, Setup::Current));
    };
    // Try the same on the base, to see whether the change is at fault.
    let mut control = base.stack(runner, suite, commit, &subject.base)?;
    control.inputs.clone_from(&inputs);
    if control
        .refresh(runner, suite)?
        .inspect(|run| runner.recorder.cite("base-setup", run))
        .is_some_and(|run| run.succeeded())
    {
        return Ok((unbuilt, Setup::Broken(run)));
    }
    Ok((base.stack(runner, suite, commit, &subject.tree)?.traced(tracing), Setup::Stale { inputs }))
}

/// The base with the change's downloads on top. The sandbox has network access, so it is given only the manifests.
fn fetched<'a>(
    runner: &CommandRunner<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    base: &BuiltTree<'a>,
    fetch: &Fetch,
    install_scripts: &mut Vec<String>,
) -> Result<Result<BuiltTree<'a>, Setup>, Error> {
    runner.say(suite, "fetching the change's dependencies");
    let mut below = base.clone();
    if let Some(key) = fetch
        .prefetch
        .as_ref()
        .map(|command| prefetch_layer(runner, suite, &base.state, command))
        .transpose()?
        .flatten()
    {
        below.state.keys.insert(0, key);
    }
    let draft = Draft::new(&runner.store.dirs)?;
    draft.hide_all()?;
    fs::create_dir_all(draft.work().join(&suite.dir)).doing("lay out the manifests")?;
    for (path, contents) in dependencies::seen_by_fetch(&subject.base, &subject.tree) {
        let file = draft.work().join(path);
        file.parent()
            .map(fs::create_dir_all)
            .transpose()
            .and_then(|_| fs::write(file, contents))
            .doing("lay out the manifests")?;
    }
    let workspace =
        Workspace::Stacked { layers: &below.layers(runner), keep: Some(&draft.files()), copied_except: None };
    let done = runner.command(suite, &fetch.command, workspace, true)?;
    runner.recorder.cite("fetch", &done.run);
    *install_scripts = dependencies::with_install_scripts(&done.output);
    if !done.run.succeeded() {
        let reached_all = done.traffic.iter().all(|tried| tried.denied.is_none());
        return Ok(Err(match dependencies::missing_package(&done.output).filter(|_| reached_all) {
            Some(name) => Setup::NoSuchPackage { name, run: done.run },
            None => unavailable("the change's cannot be fetched without running their code, or not at all", done.run),
        }));
    }
    if fetch.install.is_none() {
        draft.keep_only_home()?;
    }
    below.drafts.insert(0, Arc::new(draft));
    Ok(Ok(below))
}

fn unavailable(why: &str, run: CommandRun) -> Setup {
    Setup::Unfetched { why: why.into(), detail: run.tail }
}

/// Installs what was fetched. The sandbox sees the code and runs install scripts, so it has no network.
fn installed<'a>(
    runner: &CommandRunner<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    below: &BuiltTree<'a>,
    fetch: &Fetch,
    tracing: &Tracing,
) -> Result<Result<(UnbuiltTree<'a>, Setup), Setup>, Error> {
    let Some(install) = &fetch.install else { return refreshed(runner, subject, suite, below, tracing).map(Ok) };
    runner.say(suite, "installing the change's dependencies, without network");
    let (unbuilt, run) = below.install(runner, suite, &subject.tree, install, tracing)?;
    runner.recorder.cite("change-setup", &run);
    Ok(if run.succeeded() {
        Ok((unbuilt, Setup::Current))
    } else {
        Err(unavailable("the change's cannot be installed without network", run))
    })
}
