//! Opens the connection on the host's side, directly or through the machine's proxy.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use base64::Engine;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::{Pin, Policy, Url};

pub(crate) const UNREACHABLE: &str = "it cannot be reached";
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proxy {
    url: Url,
    /// Names, and what is below them, that are reached directly.
    except: Vec<String>,
}

impl Proxy {
    /// The proxy that the usual variables name.
    pub fn from_environment() -> Option<Self> {
        let first =
            |names: &[&str]| names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty());
        let url =
            Url::parse(&first(&["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"])?)?;
        let except = first(&["no_proxy", "NO_PROXY"]).unwrap_or_default().to_ascii_lowercase();
        let except =
            except.split(',').map(|name| name.trim().trim_start_matches("*.").trim_start_matches('.').to_owned());
        Some(Self { url, except: except.filter(|name| !name.is_empty()).collect() })
    }

    fn serves(&self, name: &str) -> bool {
        let excepted = |except: &String| except == "*" || name == except || name.ends_with(&format!(".{except}"));
        name != "localhost" && !name.starts_with("127.") && !self.except.iter().any(excepted)
    }

    /// The value of `Proxy-Authorization`.
    pub(crate) fn login(&self) -> Option<String> {
        let credentials = Vec::from_iter(percent_decode_str(self.url.credentials.as_deref()?));
        Some(format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(credentials)))
    }

    fn open(&self, name: &str, port: u16, tunnelled: bool) -> io::Result<TcpStream> {
        let mut stream = connect_to_any(&resolve(&self.url.host, self.url.port)?)?;
        if !tunnelled {
            return Ok(stream);
        }
        let login = self.login().map(|login| format!("Proxy-Authorization: {login}\r\n")).unwrap_or_default();
        stream.write_all(format!("CONNECT {name}:{port} HTTP/1.1\r\nHost: {name}:{port}\r\n{login}\r\n").as_bytes())?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        // Byte by byte, because what follows the head belongs to the tunnel.
        let (mut head, mut byte) = (Vec::new(), [0]);
        while !head.ends_with(b"\r\n\r\n") && head.len() < 16_384 {
            stream.read_exact(&mut byte)?;
            head.extend(byte);
        }
        let head = String::from_utf8_lossy(&head);
        if !head.split(' ').nth(1).is_some_and(|status| status.starts_with('2')) {
            return Err(io::Error::other(format!("the proxy answered {}", head.lines().next().unwrap_or_default())));
        }
        stream.set_read_timeout(None)?;
        Ok(stream)
    }
}

fn resolve(name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    Ok((name, port).to_socket_addrs()?.collect())
}

fn connect_to_any(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut last = io::Error::other("it has no address");
    for address in addresses {
        match TcpStream::connect_timeout(address, TIMEOUT) {
            Ok(stream) => return Ok(stream),
            Err(cause) => last = cause,
        }
    }
    Err(last)
}

/// The proxy that takes plain HTTP for this place as requests. Most refuse a tunnel to port 80.
pub(crate) fn takes_requests<'a>(policy: &'a Policy, name: &str, port: u16) -> Option<&'a Proxy> {
    policy.proxy.as_ref().filter(|proxy| port == 80 && proxy.serves(name) && !policy.pinned.contains_key(name))
}

/// Connects to an allowed name, at an address that was checked. Unless `tunnelled`, a connection to the machine's
/// proxy ends there. The error is for people.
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
