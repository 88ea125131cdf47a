//! Text for people. Whatever came from a change or a sandbox passes through `printable` on its way here.

pub mod compare;
mod report;
mod review;
pub mod run;

use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use proofbox_report::text::printable;
use proofbox_report::{Replay, Traffic, Verdict};

pub use report::{Extent, decision, report};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

pub fn colour_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => GREEN,
        Verdict::Fail => RED,
        Verdict::Review => YELLOW,
        Verdict::Inconclusive => AnsiColor::Magenta.on_default(),
    }
    .bold()
}

/// A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) {
    let mut out = anstream::stdout();
    let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
}

pub fn print_json(value: &impl serde::Serialize) {
    let _ = writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(value).unwrap_or_default());
}

/// Exact bytes for a program, and harmless text for a terminal.
pub fn print_stored(bytes: &[u8], for_terminal: impl Fn(&str) -> String) {
    if std::io::stdout().is_terminal() {
        print(&for_terminal(&printable(&String::from_utf8_lossy(bytes))));
    } else {
        let _ = std::io::stdout().write_all(bytes);
    }
}

pub fn warn(message: &str) {
    let _ = writeln!(anstream::stderr(), "{BOLD}proofbox:{BOLD:#} {}", printable(message));
}

/// Untrusted text on one line, so that it cannot pass for a line of the report.
pub fn inline(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

type Rows = Vec<(&'static str, String)>;

/// Only the first line has the label.
fn labelled(label: &'static str, lines: Vec<String>) -> Rows {
    lines.into_iter().enumerate().map(|(place, line)| (if place == 0 { label } else { "" }, line)).collect()
}

fn table(rows: Rows) -> String {
    rows.into_iter().map(|(label, text)| format!("  {DIM}{label:<10}{DIM:#}{text}\n")).collect()
}

fn traffic(network: &[Traffic]) -> Rows {
    let line = |tried: &Traffic| {
        let how =
            tried.denied.as_ref().map(|why| format!(", refused: {why}")).or(tried.mocked.then(|| ", mocked".into()));
        inline(&format!("{tried}{}", how.unwrap_or_default()))
    };
    labelled("network", network.iter().map(line).collect())
}

fn replay(replay: Option<&Replay>) -> Rows {
    let lines = replay.into_iter().flat_map(|replay| match &replay.differences[..] {
        [] => vec![format!("nothing differs from {}", replay.of)],
        differences => [format!("this differs from {}:", replay.of)]
            .into_iter()
            .chain(differences.iter().map(|line| inline(line)))
            .collect(),
    });
    labelled("replay", lines.collect())
}

pub fn coloured_diff(diff: &str) -> String {
    let line = |line: &str| {
        let style = match line.as_bytes() {
            [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'd', b'i', b'f', b'f', ..] => BOLD,
            [b'+', ..] => GREEN,
            [b'-', ..] => RED,
            [b'@', ..] => DIM,
            _ => Style::new(),
        };
        format!("{style}{line}{style:#}\n")
    };
    diff.lines().map(line).collect()
}
