//! Go. The collector is a function at the end of the file, and returns 0.

use tree_sitter::Node;

use super::rules::{Binding, DeletedClause, Execution, Marker, Position, Reach, Role};
use crate::nodes::{children, descendants, text_of};

const CASES: [&str; 4] = ["expression_case", "type_case", "communication_case", "default_case"];

pub(crate) struct GoExecution;

fn is_else_if(at: Position<'_>) -> bool {
    (at.field, at.node.kind()) == ("alternative", "if_statement")
}

fn operator<'a>(operation: Node<'a>) -> &'a str {
    operation.child_by_field_name("operator").map_or("", |operator| operator.kind())
}

impl Execution for GoExecution {
    fn role(&self, at: Position<'_>, source: &str) -> Role {
        let (kind, parent) = (at.node.kind(), at.parent.kind());
        match kind {
            "comment" if text_of(at.node, source).starts_with("//go:") => Role::Prefix,
            "comment" | ";" | "empty_statement" | "else" => Role::Inert,
            "(" | ")" if parent == "parenthesized_expression" => Role::Inert,
            "function_declaration" | "method_declaration" | "func_literal" => Role::Function,
            _ if CASES.contains(&kind) || (at.field, kind) == ("alternative", "block") => Role::Clause,
            _ if (["statement_list", "source_file"].contains(&parent) && at.node.is_named()) || is_else_if(at) => {
                Role::Statement
            }
            _ if at.field == "right" && ["&&", "||"].contains(&operator(at.parent)) => Role::Arm,
            _ => Role::Part,
        }
    }

    fn is_body(&self, node: Node<'_>) -> bool {
        matches!(node.kind(), "source_file" | "block") || CASES.contains(&node.kind())
    }

    fn reach<'a>(&self, at: Position<'a>, role: Role, _source: &str) -> Reach<'a> {
        let is_constant =
            || std::iter::successors(Some(at.node), Node::parent).any(|one| one.kind() == "const_declaration");
        match role {
            Role::Function => at.node.child_by_field_name("body").map_or(Reach::Declaration, Reach::Entry),
            Role::Clause => Reach::Entry(at.node),
            Role::Arm if is_constant() => Reach::Declaration,
            // A comparison fits any boolean type.
            Role::Arm if operator(at.parent) == "&&" => Reach::At(Marker::around(at.node, "\0 == 0 && ", "")),
            Role::Arm => Reach::At(Marker::around(at.node, "\0 != 0 || ", "")),
            _ if at.parent.kind() == "source_file" => Reach::Declaration,
            _ if is_else_if(at) => Reach::At(Marker::around(at.node, "{ \0; ", " }")),
            _ => Reach::At(Marker::around(at.node, "\0; ", "")),
        }
    }

    fn end_of<'a>(&self, body: Node<'a>, _source: &str) -> Reach<'a> {
        if body.kind() == "source_file" {
            return Reach::Declaration;
        }
        let list = children(body).pop().filter(|last| last.kind() == "statement_list");
        let opening = body.children(&mut body.walk()).find(|child| [":", "{"].contains(&child.kind()));
        let last = list.and_then(|list| children(list).pop());
        let (last, text) = last.map_or((opening.unwrap_or(body), " \0"), |last| (last, "; \0"));
        Reach::At(Marker::new(body.start_byte()..last.end_byte(), "", text))
    }

    fn without<'a>(&self, clause: &DeletedClause<'a>, _source: &str) -> Option<Reach<'a>> {
        let holder = clause.holder;
        let default = children(holder).into_iter().find(|case| case.kind() == "default_case");
        let added = match holder.kind() {
            "if_statement" => Marker::new(holder.start_byte() + 1..holder.end_byte(), "", " else { \0 }"),
            // A `default` would keep it from waiting.
            "select_statement" => return None,
            _ => {
                let brace = holder.children(&mut holder.walk()).find(|child| child.kind() == "{")?;
                Marker::around(brace, "", " default: \0;")
            }
        };
        Some(default.map_or(Reach::At(added), Reach::Entry))
    }

    fn bindings<'a>(&self, statement: Node<'a>, source: &'a str) -> Vec<(&'a str, Binding<'a>)> {
        let is_declaration = ["const_declaration", "var_declaration"].contains(&statement.kind());
        let specs = descendants(statement).take_while(|_| is_declaration).filter(|node| node.kind().ends_with("_spec"));
        specs
            .filter_map(|spec| Some((text_of(spec.child_by_field_name("name")?, source), Binding::Definition(spec))))
            .collect()
    }

    fn load(&self, _root: Node<'_>, source: &str) -> Option<Marker> {
        Some(Marker::new(0..source.len(), "", "\nfunc init() { \0 }\n"))
    }

    fn header(&self, root: Node<'_>, source: &str) -> Option<Marker> {
        let package = children(root).into_iter().find(|node| node.kind() == "package_clause")?;
        Some(Marker::new(package.end_byte()..source.len(), "; \0", ""))
    }

    fn declares_local(&self, at: Position<'_>, _source: &str) -> bool {
        let declares = |outer: Node<'_>| {
            outer.child_by_field_name("left") == Some(at.parent)
                && outer.children(&mut outer.walk()).any(|child| child.kind() == ":=")
        };
        let is_named =
            ["var_spec", "parameter_declaration", "variadic_parameter_declaration"].contains(&at.parent.kind());
        (is_named && at.field == "name") || at.parent.parent().is_some_and(declares)
    }
}
