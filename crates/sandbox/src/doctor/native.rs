//! The jail's primitives, and the remedy for each.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proofbox_jail::{Primitive, probe};
use proofbox_report::LimitSettings;

use super::Probe;
use crate::layer::Draft;
use crate::native::Native;
use crate::{Backend, Dirs, Error, Job, Limits, Network, Operator, Ran, Site, Workspace};

pub(super) fn examine(dirs: &Dirs, operator: &Operator) -> Vec<Probe> {
    let lacking = |what: &str, primitive| Error::new(format!("this kernel offers no {what}"), remedy(primitive));
    let landlock = match probe::landlock() {
        _ if !operator.landlock => Ok("switched off by the operator".into()),
        Some(version) => Ok(format!("version {version}")),
        None => Err(lacking("Landlock", Primitive::Landlock)),
    };
    let seccomp =
        probe::seccomp().then(|| "filters".to_owned()).ok_or_else(|| lacking("seccomp filters", Primitive::Seccomp));
    let mut probes = vec![Probe { name: "landlock", result: landlock }, Probe { name: "seccomp", result: seccomp }];

    // Without Landlock, so that its absence hides no other problem.
    let backend = Native::new(dirs, &Operator { landlock: false, ..operator.clone() }, &dirs.cache);
    let plain = trial(&backend, dirs, |layers, _| Workspace::InPlace(&layers[0]), Network::None);
    let isolation = plain.as_ref().ok().map(|ran| ran.isolation.clone());
    probes.push(Probe { name: "namespaces", result: plain.map(|ran| ran.isolation.namespaces.join(", ")) });
    let Some(isolation) = isolation else { return probes };
    let in_memory = trial(
        &backend,
        dirs,
        |layers, _| Workspace::Stacked { layers, keep: None, copied_except: None },
        Network::None,
    );
    let on_disk = trial(
        &backend,
        dirs,
        |layers, keep| Workspace::Stacked { layers, keep: Some(keep), copied_except: None },
        Network::None,
    );
    let egress = trial(&backend, dirs, |layers, _| Workspace::InPlace(&layers[0]), Network::Setup { only: None });
    let limits = format!("memory by {}, processes by {}", isolation.memory_limit, isolation.process_limit);
    probes.extend([
        Probe { name: "overlay", result: in_memory.map(|_| "writes in memory".into()) },
        Probe { name: "layers", result: on_disk.map(|_| format!("writes on disk, in {}", dirs.cache.display())) },
        Probe { name: "egress", result: egress.map(|_| "listens inside the sandbox".into()) },
        Probe { name: "limits", result: Ok(limits) },
    ]);
    probes
}

fn trial(
    backend: &Native,
    dirs: &Dirs,
    workspace: impl for<'a> Fn(&'a [std::path::PathBuf], &'a Path) -> Workspace<'a>,
    network: Network<'_>,
) -> Result<Ran, Error> {
    let (lower, upper) = (Draft::new(dirs)?, Draft::new(dirs)?);
    let (layers, keep) = ([lower.files()], upper.files());
    let job = Job {
        bytecode: None,
        recent_output: &crate::RecentOutput::default(),
        script: "mkdir made && rmdir made && echo written > file",
        dir: "",
        env: &BTreeMap::new(),
        path: &[],
        grants: &[],
        site: Site {
            workspace: workspace(&layers, &keep),
            shown: &[],
            network,
            limits: Limits::new(&LimitSettings::default()),
        },
    };
    let ran = backend.run(&job, &|_| false)?;
    let said = String::from_utf8_lossy(&ran.output).trim().to_owned();
    if ran.status == 0 {
        Ok(ran)
    } else {
        Err(Error::new(format!("a trial command failed: {said}"), remedy(Primitive::Overlay)))
    }
}

pub(crate) fn remedy(primitive: Primitive) -> String {
    let setting =
        |name: &str| fs::read_to_string(Path::new("/proc/sys").join(name)).ok().map(|value| value.trim().to_owned());
    let in_container = ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists())
        || std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    let binary = std::env::current_exe().unwrap_or_else(|_| "/usr/local/bin/proofbox".into());
    remedy_for(primitive, &setting, in_container, &binary)
}

fn remedy_for(
    primitive: Primitive,
    setting: &dyn Fn(&str) -> Option<String>,
    in_container: bool,
    binary: &Path,
) -> String {
    let is = |name: &str, value: &str| setting(name).as_deref() == Some(value);
    match primitive {
        Primitive::Landlock => "boot Linux 5.19 or later with `landlock` in its `lsm=` list, or do without it: \
             put `landlock = false` in proofbox's config.toml"
            .into(),
        Primitive::Seccomp => "use a kernel built with CONFIG_SECCOMP_FILTER".into(),
        Primitive::Overlay => "use Linux 5.11 or later, and set PROOFBOX_HOME to a folder on ext4, XFS, btrfs or tmpfs \
             (in a container: a volume); for `run` on a network or FUSE folder, add --copy"
            .into(),
        Primitive::Process | Primitive::Terminal => "raise the limit that it names, or run `proofbox doctor`".into(),
        _ if in_container => "start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
             --security-opt systempaths=unconfined` (Podman: `--security-opt unmask=ALL`), and put PROOFBOX_HOME on a volume; \
             or use --mode docker with an engine that it can reach, or --mode local if the container is isolation enough"
            .into(),
        _ if is("kernel/apparmor_restrict_unprivileged_userns", "1") => format!(
            "AppArmor forbids user namespaces here. Save this as /etc/apparmor.d/proofbox and run \
             `sudo apparmor_parser -r /etc/apparmor.d/proofbox`:\n\
             abi <abi/4.0>,\ninclude <tunables/global>\nprofile proofbox \"{}\" flags=(unconfined) {{\n  userns,\n}}",
            binary.display()
        ),
        _ if is("kernel/unprivileged_userns_clone", "0") => "run `sudo sysctl kernel.unprivileged_userns_clone=1`".into(),
        _ if is("user/max_user_namespaces", "0") => "run `sudo sysctl user.max_user_namespaces=15000`".into(),
        _ => "proofbox needs user namespaces and a readable /proc; it cannot run inside another sandbox that forbids them, \
             its own included. --mode docker needs neither"
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remedy_fits_the_machine() {
        let remedy = |name: &str, value: &str, in_container| {
            let setting = |asked: &str| (asked == name).then(|| value.to_owned());
            remedy_for(Primitive::Namespaces, &setting, in_container, Path::new("/opt/proofbox"))
        };
        assert!(
            remedy("kernel/apparmor_restrict_unprivileged_userns", "1", false)
                .contains("profile proofbox \"/opt/proofbox\"")
        );
        assert!(remedy("user/max_user_namespaces", "0", false).contains("sysctl user.max_user_namespaces"));
        assert!(remedy("", "", true).contains("seccomp=unconfined"));
    }
}
