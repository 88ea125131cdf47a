//! One HTTP/1.1 request to a port of the sandbox.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use proofbox_report::LocalUrl;
use proofbox_report::units::show_duration;
use proofbox_sandbox::Connection;
use tokio::net::unix::pipe;

use crate::sandbox::{ProbeSandbox, StepError, lost};

const MAX_BYTES: usize = 8 << 20;
const MAX_HEADERS: usize = 200;
/// What a request's target cannot hold, beside all that is not ASCII.
const ENCODED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

pub(crate) struct Request<'a> {
    pub method: &'a str,
    pub url: &'a str,
    /// Header names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct Response {
    pub status: i32,
    /// Header names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl<'a> Request<'a> {
    pub fn get(url: &'a str) -> Self {
        Self { method: "GET", url, headers: BTreeMap::new(), body: Vec::new() }
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

fn build(request: &Request<'_>, url: &LocalUrl<'_>) -> Result<hyper::Request<Full<Bytes>>, StepError> {
    let slash = if url.path.starts_with('/') { "" } else { "/" };
    let length = (!request.body.is_empty() || !["GET", "HEAD"].contains(&request.method))
        .then(|| ("content-length", request.body.len().to_string()));
    let usual = [("host", url.authority), ("accept", "*/*"), ("user-agent", "proofbox"), ("connection", "close")];
    let own = request.headers.iter().map(|(name, value)| (name.as_str(), value.replace(['\r', '\n'], " ")));
    let headers: BTreeMap<&str, String> =
        usual.into_iter().map(|(name, value)| (name, value.into())).chain(own).chain(length).collect();
    let target = format!("{slash}{}", utf8_percent_encode(url.path, ENCODED));
    let builder = hyper::Request::builder().method(request.method).uri(target);
    headers
        .into_iter()
        .fold(builder, |builder, (name, value)| builder.header(name, value))
        .body(Full::from(request.body.clone()))
        .map_err(|cause| format!("the request cannot be sent: {cause}").into())
}

/// Each end is a pipe or a socket, and tokio's pipes can drive both.
fn stream(Connection { from, to }: Connection) -> io::Result<tokio::io::Join<pipe::Receiver, pipe::Sender>> {
    [&from, &to].into_iter().try_for_each(|end| rustix::io::ioctl_fionbio(end, true))?;
    Ok(tokio::io::join(pipe::Receiver::from_file_unchecked(from)?, pipe::Sender::from_file_unchecked(to)?))
}

async fn exchange(
    connection: Connection,
    request: hyper::Request<Full<Bytes>>,
    port: u16,
) -> Result<Response, StepError> {
    let stream = TokioIo::new(stream(connection).map_err(lost)?);
    let (mut sender, driver) = http1::Builder::new().max_headers(MAX_HEADERS).handshake(stream).await.map_err(lost)?;
    tokio::spawn(driver);
    let (head, body) = match sender.send_request(request).await {
        Ok(response) => response.into_parts(),
        Err(cause) if cause.is_parse() => return Err(format!("the answer is not HTTP: {cause}").into()),
        Err(_) => return Err(format!("port {port} closed the connection without an answer").into()),
    };
    let body = Limited::new(body, MAX_BYTES).collect().await.map_err(|cause| match cause.is::<LengthLimitError>() {
        true => "the answer has more than 8 MiB; fetch it with `run`".into(),
        false => format!("port {port} closed the connection in mid-answer"),
    })?;
    let headers =
        head.headers.iter().map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    Ok(Response { status: head.status.as_u16().into(), headers: headers.collect(), body: body.to_bytes().into() })
}

/// `None` if `is_over` returned true before the answer was whole.
fn send_until(
    connection: Connection,
    request: &Request<'_>,
    url: &LocalUrl<'_>,
    is_over: &dyn Fn() -> bool,
) -> Result<Option<Response>, StepError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(lost)?;
    let request = build(request, url)?;
    let mut answer = std::pin::pin!(exchange(connection, request, url.port));
    // `is_over` may ask a back end that has a runtime of its own, so it is called outside this one.
    while !is_over() {
        if let Ok(answer) =
            runtime.block_on(async { tokio::time::timeout(Duration::from_millis(100), &mut answer).await })
        {
            return answer.map(Some);
        }
    }
    Ok(None)
}

pub(crate) fn send(sandbox: &ProbeSandbox, request: &Request<'_>, time: Duration) -> Result<Response, StepError> {
    let url = LocalUrl::parse(request.url)?;
    let connection = sandbox.live.connect(url.port).map_err(|_| format!("nothing listens on port {}", url.port))?;
    let began = Instant::now();
    send_until(connection, request, &url, &|| began.elapsed() >= time || sandbox.is_over())?
        .ok_or_else(|| format!("there was no whole answer within {}", show_duration(time)).into())
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;

    use super::*;

    /// Also returns the first line that the server received.
    fn ask(url: &str, answer: String) -> (Result<(i32, String), String>, String) {
        let (client, mut server) = UnixStream::pair().unwrap();
        let serving = std::thread::spawn(move || {
            let first = BufReader::new(&server).lines().next().unwrap().unwrap();
            _ = server.write_all(answer.as_bytes());
            first
        });
        let [from, to] = [client.try_clone().unwrap(), client].map(|end| OwnedFd::from(end).into());
        let response =
            send_until(Connection { from, to }, &Request::get(url), &LocalUrl::parse(url).unwrap(), &|| false);
        let response = response.map(Option::unwrap).map(|one| (one.status, String::from_utf8(one.body).unwrap()));
        (response.map_err(|error| error.why), serving.join().unwrap())
    }

    #[test]
    fn an_answer_counts_only_when_it_is_whole() {
        let answer = |text: &str| ask("http://localhost:80/", text.into()).0;
        let ok = |rest: &str| answer(&format!("HTTP/1.1 200 OK\r\n{rest}"));
        for whole in ["Content-Length: 2\r\n\r\nab", "\r\nab", "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n"]
        {
            assert_eq!(ok(whole), Ok((200, "ab".into())));
        }
        assert_eq!(answer("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 500 No\r\n\r\n"), Ok((500, String::new())));
        assert!(ok("Content-Length: 3\r\n\r\nab").unwrap_err().contains("mid-answer"));
        assert!(ok(&format!("\r\n{}", "x".repeat(MAX_BYTES + 1))).unwrap_err().contains("8 MiB"));
        assert!(answer("").unwrap_err().contains("without an answer"));
        assert!(answer("+OK ready\r\n").unwrap_err().contains("not HTTP"));
    }

    #[test]
    fn a_target_is_encoded_once() {
        let (_, line) = ask("http://localhost:80/caf\u{e9} <b>%20?q={\"a\"}|[^]\\", String::new());
        assert_eq!(line, "GET /caf%C3%A9%20%3Cb%3E%20?q={%22a%22}|[^]\\ HTTP/1.1");
    }
}
