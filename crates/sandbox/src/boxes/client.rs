//! Starts a box's supervisor, and talks to it.

use std::fs::{self, File};
use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

use super::wire::{self, Note, Reply, Request};
use super::{Forward, Launch, Status};
use crate::execute::TICK;
use crate::{Caller, Context, Error, Exec, Input, Outcome, Stream, helper_command};

/// How long a box may take to stop.
const TIMEOUT: Duration = Duration::from_secs(120);
/// A marker file in a box's folder, present while a process reserves the box for its own command.
const HELD: &str = "held";
/// A lock file, held by the process that a box was made for.
const LEASE: &str = "lease";

pub struct Client {
    folder: PathBuf,
}

/// A command that a box has accepted.
pub struct Accepted(UnixStream);

fn lost() -> Error {
    Error::new("the box stopped under the command", "run it again; the box's files are kept")
}

impl Client {
    /// `folder` is the box's folder in the box store.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Sends a request. `None` if the box is neither running nor starting.
    fn ask(&self, request: &Request) -> Result<Option<(Reply, UnixStream)>, Error> {
        let began = Instant::now();
        loop {
            let answer = wire::at_socket(&self.folder, UnixStream::connect).and_then(|socket| {
                wire::send(&socket, request).and_then(|()| wire::receive(&socket)).map(|reply| (reply, socket))
            });
            match answer {
                Ok((Reply::Failed(error), _)) => return Err(error),
                Ok((Reply::Stopped, _)) => {}
                Ok(answer) => return Ok(Some(answer)),
                Err(_) => {}
            }
            if wire::claim(&self.folder).doing("take a lock")?.is_some() {
                return Ok(None);
            } else if self.folder.join(HELD).exists() {
                return Err(Error::new("a `proofbox run` is working in this box", "wait for it to end"));
            } else if began.elapsed() > TIMEOUT {
                return Err(Error::new(
                    "the box neither answers nor stops",
                    "end its process, which is named proofbox-box",
                ));
            }
            thread::sleep(Duration::from_millis(2));
        }
    }

    fn ask_status(&self, request: &Request) -> Result<Option<Status>, Error> {
        Ok(self
            .ask(request)?
            .and_then(|(reply, _)| if let Reply::Status(status) = reply { Some(status) } else { None }))
    }

    /// `None` if the box is not running.
    pub fn status(&self) -> Result<Option<Status>, Error> {
        if self.is_held() { Ok(Some(Status { forwards: Vec::new() })) } else { self.ask_status(&Request::Status) }
    }

    /// Whether a process has reserved the box for its own command.
    pub fn is_held(&self) -> bool {
        self.folder.join(HELD).exists() && wire::claim(&self.folder).is_ok_and(|claim| claim.is_none())
    }

    /// Reserves a stopped box: no supervisor can start while the returned file is open.
    pub fn hold(&self) -> Result<File, Error> {
        let claim = wire::claim(&self.folder)
            .doing("take a lock")?
            .ok_or_else(|| Error::new("the box is in use", "try again"))?;
        fs::write(self.folder.join(HELD), "").doing("take a lock").map(|()| claim)
    }

    /// The box runs while the returned file is open, and stops soon after it is closed.
    pub fn lease(&self) -> Result<File, Error> {
        File::create(self.folder.join(LEASE)).and_then(|file| file.lock().map(|()| file)).doing("take a lock")
    }

    /// `None` if the box never had a lease.
    pub fn is_leased(&self) -> Option<bool> {
        File::open(self.folder.join(LEASE)).ok().map(|file| file.try_lock_shared().is_err())
    }

    /// The box must not be running.
    pub fn start(&self, launch: &Launch) -> Result<(), Error> {
        let _ = fs::remove_file(self.folder.join(HELD));
        let mut supervisor = helper_command::command(helper_command::BOX_SUPERVISOR);
        let mut child = supervisor
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .doing("start the box")?;
        let streams = child.stdin.take().zip(child.stdout.take()).ok_or_else(|| io::Error::other("it has no streams"));
        let refusal = streams.and_then(|(to, from)| {
            wire::send(to, &(&self.folder, launch)).and_then(|()| wire::receive::<Option<Error>>(from))
        });
        let _ = thread::Builder::new().spawn(move || child.wait());
        refusal.doing("start the box")?.map_or(Ok(()), Err)
    }

    pub fn stop(&self) -> Result<(), Error> {
        self.ask(&Request::Stop).map(drop)
    }

    /// Saves the box's top layer, and returns whether the box is still running.
    pub fn settle(&self, stop_if_quiet: bool) -> Result<bool, Error> {
        Ok(self.ask(&Request::Settle { stop_if_quiet })?.is_some())
    }

    /// `None` if the box is not running.
    pub fn forward(&self, forward: Forward) -> Result<Option<Status>, Error> {
        self.ask_status(&Request::Forward(forward))
    }

    pub fn unforward(&self, port: u16) -> Result<(), Error> {
        self.ask(&Request::Unforward(port)).map(drop)
    }

    /// The output of detached commands, and of processes that outlived their command.
    pub fn log(&self) -> Vec<u8> {
        fs::read(self.folder.join(wire::LOG)).unwrap_or_default()
    }

    /// `None` if the box is not running.
    pub fn exec(&self, exec: &Exec, detach: bool) -> Result<Option<Accepted>, Error> {
        Ok(self.ask(&Request::Exec { exec: Box::new(exec.clone()), detach })?.map(|(_, socket)| Accepted(socket)))
    }

    /// `None` if the box is not running.
    pub fn handle(&self, request: &serde_json::Value) -> Result<Option<Accepted>, Error> {
        Ok(self.ask(&Request::Attend(request.clone()))?.map(|(_, socket)| Accepted(socket)))
    }
}

impl Accepted {
    /// Waits for the request handler's answer. `None` if the caller has left.
    pub fn answer(self, has_left: &dyn Fn() -> bool) -> Result<Option<serde_json::Value>, Error> {
        while !poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&TICK)).is_ok_and(|ready| ready > 0) {
            if has_left() {
                return Ok(None);
            }
        }
        match wire::receive(&self.0).map_err(|_| lost())? {
            Reply::Attended(answer) => Ok(Some(answer)),
            Reply::Failed(error) => Err(error),
            _ => Err(lost()),
        }
    }

    /// For a detached command: its status if it has ended at once, and otherwise 0.
    pub fn detached(self) -> Result<i32, Error> {
        match wire::receive(&self.0).map_err(|_| lost())? {
            Reply::Ended(outcome) => Ok(outcome.status),
            Reply::Failed(error) => Err(error),
            _ => Err(lost()),
        }
    }

    pub fn follow(self, caller: &mut dyn Caller) -> Result<Outcome, Error> {
        let (socket, given) = (&self.0, caller.input());
        let to = socket.try_clone().doing("use a socket")?;
        let feed = move || {
            let sent = given.into_iter().try_for_each(|input| match input {
                Input::Bytes(bytes) => wire::send_frame(&to, wire::DATA, &bytes),
                Input::Resize(size) => wire::send(&to, &Note::Resize(size)),
            });
            sent.and_then(|()| wire::send(&to, &Note::EndOfInput))
        };
        thread::Builder::new().spawn(feed).doing("start a thread")?;
        loop {
            if caller.has_left() {
                return Ok(Outcome { status: 137, ..Outcome::default() });
            } else if !poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(&TICK)).is_ok_and(|ready| ready > 0) {
                continue;
            }
            let written = match wire::receive_frame(socket).map_err(|_| lost())? {
                (wire::DATA, bytes) => caller.output(Stream::Out, &bytes),
                (wire::ERRORS, bytes) => caller.output(Stream::Err, &bytes),
                (_, message) => {
                    return match serde_json::from_slice(&message).map_err(|_| lost())? {
                        Reply::Ended(outcome) => Ok(*outcome),
                        Reply::Failed(error) => Err(error),
                        _ => Err(lost()),
                    };
                }
            };
            if written.is_err() {
                // The status of a process killed by SIGPIPE.
                return Ok(Outcome { status: 141, ..Outcome::default() });
            }
        }
    }
}

/// Disconnects, which makes the supervisor kill the command.
impl Drop for Accepted {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}
