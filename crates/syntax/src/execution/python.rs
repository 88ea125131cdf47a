//! Python. A compound statement cannot follow a semicolon, so its marker goes into its first expression.

use tree_sitter::Node;

use super::rules::{ANY_NAME, Binding, DeletedClause, Execution, Marker, Position, Reach, Role};
use crate::nodes::{children, descendants, field, text_of};
use crate::pattern;

const COMPOUND: [&str; 9] = [
    "if_statement",
    "for_statement",
    "while_statement",
    "try_statement",
    "with_statement",
    "match_statement",
    "function_definition",
    "class_definition",
    "decorated_definition",
];
const CLAUSES: [&str; 6] =
    ["elif_clause", "else_clause", "except_clause", "except_group_clause", "finally_clause", "case_clause"];
const TUPLES: [&str; 4] = ["tuple", "expression_list", "tuple_pattern", "pattern_list"];

pub(crate) struct PythonExecution;

/// The function or class under any decorators.
fn definition(node: Node<'_>) -> Node<'_> {
    node.child_by_field_name("definition").unwrap_or(node)
}

fn decorators<'a>(function: Node<'_>, source: &'a str) -> Vec<&'a str> {
    let decorated = function.parent().filter(|parent| parent.kind() == "decorated_definition");
    let all = decorated.map(children).unwrap_or_default().into_iter();
    all.filter(|node| node.kind() == "decorator").map(|node| text_of(node, source)).collect()
}

/// A docstring or an ellipsis.
fn is_bare_literal(statement: Node<'_>, source: &str) -> bool {
    let is_template = |text: &str| text.chars().take_while(char::is_ascii_alphabetic).any(|one| "fFtT".contains(one));
    let is_literal =
        |node: Node<'_>| node.kind() == "ellipsis" || (node.kind() == "string" && !is_template(text_of(node, source)));
    is_literal(statement)
        || (statement.kind() == "expression_statement" && children(statement).into_iter().all(is_literal))
}

fn is_for_type_checkers(statement: Node<'_>, source: &str) -> bool {
    let text = |name| statement.child_by_field_name(name).map_or("", |node| text_of(node, source));
    match statement.kind() {
        "type_alias_statement" => true,
        "future_import_statement" => text("name") == "annotations",
        "import_from_statement" => ["typing", "collections.abc"].contains(&text("module_name")),
        "if_statement" => asks_for_type_checker(statement, source) && text("alternative").is_empty(),
        _ => false,
    }
}

/// The flag must be the one of `typing`. A file may also define it as false, to spare that import.
fn asks_for_type_checker(branch: Node<'_>, source: &str) -> bool {
    let condition = branch.child_by_field_name("condition").map_or("", |node| text_of(node, source));
    if !condition.ends_with("TYPE_CHECKING") || !pattern!(r"^(\w+\.)?TYPE_CHECKING$").is_match(condition) {
        return false;
    }
    let first_name = condition.split('.').next();
    let root = std::iter::successors(Some(branch), Node::parent).last().unwrap_or(branch);
    let statements = descendants(root).filter(|node| node.kind().starts_with("import_"));
    let imports = statements.flat_map(|node| imported(node, source)).filter(|(name, _)| Some(*name) == first_name);
    let is_of_typing = |(_, binding)| {
        matches!(binding, Binding::Import { module: "typing" | "typing_extensions", name: "" | "TYPE_CHECKING" })
    };
    let values = pattern!(r"\bTYPE_CHECKING *(?:: *\w+ *)?= *(\S+)").captures_iter(source);
    let are_false: Vec<bool> = imports.map(is_of_typing).chain(values.map(|found| &found[1] == "False")).collect();
    !are_false.is_empty() && !are_false.contains(&false)
}

/// `pass`, a local variable's annotation, or the `raise NotImplementedError` of an abstract method.
fn is_placeholder(at: Position<'_>, source: &str) -> bool {
    let inner = at.node.named_child(0).filter(|_| at.node.kind() == "expression_statement").unwrap_or(at.node);
    let only_annotates = inner.kind() == "assignment" && inner.child_by_field_name("right").is_none();
    if at.node.kind() == "pass_statement" || (only_annotates && is_annotation_inert(inner, source)) {
        return true;
    }
    let is_stub = text_of(at.node, source).starts_with("raise NotImplementedError");
    let is_abstract = |function| decorators(function, source).iter().any(|text| text.contains("abstractmethod"));
    is_stub && at.parent.parent().is_some_and(is_abstract)
}

/// Frameworks read the annotations of a class's fields, and of the functions that they decorate.
fn is_annotation_inert(holder: Node<'_>, source: &str) -> bool {
    let mut around = std::iter::successors(Some(holder), Node::parent);
    let Some(scope) = around.find(|node| node.kind().ends_with("_definition")) else { return true };
    let is_plain = pattern!(
        r"^@(\w+\.)?(staticmethod|classmethod|property|setter|deleter|abstractmethod|overload|override|final|cache|lru_cache|cached_property|(async)?contextmanager|wraps)\b"
    );
    scope.kind() == "function_definition"
        && (holder.kind() == "assignment" || decorators(scope, source).iter().all(|text| is_plain.is_match(text)))
}

fn before_value(expression: Node<'_>) -> Reach<'_> {
    Reach::At(Marker::around(expression, "(\0 and (", "))"))
}

fn indent_of<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.start_byte() - node.start_position().column..node.start_byte()).unwrap_or_default()
}

fn imported<'a>(statement: Node<'a>, source: &'a str) -> Vec<(&'a str, Binding<'a>)> {
    let text = |node: Node<'_>, name: &str| node.child_by_field_name(name).map(|node| text_of(node, source));
    let from = text(statement, "module_name");
    let binding = |item: Node<'a>| {
        let name = text(item, "name").unwrap_or(text_of(item, source));
        let own = text(item, "alias").or(name.split('.').next()).unwrap_or(ANY_NAME);
        (own, from.map_or(Binding::Import { module: name, name: "" }, |module| Binding::Import { module, name }))
    };
    children(statement).into_iter().skip(usize::from(from.is_some())).map(binding).collect()
}

/// The expression of the first item of a `with`.
fn context_manager(mut node: Node<'_>) -> Option<Node<'_>> {
    while ["with_statement", "with_clause", "with_item", "as_pattern", "parenthesized_expression", "tuple"]
        .contains(&node.kind())
    {
        node = *children(node).first()?;
    }
    Some(node)
}

impl Execution for PythonExecution {
    fn role(&self, at: Position<'_>, source: &str) -> Role {
        let (kind, parent) = (at.node.kind(), at.parent.kind());
        let is_annotation = kind == "type"
            || kind == "->"
            || (kind == ":" && ["typed_parameter", "typed_default_parameter", "assignment"].contains(&parent));
        let has_spare_brackets = TUPLES.contains(&parent)
            || ["parenthesized_expression", "import_from_statement", "with_clause"].contains(&parent);
        match kind {
            "comment" | "line_continuation" | ";" => Role::Inert,
            "(" | ")" if has_spare_brackets => Role::Inert,
            _ if is_annotation && is_annotation_inert(at.parent, source) => Role::Inert,
            "block" if at.field == "consequence" && asks_for_type_checker(at.parent, source) => Role::Inert,
            _ if CLAUSES.contains(&kind) => Role::Clause,
            _ if self.is_body(at.parent) && at.node.is_named() => {
                if is_bare_literal(at.node, source)
                    || is_for_type_checkers(at.node, source)
                    || is_placeholder(at, source)
                {
                    Role::Inert
                } else if definition(at.node).kind() == "function_definition" {
                    Role::Function
                } else {
                    Role::Statement
                }
            }
            _ if !at.node.is_named() => Role::Part,
            "pair" => Role::Part,
            _ if at.field == "body" && (parent == "lambda" || parent.ends_with("_comprehension")) => Role::Arm,
            _ => match (parent, at.field) {
                ("boolean_operator", "right") | ("generator_expression", "body") => Role::Arm,
                ("if_clause", _) => Role::Arm,
                ("conditional_expression", _) if children(at.parent).get(1) != Some(&at.node) => Role::Arm,
                ("pair", "value") if at.parent.parent().is_some_and(|all| all.kind() == "dictionary_comprehension") => {
                    Role::Arm
                }
                _ => Role::Part,
            },
        }
    }

    fn is_body(&self, node: Node<'_>) -> bool {
        matches!(node.kind(), "module" | "block")
    }

    fn reach<'a>(&self, at: Position<'a>, role: Role, source: &str) -> Reach<'a> {
        let node = definition(at.node);
        let block = || children(node).into_iter().find(|child| child.kind() == "block");
        let found = match node.kind() {
            _ if role == Role::Arm => Some(before_value(node)),
            "class_definition" | "future_import_statement" => Some(Reach::Declaration),
            "function_definition" => block().map(|body| {
                let is_inert = |node| self.role(Position { node, parent: body, field: "" }, source) == Role::Inert;
                if children(body).into_iter().all(is_inert) { Reach::Declaration } else { Reach::Entry(body) }
            }),
            "if_statement" | "elif_clause" | "while_statement" | "for_statement" | "match_statement" => {
                field(node, &["condition", "right", "subject"]).map(before_value)
            }
            "with_statement" => context_manager(node).map(before_value),
            kind if role == Role::Clause || kind == "try_statement" => block().map(Reach::Entry),
            _ => Some(Reach::At(Marker::around(node, "\0; ", ""))),
        };
        found.unwrap_or(Reach::Unmeasurable)
    }

    fn end_of<'a>(&self, body: Node<'a>, source: &str) -> Reach<'a> {
        let Some(last) = children(body).pop() else { return Reach::Declaration };
        let indent = indent_of(last, source);
        let text = if COMPOUND.contains(&last.kind()) { format!("\n{indent}\0") } else { "; \0".into() };
        Reach::At(Marker::new(last.byte_range(), "", &text))
    }

    fn without<'a>(&self, clause: &DeletedClause<'a>, source: &str) -> Option<Reach<'a>> {
        let (holder, parts) = (clause.holder, children(clause.holder));
        let (last, aligned, added) = match (clause.kind, holder.kind()) {
            (_, "if_statement") if clause.next.is_some() => return clause.next.map(Reach::Entry),
            (_, "if_statement") => (*parts.last()?, holder, "else: \0"),
            ("except_clause", _) => {
                let last = parts.iter().rfind(|part| ["block", "except_clause"].contains(&part.kind()))?;
                (*last, holder, "except BaseException: \0; raise")
            }
            ("case_clause", _) => (*parts.last()?, *parts.last()?, "case _: \0"),
            _ => return None,
        };
        let takes_all = pattern!(r"^(except(\s+(Base)?Exception(\s+as\s+\w+)?)?|case\s+[a-z_]\w*)\s*:");
        Some(match takes_all.is_match(text_of(last, source)) {
            true => Reach::Entry(last),
            false => {
                let text = format!("\n{}{added}", indent_of(aligned, source));
                Reach::At(Marker::new(last.start_byte() - 1..last.end_byte(), "", &text))
            }
        })
    }

    fn bindings<'a>(&self, statement: Node<'a>, source: &'a str) -> Vec<(&'a str, Binding<'a>)> {
        let node = definition(statement);
        let defined = |name: Node<'a>| (text_of(name, source), Binding::Definition(statement));
        match node.kind() {
            "import_statement" | "import_from_statement" => imported(node, source),
            "function_definition" | "class_definition" => Vec::from_iter(field(node, &["name"]).map(defined)),
            "if_statement" if is_for_type_checkers(node, source) => Vec::new(),
            // Literals bind no name, and may be large.
            "dictionary" | "list" | "set" | "string" => Vec::new(),
            kind => {
                let target = field(node, &["left", "alias"]).filter(|_| kind == "assignment" || kind == "as_pattern");
                let names = target.into_iter().flat_map(descendants).filter(|name| name.kind() == "identifier");
                let inner = children(node).into_iter().flat_map(|inner| self.bindings(inner, source));
                names.map(defined).chain(inner).collect()
            }
        }
    }

    fn load(&self, root: Node<'_>, source: &str) -> Option<Marker> {
        self.header(root, source)
    }

    /// It follows the docstring and `__future__` imports, and moves the lines below only if it finds no other place.
    fn header(&self, root: Node<'_>, source: &str) -> Option<Marker> {
        let statements = children(root);
        let must_lead = |node: &&Node<'_>| node.kind() == "future_import_statement" || is_bare_literal(**node, source);
        let first = statements.first().map_or(source.len(), Node::start_byte);
        let (at, text) = match statements.iter().take_while(must_lead).last() {
            Some(leading) => (leading.end_byte(), "; \0"),
            None if statements.is_empty() => (first, "\n\0"),
            None if !COMPOUND.contains(&statements[0].kind()) => (first, "\0; "),
            None if source[..first].ends_with("\n\n") => (first - 1, "\0; "),
            None => (first, "\0\n"),
        };
        Some(Marker::new(at..source.len(), text, ""))
    }

    /// The collector is a set of the markers that the current test has reached, so most runs of a marker call nothing.
    fn call(&self, name: &str, marker: u32) -> String {
        format!("({marker} in {name} or {name}.hit({marker}))")
    }

    fn entry_call(&self, name: &str, marker: u32, arguments: &str) -> String {
        format!("({marker} in {name} or {name}.enter({marker}, {arguments}))")
    }

    fn declares_local(&self, at: Position<'_>, _source: &str) -> bool {
        ["pattern_list", "tuple_pattern", "list_pattern", "as_pattern_target"].contains(&at.parent.kind())
            || (at.field == "left" && ["assignment", "for_statement", "for_in_clause"].contains(&at.parent.kind()))
            || matches!((at.parent.kind(), at.field), ("named_expression", "name") | ("except_clause", "alias"))
    }
}
