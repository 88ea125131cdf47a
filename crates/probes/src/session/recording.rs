//! One run of a probe, and the evidence that it leaves.

use std::time::Duration;

use proofbox_ecosystems::artifacts::artifacts_script;
use proofbox_judge::{Incident, StepFailure};
use proofbox_report::Probe;
use proofbox_report::text::clip;

use super::Session;
use crate::archive::artifacts;
use crate::compare::MAX_BYTES_OF_A_TEXT;
use crate::recording::{Artifact, ProbeRecording};
use crate::sandbox::{ProbeSandbox, StepError};

impl Session {
    /// Runs a probe up to the first step that fails.
    pub fn probe(sandbox: &ProbeSandbox, probe: &Probe, records_video: bool) -> ProbeRecording {
        let sandbox = sandbox.within(&probe.dir, &probe.env);
        let mark =
            (!probe.artifacts.is_empty()).then(|| sandbox.tool("mktemp; sleep 0.01", &[], Vec::new()).ok()).flatten();
        let (mut session, mut log) =
            (Self::new(&sandbox, probe.chat.clone(), records_video && probe.video != Some(false)), String::new());
        session.needs_ffmpeg = probe.video != Some(false);
        for (step, number) in probe.steps.iter().zip(1..) {
            let (label, done) = (step.label(), session.act(step, &format!("step {number}, {}", step.label())));
            log += &format!("{} {number}. {label}\n", if done.is_ok() { "ok    " } else { "FAILED" });
            log.extend(
                clip(done.as_ref().unwrap_or_else(|step_error| &step_error.why), 200)
                    .lines()
                    .map(|line| format!("       | {line}\n")),
            );
            if let Err(StepError { why, missing }) = done {
                session.recording.failure = Some(StepFailure { number, label, why, missing });
                break;
            }
        }
        session.keep("log.txt", (sandbox.redact)(&log).into());
        session.record_final_state();
        let script = artifacts_script(&probe.artifacts, r#""$1""#);
        let packed = mark.and_then(|mark| {
            sandbox.run(&script, &[String::from_utf8_lossy(&mark).trim()], Vec::new(), Duration::from_secs(60)).ok()
        });
        let (files, left_out) = packed.map(|ran| artifacts(&ran.out)).unwrap_or_default();
        files.into_iter().for_each(|(name, bytes)| session.keep(&name, bytes));
        session.recording.left_out = left_out;
        std::mem::take(&mut session.recording)
    }

    pub(super) fn keep(&mut self, name: &str, bytes: Vec<u8>) {
        self.recording.artifacts.retain(|older| older.name != name);
        self.recording.artifacts.push(Artifact { name: name.into(), bytes });
    }

    pub(super) fn observe(&mut self, place: &str, text: &str) {
        let text = (self.sandbox.redact)(&text[..text.floor_char_boundary(MAX_BYTES_OF_A_TEXT)]);
        self.recording.observations.push((place.into(), text));
    }

    /// Records the final state of the browser, the terminal and the desktop.
    fn record_final_state(&mut self) {
        let sandbox = self.sandbox.clone();
        if let Some(mut browser) = self.browser.take() {
            let (errors, failed) = (browser.errors(), browser.failed_requests());
            self.recording.incidents.extend(errors.lines().filter(|line| line.starts_with("uncaught")).take(20).map(
                |line| {
                    let line = (sandbox.redact)(line);
                    let (kind, detail) =
                        line.split_once(':').map_or((&*line, None), |(kind, rest)| (kind, Some(rest.trim().into())));
                    Incident { what: format!("the page has an {kind}"), detail }
                },
            ));
            self.observe("the page, at the end", &browser.text());
            self.recording.markers = browser.markers();
            self.observe("errors in the browser's console", &errors);
            self.observe("requests of the browser's that failed", &failed);
            let problems = (!errors.is_empty() || !failed.is_empty())
                .then(|| (sandbox.redact)(&format!("{errors}{failed}")).into());
            let har = Some((sandbox.redact)(&browser.har()).into());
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
            self.recording.incidents.extend(desktop.crash().map(|status| Incident {
                what: format!("the desktop's program ends with status {status}"),
                detail: None,
            }));
            let log = Some(desktop.log()).filter(|log| !log.is_empty()).map(|log| (sandbox.redact)(&log).into());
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
        let earlier = self.recording.artifacts.iter().filter(|one| one.name.ends_with(".cast")).count();
        let name = if earlier == 0 { "terminal".into() } else { format!("terminal-{}", earlier + 1) };
        terminal.settle();
        let ended = self.sandbox.until(Duration::from_millis(300), || Ok(terminal.status().ok_or(String::new())));
        self.recording.incidents.extend(ended.ok().filter(|status| *status != 0).map(|status| Incident {
            what: format!("the terminal's command ends with status {status}"),
            detail: None,
        }));
        self.observe(&format!("the {name}, at the end"), &terminal.text(true));
        terminal.picture(&self.sandbox).into_iter().for_each(|picture| self.keep(&format!("{name}.png"), picture));
        self.keep(&format!("{name}.cast"), terminal.asciicast(&self.sandbox));
    }

    /// Discards the evidence, for a caller that does not store it.
    pub(crate) fn forget_evidence(&mut self) {
        self.recording = ProbeRecording::default();
    }
}
