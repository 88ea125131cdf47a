//! Follows a test's statements: what its variables hold, and what stands between its start and each assertion.

use tree_sitter::Node;

use super::state::{Scope, Walk};
use super::steps::{is_import, mocked};
use crate::honesty::imports::FRAMEWORK;
use crate::nodes::{CLOSURES, children, field, text_of};
use crate::tokens::{is_name, split};
use crate::{pattern, tokens};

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
const COMPOUND_ASSIGNMENTS: [&str; 3] =
    ["augmented_assignment", "augmented_assignment_expression", "compound_assignment_expr"];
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
/// Limits the expansion of variables that use other variables, which can grow exponentially.
const MAX_VALUE_TOKENS: usize = 20_000;

/// The conditions that `&&` or `and` join, so that nested `if`s mean the same as one.
fn conjuncts(condition: Node<'_>) -> Vec<Node<'_>> {
    let is_and =
        condition.child_by_field_name("operator").is_some_and(|operator| ["&&", "and"].contains(&operator.kind()));
    match is_and || condition.kind() == "parenthesized_expression" {
        true => children(condition)
            .into_iter()
            .filter(|part| part.is_named() && !part.is_extra())
            .flat_map(conjuncts)
            .collect(),
        false => vec![condition],
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit(['.', ':']).next().unwrap_or_default().trim()
}

impl<'a> Walk<'a> {
    pub(super) fn statement(&mut self, node: Node<'a>, scope: &mut Scope) {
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
                let mut scope = inner.clone();
                if Some(branch) == taken {
                    for part in conjuncts(condition) {
                        let guard = format!("if {}", self.meaning(part, &inner).join(" "));
                        scope.conditions.extend((scope.calls_deep == 0).then(|| (guard.clone(), self.words(part))));
                        scope.guards.insert(guard);
                    }
                } else {
                    scope.guards.insert(format!("unless {holds}"));
                }
                self.visit(branch, &mut scope);
            }
        } else if let Some(body) = node.child_by_field_name("body").filter(|_| LOOPS.contains(&kind)) {
            let header = children(node)
                .into_iter()
                .find(|child| ["range_clause", "for_clause"].contains(&child.kind()))
                .unwrap_or(node);
            let over = field(header, &["right", "value", "condition"])
                .map(|over| self.meaning(over, scope))
                .unwrap_or_default();
            let names = field(header, &["left", "pattern"])
                .into_iter()
                .flat_map(|target| self.words(target))
                .filter(|name| is_name(name) && name != "_");
            self.repeated(body, &names.collect::<Vec<_>>(), &over, scope.clone());
        } else if let Some((value, alias)) =
            node.named_child(0).zip(node.child_by_field_name("alias")).filter(|_| kind == "as_pattern")
        {
            self.visit(value, scope);
            self.bind(alias, value, scope);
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
            if let Some((target, value)) = field(node, &["left"]).zip(field(node, &["right"]))
                && COMPOUND_ASSIGNMENTS.contains(&kind)
            {
                self.record_assignment(target, value, scope);
            }
            if (kind.starts_with("return_") || kind == "yield") && scope.calls_deep == 0 && !scope.in_closure {
                let returned = node.named_child(0).map(|value| self.meaning(value, scope)).unwrap_or_default();
                self.units[scope.unit].returns.extend(returned);
            }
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
        self.record_assignment(target, value, scope);
        let is_own_field = text_of(target, self.source).starts_with("self.");
        let (target, value) = (
            if is_own_field { self.words(target) } else { tokens::of(target, self.source) },
            self.meaning(value, scope),
        );
        let is_function = value.first().is_some_and(|first| first == "lambda");
        self.units[scope.unit].assigned.extend(target.last().filter(|_| target.contains(&".".to_owned())).cloned());
        match &target[..] {
            _ if is_import(&value) => {}
            [name]
                if FRAMEWORK.contains(&name.as_str())
                    && !self.units[scope.unit].is_test
                    && !self.language.conventions().has_assert_statement =>
            {
                _ = self.units[scope.unit].replaced.insert(name.clone())
            }
            [.., name] if is_function || target.contains(&".".to_owned()) => {
                _ = self.units[scope.unit].replaced.insert(name.clone())
            }
            [name] if value.len() < MAX_VALUE_TOKENS => _ = scope.values.insert(name.clone(), value),
            names if names.len() > 1 && split(names, &[","]).len() == split(&value, &[","]).len() => {
                scope.values.extend(
                    split(names, &[","])
                        .into_iter()
                        .map(<[String]>::concat)
                        .zip(split(&value, &[","]).into_iter().map(<[String]>::to_vec)),
                );
            }
            names => names.iter().for_each(|name| _ = scope.values.remove(name)),
        }
    }

    /// A loop over a table that is written out runs; a loop over anything else may not.
    fn repeated(&mut self, body: Node<'a>, names: &[String], over: &[String], mut scope: Scope) {
        let (table, unit) = (tokens::table(over), scope.unit);
        let before = self.units[unit].assertions.len();
        scope.guards.extend(table.is_none().then(|| format!("for each of {}", over.join(" "))));
        // The rows are compared one by one, so a look-up in the table does not depend on its other rows.
        let of_table = scope.values.values_mut().filter(|value| table.is_some() && value[..] == *over);
        of_table.for_each(|value| *value = vec!["the table".into()]);
        scope.run_over(names, table.clone().unwrap_or_default());
        self.visit(body, &mut scope);
        if self.units[unit].assertions.len() > before {
            self.units[unit].rows.extend(table.into_iter().flatten());
        }
    }

    fn closure(&mut self, closure: Node<'a>, scope: &Scope, guard: Option<String>) {
        let mut inner = Scope { in_closure: true, ..scope.clone() };
        self.parameters(closure).iter().for_each(|name| _ = inner.values.remove(name));
        let exits = self.exits.clone();
        closure.child_by_field_name("body").into_iter().for_each(|body| self.guarded(body, &inner, guard.clone()));
        self.exits = exits;
    }

    fn call(&mut self, node: Node<'a>, callee: Node<'a>, scope: &mut Scope) {
        let spelled = text_of(callee, self.source);
        let name = last_name(spelled);
        // What a call returns may be called in turn. The first call's arguments are no part of that name.
        let maker = callee.child_by_field_name("function").filter(|_| callee.kind().starts_with("call"));
        let made = maker.map(|maker| format!("what {} returns", last_name(text_of(maker, self.source))));
        self.units[scope.unit].calls.insert(made.unwrap_or_else(|| name.to_owned()));
        if pattern!(r"\bpatch\b|setattr$|\b(jest|vi|sinon|mock|mocker)\.(spyOn|stub|method|replace)").is_match(spelled)
        {
            let names = mocked(&self.words(node));
            self.units[scope.unit].replaced.extend(names);
            self.record_mock(node, scope);
        } else if pattern!(
            r"^((pytest|self|t|this)\.(skip|skipTest|xfail|Skip|Skipf|SkipNow|todo)|(sys|os|process)\.(_?exit|Exit))$"
        )
        .is_match(spelled)
        {
            self.exit(scope);
        }
        self.visit(callee, scope);
        self.record_call(node, callee, scope);
        for argument in node.child_by_field_name("arguments").map(children).unwrap_or_default() {
            if !CLOSURES.contains(&argument.kind()) {
                self.visit(argument, scope);
            } else if let Some(over) = callee.child_by_field_name("object").filter(|_| name == "forEach") {
                let (names, exits) = (self.parameters(argument), self.exits.clone());
                argument
                    .child_by_field_name("body")
                    .into_iter()
                    .for_each(|body| self.repeated(body, &names, &self.meaning(over, scope), scope.clone()));
                self.exits = exits;
            } else if pattern!(r"^before(Each|All)?$").is_match(name) {
                let hook = Scope { in_hook: true, ..scope.clone() };
                self.closure(argument, &hook, Some(format!("in a callback of {name}")));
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
