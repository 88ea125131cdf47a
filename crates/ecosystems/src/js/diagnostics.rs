//! Reads tsc's errors.

use proofbox_syntax::pattern;

use crate::traits::checker::{Checker, Diagnostics, errors_matching};

pub(super) struct Tsc;

impl Checker for Tsc {
    fn diagnostics(&self, output: &str) -> Diagnostics {
        let tsc = pattern!(
            r"(?m)^((?<path>[^\n(]+?)[(:](?<line>\d+)[,:]\d+(\):| -) )?error (?<code>TS\d+): (?<message>.+)(\n(?<detail>(  .*\n)+))?"
        );
        let errors = errors_matching(tsc, output);
        // Codes from 1000 to 1199 are the parser's, and tsc checks no types while it has those.
        let incomplete = errors
            .iter()
            .filter_map(|error| error.code.as_deref())
            .any(|code| pattern!(r"^TS1[01]\d\d$").is_match(code));
        Diagnostics { errors, incomplete }
    }
}
