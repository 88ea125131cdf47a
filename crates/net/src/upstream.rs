//! Opens the connection on the host's side, directly or through the machine's proxy.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};

use crate::proxy::Proxy;
use crate::tcp::{connect_to_any, resolve};
use crate::{Pin, Policy};

pub(crate) const UNREACHABLE: &str = "it cannot be reached";

/// The proxy that gets plain HTTP for this host as requests. Most proxies refuse a tunnel to port 80.
pub(crate) fn takes_requests<'a>(policy: &'a Policy, name: &str, port: u16) -> Option<&'a Proxy> {
    policy.proxy.as_ref().filter(|proxy| port == 80 && proxy.serves(name) && !policy.pinned.contains_key(name))
}

/// Connects to an allowed name, at an address that was checked. Unless `tunnelled`, a connection to the machine's proxy
/// ends at the proxy. The error is a message for the user.
pub(crate) fn connect(policy: &Policy, name: &str, port: u16, tunnelled: bool) -> Result<TcpStream, String> {
    let unreachable = |cause: io::Error| format!("{UNREACHABLE}: {cause}");
    let proxy = policy.proxy.as_ref().filter(|proxy| proxy.serves(name));
    if let Some(Pin(address, other)) = policy.pinned.get(name) {
        return connect_to_any(&[SocketAddr::new(*address, other.unwrap_or(port))]).map_err(unreachable);
    }
    if let Some(proxy) = proxy.filter(|_| policy.allows_address(name, Ipv4Addr::LOCALHOST.into())) {
        // Any address would do for this name, so there is nothing to look up.
        return proxy.open(name, port, tunnelled).map_err(unreachable);
    }
    let found = resolve(name, port);
    let mut checked = found.as_ref().cloned().unwrap_or_default();
    // A mirror that stands in for a registry also stands in for the hosts that the registry refers to.
    let shares_a_trusted_address = |address: &SocketAddr| {
        let mirrors = policy.trusted.iter().filter(|rule| policy.public && rule.port.unwrap_or(443) == port);
        !address.ip().is_loopback()
            && mirrors.filter_map(|rule| resolve(&rule.host, port).ok()).flatten().any(|at| at == *address)
    };
    checked.retain(|address| policy.allows_address(name, address.ip()) || shares_a_trusted_address(address));
    if checked.is_empty() && found.is_ok() {
        return Err("it has a private address, and the operator has not named it".into());
    }
    // Behind a proxy, outside names often do not resolve here at all.
    match proxy {
        Some(proxy) => proxy.open(name, port, tunnelled),
        None => found.and_then(|_| connect_to_any(&checked)),
    }
    .map_err(unreachable)
}
