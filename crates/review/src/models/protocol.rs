//! What every provider's API is asked, and answers.

use serde_json::Value;

pub(crate) struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub arguments: Value,
}

pub(crate) struct Call {
    pub id: String,
    pub name: String,
    /// A plain string if the model wrote invalid JSON.
    pub arguments: Value,
}

pub(crate) struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    /// The reply in the form in which it is sent back in the next request.
    pub echo: Value,
    pub tokens: Option<u64>,
    pub stop: Stop,
}

/// Why a reply ends where it does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    Finished,
    ReplyLimit,
    ContextFull,
    Refusal,
}

/// Parses a call's arguments. Text that is no JSON stays a string.
pub(super) fn parse_arguments(given: &Value) -> Value {
    given.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| given.clone())
}

pub(super) fn data_url(png: &str) -> String {
    format!("data:image/png;base64,{png}")
}

#[derive(Default)]
pub(crate) struct ToolResult {
    pub text: String,
    pub is_error: bool,
    /// A PNG, in Base64.
    pub picture: Option<String>,
}

pub(crate) enum Turn {
    User(String),
    Model(Value),
    /// Tool results, each with the id of its call.
    Tools(Vec<(String, ToolResult)>),
}

pub(crate) struct ModelRequest<'a> {
    pub system: &'a str,
    pub tools: &'a [Tool],
    pub turns: &'a [Turn],
}

pub(crate) trait Protocol: Sync {
    /// The endpoint, below the provider's base URL.
    fn path(&self) -> &'static str;
    fn request(&self, model: &str, question: &ModelRequest<'_>, max_tokens: u64) -> Value;
    fn reply(&self, body: &Value) -> Option<Reply>;
}
