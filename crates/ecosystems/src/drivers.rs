//! Finds the scripts through which a command runs.

use std::collections::BTreeSet;

use proofbox_report::Files;
use proofbox_syntax::path::join;
use proofbox_syntax::{is_source, pattern};

use crate::suite::Suite;

impl Suite {
    /// The scripts and makefiles that these commands call, directly or not. The commands run in `dir`.
    pub fn drivers(files: &dyn Files, dir: &str, mut texts: Vec<String>) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        while let Some(text) = texts.pop() {
            for word in text
                .split(|c: char| !c.is_alphanumeric() && !"./_-".contains(c))
                .map(|word| word.trim_start_matches("./"))
            {
                let name = match word {
                    "make" => "Makefile",
                    "just" => "justfile",
                    _ if pattern!(r"(?i)\.(ba)?sh$|(^|[/_-])(test|check)s?([._-]|$)|^run_?tests?|(^|[/_-])(probe|smoke|e2e|verify)s?([/._-]|$)")
                        .is_match(word) =>
                    {
                        word
                    }
                    _ => continue,
                };
                let path = join(dir, name);
                if files.has(&path) && found.insert(path.clone()) && !is_source(&path) {
                    texts.extend(files.text(&path));
                }
            }
        }
        found
    }
}
