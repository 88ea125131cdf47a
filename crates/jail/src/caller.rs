//! The part of a jail that runs in the calling process.

use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, WaitOptions, waitpid};

use crate::cores::Cores;
use crate::error::Step;
use crate::wire::{self, Event};
use crate::{CommandSocket, Enforcement, Error, Exit, Op, Plan, Primitive, Watch, keeper, scope, sys};

const HELPER_NAME: &str = "proofbox-jail";

/// Call this first in `main`. It does not return if [`Keeper::spawn`] started this process.
pub fn enter_if_helper() {
    sys::keep_children_for_reaping();
    if std::env::args_os().next().is_some_and(|name| name == HELPER_NAME) {
        keeper::main(Vec::new, Cores::default());
    }
}

/// A helper process that makes namespaces, and waits for a plan.
#[derive(Debug)]
pub struct Keeper {
    control: UnixStream,
    pid: Pid,
    is_forked: bool,
    has_reported: bool,
}

/// A running jail. Dropping it kills everything inside. Its descriptor becomes readable when the jail has ended.
#[derive(Debug)]
pub struct Jail(Keeper);

#[derive(Debug)]
pub struct Started {
    pub jail: Jail,
    pub enforcement: Enforcement,
    /// The jail's memory-backed folders. They outlive the jail while this is open.
    pub scratch: OwnedFd,
    /// The master side of the plan's terminal.
    pub terminal: Option<OwnedFd>,
    /// Present if the plan has no command.
    pub command_socket: Option<CommandSocket>,
    /// In the order of [`Plan::listeners`].
    pub listeners: Vec<OwnedFd>,
    /// Present if the plan names folders to watch, and the kernel allows it.
    pub watch: Option<Watch>,
}

impl Keeper {
    pub fn spawn() -> Result<Self, Error> {
        scope::enter();
        let (control, theirs) = UnixStream::pair().step(Primitive::Process, "make a socket pair")?;
        let keeper = Command::new("/proc/self/exe")
            .arg0(HELPER_NAME)
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .step(Primitive::Proc, "start proofbox's helper through /proc/self/exe")?;
        Ok(Self { control, pid: Pid::from_child(&keeper), is_forked: false, has_reported: false })
    }

    /// The quickest start, for a process that wants one jail and then ends. Call it before reading anything that the
    /// jail must not have. While the caller makes its plan, the jail carries out the operations from `early_ops`, which
    /// runs there without an environment. The plan's own operations follow.
    pub fn fork(early_ops: fn() -> Vec<Op>) -> Option<Self> {
        scope::enter();
        let ((control, theirs), cores) = (UnixStream::pair().ok()?, Cores::of_caller());
        let Some(pid) = sys::fork_if_alone().ok()? else {
            let nothing = std::fs::File::options().write(true).open("/dev/null");
            let connected = nothing.and_then(|nothing| {
                rustix::stdio::dup2_stdin(&theirs)?;
                rustix::stdio::dup2_stdout(&nothing)?;
                Ok(rustix::stdio::dup2_stderr(&nothing)?)
            });
            if connected.is_err() {
                sys::exit(1);
            }
            sys::wipe_args_and_env(HELPER_NAME);
            keeper::main(early_ops, cores)
        };
        cores.move_off_caller_core(pid);
        Some(Self { control, pid, is_forked: true, has_reported: false })
    }

    /// Builds the jail and starts its command on the given standard input, output and error.
    pub fn start(self, plan: &Plan, stdio: [BorrowedFd<'_>; 3]) -> Result<Started, Error> {
        wire::send(&self.control, plan, &stdio).step(Primitive::Process, "send the plan to proofbox's helper")?;
        let (event, fds) = wire::receive(&self.control).step(Primitive::Process, "hear from proofbox's helper")?;
        let mut fds = fds.into_iter();
        match (event, fds.next()) {
            (Event::Ready(enforcement, descriptors), Some(scratch)) => {
                let watch = descriptors.and_then(|descriptors| Some(Watch { events: fds.next_back()?, descriptors }));
                let terminal = plan.command.as_ref().and_then(|command| command.terminal).and_then(|_| fds.next());
                let command_socket = plan.command.is_none().then(|| fds.next()).flatten().map(CommandSocket::new);
                Ok(Started {
                    jail: Jail(self),
                    enforcement,
                    scratch,
                    terminal,
                    command_socket,
                    listeners: fds.collect(),
                    watch,
                })
            }
            (Event::Failed(error), _) => Err(error),
            (other, _) => Err(out_of_order(&other)),
        }
    }

    /// The keeper kills the jail when this stream ends, which also happens when the caller dies.
    fn hang_up(&self) {
        let _ = self.control.shutdown(Shutdown::Write);
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.hang_up();
        // Unmounting takes as long as everything else together, so a process that is about to exit does not wait for
        // it.
        if !(self.is_forked && self.has_reported) {
            let _ = rustix::io::retry_on_intr(|| waitpid(Some(self.pid), WaitOptions::empty()));
        }
    }
}

impl Jail {
    /// Kills everything inside. [`Jail::wait`] still has to be called.
    pub fn kill(&self) {
        self.0.hang_up();
    }

    /// Checks the limits now. Once this has returned an exit, [`Jail::wait`] cannot return it again.
    pub fn try_wait(&mut self) -> Option<Exit> {
        let _ = wire::send(&self.0.control, &(), &[]);
        match wire::receive(&self.0.control) {
            Ok((Event::Running, _)) => None,
            Ok((Event::Ended(exit), _)) => Some(exit),
            _ => Some(Exit { status: 128 + libc::SIGKILL, limit: None }),
        }
    }

    pub fn wait(mut self) -> Result<Exit, Error> {
        let (event, _) = wire::receive(&self.0.control).step(Primitive::Process, "hear from proofbox's helper")?;
        self.0.has_reported = true;
        match event {
            Event::Ended(exit) => Ok(exit),
            Event::Failed(error) => Err(error),
            other => Err(out_of_order(&other)),
        }
    }
}

impl AsFd for Jail {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.control.as_fd()
    }
}

fn out_of_order(event: &Event) -> Error {
    Error::new(Primitive::Process, "follow proofbox's helper", format!("it said {event:?} out of order"))
}
