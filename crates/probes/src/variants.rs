//! Sends variants of the requests that probes made.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use proofbox_calls::Value;
use proofbox_calls::requests::{Exchange, Request};
use proofbox_report::LocalUrl;

use crate::compare::MAX_BYTES_OF_A_TEXT;
use crate::http;
use crate::sandbox::ProbeSandbox;

const MAX_ROUTES: usize = 12;
const TIME_FOR_AN_ANSWER: Duration = Duration::from_secs(2);
const TIME_FOR_ALL: Duration = Duration::from_secs(5);

/// A request of an `http` step.
#[derive(Clone)]
pub struct SentRequest {
    pub method: String,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

fn is_credential(header: &str) -> bool {
    !header.contains("csrf") && ["auth", "cookie", "token", "key", "session"].iter().any(|word| header.contains(word))
}

/// `sent` has the requests of each probe. Only the first request of a route is varied, and those that alter nothing go first.
pub fn send_variants(sandbox: &ProbeSandbox, sent: &[&[SentRequest]], constants: &[Value]) -> Vec<Exchange> {
    let (mut routes, mut all) = (BTreeSet::new(), Vec::new());
    for (probe, step, own) in sent
        .iter()
        .enumerate()
        .flat_map(|(probe, all)| all.iter().enumerate().map(move |(step, own)| (probe, step, own)))
    {
        let Ok(url) = LocalUrl::parse(&own.url) else { continue };
        let has_credentials = own.headers.keys().any(|name| is_credential(name));
        let request =
            Request { method: own.method.clone(), target: url.path.into(), body: own.body.clone(), has_credentials };
        if routes.len() < MAX_ROUTES && routes.insert((url.port, request.route())) {
            all.extend(request.variants(constants).into_iter().enumerate().map(|(place, variant)| {
                let (origin, key) = (format!("http://{}", url.authority), format!("{probe} {step} {place}"));
                let is_anonymous = has_credentials && !variant.has_credentials;
                (own, Exchange { origin, key, request: variant, is_anonymous, is_variant: true, ..Exchange::default() })
            }));
        }
    }
    all.sort_by_key(|(_, exchange)| (!exchange.request.is_safe(), !exchange.is_anonymous));
    let (began, mut answered) = (Instant::now(), Vec::new());
    for (own, exchange) in all.into_iter().take_while(|_| began.elapsed() < TIME_FOR_ALL) {
        let headers = own.headers.iter().filter(|(name, _)| !exchange.is_anonymous || !is_credential(name));
        let (url, headers) = (
            exchange.origin.clone() + &exchange.request.target,
            headers.map(|(name, value)| (name.clone(), value.clone())).collect(),
        );
        let request =
            http::Request { method: &own.method, url: &url, headers, body: exchange.request.body.clone().into() };
        let response = http::send(sandbox, &request, TIME_FOR_AN_ANSWER).ok();
        let text =
            |bytes: &[u8]| (sandbox.redact)(&String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_BYTES_OF_A_TEXT)]));
        answered.push(Exchange {
            status: response.as_ref().map_or(0, |response| response.status as u16),
            location: text(
                response.as_ref().and_then(|response| response.header("location")).unwrap_or_default().as_bytes(),
            ),
            body: response.map(|response| text(&response.body)).unwrap_or_default(),
            request: Request {
                target: text(exchange.request.target.as_bytes()),
                body: text(&request.body),
                ..exchange.request
            },
            ..exchange
        });
    }
    answered
}
