//! OpenAI's Responses API. Its reasoning models take tools only here.

use serde_json::{Value, json};

use crate::models::protocol::{
    Call, ModelRequest, Protocol, Reply, Stop, Tool, ToolResult, Turn, data_url, parse_arguments,
};

/// The API refuses a lower limit.
const MIN_OUTPUT_TOKENS: u64 = 16;

pub(super) struct Responses;

fn output((id, ToolResult { text, picture, .. }): &(String, ToolResult)) -> Value {
    let output = picture.as_ref().map_or(json!(text), |png| {
        json!([{"type": "input_text", "text": text}, {"type": "input_image", "image_url": data_url(png), "detail": "auto"}])
    });
    json!({"type": "function_call_output", "call_id": id, "output": output})
}

fn items(turn: &Turn) -> Vec<Value> {
    match turn {
        Turn::User(text) => vec![json!({"role": "user", "content": text})],
        Turn::Model(echo) => echo.as_array().cloned().unwrap_or_default(),
        Turn::Tools(all) => all.iter().map(output).collect(),
    }
}

impl Protocol for Responses {
    fn path(&self) -> &'static str {
        "/responses"
    }

    fn request(&self, model: &str, question: &ModelRequest<'_>, max_tokens: u64) -> Value {
        // A strict tool could have no optional argument.
        let tool = |Tool { name, description, arguments }: &Tool| json!({"type": "function", "name": name, "description": description, "parameters": arguments, "strict": false});
        json!({
            "model": model,
            "instructions": question.system,
            "input": question.turns.iter().flat_map(items).collect::<Value>(),
            "tools": question.tools.iter().map(tool).collect::<Value>(),
            "max_output_tokens": max_tokens.max(MIN_OUTPUT_TOKENS),
            // OpenAI keeps no copy of the code. The reasoning comes encrypted, and goes back with the next request.
            "store": false,
        })
    }

    fn reply(&self, body: &Value) -> Option<Reply> {
        let items = body["output"].as_array().filter(|_| body["error"].is_null())?;
        let of_type = |kind: &'static str| items.iter().filter(move |item| item["type"] == kind);
        let parts = || of_type("message").filter_map(|message| message["content"].as_array()).flatten();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let call = |item: &Value| Call {
            id: text(&item["call_id"]),
            name: text(&item["name"]),
            arguments: parse_arguments(&item["arguments"]),
        };
        // The API refuses reasoning that nothing follows, as in a reply that was cut off.
        let answered = items.iter().rposition(|item| item["type"] != "reasoning").map_or(0, |last| last + 1);
        let stop = match body["incomplete_details"]["reason"].as_str() {
            _ if parts().any(|part| part["type"] == "refusal") => Stop::Refusal,
            Some("content_filter") => Stop::Refusal,
            Some(_) => Stop::ReplyLimit,
            None => Stop::Finished,
        };
        Some(Reply {
            text: parts().map(|part| text(&part["text"])).collect(),
            calls: of_type("function_call").map(call).collect(),
            echo: items[..answered].into(),
            tokens: body["usage"]["total_tokens"].as_u64(),
            stop,
        })
    }
}
