//! OpenAI's Chat Completions API, which llama.cpp, Ollama and vLLM also implement.

use serde_json::{Value, json};

use crate::models::protocol::{Call, ModelRequest, Protocol, Reply, Tool, Turn};

pub(super) struct OpenAi;

fn messages(turn: &Turn) -> Vec<Value> {
    match turn {
        Turn::User(text) => vec![json!({"role": "user", "content": text})],
        Turn::Model(echo) => vec![echo.clone()],
        Turn::Tools(all) => {
            let texts = all.iter().map(|(id, one)| json!({"role": "tool", "tool_call_id": id, "content": one.text}));
            // A tool's message can hold only text.
            let pictures = all.iter().filter_map(|(_, one)| one.picture.as_ref()).map(|png| {
                let picture =
                    json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{png}")}});
                json!({"role": "user", "content": [picture]})
            });
            texts.chain(pictures).collect()
        }
    }
}

impl Protocol for OpenAi {
    fn name(&self) -> &'static str {
        "openai"
    }

    fn place(&self) -> (&'static str, &'static str) {
        ("https://api.openai.com/v1", "/chat/completions")
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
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
            arguments: match &call["function"]["arguments"] {
                Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()),
                other => other.clone(),
            },
        };
        let calls: Vec<Call> = message["tool_calls"].as_array().into_iter().flatten().enumerate().map(call).collect();
        let text = message["content"].as_str().unwrap_or_default();
        let mut echo = json!({"role": "assistant", "content": text});
        let echoed = |call: &Call| {
            // A server would reject invalid JSON, even from its own model.
            let arguments = if call.arguments.is_object() { call.arguments.to_string() } else { "{}".into() };
            json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
        };
        if !calls.is_empty() {
            echo["tool_calls"] = calls.iter().map(echoed).collect();
        }
        let (tokens, is_cut) = (body["usage"]["total_tokens"].as_u64(), choice["finish_reason"] == "length");
        let is_refusal = message["refusal"].as_str().is_some_and(|why| !why.is_empty())
            || choice["finish_reason"] == "content_filter";
        Some(Reply { text: text.into(), calls, echo, tokens, is_cut, is_refusal })
    }
}
