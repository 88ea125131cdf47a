//! One model with its tools, until it is done or a budget runs out.

use std::fmt::Write;

use proofbox_report::text::{count, suggest_key};
use proofbox_store::Error;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::budget::Meter;
use crate::models::protocol::{Call, ModelRequest, Reply, Stop, Tool, ToolResult, Turn};
use crate::models::{Model, ModelError};

const MAX_CALLS_OF_A_STEP: usize = 20;
const MAX_BYTES_OF_A_RESULT: usize = 12_000;

/// A model's task and tools.
pub(crate) trait Role {
    fn tools(&self) -> Vec<Tool>;

    /// Calls a tool. An [`Error::Input`] is passed back to the model.
    fn call(&mut self, name: &str, arguments: &Value) -> Result<ToolResult, Error>;

    /// Whether the conversation can end without another request to the model.
    fn is_done(&self) -> bool {
        false
    }

    /// What to say, once, to a model that stops without submitting anything.
    fn reminder(&self) -> Option<&'static str>;

    /// Redacts what no model may see.
    fn redacted(&self, text: &str) -> String;
}

pub(crate) enum End {
    Done,
    /// A budget ran out.
    CutShort(String),
    /// The model could not be used. The reason is a phrase that follows its name in a sentence.
    Failed(String),
}

pub(crate) struct Conversation {
    pub end: Result<End, Error>,
    pub transcript: String,
    pub last_reply: String,
    pub tokens: u64,
}

pub(crate) fn arguments<T: DeserializeOwned>(given: &Value) -> Result<T, Error> {
    let read = T::deserialize(given).map_err(|cause| suggest_key(&cause.to_string()));
    read.map_err(|why| Error::Input(format!("the arguments do not fit the tool: {why}")))
}

/// Shortens a long text to its start and its end.
pub(crate) fn shortened(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(max / 2), text.ceil_char_boundary(text.len() - max / 2));
    format!("{}\n[{} bytes are left out here]\n{}", &text[..head], tail - head, &text[tail..])
}

impl From<String> for ToolResult {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

struct ConversationState<'a> {
    meter: &'a Meter<'a>,
    role: &'a mut dyn Role,
    turns: Vec<Turn>,
    transcript: String,
    last_reply: String,
    tokens: u64,
    /// The provider rejected a request with an image, so no more images are sent.
    rejects_images: bool,
}

pub(crate) fn converse(
    model: &Model,
    system: &str,
    task: &str,
    role: &mut dyn Role,
    meter: &Meter<'_>,
) -> Conversation {
    let mut talk = ConversationState {
        meter,
        role,
        turns: Vec::new(),
        transcript: String::new(),
        last_reply: String::new(),
        tokens: 0,
        rejects_images: false,
    };
    talk.note(&format!("instructions for {}", model.label()), system);
    talk.say(task);
    let end = talk.run_loop(model, system);
    match &end {
        Ok(End::Done) => {}
        Ok(End::CutShort(why) | End::Failed(why)) => talk.note("end", why),
        Err(error) => talk.note("end", &error.to_string()),
    }
    Conversation { end, transcript: talk.transcript, last_reply: talk.last_reply, tokens: talk.tokens }
}

impl ConversationState<'_> {
    /// Appends to the transcript. The text is indented, so that it cannot be mistaken for a heading.
    fn note(&mut self, heading: &str, text: &str) {
        let lines: String = text.lines().map(|line| format!("  {line}\n")).collect();
        let _ = writeln!(self.transcript, "{}\n{lines}", heading.replace('\n', " "));
    }

    fn say(&mut self, text: &str) {
        let text = self.role.redacted(text);
        self.note("proofbox", &text);
        self.turns.push(Turn::User(text));
    }

    /// Takes the pictures out of the results that the model has not answered yet. Earlier turns stay as they are,
    /// because a model's reasoning is signed together with all that came before it.
    fn drop_new_pictures(&mut self) -> bool {
        let Some(Turn::Tools(results)) = self.turns.last_mut() else { return false };
        let has_dropped = results.iter_mut().filter_map(|(_, one)| one.picture.take()).count() > 0;
        self.rejects_images |= has_dropped;
        has_dropped
    }

    fn run_loop(&mut self, model: &Model, system: &str) -> Result<End, Error> {
        let (tools, meter, mut is_reminded) = (self.role.tools(), self.meter, false);
        for step in 1..=meter.budget.steps {
            if let Some(why) = meter.exhausted() {
                return Ok(End::CutShort(why));
            }
            let asked = model.ask(&ModelRequest { system, tools: &tools, turns: &self.turns }, meter);
            let Reply { text, calls, echo, tokens, stop } = match asked {
                _ if meter.progress.is_cancelled() => return Err(Error::Cancelled),
                Ok(reply) => reply,
                // The time ran out. If no model has ever answered, the arms below report a failure instead.
                Err(_) if meter.tokens_left() < meter.budget.tokens && meter.time_left().is_zero() => continue,
                Err(ModelError::TooLong(_)) if step > 1 => {
                    return Ok(End::CutShort("the model's context ran out".into()));
                }
                Err(ModelError::Invalid(_) | ModelError::Failed(_)) if self.drop_new_pictures() => continue,
                Err(ModelError::TooLong(why) | ModelError::Invalid(why) | ModelError::Failed(why)) => {
                    return Ok(End::Failed(why));
                }
            };
            self.tokens = self.tokens.saturating_add(tokens.unwrap_or(0));
            self.note("model", &text);
            self.last_reply = text;
            self.turns.push(Turn::Model(echo));
            let is_cut = stop == Stop::ReplyLimit;
            if !calls.is_empty() {
                self.answer(&calls, meter.budget.steps - step, is_cut)?;
            } else if is_cut {
                self.say("Your reply was cut off. Be brief, and go on.");
            } else if let Some(reminder) = self.role.reminder().filter(|_| !std::mem::replace(&mut is_reminded, true)) {
                self.say(reminder);
            } else {
                return Ok(End::Done);
            }
            if self.role.is_done() {
                return Ok(End::Done);
            }
        }
        Ok(End::CutShort(
            meter.exhausted().unwrap_or_else(|| format!("the {} ran out", count(meter.budget.steps as usize, "step"))),
        ))
    }

    fn answer(&mut self, calls: &[Call], steps_left: u32, is_cut: bool) -> Result<(), Error> {
        let mut results = Vec::new();
        for (place, Call { id, name, arguments }) in calls.iter().enumerate() {
            self.note(&format!("model calls {name}"), &format!("{arguments:#}"));
            let refused = |why: &str| Err(Error::Input(why.into()));
            let done = if is_cut && place + 1 == calls.len() {
                refused("the call was cut off, so it was not made; make a shorter one")
            } else if place >= MAX_CALLS_OF_A_STEP || self.role.is_done() || self.meter.time_left().is_zero() {
                refused("the call was not made")
            } else {
                self.role.call(name, arguments)
            };
            let mut result = match done {
                _ if self.meter.progress.is_cancelled() => return Err(Error::Cancelled),
                Ok(result) => result,
                Err(error @ Error::Machine(_)) => return Err(error),
                Err(error) => ToolResult { text: format!("Error: {error}"), is_error: true, picture: None },
            };
            result.text = shortened(&self.role.redacted(&result.text), MAX_BYTES_OF_A_RESULT);
            if result.text.trim().is_empty() {
                result.text = "[nothing]".into();
            }
            if (1..=3).contains(&steps_left) {
                result.text += &format!("\n[You have {} left.]", count(steps_left as usize, "step"));
            }
            result.picture.take_if(|_| self.rejects_images);
            self.note("result", &result.text);
            results.push((id.clone(), result));
        }
        self.turns.push(Turn::Tools(results));
        Ok(())
    }
}
