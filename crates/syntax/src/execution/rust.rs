//! Rust. The collector is a function at the end of the file, and returns `true`.

use tree_sitter::Node;

use super::rules::{DeletedClause, Execution, Marker, Position, Reach, Role};
use crate::nodes::{attributes, children, is_marked_test, text_of};
use crate::pattern;

pub(crate) struct RustExecution;

fn is_item(node: Node<'_>) -> bool {
    node.kind().ends_with("_item") || ["use_declaration", "extern_crate_declaration"].contains(&node.kind())
}

fn is_lifetime(node: Node<'_>) -> bool {
    ["lifetime", "lifetime_parameter"].contains(&node.kind())
}

/// What a compile-time context makes of a marker in `node`. `None` if the code there runs with the program.
fn at_compile_time<'a>(node: Node<'_>, source: &str) -> Option<Reach<'a>> {
    let mut inner = node;
    for outer in std::iter::successors(node.parent(), Node::parent) {
        match outer.kind() {
            "closure_expression" => return None,
            "function_item" => {
                let modifiers = children(outer).into_iter().find(|child| child.kind() == "function_modifiers");
                return modifiers
                    .filter(|words| text_of(*words, source).contains("const"))
                    .map(|_| Reach::Unmeasurable);
            }
            "array_expression" if outer.child_by_field_name("length") != Some(inner) => {}
            "array_expression" | "array_type" | "type_arguments" | "const_block" => return Some(Reach::Declaration),
            _ if is_item(outer) => return Some(Reach::Declaration),
            _ => {}
        }
        inner = outer;
    }
    Some(Reach::Declaration)
}

/// The call, with the path from the modules around `node` to the file's own.
fn call_from(node: Node<'_>) -> String {
    let modules = std::iter::successors(node.parent(), Node::parent).filter(|outer| outer.kind() == "mod_item");
    "super::".repeat(modules.count()) + "\0"
}

/// An expression in the place of a block, as in `|a| a + 1`.
fn lacks_braces(at: Position<'_>) -> bool {
    let is_branch = matches!((at.parent.kind(), at.field), ("closure_expression", "body") | ("match_arm", "value"));
    (is_branch || at.parent.kind() == "else_clause") && at.node.is_named() && at.node.kind() != "block"
}

fn operator<'a>(operation: Node<'a>) -> &'a str {
    operation.child_by_field_name("operator").map_or("", |operator| operator.kind())
}

impl Execution for RustExecution {
    fn role(&self, at: Position<'_>, source: &str) -> Role {
        let (kind, parent) = (at.node.kind(), at.parent.kind());
        let is_advice = pattern!(
            r"^#!?\[\s*(cfg_attr\([^,]*,\s*)?(allow|warn|deny|forbid|expect|doc|inline|cold|must_use|deprecated|coverage|rustfmt|clippy)\b"
        );
        let is_attribute = kind.ends_with("attribute_item");
        match kind {
            "line_comment" | "block_comment" | "empty_statement" | "visibility_modifier" => Role::Inert,
            _ if is_lifetime(at.node) => Role::Inert,
            "," if at.node.prev_sibling().is_some_and(is_lifetime) => Role::Inert,
            "type_parameters" | "type_arguments" if children(at.node).into_iter().all(is_lifetime) => Role::Inert,
            "(" | ")" if parent == "parenthesized_expression" => Role::Inert,
            _ if is_attribute && is_advice.is_match(text_of(at.node, source)) => Role::Inert,
            "attribute_item" if self.is_body(at.parent) => Role::Prefix,
            _ if is_item(at.node) && is_marked_test(at.node, source) => Role::Inert,
            "else_clause" | "match_arm" => Role::Clause,
            "function_item" => Role::Function,
            "label" => Role::Part,
            _ if (self.is_body(at.parent) && at.node.is_named()) || lacks_braces(at) => Role::Statement,
            _ if at.field == "right" && ["&&", "||"].contains(&operator(at.parent)) => Role::Arm,
            "closure_expression" => Role::Function,
            _ => Role::Part,
        }
    }

    fn is_body(&self, node: Node<'_>) -> bool {
        matches!(node.kind(), "source_file" | "block" | "declaration_list")
    }

    fn reach<'a>(&self, at: Position<'a>, role: Role, source: &str) -> Reach<'a> {
        let node = at.node;
        if matches!(role, Role::Function | Role::Clause) {
            let body = crate::nodes::field(node, &["body", "value"]).or(children(node).pop());
            return body.map_or(Reach::Unmeasurable, Reach::Entry);
        }
        let is_macro = || node.kind() == "macro_invocation" || node.kind() == "expression_statement";
        if node.kind() == "macro_definition" || (at.parent.kind() != "block" && self.is_body(at.parent) && is_macro()) {
            return Reach::Unmeasurable;
        } else if is_item(node) {
            return Reach::Declaration;
        } else if let Some(reach) = at_compile_time(node, source) {
            return reach;
        }
        let call = call_from(node);
        Reach::At(match role {
            Role::Arm if operator(at.parent) == "&&" => Marker::around(node, &format!("{call} && "), ""),
            Role::Arm => Marker::around(node, &format!("!{call} || "), ""),
            _ if lacks_braces(at) => Marker::around(node, &format!("{{ let _ = {call}; "), " }"),
            _ => {
                // The marker is compiled only where the statement is.
                let own = attributes(node);
                let conditions = own.iter().map(|one| text_of(*one, source)).filter(|text| text.starts_with("#[cfg("));
                let conditions = conditions.collect::<String>().replace(['\r', '\n'], " ");
                let start = own.last().unwrap_or(&node).start_byte();
                Marker::new(start..node.end_byte(), &format!("{conditions}let _ = {call}; "), "")
            }
        })
    }

    fn end_of<'a>(&self, body: Node<'a>, source: &str) -> Reach<'a> {
        if body.kind() != "block" {
            return Reach::Declaration;
        }
        let needs_semicolon = children(body).last().is_some_and(|last| !text_of(*last, source).ends_with([';', '}']));
        let text = format!("{} let _ = {}; ", if needs_semicolon { ";" } else { "" }, call_from(body));
        at_compile_time(body, source).unwrap_or(Reach::At(Marker::before_brace(body, &text)))
    }

    fn without<'a>(&self, clause: &DeletedClause<'a>, source: &str) -> Option<Reach<'a>> {
        let holder = clause.holder;
        if clause.kind == "match_arm" {
            let takes_all = |arm: &Node<'_>| pattern!(r"^[a-z_]\w*\s*=>").is_match(text_of(*arm, source));
            return children(holder).into_iter().find(takes_all).or(clause.next).map(Reach::Entry);
        }
        let text = format!(" else {{ let _ = {}; }}", call_from(holder));
        at_compile_time(holder, source).or(Some(Reach::At(Marker::new(
            holder.start_byte() + 1..holder.end_byte(),
            "",
            &text,
        ))))
    }

    fn load(&self, _root: Node<'_>, _source: &str) -> Option<Marker> {
        None
    }

    fn declares_local(&self, at: Position<'_>, source: &str) -> bool {
        let parent = at.parent.kind();
        let is_pattern = at.field == "pattern"
            || parent == "closure_parameters"
            || (parent.ends_with("_pattern") && at.field.is_empty());
        // In a pattern, a name with a capital is a constant or a variant.
        is_pattern && !text_of(at.node, source).starts_with(char::is_uppercase)
    }
}
