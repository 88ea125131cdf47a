//! Python. The recorder reads the arguments from the function's frame.

use proofbox_calls::{Function, Parameter, Passing, Role, literal};
use tree_sitter::Node;

use super::rules::{Recording, Signatures, field_text, parameter};
use crate::nodes::{attributes, children, field, line_of, text_of};
use crate::pattern;

pub(crate) struct PythonSignatures;

fn has_decorator(node: Node<'_>, source: &str, endings: &[&str]) -> bool {
    attributes(node).iter().any(|one| endings.iter().any(|ending| text_of(*one, source).trim_end().ends_with(ending)))
}

/// Whether the first parameter is the receiver or its class.
fn is_bound(node: Node<'_>, source: &str, function: &Function) -> bool {
    function.owner.is_some() && !has_decorator(node, source, &["staticmethod"])
}

fn parameters(node: Node<'_>, source: &str) -> Vec<Parameter> {
    let (mut all, mut passing) = (Vec::<Parameter>::new(), Passing::PositionOrKeyword);
    for one in node.child_by_field_name("parameters").map(children).unwrap_or_default() {
        let name = text_of(
            field(one, &["name"]).or(one.named_child(0).filter(|_| one.kind() == "typed_parameter")).unwrap_or(one),
            source,
        );
        let default = one.child_by_field_name("value").map(|value| literal::parse(text_of(value, source)));
        let plain = Parameter {
            passing,
            is_optional: default.is_some(),
            default: default.flatten(),
            ..parameter(name.trim_start_matches('*'), one, source)
        };
        match name {
            "/" => all.iter_mut().for_each(|earlier| earlier.passing = Passing::Position),
            "*" => {}
            _ if name.starts_with("**") => {
                all.push(Parameter { passing: Passing::RestKeywords, is_optional: true, ..plain })
            }
            _ if name.starts_with('*') => all.push(Parameter { passing: Passing::Rest, is_optional: true, ..plain }),
            _ => all.push(plain),
        }
        passing = if name.starts_with('*') { Passing::Keyword } else { passing };
    }
    all
}

impl Signatures for PythonSignatures {
    fn describe(&self, node: Node<'_>, source: &str, function: &mut Function) {
        let is_bound = is_bound(node, source, function);
        function.role = match &*function.name {
            _ if !is_bound => Role::Function,
            "__init__" | "__new__" => Role::Constructor,
            _ if has_decorator(node, source, &["classmethod"]) => Role::Function,
            _ if has_decorator(node, source, &["property"]) => Role::Getter,
            _ => Role::Method,
        };
        function.parameters = parameters(node, source);
        if is_bound && function.parameters.first().is_some_and(|first| !first.is_optional) {
            function.parameters.remove(0);
        }
        function.result = field_text(node, "return_type", source).into();
        let is_hook = [
            "__post_init__",
            "__init_subclass__",
            "__del__",
            "__setstate__",
            "__getstate__",
            "__reduce__",
            "__set_name__",
        ]
        .contains(&&*function.name);
        function.is_public = (!function.name.starts_with('_') || function.name.ends_with("__"))
            && !is_hook
            && !has_decorator(node, source, &[".setter", ".deleter", "overload"]);
        let first = node.child_by_field_name("body").and_then(|body| body.named_child(0));
        function.documentation =
            first.map(|first| text_of(first, source)).filter(|text| text.contains(">>>")).unwrap_or_default().into();
    }

    fn implied_constructors(&self, root: Node<'_>, source: &str) -> Vec<Function> {
        let of_class = |statement: Node<'_>| {
            let class = field(statement, &["definition"]).unwrap_or(statement);
            let body = class.child_by_field_name("body").filter(|_| class.kind() == "class_definition")?;
            let has_fields = pattern!(r"@[\w.]*(dataclass|define|frozen)\b|\b(BaseModel|NamedTuple)\b")
                .is_match(&source[statement.start_byte()..body.start_byte()]);
            let describe = |line: Node<'_>| {
                let own = line.named_child(0).filter(|_| line.kind() == "expression_statement").unwrap_or(line);
                let (name, default) = (
                    field_text(own, "left", source),
                    own.child_by_field_name("right").map(|value| literal::parse(text_of(value, source))),
                );
                let found = Parameter {
                    passing: Passing::Keyword,
                    is_optional: default.is_some(),
                    default: default.flatten(),
                    ..parameter(name, own, source)
                };
                (!found.of.text.is_empty() && !found.of.text.contains("ClassVar") && !name.starts_with('_'))
                    .then_some(found)
            };
            let parameters: Vec<Parameter> = children(body).into_iter().filter_map(describe).collect();
            (has_fields && !text_of(body, source).contains("def __init__")).then(|| Function {
                line: line_of(class),
                owner: Some(field_text(class, "name", source).into()),
                name: "__init__".into(),
                role: Role::Constructor,
                is_public: true,
                mentions: parameters
                    .iter()
                    .map(|parameter| parameter.name.clone())
                    .chain(["__post_init__".into()])
                    .collect(),
                parameters,
                ..Function::default()
            })
        };
        children(root).into_iter().filter_map(of_class).collect()
    }

    fn recording(&self, node: Node<'_>, source: &str, function: &Function) -> Option<Recording> {
        // What the first parameter is.
        let first = match function.role {
            Role::Constructor if function.name == "__new__" => "class",
            Role::Constructor => "new",
            Role::Method | Role::Getter => "receiver",
            Role::Function if is_bound(node, source, function) => "ignored",
            Role::Function => "argument",
        };
        let arguments = format!("{}, {}, '{first}'", u8::from(function.is_changed()), u8::from(function.is_public));
        Some(Recording { arguments, after_statements: 0 })
    }
}
