//! Finds the declared release of each toolchain and database, or installs it once into the cache.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use proofbox_ecosystems::versions::Installation;
use proofbox_ecosystems::{Requirement, Suite};
use proofbox_judge::InfrastructureError;
use proofbox_report::text::some_of;
use proofbox_report::{Kind, SandboxMode};
use proofbox_sandbox::layer::Draft;
use proofbox_sandbox::{Context, Dirs, Workspace};
use proofbox_store::Error;

use crate::command::CommandResult;
use crate::mounts::TOOLCHAINS;
use crate::runner::CommandRunner;

/// Writes launchers for the suite's releases into a new layer's `home`, and returns a line about each release.
pub(crate) fn provide(
    runner: &CommandRunner<'_>,
    suite: &Suite,
    home: &Path,
) -> Result<Result<Vec<String>, InfrastructureError>, Error> {
    let mut used = Vec::new();
    for requirement in &suite.versions {
        let installation = match find_or_install(runner, suite, requirement)? {
            Ok(installation) => installation,
            Err(error) => return Ok(Err(error)),
        };
        let write = |(path, text): (String, String)| {
            let file = home.join(path);
            file.parent().map(fs::create_dir_all).transpose()?;
            fs::write(&file, text).and_then(|()| fs::set_permissions(file, fs::Permissions::from_mode(0o755)))
        };
        requirement.launchers(&installation).into_iter().try_for_each(write).doing("select a toolchain")?;
        used.push(format!("{} {}, for {requirement}", requirement.tool, installation.version));
    }
    Ok(Ok(used))
}

/// The sandbox holds nothing of the repository, which therefore cannot affect what other repositories get.
fn run_apart(runner: &CommandRunner<'_>, script: &str, online: bool) -> Result<(CommandResult, Draft), Error> {
    let draft = Draft::new(&runner.store.dirs)?;
    Ok((runner.command(&Suite::bare(), script, Workspace::InPlace(&draft.files()), online)?, draft))
}

fn find_or_install(
    runner: &CommandRunner<'_>,
    suite: &Suite,
    requirement: &Requirement,
) -> Result<Result<Installation, InfrastructureError>, Error> {
    let list = || {
        run_apart(runner, &requirement.listing_script(), false).map(|(done, _)| Installation::read_all(&done.output))
    };
    let (mut present, mut failure, mode) = (list()?, None, runner.environment.mode());
    for attempt in requirement.attempts() {
        if let Some(package) =
            attempt.package.as_ref().filter(|_| mode == SandboxMode::Native && attempt.choose(&present).is_none())
        {
            runner.say(suite, &format!("installing {package}, once for this machine"));
            failure = install(runner, package)?;
            present = if failure.is_none() { list()? } else { present };
        }
        if let Some(installation) = attempt.choose(&present) {
            return Ok(Ok(installation.clone()));
        }
    }
    let versions: Vec<String> = present.iter().map(|installation| installation.version.to_string()).collect();
    let has = if versions.is_empty() { "none".into() } else { format!("only {}", some_of(&versions)) };
    let (place, get_it) = match mode {
        SandboxMode::Native => {
            ("this machine", "install it, or install micromamba, with which proofbox gets it from conda-forge")
        }
        _ if mode.has_image() => ("the image", "name an image that has it"),
        _ => ("this machine", "install it"),
    };
    let other = if versions.is_empty() { "another release" } else { "\"\" for any release" };
    Ok(Err(InfrastructureError {
        kind: Kind::Setup,
        message: format!("the project needs {requirement}, and {place} has {has}"),
        detail: failure,
        remedy: format!("{get_it}; or set `versions.{}` in proofbox.toml to {other}", requirement.tool),
    }))
}

/// Returns the installer's output if it fails.
fn install(runner: &CommandRunner<'_>, package: &str) -> Result<Option<String>, Error> {
    let name = package.replace('=', "-");
    let (done, mut draft) = run_apart(runner, &format!("proofbox-install {package} {name}"), true)?;
    runner.recorder.cite("toolchain", &done.run);
    runner.recorder.add_traffic(&done.traffic);
    draft.may_be_large();
    let made = draft.home().join(&name);
    if !done.run.succeeded() || !made.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return Ok(Some(done.run.tail));
    }
    let folder = Dirs::make(runner.store.dirs.cache.join(TOOLCHAINS))?.join(name);
    // Another check may have installed it first.
    fs::rename(made, &folder).or_else(|cause| folder.exists().then_some(()).ok_or(cause)).doing("store a toolchain")?;
    Ok(None)
}
