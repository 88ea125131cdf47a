//! Answers one request: from a mock, with a refusal, or from the host with its secrets added.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body as _, Frame, Incoming, SizeHint};
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HOST, HeaderValue, UPGRADE};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use proofbox_report::Traffic;

use crate::har::{Exchange, without_logins};
use crate::http_connection::{Body, Intercepted};
use crate::{Mock, Redactor, Rule, locked};

type Trace = Option<Arc<Mutex<Exchange>>>;

const MAX_BYTES_TO_A_MOCK: usize = 64 << 20;
/// Some servers let these headers override the method or the path.
const OVERRIDES: [&str; 5] =
    ["x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url"];

pub(crate) async fn answer(line: &Intercepted, request: Request<Incoming>) -> Response<Body> {
    let (call, (mut head, body)) = (&line.call, request.into_parts());
    let shared = &call.shared;
    let target = head.uri.path_and_query().map_or("/", |target| target.as_str()).to_owned();
    head.uri = target.parse().unwrap_or_default();
    let trace = shared.policy.trace.then(|| {
        let (scheme, usual) = if line.is_tls { ("https", 443) } else { ("http", 80) };
        let port = if call.port == usual { String::new() } else { format!(":{}", call.port) };
        let url = format!("{scheme}://{}{port}{target}", call.name);
        locked(&shared.journal).trace(Exchange::new(head.method.as_str(), &url, head.headers.clone()))
    });
    let traced = trace.clone();
    let body = tapped(body, Redactor::default(), move |bytes, _| {
        traced.iter().for_each(|exchange| locked(exchange).request.add(bytes))
    });

    let plain = |text: &str| locked(&shared.vault).without_placeholders(text);
    let mocks = &shared.policy.mocks;
    let candidates = Mock::candidates(mocks, &call.name, call.port, head.method.as_str(), &plain(&target));
    if !candidates.is_empty() {
        let sent =
            Limited::new(body, MAX_BYTES_TO_A_MOCK).collect().await.map(|all| all.to_bytes()).unwrap_or_default();
        let sent = plain(&without_logins(&String::from_utf8_lossy(&sent)));
        let mock =
            &mocks[Mock::choose(mocks, &candidates, &sent, &mut locked(&shared.replayed)).unwrap_or(candidates[0])];
        call.record(Traffic { mocked: true, ..call.line() });
        return own(mock.status(), &mock.headers, mock.body.clone(), "mock", &trace);
    }
    let answered = match refusal(line, &head, &target) {
        Some(refused) => {
            let remedy =
                refused.allow.as_ref().map(|rule| format!("; the rule '{rule}' would allow it")).unwrap_or_default();
            let why = format!("{refused}: {}{remedy}", refused.denied.as_deref().unwrap_or_default());
            call.record(refused);
            // Closing on a request that is half read would reset the connection, and lose the answer.
            let _ = Limited::new(body, MAX_BYTES_TO_A_MOCK).collect().await;
            Err((StatusCode::FORBIDDEN, why))
        }
        None => forward(line, head, body, trace.clone())
            .await
            .map_err(|why| (StatusCode::BAD_GATEWAY, format!("{}: {why}", call.name))),
    };
    answered.unwrap_or_else(|(status, why)| {
        let headers = [("content-type".into(), "text/plain".into())];
        own(status, &headers, format!("proofbox: {why}\n").into(), "proofbox", &trace)
    })
}

fn refusal(line: &Intercepted, head: &Parts, target: &str) -> Option<Traffic> {
    let (call, policy) = (&line.call, &line.call.shared.policy);
    let [method, path] = [(head.method.as_str(), 32), (head.uri.path(), 300)]
        .map(|(text, max)| text.chars().take(max).collect::<String>());
    let refused =
        |why: &str| Traffic { denied: Some(why.into()), request: Some((method.clone(), path.clone())), ..call.line() };
    // One server may serve many hosts, and pick among them by this header.
    let is_own = |host: &HeaderValue| {
        let host = host.to_str().unwrap_or_default().split(':').next().unwrap_or_default().trim_end_matches('.');
        let is_loopback = |name: &str| ["localhost", "127.0.0.1"].contains(&name);
        host.eq_ignore_ascii_case(&call.name) || (is_loopback(host) && is_loopback(&call.name))
    };
    let overrides = || {
        OVERRIDES.iter().any(|name| head.headers.contains_key(*name))
            || percent_encoding::percent_decode_str(target).decode_utf8_lossy().contains("_method=")
    };
    if !head.headers.get_all(HOST).iter().all(is_own) || head.method == Method::CONNECT {
        Some(refused("the request names another host"))
    } else if !policy.allows_request(&call.name, call.port, head.method.as_str(), target) {
        let is_mocked = !policy.allows(&call.name, Some(call.port));
        let rule =
            Rule { methods: vec![method.clone()], path: Some(path.clone()), ..Rule::to(&call.name, Some(call.port)) };
        let why = if is_mocked { "no mock answers this request" } else { "this request is not allowed" };
        Some(Traffic { allow: Some(rule.to_string()), ..refused(why) })
    } else {
        (policy.restricts(&call.name, call.port) && overrides()).then(|| refused("it overrides its own method or path"))
    }
}

async fn forward(line: &Intercepted, mut head: Parts, body: Body, trace: Trace) -> Result<Response<Body>, String> {
    let (call, shared) = (&line.call, &line.call.shared);
    let failed = |why: String| {
        call.record(Traffic { denied: Some(why.clone()), ..call.line() });
        why
    };
    let stays_here = match shared.policy.pinned.get(&call.name) {
        Some(pin) => pin.0.is_loopback(),
        None => Rule::to(&call.name, None).literal().is_some_and(|address| address.is_loopback()),
    };
    let has_secret = locked(&shared.vault).inject(&call.name, call.port, &mut head).map_err(failed)?;
    if has_secret && !line.is_tls && !stays_here {
        return Err(failed("a secret is only sent over HTTPS".into()));
    }
    if has_secret || trace.is_some() {
        head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    }
    // Only WebSocket upgrades pass. After any other upgrade, requests would follow that proofbox cannot inspect.
    let is_websocket =
        head.headers.get_all(UPGRADE).iter().map(|name| name.as_bytes().eq_ignore_ascii_case(b"websocket")).eq([true]);
    if !is_websocket {
        head.headers.remove(UPGRADE);
    }
    let ours = head.extensions.remove::<hyper::upgrade::OnUpgrade>().filter(|_| is_websocket);

    let mut response = line.send(Request::from_parts(head, body)).await?;
    if has_secret && response.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(failed("it compressed its answer unasked, and the secret could be in that".into()));
    }
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let ours = ours.ok_or_else(|| failed("it switched protocols unasked".into()))?;
        *locked(&line.upgrade) = Some((ours, hyper::upgrade::on(&mut response)));
    }
    let (mut head, body) = response.into_parts();
    let redactor = locked(&shared.vault).redactor.clone();
    head.extensions.remove::<hyper::ext::ReasonPhrase>();
    for value in head.headers.values_mut() {
        let mut bytes = value.as_bytes().to_vec();
        redactor.redact(&mut bytes);
        *value = HeaderValue::from_bytes(&bytes).unwrap_or(HeaderValue::from_static(""));
    }
    if let Some(exchange) = &trace {
        locked(exchange).answered(head.status, head.headers.clone());
        locked(exchange).received(&[], body.is_end_stream());
    }
    let seen = move |bytes: &[u8], last| trace.iter().for_each(|exchange| locked(exchange).received(bytes, last));
    Ok(Response::from_parts(head, tapped(body, redactor, seen)))
}

fn own(
    status: StatusCode,
    headers: &[(String, String)],
    body: Vec<u8>,
    who: &'static str,
    trace: &Trace,
) -> Response<Body> {
    let body = Bytes::from(body);
    let mut response = Response::new(Full::new(body.clone()).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    let header =
        |(name, value): &(String, String)| Some((name.parse::<hyper::header::HeaderName>().ok()?, value.parse().ok()?));
    response.headers_mut().extend(headers.iter().filter_map(header));
    if let Some(mut exchange) = trace.as_deref().map(locked) {
        exchange.answered(status, response.headers().clone());
        exchange.received(&body, true);
        exchange.answered_by = Some(who);
    }
    response
}

/// The body as it streams, redacted. `seen` gets each piece, and whether it is the last.
fn tapped(body: Incoming, redactor: Redactor, seen: impl FnMut(&[u8], bool) + Send + Unpin + 'static) -> Body {
    Tap { ended: body.is_end_stream(), body, redactor, seen }.boxed_unsync()
}

struct Tap<F> {
    body: Incoming,
    redactor: Redactor,
    seen: F,
    ended: bool,
}

impl<F: FnMut(&[u8], bool) + Unpin> hyper::body::Body for Tap<F> {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let tap = self.get_mut();
        while !tap.ended {
            let frame = ready!(Pin::new(&mut tap.body).poll_frame(context)).transpose()?;
            let mut bytes =
                frame.as_ref().and_then(Frame::data_ref).map(|piece| tap.redactor.push(piece)).unwrap_or_default();
            tap.ended = frame.is_none() || tap.body.is_end_stream();
            if tap.ended {
                bytes.extend(tap.redactor.finish());
            }
            (tap.seen)(&bytes, tap.ended);
            if !bytes.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(bytes.into()))));
            }
        }
        Poll::Ready(None)
    }

    fn is_end_stream(&self) -> bool {
        self.ended
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
