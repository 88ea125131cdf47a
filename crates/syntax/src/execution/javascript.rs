//! JavaScript and TypeScript. Markers are in the source, so they pass through any compiler or bundler.

use tree_sitter::Node;

use super::rules::{Binding, DeletedClause, Execution, Marker, Position, Reach, Role};
use crate::nodes::{CLOSURES, FUNCTIONS, children, descendants, text_of};

const TYPES: [&str; 15] = [
    "type_annotation",
    "asserts_annotation",
    "type_predicate_annotation",
    "type_arguments",
    "type_parameters",
    "implements_clause",
    "interface_declaration",
    "type_alias_declaration",
    "ambient_declaration",
    "function_signature",
    "method_signature",
    "abstract_method_signature",
    "index_signature",
    "override_modifier",
    "hash_bang_line",
];
const LOOPS: [&str; 5] = ["for_statement", "for_in_statement", "while_statement", "do_statement", "with_statement"];

pub(crate) struct JavaScriptExecution;

/// What an `export` declares, or else the node itself.
fn declaration(node: Node<'_>) -> Node<'_> {
    node.child_by_field_name("declaration").unwrap_or(node)
}

fn is_function(node: Node<'_>) -> bool {
    FUNCTIONS.contains(&node.kind()) || CLOSURES.contains(&node.kind()) || node.kind() == "generator_function"
}

/// Frameworks read the types of a decorated class's fields and parameters at run time.
fn is_decorator_metadata(at: Position<'_>) -> bool {
    let has_decorator = |node: Node<'_>| children(node).iter().any(|child| child.kind() == "decorator");
    let mut around = std::iter::successors(Some(at.parent), Node::parent);
    let body = around.find(|node| ["statement_block", "class_body"].contains(&node.kind()));
    let class = body.filter(|body| body.kind() == "class_body").and_then(|body| body.parent());
    class.is_some_and(|class| {
        has_decorator(class) || class.parent().is_some_and(has_decorator) || has_decorator(at.parent)
    })
}

fn is_only_a_type(at: Position<'_>) -> bool {
    if at.node.kind() == "type_annotation" && at.field == "type" && is_decorator_metadata(at) {
        return false;
    }
    let (kind, parent) = (at.node.kind(), at.parent.kind());
    let has_type_keyword = || at.node.children(&mut at.node.walk()).any(|child| child.kind() == "type");
    let is_parameter = parent.ends_with("_parameter");
    TYPES.contains(&declaration(at.node).kind())
        || (["import_statement", "export_statement", "import_specifier", "export_specifier"].contains(&kind)
            && has_type_keyword())
        || (["as_expression", "satisfies_expression", "non_null_expression"].contains(&parent)
            && at.parent.child(0) != Some(at.node))
        || (kind == "?" && (is_parameter || parent == "public_field_definition"))
        // On a constructor's parameter, these make a field.
        || (["accessibility_modifier", "readonly"].contains(&kind) && !is_parameter)
}

/// A statement in the place of a block, as in `if (a) return;`.
fn lacks_braces(at: Position<'_>) -> bool {
    let is_branch = at.parent.kind() == "else_clause"
        || (at.parent.kind(), at.field) == ("if_statement", "consequence")
        || (at.field == "body" && LOOPS.contains(&at.parent.kind()));
    is_branch && at.node.is_named() && at.node.kind() != "statement_block"
}

fn is_arm(at: Position<'_>) -> bool {
    let operator = || at.parent.child_by_field_name("operator").map_or("", |operator| operator.kind());
    match (at.parent.kind(), at.field) {
        ("ternary_expression", "consequence" | "alternative") => true,
        ("binary_expression" | "augmented_assignment_expression", "right") => {
            ["&&", "||", "??"].contains(&operator().trim_end_matches('='))
        }
        ("arrow_function", "body") => at.node.kind() != "statement_block",
        // A marker would take away the name that a function gets from its field.
        ("field_definition" | "public_field_definition", "value") => !is_function(at.node),
        _ => false,
    }
}

impl Execution for JavaScriptExecution {
    fn role(&self, at: Position<'_>, _source: &str) -> Role {
        let (kind, parent) = (at.node.kind(), at.parent.kind());
        let is_in_body = self.is_body(at.parent) && at.node.is_named() && at.field != "value";
        match kind {
            "comment" | "html_comment" | ";" | "empty_statement" => Role::Inert,
            "(" | ")" if ["parenthesized_expression", "formal_parameters"].contains(&parent) => Role::Inert,
            _ if is_only_a_type(at) => Role::Inert,
            "decorator" if parent == "class_body" => Role::Prefix,
            "else_clause" | "catch_clause" | "finally_clause" | "switch_case" | "switch_default" => Role::Clause,
            _ if is_arm(at) => Role::Arm,
            _ if at.field != "declaration" && is_function(declaration(at.node)) => Role::Function,
            _ if is_in_body || lacks_braces(at) => Role::Statement,
            _ => Role::Part,
        }
    }

    fn is_body(&self, node: Node<'_>) -> bool {
        matches!(node.kind(), "program" | "statement_block" | "class_body" | "switch_case" | "switch_default")
    }

    fn reach<'a>(&self, at: Position<'a>, role: Role, source: &str) -> Reach<'a> {
        let node = declaration(at.node);
        let is_directive = || {
            node.kind() == "expression_statement"
                && text_of(node, source).trim_start_matches(['"', '\'']).starts_with("use ")
        };
        match role {
            Role::Arm => Reach::At(Marker::around(at.node, "(\0, ", ")")),
            Role::Clause if self.is_body(node) => Reach::Entry(node),
            Role::Clause | Role::Function => {
                node.child_by_field_name("body").or(children(node).pop()).map_or(Reach::Unmeasurable, Reach::Entry)
            }
            _ if at.parent.kind() == "class_body" || is_directive() => Reach::Declaration,
            _ if lacks_braces(at) => Reach::At(Marker::around(at.node, "{\0;", "}")),
            _ => Reach::At(Marker::around(at.node, "\0;", "")),
        }
    }

    fn end_of<'a>(&self, body: Node<'a>, _source: &str) -> Reach<'a> {
        match body.kind() {
            "class_body" | "program" => Reach::Declaration,
            "statement_block" => Reach::At(Marker::before_brace(body, ";\0;")),
            _ => {
                let last = body.children(&mut body.walk()).filter(|child| child.kind() != "comment").last();
                Reach::At(Marker::new(body.start_byte()..last.unwrap_or(body).end_byte(), "", ";\0;"))
            }
        }
    }

    fn without<'a>(&self, clause: &DeletedClause<'a>, _source: &str) -> Option<Reach<'a>> {
        let holder = clause.holder;
        let after = |name: &str| holder.child_by_field_name(name).map(|node| node.end_byte());
        let default = children(holder).into_iter().find(|case| case.kind() == "switch_default");
        let added = match clause.kind {
            "else_clause" => Marker::new(after("condition")?..holder.end_byte(), "{", "} else {\0;}"),
            "catch_clause" => Marker::new(holder.start_byte() + 1..after("body")?, "", " catch (e) {\0; throw e;}"),
            "switch_case" | "switch_default" => Marker::around(holder.child(0)?, "", " default: \0; break;"),
            _ => return None,
        };
        Some(default.map_or(Reach::At(added), Reach::Entry))
    }

    fn bindings<'a>(&self, statement: Node<'a>, source: &'a str) -> Vec<(&'a str, Binding<'a>)> {
        let (node, text) = (declaration(statement), |node: Node<'_>| text_of(node, source));
        let is_name = |node: &Node<'_>| ["identifier", "shorthand_property_identifier_pattern"].contains(&node.kind());
        let module = |string: Node<'_>| text(string).trim_matches(['"', '\'']);
        match node.kind() {
            _ if is_only_a_type(Position { node: statement, parent: statement, field: "" }) => Vec::new(),
            "import_statement" => {
                let module = node.child_by_field_name("source").map_or("", module);
                let binding = |own: Node<'a>| {
                    let item = own.parent()?;
                    let name = item.child_by_field_name("name").map_or("", text);
                    (item.child_by_field_name("alias").unwrap_or(own) == own)
                        .then(|| (text(own), Binding::Import { module, name }))
                };
                descendants(node).filter(is_name).filter_map(binding).collect()
            }
            "lexical_declaration" | "variable_declaration" => {
                let of_declarator = |declarator: Node<'a>| {
                    let value =
                        declarator.child_by_field_name("value").filter(|value| text(*value).starts_with("require("));
                    let required =
                        value.and_then(|call| descendants(call).find(|node| node.kind() == "string")).map(module);
                    let names =
                        declarator.child_by_field_name("name").into_iter().flat_map(descendants).filter(is_name);
                    names.map(move |own| {
                        let name = if own.parent() == Some(declarator) { "" } else { text(own) };
                        (
                            text(own),
                            required.map_or(Binding::Definition(declarator), |module| Binding::Import { module, name }),
                        )
                    })
                };
                children(node).into_iter().flat_map(of_declarator).collect()
            }
            _ => Vec::from_iter(node.child_by_field_name("name").map(|name| (text(name), Binding::Definition(node)))),
        }
    }

    fn load(&self, root: Node<'_>, source: &str) -> Option<Marker> {
        let marker = |node| {
            let at = Position { node, parent: root, field: "" };
            let is_statement = self.role(at, source) == Role::Statement;
            match is_statement.then(|| self.reach(at, Role::Statement, source))? {
                Reach::At(marker) => Some(marker),
                _ => None,
            }
        };
        children(root).into_iter().find_map(marker).or(Some(Marker::new(0..source.len(), "", "\n;\0;")))
    }

    fn declares_local(&self, at: Position<'_>, _source: &str) -> bool {
        match (at.parent.kind(), at.field) {
            ("variable_declarator", "name") | ("formal_parameters" | "array_pattern", _) | (_, "parameter") => true,
            ("for_in_statement", "left") => at.parent.child_by_field_name("kind").is_some(),
            // After a modifier, a constructor's parameter is a field.
            ("required_parameter" | "optional_parameter", "pattern") => at.parent.child(0) == Some(at.node),
            _ => false,
        }
    }
}
