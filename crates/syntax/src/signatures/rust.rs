//! Rust. A type parameter stands for its bound, where that names a type.

use proofbox_calls::{Function, Role, Type};
use tree_sitter::Node;

use super::rules::{Signatures, field_text, parameter};
use crate::nodes::{children, text_of};
use crate::pattern;

pub(crate) struct RustSignatures;

impl Signatures for RustSignatures {
    fn describe(&self, node: Node<'_>, source: &str, function: &mut Function) {
        let around = node.parent().and_then(|list| list.parent());
        let block = around.filter(|block| block.kind() == "impl_item");
        let plain = |text: &str| {
            text.split('<').next().and_then(|path| path.rsplit("::").next()).map(|name| name.trim().to_owned())
        };
        function.owner = block.and_then(|block| plain(field_text(block, "type", source)));
        function.interface =
            block.and_then(|block| plain(field_text(block, "trait", source))).filter(|name| !name.is_empty());
        let head = &source[node.start_byte()..node.child_by_field_name("body").unwrap_or(node).start_byte()];
        let all = node.child_by_field_name("parameters").map(children).unwrap_or_default();
        function.role =
            if all.iter().any(|one| one.kind() == "self_parameter") { Role::Method } else { Role::Function };
        let describe = |one: &Node<'_>| {
            let mut own = parameter(field_text(*one, "pattern", source), *one, source);
            let mut bounds = pattern!(r"\b([A-Z]\w*): ((?:AsRef|Into)<\w+>)").captures_iter(head);
            let bound = bounds
                .find(|found| found[1] == *own.of.text.trim_start_matches('&'))
                .map(|found| format!("impl {}", &found[2]));
            let text = bound.map_or(own.of.text.clone(), |bound| {
                if own.of.text.starts_with('&') { format!("&{bound}") } else { bound }
            });
            own.of = Type::parse(
                &function
                    .owner
                    .as_ref()
                    .map_or(text.clone(), |owner| pattern!(r"\bSelf\b").replace_all(&text, &**owner).into()),
            );
            own
        };
        function.parameters = all.iter().filter(|one| one.kind() == "parameter").map(describe).collect();
        function.result = field_text(node, "return_type", source).into();
        let is_plain = around.is_none() || block.is_some();
        function.is_public =
            is_plain && (function.interface.is_some() || pattern!(r"^pub (const )?fn ").is_match(head));
        let before = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
        let comments = before.take_while(|other| ["line_comment", "attribute_item"].contains(&other.kind()));
        function.documentation = comments.map(|comment| text_of(comment, source)).collect();
    }
}
