//! Reads a file's outline: what it defines, mentions and imports.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use tree_sitter::Node;

use crate::nodes::{children, field, is_marked_test, line_of, named_function, test_call, text_of};
use crate::outline::{Definition, Mention, Outline, Reach};
use crate::tree::parse;
use crate::{harness, languages, pattern, tokens};

const TYPES: [&str; 11] = [
    "class_definition",
    "class_declaration",
    "abstract_class_declaration",
    "interface_declaration",
    "type_alias_declaration",
    "enum_declaration",
    "struct_item",
    "enum_item",
    "trait_item",
    "type_item",
    "type_spec",
];
const VALUES: [&str; 7] =
    ["assignment", "variable_declarator", "const_item", "static_item", "macro_definition", "const_spec", "var_spec"];
const IMPORTS: [&str; 5] =
    ["import_statement", "import_from_statement", "use_declaration", "import_spec", "export_statement"];

#[derive(Clone, Copy, Default)]
struct Scope<'a> {
    within: Option<usize>,
    owner: Option<&'a str>,
    in_function: bool,
}

pub fn outline(path: &str, source: &str) -> Outline {
    let mut outline = Outline::default();
    let Some(tree) = parse(path, source) else { return Outline { is_unread: true, ..outline } };
    let (mut seen, mut hashers) = (BTreeSet::new(), Vec::<DefaultHasher>::new());
    let (mut pending, mut cursor) = (vec![(tree.root_node(), Scope::default())], tree.walk());
    let in_harness = harness::is_harness(path);
    while let Some((node, mut scope)) = pending.pop() {
        let (kind, is_leaf) = (node.kind(), node.child_count() == 0);
        if (!is_leaf && imports(node, source, &mut outline)) || kind.contains("comment") {
            continue;
        }
        let mut own_name = None;
        if let Some((name, is_function, is_test)) =
            (!is_leaf).then(|| definition(node, source, scope, in_harness)).flatten()
        {
            let receiver = node
                .child_by_field_name("receiver")
                .and_then(|receiver| tokens::of(receiver, source).into_iter().rfind(|token| tokens::is_name(token)));
            let owner = receiver.or(scope.owner.map(Into::into));
            outline.definitions.push(Definition {
                name: name.to_owned(),
                owner,
                line: line_of(node),
                is_test,
                digest: 0,
            });
            hashers.push(DefaultHasher::new());
            scope = Scope {
                within: Some(hashers.len() - 1),
                owner: (!is_function).then_some(name),
                in_function: is_function,
            };
            own_name = field(node, &["name", "left"]);
        } else if kind == "impl_item" {
            scope.owner = node.child_by_field_name("type").and_then(|owner| text_of(owner, source).split('<').next());
        }
        let is_string = kind.contains("string");
        if is_leaf || is_string {
            let text = text_of(node, source);
            scope.within.inspect(|within| text.hash(&mut hashers[*within]));
            if is_string && text.len() < 200 && text.contains(['.', '/', ':']) && !text.contains(char::is_whitespace) {
                outline.quoted.extend(words(text).map(Into::into));
            } else if kind.contains("identifier") && seen.insert((text, scope.within)) {
                outline.mentions.push(Mention { name: text.to_owned(), line: line_of(node), within: scope.within });
            }
        }
        if !is_leaf {
            let first = pending.len();
            pending.extend(
                node.children(&mut cursor).filter(|child| Some(*child) != own_name).map(|child| (child, scope)),
            );
            pending[first..].reverse();
        }
    }
    outline.definitions.iter_mut().zip(hashers).for_each(|(definition, hasher)| definition.digest = hasher.finish());
    outline
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).filter(|word| !word.is_empty())
}

/// The name, whether it is a function, and whether it is a test.
fn definition<'a>(
    node: Node<'a>,
    source: &'a str,
    scope: Scope<'_>,
    in_harness: bool,
) -> Option<(&'a str, bool, bool)> {
    if let Some((title, _, false)) = in_harness.then(|| test_call(node, source)).flatten() {
        return Some((title, true, true));
    } else if scope.in_function {
        return None;
    } else if let Some((name, _)) = named_function(node, source) {
        return Some((
            name,
            true,
            is_marked_test(node, source) || (in_harness && pattern!(r"^(test|Test|Example|Fuzz)").is_match(name)),
        ));
    }
    let name = text_of(field(node, &["name", "left"])?, source);
    let is_value = VALUES.contains(&node.kind())
        && scope.within.is_none()
        && tokens::is_name(name)
        && !text_of(node, source).contains("require(");
    (TYPES.contains(&node.kind()) || is_value).then_some((name, is_value, false))
}

/// Notes the node if it is an import, and says whether there is nothing more in it.
fn imports(node: Node<'_>, source: &str, outline: &mut Outline) -> bool {
    let text = text_of(node, source);
    let unquoted = |node: Node<'_>| text_of(node, source).trim_matches(['"', '\'', '`']).to_owned();
    if node.kind() == "call_expression" && (text.starts_with("require(") || text.starts_with("import(")) {
        outline
            .imports
            .extend(node.child_by_field_name("arguments").and_then(|arguments| arguments.named_child(0)).map(unquoted));
    }
    if let Some(found) = (node.kind() == "variable_declarator")
        .then(|| pattern!(r#"^(\{[^}]*\}) = require\(['"]([^'"]+)['"]\)$"#).captures(text))
        .flatten()
    {
        outline.aliases.extend(
            pattern!(r"(\w+): *(\w+)").captures_iter(&found[1]).map(|pair| (pair[1].to_owned(), pair[2].to_owned())),
        );
        outline.imports.insert(found[2].to_owned());
        return true;
    }
    if !IMPORTS.contains(&node.kind())
        || (node.kind() == "export_statement" && node.child_by_field_name("source").is_none())
    {
        return false;
    }
    outline.aliases.extend(
        pattern!(r"(\w+)\s+as\s+(\w+)").captures_iter(text).map(|found| (found[1].to_owned(), found[2].to_owned())),
    );
    let plain = |node: Node<'_>| text_of(node.child_by_field_name("name").unwrap_or(node), source).to_owned();
    match (field(node, &["source", "path"]), node.child_by_field_name("module_name")) {
        (Some(module), _) => _ = outline.imports.insert(unquoted(module)),
        (_, Some(module)) => {
            // Each name may be a module too.
            let module = text_of(module, source);
            let dot = if module.ends_with('.') { "" } else { "." };
            outline
                .imports
                .extend(children(node).into_iter().skip(1).map(|name| format!("{module}{dot}{}", plain(name))));
            outline.imports.insert(module.to_owned());
        }
        _ => outline
            .imports
            .extend(children(node).into_iter().filter(|child| child.kind() != "visibility_modifier").map(plain)),
    }
    true
}

/// How near the file `from`, with these imports, comes to the file `to`.
pub fn reach(from: &str, imports: &BTreeSet<String>, to: &str) -> Reach {
    languages::of(to).map_or(Reach::None, |language| language.best_reach(from, imports, to))
}

/// Whether a name that this file defines is no part of its public interface.
pub fn is_private(path: &str, name: &str) -> bool {
    (name.starts_with('_') && !name.ends_with("__"))
        || (languages::conventions(path).exports_by_capital && name.starts_with(char::is_lowercase))
}

/// Whether a method is a constructor or an operator, which callers reach without writing its name.
pub fn is_called_through_type(name: &str) -> bool {
    name.starts_with("__") || name == "constructor"
}
