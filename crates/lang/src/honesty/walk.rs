//! Finds the tests in a file, with what each asserts and under which conditions.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_model::TestName;
use tree_sitter::Node;

use super::assertion::{Assertion, Values, is_assertion, spelled_out};
use crate::code::tokens::{self, Tokens, is_name, last_group, split};
use crate::code::{
    self, CLOSURES, attributes, children, field, is_marked_test, line_of, named_function, test_call, text_of,
};
use crate::project::extension;
use crate::{harness, pattern};

const BINDINGS: [&str; 8] = [
    "assignment",
    "variable_declarator",
    "assignment_expression",
    "let_declaration",
    "const_item",
    "short_var_declaration",
    "assignment_statement",
    "var_spec",
];
const LOOPS: [&str; 3] = ["for_statement", "for_in_statement", "for_expression"];
const BRANCHES: [&str; 6] =
    ["if_statement", "if_expression", "elif_clause", "while_statement", "while_expression", "ternary_expression"];
const EXITS: [&str; 6] = [
    "return_statement",
    "return_expression",
    "continue_statement",
    "continue_expression",
    "break_statement",
    "break_expression",
];
/// These bound what helpers that call helpers, and variables made of variables, can multiply to.
const DEEPEST_CALL: u8 = 2;
const LONGEST_VALUE: usize = 20_000;

/// A test, a helper, or the code of a file outside any.
#[derive(Clone, Debug)]
pub(super) struct Unit {
    pub name: TestName,
    pub is_test: bool,
    pub assertions: Vec<Assertion>,
    /// The rows of the tables that it runs over.
    pub rows: BTreeSet<String>,
    /// Names that it gives another meaning: mocks, and for a file its own functions.
    pub replaced: BTreeSet<String>,
    pub calls: BTreeSet<String>,
}

#[derive(Clone, Default)]
struct Scope {
    unit: usize,
    names: Vec<String>,
    values: Values,
    guards: BTreeSet<String>,
    rows: BTreeSet<String>,
    in_harness: bool,
    calls_deep: u8,
}

struct Walk<'a> {
    path: &'a str,
    source: &'a str,
    functions: BTreeMap<&'a str, Node<'a>>,
    units: Vec<Unit>,
    /// The conditions under which the current function has already returned.
    exits: BTreeSet<String>,
}

/// The first unit is the file's own code.
pub(super) fn units(path: &str, source: &str) -> Vec<Unit> {
    let mut units = units_of(path, source, harness::is_harness(path));
    if extension(path) == "rs" {
        for (item, line, example) in crate::rust::doc_tests(source) {
            let found = units_of(path, &format!("fn example() {{\n{example}\n}}"), true).into_iter().nth(1);
            let name = TestName { path: path.to_owned(), names: vec!["(doc test)".into(), item], line };
            units.extend(found.map(|unit| Unit { name, is_test: true, ..unit }));
        }
    }
    units
}

fn units_of(path: &str, source: &str, in_harness: bool) -> Vec<Unit> {
    let Some(tree) = code::parse(path, source) else { return Vec::new() };
    let mut walk = Walk { path, source, functions: BTreeMap::new(), units: Vec::new(), exits: BTreeSet::new() };
    let mut pending = vec![(tree.root_node(), in_harness)];
    while let Some((node, in_harness)) = pending.pop() {
        let in_harness = in_harness || (node.kind().ends_with("_item") && is_marked_test(node, source));
        walk.functions.extend(named_function(node, source).filter(|_| in_harness));
        pending.extend(children(node).into_iter().map(|child| (child, in_harness)));
    }
    let mut scope = Scope { in_harness, ..Scope::default() };
    walk.open(&scope, 1, false);
    walk.units[0].replaced = walk.functions.keys().map(ToString::to_string).collect();
    walk.visit(tree.root_node(), &mut scope);
    walk.units
}

impl<'a> Walk<'a> {
    fn open(&mut self, scope: &Scope, line: u32, is_test: bool) -> usize {
        let name = TestName { path: self.path.to_owned(), names: scope.names.clone(), line };
        self.units.push(Unit {
            name,
            is_test,
            assertions: Vec::new(),
            rows: scope.rows.clone(),
            replaced: BTreeSet::new(),
            calls: BTreeSet::new(),
        });
        self.units.len() - 1
    }

    fn words(&self, node: Node<'_>) -> Tokens {
        tokens::of(node, self.source)
    }

    fn meaning(&self, node: Node<'_>, scope: &Scope) -> Tokens {
        tokens::without_parentheses(&spelled_out(&self.words(node), &scope.values)).to_vec()
    }

    fn visit_all(&mut self, nodes: Vec<Node<'a>>, scope: &mut Scope) {
        let mut condition = None;
        for node in nodes {
            // Rust can switch a single statement off.
            let is_switch = node.kind() == "attribute_item"
                && text_of(node, self.source).starts_with("#[cfg(")
                && self.units[scope.unit].is_test;
            match std::mem::replace(&mut condition, is_switch.then(|| text_of(node, self.source).to_owned())) {
                Some(condition) => self.guarded(node, scope, Some(condition)),
                None => self.visit(node, scope),
            }
        }
    }

    fn guarded(&mut self, node: Node<'a>, scope: &Scope, guard: Option<String>) {
        let mut inner = scope.clone();
        inner.guards.extend(guard);
        self.visit(node, &mut inner);
    }

    fn visit(&mut self, node: Node<'a>, scope: &mut Scope) {
        let (kind, source) = (node.kind(), self.source);
        if let Some((name, function)) = named_function(node, source).filter(|_| kind != "pair") {
            let marked = is_marked_test(node, source);
            if kind == "assignment_expression" {
                self.units[scope.unit].replaced.insert(name.to_owned());
            }
            if (scope.in_harness || marked) && scope.calls_deep == 0 {
                self.function(
                    node,
                    function,
                    name,
                    marked || pattern!(r"^(test|Test|Example|Fuzz)").is_match(name) && extension(self.path) != "rs",
                    scope,
                );
            }
        } else if let Some(name) =
            node.child_by_field_name("name").filter(|_| ["class_definition", "mod_item"].contains(&kind))
        {
            let mut inner = scope.clone();
            inner.names.push(text_of(name, source).to_owned());
            inner.in_harness |= is_marked_test(node, source);
            self.visit_all(children(node), &mut inner);
        } else if !scope.in_harness {
            self.visit_all(children(node), scope);
        } else if let Some((title, body, groups)) = test_call(node, source).filter(|_| !self.units[scope.unit].is_test)
        {
            let mut inner = scope.clone();
            // `test.each(table)("title", …)`
            inner.rows.extend(
                node.child_by_field_name("function")
                    .and_then(|callee| callee.child_by_field_name("arguments"))
                    .into_iter()
                    .flat_map(|table| rows(&self.meaning(table, scope)))
                    .flatten(),
            );
            if groups {
                inner.names.push(title.to_owned());
                self.visit_all(children(body), &mut inner);
            } else {
                self.function(node, body, title, true, &inner);
            }
        } else if !self.assertion(node, scope) {
            self.statement(node, scope);
        }
    }

    fn function(&mut self, node: Node<'a>, function: Node<'a>, name: &str, is_test: bool, outer: &Scope) {
        let mut scope = Scope { in_harness: true, ..outer.clone() };
        scope.names.push(name.to_owned());
        scope.unit = self.open(&scope, line_of(node), is_test);
        self.parameters(function).iter().for_each(|name| _ = scope.values.remove(name));
        for attribute in attributes(node) {
            let (text, words) = (text_of(attribute, self.source), self.meaning(attribute, outer));
            let unit = &mut self.units[scope.unit];
            if text.contains("should_panic") {
                unit.assertions.extend(Assertion::all_in("", &words, &Values::new(), &BTreeSet::new(), text));
            } else if pattern!(r"^#\[(test_)?case\b").is_match(text) {
                unit.rows.insert(words.join(" "));
            } else if text.contains("parametrize") {
                unit.rows.extend(
                    last_group(&words)
                        .and_then(|(_, arguments)| rows(split(arguments, &[","]).get(1)?))
                        .into_iter()
                        .flatten(),
                );
            } else if text.contains("patch") {
                unit.replaced.extend(mocked(&words));
            }
        }
        // A generator's body does not run when the runner calls it.
        if is_test && pattern!(r"(?m)^\s*yield\b|^(async )?function\s*\*").is_match(text_of(function, self.source)) {
            scope.guards.insert("in a generator".into());
        }
        let exits = std::mem::take(&mut self.exits);
        self.visit_all(function.child_by_field_name("body").into_iter().collect(), &mut scope);
        self.exits = exits;
    }

    fn parameters(&self, function: Node<'_>) -> Vec<String> {
        let listed = field(function, &["parameters", "parameter"])
            .map(|list| if list.kind() == "identifier" { vec![list] } else { children(list) });
        let names = listed
            .into_iter()
            .flatten()
            .filter_map(|parameter| self.words(parameter).into_iter().find(|word| is_name(word) && word != "mut"));
        names.filter(|name| name != "self").collect()
    }

    /// Notes the node if it is an assertion, or a call of a helper that may hold some.
    fn assertion(&mut self, node: Node<'a>, scope: &Scope) -> bool {
        let text = text_of(node, self.source);
        let head = match node.kind() {
            "assert_statement" => "assert ",
            "raise_statement" | "throw_statement" if !scope.guards.is_empty() && self.units[scope.unit].is_test => {
                "raise"
            }
            "call" | "call_expression" | "macro_invocation" | "member_expression" => {
                text.split(['(', '[', '{']).next().unwrap_or_default().trim()
            }
            "with_statement" => text.trim_start_matches("with").split('(').next().unwrap_or_default().trim(),
            _ => return false,
        };
        let called = node
            .kind()
            .starts_with("call")
            .then(|| field(node, &["function"]))
            .flatten()
            .map_or("", |callee| text_of(callee, self.source));
        let own = self.functions.get(called.trim_start_matches("self.").trim_start_matches("this.")).copied();
        if let Some(helper) = own.filter(|_| scope.calls_deep < DEEPEST_CALL) {
            let arguments = node.child_by_field_name("arguments").map(children).unwrap_or_default();
            let mut inner = Scope { calls_deep: scope.calls_deep + 1, ..scope.clone() };
            inner.values.extend(
                self.parameters(helper)
                    .into_iter()
                    .zip(arguments.iter().map(|argument| self.meaning(*argument, scope))),
            );
            let exits = self.exits.clone();
            self.visit_all(helper.child_by_field_name("body").into_iter().collect(), &mut inner);
            self.exits = exits;
            return false;
        }
        let is_member_only = node.kind() == "member_expression"
            && node.parent().is_none_or(|parent| parent.kind() != "expression_statement");
        if own.is_some() || is_member_only || !(head == "assert " || is_assertion(head)) {
            return false;
        }
        let mut guards: BTreeSet<String> = scope.guards.union(&self.exits).cloned().collect();
        let awaited = node
            .parent()
            .is_some_and(|parent| ["await_expression", "return_statement", "arrow_function"].contains(&parent.kind()));
        guards
            .extend((pattern!(r"\b(rejects|resolves)\b").is_match(text) && !awaited).then(|| "not awaited".to_owned()));
        let shown = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let head = if node.kind() == "with_statement" { "" } else { head };
        let found = Assertion::all_in(head, &self.words(node), &scope.values, &guards, &shown);
        self.units[scope.unit].assertions.extend(found);
        true
    }

    fn statement(&mut self, node: Node<'a>, scope: &mut Scope) {
        let (kind, text) = (node.kind(), text_of(node, self.source));
        if let Some((target, value)) = field(node, &["left", "name", "pattern"])
            .zip(field(node, &["right", "value"]))
            .filter(|_| BINDINGS.contains(&kind))
        {
            self.visit(value, scope);
            self.bind(target, value, scope);
        } else if let Some(condition) = node.child_by_field_name("condition").filter(|_| BRANCHES.contains(&kind)) {
            let mut inner = scope.clone();
            self.visit_all(
                node.child_by_field_name("initializer").into_iter().chain([condition]).collect(),
                &mut inner,
            );
            let (holds, taken) = (self.meaning(condition, &inner).join(" "), field(node, &["consequence", "body"]));
            for branch in children(node).into_iter().filter(|child| child.start_byte() >= condition.end_byte()) {
                self.guarded(
                    branch,
                    &inner,
                    Some(format!("{} {holds}", if Some(branch) == taken { "if" } else { "unless" })),
                );
            }
        } else if let Some(body) = node.child_by_field_name("body").filter(|_| LOOPS.contains(&kind)) {
            let header = children(node)
                .into_iter()
                .find(|child| ["range_clause", "for_clause"].contains(&child.kind()))
                .unwrap_or(node);
            let over = field(header, &["right", "value", "condition"])
                .map(|over| self.meaning(over, scope))
                .unwrap_or_default();
            let mut inner = scope.clone();
            field(header, &["left", "pattern"])
                .into_iter()
                .flat_map(|target| self.words(target))
                .for_each(|name| _ = inner.values.remove(&name));
            self.repeated(body, &over, inner);
        } else if kind == "try_statement" {
            let handled =
                children(node).iter().any(|clause| ["except_clause", "catch_clause"].contains(&clause.kind()));
            for part in children(node) {
                self.guarded(
                    part,
                    scope,
                    (handled && part.kind() != "finally_clause")
                        .then(|| format!("in a {} of try", part.kind().replace('_', " "))),
                );
            }
        } else if kind == "with_statement" && text.lines().next().is_some_and(|line| line.contains("suppress")) {
            children(node).into_iter().for_each(|part| self.guarded(part, scope, Some("errors suppressed".into())));
        } else if let Some(callee) = node.child_by_field_name("function").filter(|_| kind.starts_with("call")) {
            self.call(node, callee, scope);
        } else if kind == "binary_expression"
            && node
                .child_by_field_name("operator")
                .is_some_and(|operator| ["&&", "||", "??"].contains(&operator.kind()))
        {
            let guard = node
                .child_by_field_name("left")
                .map(|left| format!("depending on {}", self.meaning(left, scope).join(" ")));
            node.child_by_field_name("right").into_iter().for_each(|right| self.guarded(right, scope, guard.clone()));
        } else if CLOSURES.contains(&kind) {
            self.closure(node, scope, Some("in a closure".into()));
        } else {
            self.visit_all(children(node), scope);
            if EXITS.contains(&kind) {
                self.exit(scope);
            }
        }
    }

    fn exit(&mut self, scope: &Scope) {
        self.exits.insert(
            format!("after an early exit {}", scope.guards.iter().cloned().collect::<Vec<_>>().join(", "))
                .trim_end()
                .to_owned(),
        );
    }

    fn bind(&mut self, target: Node<'_>, value: Node<'_>, scope: &mut Scope) {
        let (target, value) = (self.words(target), self.meaning(value, scope));
        let imported = value.first().is_some_and(|first| {
            first == "require" || first == "await" && value.get(1).is_some_and(|second| second == "import")
        });
        let is_function = value.first().is_some_and(|first| first == "lambda");
        match &target[..] {
            _ if imported => {}
            [.., name] if is_function || target.contains(&".".to_owned()) => {
                _ = self.units[scope.unit].replaced.insert(name.clone())
            }
            [name] if value.len() < LONGEST_VALUE => _ = scope.values.insert(name.clone(), value),
            names => names.iter().for_each(|name| _ = scope.values.remove(name)),
        }
    }

    /// A loop over a table that is written out runs; a loop over anything else may not.
    fn repeated(&mut self, body: Node<'a>, over: &[String], mut scope: Scope) {
        let (table, before) = (rows(over), self.units[scope.unit].assertions.len());
        scope.guards.extend(table.is_none().then(|| format!("for each of {}", over.join(" "))));
        scope.rows.extend(table.clone().into_iter().flatten());
        let unit = scope.unit;
        if CLOSURES.contains(&body.kind()) {
            self.closure(body, &scope, None);
        } else {
            self.visit(body, &mut scope);
        }
        if self.units[unit].assertions.len() > before {
            self.units[unit].rows.extend(table.into_iter().flatten());
        }
    }

    fn closure(&mut self, closure: Node<'a>, scope: &Scope, guard: Option<String>) {
        let mut inner = scope.clone();
        self.parameters(closure).iter().for_each(|name| _ = inner.values.remove(name));
        let exits = self.exits.clone();
        closure.child_by_field_name("body").into_iter().for_each(|body| self.guarded(body, &inner, guard.clone()));
        self.exits = exits;
    }

    fn call(&mut self, node: Node<'a>, callee: Node<'a>, scope: &mut Scope) {
        let spelled = text_of(callee, self.source);
        let name = spelled.rsplit(['.', ':']).next().unwrap_or_default().trim();
        self.units[scope.unit].calls.insert(name.to_owned());
        if pattern!(r"\bpatch\b|setattr$|\b(jest|vi|sinon|mock|mocker)\.(spyOn|stub|method|replace)").is_match(spelled)
        {
            let names = mocked(&self.words(node));
            self.units[scope.unit].replaced.extend(names);
        } else if pattern!(
            r"^((pytest|self|t|this)\.(skip|skipTest|xfail|Skip|Skipf|SkipNow|todo)|(sys|os|process)\.(_?exit|Exit))$"
        )
        .is_match(spelled)
        {
            self.exit(scope);
        }
        self.visit(callee, scope);
        for argument in node.child_by_field_name("arguments").map(children).unwrap_or_default() {
            if !CLOSURES.contains(&argument.kind()) {
                self.visit(argument, scope);
            } else if let Some(over) = callee.child_by_field_name("object").filter(|_| name == "forEach") {
                self.repeated(argument, &self.meaning(over, scope), scope.clone());
            } else {
                self.closure(
                    argument,
                    scope,
                    (!["test", "it", "Run", "step"].contains(&name)).then(|| format!("in a callback of {name}")),
                );
            }
        }
    }
}

/// The rows of a table that is written out and is not empty.
fn rows(table: &[String]) -> Option<Vec<String>> {
    let (before, inside) = last_group(tokens::without_parentheses(table))?;
    let is_call_or_index = before.last().is_some_and(|last| is_name(last) || last == "]" || last == ")")
        && table.last().is_some_and(|last| last != "}");
    Some(split(inside, &[","]).iter().map(|row| row.join(" ")).collect::<Vec<_>>())
        .filter(|rows| !rows.is_empty() && !is_call_or_index)
}

/// The names that a call like `patch("a.b")` or `spyOn(a, "b")` replaces.
fn mocked(call: &[String]) -> Vec<String> {
    let targets = call.iter().filter(|word| word.starts_with('"')).take(1);
    targets.filter_map(|target| target.trim_matches('"').rsplit('.').next()).map(str::to_owned).collect()
}
