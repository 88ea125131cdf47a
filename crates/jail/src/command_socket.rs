//! The caller's side of a jail that takes commands.

use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::error::Step;
use crate::wire::{self, Answer, SocketRequest};
use crate::{Command, Error, Primitive};

/// How long to wait for an answer. PID 1 may be copying a large folder, or a process inside may have stopped the
/// session that should answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub struct CommandSocket(Mutex<UnixStream>);

/// A running command. Dropping it kills the command and all that it started. Its descriptor becomes readable when
/// the command has ended.
#[derive(Debug)]
pub struct Child(UnixStream);

impl CommandSocket {
    pub(crate) fn new(socket: OwnedFd) -> Self {
        Self(Mutex::new(socket.into()))
    }

    fn request(
        &self,
        request: &SocketRequest,
        fds: &[BorrowedFd<'_>],
    ) -> Result<(Answer, Option<OwnedFd>, UnixStream), Error> {
        let (ours, theirs) = UnixStream::pair().step(Primitive::Process, "make a socket pair")?;
        let command_socket = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        wire::send(&command_socket, request, &[fds, &[theirs.as_fd()]].concat())
            .step(Primitive::Process, "reach the sandbox")?;
        drop((command_socket, theirs));
        let answer = ours.set_read_timeout(Some(ANSWER_TIMEOUT)).and_then(|()| wire::receive(&ours));
        match answer
            .and_then(|answer| ours.set_read_timeout(None).map(|()| answer))
            .step(Primitive::Process, "hear from the sandbox")?
        {
            (Answer::Failed(error), _) => Err(error),
            (answer, mut fds) => Ok((answer, fds.pop(), ours)),
        }
    }

    /// Also returns the master side of the command's terminal.
    pub fn spawn(&self, command: Command, stdio: [BorrowedFd<'_>; 3]) -> Result<(Child, Option<OwnedFd>), Error> {
        let (_, terminal, session) = self.request(&SocketRequest::Spawn(command), &stdio)?;
        Ok((Child(session), terminal))
    }

    /// A TCP socket in the jail's network, not yet connected.
    pub fn socket(&self, v6: bool) -> Result<OwnedFd, Error> {
        let (_, socket, _) = self.request(&SocketRequest::Socket { v6 }, &[])?;
        socket.ok_or_else(|| Error::new(Primitive::Network, "open a socket", "too many files are open"))
    }

    /// Whether any process runs beside PID 1.
    pub fn is_busy(&self) -> bool {
        matches!(self.request(&SocketRequest::Busy, &[]), Ok((Answer::Busy(true), ..)))
    }
}

impl Child {
    /// Kills the command and all that it started. [`Child::wait`] returns once they are gone.
    pub fn kill(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }

    /// The status as a shell reports it.
    pub fn wait(&self) -> i32 {
        match wire::receive(&self.0) {
            Ok((Answer::Ended(status), _)) => status,
            _ => 128 + libc::SIGKILL,
        }
    }
}

impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
