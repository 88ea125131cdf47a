//! A jail that takes commands.

use std::collections::BTreeSet;
use std::fs::File;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proofbox_jail::{Child, CommandSocket, Jail, Terminal};
use proofbox_net::Egress;
use proofbox_report::{Isolation, Limit};

use super::launch::{self, Launch};
use crate::layer::ReadWatch;
use crate::live::{Env, pipes, set_size};
use crate::{Command, Connection, Context, Control, Error, Live, Process, Size, Stream, TempFolder, locked};

pub(super) struct LiveJail {
    /// The jail, or the limit that ended it.
    jail: Mutex<Result<Jail, Option<Limit>>>,
    command_socket: CommandSocket,
    egress: Egress,
    isolation: Isolation,
    env: Env,
    overlay_work: Mutex<Option<TempFolder>>,
    watch: Mutex<Option<ReadWatch>>,
}

impl LiveJail {
    pub fn start(launch: Launch, env: Env, overlay_work: Option<TempFolder>) -> Result<Self, Error> {
        let nothing = File::options().read(true).write(true).open("/dev/null").doing("open /dev/null")?;
        let running = launch.start(None, [nothing.as_fd(); 3], &[])?;
        let command_socket = running
            .command_socket
            .ok_or_else(|| Error::new("the sandbox takes no commands", "run `proofbox doctor`"))?;
        let jail = Mutex::new(Ok(running.jail));
        Ok(Self {
            jail,
            command_socket,
            egress: running.egress,
            isolation: running.isolation,
            env,
            overlay_work: Mutex::new(overlay_work),
            watch: Mutex::new(running.watch),
        })
    }
}

struct Session {
    child: Child,
    terminal: Option<OwnedFd>,
}

impl Control for Session {
    fn wait(&self) -> i32 {
        self.child.wait()
    }

    fn kill(&self) {
        self.child.kill();
    }

    fn resize(&self, size: Size) {
        self.terminal.iter().for_each(|terminal| set_size(terminal, size));
    }
}

impl Live for LiveJail {
    fn spawn(&self, command: &Command) -> Result<Process, Error> {
        let terminal = command.terminal.map(|Size { rows, columns }| Terminal { rows, columns, streams: [true; 3] });
        let (inside, mut input, mut outputs) = pipes().doing("make a pipe")?;
        let command = super::launch::jailed(command, self.env.clone(), terminal);
        let (child, terminal) = self.command_socket.spawn(command, inside.each_ref().map(AsFd::as_fd))?;
        if let Some(terminal) = &terminal {
            let end = || terminal.try_clone().map(File::from).doing("use a terminal");
            (input, outputs) = (end()?, vec![(Stream::Out, end()?)]);
        }
        Ok(Process { input, outputs, control: Arc::new(Session { child, terminal }) })
    }

    /// Tries IPv4 and IPv6, because servers that listen on `localhost` may pick either.
    fn connect(&self, port: u16) -> Result<Connection, Error> {
        let dial = |at: SocketAddr| {
            let socket = self.command_socket.socket(at.is_ipv6()).ok()?;
            rustix::net::connect(&socket, &at).ok()?;
            Some(Connection { from: socket.try_clone().ok()?.into(), to: socket.into() })
        };
        let connected = dial((Ipv4Addr::LOCALHOST, port).into()).or_else(|| dial((Ipv6Addr::LOCALHOST, port).into()));
        connected.ok_or_else(|| Error::new(format!("nothing listens on port {port} inside"), "start the server first"))
    }

    fn save(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Asks several times, because the session of a command that has just ended takes a moment to exit.
    fn is_busy(&self) -> bool {
        (0..5).all(|pause| {
            std::thread::sleep(Duration::from_millis(pause * 3));
            self.command_socket.is_busy()
        })
    }

    fn ended(&self) -> Option<Option<Limit>> {
        let mut state = locked(&self.jail);
        if let Some(exit) = state.as_mut().ok().and_then(Jail::try_wait) {
            *state = Err(exit.limit.map(launch::limit));
        }
        state.as_ref().err().copied()
    }

    fn end(&self) {
        *locked(&self.jail) = Err(None);
        locked(&self.overlay_work).take();
    }

    fn take_opened(&self) -> Option<BTreeSet<PathBuf>> {
        locked(&self.watch).take()?.finish()
    }

    fn egress(&self) -> Option<&Egress> {
        Some(&self.egress)
    }

    fn isolation(&self) -> Isolation {
        self.isolation.clone()
    }
}
