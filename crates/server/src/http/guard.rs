//! Rejects cross-site requests. A key is sent in a header and never as a cookie, so browsers do not attach it to such
//! requests anyway; these checks also stop DNS rebinding.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Problem;
use crate::Authenticated;
use crate::http::state::Shared;

const HEADERS: [(HeaderName, &str); 4] = [
    (CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'; sandbox"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// `named` are the operator's hosts, each with or without a port.
fn validate(headers: &HeaderMap, named: &[String]) -> Result<(), String> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host: Authority =
        text(HOST).and_then(|host| host.parse().ok()).ok_or("the request has no valid Host header")?;
    let is_named = |name: &str| named.iter().any(|one| one.eq_ignore_ascii_case(name));
    let is_address = host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if !(is_address
        || host.host().eq_ignore_ascii_case("localhost")
        || is_named(host.host())
        || is_named(host.as_str()))
    {
        return Err(format!("this server does not answer to {0}; the operator can add --host {0}", host.host()));
    }
    // Another port of the same host is another site. A proxy may have replaced the Host header.
    let is_own = |origin: &str| {
        let site = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
        site.is_some_and(|site| site.eq_ignore_ascii_case(host.as_str()) || is_named(site))
    };
    match text(ORIGIN).filter(|origin| !is_own(origin)) {
        Some(origin) => Err(format!("a page at {origin:?} may not use this server; use its own page, or a program")),
        None => Ok(()),
    }
}

pub async fn guard(State(server): State<Shared>, request: Request, next: Next) -> Response {
    let mut response = match validate(request.headers(), &server.hosts) {
        Ok(()) => next.run(request).await,
        Err(why) => Problem::new(StatusCode::FORBIDDEN, why).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub async fn needs_key(_: Authenticated, request: Request, next: Next) -> Response {
    next.run(request).await
}

#[cfg(test)]
mod tests {
    use axum::http::header::{HOST, ORIGIN};

    fn passes(host: &str, origin: Option<&str>) -> bool {
        let headers = [(HOST, Some(host)), (ORIGIN, origin)]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?.parse().ok()?)));
        super::validate(&headers.collect(), &["gate.example".into()]).is_ok()
    }

    #[test]
    fn only_its_own_names_and_pages_pass() {
        assert!(["localhost:7", "127.0.0.1:7", "[::1]:7", "Gate.example:7"].iter().all(|host| passes(host, None)));
        assert!(
            !["", "other.example", "localhost.other.example", "127.0.0.1.example"]
                .iter()
                .any(|host| passes(host, None))
        );
        assert!(
            ["http://localhost:7", "https://gate.example"].iter().all(|origin| passes("localhost:7", Some(origin)))
        );
        let foreign = ["null", "", "http://localhost:8", "https://other.example", "https://gate.example:8"];
        assert!(!foreign.iter().any(|origin| passes("localhost:7", Some(origin))));
    }
}
