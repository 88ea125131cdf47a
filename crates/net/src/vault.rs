//! Holds the secrets of one sandbox, and puts them into requests.

use std::collections::{BTreeSet, VecDeque};
use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{AUTHORIZATION, HeaderName, HeaderValue};
use hyper::http::request::Parts;

use crate::redact::in_url;
use crate::{Grant, Redactor};

/// A box gets new grants with every command.
const MAX_GRANTS: usize = 4096;

/// Whether a header or a query parameter of this name holds a credential.
pub(crate) fn is_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_key = name.ends_with("key") && !name.contains("idempotency") && !name.contains("websocket");
    let is_token =
        name.contains("token") && !["page", "next", "continu", "limit"].iter().any(|word| name.contains(word));
    is_key
        || is_token
        || ["authorization", "secret", "cookie", "password", "signature"].iter().any(|word| name.contains(word))
}

#[derive(Default)]
pub(crate) struct Vault {
    /// Newest first, each with the time when its value was fetched.
    grants: VecDeque<(Grant, Instant)>,
    /// Includes outdated values, which a host may still echo.
    values: BTreeSet<String>,
    pub redactor: Redactor,
}

impl Vault {
    pub fn add(&mut self, grant: Grant) {
        self.learn(&grant.value);
        self.grants.push_front((grant, Instant::now()));
        self.grants.truncate(MAX_GRANTS);
    }

    fn learn(&mut self, value: &str) {
        if self.values.insert(value.to_owned()) {
            self.redactor = Redactor::new(self.values.iter().map(String::as_str));
        }
    }

    /// Replaces placeholders with their secrets' names, so that traces are the same in every run and can be replayed.
    pub fn without_placeholders(&self, text: &str) -> String {
        let named = |text: String, (grant, _): &(Grant, _)| text.replace(&grant.placeholder, &grant.secret.name);
        if text.contains("proofbox-placeholder-") { self.grants.iter().fold(text.into(), named) } else { text.into() }
    }

    /// Adds the secrets that are meant for this request, and says whether there were any. They go only where a
    /// credential belongs: in a body or a path, the host might store one for all to read.
    pub fn inject(&mut self, name: &str, port: u16, head: &mut Parts) -> Result<bool, String> {
        let target = head.uri.to_string();
        let (mut added, mut seen) = (false, BTreeSet::new());
        for place in 0..self.grants.len() {
            let (grant, fetched) = &self.grants[place];
            if !grant.secret.hosts.iter().any(|rule| rule.matches(name, port, head.method.as_str(), &target)) {
                continue;
            }
            let newest = seen.insert(grant.secret.name.clone());
            if grant.secret.command.is_some()
                && fetched.elapsed() > grant.secret.refresh
                && put(grant, newest, &mut head.clone())
            {
                let value = grant.secret.fetch()?;
                self.learn(&value);
                (self.grants[place].0.value, self.grants[place].1) = (value, Instant::now());
            }
            added |= put(&self.grants[place].0, newest, head);
        }
        Ok(added)
    }
}

/// `always` also adds the headers that the operator wants on every request.
fn put(Grant { secret, placeholder, value }: &Grant, always: bool, head: &mut Parts) -> bool {
    let replaced = |text: &str| text.contains(placeholder).then(|| text.replace(placeholder, value));
    let in_login = |text: &str| {
        let (_, login) = text.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
        let login = replaced(&String::from_utf8(STANDARD.decode(login.trim()).ok()?).ok()?)?;
        Some(format!("Basic {}", STANDARD.encode(login)))
    };
    let mut added = false;
    for (_, header) in head.headers.iter_mut().filter(|(name, _)| is_credential(name.as_str())) {
        let text = header.to_str().ok().and_then(|text| replaced(text).or_else(|| in_login(text)));
        if let Some(real) = text.and_then(|text| HeaderValue::from_str(&text).ok()) {
            (*header, added) = (real, true);
        }
    }
    let login =
        secret.user.iter().map(|user| (AUTHORIZATION, format!("Basic {}", STANDARD.encode(format!("{user}:{value}")))));
    let own = secret
        .header
        .iter()
        .filter_map(|(name, text)| Some((name.parse::<HeaderName>().ok()?, text.replace("{}", value))));
    for (name, text) in login.chain(own).filter(|_| always) {
        added |= HeaderValue::from_str(&text).map(|real| head.headers.insert(name, real)).is_ok();
    }
    if let Some((key, query)) = secret.query.as_ref().zip(head.uri.query()) {
        let (held, real) = (format!("{key}={placeholder}"), format!("{key}={}", in_url(value)));
        let pairs: Vec<&str> = query.split('&').map(|pair| if pair == held { &real } else { pair }).collect();
        if let Some(uri) =
            format!("{}?{}", head.uri.path(), pairs.join("&")).parse().ok().filter(|uri| *uri != head.uri)
        {
            (head.uri, added) = (uri, true);
        }
    }
    added
}
