//! The jail's network: loopback, and the sockets through which the caller can offer more.

use std::io;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, ipproto, socket_with};

use crate::error::Step;
use crate::{Error, Listener, Plan, Primitive, sys};

pub(crate) fn raise_loopback() -> Result<(), Error> {
    let socket = socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)
        .step(Primitive::Network, "open a socket")?;
    sys::raise_loopback(socket.as_fd()).step(Primitive::Network, "bring up loopback")
}

pub(crate) fn listen(plan: &Plan) -> Result<Vec<OwnedFd>, Error> {
    if plan.every_address_is_local {
        route_all_to_loopback().step(Primitive::Network, "add a route")?;
    }
    let open = |listener: &Listener| match *listener {
        Listener::Tcp(at) => {
            TcpListener::bind(at).map(OwnedFd::from).step(Primitive::Network, &format!("listen on {at}"))
        }
        Listener::Udp(at) => {
            UdpSocket::bind(at).map(OwnedFd::from).step(Primitive::Network, &format!("listen on {at}"))
        }
        Listener::Refusals => refusals().step(Primitive::Network, "watch for refused connections"),
    };
    plan.listeners.iter().map(open).collect()
}

fn refusals() -> io::Result<OwnedFd> {
    let socket = socket_with(AddressFamily::INET, SocketType::RAW, SocketFlags::CLOEXEC, Some(ipproto::TCP))?;
    sys::keep_only_refusals(socket.as_fd())?;
    Ok(socket)
}

/// `ip route add local default dev lo src 127.0.0.1`, as rtnetlink(7) spells it.
fn route_all_to_loopback() -> io::Result<()> {
    const LOOPBACK_INDEX: u32 = 1;
    let attribute = |kind: u16, value: [u8; 4]| [&8u16.to_ne_bytes()[..], &kind.to_ne_bytes(), &value].concat();
    let route =
        [
            &[
                libc::AF_INET as u8,
                0,
                0,
                0,
                libc::RT_TABLE_MAIN,
                libc::RTPROT_BOOT,
                libc::RT_SCOPE_HOST,
                libc::RTN_LOCAL,
            ][..],
            &[0; 4],
            &attribute(libc::RTA_OIF, LOOPBACK_INDEX.to_ne_bytes()),
            &attribute(libc::RTA_PREFSRC, [127, 0, 0, 1]),
        ]
        .concat();
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;
    let length = (16 + route.len() as u32).to_ne_bytes();
    let message = [&length[..], &libc::RTM_NEWROUTE.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &route].concat();

    let socket = socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    rustix::net::send(&socket, &message, SendFlags::empty())?;
    let mut answer = [0; 256];
    rustix::net::recv(&socket, &mut answer, RecvFlags::empty())?;
    match i32::from_ne_bytes([answer[16], answer[17], answer[18], answer[19]]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
