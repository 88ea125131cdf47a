//! The jail's network: loopback, and the sockets through which the caller can offer more.

use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{AddressFamily, SocketFlags, SocketType};

use crate::error::Step;
use crate::{Error, Listener, Plan, Primitive, sys};

pub(crate) fn set_up(plan: &Plan) -> Result<Vec<OwnedFd>, Error> {
    let socket = rustix::net::socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)
        .step(Primitive::Network, "open a socket")?;
    sys::raise_loopback(socket.as_fd()).step(Primitive::Network, "bring up loopback")?;
    for (alias, address) in plan.addresses.iter().enumerate() {
        sys::add_loopback_address(socket.as_fd(), alias, *address)
            .step(Primitive::Network, &format!("give loopback the address {address}"))?;
    }
    let open = |listener: &Listener| match *listener {
        Listener::Tcp(at) => {
            TcpListener::bind(at).map(OwnedFd::from).step(Primitive::Network, &format!("listen on {at}"))
        }
        Listener::Udp(at) => {
            UdpSocket::bind(at).map(OwnedFd::from).step(Primitive::Network, &format!("listen on {at}"))
        }
    };
    plan.listeners.iter().map(open).collect()
}
