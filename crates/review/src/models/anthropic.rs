//! Anthropic's Messages API.

use serde_json::{Value, json};

use crate::models::protocol::{Call, ModelRequest, Protocol, Reply, Stop, Tool, ToolResult, Turn};

const COUNTS: [&str; 4] = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

pub(super) struct Anthropic;

fn result((id, ToolResult { text, is_error, picture }): &(String, ToolResult)) -> Value {
    let picture = picture
        .iter()
        .map(|png| json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png}}));
    let content: Value = [json!({"type": "text", "text": text})].into_iter().chain(picture).collect();
    json!({"type": "tool_result", "tool_use_id": id, "is_error": is_error, "content": content})
}

/// `None` for an empty message, which the API would reject.
fn message(turn: &Turn) -> Option<Value> {
    match turn {
        Turn::User(text) => Some(json!({"role": "user", "content": text})),
        Turn::Model(blocks) => blocks.get(0).map(|_| json!({"role": "assistant", "content": blocks})),
        Turn::Tools(all) => Some(json!({"role": "user", "content": all.iter().map(result).collect::<Value>()})),
    }
}

impl Protocol for Anthropic {
    fn path(&self) -> &'static str {
        "/v1/messages"
    }

    fn request(&self, model: &str, question: &ModelRequest<'_>, max_tokens: u64) -> Value {
        let tool = |Tool { name, description, arguments }: &Tool| json!({"name": name, "description": description, "input_schema": arguments});
        json!({
            "model": model,
            "system": question.system,
            "messages": question.turns.iter().filter_map(message).collect::<Value>(),
            "tools": question.tools.iter().map(tool).collect::<Value>(),
            "max_tokens": max_tokens,
            "cache_control": {"type": "ephemeral"},
        })
    }

    fn reply(&self, body: &Value) -> Option<Reply> {
        let blocks = body["content"].as_array()?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let call = |block: &Value| Call {
            id: text(&block["id"]),
            name: text(&block["name"]),
            arguments: block["input"].clone(),
        };
        let is_blank = |block: &&Value| block["type"] == "text" && text(&block["text"]).trim().is_empty();
        // Thinking goes back unchanged. But a message may not end in it, as a reply that was cut off can.
        let mut echo: Vec<Value> = blocks.iter().filter(|block| !is_blank(block)).cloned().collect();
        while echo.pop_if(|last| last["type"] == "thinking" || last["type"] == "redacted_thinking").is_some() {}
        Some(Reply {
            text: blocks.iter().map(|block| text(&block["text"])).collect(),
            calls: blocks.iter().filter(|block| block["type"] == "tool_use").map(call).collect(),
            echo: echo.into(),
            tokens: COUNTS.iter().filter_map(|name| body["usage"][name].as_u64()).reduce(u64::saturating_add),
            stop: match body["stop_reason"].as_str() {
                Some("max_tokens") => Stop::ReplyLimit,
                Some("model_context_window_exceeded") => Stop::ContextFull,
                Some("refusal") => Stop::Refusal,
                _ => Stop::Finished,
            },
        })
    }
}
