//! Steps on whichever of the browser, the terminal and the desktop is in use.

use std::time::Duration;

use proofbox_model::text::clip;
use proofbox_model::{Act, Step, Surface};

use super::Session;
use crate::expect::quoting;
use crate::stage::Trouble;

fn point(target: &str) -> Option<(u32, u32)> {
    let (x, y) = target.strip_prefix("xy=")?.split_once(',')?;
    x.trim().parse().ok().zip(y.trim().parse().ok())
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

    pub(super) fn picture(&mut self) -> Result<Option<Vec<u8>>, Trouble> {
        match (self.current, &mut self.browser, &self.terminal, &self.desktop) {
            (Some(Surface::Browser), Some(browser), ..) => browser.picture(),
            (Some(Surface::Terminal), _, Some(terminal), _) => {
                terminal.settle();
                Ok(terminal.picture(&self.stage))
            }
            (Some(Surface::Desktop), .., Some(desktop)) => desktop.picture(),
            _ => Err("nothing is open; start with go, terminal or desktop".into()),
        }
    }

    pub(super) fn on_surface(&mut self, step: &Step, act: Act, text: &str) -> Result<String, Trouble> {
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
                Act::Type => {
                    terminal.type_text(text);
                    terminal.settle();
                    Ok(())
                }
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
