//! Clients for the OpenAI and Anthropic protocols, with retries.

mod anthropic;
mod chat_completions;
pub(crate) mod protocol;
mod provider;
mod responses;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use proofbox_net::client::{Answer, Client, backoff, pause};
use proofbox_sandbox::Operator;
use proofbox_store::{Error, Progress};
use serde_json::Value;

use crate::budget::Meter;
use crate::models::protocol::{ModelRequest, Protocol, Reply, Stop};
use crate::models::provider::{Provider, is_openai};

const MAX_TRIES: u32 = 5;
/// A model's reasoning counts toward this limit. It is halved for a server that refuses it, down to the next.
const REPLY_LIMIT: u64 = 64_000;
const LOWEST_REPLY_LIMIT: u64 = 2000;
const REPLY_LIMIT_NAMES: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
const LONGEST_REQUEST: Duration = Duration::from_secs(1800);
/// Error codes of a 429 response for which retrying does not help.
const OUT_OF_MONEY: [&str; 4] = ["insufficient_quota", "spend_limit", "usage_limit", "credit_balance"];
const OUT_OF_CONTEXT: [&str; 4] = ["context length", "context size", "context window", "prompt is too long"];

pub(crate) enum ModelError {
    /// The conversation exceeds the model's context window.
    TooLong(String),
    /// The provider rejected the request as invalid.
    Invalid(String),
    Failed(String),
}

#[derive(Clone)]
pub struct Model {
    provider: Provider,
    name: String,
    client: Client,
    server: Arc<ServerTraits>,
}

/// What is known of a server, in part from its refusals. All conversations with the model share it.
struct ServerTraits {
    needs_responses_api: AtomicBool,
    reply_limit: AtomicU64,
}

/// How long to wait before a retry, or `None` for no retry. Both providers' official clients use these rules.
fn retry_delay(answer: &Answer, tries: u32) -> Option<Duration> {
    let is_passing = match answer.headers.get("x-should-retry").map(String::as_str) {
        _ if OUT_OF_MONEY.iter().any(|code| answer.body["error"].to_string().contains(code)) => false,
        Some(told @ ("true" | "false")) => told == "true",
        _ => matches!(answer.status, 408 | 409 | 429 | 500..),
    };
    is_passing.then(|| answer.retry_after().unwrap_or_else(|| backoff(tries)))
}

impl Model {
    /// `PROVIDER:NAME`, whose address and key are in the provider's usual variables; or `PROVIDER:NAME@URL`, which gets
    /// no key.
    pub fn named(written: &str, operator: &Operator) -> Result<Self, Error> {
        let wrong = |why: &str| {
            Error::Input(format!("cannot use the model {}: {why}", proofbox_net::without_credentials(written)))
        };
        let (provider, rest) = written.split_once(':').unwrap_or_default();
        let (name, own) = rest.find("@http").map_or((rest, None), |at| (&rest[..at], Some(rest[at + 1..].to_owned())));
        let provider = Provider::ALL
            .into_iter()
            .find(|one| one.name() == provider && !name.trim().is_empty())
            .ok_or_else(|| wrong("write openai:NAME, which fits llama.cpp, Ollama and vLLM too, or anthropic:NAME"))?;
        let [key_name, url_name] =
            ["API_KEY", "BASE_URL"].map(|end| format!("{}_{end}", provider.name().to_uppercase()));
        let given = |name: &str| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty());
        let (key, url) = (given(&key_name).filter(|_| own.is_none()), own.or_else(|| given(&url_name)));
        if key.is_none() && url.is_none() {
            return Err(wrong(&format!("set {key_name}, or name a server of your own in {url_name}")));
        } else if key.is_some() && operator.pass_env.contains(&key_name) {
            return Err(wrong(&format!(
                "`pass_env` would show {key_name} to the change; take it out of proofbox's config.toml"
            )));
        }
        let url = url.unwrap_or_else(|| provider.default_url().into());
        let client = Client::new(&url, provider.headers(key.as_deref()), key).map_err(|why| wrong(&why))?;
        let server = ServerTraits { needs_responses_api: is_openai(&url).into(), reply_limit: REPLY_LIMIT.into() };
        Ok(Self { provider, name: name.into(), client, server: Arc::new(server) })
    }

    pub fn label(&self) -> String {
        format!("{}:{}", self.provider.name(), self.name)
    }

    pub(crate) fn remedy(&self) -> String {
        format!(
            "check the model's name, its key and the server at {}; or do without, with --model none",
            self.client.base()
        )
    }

    pub(crate) fn ask(&self, question: &ModelRequest<'_>, meter: &Meter<'_>) -> Result<Reply, ModelError> {
        let mut limit = self.server.reply_limit.load(Ordering::Relaxed);
        loop {
            let uses_chat =
                self.provider == Provider::OpenAi && !self.server.needs_responses_api.load(Ordering::Relaxed);
            let protocol: &dyn Protocol = match self.provider {
                Provider::Anthropic => &anthropic::Anthropic,
                Provider::OpenAi if uses_chat => &chat_completions::ChatCompletions,
                Provider::OpenAi => &responses::Responses,
            };
            let max_tokens = meter.tokens_left().clamp(1, limit);
            let body = protocol.request(&self.name, question, max_tokens);
            let answer = self.send(protocol.path(), &body, meter)?;
            if answer.status == 200 {
                return read_reply(protocol, &body, &answer, meter);
            }
            let why = format!("answers {}", answer.error_text());
            let names = |words: &[&str]| words.iter().any(|words| why.contains(words));
            let is_invalid = matches!(answer.status, 400 | 413 | 422);
            // A gateway passes on OpenAI's advice to use the other API.
            if uses_chat && question.turns.len() == 1 && names(&["v1/responses"]) {
                self.server.needs_responses_api.store(true, Ordering::Relaxed);
            // Some servers count the limit toward the context, whether or not the reply would reach it.
            } else if is_invalid
                && max_tokens > LOWEST_REPLY_LIMIT
                && (names(&REPLY_LIMIT_NAMES) || names(&["context length"]))
            {
                limit = (max_tokens / 2).max(LOWEST_REPLY_LIMIT);
                // What fits the context depends on the conversation, so only the model's own limit is remembered.
                if !names(&OUT_OF_CONTEXT) {
                    self.server.reply_limit.fetch_min(limit, Ordering::Relaxed);
                }
            } else if names(&OUT_OF_CONTEXT) {
                return Err(ModelError::TooLong(why));
            } else {
                return Err(if is_invalid { ModelError::Invalid(why) } else { ModelError::Failed(why) });
            }
        }
    }

    /// Sends a request until the answer is one that another try would not change.
    fn send(&self, path: &str, body: &Value, meter: &Meter<'_>) -> Result<Answer, ModelError> {
        let (is_over, mut tries) = (|| meter.is_cancelled(), 0);
        loop {
            tries += 1;
            let answer = self.client.send(("POST", path), Some(body), LONGEST_REQUEST, &is_over);
            let wait = match &answer {
                Ok(answer) if answer.status == 200 => None,
                Ok(answer) => retry_delay(answer, tries),
                Err(_) => Some(backoff(tries)),
            };
            match wait.filter(|wait| tries < MAX_TRIES && *wait < meter.time_left() && !is_over()) {
                Some(wait) => pause(wait, &is_over),
                None => return answer.map_err(|why| ModelError::Failed(format!("does not answer: {why}"))),
            }
        }
    }
}

fn read_reply(
    protocol: &dyn Protocol,
    request: &Value,
    answer: &Answer,
    meter: &Meter<'_>,
) -> Result<Reply, ModelError> {
    let unread = || ModelError::Failed(format!("gives no reply of its protocol: {}", answer.error_text()));
    let mut reply = protocol.reply(&answer.body).ok_or_else(unread)?;
    // Some servers report no token count.
    let guess = || (request.to_string().len() + answer.body.to_string().len()) as u64 / 4;
    meter.spend(*reply.tokens.get_or_insert_with(guess));
    match reply.stop {
        Stop::Refusal => Err(ModelError::Failed("declines the task".into())),
        Stop::ContextFull => Err(ModelError::TooLong("has too small a context for the task".into())),
        Stop::Finished | Stop::ReplyLimit => Ok(reply),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn wait(status: u16, headers: &[(&str, &str)], code: &str) -> Option<Duration> {
        let headers = headers.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        retry_delay(&Answer { status, headers, body: json!({"error": {"code": code}}) }, 2)
    }

    #[test]
    fn only_what_may_pass_is_tried_again_and_no_sooner_than_the_server_says() {
        assert!(
            [408, 409, 429, 500, 529]
                .iter()
                .all(|status| (750..=1000).contains(&wait(*status, &[], "").unwrap().as_millis()))
        );
        assert!([400, 401, 403, 404].iter().all(|status| wait(*status, &[], "").is_none()));
        assert_eq!(wait(429, &[("retry-after", "7")], ""), Some(Duration::from_secs(7)));
        assert_eq!(wait(429, &[("retry-after", "7"), ("retry-after-ms", "250")], ""), Some(Duration::from_millis(250)));
        assert_eq!([wait(429, &[], "insufficient_quota"), wait(500, &[("x-should-retry", "false")], "")], [None, None]);
    }
}
