//! Typed messages, with descriptors attached, between a jail's processes.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Command, Enforcement, Error, Exit};

/// The kernel's own limit for one message.
const MAX_DESCRIPTORS: usize = 253;

/// Travels from `init` to the keeper, and from the keeper to the caller.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Event {
    /// Carries the jail's `/proc` (to the keeper only), the scratch folder, the terminal or the command socket if any,
    /// the listeners, and last the inotify instance if there are watch descriptors.
    Ready(Enforcement, Option<Vec<Option<i32>>>),
    Failed(Error),
    Ended(Exit),
    /// The keeper's answer when the caller asks, and no limit has been reached.
    Running,
}

/// A request on the command socket. It carries another socket for the answers.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum SocketRequest {
    /// Also carries the standard streams.
    Spawn(Command),
    Socket {
        v6: bool,
    },
    Busy,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Answer {
    /// Carries the terminal or the socket that was asked for.
    Done,
    Busy(bool),
    Ended(i32),
    Failed(Error),
}

pub(crate) fn send<T: Serialize>(socket: &UnixStream, message: &T, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    let frame = [&length.to_le_bytes()[..], &body].concat();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(fds)) {
        return Err(io::Error::other("too many descriptors"));
    }
    let mut sent =
        retry_on_intr(|| rustix::net::sendmsg(socket, &[IoSlice::new(&frame)], &mut control, SendFlags::NOSIGNAL))?;
    while sent < frame.len() {
        sent += retry_on_intr(|| rustix::net::send(socket, &frame[sent..], SendFlags::NOSIGNAL))?;
    }
    Ok(())
}

/// Fails with `UnexpectedEof` when the other side is gone.
pub(crate) fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; 4];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let got = retry_on_intr(|| {
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    let mut fds = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            fds.extend(rights);
        }
    }
    socket.read_exact(&mut length[got.bytes..])?;
    let mut body = vec![0; u32::from_le_bytes(length) as usize];
    socket.read_exact(&mut body)?;
    Ok((postcard::from_bytes(&body).map_err(io::Error::other)?, fds))
}
