//! One line of an allowlist.

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

pub(crate) const WEB_PORTS: [u16; 2] = [80, 443];

/// `[METHOD,... ]HOST[:PORT][/PATH]`. `*.example.com` stands for every name below it, and a `*` in the path for any
/// text. Without a port, 80 and 443 are meant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    pub host: String,
    pub port: Option<u16>,
    /// Empty means all methods.
    pub methods: Vec<String>,
    /// If the pattern has a query, the request's query must match too.
    pub path: Option<String>,
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || {
            format!(
                "{text:?} is not a host; write it like example.com, *.example.com, localhost:5432 or 'GET example.com/v1/*'"
            )
        };
        let (methods, place) = text.trim().rsplit_once(' ').unwrap_or(("", text.trim()));
        let methods: Vec<String> =
            methods.split([',', ' ']).filter(|method| !method.is_empty()).map(str::to_ascii_uppercase).collect();
        let schemes = [("https://", 443), ("http://", 80)];
        let (place, implied) = schemes
            .iter()
            .find_map(|(scheme, port)| Some((place.strip_prefix(scheme)?, Some(*port))))
            .unwrap_or((place, None));
        let (place, path) = place.split_at(place.find('/').unwrap_or(place.len()));
        let (host, port) = match place.rsplit_once(':') {
            Some((host, port)) => (host, Some(port.parse().ok().filter(|port| *port != 0).ok_or_else(wrong)?)),
            None => (place, implied),
        };
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        let label =
            |label: &str| !label.is_empty() && label.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c));
        let is_method = |method: &String| method.bytes().all(|c| c.is_ascii_uppercase() || c == b'-');
        let is_range = host.parse::<Ipv4Addr>().is_ok() && path.get(1..).is_some_and(|bits| bits.parse::<u8>().is_ok());
        if host.strip_prefix("*.").unwrap_or(&host).split('.').all(label) && methods.iter().all(is_method) && !is_range
        {
            Ok(Self { host, port, methods, path: (!path.is_empty()).then(|| path.to_owned()) })
        } else {
            Err(wrong())
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.methods.is_empty() {
            write!(out, "{} ", self.methods.join(","))?;
        }
        out.write_str(&self.host)?;
        self.port.map(|port| write!(out, ":{port}")).transpose()?;
        out.write_str(self.path.as_deref().unwrap_or_default())
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.to_string()
    }
}

impl Rule {
    /// The shortest rule that reaches this port.
    pub fn to(host: &str, port: Option<u16>) -> Self {
        Self { host: host.to_owned(), port: port.filter(|port| !WEB_PORTS.contains(port)), ..Self::default() }
    }

    fn covers(&self, name: &str) -> bool {
        self.host.strip_prefix('*').map_or(self.host == name, |suffix| name.ends_with(suffix))
    }

    pub(crate) fn ports(&self) -> Vec<u16> {
        self.port.map_or(WEB_PORTS.to_vec(), |port| vec![port])
    }

    /// With no port: whether the rule reaches any port of the name.
    pub(crate) fn reaches(&self, name: &str, port: Option<u16>) -> bool {
        self.covers(name) && port.is_none_or(|port| self.ports().contains(&port))
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        (self.covers(&other.host) || other.covers(&self.host))
            && self.ports().iter().any(|port| other.ports().contains(port))
    }

    /// Whether this allows all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        let ports = other.ports().into_iter().all(|port| self.reaches(&other.host, Some(port)));
        self == other || (ports && !self.is_about_requests())
    }

    pub fn is_about_requests(&self) -> bool {
        !self.methods.is_empty() || self.path.is_some()
    }

    /// `target` is the path with its query.
    pub(crate) fn matches(&self, name: &str, port: u16, method: &str, target: &str) -> bool {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let fits = |pattern: &String| {
            let (of_path, of_query) = pattern.split_once('?').unwrap_or((pattern, "*"));
            !may_traverse_up(&decoded(&decoded(path)))
                && glob(&decoded(of_path), &decoded(path))
                && glob(&decoded(of_query), &decoded(query))
        };
        self.reaches(name, Some(port))
            && (self.methods.is_empty() || self.methods.iter().any(|allowed| allowed == method))
            && self.path.as_ref().is_none_or(fits)
    }

    /// The address, if programs reach this host without a lookup.
    pub(crate) fn literal(&self) -> Option<Ipv4Addr> {
        if self.host == "localhost" { Some(Ipv4Addr::LOCALHOST) } else { self.host.parse().ok() }
    }
}

/// Whether the path may contain `..`. Servers differ in how they parse that, so every spelling counts.
fn may_traverse_up(path: &str) -> bool {
    path.split(['/', '\\']).any(|part| part.split([';', '?', '#', '\0']).next().is_some_and(|part| part.trim() == ".."))
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let rest = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    rest.and_then(|rest| middle.split('*').try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_read_back_and_mistakes_are_refused() {
        for text in ["a.test", "*.a.test:8443", "GET,HEAD a.test/v1/*", "POST 10.0.0.1:81/x?y=*"] {
            assert_eq!(text.parse::<Rule>().unwrap().to_string(), text);
        }
        assert_eq!("get https://A.test/x".parse::<Rule>().unwrap().to_string(), "GET a.test:443/x");
        for text in ["", "*", "a.test:0", "a.test b.test", "ftp://a.test", "me@a.test", "10.0.0.0/8"] {
            assert!(text.parse::<Rule>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_path_cannot_be_left_by_any_spelling() {
        let rule: Rule = "GET a.test/repos/me/*/issues*".parse().unwrap();
        let get = |target| rule.matches("a.test", 443, "GET", target);
        assert!(
            get("/repos/me/x/issues")
                && get("/repos/%6de/x/issues/1?a=..")
                && !rule.matches("a.test", 443, "POST", "/repos/me/x/issues")
        );
        for target in [
            "/repos/you/x/issues",
            "/repos/me/x?/issues",
            "/repos/me/../you/issues",
            "/repos/me/%2e%2E/issues",
            "/repos/me/..;/issues",
            "/repos/me/x%5c..%5c/issues",
            "/repos/me/%252e%252e/issues",
        ] {
            assert!(!get(target), "{target}");
        }
        let rule: Rule = "a.test/*?mode=read".parse().unwrap();
        assert_eq!(
            ["/x?mode=read", "/x?mode=write&z=%3Fmode%3Dread"].map(|target| rule.matches("a.test", 443, "GET", target)),
            [true, false]
        );
    }
}
