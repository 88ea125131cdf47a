//! PHP. There is no grammar for it, so tests are known by their files' names and assertions by their text.

use super::assertion_text;
use crate::language::Language;
use crate::parsed::Parsed;
use crate::path::{extension, split};
use crate::pattern;

pub struct Php;

impl Language for Php {
    fn name(&self) -> &'static str {
        "php"
    }

    fn parse(&self, _path: &str, _text: &str) -> Option<Parsed> {
        None
    }

    fn owns(&self, path: &str) -> bool {
        extension(path) == "php"
    }

    fn is_interpreted(&self, path: &str) -> bool {
        self.owns(path)
    }

    fn is_harness(&self, path: &str) -> bool {
        let name = split(path).1;
        name.ends_with("Test.php") || (name.starts_with("phpunit.") && name.contains(".xml"))
    }

    fn assertion_texts(&self, source: &str) -> Vec<(u32, String)> {
        let uncommented = pattern!(r"(?m)^[ \t]*#[^\[\n].*").replace_all(source, "");
        assertion_text::calls(&uncommented, pattern!(r"^((assert|expect)[A-Z]\w*|expects)$"))
    }
}
