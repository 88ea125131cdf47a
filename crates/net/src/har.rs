//! Traffic in the HTTP Archive format, version 1.2. Credentials are left out.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::vault::is_credential;

const MAX_BYTES_OF_A_BODY: usize = 16 << 20;
const REDACTED: &str = "redacted";
/// The key that marks an entry that cannot be replayed.
pub(crate) const INCOMPLETE: &str = "_incomplete";

/// The entries of an archive, each as JSON text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Har(Vec<String>);

impl Har {
    pub(crate) fn of(entries: impl Iterator<Item = Value>) -> Self {
        Self(entries.map(|entry| format!("{entry:#}")).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_json(&self) -> String {
        let creator = json!({"name": "proofbox", "version": env!("CARGO_PKG_VERSION")});
        format!(
            "{{\"log\": {{\"version\": \"1.2\", \"creator\": {creator}, \"entries\": [\n{}\n]}}}}\n",
            self.0.join(",\n")
        )
    }
}

#[derive(Default)]
pub(crate) struct Message {
    pub headers: HeaderMap,
    body: Vec<u8>,
    size: usize,
    pub ended: bool,
}

pub(crate) struct Exchange {
    began: SystemTime,
    /// The time to the response's head, and to its end.
    times: [Duration; 2],
    method: String,
    url: String,
    pub request: Message,
    pub response: Message,
    status: Option<StatusCode>,
    /// Who answered, if not the host: `mock` or `proofbox`.
    pub answered_by: Option<&'static str>,
}

/// The same target, with the value of every credential in its query taken out.
pub(crate) fn without_credentials(target: &str) -> String {
    target
        .split_once('?')
        .map_or_else(|| target.to_owned(), |(path, query)| format!("{path}?{}", without_values(query, is_credential)))
}

/// The same body, with login credentials and tokens removed if it is JSON or a form.
pub(crate) fn without_logins(body: &str) -> String {
    fn is_login(name: &str) -> bool {
        let name = name.to_ascii_lowercase().replace(['_', '-'], "");
        let endings = [
            "accesstoken",
            "refreshtoken",
            "idtoken",
            "sessiontoken",
            "authtoken",
            "secret",
            "password",
            "apikey",
            "accesskey",
            "privatekey",
        ];
        endings.iter().any(|ending| name.ends_with(ending))
    }
    fn strip(value: &mut Value, named: bool) -> usize {
        match value {
            Value::String(text) if named => (*text = REDACTED.into(), 1).1,
            Value::Array(items) => items.iter_mut().map(|item| strip(item, named)).sum(),
            Value::Object(fields) => fields.iter_mut().map(|(name, field)| strip(field, is_login(name))).sum(),
            _ => 0,
        }
    }
    match serde_json::from_str(body) {
        Ok(mut json) => {
            if strip(&mut json, false) > 0 {
                json.to_string()
            } else {
                body.to_owned()
            }
        }
        Err(_) if body.contains(char::is_whitespace) => body.to_owned(),
        Err(_) => without_values(body, is_login),
    }
}

fn without_values(pairs: &str, is_secret: fn(&str) -> bool) -> String {
    let pair = |pair: &str| match pair.split_once('=') {
        Some((name, _)) if is_secret(name) => format!("{name}={REDACTED}"),
        _ => pair.to_owned(),
    };
    pairs.split('&').map(pair).collect::<Vec<_>>().join("&")
}

impl Message {
    pub fn add(&mut self, bytes: &[u8]) {
        let whole = self.body.len() == self.size && self.size + bytes.len() <= MAX_BYTES_OF_A_BODY;
        self.size += bytes.len();
        if whole { self.body.extend(bytes) } else { self.body = Vec::new() }
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    fn head(&self, clean: &dyn Fn(&str) -> String) -> Value {
        let headers = self.headers.iter().map(|(name, value)| {
            let value = clean(&without_credentials(&String::from_utf8_lossy(value.as_bytes())));
            json!({"name": name.as_str(), "value": if is_credential(name.as_str()) { REDACTED } else { &value }})
        });
        let headers: Vec<Value> = headers.collect();
        json!({"httpVersion": "HTTP/1.1", "cookies": [], "headers": headers, "headersSize": -1, "bodySize": self.size})
    }

    fn content(&self, clean: &dyn Fn(&str) -> String) -> Value {
        let mut content = json!({"size": self.size, "mimeType": self.header("content-type")});
        match std::str::from_utf8(&self.body) {
            _ if self.body.len() < self.size => content["comment"] = "too large to keep".into(),
            Ok(text) => content["text"] = clean(&without_logins(text)).into(),
            Err(_) => (content["text"], content["encoding"]) = (STANDARD.encode(&self.body).into(), "base64".into()),
        }
        content
    }
}

impl Exchange {
    pub fn new(method: &str, url: &str, headers: HeaderMap) -> Self {
        Self {
            began: SystemTime::now(),
            times: Default::default(),
            method: method.to_owned(),
            url: without_credentials(url),
            request: Message { headers, ..Message::default() },
            response: Message::default(),
            status: None,
            answered_by: None,
        }
    }

    pub fn answered(&mut self, status: StatusCode, headers: HeaderMap) {
        (self.status, self.response.headers) = (Some(status), headers);
        self.times = [self.began.elapsed().unwrap_or_default(); 2];
    }

    pub fn received(&mut self, bytes: &[u8], last: bool) {
        self.response.add(bytes);
        self.response.ended = last;
        self.times[1] = self.began.elapsed().unwrap_or_default();
    }

    pub fn held(&self) -> usize {
        let headers = self
            .request
            .headers
            .iter()
            .chain(&self.response.headers)
            .map(|(name, value)| name.as_str().len() + value.len());
        self.method.len() + self.url.len() + headers.sum::<usize>() + self.request.body.len() + self.response.body.len()
    }

    /// Returns the bytes that this frees.
    pub fn drop_bodies(&mut self) -> usize {
        std::mem::take(&mut self.request.body).len() + std::mem::take(&mut self.response.body).len()
    }

    pub fn entry(&self, clean: &dyn Fn(&str) -> String) -> Value {
        let url = clean(&self.url);
        let pairs = url.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
        let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let mut request = self.request.head(clean);
        request["queryString"] = pairs.map(|(name, value)| json!({"name": name, "value": value})).collect();
        (request["method"], request["url"]) = (self.method.as_str().into(), url.into());
        if self.request.size > 0 {
            request["postData"] = self.request.content(clean);
        }
        let mut response = self.response.head(clean);
        response["status"] = self.status.map_or(0, |status| status.as_u16()).into();
        response["statusText"] = self.status.and_then(|status| status.canonical_reason()).unwrap_or_default().into();
        response["redirectURL"] = clean(&without_credentials(self.response.header("location"))).into();
        response["content"] = self.response.content(clean);
        let [wait, time] = self.times.map(|time| time.as_millis() as u64);
        let mut entry = json!({
            "startedDateTime": humantime::format_rfc3339_millis(self.began).to_string(),
            "time": time,
            "request": request,
            "response": response,
            "cache": {},
            "timings": {"send": 0, "wait": wait, "receive": time.saturating_sub(wait)},
        });
        if !self.response.ended || self.response.body.len() < self.response.size {
            entry[INCOMPLETE] = true.into();
        }
        if let Some(who) = self.answered_by {
            entry["_answeredBy"] = who.into();
        }
        entry
    }
}
