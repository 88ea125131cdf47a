//! Brings the base's setup up to the change: its dependencies, and what setup makes from its sources.

use std::fs;
use std::sync::Arc;

use proofbox_lang::Suite;
use proofbox_lang::dependencies::{self, Fetch};
use proofbox_model::{CommandRun, DependencyChange, Setup, SuiteObservation};
use proofbox_sandbox::layer::Draft;
use proofbox_sandbox::{Context, Workspace};

use super::Subject;
use crate::Error;
use crate::bench::Bench;
use crate::side::{Side, Stacked, stock};

pub(crate) fn for_change<'a>(
    bench: &Bench<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    base: &Side<'a>,
    changes: &[DependencyChange],
    seen: &mut SuiteObservation,
) -> Result<Stacked<'a>, Error> {
    // Which extras and lists hold the tests' needs is read from the change's manifests.
    let as_changed = || {
        proofbox_lang::suites(&subject.tree, bench.policy)
            .into_iter()
            .find(|other| other.name == suite.name && other.dir == suite.dir)
    };
    let plan = (!changes.is_empty()).then(|| {
        dependencies::fetch(&subject.base, &subject.tree, &as_changed().unwrap_or_else(|| suite.clone()), changes)
    });
    let unfetched = |hindrance| refreshed(bench, subject, suite, base).map(|(stacked, _)| (stacked, hindrance));
    let (stacked, setup) = match plan.flatten() {
        None => refreshed(bench, subject, suite, base)?,
        Some(Err(why)) => unfetched(Setup::Unfetched { why, detail: String::new() })?,
        Some(Ok(fetch)) => with_dependencies(bench, subject, suite, base, &fetch, &mut seen.install_scripts)?
            .map_or_else(unfetched, Ok)?,
    };
    seen.setup = setup;
    Ok(stacked)
}

fn refreshed<'a>(
    bench: &Bench<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    base: &Side<'a>,
) -> Result<(Stacked<'a>, Setup), Error> {
    let commit = &subject.change.base;
    let mut stacked = base.stack(bench, suite, commit, &subject.tree)?;
    let inputs = stacked.inputs.clone();
    if inputs.is_empty() {
        return Ok((stacked, Setup::Current));
    }
    bench.say(suite, "repeating setup on the change, without network");
    let Some(run) =
        stacked.refresh(bench, suite)?.inspect(|run| bench.cite("change-setup", run)).filter(|run| !run.succeeded())
    else {
        return Ok((stacked, Setup::Current));
    };
    // Whose fault it is shows when the same is tried on the base.
    let mut control = base.stack(bench, suite, commit, &subject.base)?;
    control.inputs.clone_from(&inputs);
    if control.refresh(bench, suite)?.inspect(|run| bench.cite("base-setup", run)).is_some_and(|run| run.succeeded()) {
        return Ok((stacked, Setup::Broken(run)));
    }
    Ok((base.stack(bench, suite, commit, &subject.tree)?, Setup::Stale { inputs }))
}

/// The sandbox that has the network sees only manifests. The one that sees the code, and runs install scripts, has
/// no network.
fn with_dependencies<'a>(
    bench: &Bench<'a>,
    subject: &Subject<'a>,
    suite: &Suite,
    base: &Side<'a>,
    fetch: &Fetch,
    install_scripts: &mut Vec<String>,
) -> Result<Result<(Stacked<'a>, Setup), Setup>, Error> {
    bench.say(suite, "fetching the change's dependencies");
    let mut below = base.clone();
    if let Some(key) =
        fetch.stock.as_ref().map(|command| stock(bench, suite, &base.state, command)).transpose()?.flatten()
    {
        below.state.keys.insert(0, key);
    }
    let draft = Draft::new(&bench.gate.dirs)?;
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
        Workspace::Stacked { layers: &below.layers(bench), keep: Some(&draft.files()), copied_except: None };
    let done = bench.command(suite, &fetch.command, workspace, true)?;
    bench.cite("fetch", &done.run);
    *install_scripts = dependencies::with_install_scripts(&done.output);
    let unfetched = |why: &str, run: CommandRun| Setup::Unfetched { why: why.into(), detail: run.tail };
    if !done.run.succeeded() {
        let reached_all = done.traffic.iter().all(|tried| tried.denied.is_none());
        return Ok(Err(match dependencies::missing_package(&done.output).filter(|_| reached_all) {
            Some(name) => Setup::NoSuchPackage { name, run: done.run },
            None => unfetched("the change's cannot be fetched without running their code, or not at all", done.run),
        }));
    }
    let Some(install) = &fetch.install else {
        draft.keep_only_home()?;
        below.drafts.insert(0, Arc::new(draft));
        return refreshed(bench, subject, suite, &below).map(Ok);
    };
    below.drafts.insert(0, Arc::new(draft));
    bench.say(suite, "installing the change's dependencies, without network");
    let (stacked, run) = below.install(bench, suite, &subject.tree, install)?;
    bench.cite("change-setup", &run);
    Ok(if run.succeeded() {
        Ok((stacked, Setup::Current))
    } else {
        Err(unfetched("the change's cannot be installed without network", run))
    })
}
