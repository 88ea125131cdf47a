//! Clients for the OpenAI and Anthropic protocols, with retries.

mod anthropic;
mod openai;
pub(crate) mod protocol;

use std::time::Duration;

use proofbox_net::client::{Answer, Client, backoff, pause};
use proofbox_sandbox::Operator;
use proofbox_store::{Error, Progress};

use crate::budget::Meter;
use crate::models::protocol::{ModelRequest, Protocol, Reply};

const MAX_TRIES: u32 = 5;
const MAX_TOKENS_OF_A_REPLY: u64 = 8192;
const LONGEST_REQUEST: Duration = Duration::from_secs(600);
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
    protocol: &'static dyn Protocol,
    name: String,
    client: Client,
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
        let protocols: [&'static dyn Protocol; 2] = [&openai::OpenAi, &anthropic::Anthropic];
        let protocol = protocols.into_iter().find(|one| one.name() == provider && !name.trim().is_empty());
        let protocol = protocol
            .ok_or_else(|| wrong("write openai:NAME, which fits llama.cpp, Ollama and vLLM too, or anthropic:NAME"))?;
        let [key_name, url_name] = ["API_KEY", "BASE_URL"].map(|end| format!("{}_{end}", provider.to_uppercase()));
        let given = |name: &str| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty());
        let (key, url) = (given(&key_name).filter(|_| own.is_none()), own.or_else(|| given(&url_name)));
        if key.is_none() && url.is_none() {
            return Err(wrong(&format!("set {key_name}, or name a server of your own in {url_name}")));
        } else if key.is_some() && operator.pass_env.contains(&key_name) {
            return Err(wrong(&format!(
                "`pass_env` would show {key_name} to the change; take it out of proofbox's config.toml"
            )));
        }
        let url = url.unwrap_or_else(|| protocol.place().0.into());
        let client = Client::new(&url, protocol.headers(key.as_deref()), key).map_err(|why| wrong(&why))?;
        Ok(Self { protocol, name: name.into(), client })
    }

    pub fn label(&self) -> String {
        format!("{}:{}", self.protocol.name(), self.name)
    }

    pub(crate) fn remedy(&self) -> String {
        format!(
            "check the model's name, its key and the server at {}; or do without, with --model none",
            self.client.base()
        )
    }

    pub(crate) fn ask(&self, question: &ModelRequest<'_>, meter: &Meter<'_>) -> Result<Reply, ModelError> {
        let body = self.protocol.request(&self.name, question, meter.tokens_left().clamp(1, MAX_TOKENS_OF_A_REPLY));
        let (is_over, mut tries) = (|| meter.is_cancelled(), 0);
        loop {
            tries += 1;
            let (refusal, wait) =
                match self.client.send(("POST", self.protocol.place().1), Some(&body), LONGEST_REQUEST, &is_over) {
                    Ok(answer) if answer.status == 200 => {
                        let unread =
                            || ModelError::Failed(format!("gives no reply of its protocol: {}", answer.error_text()));
                        let mut reply = self.protocol.reply(&answer.body).ok_or_else(unread)?;
                        // Some servers report no token count.
                        let guess = || (body.to_string().len() + answer.body.to_string().len()) as u64 / 4;
                        meter.spend(*reply.tokens.get_or_insert_with(guess));
                        return if reply.is_refusal {
                            Err(ModelError::Failed("declines the task".into()))
                        } else {
                            Ok(reply)
                        };
                    }
                    Ok(answer) => {
                        let why = format!("answers {}", answer.error_text());
                        let refusal = match answer.status {
                            _ if OUT_OF_CONTEXT.iter().any(|words| why.contains(words)) => {
                                return Err(ModelError::TooLong(why));
                            }
                            400 | 413 | 422 => ModelError::Invalid(why),
                            _ => ModelError::Failed(why),
                        };
                        (refusal, retry_delay(&answer, tries))
                    }
                    Err(why) => (ModelError::Failed(format!("does not answer: {why}")), Some(backoff(tries))),
                };
            match wait.filter(|wait| tries < MAX_TRIES && *wait < meter.time_left() && !is_over()) {
                Some(wait) => pause(wait, &is_over),
                None => return Err(refusal),
            }
        }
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
