//! Conversations with a chat agent.

use std::time::Duration;

use proofbox_report::{Chat, Files, Probe, Step};
use serde_json::{Value, json};

use crate::expect::{Values, quoting};
use crate::http::{Request, send};
use crate::sandbox::{ProbeSandbox, StepError};

/// JSON pointers to the reply in common chat APIs.
const REPLIES: [&str; 7] = [
    "/choices/0/message/content",
    "/content/0/text",
    "/message/content",
    "/reply",
    "/response",
    "/message",
    "/content",
];

/// Replaces each `replay` step with the user's turns of that conversation. The last turn gets the step's expectations.
pub fn expand_replays(probe: &mut Probe, files: &dyn Files) -> Result<(), String> {
    for step in std::mem::take(&mut probe.steps) {
        let Some(path) = &step.replay else {
            probe.steps.push(step);
            continue;
        };
        let wrong = |why: &str| format!("the probe {:?} replays {path}, which {why}", probe.name);
        let text =
            files.text(path.trim_start_matches("./")).ok_or_else(|| wrong("is not in the repository; commit it"))?;
        let recorded: Value = serde_json::from_str(&text).map_err(|cause| wrong(&format!("is not JSON: {cause}")))?;
        let messages = recorded.get("messages").unwrap_or(&recorded).as_array().into_iter().flatten();
        let said = messages
            .filter(|one| one["role"] == "user")
            .filter_map(|one| one["content"].as_str().or(one["content"][0]["text"].as_str()));
        let mut turns: Vec<Step> = said
            .map(|text| Step { say: Some(text.into()), timeout: step.timeout.clone(), ..Step::default() })
            .collect();
        let last = turns.pop().ok_or_else(|| wrong(r#"has no message like {"role": "user", "content": "..."}"#))?;
        probe.steps.extend(turns.into_iter().chain([Step { say: last.say, replay: None, ..step }]));
    }
    Ok(())
}

fn with_messages(request: Value, messages: &[Value]) -> Value {
    match request {
        Value::String(text) if text == "${messages}" => messages.into(),
        Value::Object(fields) => {
            fields.into_iter().map(|(name, field)| (name, with_messages(field, messages))).collect()
        }
        other => other,
    }
}

/// Appends the user's message and the reply to `messages`.
pub(crate) fn say(
    sandbox: &ProbeSandbox,
    chat: &Chat,
    values: &Values,
    messages: &mut Vec<Value>,
    text: &str,
    time: Duration,
) -> Result<String, StepError> {
    messages.push(json!({"role": "user", "content": text}));
    let mut values = values.clone();
    values.0.insert("say".into(), text.into());
    let request =
        with_messages(values.fill_json(chat.json.as_ref().unwrap_or(&json!({"messages": "${messages}"}))), messages);
    let answer = if let Some(command) = &chat.run {
        let ran = sandbox.within("", &values.0).run(command, &[], request.to_string().into(), time)?;
        if ran.status != 0 {
            return Err(StepError::exit(
                ran.status,
                quoting(&format!("the agent exits with status {}", ran.status), &String::from_utf8_lossy(&ran.err)),
            ));
        }
        ran.out
    } else {
        let own = chat.headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), values.fill(value)));
        let headers = [("content-type".into(), "application/json".into())].into_iter().chain(own).collect();
        let url = values.fill(chat.url.as_deref().unwrap_or_default());
        let response =
            send(sandbox, &Request { method: "POST", url: &url, headers, body: request.to_string().into() }, time)?;
        if response.status >= 300 {
            return Err(quoting(
                &format!("the agent answers {}", response.status),
                &String::from_utf8_lossy(&response.body),
            )
            .into());
        }
        response.body
    };
    let (answer, json) =
        (String::from_utf8_lossy(&answer), serde_json::from_slice::<Value>(&answer).unwrap_or_default());
    let at = |pointer: &str| json.pointer(pointer)?.as_str();
    let reply = match &chat.reply {
        Some(pointer) => {
            at(pointer).ok_or_else(|| quoting(&format!("the answer has no text at {pointer}"), &answer))?
        }
        None if json.is_object() => REPLIES
            .into_iter()
            .find_map(at)
            .ok_or_else(|| quoting("the answer has no reply; if it should, give `chat` a `reply` pointer", &answer))?,
        None => answer.trim(),
    };
    messages.push(json!({"role": "assistant", "content": reply}));
    Ok(reply.into())
}
