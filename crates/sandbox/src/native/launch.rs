//! Starts a jail together with its egress proxy.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use proofbox_jail::{Command, CommandSocket, Enforcement, Jail, Keeper, Listener, Op, Plan, Terminal, Watch};
use proofbox_net::{Authority, Egress, Grant, Mark, Policy, RESOLVER, Sockets};
use proofbox_report::{Isolation, Limit};

use crate::layer::ReadWatch;
use crate::live::Env;
use crate::{Context, Error, Limits, Outcome, WORK};

const TRUST: &str = "/proofbox/trust";

pub(super) struct Launch {
    pub ops: Vec<Op>,
    /// Without a command, the jail accepts commands over a socket, and has no time limit.
    pub command: Option<Command>,
    pub limits: Limits,
    pub network: Policy,
    pub landlock: bool,
    /// Relative to [`WORK`].
    pub watched: Vec<PathBuf>,
}

pub(super) struct Running {
    pub jail: Jail,
    pub terminal: Option<OwnedFd>,
    pub command_socket: Option<CommandSocket>,
    pub scratch: OwnedFd,
    pub egress: Egress,
    pub isolation: Isolation,
    pub watch: Option<ReadWatch>,
}

/// The variables that make programs trust proofbox's certificates, when it intercepts requests.
pub(super) fn trust_variables(network: &Policy) -> Env {
    let variables = if network.reads_requests() { Authority::environment(TRUST) } else { Vec::new() };
    variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

impl Launch {
    /// A `keeper` that was started early has already carried out the system mounts.
    pub fn start(self, keeper: Option<Keeper>, stdio: [BorrowedFd<'_>; 3], grants: &[Grant]) -> Result<Running, Error> {
        let Self { mut ops, command, limits, network, landlock, watched } = self;
        let authority = network.reads_requests().then(Authority::new).transpose().doing("make a certificate")?;
        let files = authority.iter().flat_map(|authority| authority.files(TRUST));
        ops.extend(files.map(|(target, contents)| Op::File { target: target.into(), contents }));
        let mut listeners = vec![Listener::Udp(RESOLVER), Listener::Refusals];
        listeners.extend(network.listeners().into_iter().map(Listener::Tcp));
        let Limits { time, memory, processes, disk, .. } = limits;
        let plan = Plan {
            ops,
            hostname: "proofbox".into(),
            limits: proofbox_jail::Limits { time: command.as_ref().map(|_| time), memory, processes, disk },
            command,
            landlock,
            listeners,
            every_address_is_local: !network.is_closed(),
            watched: watched.iter().map(|folder| Path::new(WORK).join(folder).into()).collect(),
        };
        let proofbox_jail::Started { jail, enforcement, scratch, terminal, command_socket, listeners, watch } =
            keeper.map_or_else(Keeper::spawn, Ok)?.start(&plan, stdio)?;
        let watch = watch.map(|Watch { events, descriptors }| {
            let folders = descriptors.into_iter().zip(watched).filter_map(|(number, folder)| Some((number?, folder)));
            ReadWatch::of_events(events, folders.collect())
        });
        let mut sockets = listeners.into_iter();
        let (resolver, refusals) = sockets.next().zip(sockets.next()).ok_or_else(|| {
            Error::new("cannot take over the sandbox's sockets", "raise the limit on open files with `ulimit -n`")
        })?;
        let sockets = Sockets { resolver: resolver.into(), refusals, listeners: sockets.map(Into::into).collect() };
        let egress = Egress::serve(network, authority, grants, sockets).doing("serve the sandbox's network")?;
        Ok(Running { jail, terminal, command_socket, scratch, egress, isolation: isolation(enforcement), watch })
    }
}

fn isolation(enforcement: Enforcement) -> Isolation {
    Isolation {
        mode: "native".into(),
        namespaces: ["user", "mount", "pid", "network", "ipc", "uts", "cgroup"].map(Into::into).into(),
        seccomp: true,
        landlock: enforcement.landlock_abi,
        memory_limit: if enforcement.memory_cgroup { "cgroup" } else { "watchdog" }.into(),
        process_limit: if enforcement.pids_cgroup { "cgroup" } else { "rlimit" }.into(),
        ..Isolation::default()
    }
}

pub(super) fn limit(limit: proofbox_jail::Limit) -> Limit {
    match limit {
        proofbox_jail::Limit::Time => Limit::Time,
        proofbox_jail::Limit::Memory => Limit::Memory,
        proofbox_jail::Limit::Processes => Limit::Processes,
        proofbox_jail::Limit::Disk => Limit::Disk,
    }
}

impl Running {
    /// Also returns the jail's memory-backed folders.
    pub fn wait(self, began: std::time::Instant) -> Result<(Outcome, OwnedFd), Error> {
        let exit = self.jail.wait()?;
        let outcome = Outcome {
            status: exit.status,
            limit: exit.limit.map(limit),
            time: began.elapsed(),
            seen: self.egress.since(Mark::default(), exit.status != 0),
            isolation: self.isolation,
            ..Outcome::default()
        };
        Ok((outcome, self.scratch))
    }
}

pub(crate) fn jailed(command: &crate::Command, env: Env, terminal: Option<Terminal>) -> proofbox_jail::Command {
    let env = command.environment(env).into_iter().collect();
    proofbox_jail::Command { argv: command.argv.clone(), env, cwd: command.cwd.clone().into(), terminal }
}
