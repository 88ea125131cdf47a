//! One run of a probe, and the evidence that it leaves.

use std::time::Duration;

use proofbox_lang::tools::artifacts_script;
use proofbox_model::text::clip;
use proofbox_model::{Probe, StepFailure};

use super::Session;
use crate::archive::artifacts;
use crate::compare::MOST_BYTES_OF_A_TEXT;
use crate::stage::{Stage, Trouble};

/// A file of evidence. Text in it is redacted.
pub struct Exhibit {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// One run of a probe.
#[derive(Default)]
pub struct Take {
    pub failure: Option<StepFailure>,
    /// What went wrong although no step looked for it.
    pub mishaps: Vec<String>,
    /// What it read, each with where. It is compared with the other side's, even where nothing expects anything.
    pub sightings: Vec<(String, String)>,
    pub exhibits: Vec<Exhibit>,
    /// Artifacts that were too large or too many.
    pub left_out: Vec<String>,
}

impl Session {
    /// Runs a probe up to the first step that fails.
    pub fn probe(stage: &Stage, probe: &Probe, films: bool) -> Take {
        let stage = stage.within(&probe.dir, &probe.env);
        let mark =
            (!probe.artifacts.is_empty()).then(|| stage.tool("mktemp; sleep 0.01", &[], Vec::new()).ok()).flatten();
        let (mut session, mut log) =
            (Self::new(&stage, probe.chat.clone(), films && probe.video != Some(false)), String::new());
        session.needs_ffmpeg = probe.video != Some(false);
        for (step, number) in probe.steps.iter().zip(1..) {
            let (label, done) = (step.label(), session.act(step, &format!("step {number}, {}", step.label())));
            log += &format!("{} {number}. {label}\n", if done.is_ok() { "ok    " } else { "FAILED" });
            log.extend(
                clip(done.as_ref().unwrap_or_else(|trouble| &trouble.why), 200)
                    .lines()
                    .map(|line| format!("       | {line}\n")),
            );
            if let Err(Trouble { why, missing }) = done {
                session.take.failure = Some(StepFailure { number, label, why, missing });
                break;
            }
        }
        session.keep("log.txt", (stage.redact)(&log).into());
        session.wind_up();
        let script = artifacts_script(&probe.artifacts, r#""$1""#);
        let packed = mark.and_then(|mark| {
            stage.run(&script, &[String::from_utf8_lossy(&mark).trim()], Vec::new(), Duration::from_secs(60)).ok()
        });
        let (files, left_out) = packed.map(|ran| artifacts(&ran.out)).unwrap_or_default();
        files.into_iter().for_each(|(name, bytes)| session.keep(&name, bytes));
        session.take.left_out = left_out;
        std::mem::take(&mut session.take)
    }

    pub(super) fn keep(&mut self, name: &str, bytes: Vec<u8>) {
        self.take.exhibits.retain(|older| older.name != name);
        self.take.exhibits.push(Exhibit { name: name.into(), bytes });
    }

    pub(super) fn sight(&mut self, place: &str, text: &str) {
        let text = (self.stage.redact)(&text[..text.floor_char_boundary(MOST_BYTES_OF_A_TEXT)]);
        self.take.sightings.push((place.into(), text));
    }

    /// Keeps how everything that is open looks at the end.
    fn wind_up(&mut self) {
        let stage = self.stage.clone();
        if let Some(mut browser) = self.browser.take() {
            let (errors, failed) = (browser.errors(), browser.failed_requests());
            self.take.mishaps.extend(
                errors
                    .lines()
                    .filter(|line| line.starts_with("uncaught"))
                    .take(20)
                    .map(|line| (stage.redact)(&format!("the page has an {line}"))),
            );
            self.sight("the page, at the end", &browser.text());
            self.sight("errors in the browser's console", &errors);
            self.sight("requests of the browser's that failed", &failed);
            let problems =
                (!errors.is_empty() || !failed.is_empty()).then(|| (stage.redact)(&format!("{errors}{failed}")).into());
            let har = Some((stage.redact)(&browser.har()).into());
            let all = [
                ("browser.png", browser.picture().ok().flatten()),
                ("browser-errors.txt", problems),
                ("browser.har", har),
                ("browser.webm", browser.video()),
            ];
            all.into_iter().for_each(|(name, bytes)| bytes.into_iter().for_each(|bytes| self.keep(name, bytes)));
        }
        self.close_terminal();
        if let Some(mut desktop) = self.desktop.take() {
            self.take
                .mishaps
                .extend(desktop.crash().map(|status| format!("the desktop's program ends with status {status}")));
            let log = Some(desktop.log()).filter(|log| !log.is_empty()).map(|log| (stage.redact)(&log).into());
            let all = [
                ("desktop.png", desktop.picture().ok().flatten()),
                ("desktop.txt", log),
                ("desktop.webm", desktop.video()),
            ];
            all.into_iter().for_each(|(name, bytes)| bytes.into_iter().for_each(|bytes| self.keep(name, bytes)));
        }
    }

    pub(super) fn close_terminal(&mut self) {
        let Some(terminal) = self.terminal.take() else { return };
        let earlier = self.take.exhibits.iter().filter(|one| one.name.ends_with(".cast")).count();
        let name = if earlier == 0 { "terminal".into() } else { format!("terminal-{}", earlier + 1) };
        terminal.settle();
        let ended = self.stage.until(Duration::from_millis(300), || Ok(terminal.status().ok_or(String::new())));
        self.take.mishaps.extend(
            ended
                .ok()
                .filter(|status| *status != 0)
                .map(|status| format!("the terminal's command ends with status {status}")),
        );
        self.sight(&format!("the {name}, at the end"), &terminal.text(true));
        terminal.picture(&self.stage).into_iter().for_each(|picture| self.keep(&format!("{name}.png"), picture));
        self.keep(&format!("{name}.cast"), terminal.asciicast(&self.stage));
    }

    /// For a caller who keeps no evidence.
    pub(crate) fn forget_evidence(&mut self) {
        self.take = Take::default();
    }
}
