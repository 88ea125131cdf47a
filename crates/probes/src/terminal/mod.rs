//! A command on a terminal, and the screen as a person would see it.

mod draw;

use std::num::NonZeroU16;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use proofbox_sandbox::Size;
use serde_json::json;

use crate::locked;
use crate::sandbox::{ProbeSandbox, Running, StepError, feeder, pump};

const SCROLLBACK: usize = 500;
const MAX_RECORDED: usize = 2 << 20;
const QUIET: Duration = Duration::from_millis(60);

struct Screen {
    parser: vt100::Parser,
    began: Instant,
    last: Instant,
    /// When each piece came, and where it ends in `recorded`.
    pieces: Vec<(Duration, usize)>,
    recorded: Vec<u8>,
}

pub(crate) struct Terminal {
    running: Running,
    keyboard: Sender<Vec<u8>>,
    screen: Arc<Mutex<Screen>>,
}

fn bytes_of(key: &str, application_cursor: bool) -> Option<String> {
    let key = if key.chars().count() == 1 { key.into() } else { key.to_lowercase() };
    if let Some(letter) = key.strip_prefix("control+").or(key.strip_prefix("ctrl+")).filter(|letter| letter.len() == 1)
    {
        return Some(char::from(letter.as_bytes()[0] & 0x1f).into());
    } else if let Some(rest) = key.strip_prefix("alt+") {
        return Some(format!("\x1b{}", bytes_of(rest, application_cursor)?));
    }
    let cursor = |letter: char| Some(format!("\x1b{}{letter}", if application_cursor { 'O' } else { '[' }));
    let fixed = match key.trim_start_matches("arrow") {
        "up" => return cursor('A'),
        "down" => return cursor('B'),
        "right" => return cursor('C'),
        "left" => return cursor('D'),
        "home" => return cursor('H'),
        "end" => return cursor('F'),
        "enter" | "return" => "\r",
        "tab" => "\t",
        "shift+tab" => "\x1b[Z",
        "escape" | "esc" => "\x1b",
        "space" => " ",
        "backspace" => "\x7f",
        "delete" => "\x1b[3~",
        "pageup" => "\x1b[5~",
        "pagedown" => "\x1b[6~",
        one if one.chars().count() == 1 => one,
        other => {
            let keys = ["OP", "OQ", "OR", "OS", "[15~", "[17~", "[18~", "[19~", "[20~", "[21~", "[23~", "[24~"];
            return Some(format!("\x1b{}", keys.get(other.strip_prefix('f')?.parse::<usize>().ok()?.checked_sub(1)?)?));
        }
    };
    Some(fixed.into())
}

impl Terminal {
    pub fn open(sandbox: &ProbeSandbox, command: &str, (columns, rows): (u16, u16)) -> Result<Self, StepError> {
        let script = format!("unset CI NO_COLOR; export TERM=xterm-256color NCURSES_NO_UTF8_ACS=1\n{command}");
        let (running, input, output) = sandbox.spawn(&script, &[], Some(Size { rows, columns }))?;
        let at_least_one = |side| NonZeroU16::new(side).unwrap_or(NonZeroU16::MIN);
        let (parser, began) =
            (vt100::Parser::new(at_least_one(rows), at_least_one(columns), SCROLLBACK), Instant::now());
        let screen =
            Arc::new(Mutex::new(Screen { parser, began, last: began, pieces: Vec::new(), recorded: Vec::new() }));
        let terminal = Self { running, keyboard: feeder(input), screen };
        let (screen, keyboard) = (Arc::clone(&terminal.screen), terminal.keyboard.clone());
        pump(output, move |bytes| {
            let screen = &mut *locked(&screen);
            screen.parser.process(bytes);
            screen.last = Instant::now();
            if screen.recorded.len() < MAX_RECORDED {
                screen.recorded.extend(bytes);
                screen.pieces.push((screen.began.elapsed(), screen.recorded.len()));
                // Line editors ask where the cursor is, and wait for the answer.
                if bytes.windows(4).any(|asked| asked == b"\x1b[6n") {
                    let (row, column) = screen.parser.screen().cursor_position();
                    let _ = keyboard.send(format!("\x1b[{};{}R", row + 1, column + 1).into());
                }
            }
        });
        // An empty screen would pass a check for absent text, so the command gets a moment to print something.
        let has_begun = || terminal.status().is_some() || !locked(&terminal.screen).recorded.is_empty();
        let _ = sandbox.until(Duration::from_secs(2), || Ok(has_begun().then_some(()).ok_or(String::new())));
        Ok(terminal)
    }

    pub fn type_text(&self, text: &str) {
        locked(&self.screen).last = Instant::now();
        let _ = self.keyboard.send(text.replace('\n', "\r").into());
    }

    pub fn press(&self, key: &str) -> Result<(), StepError> {
        let bytes = bytes_of(key, locked(&self.screen).parser.screen().application_cursor());
        locked(&self.screen).last = Instant::now();
        let _ = self
            .keyboard
            .send(bytes.ok_or_else(|| format!("{key:?} is no key; write it like Enter, ArrowUp or Control+c"))?.into());
        Ok(())
    }

    pub fn status(&self) -> Option<i32> {
        self.running.status()
    }

    /// Waits for a moment in which nothing is printed, so that half a line is not taken for the whole.
    pub fn settle(&self) {
        let began = Instant::now();
        while locked(&self.screen).last.elapsed() < QUIET && began.elapsed() < QUIET * 10 {
            std::thread::sleep(QUIET / 4);
        }
    }

    /// The screen's text. Lines that the terminal wrapped are joined; the program's own line breaks stay.
    pub fn text(&self, with_scrollback: bool) -> String {
        let mut guard = locked(&self.screen);
        let screen = guard.parser.screen_mut();
        screen.set_scrollback(if with_scrollback { SCROLLBACK } else { 0 });
        let mut text = String::new();
        for back in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(back);
            text.extend(screen.rows(0, screen.size().1.get()).next());
            text.extend((!screen.row_wrapped(0)).then_some('\n'));
        }
        screen.set_scrollback(0);
        text + &screen.contents()
    }

    fn recording(&self, sandbox: &ProbeSandbox) -> Vec<u8> {
        // Redaction keeps the length, so the offsets in `pieces` stay valid.
        let screen = locked(&self.screen);
        screen
            .recorded
            .utf8_chunks()
            .flat_map(|chunk| [(sandbox.redact)(chunk.valid()).as_bytes(), chunk.invalid()].concat())
            .collect()
    }

    /// `None` if the screen shows a secret.
    pub fn picture(&self, sandbox: &ProbeSandbox) -> Option<Vec<u8>> {
        let text = self.text(false);
        ((sandbox.redact)(&text) == text).then(|| draw::picture(locked(&self.screen).parser.screen()).to_png())
    }

    /// Version 2 of asciinema's format.
    pub fn asciicast(&self, sandbox: &ProbeSandbox) -> Vec<u8> {
        let (recorded, screen) = (self.recording(sandbox), locked(&self.screen));
        let ((rows, columns), mut start) = (screen.parser.screen().size(), 0);
        let events = screen.pieces.iter().filter_map(|(time, end)| {
            // A character that came in two pieces goes with the second.
            let end = (start..=*end).rev().find(|end| recorded.get(*end).is_none_or(|byte| byte & 0xc0 != 0x80))?;
            Some(json!([
                time.as_secs_f64(),
                "o",
                String::from_utf8_lossy(recorded.get(std::mem::replace(&mut start, end)..end)?)
            ]))
        });
        [json!({"version": 2, "width": columns, "height": rows})]
            .into_iter()
            .chain(events)
            .flat_map(|line| format!("{line}\n").into_bytes())
            .collect()
    }
}
