//! Go.

use proofbox_calls::{Function, Parameter, Passing, Role};
use tree_sitter::Node;

use super::rules::{Signatures, field_text, parameter};
use crate::nodes::{children, text_of};

pub(crate) struct GoSignatures;

impl Signatures for GoSignatures {
    fn describe(&self, node: Node<'_>, source: &str, function: &mut Function) {
        function.role = if function.owner.is_some() { Role::Method } else { Role::Function };
        for one in node.child_by_field_name("parameters").map(children).unwrap_or_default() {
            let mut names: Vec<&str> =
                one.children_by_field_name("name", &mut one.walk()).map(|name| text_of(name, source)).collect();
            names.extend(names.is_empty().then_some("_"));
            let is_optional = one.kind() == "variadic_parameter_declaration";
            let passing = if is_optional { Passing::Rest } else { Passing::Position };
            function.parameters.extend(names.into_iter().map(|name| Parameter {
                passing,
                is_optional,
                ..parameter(name, one, source)
            }));
        }
        let results = node.child_by_field_name("result").filter(|list| list.kind() == "parameter_list").map(children);
        let types = |one: Node<'_>| {
            vec![field_text(one, "type", source); one.children_by_field_name("name", &mut one.walk()).count().max(1)]
        };
        function.result = results.map_or(field_text(node, "result", source).into(), |all| {
            all.into_iter().flat_map(types).collect::<Vec<_>>().join(", ")
        });
        let is_exported = |name: &String| name.starts_with(char::is_uppercase);
        function.is_public = is_exported(&function.name)
            && function.owner.iter().all(is_exported)
            && node.child_by_field_name("type_parameters").is_none();
    }
}
