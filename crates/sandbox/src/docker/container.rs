//! One container. Its first process only waits for its input to end, which proofbox holds: so it ends with proofbox.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bollard::container::AttachContainerResults;
use bollard::models::{ContainerCreateBody, HostConfig, ResourcesUlimits};
use bollard::query_parameters::{AttachContainerOptions, RemoveContainerOptions, UploadToContainerOptions};
use proofbox_model::{Limit, text};
use rustix::process::{Resource, getrlimit};

use super::engine::{Engine, LABEL, failed};
use super::exec;
use crate::layer::archive::Packer;
use crate::{Command, Context, Error, Limits, Process, locked};

/// Commands run as a user who owns nothing in any image. What they write outside the layers would be lost, and this
/// way it fails instead. The first process has another user still, so that they cannot end it.
pub(super) const UID: u32 = 60_000;

pub(super) struct Container {
    pub engine: Engine,
    pub id: String,
    lifeline: Mutex<Option<AttachContainerResults>>,
    /// How often the limits on memory and on processes are known to have been hit.
    hits: Mutex<[u64; 2]>,
}

pub(super) struct Settings<'a> {
    pub image: &'a str,
    pub runtime: Option<&'a str>,
    pub online: bool,
    pub limits: Limits,
}

pub(super) fn remove(engine: &Engine, id: &str) {
    let options = RemoveContainerOptions { v: true, force: true, link: false };
    // The engine may be removing it already, which is waited for.
    for _ in 0..300 {
        if engine.wait(engine.api.remove_container(id, Some(options.clone()))).is_ok()
            || engine.wait(engine.api.inspect_container(id, None)).is_err()
        {
            return;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

impl Container {
    pub fn create(
        engine: &Engine,
        Settings { image, runtime, online, limits }: &Settings<'_>,
    ) -> Result<Arc<Self>, Error> {
        let signed = |number: u64| Some(i64::try_from(number).unwrap_or(i64::MAX));
        let ulimit =
            |name: &str, most| ResourcesUlimits { name: Some(name.into()), soft: signed(most), hard: signed(most) };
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
            ulimits: Some([ulimit("fsize", limits.disk), ulimit("core", 0)].into_iter().chain(inherited).collect()),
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
        Ok(Arc::new(Self { engine: engine.clone(), id, lifeline: Mutex::default(), hits: Mutex::default() }))
    }

    /// Before it starts, with the engine's own rights. Paths are relative to `/`.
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
        let lifeline = engine
            .wait(engine.api.attach_container(&self.id, Some(options)))
            .map_err(failed("attach to a container"))?;
        *locked(&self.lifeline) = Some(lifeline);
        engine.wait(engine.api.start_container(&self.id, None)).map_err(failed("start a container"))
    }

    /// An engine that does not answer has not said so.
    pub fn has_ended(&self) -> bool {
        match self.engine.wait(self.engine.api.inspect_container(&self.id, None)) {
            Ok(found) => found.state.is_some_and(|state| state.running == Some(false)),
            Err(cause) => matches!(cause, bollard::errors::Error::DockerResponseServerError { status_code: 404, .. }),
        }
    }

    /// Runs a script of proofbox's own, with the image's own `PATH`.
    pub fn script<T>(
        self: &Arc<Self>,
        script: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T, Error> {
        let command =
            Command { argv: ["/bin/sh", "-c", script].map(Into::into).into(), cwd: "/".into(), ..Command::default() };
        let Process { input, mut outputs, control } = exec::start(self, &command, Default::default())?;
        let (complaints, answer) = (outputs.pop().map(|(_, file)| file), outputs.pop().map(|(_, file)| file));
        let (written, done, said) = std::thread::scope(|scope| {
            let writing = scope.spawn(move || write(&mut io::BufWriter::with_capacity(1 << 16, input)));
            let listening = scope.spawn(move || {
                let mut said = Vec::new();
                complaints.map(|file| file.take(1 << 16).read_to_end(&mut said));
                String::from_utf8_lossy(&said).into_owned()
            });
            let done = answer
                .ok_or_else(|| io::Error::other("it has no output"))
                .and_then(|file| read(&mut io::BufReader::new(file)));
            (writing.join().unwrap_or(Ok(())), done, listening.join().unwrap_or_default())
        });
        if control.wait() != 0 && (done.is_ok() || !said.is_empty()) {
            let message = format!("cannot move files to or from the container: {}", text::tail(&said, 3));
            return Err(Error::new(message, "use an image that has sh, cat, rm, find, xargs, stat and tar"));
        }
        written.and(done).doing("move files to or from the container")
    }

    /// The limit that was hit since this was last asked. Engines tell only of containers that have ended, so the
    /// kernel's own counts are read.
    pub fn newly_hit(self: &Arc<Self>) -> Option<Limit> {
        let script = "cd /sys/fs/cgroup; { grep -h '^oom_kill ' memory.events memory/memory.oom_control; cat pids.events pids/pids.events; } 2>/dev/null; exit 0";
        let text = self.script(script, |_| Ok(()), |out| io::read_to_string(out.take(1 << 16))).ok()?;
        let counts = ["oom_kill ", "max "]
            .map(|key| text.lines().find_map(|line| line.strip_prefix(key)?.parse().ok()).unwrap_or(0));
        let known = std::mem::replace(&mut *locked(&self.hits), counts);
        (counts[0] > known[0]).then_some(Limit::Memory).or((counts[1] > known[1]).then_some(Limit::Processes))
    }

    /// Ends it now, whoever else still holds it.
    pub fn end(&self) {
        remove(&self.engine, &self.id);
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.end();
    }
}
