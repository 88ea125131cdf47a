//! Decides which names may be resolved, and which addresses may be connected to. Nothing here sends anything.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};
use std::str::FromStr;

use crate::Proxy;

const WEB_PORTS: [u16; 2] = [80, 443];

/// `HOST[:PORT]`, where `*.example.com` stands for every name below it. Without a port, 80 and 443 are meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub host: String,
    pub port: Option<u16>,
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("{text:?} is not a host; write it like example.com, *.example.com or localhost:5432");
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) => (host, Some(port.parse().ok().filter(|port| *port != 0).ok_or_else(wrong)?)),
            None => (text, None),
        };
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        let label =
            |label: &str| !label.is_empty() && label.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c));
        if host.strip_prefix("*.").unwrap_or(&host).split('.').all(label) {
            Ok(Self { host, port })
        } else {
            Err(wrong())
        }
    }
}

impl Rule {
    fn covers(&self, name: &str) -> bool {
        self.host.strip_prefix('*').map_or(self.host == name, |suffix| name.ends_with(suffix))
    }

    fn ports(&self) -> Vec<u16> {
        self.port.map_or(WEB_PORTS.to_vec(), |port| vec![port])
    }

    /// The address, if programs reach this host without a lookup.
    fn literal(&self) -> Option<Ipv4Addr> {
        if self.host == "localhost" { Some(Ipv4Addr::LOCALHOST) } else { self.host.parse().ok() }
    }
}

/// The default allows nothing.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Hosts that the operator named. Only these may have private addresses, unless a wildcard names them.
    pub trusted: Vec<Rule>,
    /// Every public host, on the web's ports.
    pub public: bool,
    /// A repository's own list, which can only narrow the above.
    pub only: Option<Vec<Rule>>,
    pub proxy: Option<Proxy>,
}

impl Policy {
    pub fn allows_nothing(&self) -> bool {
        (self.trusted.is_empty() && !self.public) || self.only.as_ref().is_some_and(Vec::is_empty)
    }

    /// With no port: whether any port of the name is allowed, and so whether it may be looked up.
    pub fn allows(&self, name: &str, port: Option<u16>) -> bool {
        let listed = |rules: &[Rule]| {
            rules.iter().any(|rule| rule.covers(name) && port.is_none_or(|port| rule.ports().contains(&port)))
        };
        let public = self.public && port.is_none_or(|port| WEB_PORTS.contains(&port));
        (public || listed(&self.trusted)) && self.only.as_deref().is_none_or(listed)
    }

    pub fn allows_address(&self, name: &str, address: IpAddr) -> bool {
        is_public(address) || self.trusted.iter().any(|rule| rule.host == name)
    }

    /// Hosts of the operator's that programs dial by address.
    pub(crate) fn literals(&self) -> impl Iterator<Item = (&Rule, Ipv4Addr)> {
        self.trusted.iter().filter_map(|rule| Some((rule, rule.literal()?)))
    }

    /// The addresses that the sandbox's loopback needs beyond its own.
    pub fn addresses(&self) -> Vec<Ipv4Addr> {
        let distinct: BTreeSet<_> =
            self.literals().map(|(_, address)| address).filter(|at| !at.is_loopback()).collect();
        distinct.into_iter().collect()
    }

    /// Where proofbox must listen inside the sandbox.
    pub fn listeners(&self) -> Vec<SocketAddrV4> {
        let mut named: BTreeSet<u16> =
            self.trusted.iter().filter(|rule| rule.literal().is_none()).flat_map(Rule::ports).collect();
        named.extend(WEB_PORTS.iter().filter(|_| self.public));
        let literal =
            self.literals().flat_map(|(rule, address)| rule.ports().into_iter().map(move |port| (address, port)));
        let mut all: BTreeSet<_> = literal.filter(|(_, port)| !named.contains(port)).collect();
        all.extend(named.iter().map(|port| (Ipv4Addr::UNSPECIFIED, *port)));
        all.into_iter().map(|(address, port)| SocketAddrV4::new(address, port)).collect()
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [a, b, c, _] = v4.octets();
            let shared = a == 100 && (64..128).contains(&b);
            let reserved = a == 0 || a >= 224 || [a, b, c] == [192, 0, 0];
            // Azure answers for the machine's own configuration at this otherwise public address.
            let platform = v4 == Ipv4Addr::new(168, 63, 129, 16);
            !(v4.is_loopback() || v4.is_private() || v4.is_link_local() || shared || reserved || platform)
        }
        IpAddr::V6(v6) => {
            let embedded =
                |high: u16, low: u16| is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
            match v6.segments() {
                [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
                [0x2001, 0, ..] => false,
                [first, ..] => first & 0xe000 == 0x2000,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(hosts: &[&str]) -> Vec<Rule> {
        hosts.iter().map(|host| host.parse().unwrap()).collect()
    }

    #[test]
    fn an_empty_policy_denies() {
        assert!(!Policy::default().allows("example.com", None));
        assert!(!Policy { public: true, only: Some(vec![]), ..Policy::default() }.allows("example.com", None));
    }

    #[test]
    fn rules_match_whole_labels_and_their_ports() {
        let policy = Policy { trusted: rules(&["*.Example.com", "db.test:5432"]), ..Policy::default() };
        assert!(policy.allows("a.example.com", Some(443)) && policy.allows("db.test", Some(5432)));
        for (name, port) in [("example.com", 443), ("badexample.com", 443), ("a.example.com", 22), ("db.test", 443)] {
            assert!(!policy.allows(name, Some(port)), "{name}:{port}");
        }
    }

    #[test]
    fn a_repository_can_narrow_but_not_widen() {
        let policy = Policy { public: true, only: Some(rules(&["a.test", "b.test:22"])), ..Policy::default() };
        assert!(policy.allows("a.test", Some(443)));
        assert!(!policy.allows("c.test", Some(443)) && !policy.allows("b.test", Some(22)));
        assert!(!policy.allows_address("a.test", "10.0.0.1".parse().unwrap()));
    }

    #[test]
    fn private_addresses_need_the_operator_to_name_the_host() {
        let policy = Policy { public: true, trusted: rules(&["mirror.test", "*.wild.test"]), ..Policy::default() };
        for address in [
            "127.0.0.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.169.254",
            "100.100.100.200",
            "168.63.129.16",
            "::1",
            "fe80::1",
            "fd00:ec2::254",
            "::ffff:10.0.0.1",
            "64:ff9b::a00:1",
            "2002:7f00:1::",
        ] {
            let address = address.parse().unwrap();
            assert!(policy.allows_address("mirror.test", address), "{address}");
            assert!(!policy.allows_address("other.test", address) && !policy.allows_address("a.wild.test", address));
        }
        assert!(
            ["93.184.216.34", "2606:2800::1"].iter().all(|at| policy.allows_address("other.test", at.parse().unwrap()))
        );
    }
}
