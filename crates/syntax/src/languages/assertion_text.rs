//! Finds assertions by their text, for languages whose tests are not parsed.

use proofbox_report::text::line_at;
use regex::Regex;

use crate::pattern;

/// Each call of a function or macro with such a name, with the methods that are chained to it. The language has
/// C's comments and strings.
pub(super) fn calls(source: &str, is_assertion: &Regex) -> Vec<(u32, String)> {
    let token = pattern!(r#"(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+|\S"#);
    let mut tokens =
        token.find_iter(source).filter(|token| !matches!(token.as_str().get(..2), Some("//" | "/*"))).peekable();
    let mut found = Vec::new();
    while let Some(name) = tokens.next() {
        if !is_assertion.is_match(name.as_str()) || tokens.peek().is_none_or(|next| next.as_str() != "(") {
            continue;
        }
        let (mut text, mut depth) = (name.as_str().to_owned(), 0);
        while let Some(token) = tokens.next().map(|token| token.as_str()) {
            text += token;
            depth += i32::from(token == "(") - i32::from(token == ")");
            let is_chained = tokens.peek().is_some_and(|next| next.as_str() == ".");
            if token == ";" && depth == 0 || token == ")" && depth == 0 && !is_chained {
                break;
            }
        }
        found.push((line_at(source, name.start()), text));
    }
    found
}
