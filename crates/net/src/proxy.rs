//! The machine's HTTP proxy.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use base64::Engine;
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::Url;
use crate::tcp::{TIMEOUT, connect_to_any, resolve};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proxy {
    pub(crate) url: Url,
    /// What is reached directly: names with their subdomains, addresses and ranges of them.
    pub(crate) except: Vec<String>,
}

impl Proxy {
    /// The first that is set counts.
    pub const URL_VARIABLES: [&str; 6] =
        ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
    pub const EXCEPTION_VARIABLES: [&str; 2] = ["no_proxy", "NO_PROXY"];

    /// The proxy that the usual variables name.
    pub fn from_environment() -> Option<Self> {
        let first =
            |names: &[&str]| names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty());
        let url = Url::parse(&first(&Self::URL_VARIABLES)?)?;
        let except = first(&Self::EXCEPTION_VARIABLES).unwrap_or_default().to_ascii_lowercase();
        let except =
            except.split(',').map(|name| name.trim().trim_start_matches("*.").trim_start_matches('.').to_owned());
        Some(Self { url, except: except.filter(|name| !name.is_empty()).collect() })
    }

    pub(crate) fn serves(&self, name: &str) -> bool {
        // The matcher's `*` covers only names.
        let except = self.except.iter().map(|entry| if entry == "*" { "*,0.0.0.0/0,::/0" } else { entry });
        let matcher = Matcher::builder().http("proxy").no(except.collect::<Vec<_>>().join(",")).build();
        let is_excepted = format!("http://{name}").parse().is_ok_and(|uri| matcher.intercept(&uri).is_none());
        !crate::url::is_loopback(name) && !is_excepted
    }

    /// The value of `Proxy-Authorization`.
    pub(crate) fn login(&self) -> Option<String> {
        let credentials = Vec::from_iter(percent_decode_str(self.url.credentials.as_deref()?));
        Some(format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(credentials)))
    }

    pub(crate) fn open(&self, name: &str, port: u16, tunnelled: bool) -> io::Result<TcpStream> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_cover_subdomains_and_ranges_of_addresses() {
        let served = |except: &[&str]| {
            let except = except.iter().map(ToString::to_string).collect();
            let proxy = Proxy { url: Url::parse("http://proxy.test:3128").unwrap(), except };
            ["a.test", "b.a.test", "ba.test", "192.0.2.7", "localhost"].map(|name| proxy.serves(name))
        };
        assert_eq!(served(&[]), [true, true, true, true, false]);
        assert_eq!(served(&["a.test", "192.0.2.0/24"]), [false, false, true, false, false]);
        assert_eq!(served(&["*"]), [false; 5]);
    }
}
