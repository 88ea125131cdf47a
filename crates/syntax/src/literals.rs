//! The numbers, texts and regular expressions that code holds.

use proofbox_calls::{Value, literal};
use tree_sitter::Node;

use crate::nodes::{children, descendants, text_of};
use crate::tree::parse;

/// The value of arithmetic on literals, such as `60 * 60` or `1 << 10`.
fn folded(node: Node<'_>, source: &str) -> Option<i64> {
    let Some(operator) = node.child_by_field_name("operator").filter(|_| node.named_child_count() == 2) else {
        let Value::Int(number) = literal::parse(text_of(node, source).trim_matches(['(', ')']))? else { return None };
        return Some(number);
    };
    let (left, right) = (folded(*children(node).first()?, source)?, folded(*children(node).last()?, source)?);
    match operator.kind() {
        "*" => left.checked_mul(right),
        "**" => left.checked_pow(right.try_into().ok()?),
        "<<" => left.checked_shl(right.try_into().ok()?),
        _ => None,
    }
}

fn value_of(node: Node<'_>, source: &str) -> Option<Value> {
    let text = text_of(node, source);
    // tree-sitter finds a parent by walking down from the root, so most nodes are spared that.
    let is_within = |kinds: &[&str]| node.parent().is_some_and(|parent| kinds.contains(&parent.kind()));
    match node.kind() {
        "regex_pattern" => Some(Value::text(text)),
        "binary_operator" | "binary_expression" if text.len() < 60 => folded(node, source).map(Value::Int),
        // The text between a template's placeholders.
        "string_content" | "string_fragment"
            if is_within(&["template_string"]) || text_of(node.parent()?, source).starts_with('f') =>
        {
            Some(Value::text(text))
        }
        "string" if is_within(&["expression_statement", "block", "module", "import_statement"]) => None,
        "string" | "integer" | "float" | "number" => literal::parse(text),
        kind if kind.ends_with("_literal") && kind != "boolean_literal" => literal::parse(text),
        _ => None,
    }
}

/// In the order of the source.
pub(crate) fn in_node(node: Node<'_>, source: &str) -> Vec<Value> {
    descendants(node).filter_map(|node| value_of(node, source)).collect()
}

pub fn in_file(path: &str, source: &str) -> Vec<Value> {
    parse(path, source).map(|tree| in_node(tree.root_node(), source)).unwrap_or_default()
}
