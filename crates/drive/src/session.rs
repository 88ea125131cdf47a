//! Carries out steps, with whatever the earlier ones have opened and captured.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use proofbox_lang::tools::artifacts_script;
use proofbox_model::text::clip;
use proofbox_model::units::{parse_duration, show_duration};
use proofbox_model::{Act, Chat, Limit, Probe, Step, StepFailure, Surface, slug};
use serde_json::Value;

use crate::browser::Browser;
use crate::compare::flattened;
use crate::desktop::Desktop;
use crate::expect::{Values, quoting};
use crate::http::{Request, send};
use crate::stage::{Stage, Trouble, unpack};
use crate::terminal::Terminal;

const MOST_BYTES_OF_A_TEXT: usize = 256 << 10;

/// A file of evidence. Text in it is redacted.
pub struct Exhibit {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// One run of a probe.
#[derive(Default)]
pub struct Take {
    pub failure: Option<StepFailure>,
    /// What it read, each with where. It is compared with the other side's, even where nothing expects anything.
    pub sightings: Vec<(String, String)>,
    pub exhibits: Vec<Exhibit>,
}

pub struct Session {
    stage: Stage,
    chat: Option<Chat>,
    films: bool,
    pub(crate) values: Values,
    cookies: BTreeMap<String, String>,
    messages: Vec<Value>,
    browser: Option<Browser>,
    terminal: Option<Terminal>,
    desktop: Option<Desktop>,
    current: Option<Surface>,
    take: Take,
}

fn point(target: &str) -> Option<(u32, u32)> {
    let (x, y) = target.strip_prefix("xy=")?.split_once(',')?;
    x.trim().parse().ok().zip(y.trim().parse().ok())
}

fn vet_status(step: &Step, status: i32, is_usual: bool, text: &str) -> Result<(), String> {
    match step.status {
        Some(wanted) if wanted != status => {
            Err(quoting(&format!("its status is {status}, and should be {wanted}"), text))
        }
        None if !is_usual => Err(quoting(&format!("its status is {status}"), text)),
        _ => Ok(()),
    }
}

/// Like the browser: "3.50" is no part of "13.50".
fn shows(text: &str, wanted: &str) -> bool {
    let joins = |one: Option<char>, other: Option<char>| {
        one.zip(other).is_some_and(|(one, other)| one.is_alphanumeric() && other.is_alphanumeric())
    };
    let is_whole = |at: usize| {
        !joins(text[..at].chars().next_back(), wanted.chars().next())
            && !joins(wanted.chars().next_back(), text[at + wanted.len()..].chars().next())
    };
    text.match_indices(wanted).any(|(at, _)| is_whole(at))
}

impl Session {
    pub fn new(stage: &Stage, chat: Option<Chat>, films: bool) -> Self {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        let run = format!(
            "{:x}{:x}",
            SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos() | 1 << 31,
            RUNS.fetch_add(1, Ordering::Relaxed) % 16
        );
        Self {
            stage: stage.clone(),
            chat,
            films,
            values: Values(BTreeMap::from([("run".into(), run)])),
            cookies: BTreeMap::new(),
            messages: Vec::new(),
            browser: None,
            terminal: None,
            desktop: None,
            current: None,
            take: Take::default(),
        }
    }

    /// Runs a probe up to the first step that fails.
    pub fn probe(stage: &Stage, probe: &Probe, films: bool) -> Take {
        let stage = stage.within(&probe.dir, &probe.env);
        let mark =
            (!probe.artifacts.is_empty()).then(|| stage.tool("mktemp; sleep 0.01", &[], Vec::new()).ok()).flatten();
        let (mut session, mut log) =
            (Self::new(&stage, probe.chat.clone(), films && probe.video != Some(false)), String::new());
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
        for (name, bytes) in packed.iter().flat_map(|ran| unpack(&ran.out)) {
            session.keep(&format!("artifact-{}", name.replace('/', "-")), bytes);
        }
        std::mem::take(&mut session.take)
    }

    fn keep(&mut self, name: &str, bytes: Vec<u8>) {
        self.take.exhibits.retain(|older| older.name != name);
        self.take.exhibits.push(Exhibit { name: name.into(), bytes });
    }

    fn sight(&mut self, place: &str, text: &str) {
        let text = (self.stage.redact)(&text[..text.floor_char_boundary(MOST_BYTES_OF_A_TEXT)]);
        self.take.sightings.push((place.into(), text));
    }

    /// Keeps how everything that is open looks at the end.
    fn wind_up(&mut self) {
        let stage = self.stage.clone();
        if let Some(mut browser) = self.browser.take() {
            let (errors, failed) = (browser.errors(), browser.failed_requests());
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
            let log = Some(desktop.log()).filter(|log| !log.is_empty()).map(|log| (stage.redact)(&log).into());
            let all = [
                ("desktop.png", desktop.picture().ok().flatten()),
                ("desktop.txt", log),
                ("desktop.webm", desktop.video()),
            ];
            all.into_iter().for_each(|(name, bytes)| bytes.into_iter().for_each(|bytes| self.keep(name, bytes)));
        }
    }

    fn close_terminal(&mut self) {
        let Some(terminal) = self.terminal.take() else { return };
        let earlier = self.take.exhibits.iter().filter(|one| one.name.ends_with(".cast")).count();
        let name = if earlier == 0 { "terminal".into() } else { format!("terminal-{}", earlier + 1) };
        terminal.settle();
        self.sight(&format!("the {name}, at the end"), &terminal.text(true));
        terminal.picture(&self.stage).into_iter().for_each(|picture| self.keep(&format!("{name}.png"), picture));
        self.keep(&format!("{name}.cast"), terminal.asciicast(&self.stage));
    }

    /// For a caller who keeps no evidence.
    pub(crate) fn forget_evidence(&mut self) {
        self.take = Take::default();
    }

    /// What was last used: as text, and as a PNG.
    pub(crate) fn view(&mut self) -> (String, Option<Vec<u8>>) {
        let text = match (self.current, &mut self.browser, &self.terminal, &self.desktop) {
            (Some(Surface::Browser), Some(browser), ..) => {
                let parts = [
                    ("Page", clip(&browser.text(), 60)),
                    ("Targets", browser.outline()),
                    ("Errors", clip(&(browser.errors() + &browser.failed_requests()), 10)),
                ];
                parts
                    .iter()
                    .filter(|(_, text)| !text.is_empty())
                    .map(|(name, text)| format!("{name}:\n{text}\n"))
                    .collect()
            }
            (Some(Surface::Terminal), _, Some(terminal), _) => {
                terminal.text(false)
                    + &terminal
                        .status()
                        .map(|status| format!("\n[it has ended, with status {status}]"))
                        .unwrap_or_default()
            }
            (Some(Surface::Desktop), .., Some(desktop)) => {
                format!("Windows:\n{}", desktop.windows().unwrap_or_default())
            }
            _ => String::new(),
        };
        (text, self.picture().ok().flatten())
    }

    fn picture(&mut self) -> Result<Option<Vec<u8>>, Trouble> {
        match (self.current, &mut self.browser, &self.terminal, &self.desktop) {
            (Some(Surface::Browser), Some(browser), ..) => browser.picture(),
            (Some(Surface::Terminal), _, Some(terminal), _) => Ok((terminal.settle(), terminal.picture(&self.stage)).1),
            (Some(Surface::Desktop), .., Some(desktop)) => desktop.picture(),
            _ => Err("nothing is open; start with go, terminal or desktop".into()),
        }
    }

    /// Returns what the step read, if anything. `place` names that among the sightings.
    pub(crate) fn act(&mut self, step: &Step, place: &str) -> Result<String, Trouble> {
        let (act, written) = step.action()?;
        self.current = act.opens().or(step.on).or((act == Act::Exits).then_some(Surface::Terminal)).or(self.current);
        let done = self.carry_out(step, act, &written, place);
        if self.current == Some(Surface::Browser) && (act == Act::Go || act.needs_surface()) {
            self.browser.iter_mut().for_each(Browser::end_step);
        }
        let redact = &self.stage.redact;
        done.map(|text| redact(&text)).map_err(|trouble| Trouble { why: redact(&trouble.why), ..trouble })
    }

    fn carry_out(&mut self, step: &Step, act: Act, written: &str, place: &str) -> Result<String, Trouble> {
        // A command gets values as variables, so that they cannot become a part of it.
        let with_values =
            self.desktop.as_ref().map_or(&self.stage, |desktop| &desktop.stage).within("", &self.values.0);
        let (text, time) = (self.values.fill(written), step.patience());
        match act {
            Act::Run => return self.run(step, &with_values, written, place),
            Act::Http => return self.request(step, &text, place),
            Act::Say => {
                let chat = self.chat.as_ref().ok_or("only a probe that has `chat` can say something; use `http`")?;
                let reply = crate::chat::say(&self.stage, chat, &self.values, &mut self.messages, &text, time)?;
                self.sight(place, &reply);
                return Ok(self.values.hold(step, &reply, &|_| None).map(|()| reply)?);
            }
            Act::Replay => return Err("only a probe that has `chat` can replay a conversation".into()),
            Act::Pause => self.stage.pause(parse_duration(written)?),
            Act::Screenshot => {
                self.picture()?.into_iter().for_each(|picture| self.keep(&format!("{}.png", slug(written)), picture))
            }
            Act::Go => {
                let browser = self.browser.take().map_or_else(|| Browser::open(&self.stage, self.films), Ok)?;
                let browser = self.browser.insert(browser);
                let status = browser
                    .go(&text, step.dimensions(), time)?
                    .and_then(|status| status.try_into().ok())
                    .unwrap_or(200);
                vet_status(step, status, status < 400, "").map_err(|why| quoting(&why, &browser.text()))?;
            }
            Act::Terminal => {
                self.close_terminal();
                self.terminal
                    .insert(Terminal::open(&with_values, written, step.dimensions().unwrap_or((80, 24)))?)
                    .settle();
            }
            Act::Desktop => {
                let desktop = self.desktop.take().map_or_else(|| Desktop::open(&self.stage, self.films), Ok)?;
                self.desktop.insert(desktop).start(written, &self.values.0, time)?;
            }
            _ => {
                let read = self.on_surface(step, act, &text)?;
                (act == Act::Read).then(|| self.sight(place, &read));
                return Ok(read);
            }
        }
        Ok(String::new())
    }

    fn run(&mut self, step: &Step, stage: &Stage, script: &str, place: &str) -> Result<String, Trouble> {
        let ran = stage.run(script, &[], Vec::new(), step.patience())?;
        let [out, err] = [&ran.out, &ran.err].map(|bytes| String::from_utf8_lossy(bytes));
        let both = format!("{out}{err}");
        self.sight(place, &format!("{}{err}", flattened(&out)));
        if ran.limit == Some(Limit::Time) {
            return Err(quoting(
                &format!("it has not ended after {}; raise the step's `timeout`", show_duration(step.patience())),
                &both,
            )
            .into());
        }
        // A pipeline hides the status 127 of its first command.
        let is_missing =
            ran.status == 127 || err.lines().any(|line| line.starts_with("sh: ") && line.ends_with("not found"));
        let missing = is_missing.then(|| "install what the command needs, or correct it".into());
        vet_status(step, ran.status, ran.status == 0, &both).map_err(|why| Trouble { why, missing })?;
        let is_json = serde_json::from_str::<Value>(&out).is_ok_and(|json| json.is_object() || json.is_array());
        Ok(self
            .values
            .hold(step, if is_json && step.lacks.is_none() { &out } else { &both }, &|_| None)
            .map(|()| both)?)
    }

    fn request(&mut self, step: &Step, line: &str, place: &str) -> Result<String, Trouble> {
        let usual = if step.json.is_some() || step.body.is_some() { "POST" } else { "GET" };
        let (method, url) = line
            .trim()
            .split_once(' ')
            .filter(|(method, _)| method.chars().all(|c| c.is_ascii_alphabetic()))
            .unwrap_or((usual, line));
        let json = step.json.as_ref().map(|json| ("application/json", self.values.fill_json(json).to_string()));
        let (kind, body) = json
            .or(step.body.as_ref().map(|body| ("application/x-www-form-urlencoded", self.values.fill(body))))
            .unzip();
        let cookies: Vec<String> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let implied =
            [("content-type", kind.map(Into::into)), ("cookie", (!cookies.is_empty()).then(|| cookies.join("; ")))];
        let own =
            step.headers.iter().flatten().map(|(name, value)| (name.to_ascii_lowercase(), self.values.fill(value)));
        let headers = implied.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).chain(own).collect();
        let response = send(
            &self.stage,
            &Request { method: &method.to_uppercase(), url, headers, body: body.unwrap_or_default().into() },
            step.patience(),
        )?;

        let set = response
            .headers
            .iter()
            .filter(|(name, _)| name == "set-cookie")
            .filter_map(|(_, cookie)| cookie.split(';').next()?.split_once('='));
        self.cookies.extend(set.map(|(name, value)| (name.trim().into(), value.into())));
        let text = String::from_utf8_lossy(&response.body);
        let head: String = ["content-type", "location"]
            .iter()
            .filter_map(|name| Some(format!("{name}: {}\n", response.header(name)?)))
            .collect();
        self.sight(place, &format!("status {}\n{head}{}", response.status, flattened(&text)));
        vet_status(step, response.status, response.status < 400, &text)?;
        self.values.hold(step, &text, &|name| response.header(name).map(Into::into))?;
        Ok(format!("{} {text}", response.status))
    }

    fn on_surface(&mut self, step: &Step, act: Act, text: &str) -> Result<String, Trouble> {
        let (time, into, values) =
            (step.patience(), step.into.as_ref().map(|into| self.values.fill(into)), &mut self.values);
        let mut accept = |seen: &str| match act {
            Act::Wait if !shows(seen, text) => Err(quoting("it is not shown", seen)),
            Act::Gone if shows(seen, text) => Err(quoting("it is still shown", seen)),
            _ => values.hold(step, seen, &|_| None),
        };
        let done = match (self.current, &mut self.browser, &self.terminal, &self.desktop) {
            (Some(Surface::Browser), Some(browser), ..) => match act {
                Act::Click => browser.click(text, point(text), time),
                Act::Type => browser.type_text(text, into.as_deref(), time),
                Act::Press => browser.press(text, time),
                Act::Read => return browser.read(text, time, accept),
                _ => browser.wait(text, act == Act::Wait, time),
            },
            _ if into.is_some() => Err("`into` is for the browser".into()),
            (Some(Surface::Terminal), _, Some(terminal), _) => match act {
                Act::Click => Err("a terminal takes no clicks; say `on = \"browser\"`".into()),
                Act::Type => Ok((terminal.type_text(text), terminal.settle()).1),
                Act::Press => terminal.press(text).map(|()| terminal.settle()),
                Act::Exits => {
                    let status = self.stage.until(time, || {
                        Ok(terminal.status().ok_or_else(|| quoting("it still runs", &terminal.text(false))))
                    })?;
                    terminal.settle();
                    (Some(status) == step.exits)
                        .then_some(())
                        .ok_or_else(|| quoting(&format!("its status is {status}"), &terminal.text(false)).into())
                }
                _ => {
                    let seen = self.stage.until(time, || {
                        let has_ended = terminal.status().is_some();
                        has_ended.then(|| self.stage.pause(Duration::from_millis(100)));
                        terminal.settle();
                        let seen = terminal.text(act != Act::Gone);
                        // Nothing more will come.
                        match accept(&seen) {
                            Err(why) if has_ended => Err(format!("the command has ended, and {why}").into()),
                            looked => Ok(looked.map(|()| seen)),
                        }
                    })?;
                    return Ok(if act == Act::Read { seen } else { String::new() });
                }
            },
            (Some(Surface::Desktop), .., Some(desktop)) => match act {
                Act::Click => desktop.click(point(text).ok_or("on the desktop, click a point like xy=200,120")?),
                Act::Type => desktop.type_text(text),
                Act::Press => desktop.press(text),
                _ => {
                    let titles =
                        self.stage.until(time, || desktop.windows().map(|titles| accept(&titles).map(|()| titles)))?;
                    (act == Act::Wait).then(|| desktop.focus(text)).transpose()?;
                    return Ok(if act == Act::Read { titles } else { String::new() });
                }
            },
            _ => Err("that is not open; start with go, terminal or desktop".into()),
        };
        done.map(|()| String::new())
    }
}
