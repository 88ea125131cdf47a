//! One action of a probe, with its expectations. The structure is flat, so that it looks the same in a person's TOML
//! and a model's JSON.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::local_url::LocalUrl;
use crate::text::clip;
use crate::units::parse_duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Surface {
    Browser,
    Terminal,
    Desktop,
}

/// One action, and what is expected of it. A target is a visible text, `role=button Pay`, `label=Email`, `css=#total`
/// or `xy=10,20`. `${name}` stands for a captured value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    /// Run this shell command.
    pub run: Option<String>,
    /// Send a request: `POST http://localhost:8000/cart`.
    pub http: Option<String>,
    /// Say this to the chat agent.
    pub say: Option<String>,
    /// Say the user's part of this recorded conversation.
    pub replay: Option<String>,
    /// Open this URL in the browser.
    pub go: Option<String>,
    /// Start this command in a terminal.
    pub terminal: Option<String>,
    /// Start this command on a desktop.
    pub desktop: Option<String>,
    /// Click this target. On the desktop, only `xy=`.
    pub click: Option<String>,
    /// Move the pointer onto this target.
    pub hover: Option<String>,
    /// Type this text.
    #[serde(rename = "type")]
    pub type_text: Option<String>,
    /// Press this key: `Enter`, `Control+c`.
    pub press: Option<String>,
    /// Wait until this target, this text of the terminal, or a window with this title is there.
    pub wait: Option<String>,
    /// Wait until it is not.
    pub gone: Option<String>,
    /// Read this target's text; `all` for the whole page or terminal.
    pub read: Option<String>,
    /// Wait until the terminal's command has ended, with this status.
    pub exits: Option<i32>,
    /// Keep a picture, under this name.
    pub screenshot: Option<String>,
    /// Do nothing for this long: `500ms`.
    pub pause: Option<String>,

    /// By default, the one that was last used.
    pub on: Option<Surface>,
    /// For `type`: the field, whose content is replaced.
    pub into: Option<String>,
    /// For `go` in pixels, or `terminal` in characters: `390x844`.
    pub size: Option<String>,
    /// For `http`.
    pub headers: Option<BTreeMap<String, String>>,
    /// For `http`: the body, as JSON.
    pub json: Option<Value>,
    /// For `http`: the body, as text.
    pub body: Option<String>,
    /// Of a command, a request or a page. By default 0, or below 400.
    pub status: Option<i32>,
    /// Text that the answer or output must have.
    pub contains: Option<String>,
    /// Text that it must not have.
    pub lacks: Option<String>,
    /// A regular expression.
    pub matches: Option<String>,
    /// JSON pointers, and the values that they must have.
    pub fields: Option<BTreeMap<String, Value>>,
    /// Names, each with a regular expression, a JSON pointer or `header=NAME`.
    pub capture: Option<BTreeMap<String, String>>,
    /// By default `10s`; for commands and chats `2m`.
    pub timeout: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    Run,
    Http,
    Say,
    Replay,
    Go,
    Terminal,
    Desktop,
    Click,
    Hover,
    Type,
    Press,
    Wait,
    Gone,
    Read,
    Exits,
    Screenshot,
    Pause,
}

impl Act {
    pub fn opens(self) -> Option<Surface> {
        match self {
            Self::Go => Some(Surface::Browser),
            Self::Terminal => Some(Surface::Terminal),
            Self::Desktop => Some(Surface::Desktop),
            _ => None,
        }
    }

    pub fn needs_surface(self) -> bool {
        matches!(
            self,
            Self::Click
                | Self::Hover
                | Self::Type
                | Self::Press
                | Self::Wait
                | Self::Gone
                | Self::Read
                | Self::Screenshot
        )
    }
}

impl Step {
    pub fn action(&self) -> Result<(Act, String), String> {
        let all = [
            (Act::Run, &self.run),
            (Act::Http, &self.http),
            (Act::Say, &self.say),
            (Act::Replay, &self.replay),
            (Act::Go, &self.go),
            (Act::Terminal, &self.terminal),
            (Act::Desktop, &self.desktop),
            (Act::Click, &self.click),
            (Act::Hover, &self.hover),
            (Act::Type, &self.type_text),
            (Act::Press, &self.press),
            (Act::Wait, &self.wait),
            (Act::Gone, &self.gone),
            (Act::Read, &self.read),
            (Act::Exits, &self.exits.map(|status| status.to_string())),
            (Act::Screenshot, &self.screenshot),
            (Act::Pause, &self.pause),
        ];
        let mut given = all.into_iter().filter_map(|(act, text)| Some((act, text.clone()?)));
        given.next().filter(|_| given.next().is_none()).ok_or_else(|| {
            "it needs exactly one action: run, http, say, replay, go, terminal, desktop, click, hover, type, press, wait, gone, read, exits, screenshot or pause".into()
        })
    }

    /// The step's name in a report.
    pub fn label(&self) -> String {
        let (act, text) = self
            .action()
            .map_or((String::new(), String::new()), |(act, text)| (format!("{act:?}").to_lowercase(), text));
        format!("{act} `{}`", clip(&text, 1).replace('\n', " "))
    }

    pub fn timeout(&self) -> Duration {
        let usual = if self.run.is_some() || self.say.is_some() { 120 } else { 10 };
        self.timeout.as_deref().and_then(|text| parse_duration(text).ok()).unwrap_or(Duration::from_secs(usual))
    }

    pub fn dimensions(&self) -> Option<(u16, u16)> {
        let (width, height) = self.size.as_ref()?.split_once('x')?;
        let max = if self.terminal.is_some() { 300 } else { 2560 };
        Some((width.trim().parse().ok()?, height.trim().parse().ok()?))
            .filter(|(width, height)| [width, height].iter().all(|side| (2..=max).contains(*side)))
    }

    /// Whether the step checks or captures the text that its action produces.
    pub fn expects(&self) -> bool {
        self.contains.is_some()
            || self.lacks.is_some()
            || self.matches.is_some()
            || self.fields.is_some()
            || self.capture.is_some()
    }

    /// Rejects keys that would be ignored, since one may be an expectation that somebody relies on.
    fn validate(&self) -> Result<(), String> {
        let (act, text) = self.action()?;
        let misplaced = [
            (
                self.expects() && !matches!(act, Act::Run | Act::Http | Act::Say | Act::Replay | Act::Read),
                "expectations and `capture` go with run, http, say, replay or read",
            ),
            (
                self.status.is_some() && !matches!(act, Act::Run | Act::Http | Act::Go),
                "`status` goes with run, http or go",
            ),
            (
                (self.headers.is_some() || self.json.is_some() || self.body.is_some()) && act != Act::Http,
                "`headers`, `json` and `body` go with http",
            ),
            (self.json.is_some() && self.body.is_some(), "give `json` or `body`, not both"),
            (self.into.is_some() && act != Act::Type, "`into` goes with type"),
            (
                self.on.is_some() && !act.needs_surface(),
                "`on` goes with click, hover, type, press, wait, gone, read or screenshot",
            ),
            (
                self.size.is_some() && (self.dimensions().is_none() || !matches!(act, Act::Go | Act::Terminal)),
                "`size` goes with go or terminal, and is like 80x24",
            ),
            (
                text.contains('\0') || (text.trim().is_empty() && act != Act::Type),
                "its action is empty, or holds a NUL character",
            ),
            (
                self.fields.iter().flatten().any(|(pointer, _)| !pointer.starts_with('/')),
                "`fields` are JSON pointers, like /items/0/price",
            ),
        ];
        if let Some((_, why)) = misplaced.into_iter().find(|(is_so, _)| *is_so) {
            return Err(why.into());
        }
        self.timeout.iter().chain(&self.pause).try_for_each(|time| parse_duration(time).map(drop))?;
        if act == Act::Http && !text.contains("${") {
            LocalUrl::parse(text.trim().split_once(' ').map_or(&text[..], |(_, url)| url))?;
        }
        let is_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_lowercase())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some((name, _)) = self.capture.iter().flatten().find(|(name, _)| !is_name(name)) {
            return Err(format!(
                "{name:?} cannot name a value; start with a small letter, and use letters, digits and `_`"
            ));
        }
        let captures = self.capture.iter().flatten().map(|(_, how)| how).filter(|how| !how.starts_with('/'));
        let mut patterns = self.matches.iter().filter(|pattern| !pattern.contains("${")).chain(captures);
        patterns.try_for_each(|pattern| regex::Regex::new(pattern).map(drop).map_err(|cause| cause.to_string()))
    }

    /// With `whole`, the steps are a complete probe, so no browser, terminal or desktop is open before the first.
    pub fn validate_all(steps: &[Self], whole: bool) -> Result<(), String> {
        let mut open = Vec::new();
        steps.iter().zip(1..).try_for_each(|(step, number)| {
            let validate = step.validate().and_then(|()| step.action()).and_then(|(act, _)| {
                open.extend(act.opens());
                let wanted = step.on.or((act == Act::Exits).then_some(Surface::Terminal));
                let is_closed =
                    wanted.map_or(act.needs_surface() && open.is_empty(), |surface| !open.contains(&surface));
                if whole && is_closed {
                    Err("first open what it acts on, with go, terminal or desktop".into())
                } else {
                    Ok(())
                }
            });
            validate.map_err(|why: String| format!("step {number}: {why}"))
        })
    }
}
