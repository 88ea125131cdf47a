//! The stage that runs in the process that wants a jail.

use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use crate::error::Step;
use crate::wire::{self, Event};
use crate::{Door, Enforcement, Error, Exit, Plan, Primitive, keeper};

const HELPER_NAME: &str = "proofbox-jail";

/// Call this first in `main`. It does not return if [`start`] started this process.
pub fn enter_if_helper() {
    if std::env::args_os().next().is_some_and(|name| name == HELPER_NAME) {
        keeper::main();
    }
}

/// A running jail. Dropping it kills everything inside. Its descriptor becomes readable when the jail has ended.
#[derive(Debug)]
pub struct Jail {
    control: UnixStream,
    keeper: Child,
}

#[derive(Debug)]
pub struct Started {
    pub jail: Jail,
    pub enforcement: Enforcement,
    /// The jail's memory-backed folders. They outlive the jail while this is open.
    pub scratch: OwnedFd,
    /// The controlling side of the plan's terminal.
    pub terminal: Option<OwnedFd>,
    /// If the plan has no command.
    pub door: Option<Door>,
    /// In the order of [`Plan::listeners`].
    pub listeners: Vec<OwnedFd>,
}

/// Builds the jail and starts its command on the given standard input, output and error.
pub fn start(plan: &Plan, stdio: [BorrowedFd<'_>; 3]) -> Result<Started, Error> {
    let (control, theirs) = UnixStream::pair().step(Primitive::Process, "make a socket pair")?;
    let keeper = Command::new("/proc/self/exe")
        .arg0(HELPER_NAME)
        .env_clear()
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .step(Primitive::Proc, "start proofbox's helper through /proc/self/exe")?;
    let jail = Jail { control, keeper };
    wire::send(&jail.control, plan, &stdio).step(Primitive::Process, "send the plan to proofbox's helper")?;
    let (event, fds) = wire::receive(&jail.control).step(Primitive::Process, "hear from proofbox's helper")?;
    let mut fds = fds.into_iter();
    match (event, fds.next()) {
        (Event::Ready(enforcement), Some(scratch)) => {
            let terminal = plan.command.as_ref().and_then(|command| command.terminal).and_then(|_| fds.next());
            let door = plan.command.is_none().then(|| fds.next()).flatten().map(Door::new);
            Ok(Started { jail, enforcement, scratch, terminal, door, listeners: fds.collect() })
        }
        (Event::Failed(error), _) => Err(error),
        (other, _) => Err(out_of_order(&other)),
    }
}

impl Jail {
    /// Kills everything inside. [`Jail::wait`] still has to be called.
    pub fn kill(&self) {
        // The keeper takes the end of this stream as the order to kill, and the caller's death gives the same.
        let _ = self.control.shutdown(Shutdown::Write);
    }

    /// Has the limits looked at now. Once this has given an exit, [`Jail::wait`] has none left.
    pub fn try_wait(&mut self) -> Option<Exit> {
        let _ = wire::send(&self.control, &(), &[]);
        match wire::receive(&self.control) {
            Ok((Event::Running, _)) => None,
            Ok((Event::Ended(exit), _)) => Some(exit),
            _ => Some(Exit { status: 128 + libc::SIGKILL, limit: None }),
        }
    }

    pub fn wait(self) -> Result<Exit, Error> {
        match wire::receive(&self.control).step(Primitive::Process, "hear from proofbox's helper")?.0 {
            Event::Ended(exit) => Ok(exit),
            Event::Failed(error) => Err(error),
            other => Err(out_of_order(&other)),
        }
    }
}

impl AsFd for Jail {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.control.as_fd()
    }
}

impl Drop for Jail {
    fn drop(&mut self) {
        self.kill();
        let _ = self.keeper.wait();
    }
}

fn out_of_order(event: &Event) -> Error {
    Error::new(Primitive::Process, "follow proofbox's helper", format!("it said {event:?} out of order"))
}
