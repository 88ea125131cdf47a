//! The back end that uses this machine's kernel and toolchains.

mod folder;
mod launch;
mod reports;
mod secrets;
mod streams;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use folder::{FolderExit, FolderRun, run_in_folder};
use launch::Launch;
use proofbox_jail::{Copied, Op, Overlay, Upper};
use proofbox_model::Limit;
use proofbox_net::{Policy, Proxy};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::host::Host;
use crate::output::Output;
use crate::{Backend, Context, Dirs, Error, HOME, Job, Network, OUT, Operator, Ran, TempFolder, WORK, Workspace};

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// Holds [`WORK`] and [`HOME`].
const LAYERS: &str = "/sandbox";
const REPORTS: &str = "out";

pub struct Native {
    dirs: Dirs,
    host: Host,
}

impl Native {
    /// `checkout` is the user's own copy of the project, which jobs never see.
    pub fn new(dirs: &Dirs, operator: &Operator, checkout: &Path) -> Self {
        Self { dirs: dirs.clone(), host: Host::survey(dirs, operator, checkout, false) }
    }

    /// The folder is overlayfs's own, and must last as long as the mount.
    fn workspace(&self, workspace: Workspace<'_>) -> Result<(Op, Option<TempFolder>), Error> {
        let (layers, keep, copied_except) = match workspace {
            Workspace::InPlace(layer) => {
                return Ok((Op::Bind { source: layer.into(), target: LAYERS.into(), writable: true }, None));
            }
            Workspace::Stacked { layers, keep, copied_except } => (layers, keep, copied_except),
        };
        let work = keep.map(|_| TempFolder::new(&self.dirs)).transpose()?;
        let upper = match keep.zip(work.as_ref()) {
            Some((upper, work)) => Upper::Disk { upper: upper.into(), work: work.path().into() },
            None => Upper::Memory { name: "writes".into() },
        };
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
            Network::Setup { only } => Policy {
                trusted: [self.host.registries.hosts(), self.host.operator.setup_hosts.clone()].concat(),
                public: true,
                only: only.map(<[_]>::to_vec),
                proxy: Proxy::from_environment(),
            },
        }
    }
}

impl Backend for Native {
    fn run(&self, job: &Job<'_>, overdue: &dyn Fn(Duration) -> bool) -> Result<Ran, Error> {
        let (workspace, _work) = self.workspace(job.workspace)?;
        let mut ops =
            self.host.root(Path::new(HOME), vec![workspace, Op::Scratch { name: REPORTS.into(), target: OUT.into() }]);
        ops.extend(job.shown.iter().map(|(source, target)| Op::Bind {
            source: source.into(),
            target: target.into(),
            writable: false,
        }));
        let mut env = self.host.environment(Path::new(HOME), job.path);
        env.extend(job.env.iter().map(|(name, value)| (name.into(), value.into())));
        // The folder is entered by the script, so that a change which deletes it fails like any other command.
        let argv =
            ["/bin/sh", "-c", r#"cd "$1" && exec /bin/sh -c "$2""#, "sh", &format!("{WORK}/{}", job.dir), job.script];
        let launch = Launch {
            ops,
            argv: argv.map(OsString::from).into(),
            env,
            cwd: "/".into(),
            limits: job.limits,
            network: self.network(job.network),
            landlock: self.host.operator.landlock,
            terminal: None,
        };

        let (mut reader, writer) = io::pipe().doing("make a pipe")?;
        let nothing = File::open("/dev/null").doing("open /dev/null")?;
        let began = Instant::now();
        let running = launch.start([nothing.as_fd(), writer.as_fd(), writer.as_fd()])?;
        drop(writer);
        let (mut output, mut own_limit, mut buffer) = (Output::default(), None, vec![0; 1 << 16]);
        loop {
            let mut waiting = [PollFd::new(&reader, PollFlags::IN)];
            if poll(&mut waiting, Some(&TICK)).is_ok_and(|ready| ready > 0) {
                // PID 1 holds the pipe, so it ends only with the sandbox.
                match reader.read(&mut buffer) {
                    Ok(0) => break,
                    Ok(length) => output.push(&buffer[..length]),
                    Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                    Err(cause) => return Err(cause).doing("read the sandbox's output"),
                }
            }
            if own_limit.is_none() {
                own_limit = (output.total > job.limits.output)
                    .then_some(Limit::Output)
                    .or_else(|| overdue(began.elapsed()).then_some(Limit::Time));
                own_limit.inspect(|_| running.jail.kill());
            }
        }
        let ended = running.wait()?;
        Ok(Ran {
            status: ended.status,
            limit: own_limit.or(ended.limit),
            time: began.elapsed(),
            output: output.finish(),
            reports: reports::read(ended.scratch.as_fd(), REPORTS),
            traffic: ended.traffic,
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
