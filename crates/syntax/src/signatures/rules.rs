//! What a language says about a function's declaration.

use proofbox_calls::{Function, Parameter, Type};
use tree_sitter::Node;

use crate::nodes::text_of;

pub trait Signatures: Sync {
    /// Fills in the role, the parameters, the result, and whether it is public. The name and the owner are known.
    fn describe(&self, node: Node<'_>, source: &str, function: &mut Function);

    /// The constructors that classes get from their fields.
    fn implied_constructors(&self, _root: Node<'_>, _source: &str) -> Vec<Function> {
        Vec::new()
    }

    /// Whether a module exports values under names of its choice, so that a function's own name says nothing.
    fn exports_by_value(&self) -> bool {
        false
    }

    /// `None` if calls are not recorded.
    fn recording(&self, _node: Node<'_>, _source: &str, _function: &Function) -> Option<Recording> {
        None
    }
}

pub struct Recording {
    /// What the collector is told, after the marker's number.
    pub arguments: String,
    /// How many of the body's statements have to run first.
    pub after_statements: usize,
}

pub(super) fn field_text<'a>(node: Node<'_>, name: &str, source: &'a str) -> &'a str {
    node.child_by_field_name(name).map_or("", |child| text_of(child, source))
}

/// A required parameter, with the type in the node's field `type`.
pub(super) fn parameter(name: &str, node: Node<'_>, source: &str) -> Parameter {
    let of = Type::parse(field_text(node, "type", source).trim_start_matches(':'));
    Parameter { name: name.into(), of, ..Parameter::default() }
}
