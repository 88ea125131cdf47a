//! Decides from a connection's first bytes whether to intercept it, and otherwise relays it unchanged.

use std::net::{IpAddr, Shutdown, TcpStream};
use std::time::Duration;
use std::{io, thread};

use proofbox_report::Traffic;

use crate::connection::Call;
use crate::rule::WEB_PORTS;
use crate::{intercept, upstream};

const TLS_HANDSHAKE: u8 = 0x16;
const LONGEST_RECORD: usize = 5 + (1 << 14);
/// How long to wait for the client's first bytes. In some protocols the server speaks first.
const FIRST_BYTES_TIMEOUT: Duration = Duration::from_millis(250);

pub(crate) fn serve(call: Call, inside: &TcpStream) -> Option<()> {
    let policy = &call.shared.policy;
    let (must_read, on_the_web) = (policy.must_read(&call.name, call.port), WEB_PORTS.contains(&call.port));
    inside.set_nonblocking(false).and_then(|()| inside.set_nodelay(true)).ok()?;
    let start = match (must_read || on_the_web, policy.trace) {
        (true, _) => peek(inside, None),
        (false, true) => peek(inside, Some(FIRST_BYTES_TIMEOUT)),
        (false, false) => Vec::new(),
    };
    let is_tls = start.first() == Some(&TLS_HANDSHAKE);
    let has = |word: &[u8]| start.windows(word.len()).any(|window| window == word);
    let is_http = if is_tls { on_the_web || has(b"http/1.1") } else { has(b" HTTP/1.") };
    let for_the_proxy = !is_tls && upstream::takes_requests(policy, &call.name, call.port).is_some();
    if must_read || (is_http && (policy.trace || for_the_proxy)) {
        return intercept::serve(call, inside, is_tls).ok();
    }
    // One address may serve many hosts, and pick among them by the TLS server name.
    if is_tls
        && call.name.parse::<IpAddr>().is_err()
        && server_name(&start).is_none_or(|name| name.is_some_and(|name| name != call.name))
    {
        call.record(Traffic { denied: Some("its TLS greeting names another host".into()), ..call.line() });
        return None;
    }
    let outside = call.connect(true).ok()?;
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        let how = if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
        let _ = to.shutdown(how);
    };
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || copy(inside, &outside)).ok()?;
        copy(&outside, inside);
        Some(())
    })
}

/// Returns the first bytes without consuming them. For TLS, that is a whole record.
fn peek(inside: &TcpStream, timeout: Option<Duration>) -> Vec<u8> {
    let (mut start, mut length) = (vec![0; LONGEST_RECORD], 0);
    let _ = inside.set_read_timeout(timeout);
    for _ in 0..200 {
        length = inside.peek(&mut start).unwrap_or(0);
        if length == 0
            || start[0] != TLS_HANDSHAKE
            || length >= 5 + usize::from(u16::from_be_bytes([start[3], start[4]]))
        {
            break;
        }
        thread::sleep(Duration::from_millis(5));
    }
    let _ = inside.set_read_timeout(None);
    start.truncate(length);
    start
}

/// The name that a TLS client asks for, if its ClientHello can be parsed.
fn server_name(mut greeting: &[u8]) -> Option<Option<String>> {
    let mut acceptor = rustls::server::Acceptor::default();
    while acceptor.read_tls(&mut greeting).ok()? > 0 {}
    Some(acceptor.accept().ok()??.client_hello().server_name().map(str::to_ascii_lowercase))
}
