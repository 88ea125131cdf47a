//! OpenAI's Chat Completions API, as compatible servers implement it: DeepSeek, llama.cpp, Ollama, vLLM and others.

use serde_json::{Value, json};

use crate::models::protocol::{Call, ModelRequest, Protocol, Reply, Stop, Tool, Turn, data_url, parse_arguments};

/// The fields in which servers send a model's reasoning. DeepSeek refuses a history without its own, even an empty one.
const REASONING: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_details"];

pub(super) struct ChatCompletions;

fn messages(turn: &Turn) -> Vec<Value> {
    match turn {
        Turn::User(text) => vec![json!({"role": "user", "content": text})],
        Turn::Model(echo) => vec![echo.clone()],
        Turn::Tools(all) => {
            let texts = all.iter().map(|(id, one)| json!({"role": "tool", "tool_call_id": id, "content": one.text}));
            // A tool's message can hold only text.
            let pictures = all.iter().filter_map(|(_, one)| one.picture.as_ref()).map(|png| {
                let picture = json!({"type": "image_url", "image_url": {"url": data_url(png)}});
                json!({"role": "user", "content": [picture]})
            });
            texts.chain(pictures).collect()
        }
    }
}

impl Protocol for ChatCompletions {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn request(&self, model: &str, question: &ModelRequest<'_>, max_tokens: u64) -> Value {
        let system = json!({"role": "system", "content": question.system});
        let tool = |Tool { name, description, arguments }: &Tool| json!({"type": "function", "function": {"name": name, "description": description, "parameters": arguments}});
        json!({
            "model": model,
            "messages": std::iter::once(system).chain(question.turns.iter().flat_map(messages)).collect::<Value>(),
            "tools": question.tools.iter().map(tool).collect::<Value>(),
            "max_completion_tokens": max_tokens,
        })
    }

    fn reply(&self, body: &Value) -> Option<Reply> {
        let choice = &body["choices"][0];
        let message = Some(&choice["message"]).filter(|message| message.is_object())?;
        // Servers differ in whether a call has an id, and in whether its arguments are a string.
        let call = |(place, call): (usize, &Value)| Call {
            id: call["id"].as_str().filter(|id| !id.is_empty()).map_or_else(|| format!("call_{place}"), Into::into),
            name: call["function"]["name"].as_str().unwrap_or_default().into(),
            arguments: parse_arguments(&call["function"]["arguments"]),
        };
        let sent = message["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
        let calls: Vec<Call> = sent.iter().enumerate().map(call).collect();
        let text = message["content"].as_str().unwrap_or_default();
        let mut echo = json!({"role": "assistant", "content": text});
        copy_fields(message, &REASONING, &mut echo);
        let echoed = |(call, sent): (&Call, &Value)| {
            // A server would reject invalid JSON, even from its own model.
            let arguments = if call.arguments.is_object() { call.arguments.to_string() } else { "{}".into() };
            let mut echo =
                json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
            // Gemini keeps the signature of its reasoning here.
            copy_fields(sent, &["extra_content"], &mut echo);
            echo
        };
        if !calls.is_empty() {
            echo["tool_calls"] = calls.iter().zip(sent).map(echoed).collect();
        }
        let stop = match choice["finish_reason"].as_str() {
            _ if message["refusal"].as_str().is_some_and(|why| !why.is_empty()) => Stop::Refusal,
            Some("content_filter") => Stop::Refusal,
            Some("length") => Stop::ReplyLimit,
            _ => Stop::Finished,
        };
        Some(Reply { text: text.into(), calls, echo, tokens: body["usage"]["total_tokens"].as_u64(), stop })
    }
}

fn copy_fields(from: &Value, names: &[&str], to: &mut Value) {
    names.iter().filter(|name| !from[name].is_null()).for_each(|name| to[name] = from[name].clone());
}
