//! Runs a command on a copy-on-write view of the user's own folder.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use proofbox_ecosystems::toolchains::all;
use proofbox_jail::{Command, Copied, Op, Overlay, Upper, probe};
use proofbox_report::Limit;

use super::launch::{Launch, trust_variables};
use super::secrets::Secrets;
use super::streams::Streams;
use crate::execute::{placeholders, redactor};
use crate::host::survey::Host;
use crate::{Context, Dirs, Error, FolderRun, HeadStart, Operator, Outcome, TempFolder, host, terminal_variables};

pub(crate) fn run_in_folder(dirs: &Dirs, operator: &Operator, run: FolderRun) -> Result<Outcome, Error> {
    let real_home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let root = project_root(&run.cwd, real_home.as_deref())?;
    let host = Host::survey(dirs, operator, &root, true);
    let home = host
        .home
        .clone()
        .filter(|home| home.parent().is_some() && !home.starts_with("/usr"))
        .unwrap_or_else(|| "/home/proofbox".into());

    let mut in_home = vec![Op::Scratch { name: "home".into(), target: (&home).into() }];
    in_home.extend(
        host.registries
            .home_files
            .iter()
            .map(|(name, text)| Op::File { target: home.join(name).into(), contents: text.clone().into() }),
    );
    let HeadStart(keeper) = run.head_start;
    let mut ops = if keeper.is_some() { Vec::new() } else { host::system() };
    ops.extend(host.root(&home, in_home));
    let caches = all(|toolchain| toolchain.package_caches)
        .map(|cache| home.join(cache))
        .filter(|cache| cache.is_dir())
        .enumerate();
    let mut views: Vec<Overlay> =
        caches.map(|(number, cache)| view(&cache, &format!("cache-{number}"), Secrets::default())).collect();
    views.extend(shared_git_folder(&root).map(|shared| view(&shared, "git", Secrets::in_git_folder(&shared))));
    let mut project = view(&root, "project", Secrets::in_project(&root));
    project.hidden.extend(dirs.private().iter().filter_map(|own| own.strip_prefix(&root).ok()).map(Into::into));
    // An overlay cannot write to files of another owner, nor keep its writes inside the folder that it covers.
    let foreign = root.metadata().is_ok_and(|found| found.uid() != rustix::process::geteuid().as_raw());
    let (holds_cache, needs_disk) = (dirs.cache.starts_with(&root), !probe::overlay_in_memory());
    let is_copied = run.copy || foreign || (needs_disk && holds_cache);
    project.copied = is_copied.then(|| Copied { under: OsString::new(), except: Vec::new() });
    let builds_big = all(|toolchain| toolchain.large_build_markers).any(|name| root.join(name).exists());
    let is_on_disk = run.on_disk || ((builds_big || needs_disk) && !holds_cache);
    let disk = (is_on_disk || needs_disk).then(|| TempFolder::new(dirs)).transpose()?;
    let views = views.into_iter().map(|view| (view, needs_disk)).chain([(project, is_on_disk)]);
    for (number, (mut view, is_on_disk)) in views.enumerate() {
        if let Some(folder) = disk.as_ref().filter(|_| is_on_disk).map(|disk| disk.path().join(number.to_string())) {
            view.upper = Upper::Disk { upper: folder.join("upper").into(), work: folder.join("work").into() };
        }
        ops.push(Op::Overlay(view));
    }

    let mut env = host.environment(&home);
    let active = all(|toolchain| toolchain.virtual_environments).map(|environment| environment.variable);
    env.extend(terminal_variables().chain(active.filter_map(|name| Some((name.into(), std::env::var_os(name)?)))));
    env.extend(trust_variables(&run.network).into_iter().chain(run.env).chain(placeholders(&run.grants)));
    let streams = Streams::open(run.spare_stdout).doing("connect the standard streams")?;
    let command = Command {
        argv: run.command,
        env: env.into_iter().collect(),
        cwd: run.cwd.into(),
        terminal: streams.terminal(),
    };
    let launch = Launch {
        ops,
        command: Some(command),
        limits: run.limits,
        network: run.network,
        landlock: operator.landlock,
        watched: Vec::new(),
    };
    let began = Instant::now();
    let mut running = launch.start(keeper, streams.inside(), &run.grants)?;
    let terminal = running.terminal.take();
    let relayed = streams
        .relay(&running.jail, terminal, run.limits.output, &redactor(&run.grants))
        .doing("relay the standard streams")?;
    let (ended, _) = running.wait(began)?;
    if disk.is_some() {
        TempFolder::sweep(dirs);
    }
    Ok(Outcome {
        status: relayed.signal.map_or(ended.status, |signal| 128 + signal),
        limit: relayed.too_much_output.then_some(Limit::Output).or(ended.limit),
        ..ended
    })
}

fn view(folder: &Path, name: &str, secrets: Secrets) -> Overlay {
    let Secrets { hidden, replaced } = secrets;
    Overlay {
        lower: vec![folder.into()],
        upper: Upper::Memory { name: name.into() },
        target: folder.into(),
        hidden,
        replaced,
        copied: None,
    }
}

/// The repository that holds `cwd`, or else `cwd`; never something that holds the home folder.
fn project_root(cwd: &Path, home: Option<&Path>) -> Result<PathBuf, Error> {
    let narrow = |folder: &&Path| folder.parent().is_some() && !home.is_some_and(|home| home.starts_with(folder));
    let repository = cwd.ancestors().take_while(narrow).find(|folder| folder.join(".git").exists());
    repository.or(Some(cwd).filter(narrow)).map(Path::to_owned).ok_or_else(|| {
        let message = format!("a sandbox on {} would show your whole home folder", cwd.display());
        Error::new(message, "run this in a project's folder, or in an empty one")
    })
}

/// The git folder that a linked worktree or a submodule keeps elsewhere. It must point back at this checkout, so
/// that a `.git` file from a stranger cannot bring another repository into view.
fn shared_git_folder(root: &Path) -> Option<PathBuf> {
    let follow = |from: &Path, path: &str| from.join(path.trim()).canonicalize().ok();
    let own = follow(root, fs::read_to_string(root.join(".git")).ok()?.strip_prefix("gitdir:")?)?;
    let read = |name: &str| fs::read_to_string(own.join(name)).ok();
    let shared = match read("commondir") {
        Some(common) if follow(&own, &read("gitdir")?)? == root.join(".git") => follow(&own, &common)?,
        Some(_) => return None,
        None => {
            let config = read("config")?;
            let worktree = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
            (follow(&own, worktree)? == root).then(|| own.clone())?
        }
    };
    (own.starts_with(&shared) && !shared.starts_with(root) && !root.starts_with(&own)).then_some(shared)
}
