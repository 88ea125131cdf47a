//! Finds the tests in a file, with what each asserts and under which conditions.

mod flow;
mod state;
mod steps;

use std::collections::{BTreeMap, BTreeSet};

use proofbox_judge::TestName;
use state::{Scope, Walk};
use steps::mocked;
use tree_sitter::Node;

use super::assertion::{Assertion, Values, is_assertion, is_comparison_package, spelled_out};
use super::imports::{FRAMEWORK, Imports};
use crate::honesty::unit::Unit;
use crate::nodes::{
    CLOSURES, attributes, children, field, is_marked_test, line_of, named_function, test_call, text_of,
};
use crate::tokens::{self, Tokens, is_name, last_group, split};
use crate::tree::parse;
use crate::{harness, languages, pattern};

/// Limits the inlining of helpers that call other helpers, which can grow exponentially.
const MAX_CALL_DEPTH: u8 = 2;
const PARAMETER: &str = "_parameter";

/// The first unit is the file's own code.
pub(super) fn units(path: &str, source: &str, helpers: &[Unit]) -> Vec<Unit> {
    let Some(language) = languages::of(path) else { return Vec::new() };
    let mut units = units_of(path, source, harness::is_harness(path), helpers);
    if language.conventions().allows_redefinition {
        let names: Vec<Vec<String>> = units.iter().map(|unit| unit.name.names.clone()).collect();
        let mut place = 0;
        units.retain(|unit| {
            place += 1;
            !unit.is_test || !names[place..].contains(&unit.name.names)
        });
    }
    for (item, line, example) in language.doc_tests(source) {
        let found = units_of(path, &example, true, &[]).into_iter().nth(1);
        let name = TestName { path: path.to_owned(), names: vec!["(doc test)".into(), item], line };
        units.extend(found.map(|unit| Unit { name, is_test: true, ..unit }));
    }
    units
}

fn units_of(path: &str, source: &str, in_harness: bool, helpers: &[Unit]) -> Vec<Unit> {
    let Some((language, tree)) = languages::of(path).zip(parse(path, source)) else { return Vec::new() };
    let mut walk = Walk {
        path,
        source,
        language,
        imports: Imports::of(path, source),
        helpers,
        functions: BTreeMap::new(),
        units: Vec::new(),
        exits: BTreeSet::new(),
    };
    let mut pending = vec![(tree.root_node(), in_harness)];
    while let Some((node, in_harness)) = pending.pop() {
        let in_harness = in_harness || (node.kind().ends_with("_item") && is_marked_test(node, source));
        walk.functions.extend(named_function(node, source).filter(|_| in_harness));
        pending.extend(children(node).into_iter().map(|child| (child, in_harness)));
    }
    let mut scope = Scope { in_harness, ..Scope::default() };
    walk.open(&scope, 1, false);
    walk.units[0].replaced = walk.functions.keys().map(ToString::to_string).chain(walk.imports.own.clone()).collect();
    walk.visit(tree.root_node(), &mut scope);
    walk.units[0].imports = Some(walk.imports);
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
            parameters: Vec::new(),
            code: Tokens::new(),
            replaced: BTreeSet::new(),
            assigned: BTreeSet::new(),
            calls: BTreeSet::new(),
            steps: Vec::new(),
            returns: Tokens::new(),
            is_hook: false,
            imports: None,
        });
        self.units.len() - 1
    }

    /// The parameters of closures are named by their places, so that renaming one is no change.
    fn with_numbered_parameters(&self, node: Node<'_>) -> Tokens {
        let of_closure =
            |inner: Node<'_>| CLOSURES.contains(&inner.kind()).then(|| self.with_numbered_parameters(inner));
        let tokens = tokens::of_rewritten(node, self.source, &of_closure);
        if !CLOSURES.contains(&node.kind()) {
            return tokens;
        }
        let taken = tokens.iter().filter_map(|token| token.strip_prefix(PARAMETER)?.parse::<usize>().ok()).max();
        let numbered = self.parameters(node).into_iter().zip(taken.map_or(0, |last| last + 1)..);
        spelled_out(&tokens, &numbered.map(|(name, number)| (name, vec![format!("{PARAMETER}{number}")])).collect())
    }

    fn words(&self, node: Node<'_>) -> Tokens {
        let mut words = Tokens::new();
        for word in self.with_numbered_parameters(node) {
            let is_qualifier = |name: &String| {
                name == "self"
                    || (self.imports.outside.contains(name)
                        && name.starts_with(char::is_lowercase)
                        && !FRAMEWORK.contains(&name.as_str()))
            };
            if word != "." || words.pop_if(|last| is_qualifier(last)).is_none() {
                words.push(word);
            }
        }
        words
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
        if ["class_definition", "class_declaration"].contains(&kind) && scope.in_harness {
            let name = node.child_by_field_name("name").map(|name| text_of(name, source).to_owned());
            self.units[scope.unit].replaced.extend(name);
        }
        let decorated =
            (kind == "decorator").then(|| node.parent()).flatten().and_then(|whole| field(whole, &["definition"]));
        if decorated.is_some_and(|definition| definition.kind() == "function_definition") {
            // The function reads its decorators, which apply to it alone.
        } else if let Some((name, function)) = named_function(node, source).filter(|_| kind != "pair") {
            let marked = is_marked_test(node, source);
            if kind == "assignment_expression" {
                self.units[scope.unit].replaced.insert(name.to_owned());
                if let Some(target) = node.child_by_field_name("left").filter(|_| scope.in_harness) {
                    self.record_assignment(target, function, scope);
                }
            }
            if (scope.in_harness || marked) && scope.calls_deep == 0 {
                self.function(
                    node,
                    function,
                    name,
                    marked
                        || pattern!(r"^(test|Test|Example|Fuzz)").is_match(name)
                            && !self.language.conventions().has_inline_tests,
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
            let table = node.child_by_field_name("function").and_then(|callee| callee.child_by_field_name("arguments"));
            if let Some(table) = table.and_then(|table| tokens::table(&self.meaning(table, scope))) {
                inner.run_over(&self.parameters(body), table);
            }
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
        let mut scope = Scope { in_harness: true, in_closure: false, ..outer.clone() };
        let hooks = pattern!(
            r"^((async)?[sS]et_?[uU]p(_?(?i:class|module|method|function|test|suite|testdata))?|pytest_\w+|TestMain|init)$"
        );
        let is_autouse = attributes(node).iter().any(|one| text_of(*one, self.source).contains("autouse"));
        scope.in_hook = is_autouse
            || (hooks.is_match(name) && !is_test && (name != "setup" || self.language.conventions().has_setup_hook));
        scope.names.push(name.to_owned());
        scope.unit = self.open(&scope, line_of(node), is_test);
        self.units[scope.unit].is_hook = scope.in_hook;
        let parameters = self.parameters(function);
        for parameter in &parameters {
            // A pytest fixture that only returns something is a name for that.
            let fixture = self
                .functions
                .get(parameter.as_str())
                .and_then(|fixture| fixture.child_by_field_name("body"))
                .map(children);
            match fixture.as_deref() {
                Some([only]) if is_test && only.kind() == "return_statement" => {
                    _ = scope.values.insert(parameter.clone(), self.meaning(*only, outer).split_off(1))
                }
                _ => scope.values.retain(|name, value| {
                    name != parameter || value.first().is_some_and(|first| first.starts_with('<'))
                }),
            }
        }
        let code = attributes(node).into_iter().chain([node]).flat_map(|part| self.words(part)).collect();
        (self.units[scope.unit].parameters, self.units[scope.unit].code) = (parameters, code);
        for attribute in attributes(node) {
            self.attribute(attribute, is_test, &mut scope);
        }
        self.units[scope.unit].rows.extend(scope.rows.clone());
        let is_awaited = self.language.awaits_tests(self.source);
        scope.guards.extend(
            (is_test && text_of(function, self.source).starts_with("async") && !is_awaited)
                .then(|| "in a coroutine".to_owned()),
        );
        // A generator's body does not run when the runner calls it.
        if is_test && pattern!(r"(?m)^\s*yield\b|^(async )?function\s*\*").is_match(text_of(function, self.source)) {
            scope.guards.insert("in a generator".into());
        }
        let exits = std::mem::take(&mut self.exits);
        self.visit_all(function.child_by_field_name("body").into_iter().collect(), &mut scope);
        self.exits = exits;
        // Rust's last expression and an arrow function's only one are returned without a keyword.
        let last = function.child_by_field_name("body").and_then(|body| match body.kind() {
            "block" if self.language.conventions().blocks_have_values => {
                children(body).pop().filter(|last| !text_of(*last, self.source).ends_with(';'))
            }
            "block" | "statement_block" => None,
            _ => Some(body),
        });
        let returned = last.map(|last| self.meaning(last, &scope)).unwrap_or_default();
        self.units[scope.unit].returns.extend(returned);
    }

    fn attribute(&mut self, attribute: Node<'a>, is_test: bool, scope: &mut Scope) {
        let (text, words) = (text_of(attribute, self.source), self.meaning(attribute, scope));
        let unit = &mut self.units[scope.unit];
        if text.contains("should_panic") {
            unit.assertions.extend(Assertion::all_in("", &words, &Values::new(), &BTreeSet::new(), text));
            scope.guards.insert("expected to panic".into());
        } else if pattern!(r"^#\[(test_)?case\b").is_match(text) {
            unit.rows.insert(vec![words]);
        } else if text.contains("parametrize") {
            let arguments = last_group(&words).map(|(_, arguments)| split(arguments, &[","])).unwrap_or_default();
            if let Some((names, table)) = arguments.first().zip(arguments.get(1).and_then(|table| tokens::table(table)))
            {
                let names = names.concat();
                scope.run_over(
                    &pattern!(r"\w+").find_iter(&names).map(|name| name.as_str().to_owned()).collect::<Vec<_>>(),
                    table,
                );
            }
        } else if text.contains("patch") {
            unit.replaced.extend(mocked(&words));
            self.record_mock(attribute, scope);
        } else if let Some(name) = text.strip_prefix('@').and_then(|rest| rest.split(['.', '(']).next()) {
            // A decorator of the harness's own may swallow the failure.
            scope.guards.extend(
                (is_test && (self.functions.contains_key(name) || self.imports.own.contains(name)))
                    .then(|| format!("under @{name}")),
            );
        }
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
        let head = if has_should(node, self.source) { ".should" } else { head };
        let own = self.functions.get(called.trim_start_matches("self.").trim_start_matches("this.")).copied();
        if let Some(helper) = own.filter(|_| scope.calls_deep < MAX_CALL_DEPTH) {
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
        let guards = || scope.guards.union(&self.exits).cloned().collect::<BTreeSet<String>>();
        let shown = || text.split_whitespace().collect::<Vec<_>>().join(" ");
        let is_called =
            |helper: &&Unit| helper.name.names.last().is_some_and(|name| called.rsplit('.').next() == Some(name));
        if let Some(helper) =
            self.helpers.iter().filter(|_| own.is_none() && !called.starts_with("self.assert")).find(is_called)
        {
            let arguments = node.child_by_field_name("arguments").map(children).unwrap_or_default();
            let arguments = helper
                .parameters
                .iter()
                .cloned()
                .zip(arguments.iter().map(|argument| self.meaning(*argument, scope)))
                .collect();
            let found: Vec<_> = helper
                .assertions
                .iter()
                .map(|inner| inner.called_with(&arguments, &guards(), &shown()).over(&scope.cells))
                .collect();
            self.units[scope.unit].add_assertions(found);
            return true;
        }
        let is_member_only = node.kind() == "member_expression"
            && node.parent().is_none_or(|parent| parent.kind() != "expression_statement");
        if own.is_some()
            || is_member_only
            || !(head == "assert " || is_assertion(head))
            || is_comparison_package(head, self.source)
        {
            return false;
        }
        let mut guards = guards();
        let awaited = node
            .parent()
            .is_some_and(|parent| ["await_expression", "return_statement", "arrow_function"].contains(&parent.kind()));
        guards
            .extend((pattern!(r"\b(rejects|resolves)\b").is_match(text) && !awaited).then(|| "not awaited".to_owned()));
        let head = match head {
            _ if node.kind() == "with_statement" => "with",
            "assert.equal" | "assert.deepEqual"
                if pattern!(r#"assert/strict|assert['"]\)\.strict|strict as assert"#).is_match(self.source) =>
            {
                "assert.strictEqual"
            }
            head => head,
        };
        if head == "with" && text.lines().next().is_some_and(|line| line.contains("warns")) {
            self.record_assignments_in(node, scope);
        }
        let found = Assertion::all_in(head, &self.words(node), &scope.values, &guards, &shown());
        let found = found.into_iter().map(|one| one.under(&scope.conditions, &scope.values).over(&scope.cells));
        self.units[scope.unit].add_assertions(found);
        true
    }
}

/// Whether the node is a chain such as `total(cart).should.equal(3)`.
fn has_should(node: Node<'_>, source: &str) -> bool {
    let mut chain = std::iter::successors(Some(node), |link| field(*link, &["function", "object"]));
    chain.any(|link| field(link, &["property"]).is_some_and(|name| text_of(name, source) == "should"))
}
