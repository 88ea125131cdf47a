//! Reads the output of mypy and pyright.

use proofbox_syntax::pattern;

use crate::traits::checker::{Checker, Diagnostics, errors_matching};

pub(super) struct Mypy;

impl Checker for Mypy {
    /// The errors themselves are in the GNU format, which is read for every build.
    fn diagnostics(&self, output: &str) -> Diagnostics {
        Diagnostics { errors: Vec::new(), incomplete: output.contains("errors prevented further checking") }
    }
}

pub(super) struct Pyright;

impl Checker for Pyright {
    fn diagnostics(&self, output: &str) -> Diagnostics {
        let pyright = pattern!(
            r"(?m)^ +(?<path>/[^:\n]+):(?<line>\d+):\d+ - error: (?<message>.*?)(?:(?<detail>(\n *\xa0.*?)*?) \((?<code>report\w+)\)$|$)"
        );
        Diagnostics { errors: errors_matching(pyright, output), incomplete: false }
    }
}
