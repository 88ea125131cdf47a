//! proofbox's own files that a sandbox sees.

use std::fs;

use proofbox_ecosystems::Suite;
use proofbox_report::SandboxMode;
use proofbox_sandbox::{Context, Dirs, MountKind, ReadOnlyMount, TempFolder, hosts_file};
use proofbox_store::{Error, digest};

/// What only a native sandbox gets: the installed toolchains, and the host names of these suites' databases.
pub(crate) fn of_native(dirs: &Dirs, mode: SandboxMode, suites: &[&Suite]) -> Result<Vec<ReadOnlyMount>, Error> {
    if mode != SandboxMode::Native {
        return Ok(Vec::new());
    }
    let hosts = suites.iter().flat_map(|suite| &suite.databases).map(|database| database.host.as_str());
    let hosts: Vec<&str> = hosts.filter(|host| *host != "localhost").collect();
    let hosts = (!hosts.is_empty()).then(|| with_hosts(dirs, &hosts)).transpose()?;
    Ok(installed_toolchains(dirs).into_iter().chain(hosts).collect())
}

/// The name of the cache's folder for installed toolchains.
pub(crate) const TOOLCHAINS: &str = "toolchains";

/// The installed toolchains, for a native sandbox. `None` until there is one.
pub fn installed_toolchains(dirs: &Dirs) -> Option<ReadOnlyMount> {
    let (source, target) = (dirs.cache.join(TOOLCHAINS), proofbox_ecosystems::mounts::TOOLCHAINS.into());
    source.is_dir().then_some(ReadOnlyMount { source, target, kind: MountKind::Data })
}

fn with_hosts(dirs: &Dirs, names: &[&str]) -> Result<ReadOnlyMount, Error> {
    let source = dirs.cache.join(format!("hosts-{}", digest::short(&names)));
    if !source.exists() {
        let folder = TempFolder::new(dirs)?;
        let draft = folder.path().join("hosts");
        fs::write(&draft, hosts_file(names)).and_then(|()| fs::rename(draft, &source)).doing("name the databases")?;
    }
    Ok(ReadOnlyMount { source, target: "/etc/hosts".into(), kind: MountKind::Data })
}
