//! The back end that uses Docker or Podman. The layers on this machine are authoritative; containers get copies.

mod container;
mod engine;
mod exec;
mod images;
mod outdated;

use std::path::PathBuf;
use std::time::Duration;

use container::{Container, Settings};
use proofbox_report::Isolation;

use crate::container::{InContainer, Shell, environment, files, is_online};
use crate::host::Registries;
use crate::live::Env;
use crate::{Backend, Dirs, Error, Job, Live, Operator, Ran, SandboxSpec, mirror};

pub use engine::{Build, Engine, Image};
pub use outdated::remove_outdated_images;

pub(crate) struct Docker {
    dirs: Dirs,
    engine: Engine,
    image: Image,
    registries: Registries,
    env: Env,
}

impl Docker {
    pub fn new(dirs: &Dirs, operator: &Operator, image: &Image) -> Result<Self, Error> {
        let (engine, registries) = (Engine::connect(operator)?, Registries::read(std::env::home_dir().as_deref()));
        engine.sweep();
        let env = environment(&image.env, &registries, operator);
        Ok(Self { dirs: dirs.clone(), engine, image: image.clone(), registries, env })
    }

    fn container(&self, site: &SandboxSpec<'_>) -> Result<InContainer, Error> {
        let online = is_online(site.network)?;
        let (below, keep) = site.workspace.parts();
        let (start, left) = self.start_of(below, site)?;
        let runtime = self.image.runtime.as_deref();
        let container =
            Container::create(&self.engine, &Settings { image: &start.image, runtime, online, limits: site.limits })?;
        self.upload_files(&container, &start, site.shown)?;
        container.start()?;
        let shell = Shell::new(container);
        for place in (0..left).rev() {
            files::apply(&shell, &below[place], &below[place + 1..])?;
        }
        keep.map(|keep| files::apply(&shell, keep, below)).transpose()?;
        let info = &self.engine.info;
        let isolation = Isolation {
            mode: "docker".into(),
            namespaces: ["mount", "pid", "network", "ipc", "uts"].map(Into::into).into(),
            seccomp: info
                .security_options
                .iter()
                .flatten()
                .any(|option| option.starts_with("name=seccomp") && !option.contains("unconfined")),
            landlock: None,
            memory_limit: "cgroup".into(),
            process_limit: "cgroup".into(),
            image: Some(self.image.id.clone()),
            runtime: self.image.runtime.clone().or_else(|| info.default_runtime.clone()),
            ..Isolation::default()
        };
        InContainer::new(shell, self.env.clone(), isolation, site)
    }
}

impl Backend for Docker {
    fn run(&self, job: &Job<'_>, overdue: &dyn Fn(Duration) -> bool) -> Result<Ran, Error> {
        mirror::run(&self.container(&job.site)?, job, overdue)
    }

    fn open(&self, site: &SandboxSpec<'_>) -> Result<Box<dyn Live>, Error> {
        Ok(Box::new(self.container(site)?))
    }

    fn fingerprint(&self) -> String {
        format!("docker {} {:?} {:?}", self.image.id, self.env, self.registries.home_files)
    }

    fn home_files(&self) -> Vec<(PathBuf, String)> {
        self.registries.home_files.clone()
    }
}
