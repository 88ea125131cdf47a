//! Decides which names may be resolved, and which addresses may be connected to. Nothing here sends anything.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};

use serde::{Deserialize, Serialize};

use crate::rule::WEB_PORTS;
use crate::{Mock, Proxy, Rule, Secret};

/// The default allows nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    /// Hosts that the operator named. Only these may have private addresses, unless a wildcard names them.
    pub trusted: Vec<Rule>,
    /// Hosts that a repository named.
    pub allowed: Vec<Rule>,
    /// Every public host, on the web's ports.
    pub public: bool,
    /// A repository's own list, which can only narrow the above.
    pub only: Option<Vec<Rule>>,
    pub proxy: Option<Proxy>,
    /// The operator's addresses for names, which then are not looked up.
    pub pinned: BTreeMap<String, Pin>,
    pub mocks: Vec<Mock>,
    /// Each secret is added to requests once it has been granted.
    pub secrets: Vec<Secret>,
    /// Keep every HTTP request and its answer.
    pub trace: bool,
}

/// An address, and a port in place of the one that was dialled.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pin(pub IpAddr, pub Option<u16>);

impl std::str::FromStr for Pin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let with_port = text.parse::<SocketAddr>().map(|at| Self(at.ip(), Some(at.port())));
        with_port
            .or_else(|_| text.parse().map(|address| Self(address, None)))
            .map_err(|_| format!("{text:?} is not an address; write it like 10.0.0.5 or 127.0.0.1:8443"))
    }
}

impl Policy {
    /// The rules in force. A secret's hosts count unless a rule narrows them. With a `name`, only the rules that apply
    /// to it: for a name that has a secret or may be private, a repository can only narrow the operator's rules.
    fn rules_for(&self, name: Option<&str>) -> impl Iterator<Item = &Rule> {
        let of_secrets = || self.secrets.iter().flat_map(|secret| &secret.hosts);
        let implied =
            of_secrets().filter(|host| !self.trusted.iter().any(|rule| rule.overlaps(host))).flat_map(|host| {
                let narrower: Vec<&Rule> = self.allowed.iter().filter(|rule| host.includes(rule)).collect();
                if narrower.is_empty() { vec![host] } else { narrower }
            });
        let is_operators = name.is_some_and(|name| {
            self.pinned.contains_key(name)
                || self.trusted.iter().any(|rule| rule.host == name)
                || of_secrets().any(|host| host.reaches(name, None))
        });
        self.trusted.iter().chain(implied).chain(self.allowed.iter().filter(move |_| !is_operators))
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules_for(None)
    }

    fn operators(&self) -> impl Iterator<Item = &Rule> {
        self.trusted.iter().chain(self.secrets.iter().flat_map(|secret| &secret.hosts))
    }

    fn mocked(&self) -> impl Iterator<Item = &Rule> {
        self.mocks.iter().map(|mock| &mock.request)
    }

    /// Whether the sandbox can reach nothing but itself.
    pub fn is_closed(&self) -> bool {
        let nothing = (self.rules().next().is_none() && !self.public) || self.only.as_ref().is_some_and(Vec::is_empty);
        nothing && self.mocks.is_empty()
    }

    /// With no port: whether any port of the name is allowed, and so whether it may be looked up.
    pub fn allows(&self, name: &str, port: Option<u16>) -> bool {
        let reaches = |rule: &Rule| rule.reaches(name, port);
        let public = self.public && port.is_none_or(|port| WEB_PORTS.contains(&port));
        (public || self.rules_for(Some(name)).any(reaches))
            && self.only.as_ref().is_none_or(|only| only.iter().any(reaches))
    }

    /// Whether the sandbox gets an answer, from the host or from a mock.
    pub(crate) fn answers(&self, name: &str, port: Option<u16>) -> bool {
        self.allows(name, port) || self.mocked().any(|rule| rule.reaches(name, port))
    }

    pub(crate) fn allows_request(&self, name: &str, port: u16, method: &str, target: &str) -> bool {
        let matches = |rule: &Rule| rule.matches(name, port, method, target);
        self.allows(name, Some(port))
            && (self.public || self.rules_for(Some(name)).any(matches))
            && self.only.as_ref().is_none_or(|only| only.iter().any(matches))
    }

    /// Whether only some requests to this port are allowed, or get a secret.
    pub(crate) fn restricts(&self, name: &str, port: u16) -> bool {
        let opens = |rule: &Rule| rule.reaches(name, Some(port)) && !rule.is_about_requests();
        let mut of_secrets = self.secrets.iter().flat_map(|secret| &secret.hosts);
        of_secrets.any(|host| host.reaches(name, Some(port)) && host.is_about_requests())
            || !((self.public || self.rules_for(Some(name)).any(opens))
                && self.only.as_ref().is_none_or(|only| only.iter().any(opens)))
    }

    /// Whether only HTTP that proofbox has inspected may pass.
    pub(crate) fn must_read(&self, name: &str, port: u16) -> bool {
        let mut special = self.mocked().chain(self.secrets.iter().flat_map(|secret| &secret.hosts));
        self.restricts(name, port) || special.any(|rule| rule.reaches(name, Some(port)))
    }

    /// Whether proofbox may intercept some host's traffic, so that the sandbox must trust its certificates.
    pub fn reads_requests(&self) -> bool {
        let narrowed = self.rules().chain(self.only.iter().flatten()).any(Rule::is_about_requests);
        !self.is_closed() && (self.trace || narrowed || !self.mocks.is_empty() || !self.secrets.is_empty())
    }

    pub fn allows_address(&self, name: &str, address: IpAddr) -> bool {
        is_public(address) || self.operators().any(|rule| rule.host == name)
    }

    /// The hosts that programs dial by address, without a lookup.
    pub(crate) fn literals(&self) -> impl Iterator<Item = (&Rule, Ipv4Addr)> {
        self.rules().chain(self.mocked()).filter_map(|rule| Some((rule, rule.literal()?)))
    }

    /// Where proofbox must listen inside the sandbox.
    pub fn listeners(&self) -> Vec<SocketAddrV4> {
        if self.is_closed() {
            return Vec::new();
        }
        let mut named: BTreeSet<u16> =
            self.rules().chain(self.mocked()).filter(|rule| rule.literal().is_none()).flat_map(Rule::ports).collect();
        named.extend(WEB_PORTS.iter().filter(|_| self.public));
        let literal =
            self.literals().flat_map(|(rule, address)| rule.ports().into_iter().map(move |port| (address, port)));
        let mut all: BTreeSet<_> = literal.filter(|(_, port)| !named.contains(port)).collect();
        all.extend(named.iter().map(|port| (Ipv4Addr::UNSPECIFIED, *port)));
        all.into_iter().map(|(address, port)| SocketAddrV4::new(address, port)).collect()
    }
}

pub(crate) fn is_public(address: IpAddr) -> bool {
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
    fn a_repositorys_host_is_reached_at_public_addresses_only() {
        let policy = Policy { allowed: rules(&["a.test", "169.254.169.254", "localhost:22"]), ..Policy::default() };
        assert!(
            policy.allows("a.test", Some(443)) && policy.allows_address("a.test", "93.184.216.34".parse().unwrap())
        );
        for (name, address) in
            [("a.test", "10.0.0.1"), ("169.254.169.254", "169.254.169.254"), ("localhost", "127.0.0.1")]
        {
            assert!(!policy.allows_address(name, address.parse().unwrap()), "{name}");
        }
    }

    #[test]
    fn a_secret_opens_its_hosts_unless_a_rule_narrows_them() {
        let secret = Secret { hosts: rules(&["api.test"]), ..Secret::default() };
        let mut policy = Policy { secrets: vec![secret], ..Policy::default() };
        assert!(policy.allows_request("api.test", 443, "POST", "/"));
        policy.trusted = rules(&["GET api.test"]);
        assert!(
            policy.allows_request("api.test", 443, "GET", "/") && !policy.allows_request("api.test", 443, "POST", "/")
        );
    }

    #[test]
    fn a_repository_cannot_widen_what_the_operator_has_a_say_in() {
        let secrets =
            vec![Secret { hosts: rules(&["api.test", "GET read.test", "narrowed.test"]), ..Secret::default() }];
        let policy = Policy {
            trusted: rules(&["GET api.test", "localhost:5432"]),
            allowed: rules(&["api.test", "read.test", "GET narrowed.test", "localhost:22", "pinned.test", "free.test"]),
            pinned: [("pinned.test".into(), "10.0.0.1".parse().unwrap())].into(),
            secrets,
            ..Policy::default()
        };
        for name in ["api.test", "read.test", "narrowed.test"] {
            assert!(
                policy.allows_request(name, 443, "GET", "/") && !policy.allows_request(name, 443, "DELETE", "/"),
                "{name}"
            );
        }
        assert!(policy.allows("localhost", Some(5432)) && policy.allows("free.test", Some(443)));
        assert!(!policy.allows("localhost", Some(22)) && !policy.allows("pinned.test", None));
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
