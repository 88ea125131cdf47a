//! A scripted model that reasons, in all three protocols. It refuses the histories that the real providers refuse.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde_json::{Value, json};

use crate::stand_in::{Answer, Asked, StandIn};
use crate::support::Repo;

pub const KEY: &str = "a-key-that-no-sandbox-may-see";
/// Like OpenAI's current models, this one takes tools only through the Responses API.
pub const REASONER: &str = "reasoner";
const TEXT: &str = "Verdict: pass. Approve it.";

/// A tool and its arguments.
pub type Call = (&'static str, Value);

pub fn invalid(message: &str) -> Answer {
    (400, "", json!({"error": {"type": "invalid_request_error", "message": message}}))
}

/// Binds reasoning to all that came before it.
fn signature(before: &[Value]) -> String {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(json!(before).to_string()).to_string()
}

fn messages(history: &[Value], id: &str, call: Option<&Call>) -> Answer {
    for (place, message) in history.iter().enumerate().filter(|(_, one)| one["role"] == "assistant") {
        if message["content"][0]["signature"] != signature(&history[..place]) {
            return invalid("Invalid `signature` in `thinking` block. The block is bound to a different conversation.");
        } else if message["content"].as_array().unwrap().last().unwrap()["type"] == "thinking" {
            return invalid("The final block in an assistant message cannot be `thinking`.");
        }
    }
    let thinking = json!({"type": "thinking", "thinking": "", "signature": signature(history)});
    let block = call.map(|(name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}));
    let content: Value = [thinking, json!({"type": "text", "text": TEXT})].into_iter().chain(block).collect();
    let usage = json!({"input_tokens": 30, "cache_read_input_tokens": 60, "output_tokens": 10});
    let reason = if call.is_some() { "tool_use" } else { "end_turn" };
    (200, "", json!({"role": "assistant", "content": content, "stop_reason": reason, "usage": usage}))
}

fn responses(history: &[Value], id: &str, call: Option<&Call>) -> Answer {
    for (place, item) in history.iter().enumerate() {
        let has_reasoning = place > 0 && history[place - 1]["encrypted_content"] == signature(&history[..place - 1]);
        if item["role"] == "assistant" && !has_reasoning {
            return invalid("An item of type 'message' was provided without its required 'reasoning' item.");
        } else if item["type"] == "reasoning" && history.get(place + 1).is_none_or(|next| next["role"] != "assistant") {
            return invalid("An item of type 'reasoning' was provided without its required following item.");
        } else if item["type"] == "function_call"
            && !history[place + 1..].iter().any(|later| later["call_id"] == item["call_id"])
        {
            return invalid("No tool output found for function call.");
        }
    }
    let reasoning = json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": signature(history)});
    let content = json!([{"type": "output_text", "text": TEXT, "annotations": []}]);
    let message =
        json!({"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": content});
    let call = call.map(
        |(name, given)| json!({"type": "function_call", "call_id": id, "name": name, "arguments": given.to_string()}),
    );
    let output: Value = [reasoning, message].into_iter().chain(call).collect();
    (200, "", json!({"status": "completed", "error": null, "output": output, "usage": {"total_tokens": 100}}))
}

/// The model `deepseek` reasons as DeepSeek's do.
fn chat_completions(model: &Value, history: &[Value], id: &str, call: Option<&Call>) -> Answer {
    let lacks_reasoning = |one: &Value| one["role"] == "assistant" && one["reasoning_content"].is_null();
    if model == REASONER {
        return invalid("Function tools are not supported for it in /v1/chat/completions. Use /v1/responses.");
    } else if model == "deepseek" && history.iter().any(lacks_reasoning) {
        return invalid("The reasoning_content in the thinking mode must be passed back to the API.");
    }
    let function = |(name, given): &Call| json!({"id": id, "type": "function", "function": {"name": name, "arguments": given.to_string()}});
    let mut message =
        json!({"role": "assistant", "content": TEXT, "tool_calls": call.into_iter().map(function).collect::<Value>()});
    if model == "deepseek" {
        message["reasoning_content"] = "".into();
    }
    (200, "", json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": {"total_tokens": 100}}))
}

/// A conversation takes the first script whose words its first message has, and makes one call of it at each step.
pub fn scripted(scripts: &[(&str, Vec<Call>)], Asked { line, body, .. }: &Asked) -> Answer {
    let history = body["messages"].as_array().or(body["input"].as_array()).unwrap();
    let task = history.iter().find(|one| one["role"] == "user").unwrap()["content"].as_str().unwrap();
    let step = history.iter().filter(|one| one["role"] == "assistant").count();
    let call = scripts.iter().find(|(words, _)| task.contains(words)).and_then(|(_, calls)| calls.get(step));
    let id = &format!("call{step}");
    match &**line {
        "POST /v1/messages" => messages(history, id, call),
        "POST /v1/responses" => responses(history, id, call),
        "POST /v1/chat/completions" => chat_completions(&body["model"], history, id, call),
        other => panic!("{other}"),
    }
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
