//! One container. Its first process only waits for its input to close. proofbox holds that input open, so the container
//! ends when proofbox does.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Mutex;

use bollard::container::AttachContainerResults;
use bollard::models::{ContainerCreateBody, HostConfig, ResourcesUlimits};
use bollard::query_parameters::{AttachContainerOptions, UploadToContainerOptions};
use proofbox_report::Limit;
use rustix::process::{Resource, getrlimit};

use super::engine::{Engine, LABEL, failed};
use super::exec;
use crate::container::{Contained, Execution};
use crate::docker::engine::{UID, remove};
use crate::layer::archive::Packer;
use crate::live::Env;
use crate::{Command, Error, Limits, locked};

pub(super) struct Container {
    pub engine: Engine,
    pub id: String,
    max_file_size: u64,
    held_stdin: Mutex<Option<AttachContainerResults>>,
}

pub(super) struct Settings<'a> {
    pub image: &'a str,
    pub runtime: Option<&'a str>,
    pub online: bool,
    pub limits: Limits,
}

impl Container {
    pub fn create(engine: &Engine, Settings { image, runtime, online, limits }: &Settings<'_>) -> Result<Self, Error> {
        let signed = |number: u64| Some(i64::try_from(number).unwrap_or(i64::MAX));
        let ulimit =
            |name: &str, max| ResourcesUlimits { name: Some(name.into()), soft: signed(max), hard: signed(max) };
        // Podman's own defaults can be more than it is allowed to set.
        let own = |resource| getrlimit(resource).maximum.unwrap_or(u64::MAX);
        let inherited =
            [ulimit("nofile", own(Resource::Nofile).min(1 << 20)), ulimit("nproc", own(Resource::Nproc).min(1 << 15))];
        let inherited = inherited.into_iter().filter(|_| cfg!(target_os = "linux"));
        let host = HostConfig {
            network_mode: (!online).then(|| "none".into()),
            cap_drop: Some(vec!["ALL".into()]),
            security_opt: Some(vec!["no-new-privileges".into()]),
            memory: signed(limits.memory),
            memory_swap: signed(limits.memory),
            pids_limit: signed(limits.processes),
            ulimits: Some(inherited.collect()),
            shm_size: signed(limits.memory),
            runtime: runtime.map(Into::into),
            auto_remove: Some(true),
            ..HostConfig::default()
        };
        let body = ContainerCreateBody {
            image: Some((*image).into()),
            entrypoint: Some(vec!["/bin/sh".into()]),
            cmd: Some(vec!["-c".into(), "cat >/dev/null; exit".into()]),
            user: Some(format!("{0}:{0}", UID + 1)),
            working_dir: Some("/".into()),
            hostname: Some("proofbox".into()),
            labels: Some(HashMap::from([(LABEL.into(), String::new())])),
            healthcheck: Some(bollard::models::HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
            attach_stdin: Some(true),
            open_stdin: Some(true),
            stdin_once: Some(true),
            host_config: Some(host),
            ..ContainerCreateBody::default()
        };
        let id = engine.wait(engine.api.create_container(None, body)).map_err(failed("make a container"))?.id;
        Ok(Self { engine: engine.clone(), id, max_file_size: limits.disk, held_stdin: Mutex::default() })
    }

    /// Uploads files before the container starts, with the engine's own permissions. Paths are relative to `/`.
    pub fn upload(&self, pack: impl FnOnce(&mut Packer<&mut dyn Write>) -> io::Result<()> + Send) -> Result<(), Error> {
        let write = |to: &mut dyn Write| {
            let mut packer = Packer::new(to);
            pack(&mut packer).and_then(|()| packer.finish()).map(drop)
        };
        let options = UploadToContainerOptions { path: "/".into(), ..Default::default() };
        let sent =
            self.engine.sending(write, |body| self.engine.api.upload_to_container(&self.id, Some(options), body))?;
        sent.map_err(failed("take files"))
    }

    pub fn start(&self) -> Result<(), Error> {
        let (engine, options) =
            (&self.engine, AttachContainerOptions { stream: true, stdin: true, stdout: true, ..Default::default() });
        let held_stdin = engine
            .wait(engine.api.attach_container(&self.id, Some(options)))
            .map_err(failed("attach to a container"))?;
        *locked(&self.held_stdin) = Some(held_stdin);
        engine.wait(engine.api.start_container(&self.id, None)).map_err(failed("start a container"))
    }
}

impl Contained for Container {
    fn owner(&self) -> u32 {
        UID
    }

    fn exec(&self, command: &Command, env: Env, streams: [File; 3]) -> Result<Box<dyn Execution>, Error> {
        exec::start(&self.engine, &self.id, command, env, self.max_file_size, streams)
    }

    /// If the engine does not answer, the container counts as running.
    fn ended(&self) -> Option<Option<Limit>> {
        let has_ended = match self.engine.wait(self.engine.api.inspect_container(&self.id, None)) {
            Ok(found) => found.state.is_some_and(|state| state.running == Some(false)),
            Err(cause) => matches!(cause, bollard::errors::Error::DockerResponseServerError { status_code: 404, .. }),
        };
        has_ended.then_some(None)
    }

    fn end(&self) {
        remove(&self.engine, &self.id);
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.end();
    }
}
