//! Java. Only the syntax is checked.

use crate::language::Language;
use crate::parsed::{Parsed, advise};
use crate::path::extension;

pub(super) struct Java;

impl Language for Java {
    fn name(&self) -> &'static str {
        "java"
    }

    fn parse(&self, path: &str, text: &str) -> Option<Parsed> {
        (extension(path) == "java").then(|| advise(tree_sitter_java::LANGUAGE.into(), text))?
    }
}
