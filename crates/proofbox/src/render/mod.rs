//! Text for people. Whatever came from a change or a sandbox passes through `printable` on its way here.

pub mod compare;
mod report;
mod review;
pub(crate) mod rows;
pub mod run;
pub(crate) mod style;

use std::io::{IsTerminal, Write};

use proofbox_report::text::printable;

pub use style::{BOLD, DIM, GREEN, RED, colour_of, coloured_diff, inline};

pub use report::{decision, report};
pub use rows::Extent;

/// A closed pipe, as with `head`, is not an error.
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
