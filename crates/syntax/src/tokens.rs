//! Code as a list of words, without layout, comments or the choice of quotes.

use tree_sitter::Node;

use crate::nodes::text_of;

pub(crate) type Tokens = Vec<String>;

const STRINGS: [&str; 4] = ["string", "string_literal", "raw_string_literal", "interpreted_string_literal"];

pub(crate) fn of(node: Node<'_>, source: &str) -> Tokens {
    of_rewritten(node, source, &|_| None)
}

/// `rewrite` may give the tokens of any node below `root`.
pub(crate) fn of_rewritten(root: Node<'_>, source: &str, rewrite: &dyn Fn(Node<'_>) -> Option<Tokens>) -> Tokens {
    let (mut tokens, mut pending) = (Tokens::new(), vec![root]);
    // Python joins string literals that follow each other, up to this offset.
    let mut joined_until = 0;
    while let Some(node) = pending.pop() {
        let text = text_of(node, source);
        if let Some(rewritten) = Some(node).filter(|node| *node != root).and_then(rewrite) {
            tokens.extend(rewritten);
        } else if STRINGS.contains(&node.kind()) {
            // Python's prefix `u` means nothing.
            let literal = text
                .trim_start_matches(if node.kind() == "string" { "u" } else { " " })
                .replace('\'', "\"")
                .replace("\\\"", "\"");
            let continues = node.start_byte() < joined_until;
            match tokens.pop_if(|last| continues && is_plain_string(last) && is_plain_string(&literal)) {
                Some(start) => tokens.push(format!("{}{}", &start[..start.len() - 1], &literal[1..])),
                None => tokens.push(literal),
            }
        } else if node.kind().contains("comment")
            || node.kind() == "line_continuation"
            || matches!(text.trim(), "" | ";")
        {
        } else if node.child_count() > 0 && node.kind() != "template_string" && node.kind() != "regex" {
            if node.kind() == "concatenated_string" {
                joined_until = node.end_byte();
            }
            pending.extend(node.children(&mut node.walk()).collect::<Vec<_>>().into_iter().rev());
        } else {
            tokens.pop_if(|last| last == "," && is_closer(text));
            let is_number = text.starts_with(|c: char| c.is_ascii_digit());
            tokens.push(if is_number { text.replace('_', "") } else { text.to_owned() });
        }
    }
    tokens
}

/// Neither in triple quotes nor with a prefix.
fn is_plain_string(token: &str) -> bool {
    token.starts_with('"') && !token.starts_with("\"\"\"")
}

fn is_opener(token: &str) -> bool {
    matches!(token, "(" | "[" | "{")
}

fn is_closer(token: &str) -> bool {
    matches!(token, ")" | "]" | "}")
}

pub(crate) fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_') && token.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Splits at the separators that no bracket encloses.
pub(crate) fn split<'a>(tokens: &'a [String], separators: &[&str]) -> Vec<&'a [String]> {
    let mut depth = 0_u32;
    let parts = tokens.split(move |token| {
        depth = (depth + u32::from(is_opener(token))).saturating_sub(u32::from(is_closer(token)));
        depth == 0 && separators.contains(&token.as_str())
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// What comes before the brackets at the end, and what is inside them.
pub(crate) fn last_group(tokens: &[String]) -> Option<(&[String], &[String])> {
    let (_, rest) = tokens.split_last().filter(|(last, _)| is_closer(last))?;
    let mut depth = 1_u32;
    let opener = rest.iter().rposition(|token| {
        depth = depth + u32::from(is_closer(token)) - u32::from(is_opener(token));
        depth == 0
    })?;
    Some((&rest[..opener], &rest[opener + 1..]))
}

/// What is inside the brackets at the start, and what comes after them.
pub(crate) fn first_group(tokens: &[String]) -> Option<(&[String], &[String])> {
    let (_, rest) = tokens.split_first().filter(|(first, _)| is_opener(first))?;
    let mut depth = 1_u32;
    let closer = rest.iter().position(|token| {
        depth = depth + u32::from(is_opener(token)) - u32::from(is_closer(token));
        depth == 0
    })?;
    Some((&rest[..closer], &rest[closer + 1..]))
}

pub(crate) fn without_parentheses(tokens: &[String]) -> &[String] {
    match last_group(tokens) {
        Some(([], inner)) if tokens[0] == "(" && split(inner, &[","]).len() == 1 => without_parentheses(inner),
        _ => tokens,
    }
}

/// The names that are called.
pub(crate) fn calls(tokens: &[String]) -> impl Iterator<Item = &str> {
    tokens.windows(2).filter(|pair| is_name(&pair[0]) && pair[1] == "(").map(|pair| pair[0].as_str())
}

/// Whether the tokens are a value written out: no variable, and no call but to a type.
pub(crate) fn is_literal(tokens: &[String]) -> bool {
    let word = |(place, token): (usize, &String)| {
        let is_key = tokens.get(place + 1).is_some_and(|next| matches!(next.as_str(), ":" | "=" | "!"));
        let is_cell = token.len() > 2 && token.starts_with('<') && token.ends_with('>');
        (!is_name(token) && !is_cell)
            || is_key
            || token.starts_with(char::is_uppercase)
            || ["true", "false", "null", "nil", "undefined"].contains(&token.as_str())
    };
    tokens.iter().enumerate().all(word)
}

/// The cells of each row of a table that is written out and is not empty.
pub(crate) fn table(tokens: &[String]) -> Option<Vec<Vec<Tokens>>> {
    let (before, inside) = last_group(without_parentheses(tokens))?;
    let is_call_or_index = before.last().is_some_and(|last| is_name(last) || is_closer(last))
        && tokens.last().is_some_and(|last| last != "}");
    let cells = |row: &[String]| match last_group(row) {
        Some((before, cells)) if before.is_empty() || before.last().is_some_and(|name| name == "param") => {
            let is_label = |cell: &&[String]| !before.is_empty() && cell.get(1).is_some_and(|second| second == "=");
            split(cells, &[","]).into_iter().filter(|cell| !is_label(cell)).map(<[String]>::to_vec).collect()
        }
        _ => vec![row.to_vec()],
    };
    Some(split(inside, &[","]).into_iter().map(cells).collect::<Vec<_>>())
        .filter(|rows| !rows.is_empty() && !is_call_or_index)
}
