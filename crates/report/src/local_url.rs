//! The only URLs that services and probes may name.

/// A URL of the sandbox's own loopback.
#[derive(Debug, PartialEq, Eq)]
pub struct LocalUrl<'a> {
    pub authority: &'a str,
    pub port: u16,
    /// Includes the query. May be empty.
    pub path: &'a str,
}

impl<'a> LocalUrl<'a> {
    pub fn parse(url: &'a str) -> Result<Self, String> {
        let parse = || {
            let rest = url.trim().strip_prefix("http://")?.split('#').next()?;
            let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
            let (host, port) =
                authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((authority, "80"));
            let is_local =
                ["localhost", "127.0.0.1", "[::1]", "0.0.0.0"].contains(&host) || host.ends_with(".localhost");
            is_local.then_some(Self { authority, port: port.parse().ok()?, path })
        };
        parse().ok_or_else(|| format!("{url:?} is no URL like http://localhost:8000/; for others, `run` curl"))
    }
}
