//! Shell scripts. Only the syntax is checked.

use crate::language::Language;
use crate::parsed::{Parsed, advise};
use crate::path::extension;

pub(super) struct Shell;

impl Language for Shell {
    fn name(&self) -> &'static str {
        "shell"
    }

    fn parse(&self, path: &str, text: &str) -> Option<Parsed> {
        matches!(extension(path), "sh" | "bash").then(|| advise(tree_sitter_bash::LANGUAGE.into(), text))?
    }
}
