//! Chromium, in the sandbox. Clicks and keys are real input events.

mod journal;
mod protocol;

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use protocol::Connection;
use serde_json::{Value, json};

use crate::expect::quoting;
use crate::sandbox::{ProbeSandbox, StepError};

const LOOK: &str = include_str!("page.js");
const DEFAULT_SIZE: (u16, u16) = (1024, 720);
const QUIET: Duration = Duration::from_millis(80);
const MAX_SETTLING: Duration = Duration::from_secs(3);
/// A probe is too quick to watch, so the video repeats each step's last frame this often, at five frames a second.
const HOLD: usize = 4;
const MAX_FRAMES: usize = 600;
const ENCODE: &str = r#"ffmpeg -v error -f image2pipe -framerate 5 -c:v mjpeg -i - -c:v libvpx -deadline realtime -cpu-used 8 -b:v 600k -pix_fmt yuv420p \
    -f webm -y "${video:=$(mktemp)}" && cat "$video""#;

pub(crate) struct Browser {
    sandbox: ProbeSandbox,
    connection: Connection,
    size: (u16, u16),
    /// `None` if no video is wanted.
    frames: Option<Vec<Vec<u8>>>,
    last_frame_at: Instant,
}

/// The key, its code, and the text that it types.
fn key_of(name: &str) -> Option<(String, u32, String)> {
    let named = [
        ("Backspace", 8),
        ("Tab", 9),
        ("Enter", 13),
        ("Escape", 27),
        ("PageUp", 33),
        ("PageDown", 34),
        ("End", 35),
        ("Home", 36),
        ("ArrowLeft", 37),
        ("ArrowUp", 38),
        ("ArrowRight", 39),
        ("ArrowDown", 40),
        ("Delete", 46),
    ];
    let name = if name.eq_ignore_ascii_case("space") { " " } else { name };
    match (
        named
            .iter()
            .find(|(key, _)| [key, key.trim_start_matches("Arrow")].iter().any(|key| key.eq_ignore_ascii_case(name))),
        name.parse::<char>(),
    ) {
        (Some((key, code)), _) => Some(((*key).into(), *code, if *code == 13 { "\r" } else { "" }.into())),
        (None, Ok(letter)) => Some((
            name.into(),
            if letter.is_ascii_punctuation() { 0 } else { letter.to_ascii_uppercase().into() },
            name.into(),
        )),
        (None, Err(_)) => name
            .strip_prefix('F')?
            .parse::<u32>()
            .ok()
            .filter(|number| (1..=12).contains(number))
            .map(|number| (name.into(), 111 + number, String::new())),
    }
}

impl Browser {
    pub fn open(sandbox: &ProbeSandbox, records_video: bool) -> Result<Self, StepError> {
        let connection = Connection::open(sandbox)?;
        let mut browser = Self {
            sandbox: sandbox.clone(),
            connection,
            size: DEFAULT_SIZE,
            frames: records_video.then(Vec::new),
            last_frame_at: Instant::now(),
        };
        browser.connection.call("Target.setDiscoverTargets", &json!({"discover": true}))?;
        sandbox.until(Duration::from_secs(30), || {
            browser.connection.listen(QUIET)?;
            Ok(browser.connection.journal.tabs.first().map(drop).ok_or("the browser has opened no tab".into()))
        })?;
        browser.follow_tabs().map(|()| browser)
    }

    /// Switches to the newest tab, as a person would.
    fn follow_tabs(&mut self) -> Result<(), StepError> {
        let connection = &mut self.connection;
        let Some(tab) = connection.journal.tabs.last().filter(|tab| **tab != connection.journal.frame).cloned() else {
            return Ok(());
        };
        let attached = connection.call("Target.attachToTarget", &json!({"targetId": tab, "flatten": true}))?;
        (connection.session, connection.journal.frame, connection.journal.is_loading) =
            (attached["sessionId"].as_str().map(Into::into), tab, false);
        ["Page.enable", "Runtime.enable", "Network.enable", "Inspector.enable", "Page.bringToFront"]
            .iter()
            .try_for_each(|method| connection.call(method, &json!({})).map(drop))?;
        // Instrumented scripts call this function.
        connection.call("Runtime.addBinding", &json!({"name": "proofboxLine"}))?;
        connection.call("Emulation.setFocusEmulationEnabled", &json!({"enabled": true}))?;
        self.resize(self.size)
    }

    fn resize(&mut self, (width, height): (u16, u16)) -> Result<(), StepError> {
        self.size = (width, height);
        self.connection
            .call(
                "Emulation.setDeviceMetricsOverride",
                &json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}),
            )
            .map(drop)
    }

    /// Waits for the page to finish reacting to an action. Returns whether it has loaded.
    fn settle(&mut self, time: Duration) -> Result<bool, StepError> {
        let began = Instant::now();
        while !self.sandbox.is_over() && (began.elapsed() < QUIET || !self.connection.journal.is_quiet_for(QUIET)) {
            if began.elapsed() > if self.connection.journal.is_loading { time } else { MAX_SETTLING } {
                break;
            }
            self.connection.listen(QUIET / 4)?;
            self.follow_tabs()?;
        }
        Ok(!self.connection.journal.is_loading)
    }

    /// Returns the document's status.
    pub fn go(&mut self, url: &str, size: Option<(u16, u16)>, time: Duration) -> Result<Option<i64>, StepError> {
        let no_url = || format!("{url:?} is no URL; write it like http://localhost:8000/");
        if url.trim().starts_with("localhost") {
            return Err(no_url().into());
        }
        size.map(|size| self.resize(size)).transpose()?;
        self.connection.journal.status = None;
        let went = self.connection.try_call("Page.navigate", &json!({"url": url.trim()}), time)?;
        let went = went.map_err(|_| no_url())?;
        let has_loaded = self.settle(time)?;
        match (went["errorText"].as_str(), self.connection.journal.status) {
            (Some(why), None) => Err(format!("it does not load: {why}").into()),
            _ if !has_loaded => Err("it does not finish loading".into()),
            (_, status) => Ok(status),
        }
    }

    /// Queries the page. `Ok(Err(_))` says what the page lacks. `Ok(Ok(None))` means that it is between two documents.
    fn look(&mut self, purpose: &str, target: &str, typed: &str) -> Result<Result<Option<Value>, String>, StepError> {
        self.follow_tabs()?;
        let (connection, time) = (&mut self.connection, Duration::from_secs(30));
        let world = json!({"frameId": connection.journal.frame, "worldName": "proofbox"});
        let Ok(world) = connection.try_call("Page.createIsolatedWorld", &world, time)? else { return Ok(Ok(None)) };
        let expression = format!("(() => {{ {LOOK}\nreturn look(...{}); }})()", json!([purpose, target, typed]));
        let asked = json!({"expression": expression, "contextId": world["executionContextId"], "returnByValue": true});
        let Ok(mut answer) = connection.try_call("Runtime.evaluate", &asked, time)? else { return Ok(Ok(None)) };
        if let Some(why) = answer["exceptionDetails"]["exception"]["description"].as_str() {
            return Err(why.lines().next().unwrap_or_default().into());
        }
        let found = answer["result"]["value"].take();
        Ok(found["lacks"].as_str().map(Into::into).map_or(Ok(Some(found)), Err))
    }

    /// Polls the page until `accept` succeeds. The error quotes the page.
    fn until<T>(
        &mut self,
        [purpose, target, typed]: [&str; 3],
        time: Duration,
        mut accept: impl FnMut(Result<Value, String>) -> Result<T, String>,
    ) -> Result<T, StepError> {
        let found = self.sandbox.clone().until(time, || {
            let looked = self
                .look(purpose, target, typed)?
                .transpose()
                .map_or(Err("the page is still loading".into()), &mut accept);
            (looked.is_err() && self.last_frame_at.elapsed() > Duration::from_millis(500))
                .then(|| self.record_frame(1));
            Ok(looked)
        });
        found.map_err(|step_error| {
            if step_error.why.starts_with("after") && !step_error.why.contains('\n') {
                quoting(&step_error.why, &self.text()).into()
            } else {
                step_error
            }
        })
    }

    pub fn wait(&mut self, target: &str, is_wanted: bool, time: Duration) -> Result<(), StepError> {
        self.until(["find", target, ""], time, |found| {
            if is_wanted { found.map(drop) } else { found.err().map(drop).ok_or("the page still shows it".into()) }
        })
    }

    /// Polls the target's text until `accept` succeeds.
    pub fn read(
        &mut self,
        target: &str,
        time: Duration,
        mut accept: impl FnMut(&str) -> Result<(), String>,
    ) -> Result<String, StepError> {
        self.until(["read", target, ""], time, |found| {
            let text = found?["text"].as_str().unwrap_or_default().to_owned();
            accept(&text).map(|()| text)
        })
    }

    fn ask(&mut self, purpose: &str) -> Option<String> {
        Some(self.look(purpose, "all", "").ok()?.ok()??["text"].as_str()?.into())
    }

    pub fn text(&mut self) -> String {
        self.ask("read").unwrap_or_default()
    }

    /// Lists a target for each interactive element.
    pub fn outline(&mut self) -> String {
        self.ask("outline").unwrap_or_default()
    }

    pub fn point(
        &mut self,
        target: &str,
        point: Option<(u32, u32)>,
        clicks: bool,
        time: Duration,
    ) -> Result<(), StepError> {
        if point.is_some_and(|(x, y)| x >= self.size.0.into() || y >= self.size.1.into()) {
            return Err(format!("that is beyond the window of {} by {}", self.size.0, self.size.1).into());
        }
        let at = point.map_or_else(
            || self.until(["click", target, ""], time, |found| found),
            |(x, y)| Ok(json!({"x": x, "y": y})),
        )?;
        for (kind, button) in [("mouseMoved", "none"), ("mousePressed", "left"), ("mouseReleased", "left")]
            .into_iter()
            .take(if clicks { 3 } else { 1 })
        {
            self.input(
                "Input.dispatchMouseEvent",
                &json!({"type": kind, "x": at["x"], "y": at["y"], "button": button, "clickCount": 1}),
            )?;
        }
        self.settle(time).map(drop)
    }

    /// Ignores the error if the input closed the tab, because a closed tab never answers.
    fn input(&mut self, method: &str, event: &Value) -> Result<(), StepError> {
        let sent = self.connection.try_call(method, event, Duration::from_secs(30)).map(drop);
        if self.connection.journal.tabs.contains(&self.connection.journal.frame) { sent } else { Ok(()) }
    }

    pub fn type_text(&mut self, text: &str, into: Option<&str>, time: Duration) -> Result<(), StepError> {
        match into.map(|target| self.until(["type", target, text], time, |found| found)).transpose()? {
            Some(field) if field["chosen"] == true => {}
            _ if text.is_empty() => self.press("Delete", time)?,
            _ => self.input("Input.insertText", &json!({"text": text}))?,
        }
        self.settle(time).map(drop)
    }

    pub fn press(&mut self, keys: &str, time: Duration) -> Result<(), StepError> {
        let wrong = || format!("{keys:?} is no key; write it like Enter, ArrowUp or Control+a");
        let (held, last) = keys.rsplit_once('+').filter(|(_, last)| !last.is_empty()).unwrap_or(("", keys));
        let bit = |name: &str| {
            [("alt", 1), ("control", 2), ("ctrl", 2), ("meta", 4), ("shift", 8)]
                .into_iter()
                .find(|(known, _)| name.eq_ignore_ascii_case(known))
        };
        let modifiers =
            held.split_terminator('+').try_fold(0, |all, name| Some(all | bit(name)?.1)).ok_or_else(wrong)?;
        let (key, code, text) = key_of(last).ok_or_else(wrong)?;
        for (kind, text) in [("keyDown", if modifiers & 7 == 0 { &text[..] } else { "" }), ("keyUp", "")] {
            self.input(
                "Input.dispatchKeyEvent",
                &json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code, "modifiers": modifiers}),
            )?;
        }
        self.settle(time).map(drop)
    }

    /// `None` if the page shows a secret.
    fn capture(&mut self, format: &str) -> Result<Option<Vec<u8>>, StepError> {
        if self.sandbox.has_secrets && self.ask("find").is_none_or(|text| (self.sandbox.redact)(&text) != text) {
            return Ok(None);
        }
        let taken = self.connection.try_call(
            "Page.captureScreenshot",
            &json!({"format": format}),
            Duration::from_secs(20),
        )??;
        Ok(Some(
            taken["data"].as_str().and_then(|data| STANDARD.decode(data).ok()).ok_or("the browser gave no picture")?,
        ))
    }

    pub fn picture(&mut self) -> Result<Option<Vec<u8>>, StepError> {
        // Hides the caret, whose blinking would make screenshots differ.
        let style = "{ const sheet = new CSSStyleSheet(); sheet.replaceSync('* { caret-color: transparent !important }'); document.adoptedStyleSheets.push(sheet); }";
        let _ = self.connection.try_call("Runtime.evaluate", &json!({"expression": style}), Duration::from_secs(5))?;
        self.capture("png")
    }

    fn record_frame(&mut self, times: usize) {
        if self.frames.as_ref().is_some_and(|frames| frames.len() < MAX_FRAMES)
            && let Ok(Some(frame)) = self.capture("jpeg")
        {
            self.frames.iter_mut().for_each(|frames| frames.extend(std::iter::repeat_n(frame.clone(), times)));
        }
        self.last_frame_at = Instant::now();
    }

    pub fn end_step(&mut self) {
        self.record_frame(HOLD);
    }

    pub fn video(&mut self) -> Option<Vec<u8>> {
        self.sandbox.tool(ENCODE, &[], self.frames.take().filter(|frames| !frames.is_empty())?.concat()).ok()
    }

    pub fn errors(&self) -> String {
        self.connection.journal.errors.iter().map(|error| format!("{error}\n")).collect()
    }

    pub fn markers(&self) -> Vec<u32> {
        self.connection.journal.markers.iter().copied().collect()
    }

    pub fn failed_requests(&self) -> String {
        self.connection.journal.failed_requests()
    }

    pub fn har(&self) -> String {
        format!("{:#}", self.connection.journal.har())
    }
}
