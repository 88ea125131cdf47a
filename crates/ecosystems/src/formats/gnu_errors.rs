//! Errors of the form `path:line: error: message`, which C compilers, javac, mypy and others print.

use proofbox_syntax::pattern;

use crate::traits::checker::{Checker, Diagnostics, errors_matching};

pub(crate) struct GnuErrors;

impl Checker for GnuErrors {
    fn diagnostics(&self, output: &str) -> Diagnostics {
        let error = pattern!(
            r"(?m)^\s*(?<path>[^\s:][^:\n]*):(?<line>\d+)(:\d+)*: (fatal )?error: (?<message>.*?)(  \[(?<code>[\w-]+)\])?$"
        );
        Diagnostics { errors: errors_matching(error, output), incomplete: false }
    }
}
