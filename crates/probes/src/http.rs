//! One HTTP/1.1 request to a port of the sandbox.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::time::{Duration, Instant};

use proofbox_report::LocalUrl;
use proofbox_report::units::show_duration;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::sandbox::{ProbeSandbox, StepError, feeder};

const MAX_BYTES: usize = 8 << 20;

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

fn readable(file: &File, wait: Duration) -> bool {
    poll(&mut [PollFd::new(file, PollFlags::IN)], Timespec::try_from(wait).ok().as_ref()).is_ok_and(|ready| ready > 0)
}

fn unchunked(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let httparse::Status::Complete((start, size)) = httparse::parse_chunk_size(rest).ok()? else { return None };
        if size == 0 {
            return Some(body);
        }
        let (chunk, after) = rest[start..].split_at_checked(size.try_into().ok()?)?;
        body.extend(chunk);
        rest = after.strip_prefix(b"\r\n")?;
    }
}

/// `None` while the response is incomplete.
fn parse(bytes: &[u8], has_ended: bool, is_head: bool, interim: u8) -> Result<Option<Response>, StepError> {
    let mut headers = [httparse::EMPTY_HEADER; 200];
    let mut head = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) =
        head.parse(bytes).map_err(|cause| format!("the answer is not HTTP: {cause}"))?
    else {
        return Ok(None);
    };
    let headers = head
        .headers
        .iter()
        .map(|one| (one.name.to_ascii_lowercase(), String::from_utf8_lossy(one.value).into_owned()))
        .collect();
    let (response, rest) =
        (Response { status: head.code.unwrap_or(0).into(), headers, body: Vec::new() }, &bytes[start..]);
    if matches!(response.status, 100 | 102..200) {
        // This response is informational; the final one follows.
        return if interim < 20 {
            parse(rest, has_ended, is_head, interim + 1)
        } else {
            Err("it sends only interim answers".into())
        };
    }
    let length = response.header("content-length").and_then(|length| length.trim().parse::<usize>().ok());
    let body = match length {
        _ if is_head || matches!(response.status, ..200 | 204 | 304) => Some(Vec::new()),
        _ if response.header("transfer-encoding").is_some() => {
            rest.ends_with(b"\r\n\r\n").then(|| unchunked(rest)).flatten()
        }
        Some(length) => rest.get(..length).map(Into::into),
        None => has_ended.then(|| rest.into()),
    };
    Ok(body.map(|body| Response { body, ..response }))
}

pub(crate) fn send(sandbox: &ProbeSandbox, request: &Request<'_>, time: Duration) -> Result<Response, StepError> {
    let url = LocalUrl::parse(request.url)?;
    let path: String = url
        .path
        .bytes()
        .map(|byte| if byte.is_ascii_graphic() { char::from(byte).into() } else { format!("%{byte:02X}") })
        .collect();
    let length = (!request.body.is_empty() || !["GET", "HEAD"].contains(&request.method))
        .then(|| ("content-length", request.body.len().to_string()));
    let usual = [
        ("host", url.authority.into()),
        ("accept", "*/*".into()),
        ("user-agent", "proofbox".into()),
        ("connection", "close".into()),
    ];
    let headers: BTreeMap<&str, String> = usual
        .into_iter()
        .chain(request.headers.iter().map(|(name, value)| (name.as_str(), value.clone())))
        .chain(length)
        .collect();
    let lines: String =
        headers.iter().map(|(name, value)| format!("{name}: {}\r\n", value.replace(['\r', '\n'], " "))).collect();
    let head =
        format!("{} {}{path} HTTP/1.1\r\n{lines}\r\n", request.method, if path.starts_with('/') { "" } else { "/" });

    let mut connection = sandbox.live.connect(url.port).map_err(|_| format!("nothing listens on port {}", url.port))?;
    let writer = feeder(connection.to);
    let _ = writer.send([head.as_bytes(), &request.body].concat());
    let (began, mut bytes, mut buffer) = (Instant::now(), Vec::new(), vec![0; 1 << 16]);
    while began.elapsed() < time && !sandbox.is_over() {
        if !readable(&connection.from, Duration::from_millis(100)) {
            continue;
        }
        let length = connection.from.read(&mut buffer).unwrap_or(0);
        bytes.extend(&buffer[..length]);
        if let Some(response) = parse(&bytes, length == 0, request.method == "HEAD", 0)? {
            return Ok(response);
        } else if length == 0 {
            return Err(format!(
                "port {} closed the connection {}",
                url.port,
                if bytes.is_empty() { "without an answer" } else { "in mid-answer" }
            )
            .into());
        } else if bytes.len() > MAX_BYTES {
            return Err("the answer has more than 8 MiB; fetch it with `run`".into());
        }
    }
    Err(format!("there was no whole answer within {}", show_duration(time)).into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_answer_counts_only_when_it_is_whole() {
        let body = |text: &str, has_ended| {
            super::parse(format!("HTTP/1.1 200 OK\r\n{text}").as_bytes(), has_ended, false, 0)
                .unwrap()
                .map(|one| one.body)
        };
        assert_eq!(body("Content-Length: 2\r\n\r\nab", false), Some(b"ab".into()));
        let hinted = super::parse(b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 500 No\r\n\r\n", true, false, 0);
        assert_eq!(hinted.unwrap().unwrap().status, 500);
        assert_eq!(body("Content-Length: 3\r\n\r\nab", true), None);
        assert_eq!((body("\r\nab", false), body("\r\nab", true)), (None, Some(b"ab".into())));
        assert_eq!(body("Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n", false), Some(b"ab".into()));
        assert_eq!(body("Transfer-Encoding: chunked\r\n\r\nffffffffffffffff\r\n\r\n", true), None);
    }
}
