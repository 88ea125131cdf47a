//! Reads source code with tree-sitter, for what need not be exact: what tests expect, and what uses what. The
//! grammars' names for their nodes hardly overlap, so one walk serves every language.

use tree_sitter::Node;

use crate::pattern;

pub(crate) const FUNCTIONS: [&str; 6] = [
    "function_definition",
    "function_item",
    "function_declaration",
    "generator_function_declaration",
    "method_declaration",
    "method_definition",
];
pub(crate) const CLOSURES: [&str; 5] =
    ["lambda", "closure_expression", "arrow_function", "function_expression", "func_literal"];

pub(crate) fn text_of<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub(crate) fn line_of(node: Node<'_>) -> u32 {
    u32::try_from(node.start_position().row + 1).unwrap_or(u32::MAX)
}

pub(crate) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    if node.named_child_count() == 0 {
        return Vec::new();
    }
    node.named_children(&mut node.walk()).filter(|child| !child.kind().contains("comment")).collect()
}

/// The first of these fields that the node has.
pub(crate) fn field<'a>(node: Node<'a>, names: &[&str]) -> Option<Node<'a>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

/// The name and the function, for a definition or for a closure that is given a name.
pub(crate) fn named_function<'a>(node: Node<'a>, source: &'a str) -> Option<(&'a str, Node<'a>)> {
    if FUNCTIONS.contains(&node.kind()) {
        return Some((text_of(node.child_by_field_name("name")?, source), node));
    }
    let is_binding = ["variable_declarator", "let_declaration", "assignment_expression", "pair"].contains(&node.kind());
    let value =
        is_binding.then(|| field(node, &["value", "right"]))?.filter(|value| CLOSURES.contains(&value.kind()))?;
    Some((text_of(field(node, &["name", "pattern", "left", "key"])?, source).rsplit('.').next()?, value))
}

/// Rust's attributes and Python's decorators.
pub(crate) fn attributes(node: Node<'_>) -> Vec<Node<'_>> {
    let before = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling)
        .filter(|other| !other.kind().contains("comment"));
    before.take_while(|other| ["attribute_item", "decorator"].contains(&other.kind())).collect()
}

/// Whether a Rust item is a test, or is compiled for tests only.
pub(crate) fn is_marked_test(node: Node<'_>, source: &str) -> bool {
    let marks = pattern!(r"^#\[(cfg\((all\()?test\b|([\w:]+::)?(test|rstest|test_case|quickcheck)\b)");
    attributes(node).iter().any(|attribute| marks.is_match(text_of(*attribute, source)))
}

/// A JavaScript call like `it("name", () => {})`: its title, its body, and whether it only groups tests.
pub(crate) fn test_call<'a>(node: Node<'a>, source: &'a str) -> Option<(&'a str, Node<'a>, bool)> {
    let callee = text_of(node.child_by_field_name("function").filter(|_| node.kind() == "call_expression")?, source);
    let found = pattern!(r"^(?:\w+\.)?[xf]?(describe|suite|context|it|test|tape|specify)\b").captures(callee)?;
    let arguments = children(node.child_by_field_name("arguments")?);
    let body = arguments.iter().skip(1).find(|argument| CLOSURES.contains(&argument.kind()))?;
    let groups = ["describe", "suite", "context"].contains(&&found[1]) || callee.contains(".describe");
    Some((text_of(*arguments.first()?, source).trim_matches(['"', '\'', '`']), *body, groups))
}

/// The node and all named nodes below it, in the order of the source.
pub(crate) fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut waiting = vec![node];
    std::iter::from_fn(move || {
        let next = waiting.pop()?;
        waiting.extend(children(next).into_iter().rev());
        Some(next)
    })
}
