//! JavaScript and TypeScript. What a module exports is known only once it is loaded.

use proofbox_calls::{Function, Parameter, Passing, Role, literal};
use tree_sitter::Node;

use super::rules::{Recording, Signatures, field_text, parameter};
use crate::nodes::{children, field, text_of};
use crate::pattern;

pub(crate) struct JavaScriptSignatures;

fn parameter_nodes(function: Node<'_>) -> Vec<Node<'_>> {
    let all = function.child_by_field_name("parameters").map(children);
    all.unwrap_or_else(|| Vec::from_iter(function.child_by_field_name("parameter")))
}

/// The name or the pattern of a parameter.
fn pattern_of(parameter: Node<'_>) -> Node<'_> {
    field(parameter, &["pattern", "left"]).unwrap_or(parameter)
}

/// An expression with the value that a pattern took apart.
fn reassembled(pattern: Node<'_>, source: &str) -> String {
    let parts = || children(pattern).into_iter().map(|part| reassembled(part, source)).collect::<Vec<_>>().join(", ");
    match pattern.kind() {
        "object_pattern" => format!("{{{}}}", parts()),
        "array_pattern" => format!("[{}]", parts()),
        "rest_pattern" => format!("...{}", parts()),
        "pair_pattern" => format!(
            "{}: {}",
            field_text(pattern, "key", source),
            field(pattern, &["value"]).map(|value| reassembled(value, source)).unwrap_or_default()
        ),
        "assignment_pattern" | "object_assignment_pattern" => reassembled(pattern_of(pattern), source),
        _ => text_of(pattern, source).into(),
    }
}

/// The comment before a declaration.
fn documentation<'a>(function: Node<'_>, source: &'a str) -> &'a str {
    let before =
        std::iter::successors(Some(function), Node::parent).take(4).filter_map(|node| node.prev_named_sibling());
    before.filter(|node| node.kind() == "comment").map(|node| text_of(node, source)).next().unwrap_or_default()
}

impl Signatures for JavaScriptSignatures {
    fn describe(&self, node: Node<'_>, source: &str, function: &mut Function) {
        let head = &source[node.start_byte()..field(node, &["name", "parameters"]).unwrap_or(node).start_byte()];
        let has_word = |word: &str| head.split_whitespace().any(|own| own == word);
        let is_old_class = function.name.starts_with(char::is_uppercase)
            && node.kind() != "arrow_function"
            && field_text(node, "body", source).contains("this.");
        let target = node.parent().map_or("", |parent| field_text(parent, "left", source));
        if let Some(found) = pattern!(r"(\w+)\.prototype\b").captures(target) {
            function.owner = Some(found[1].into());
        } else if is_old_class && function.owner.is_none() {
            function.owner = Some(function.name.clone());
        }
        function.role = match () {
            () if function.owner.is_none() || has_word("static") => Role::Function,
            () if function.name == "constructor" || function.owner.as_ref() == Some(&function.name) => {
                Role::Constructor
            }
            () if has_word("get") => Role::Getter,
            () => Role::Method,
        };
        function.documentation = documentation(node, source).into();
        let describe = |one: Node<'_>| {
            let (name, default) = (text_of(pattern_of(one), source), field(one, &["value", "right"]));
            let mut own = parameter(name.trim_start_matches('.'), one, source);
            let mut documented =
                pattern!(r"@param\s+\{([^@\n]+)\}\s+(\[?)(\w+)[\s\]=]").captures_iter(&function.documentation);
            let documented = documented.find(|found| found[3] == own.name);
            documented
                .iter()
                .filter(|_| own.of.text.is_empty())
                .map(|found| proofbox_calls::Type::parse(&found[1]))
                .next()
                .into_iter()
                .for_each(|of| own.of = of);
            if name.starts_with("...") {
                return Parameter { passing: Passing::Rest, is_optional: true, of: own.of.item(0).clone(), ..own };
            }
            let is_optional = default.is_some()
                || one.kind() == "optional_parameter"
                || documented.is_some_and(|found| &found[2] == "[");
            Parameter { is_optional, default: default.and_then(|value| literal::parse(text_of(value, source))), ..own }
        };
        function.parameters =
            parameter_nodes(node).into_iter().map(describe).filter(|one| one.name != "this").collect();
        function.result = field_text(node, "return_type", source).trim_start_matches([':', ' ']).into();
        let is_value =
            node.parent().is_some_and(|parent| ["export_statement", "assignment_expression"].contains(&parent.kind()));
        let may_be_exported = (is_value || !function.name.is_empty()) && pattern!(r"\bexports?\b").is_match(source);
        function.is_public = may_be_exported
            && !function.name.starts_with(['_', '#'])
            && !["private", "protected", "set"].into_iter().any(has_word);
    }

    fn exports_by_value(&self) -> bool {
        true
    }

    fn recording(&self, node: Node<'_>, source: &str, function: &Function) -> Option<Recording> {
        let patterns = parameter_nodes(node)
            .into_iter()
            .map(|one| reassembled(pattern_of(one), source))
            .filter(|name| name != "this");
        let has_arguments = node.kind() != "arrow_function" && pattern!(r"\.[cm]?jsx?$").is_match(&function.path);
        let values =
            if has_arguments { "arguments".into() } else { format!("[{}]", patterns.collect::<Vec<_>>().join(", ")) };
        let kind = match function.role {
            _ if !function.is_public => "private",
            Role::Function => "function",
            Role::Constructor => "new",
            Role::Method | Role::Getter => "method",
        };
        let receiver = if function.role == Role::Function { "null" } else { "this" };
        // A derived class has no `this` before it calls `super`.
        let statements = node.child_by_field_name("body").map(children).unwrap_or_default();
        let calls_super = |statement: &Node<'_>| {
            function.name == "constructor" && pattern!(r"\bsuper\s*\(").is_match(text_of(*statement, source))
        };
        let arguments =
            format!("{}, '{kind}', {receiver}, {}", u8::from(function.is_changed()), values.replace(['\r', '\n'], " "));
        Some(Recording {
            arguments,
            after_statements: statements.iter().rposition(calls_super).map_or(0, |place| place + 1),
        })
    }
}
