//! A scripted server on loopback, in place of those that cannot run here: a strong model, and GitHub.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Asked {
    /// The method and the path.
    pub line: String,
    /// In small letters.
    pub head: String,
    pub body: Value,
}

/// A status, further lines of the head, and a body.
pub type Answer = (u16, &'static str, Value);

pub struct StandIn {
    pub url: String,
    exchanges: Arc<Mutex<Vec<(Asked, Answer)>>>,
}

impl StandIn {
    pub fn start(answer: impl Fn(&Asked) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), exchanges: Arc::default() };
        let shared = Arc::new((answer, Arc::clone(&server.exchanges)));
        std::thread::spawn(move || {
            for (mut stream, shared) in listener.incoming().flatten().map(|stream| (stream, Arc::clone(&shared))) {
                std::thread::spawn(move || {
                    let mut reader = BufReader::new(&stream);
                    let lines: Vec<String> =
                        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                    let head = lines.join("\n").to_lowercase();
                    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                    let body = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
                    let asked = Asked { line: lines[0].replace(" HTTP/1.1", ""), head, body };
                    let (status, more, body) = shared.0(&asked);
                    let text = body.to_string();
                    shared.1.lock().unwrap().push((asked, (status, more, body)));
                    let _ = write!(
                        stream,
                        "HTTP/1.1 {status} \r\n{more}Content-Length: {}\r\nConnection: close\r\n\r\n{text}",
                        text.len()
                    );
                });
            }
        });
        server
    }

    pub fn exchanges(&self) -> Vec<(Asked, Answer)> {
        self.exchanges.lock().unwrap().clone()
    }

    /// All that it has been told.
    pub fn heard(&self) -> String {
        self.exchanges().iter().map(|(asked, _)| asked.body.to_string()).collect()
    }
}
