//! Carries out steps, with whatever the earlier ones have opened and captured.

mod calls;
mod recording;
mod surfaces;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::SystemTime;

use proofbox_report::units::parse_duration;
use proofbox_report::{Act, Chat, Step, Surface, slug};
use serde_json::Value;

use crate::browser::Browser;
use crate::desktop::Desktop;
use crate::expect::{Values, quoting};
use crate::sandbox::{ProbeSandbox, StepError};
use crate::terminal::Terminal;

pub use crate::recording::{Artifact, ProbeRecording};

pub struct Session {
    sandbox: ProbeSandbox,
    chat: Option<Chat>,
    records_video: bool,
    /// Only the first run records a video, but all runs must fail alike without ffmpeg.
    needs_ffmpeg: bool,
    pub(crate) values: Values,
    cookies: BTreeMap<String, String>,
    messages: Vec<Value>,
    browser: Option<Browser>,
    terminal: Option<Terminal>,
    desktop: Option<Desktop>,
    current: Option<Surface>,
    recording: ProbeRecording,
}

fn check_status(step: &Step, status: i32, is_usual: bool, text: &str) -> Result<(), String> {
    match step.status {
        Some(wanted) if wanted != status => {
            Err(quoting(&format!("its status is {status}, and should be {wanted}"), text))
        }
        None if !is_usual => Err(quoting(&format!("its status is {status}"), text)),
        _ => Ok(()),
    }
}

impl Session {
    pub fn new(sandbox: &ProbeSandbox, chat: Option<Chat>, records_video: bool) -> Self {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        let run = format!(
            "{:x}{:x}",
            SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos() | 1 << 31,
            RUNS.fetch_add(1, Ordering::Relaxed) % 16
        );
        Self {
            sandbox: sandbox.clone(),
            chat,
            records_video,
            needs_ffmpeg: false,
            values: Values(BTreeMap::from([("run".into(), run)])),
            cookies: BTreeMap::new(),
            messages: Vec::new(),
            browser: None,
            terminal: None,
            desktop: None,
            current: None,
            recording: ProbeRecording::default(),
        }
    }

    /// Returns what the step read, if anything. `place` labels that text among the observations.
    pub(crate) fn act(&mut self, step: &Step, place: &str) -> Result<String, StepError> {
        let (act, written) = step.action()?;
        self.current = act.opens().or(step.on).or((act == Act::Exits).then_some(Surface::Terminal)).or(self.current);
        let done = self.carry_out(step, act, &written, place);
        if self.current == Some(Surface::Browser) && (act == Act::Go || act.needs_surface()) {
            self.browser.iter_mut().for_each(Browser::end_step);
        }
        let (redact, ended) = (
            &self.sandbox.redact,
            self.terminal.as_ref().and_then(Terminal::status).filter(|_| self.current == Some(Surface::Terminal)),
        );
        let done = done.map_err(|step_error| {
            if let Some(status @ 127) = ended { StepError::exit(status, step_error.why) } else { step_error }
        });
        done.map(|text| redact(&text)).map_err(|step_error| StepError { why: redact(&step_error.why), ..step_error })
    }

    fn carry_out(&mut self, step: &Step, act: Act, written: &str, place: &str) -> Result<String, StepError> {
        // A command gets captured values as variables, so that they cannot inject shell code.
        let with_values =
            self.desktop.as_ref().map_or(&self.sandbox, |desktop| &desktop.sandbox).within("", &self.values.0);
        let (text, time) = (self.values.fill(written), step.timeout());
        if matches!(act, Act::Go | Act::Desktop) && std::mem::take(&mut self.needs_ffmpeg) {
            let or_do_without = |remedy: String| format!("{remedy}; or give the probe `video = false`");
            self.sandbox
                .find(&["ffmpeg"], "ffmpeg")
                .map_err(|step_error| StepError { missing: step_error.missing.map(or_do_without), ..step_error })?;
        }
        match act {
            Act::Run => return self.run(step, &with_values, written, place),
            Act::Http => return self.request(step, &text, place),
            Act::Say => {
                let chat = self.chat.as_ref().ok_or("only a probe that has `chat` can say something; use `http`")?;
                let reply = crate::chat::say(&self.sandbox, chat, &self.values, &mut self.messages, &text, time)?;
                self.observe(place, &reply);
                return Ok(self.values.hold(step, &reply, &|_| None).map(|()| reply)?);
            }
            Act::Replay => return Err("only a probe that has `chat` can replay a conversation".into()),
            Act::Pause => self.sandbox.pause(parse_duration(written)?),
            Act::Screenshot => {
                self.picture()?.into_iter().for_each(|picture| self.keep(&format!("{}.png", slug(written)), picture))
            }
            Act::Go => {
                let browser =
                    self.browser.take().map_or_else(|| Browser::open(&self.sandbox, self.records_video), Ok)?;
                let browser = self.browser.insert(browser);
                let status = browser
                    .go(&text, step.dimensions(), time)?
                    .and_then(|status| status.try_into().ok())
                    .unwrap_or(200);
                check_status(step, status, status < 400, "").map_err(|why| quoting(&why, &browser.text()))?;
            }
            Act::Terminal => {
                self.close_terminal();
                self.terminal
                    .insert(Terminal::open(&with_values, written, step.dimensions().unwrap_or((80, 24)))?)
                    .settle();
            }
            Act::Desktop => {
                let desktop =
                    self.desktop.take().map_or_else(|| Desktop::open(&self.sandbox, self.records_video), Ok)?;
                self.desktop.insert(desktop).start(written, &self.values.0, time)?;
            }
            _ => {
                let read = self.on_surface(step, act, &text)?;
                (act == Act::Read).then(|| self.observe(place, &read));
                return Ok(read);
            }
        }
        Ok(String::new())
    }
}
