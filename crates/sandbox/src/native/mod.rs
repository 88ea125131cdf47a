//! The back end that uses this machine's kernel and toolchains.

mod folder;
mod launch;
mod live;
mod secrets;
mod streams;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use launch::{Launch, trust_variables};
use live::LiveJail;
use proofbox_jail::{Copied, Op, Overlay, Upper, probe};
use proofbox_net::{Policy, Proxy};
use proofbox_report::Limit;
use rustix::event::{PollFd, PollFlags, poll};

use crate::execute::{TICK, placeholders, redactor};
use crate::host::survey::Host;
use crate::job::LAYERS;
use crate::layer::{Folder, ReadWatch, View, bytecode};
use crate::live::Env;
use crate::native::launch::jailed;
use crate::{
    Backend, Context, Dirs, Error, HOME, Job, Limits, Live, Network, OUT, Operator, Output, Ran, SandboxSpec,
    TempFolder, WORK, Workspace, host, reports,
};

pub(crate) use folder::run_in_folder;

const REPORTS: &str = "out";
const WRITES: &str = "writes";

pub(crate) struct Native {
    dirs: Dirs,
    host: Host,
}

impl Native {
    /// `checkout` is the user's own copy of the project, which jobs never see.
    pub fn new(dirs: &Dirs, operator: &Operator, checkout: &Path) -> Self {
        Self { dirs: dirs.clone(), host: Host::survey(dirs, operator, checkout, false) }
    }

    /// The returned folder holds what overlayfs needs on disk, and must last as long as the mount.
    fn workspace(&self, workspace: Workspace<'_>) -> Result<(Op, Option<TempFolder>), Error> {
        let (layers, keep, copied_except) = match workspace {
            Workspace::InPlace(layer) => {
                return Ok((Op::Bind { source: layer.into(), target: LAYERS.into(), writable: true }, None));
            }
            Workspace::Stacked { layers, keep, copied_except } => (layers, keep, copied_except),
        };
        let work = match keep {
            Some(keep) => Some(TempFolder::near(&self.dirs, keep)?),
            None => (!probe::overlay_in_memory()).then(|| TempFolder::new(&self.dirs)).transpose()?,
        };
        let upper = work.as_ref().map_or(Upper::Memory { name: WRITES.into() }, |work| Upper::Disk {
            upper: keep.map_or_else(|| work.path().join(WRITES), Into::into).into(),
            work: work.path().join("work").into(),
        });
        let overlay = Overlay {
            lower: layers.iter().map(Into::into).collect(),
            upper,
            target: LAYERS.into(),
            hidden: Vec::new(),
            replaced: Vec::new(),
            copied: copied_except.map(|except| Copied { under: "work".into(), except: except.to_vec() }),
        };
        Ok((Op::Overlay(overlay), work))
    }

    fn network(&self, network: Network<'_>) -> Policy {
        match network {
            Network::None => Policy::default(),
            Network::Setup { only, secrets } => Policy {
                secrets: secrets.to_vec(),
                trusted: [self.host.registries.hosts(), self.host.operator.setup_hosts.clone()].concat(),
                public: true,
                only: only.map(<[_]>::to_vec),
                proxy: Proxy::from_environment(),
                pinned: self.host.operator.pinned.clone(),
                ..Policy::default()
            },
            Network::Policy(policy) => policy.clone(),
        }
    }

    /// The jail without a command, the environment for commands, and a folder that must outlive the jail.
    fn plan(&self, site: &SandboxSpec<'_>) -> Result<(Launch, Env, Option<TempFolder>), Error> {
        let (workspace, work) = self.workspace(site.workspace)?;
        let mut own = vec![workspace, Op::Scratch { name: REPORTS.into(), target: OUT.into() }];
        own.extend(site.alias.map(|alias| Op::Alias { of: WORK.into(), target: alias.into() }));
        let mut ops = host::system();
        ops.extend(self.host.root(Path::new(HOME), own));
        ops.extend(site.shown.iter().map(|shown| Op::Bind {
            source: shown.source.clone().into(),
            target: shown.target.clone().into(),
            writable: false,
        }));
        let (network, mut env) = (self.network(site.network), self.host.environment(Path::new(HOME)));
        env.extend(trust_variables(&network));
        let (landlock, watched) = (self.host.operator.landlock, site.watched.to_vec());
        Ok((Launch { ops, command: None, limits: site.limits, network, landlock, watched }, env, work))
    }
}

pub(crate) fn open_bare(program: &str, limits: Limits, landlock: bool) -> Result<Box<dyn Live>, Error> {
    let own = std::env::current_exe().doing("find proofbox's own binary")?;
    let mut ops = host::libraries();
    // A static binary gets its random numbers from `/dev`.
    ops.extend([Op::Proc, Op::Dev, Op::Bind { source: own.into(), target: program.into(), writable: false }]);
    let launch = Launch { ops, command: None, limits, network: Policy::default(), landlock, watched: Vec::new() };
    Ok(Box::new(LiveJail::start(launch, Env::new(), None)?))
}

impl Backend for Native {
    fn open(&self, site: &SandboxSpec<'_>) -> Result<Box<dyn Live>, Error> {
        let (launch, env, work) = self.plan(site)?;
        Ok(Box::new(LiveJail::start(launch, env, work)?))
    }

    fn run(&self, job: &Job<'_>, overdue: &dyn Fn(Duration) -> bool) -> Result<Ran, Error> {
        let (mut launch, env, work) = self.plan(&job.site)?;
        let mut command = job.command();
        command.env.extend(placeholders(job.grants));
        launch.command = Some(jailed(&command, env, None));
        let watch = match job.site.workspace {
            Workspace::InPlace(layer) => Some(ReadWatch::start(&layer.join("work"))),
            Workspace::Stacked { .. } => None,
        };

        let (mut reader, writer) = io::pipe().doing("make a pipe")?;
        let nothing = File::open("/dev/null").doing("open /dev/null")?;
        let began = Instant::now();
        let mut running = launch.start(None, [nothing.as_fd(), writer.as_fd(), writer.as_fd()], job.grants)?;
        let watch = watch.or(running.watch.take());
        drop(writer);
        let (mut output, mut own_limit, mut buffer) = (Output::default(), None, vec![0; 1 << 16]);
        loop {
            let mut waiting = [PollFd::new(&reader, PollFlags::IN)];
            if poll(&mut waiting, Some(&TICK)).is_ok_and(|ready| ready > 0) {
                // PID 1 holds the pipe, so the pipe closes only when the sandbox ends.
                match reader.read(&mut buffer) {
                    Ok(0) => break,
                    Ok(length) => {
                        output.push(&buffer[..length]);
                        job.recent_output.push(&buffer[..length]);
                    }
                    Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                    Err(cause) => return Err(cause).doing("read the sandbox's output"),
                }
            }
            if own_limit.is_none() {
                own_limit = (output.total > job.site.limits.output)
                    .then_some(Limit::Output)
                    .or_else(|| overdue(began.elapsed()).then_some(Limit::Time));
                own_limit.inspect(|_| running.jail.kill());
            }
        }
        let (ended, scratch) = running.wait(began)?;
        let (mut output, mut reports) = (output.finish(), reports::read(scratch.as_fd(), REPORTS));
        if let Some(into) = job.bytecode {
            // Errors are ignored, because keeping bytecode only saves time.
            let holder = work.as_ref().map_or(Ok(Folder::from(scratch)), |work| Folder::open(work.path()));
            let written = holder.and_then(|holder| holder.enter(WRITES.as_ref()));
            let _ =
                written.and_then(|written| bytecode::keep(&written, &View::of(job.site.workspace.parts().0)?, into));
        }
        let redactor = redactor(job.grants);
        reports.values_mut().chain([&mut output]).for_each(|bytes| redactor.redact(bytes));
        Ok(Ran {
            status: ended.status,
            limit: own_limit.or(ended.limit),
            time: ended.time,
            output,
            reports,
            opened: watch.and_then(ReadWatch::finish),
            seen: ended.seen,
            isolation: ended.isolation,
        })
    }

    fn fingerprint(&self) -> String {
        format!("native {}", self.host.fingerprint())
    }

    fn home_files(&self) -> Vec<(PathBuf, String)> {
        self.host.registries.home_files.clone()
    }
}
