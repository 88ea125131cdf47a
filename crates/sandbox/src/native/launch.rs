//! Starts a jail together with its way out, if it has one.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::{BorrowedFd, OwnedFd};

use proofbox_jail::{Enforcement, Jail, Listener, Op, Plan, Terminal};
use proofbox_model::{Isolation, Limit, Traffic};
use proofbox_net::{Egress, Policy, RESOLVER};

use crate::{Context, Error, Limits};

pub(super) struct Launch {
    pub ops: Vec<Op>,
    pub argv: Vec<OsString>,
    pub env: BTreeMap<OsString, OsString>,
    pub cwd: OsString,
    pub limits: Limits,
    pub network: Policy,
    pub landlock: bool,
    pub terminal: Option<Terminal>,
}

pub(super) struct Running {
    pub jail: Jail,
    pub terminal: Option<OwnedFd>,
    scratch: OwnedFd,
    enforcement: Enforcement,
    egress: Option<Egress>,
}

pub(super) struct Ended {
    pub status: i32,
    pub limit: Option<Limit>,
    pub scratch: OwnedFd,
    pub traffic: Vec<Traffic>,
    pub isolation: Isolation,
}

impl Launch {
    pub fn start(self, stdio: [BorrowedFd<'_>; 3]) -> Result<Running, Error> {
        let mut listeners = Vec::new();
        if !self.network.allows_nothing() {
            listeners.push(Listener::Udp(RESOLVER));
            listeners.extend(self.network.listeners().into_iter().map(Listener::Tcp));
        }
        let plan = Plan {
            ops: self.ops,
            hostname: "proofbox".into(),
            argv: self.argv,
            env: self.env.into_iter().collect(),
            cwd: self.cwd,
            limits: self.limits.for_jail(),
            landlock: self.landlock,
            terminal: self.terminal,
            listeners,
            addresses: self.network.addresses(),
        };
        let started = proofbox_jail::start(&plan, stdio)?;
        let mut sockets = started.listeners.into_iter();
        let egress = sockets
            .next()
            .map(|resolver| Egress::serve(self.network, resolver.into(), sockets.map(Into::into).collect()));
        Ok(Running {
            egress: egress.transpose().doing("serve the sandbox's network")?,
            jail: started.jail,
            terminal: started.terminal,
            scratch: started.scratch,
            enforcement: started.enforcement,
        })
    }
}

impl Running {
    pub fn wait(self) -> Result<Ended, Error> {
        let exit = self.jail.wait();
        let traffic = self.egress.map(Egress::finish).unwrap_or_default();
        let exit = exit?;
        let limit = exit.limit.map(|limit| match limit {
            proofbox_jail::Limit::Time => Limit::Time,
            proofbox_jail::Limit::Memory => Limit::Memory,
            proofbox_jail::Limit::Processes => Limit::Processes,
            proofbox_jail::Limit::Disk => Limit::Disk,
        });
        let isolation = Isolation {
            mode: "native".into(),
            namespaces: ["user", "mount", "pid", "network", "ipc", "uts", "cgroup"].map(Into::into).into(),
            seccomp: true,
            landlock: self.enforcement.landlock_abi,
            memory_limit: if self.enforcement.memory_cgroup { "cgroup" } else { "watchdog" }.into(),
            process_limit: if self.enforcement.pids_cgroup { "cgroup" } else { "rlimit" }.into(),
        };
        Ok(Ended { status: exit.status, limit, scratch: self.scratch, traffic, isolation })
    }
}
