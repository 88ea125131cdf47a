//! Reads rustc's errors.

use proofbox_syntax::pattern;

use crate::traits::checker::{Checker, Diagnostics, errors_matching};

pub(super) struct Rustc;

impl Checker for Rustc {
    fn diagnostics(&self, output: &str) -> Diagnostics {
        let rustc = pattern!(
            r"(?m)^error(\[(?<code>E\d+)\])?: (?<message>.+)\n\s*--> (?<path>[^\n]+?):(?<line>\d+):\d+\n(?<detail>([ \d.][^\n]*\n|(help|note)[^\n]*\n)*)"
        );
        Diagnostics { errors: errors_matching(rustc, output), incomplete: false }
    }
}
