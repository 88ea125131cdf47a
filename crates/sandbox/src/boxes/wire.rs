//! The protocol between a client and a supervisor: one request per connection, in frames of a kind, a length and the
//! bytes. Messages are JSON, so that a box that keeps running through an upgrade can still be reached.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Exec, Outcome, Size};

pub(super) const MESSAGE: u8 = 0;
/// Standard input towards the box, and standard output from it.
pub(super) const DATA: u8 = 1;
pub(super) const ERRORS: u8 = 2;
pub(super) const LOG: &str = "log";

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// With `detach`, the answer comes at once, and the output goes to the log.
    Exec {
        exec: Box<Exec>,
        detach: bool,
    },
    /// For the box's [`super::RequestHandler`].
    Attend(serde_json::Value),
    Forward(Forward),
    Unforward(u16),
    Status,
    /// Saves the top layer. With `stop_if_quiet`, stops the box if nothing runs in it.
    Settle {
        stop_if_quiet: bool,
    },
    Stop,
}

/// A message from a client while its command runs.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Note {
    Resize(Size),
    EndOfInput,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    /// The request has reached a box that is not about to stop.
    Accepted,
    Ended(Box<Outcome>),
    Status(Status),
    Attended(serde_json::Value),
    Stopped,
    Failed(Error),
}

/// A port of the box, and the port of this machine's loopback that leads to it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Forward {
    pub port: u16,
    pub host_port: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub forwards: Vec<Forward>,
}

pub(super) fn send_frame(mut to: impl Write, kind: u8, bytes: &[u8]) -> io::Result<()> {
    let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
    to.write_all(&[&[kind][..], &length.to_le_bytes(), bytes].concat())
}

pub(super) fn send(to: impl Write, message: &impl Serialize) -> io::Result<()> {
    send_frame(to, MESSAGE, &serde_json::to_vec(message)?)
}

pub(super) fn receive_frame(mut from: impl Read) -> io::Result<(u8, Vec<u8>)> {
    let mut head = [0; 5];
    from.read_exact(&mut head)?;
    let mut bytes = vec![0; u32::from_le_bytes([head[1], head[2], head[3], head[4]]) as usize];
    from.read_exact(&mut bytes).map(|()| (head[0], bytes))
}

pub(super) fn receive<T: DeserializeOwned>(from: impl Read) -> io::Result<T> {
    Ok(serde_json::from_slice(&receive_frame(from)?.1)?)
}

/// Calls `with` on a short path to the box's socket, because socket paths are limited to about a hundred bytes.
pub(super) fn at_socket<T>(folder: &Path, with: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let open = File::open(folder)?;
    let short = cfg!(target_os = "linux").then(|| PathBuf::from(format!("/proc/self/fd/{}", open.as_raw_fd())));
    with(short.as_deref().unwrap_or(folder).join("socket"))
}

/// Tries to take the lock that the user of the box's top layer must hold.
pub(super) fn claim(folder: &Path) -> io::Result<Option<File>> {
    let file = File::create(folder.join("running"))?;
    Ok(file.try_lock().is_ok().then_some(file))
}
