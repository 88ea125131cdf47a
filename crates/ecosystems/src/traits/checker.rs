//! Compilers and type checkers.

use proofbox_judge::Diagnostic;

/// Every checker reads the output of every failed build, so its patterns must not match another's errors.
pub(crate) trait Checker: Sync {
    /// The errors in a command's output, with paths as they are printed.
    fn diagnostics(&self, output: &str) -> Diagnostics;
}

#[derive(Default)]
pub(crate) struct Diagnostics {
    pub errors: Vec<Diagnostic>,
    /// The checker stopped early, so there may be more errors.
    pub incomplete: bool,
}

/// The errors that a pattern with the groups `path`, `line`, `message` and perhaps `code` finds.
pub(crate) fn errors_matching(pattern: &regex::Regex, output: &str) -> Vec<Diagnostic> {
    let error = |found: regex::Captures<'_>| {
        let group = |name| found.name(name).map(|text| text.as_str().trim().to_owned());
        let line = group("line").and_then(|line| line.parse().ok());
        Diagnostic {
            path: group("path"),
            line,
            code: group("code"),
            message: group("message").unwrap_or_default(),
            detail: group("detail"),
        }
    };
    pattern.captures_iter(output).map(error).collect()
}
