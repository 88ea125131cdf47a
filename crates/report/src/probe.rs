//! What `proofbox.toml` says about running the program: its services, and the probes that use it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::change::check_path;
use crate::local_url::LocalUrl;
use crate::step::Step;
use crate::units;

const USUAL_CONVERSATIONS: u32 = 5;
const MAX_REPEATS: u32 = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// Its name in reports and in `needs`.
    pub name: String,
    /// The command. It should stay in the foreground. One that exits with 0 may be a daemon's, or a migration.
    pub run: String,
    /// The folder in which it runs.
    #[serde(default)]
    pub dir: String,
    /// Further variables.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// How to tell that it is ready: a URL that answers below 400, a port, `{ log = "TEXT" }` or `{ run = "COMMAND" }`.
    #[schema(value_type = Option<Value>)]
    pub ready: Option<Ready>,
    /// The time for getting ready, and again for `seed`. By default `"60s"`.
    #[serde(default, deserialize_with = "units::duration")]
    #[schema(value_type = Option<String>)]
    pub timeout: Option<Duration>,
    /// How long it must stay up, once it is ready, before anything else starts.
    #[serde(default, deserialize_with = "units::duration")]
    #[schema(value_type = Option<String>)]
    pub settle: Option<Duration>,
    /// A command that fills it with data.
    pub seed: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "`ready` is a URL, a port, { log = \"TEXT\" } or { run = \"COMMAND\" }"
)]
pub enum Ready {
    Port(u16),
    Url(String),
    Log { log: String },
    Run { run: String },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Probe {
    /// Reports call it `probe:NAME`. `--must-fix` takes either.
    pub name: String,
    /// One command that must succeed, in place of `steps`.
    run: Option<String>,
    /// Each has one action, and what is expected of it. The probe ends at the first that fails.
    pub steps: Vec<Step>,
    /// The folder in which it runs.
    pub dir: String,
    /// Further variables.
    pub env: BTreeMap<String, String>,
    /// How `say` and `replay` reach a chat agent.
    pub chat: Option<Chat>,
    /// How often it runs in each sandbox. By default once, and five times with `chat`.
    repeat: Option<u32>,
    /// Globs of files that it writes, to keep as evidence.
    pub artifacts: Vec<String>,
    /// `false` does without videos, and so without ffmpeg.
    pub video: Option<bool>,
}

/// How to speak to a chat agent. One of `url` and `run` is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Chat {
    /// The address that takes the conversation.
    pub url: Option<String>,
    /// The headers of each request.
    pub headers: BTreeMap<String, String>,
    /// The request, in which `${say}` is the message and `"${messages}"` the whole conversation.
    pub json: Option<Value>,
    /// A JSON pointer to the reply in the response body.
    pub reply: Option<String>,
    /// In place of `url`: a command that gets the request on standard input, and prints the reply.
    pub run: Option<String>,
}

impl Service {
    pub fn port(&self) -> Option<u16> {
        match self.ready.as_ref()? {
            Ready::Port(port) => Some(*port),
            Ready::Url(url) => LocalUrl::parse(url).ok().map(|url| url.port),
            Ready::Log { .. } | Ready::Run { .. } => None,
        }
    }
}

impl Probe {
    pub fn of(name: &str, steps: Vec<Step>) -> Result<Self, String> {
        let mut probe = Self { name: name.into(), steps, ..Self::default() };
        probe.validate().map(|()| probe)
    }

    /// How many times the probe runs in each sandbox.
    pub fn repeats(&self) -> u32 {
        self.repeat.unwrap_or(if self.chat.is_some() { USUAL_CONVERSATIONS } else { 1 })
    }

    fn validate(&mut self) -> Result<(), String> {
        if self.run.is_some() != self.steps.is_empty() {
            return Err("give either `run` or `steps`".into());
        } else if !(1..=MAX_REPEATS).contains(&self.repeats()) {
            return Err(format!("`repeat` must be from 1 to {MAX_REPEATS}"));
        }
        self.steps.extend(self.run.take().map(|run| Step { run: Some(run), ..Step::default() }));
        match &self.chat {
            Some(chat) if chat.url.is_some() == chat.run.is_some() => {
                return Err("`chat` needs either `url` or `run`".into());
            }
            Some(Chat { url: Some(url), .. }) => LocalUrl::parse(url).map(drop)?,
            None if self.steps.iter().any(|step| step.say.is_some() || step.replay.is_some()) => {
                return Err("say how to reach the agent, as in chat = { url = \"http://localhost:8000/chat\" }".into());
            }
            _ => {}
        }
        Step::validate_all(&self.steps, true)
    }
}

/// A name in the form that evidence names use.
pub fn slug(name: &str) -> String {
    name.chars().take(60).map(|c| if c.is_alphanumeric() || "._".contains(c) { c } else { '-' }).collect()
}

fn validate_common(
    name: &str,
    names: &mut BTreeSet<String>,
    dir: &str,
    env: &BTreeMap<String, String>,
) -> Result<(), String> {
    if name.trim().is_empty() || !names.insert(slug(name)) {
        return Err("it needs a `name` of its own".into());
    } else if let Some((name, _)) =
        env.iter().find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0'))
    {
        return Err(format!("{name:?} cannot be an environment variable"));
    }
    match dir.trim_start_matches("./").trim_end_matches('/') {
        "" | "." => Ok(()),
        dir => check_path(dir).map_err(|cause| cause.to_string()),
    }
}

pub(crate) fn validate(services: &[Service], probes: &mut [Probe]) -> Result<(), String> {
    let mut names = BTreeSet::new();
    for service in services {
        let url = if let Some(Ready::Url(url)) = &service.ready { LocalUrl::parse(url).map(drop) } else { Ok(()) };
        url.and(validate_common(&service.name, &mut names, &service.dir, &service.env))
            .map_err(|why| format!("the service {:?}: {why}", service.name))?;
    }
    names.clear();
    probes.iter_mut().try_for_each(|probe| {
        probe
            .validate()
            .and(validate_common(&probe.name, &mut names, &probe.dir, &probe.env))
            .map_err(|why| format!("the probe {:?}: {why}", probe.name))
    })
}

/// A probe's id among the tests of a report.
pub fn probe_id(name: &str) -> String {
    format!("probe:{name}")
}

pub fn is_probe_id(id: &str) -> bool {
    id.starts_with("probe:")
}
