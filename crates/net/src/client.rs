//! The HTTP client for proofbox's own requests to the operator's models and forges. No sandbox is involved.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::Url;
use crate::authority::{MACHINE_ROOTS, provider};

const MAX_BYTES: u64 = 32 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    base: String,
    headers: Vec<(&'static str, String)>,
    secret: Option<String>,
}

pub struct Answer {
    pub status: u16,
    /// Header names are in lower case.
    pub headers: BTreeMap<String, String>,
    /// A body that is not JSON becomes a string.
    pub body: Value,
}

impl Answer {
    pub fn number(&self, header: &str) -> Option<f64> {
        self.headers.get(header)?.trim().parse().ok()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let seconds = self.number("retry-after-ms").map(|ms| ms / 1000.0).or(self.number("retry-after"));
        Duration::try_from_secs_f64(seconds?).ok()
    }

    /// The status and the server's error message.
    pub fn error_text(&self) -> String {
        let places = [&self.body["error"]["message"], &self.body["error"], &self.body["message"], &self.body];
        let words = places.into_iter().find_map(Value::as_str).unwrap_or_default();
        format!("{} {}", self.status, proofbox_report::text::one_line(words)).trim_end().to_owned()
    }
}

/// Doubles from half a second to eight, minus a random jitter of up to a quarter.
pub fn backoff(tries: u32) -> Duration {
    let chance = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
    Duration::from_millis(250 << tries.clamp(1, 5)).mul_f64(1.0 - chance / 4.0)
}

pub fn pause(time: Duration, is_over: &dyn Fn() -> bool) {
    let began = Instant::now();
    while began.elapsed() < time && !is_over() {
        std::thread::sleep(POLL_INTERVAL.min(time));
    }
}

impl Client {
    /// `secret` is in the headers, and is redacted from responses. Redirects are not followed, so it reaches no other
    /// host.
    pub fn new(base: &str, headers: Vec<(&'static str, String)>, secret: Option<String>) -> Result<Self, String> {
        let url = Url::parse(base)
            .filter(|url| base.starts_with("http") && base.contains("://") && url.credentials.is_none());
        let url = url.ok_or("it is no http:// or https:// address without a password")?;
        if headers.iter().any(|(_, value)| ureq::http::HeaderValue::from_str(value).is_err()) {
            return Err("its key has characters that a header cannot hold".into());
        }
        let roots = MACHINE_ROOTS.iter().map(|root| Certificate::from_der(root).to_owned());
        let tls = TlsConfig::builder().root_certs(RootCerts::Specific(Vec::from_iter(roots).into()));
        let is_local = crate::url::is_loopback(&url.host);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.unversioned_rustls_crypto_provider(provider()).build())
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(0)
            .timeout_connect(Some(Duration::from_secs(20)))
            .user_agent(concat!("proofbox/", env!("CARGO_PKG_VERSION")));
        Ok(Self { agent: config.build().new_agent(), base: base.trim_end_matches('/').into(), headers, secret })
    }

    pub fn base(&self) -> &str {
        &self.base
    }

    /// Gives up after `time`, or as soon as `is_over`.
    pub fn send(
        &self,
        (method, path): (&str, &str),
        body: Option<&Value>,
        time: Duration,
        is_over: &dyn Fn() -> bool,
    ) -> Result<Answer, String> {
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.base));
        let headers = self.headers.iter().cloned().chain(body.map(|_| ("content-type", "application/json".into())));
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        let ((sender, done), client, body) = (mpsc::channel(), self.clone(), body.map(Value::to_string));
        let work = move || sender.send(client.exchange(request, body, time).map_err(|cause| cause.to_string())).ok();
        std::thread::Builder::new().spawn(work).map_err(|cause| cause.to_string())?;
        loop {
            match done.recv_timeout(POLL_INTERVAL) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Timeout) if !is_over() => {}
                Err(_) => return Err("the request was given up".into()),
            }
        }
    }

    fn exchange(
        &self,
        request: ureq::http::request::Builder,
        body: Option<String>,
        time: Duration,
    ) -> Result<Answer, ureq::Error> {
        let agent = &self.agent;
        let mut response = match body {
            Some(body) => agent.run(agent.configure_request(request.body(body)?).timeout_global(Some(time)).build()),
            None => agent.run(agent.configure_request(request.body(())?).timeout_global(Some(time)).build()),
        }?;
        let bytes = response.body_mut().with_config().limit(MAX_BYTES).read_to_vec()?;
        // Short keys are not redacted: local servers accept any word as a key, and that word may well occur in an
        // answer.
        let secrets = self.secret.iter().filter(|secret| secret.len() >= 16);
        let text =
            secrets.fold(String::from_utf8_lossy(&bytes).into_owned(), |text, secret| text.replace(secret, "[key]"));
        let headers = response.headers().iter();
        Ok(Answer {
            status: response.status().as_u16(),
            headers: headers
                .map(|(name, value)| (name.to_string(), value.to_str().unwrap_or_default().into()))
                .collect(),
            body: serde_json::from_str(&text).unwrap_or(Value::String(text)),
        })
    }
}
