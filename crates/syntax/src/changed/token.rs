//! The smallest units of code, without the differences of spelling that mean nothing.

use std::borrow::Cow;

use tree_sitter::Node;

use crate::execution::Position;
use crate::nodes::text_of;
use crate::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum TokenKind {
    /// The name of a variable or a function.
    Variable,
    /// The name of a field or a keyword argument.
    Member,
    /// A literal, a keyword, punctuation, or a name that may be both of the others.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Token<'a> {
    pub text: Cow<'a, str>,
    pub kind: TokenKind,
}

impl<'a> Token<'a> {
    pub fn plain(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), kind: TokenKind::Other }
    }

    /// `None` if the node is made of other tokens.
    pub fn of(at: Position<'_>, source: &'a str) -> Option<Self> {
        let text = text_of(at.node, source);
        if at.field == "key"
            && at.parent.parent().is_some_and(|all| all.kind() == "object")
            && pattern!(r#"^["'][A-Za-z]\w*["']$"#).is_match(text)
        {
            return Some(Self { text: text[1..text.len() - 1].into(), kind: TokenKind::Member });
        }
        let is_go_key = || at.parent.next_sibling().is_some_and(|next| next.kind() == ":");
        let kind = match (at.node.kind(), at.parent.kind(), at.field) {
            ("property_identifier" | "field_identifier", ..)
            | (_, _, "attribute")
            | (_, "keyword_argument", "name") => TokenKind::Member,
            (_, "shorthand_field_initializer", _) => TokenKind::Other,
            (_, "literal_element", _) if is_go_key() => TokenKind::Other,
            ("identifier", ..) => TokenKind::Variable,
            _ => TokenKind::Other,
        };
        Some(Self { text: normalized(at.node, text)?, kind })
    }
}

fn normalized<'a>(node: Node<'_>, text: &'a str) -> Option<Cow<'a, str>> {
    match node.kind() {
        "string" if node.is_named() => {
            let (prefix, quoted) = text.split_at(text.find(['"', '\'']).unwrap_or(0));
            let quotes = if quoted.len() >= 6 && pattern!(r#"^("""|''')"#).is_match(quoted) { 3 } else { 1 };
            let inner = quoted.get(quotes..quoted.len().saturating_sub(quotes)).unwrap_or(quoted).replace("\r\n", "\n");
            let prefix = prefix.to_lowercase().replace('u', "");
            let unescaped = || pattern!(r#"\\(['"])|(\\.)"#).replace_all(&inner, "$1$2").into_owned();
            Some(format!("{prefix}\"{}", if prefix.contains('r') { inner.clone() } else { unescaped() }).into())
        }
        "jsx_text" => {
            let trimmed = pattern!(r"^\s*\n\s*|\s*\n\s*$").replace_all(text, "");
            Some(pattern!(r"\s*\n\s*").replace_all(&trimmed, " ").into_owned().into())
        }
        "string_fragment" => Some(text.replace("\r\n", "\n").into()),
        "template_string" | "concatenated_string" => None,
        "interface_type" if node.named_child_count() == 0 => Some("any".into()),
        "integer" | "float" | "number" | "int_literal" | "float_literal" | "integer_literal" => {
            Some(text.to_lowercase().replace('_', "").into())
        }
        kind if kind.contains("string") || kind == "regex" => Some(text.replace("\r\n", "\n").into()),
        _ => (node.child_count() == 0).then(|| text.trim().into()),
    }
}
