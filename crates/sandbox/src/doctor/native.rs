//! The jail's primitives, and the remedy for each.

use std::collections::BTreeMap;
use std::path::Path;

use proofbox_jail::{Primitive, probe};
use proofbox_report::LimitSettings;

use crate::doctor::probe::Probe;
use crate::layer::Draft;
use crate::native::Native;
use crate::remedy::remedy;
use crate::{Backend, Context, Dirs, Error, Job, Limits, Network, Operator, Ran, SandboxSpec, Workspace};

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
    let throwaway = |copied_except| {
        trial(&backend, dirs, |layers, _| Workspace::Stacked { layers, keep: None, copied_except }, Network::None)
    };
    let overlay = throwaway(None).and_then(|_| throwaway(Some(&[]))).map(|_| match probe::overlay_in_memory() {
        true => "writes in memory".into(),
        false => "writes on disk, since this kernel's tmpfs has no extended attributes".into(),
    });
    let on_disk = trial(
        &backend,
        dirs,
        |layers, keep| Workspace::Stacked { layers, keep: Some(keep), copied_except: None },
        Network::None,
    );
    let egress =
        trial(&backend, dirs, |layers, _| Workspace::InPlace(&layers[0]), Network::Setup { only: None, secrets: &[] });
    let limits = format!("memory by {}, processes by {}", isolation.memory_limit, isolation.process_limit);
    probes.extend([
        Probe { name: "overlay", result: overlay },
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
    let (layers, keep, old) = ([lower.files()], upper.files(), lower.work().join("folder/old"));
    std::fs::create_dir_all(old).doing("write a trial layer")?;
    let job = Job {
        bytecode: None,
        recent_output: &crate::RecentOutput::default(),
        script: "rm -r folder && mkdir folder && test ! -e folder/old && mv folder moved && echo written > moved/file",
        dir: "",
        env: &BTreeMap::new(),
        path: &[],
        grants: &[],
        site: SandboxSpec {
            workspace: workspace(&layers, &keep),
            shown: &[],
            watched: &[],
            alias: None,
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
