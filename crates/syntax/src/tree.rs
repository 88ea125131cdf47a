//! Parses a file with its language's tree-sitter grammar.

use tree_sitter::{Parser, Tree};

use crate::languages;
use crate::parsed::is_parsable;

pub(crate) fn parse(path: &str, text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&languages::of(path)?.grammar(path)?).ok()?;
    is_parsable(text.as_bytes()).then(|| parser.parse(text, None))?
}
