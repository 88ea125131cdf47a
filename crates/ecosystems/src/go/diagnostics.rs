//! Reads the Go compiler's errors.

use proofbox_syntax::pattern;

use crate::traits::checker::{Checker, Diagnostics, errors_matching};

pub(super) struct GoCompiler;

impl Checker for GoCompiler {
    fn diagnostics(&self, output: &str) -> Diagnostics {
        let compiler = pattern!(r"(?m)^(?<path>[^\s:]+\.go):(?<line>\d+):\d+: (?<message>.+)(\n(?<detail>(\t.*\n)+))?");
        Diagnostics { errors: errors_matching(compiler, output), incomplete: output.contains(": too many errors") }
    }
}
