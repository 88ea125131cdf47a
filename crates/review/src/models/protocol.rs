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
    /// The reply hit the token limit.
    pub is_cut: bool,
    pub is_refusal: bool,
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
    fn name(&self) -> &'static str;
    /// The default base URL, which the variable `NAME_BASE_URL` overrides, and the endpoint's path.
    fn place(&self) -> (&'static str, &'static str);
    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)>;
    fn request(&self, model: &str, question: &ModelRequest<'_>, max_tokens: u64) -> Value;
    fn reply(&self, body: &Value) -> Option<Reply>;
}
