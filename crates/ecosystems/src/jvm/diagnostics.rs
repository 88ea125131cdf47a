//! Compilers' errors as Maven prints them, and Kotlin's.

use proofbox_syntax::pattern;

use crate::traits::checker::{Checker, Diagnostics, errors_matching};

pub(super) struct Compilers;

impl Checker for Compilers {
    fn diagnostics(&self, output: &str) -> Diagnostics {
        // Maven repeats the errors in its summary.
        let before_summary = output.split("BUILD FAILURE").next().unwrap_or(output);
        let of_maven = pattern!(r"(?m)^\[ERROR\] (?<path>/.+?):\[(?<line>\d+),\d+\] (?:error: )?(?<message>.*)");
        let of_kotlin = pattern!(r"(?m)^(?:e:|\[ERROR\]) (?<path>\S+\.kts?):(?<line>\d+):\d+ (?<message>.*)");
        let errors = [of_maven, of_kotlin].into_iter().flat_map(|error| errors_matching(error, before_summary));
        Diagnostics { errors: errors.collect(), incomplete: false }
    }
}
