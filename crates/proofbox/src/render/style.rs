//! Colours, and text that is safe on one line.

use anstyle::{AnsiColor, Style};
use proofbox_report::Verdict;
use proofbox_report::text::printable;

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

/// Untrusted text on one line, so that it cannot pass for a line of the report.
pub fn inline(text: &str) -> String {
    printable(text).replace('\n', "\\n")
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
