//! Small wrong edits of the lines that a change wrote, which a test of those lines should notice.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use proofbox_report::text::{clip, line_at};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use tree_sitter::Node;

use crate::conventions::Mutations;
use crate::nodes::{children, field, is_marked_test, text_of};
use crate::tree::parse;
use crate::{languages, pattern};

const MAX_FILE_BYTES: usize = 512 << 10;
const OPERATIONS: [&str; 8] = [
    "binary_operator",
    "comparison_operator",
    "boolean_operator",
    "augmented_assignment",
    "binary_expression",
    "augmented_assignment_expression",
    "compound_assignment_expr",
    "assignment_statement",
];
/// Pairs of operators that replace each other.
const SWAPS: [(&str, &str); 15] = [
    ("<", "<="),
    (">", ">="),
    ("==", "!="),
    ("===", "!=="),
    ("+", "-"),
    ("*", "/"),
    ("*", "//"),
    ("*", "%"),
    ("<<", ">>"),
    ("+=", "-="),
    ("*=", "/="),
    ("&&", "||"),
    ("and", "or"),
    ("in", "not in"),
    ("is", "is not"),
];
const TRUTHS: [(&str, &str); 2] = [("true", "false"), ("True", "False")];

#[derive(Debug)]
pub struct Mutant {
    pub line: u32,
    range: Range<usize>,
    replacement: String,
}

impl Mutant {
    pub fn apply(&self, text: &str) -> String {
        [&text[..self.range.start], &self.replacement, &text[self.range.end..]].concat()
    }

    /// The mutated line, before and after the edit.
    pub fn lines(&self, text: &str) -> [String; 2] {
        let line = |text: &str| clip(text.lines().nth(self.line as usize - 1).unwrap_or_default().trim(), 1);
        [line(text), line(&self.apply(text))]
    }
}

/// The lines of `new`, counted from 1, that `old` does not have.
pub fn written_lines(old: &str, new: &str) -> BTreeSet<usize> {
    let [old, new] = [old, new].map(|text| text.lines().map(str::trim).collect::<Vec<_>>());
    let steps =
        capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + Duration::from_secs(1)));
    let written = steps.iter().filter(|step| step.tag() != DiffTag::Equal);
    written.flat_map(|step| step.new_range()).map(|place| place + 1).collect()
}

/// `text`, followed by a comment with the lines that only `other` has.
pub fn with_text_of(path: &str, text: &str, other: &str) -> String {
    let ([open, close], wanted) = (languages::conventions(path).block_comment, written_lines(text, other));
    // Anything else could end the comment, or be refused inside it.
    let plain = |line: &str| {
        let line = line
            .replace(|c: char| !c.is_ascii_graphic() && c != '\t', " ")
            .replace("+build", " ")
            .replace("//go:", " ");
        line.replace("'''", " ").replace("*/", " ").replace("/*", " ")
    };
    let lines: String = other
        .lines()
        .zip(1..)
        .filter(|(_, number)| wanted.contains(number))
        .map(|(line, _)| plain(line) + "\n")
        .collect();
    format!("{text}\n{open}\n{lines}{close}\n")
}

fn swapped(pairs: &[(&str, &str)], word: &str) -> Option<String> {
    pairs
        .iter()
        .find_map(|&(one, other)| (word == one).then_some(other).or((word == other).then_some(one)))
        .map(Into::into)
}

/// Tests, types and logging are not mutated, because no test is expected to notice.
fn is_exempt(node: Node<'_>, source: &str) -> bool {
    let kind = node.kind();
    let logging =
        pattern!(r"^(if __name__|if TYPE_CHECKING|(self\.|this\.)?_?(log|logger|logging|console|warnings|slog)\.)");
    kind.ends_with("type")
        || kind.starts_with("type_")
        || ["decorator", "attribute_item", "token_tree"].contains(&kind)
        || (kind.ends_with("_item") && is_marked_test(node, source))
        || (kind.ends_with("statement") && logging.is_match(text_of(node, source)))
}

fn replacements<'a>(node: Node<'a>, source: &str, spelling: &Mutations) -> Vec<(Node<'a>, String)> {
    let (text, inner) = (text_of(node, source), children(node));
    let first = inner.first().map_or("", Node::kind);
    let one = match node.kind() {
        kind if OPERATIONS.contains(&kind) => {
            let joins_text = inner.iter().any(|operand| operand.kind().contains("string"));
            let operators: Vec<Node<'a>> = node.children(&mut node.walk()).filter(|child| !child.is_named()).collect();
            let wanted =
                operators.into_iter().filter(|sign| !joins_text || !["+", "+=", "%", "*"].contains(&sign.kind()));
            let swap = |sign: Node<'a>| {
                Some((sign, swapped(&SWAPS, sign.kind()).filter(|new| spelling.has_not_in || new != "not in")?))
            };
            return wanted.filter_map(swap).collect();
        }
        "true" | "false" => swapped(&TRUTHS, text).map(|new| (node, new)),
        "integer" | "number" | "integer_literal" | "int_literal" => {
            text.replace('_', "").parse::<u32>().ok().map(|number| (node, (u64::from(number) + 1).to_string()))
        }
        "not_operator" | "unary_expression" if text.starts_with(['!', 'n']) => {
            inner.first().map(|operand| (node, text_of(*operand, source).into()))
        }
        "if_statement" | "if_expression" | "elif_clause" => field(node, &["condition"])
            .filter(|condition| !pattern!(r"[<>=!]|\b(not|in|is|let)\b").is_match(text_of(*condition, source)))
            .map(|condition| (condition, (spelling.negate)(text_of(condition, source)))),
        "return_statement" if !first.is_empty() && !spelling.kept_returns.contains(&first) => {
            Some((node, spelling.empty_return.into()))
        }
        kind if ["raise_statement", "throw_statement"].contains(&kind)
            || kind == "expression_statement"
                && ["call", "call_expression", "await", "await_expression"].contains(&first) =>
        {
            Some((node, spelling.empty_statement.into()))
        }
        _ => None,
    };
    one.into_iter().collect()
}

/// In the order of the file.
pub fn of(path: &str, old: &str, new: &str) -> Vec<Mutant> {
    let Some(tree) = (new.len() <= MAX_FILE_BYTES).then(|| parse(path, new)).flatten() else { return Vec::new() };
    let (written, mut all, mut pending) = (written_lines(old, new), Vec::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        let is_touched = written.range(node.start_position().row + 1..=node.end_position().row + 1).next().is_some();
        if !is_touched || is_exempt(node, new) {
            continue;
        }
        for (at, replacement) in replacements(node, new, &languages::conventions(path).mutations) {
            if written.contains(&(at.start_position().row + 1)) {
                all.push(Mutant { line: line_at(new, at.start_byte()), range: at.byte_range(), replacement });
            }
        }
        pending.extend(node.children(&mut node.walk()));
    }
    all.sort_by_key(|mutant| mutant.range.start);
    all
}

#[cfg(test)]
mod tests {
    fn of(path: &str, old: &str, new: &str) -> Vec<String> {
        super::of(path, old, new).iter().map(|mutant| mutant.lines(new)[1].clone()).collect()
    }

    #[test]
    fn only_written_lines_of_the_product_are_mutated() {
        let old = "def f(a, b: Literal[1]):\n    a = a + 1\n";
        let new = "def f(a, b: Literal[2]):\n    a = a + 1\n    log.info(a + 1)\n    if a < 3 and not b:\n        g('x' + b)\n    return a\n";
        let conditions = ["if a <= 3 and not b:", "if a < 4 and not b:", "if a < 3 or not b:", "if a < 3 and b:"];
        assert_eq!(of("a.py", old, new), [&conditions[..], &["pass", "return None"]].concat());
        let rust = "fn f(a: u8) -> bool {\n    a % N == M\n}\n#[cfg(test)]\nmod tests {\n    const A: u8 = 1;\n}\n";
        assert_eq!(of("a.rs", "", rust), ["a * N == M", "a % N != M"]);
        assert_eq!(
            of("a.ts", "", "if (a)\n  throw b;\nlet c: 1 | 2 = true;"),
            ["if (!((a)))", ";", "let c: 1 | 2 = false;"]
        );
        assert_eq!(of("a.go", "", "package a\nfunc f(a int) {\n\ta += b\n\tg()\n}\n"), ["a -= b", ";"]);
    }

    #[test]
    fn borrowed_text_stays_a_comment() {
        assert_eq!(super::with_text_of("a.js", "a", "a\nb\u{2028}c*/d"), "a\n/* \nb c d\n*/\n");
    }
}
