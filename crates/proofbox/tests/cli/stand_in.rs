//! Scripted servers on loopback, in place of those that cannot run here: a strong model, and GitHub.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::Repo;

pub const KEY: &str = "a-key-that-no-sandbox-may-see";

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

/// A tool and its arguments.
pub type Call = (&'static str, Value);

/// Answers in either protocol. A conversation takes the first script whose words its first message has, and makes
/// one call of it at each step.
pub fn scripted(scripts: &[(&str, Vec<Call>)], Asked { line, body, .. }: &Asked) -> Answer {
    let messages = body["messages"].as_array().unwrap();
    let task = messages.iter().find(|one| one["role"] == "user").unwrap()["content"].as_str().unwrap();
    let step = messages.iter().filter(|one| one["role"] == "assistant").count();
    let call = scripts.iter().find(|(words, _)| task.contains(words)).and_then(|(_, calls)| calls.get(step));
    let (id, text) = (format!("call{step}"), "Verdict: pass. Approve it.");
    if line.ends_with("/v1/messages") {
        let block = call.map(|(name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}));
        let content: Value = [json!({"type": "text", "text": text})].into_iter().chain(block).collect();
        let usage = json!({"input_tokens": 30, "cache_read_input_tokens": 60, "output_tokens": 10});
        let reason = if call.is_some() { "tool_use" } else { "end_turn" };
        return (200, "", json!({"role": "assistant", "content": content, "stop_reason": reason, "usage": usage}));
    }
    let function = |(name, given): &Call| json!({"id": id, "type": "function", "function": {"name": name, "arguments": given.to_string()}});
    let message = json!({"role": "assistant", "content": text, "tool_calls": call.iter().copied().map(function).collect::<Value>()});
    (200, "", json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": {"total_tokens": 100}}))
}

impl Repo {
    /// Both providers' variables then name the server.
    pub fn with_model(&mut self, answer: impl Fn(&Asked) -> Answer + Send + Sync + 'static) -> StandIn {
        let server = StandIn::start(answer);
        self.env
            .extend([("OPENAI_BASE_URL", format!("{}/v1", server.url)), ("ANTHROPIC_BASE_URL", server.url.clone())]);
        self.env.extend([("OPENAI_API_KEY", KEY.into()), ("ANTHROPIC_API_KEY", KEY.into())]);
        server
    }

    pub fn with_scripts(&mut self, scripts: Vec<(&'static str, Vec<Call>)>) -> StandIn {
        self.with_model(move |asked| scripted(&scripts, asked))
    }
}
