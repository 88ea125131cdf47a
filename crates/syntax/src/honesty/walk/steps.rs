//! Records what a test does before it asserts: its bindings, writes, calls and mocks.

use tree_sitter::Node;

use super::state::{Scope, Walk};
use crate::honesty::assertion::spelled_out;
use crate::honesty::unit::{Action, Step};
use crate::nodes::{children, text_of};
use crate::tokens::{Tokens, is_name, last_group, split};
use crate::{pattern, tokens};

fn strings(tokens: &[String]) -> impl Iterator<Item = String> {
    tokens.iter().filter(|token| token.starts_with('"')).map(|token| token.trim_matches('"').to_owned())
}

pub(super) fn is_import(value: &[String]) -> bool {
    matches!(value, [first, second, ..] if first == "require" || (first == "await" && second == "import"))
}

/// The names that a call like `patch("a.b")` or `spyOn(a, "b")` replaces.
pub(super) fn mocked(call: &[String]) -> Vec<String> {
    let targets = call.iter().filter(|word| word.starts_with('"')).take(1);
    targets.filter_map(|target| target.trim_matches('"').rsplit('.').next()).map(str::to_owned).collect()
}

fn without_self(tokens: &[String]) -> &[String] {
    match tokens {
        [owner, dot, rest @ ..] if dot == "." && ["self", "this", "cls"].contains(&owner.as_str()) => rest,
        _ => tokens,
    }
}

impl Walk<'_> {
    fn step(&mut self, action: Action, code: Node<'_>, scope: &Scope) {
        // Only a hook's names are looked at, and a call's code includes all its callbacks.
        let names = if scope.in_hook { self.words(code) } else { Tokens::new() };
        self.units[scope.unit].steps.push(Step {
            action,
            within: scope.names.clone(),
            guards: scope.guards.clone(),
            in_hook: scope.in_hook,
            is_statement: std::iter::successors(code.parent(), Node::parent)
                .find(|parent| !parent.kind().starts_with("await"))
                .is_some_and(|parent| ["expression_statement", "arrow_function", "block"].contains(&parent.kind())),
            names: names.into_iter().filter(|name| is_name(name)).collect(),
        });
    }

    pub(super) fn record_assignment(&mut self, target: Node<'_>, value: Node<'_>, scope: &Scope) {
        let (written, value) = (tokens::of(target, self.source), self.meaning(value, scope));
        let (code, path) = (target.parent().unwrap_or(target), without_self(&written));
        let is_compound = code.child_by_field_name("operator").is_some_and(|operator| operator.kind() != "=");
        let is_member = path.get(1).is_some_and(|next| next == "." || next == "[") && is_name(&path[0]);
        let mut actions = Vec::new();
        if is_member || is_compound {
            actions.extend(path.first().map(|variable| Action::Write { variable: variable.clone(), value }));
            if pattern!(r"^(sys\.modules|require\.cache)\[").is_match(text_of(target, self.source)) {
                actions.extend(strings(path).map(Action::MockModule));
            } else if let [owner @ .., dot, name] = path
                && dot == "."
            {
                actions.push(Action::Mock { owner: spelled_out(owner, &scope.values), name: name.clone() });
            }
        } else if !is_import(&value) {
            let is_go_function =
                code.kind() == "assignment_statement" && value.first().is_some_and(|first| first == "func");
            for name in path.iter().filter(|name| is_name(name) && *name != "_" && *name != "mut") {
                if is_go_function && !scope.values.contains_key(name) {
                    actions.push(Action::Mock { owner: Tokens::new(), name: name.clone() });
                }
                let is_field = path.len() < written.len();
                actions.push(Action::Bind { name: name.clone(), value: value.clone(), is_field });
            }
        }
        actions.into_iter().for_each(|action| self.step(action, code, scope));
    }

    /// For a block that is an assertion as a whole, and whose variables later assertions use.
    pub(super) fn record_assignments_in(&mut self, block: Node<'_>, scope: &Scope) {
        let statements = block.child_by_field_name("body").map(children).unwrap_or_default();
        for assignment in statements.into_iter().flat_map(children).filter(|node| node.kind() == "assignment") {
            if let Some((target, value)) =
                assignment.child_by_field_name("left").zip(assignment.child_by_field_name("right"))
            {
                self.record_assignment(target, value, scope);
            }
        }
    }

    pub(super) fn record_call(&mut self, call: Node<'_>, callee: Node<'_>, scope: &Scope) {
        let spelled = text_of(callee, self.source);
        let arguments = || call.child_by_field_name("arguments").map(children).unwrap_or_default();
        let values = |nodes: &[Node<'_>]| nodes.iter().flat_map(|node| self.meaning(*node, scope)).collect::<Tokens>();
        let write = |target: Node<'_>, value: Tokens| {
            let variable = without_self(&tokens::of(target, self.source)).first().cloned();
            variable.map(|variable| Action::Write { variable, value })
        };
        let mutators = pattern!(
            r"\.(append|extend|insert|update|clear|sort|reverse|remove|pop|push|splice|fill|set|setdefault|retain|truncate)$"
        );
        let mut actions = vec![Action::Call { callee: self.meaning(callee, scope) }];
        if mutators.is_match(spelled) {
            // The callee is part of the value, because the product may have a method of this name.
            let method = spelled.rsplit('.').next().unwrap_or_default();
            actions.extend(write(callee, [vec![".".into(), method.into()], values(&arguments())].concat()));
        } else if let ("Object.assign" | "setattr", [target, rest @ ..]) = (spelled, &arguments()[..]) {
            actions.extend(write(*target, values(rest)));
        } else if pattern!(r"\b(jest|vi)\.(mock|doMock|setMock|unstable_mockModule)$|\bmock\.module$").is_match(spelled)
        {
            actions.extend(strings(&values(&arguments())).take(1).map(Action::MockModule));
        } else if pattern!(r"\b(patch\.dict|setitem)$").is_match(spelled)
            && text_of(call, self.source).contains("sys.modules")
        {
            actions.extend(strings(&values(&arguments())).map(Action::MockModule));
        }
        actions.into_iter().for_each(|action| self.step(action, call, scope));
    }

    /// `call` is one like `patch("a.b")` or `spyOn(a, "b")`, or a decorator that makes one.
    pub(super) fn record_mock(&mut self, call: Node<'_>, scope: &Scope) {
        let words = self.meaning(call, scope);
        let arguments = last_group(&words).map(|(_, arguments)| split(arguments, &[","])).unwrap_or_default();
        let action = match arguments[..] {
            [[path], ..] if path.starts_with('"') => Some(Action::MockPath(path.trim_matches('"').to_owned())),
            [owner, name, ..] => mocked(name).pop().map(|name| Action::Mock { owner: owner.to_vec(), name }),
            _ => None,
        };
        action.into_iter().for_each(|action| self.step(action, call, scope));
    }
}
