//! Tells what each stretch of a source file is, for colouring.

use std::ops::Range;

use tree_sitter::Node;

use crate::nodes::{FUNCTIONS, field};
use crate::tree::parse;

/// In order, and without overlap. Empty for a language that is not known.
pub fn stretches(path: &str, text: &str) -> Vec<(Range<usize>, &'static str)> {
    let Some(tree) = parse(path, text) else { return Vec::new() };
    let (mut found, mut pending) = (Vec::new(), vec![(tree.root_node(), None)]);
    while let Some((node, around)) = pending.pop() {
        // What is interpolated into a string is code, and must look like it.
        let is_code = ["interpolation", "template_substitution"].contains(&node.kind());
        let class = around.filter(|_| !is_code).or_else(|| class_of(node));
        let children: Vec<Node<'_>> = node.children(&mut node.walk()).collect();
        let holds_code = children.iter().any(|child| child.child_count() > 0 && child.is_named());
        match class {
            Some(class) if class != "string" || !holds_code => found.push((node.byte_range(), class)),
            _ => {
                let callee = field(node, &["function", "macro"]).filter(|_| node.kind() != "attribute");
                let name = node.child_by_field_name("name").filter(|_| FUNCTIONS.contains(&node.kind()));
                let function = callee.or(name).filter(|name| name.kind().ends_with("identifier"));
                let own = |child| class.or((Some(child) == function).then_some("function"));
                pending.extend(children.into_iter().rev().map(|child| (child, own(child))));
            }
        }
    }
    found
}

fn class_of(node: Node<'_>) -> Option<&'static str> {
    let kind = node.kind();
    let has = |words: &[&str]| kind.split('_').any(|word| words.contains(&word));
    if !node.is_named() {
        kind.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b' ').then_some("keyword")
    } else if has(&["comment"]) {
        Some("comment")
    } else if has(&["string", "char", "rune", "regex"]) {
        Some("string")
    } else if ["type_identifier", "primitive_type", "predefined_type"].contains(&kind) {
        Some("type")
    } else if has(&["integer", "int", "float", "number", "boolean", "true", "false", "none", "null", "nil"]) {
        Some("constant")
    } else {
        ["mutable_specifier", "self", "this", "crate", "super"].contains(&kind).then_some("keyword")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn code_inside_a_string_is_not_coloured_as_text() {
        let text = "def f(a):  # why\n    return f'x{run(1)}'\n";
        let found: Vec<_> = super::stretches("a.py", text).into_iter().map(|(at, class)| (&text[at], class)).collect();
        for wanted in
            [("def", "keyword"), ("f", "function"), ("# why", "comment"), ("x", "string"), ("run", "function")]
        {
            assert!(found.contains(&wanted), "{wanted:?} in {found:?}");
        }
    }
}
