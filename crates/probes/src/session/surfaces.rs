//! Steps on whichever of the browser, the terminal and the desktop is in use.

use std::time::Duration;

use proofbox_report::text::clip;
use proofbox_report::{Act, Step, Surface};

use super::Session;
use crate::expect::quoting;
use crate::sandbox::StepError;

fn point(target: &str) -> Option<(u32, u32)> {
    let (x, y) = target.strip_prefix("xy=")?.split_once(',')?;
    x.trim().parse().ok().zip(y.trim().parse().ok())
}

/// As in the browser, "3.50" is no part of "13.50", nor "5" of "-5" or "5.99".
fn shows(text: &str, wanted: &str) -> bool {
    let goes_on = |edge: Option<char>, mut beyond: Box<dyn Iterator<Item = char> + '_>, signs: &str| match (
        edge,
        beyond.next(),
        beyond.next(),
    ) {
        (Some(edge), Some(next), _) if edge.is_alphanumeric() && next.is_alphanumeric() => true,
        (Some('0'..='9'), Some('.' | ','), Some('0'..='9')) => true,
        (Some('0'..='9'), Some(sign), further) => signs.contains(sign) && !further.is_some_and(char::is_alphanumeric),
        _ => false,
    };
    text.match_indices(wanted).any(|(at, _)| {
        !goes_on(wanted.chars().next(), Box::new(text[..at].chars().rev()), "-−")
            && !goes_on(wanted.chars().next_back(), Box::new(text[at + wanted.len()..].chars()), "")
    })
}

impl Session {
    /// The browser, terminal or desktop that was last used: as text, and as a PNG.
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

    pub(super) fn picture(&mut self) -> Result<Option<Vec<u8>>, StepError> {
        match (self.current, &mut self.browser, &self.terminal, &self.desktop) {
            (Some(Surface::Browser), Some(browser), ..) => browser.picture(),
            (Some(Surface::Terminal), _, Some(terminal), _) => {
                terminal.settle();
                Ok(terminal.picture(&self.sandbox))
            }
            (Some(Surface::Desktop), .., Some(desktop)) => desktop.picture(),
            _ => Err("nothing is open; start with go, terminal or desktop".into()),
        }
    }

    pub(super) fn on_surface(&mut self, step: &Step, act: Act, text: &str) -> Result<String, StepError> {
        let (time, into, values) =
            (step.timeout(), step.into.as_ref().map(|into| self.values.fill(into)), &mut self.values);
        let mut accept = |seen: &str| match act {
            Act::Wait if !shows(seen, text) => Err(quoting("it is not shown", seen)),
            Act::Gone if shows(seen, text) => Err(quoting("it is still shown", seen)),
            _ => values.hold(step, seen, &|_| None),
        };
        let done = match (self.current, &mut self.browser, &self.terminal, &self.desktop) {
            (Some(Surface::Browser), Some(browser), ..) => match act {
                Act::Click | Act::Hover => browser.point(text, point(text), act == Act::Click, time),
                Act::Type => browser.type_text(text, into.as_deref(), time),
                Act::Press => browser.press(text, time),
                Act::Read => return browser.read(text, time, accept),
                _ => browser.wait(text, act == Act::Wait, time),
            },
            _ if into.is_some() => Err("`into` is for the browser".into()),
            (Some(Surface::Terminal), _, Some(terminal), _) => match act {
                Act::Click | Act::Hover => Err("a terminal has no mouse; say `on = \"browser\"`".into()),
                Act::Type => {
                    terminal.type_text(text);
                    terminal.settle();
                    Ok(())
                }
                Act::Press => terminal.press(text).map(|()| terminal.settle()),
                Act::Exits => {
                    let status = self.sandbox.until(time, || {
                        Ok(terminal.status().ok_or_else(|| quoting("it still runs", &terminal.text(false))))
                    })?;
                    terminal.settle();
                    (Some(status) == step.exits)
                        .then_some(())
                        .ok_or_else(|| quoting(&format!("its status is {status}"), &terminal.text(false)).into())
                }
                _ => {
                    let seen = self.sandbox.until(time, || {
                        let has_ended = terminal.status().is_some();
                        has_ended.then(|| self.sandbox.pause(Duration::from_millis(100)));
                        terminal.settle();
                        let seen = terminal.text(act != Act::Gone);
                        // Once the command has ended, no more output will come, so a mismatch is final.
                        match accept(&seen) {
                            Err(why) if has_ended => Err(format!("the command has ended, and {why}").into()),
                            looked => Ok(looked.map(|()| seen)),
                        }
                    })?;
                    return Ok(if act == Act::Read { seen } else { String::new() });
                }
            },
            (Some(Surface::Desktop), .., Some(desktop)) => match act {
                Act::Click | Act::Hover => desktop.point(
                    point(text).ok_or("on the desktop, a target is a point like xy=200,120")?,
                    act == Act::Click,
                ),
                Act::Type => desktop.type_text(text),
                Act::Press => desktop.press(text),
                _ => {
                    let titles = self.sandbox.until(time, || {
                        desktop.windows().map(|titles| {
                            accept(&titles).map(|()| titles).map_err(|why| format!("among the windows' titles, {why}"))
                        })
                    })?;
                    (act == Act::Wait).then(|| desktop.focus(text)).transpose()?;
                    return Ok(if act == Act::Read { titles } else { String::new() });
                }
            },
            _ => Err("that is not open; start with go, terminal or desktop".into()),
        };
        done.map(|()| String::new())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_number_is_not_found_in_another() {
        assert!(["5", "is 5.", "order-5", "(5)"].iter().all(|text| super::shows(text, "5")));
        assert!(!["15", "-5", "5.99", "1,5", "5th"].iter().any(|text| super::shows(text, "5")));
    }
}
