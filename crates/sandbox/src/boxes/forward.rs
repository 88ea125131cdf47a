//! Forwards a port on this machine's loopback to a port of a box.

use std::io::{self, PipeWriter, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};

use super::Forward;
use crate::{Connection, Error};

/// Dropping it closes the port.
pub struct Listener {
    pub forward: Forward,
    _stop: PipeWriter,
}

impl Listener {
    /// Host port 0 means any free port. Each connection is passed to `accepted` on its own thread.
    pub fn open(wanted: Forward, accepted: impl Fn(TcpStream) + Clone + Send + 'static) -> Result<Self, Error> {
        let open = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted.host_port))?;
            let (forward, (stopped, stop)) =
                (Forward { host_port: listener.local_addr()?.port(), ..wanted }, io::pipe()?);
            thread::Builder::new().spawn(move || {
                loop {
                    let mut waiting = [PollFd::new(&stopped, PollFlags::IN), PollFd::new(&listener, PollFlags::IN)];
                    let _ = poll(&mut waiting, None);
                    if !waiting[0].revents().is_empty() {
                        return;
                    }
                    if let (Ok((outside, _)), accepted) = (listener.accept(), accepted.clone()) {
                        let _ = thread::Builder::new().spawn(move || accepted(outside));
                    }
                }
            })?;
            Ok::<_, io::Error>(Self { forward, _stop: stop })
        };
        open().map_err(|cause| {
            Error::new(
                format!("cannot listen on port {} of this machine: {cause}", wanted.host_port),
                "name another, or 0 for any",
            )
        })
    }
}

pub fn relay(outside: &TcpStream, Connection { mut from, mut to }: Connection) {
    let _ = outside.set_nodelay(true);
    thread::scope(|scope| {
        scope.spawn(move || {
            copy(outside, &mut to);
            let _ = rustix::net::shutdown(&to, rustix::net::Shutdown::Write);
        });
        copy(&mut from, outside);
        let _ = outside.shutdown(Shutdown::Both);
    });
}

/// `io::copy` would splice, and keep a pipe locked against its reader while it waits for the socket.
fn copy(mut from: impl Read, mut to: impl Write) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && to.write_all(&buffer[..length]).is_ok()
    {}
}
