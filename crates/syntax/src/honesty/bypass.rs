//! Finds tests that keep their assertions while their earlier steps no longer exercise the product, as when
//! `result = total(xs)` becomes `result = sum(xs)`.

use std::collections::BTreeSet;

use super::assertion::Assertion;
use super::definitions::{Definitions, Surroundings};
use super::product::Product;
use super::unit::{Action, Step, Unit};
use crate::tokens::{Tokens, first_group, is_name, last_group};
use crate::{languages, pattern};

/// What a test had, and what it has in its place.
pub(super) struct Bypass {
    pub was: String,
    pub now: Option<String>,
}

pub(super) struct Sides<'a> {
    pub old: Definitions<'a>,
    pub new: Definitions<'a>,
    pub product: Product<'a>,
}

/// One test, on one side.
#[derive(Clone, Copy)]
struct Test<'s, 'a> {
    unit: &'a Unit,
    definitions: &'s Definitions<'a>,
    product: &'s Product<'a>,
}

impl<'a> Sides<'a> {
    pub fn bypasses(&self, old: &'a Unit, successors: &[&'a Unit]) -> Vec<Bypass> {
        let old = Test { unit: old, definitions: &self.old, product: &self.product };
        let successors: Vec<Test> =
            successors.iter().map(|unit| Test { unit, definitions: &self.new, ..old }).collect();
        let before = self.old.surroundings(old.unit);
        let after: Vec<Surroundings> =
            successors.iter().map(|successor| self.new.surroundings(successor.unit)).collect();
        let mut found = Vec::new();
        for was in &old.unit.assertions {
            let mut faults = successors.iter().zip(&after).flat_map(|(successor, around)| {
                let keeping = successor.unit.assertions.iter().filter(|is| is.keeps(was) || is.covers(was));
                keeping.map(|is| {
                    let steps = &successor.unit.steps[..is.steps_before];
                    new_stand_in(old, &before, *successor, around, steps)
                        .or_else(|| weaker_value(old, was, *successor, is))
                })
            });
            // Several assertions can look alike, so one sound match is enough.
            if let Some(Some(fault)) = faults.next().filter(|_| faults.all(|other| other.is_some())) {
                found.push(Bypass { was: was.describe(), now: Some(format!("the same, {fault}")) });
            }
        }
        if old.unit.assertions.is_empty() {
            let mut pairs = successors.iter().zip(&after);
            let fault = pairs
                .find_map(|(successor, around)| new_stand_in(old, &before, *successor, around, &successor.unit.steps));
            found.extend(fault.map(|fault| Bypass {
                was: "its calls of the product".into(),
                now: Some(format!("the same, {fault}")),
            }));
        }
        // A step may go through another function of the product instead.
        let dropped = old.calls_beyond(&before, &after);
        let adds_calls = |(successor, around): (&Test, &Surroundings)| {
            !successor.calls_beyond(around, std::slice::from_ref(&before)).is_empty()
        };
        if !dropped.is_empty() && !successors.iter().zip(&after).any(adds_calls) {
            found.extend(dropped.into_iter().map(|name| Bypass { was: format!("a call of {name}"), now: None }));
        }
        found
    }
}

/// A part of the product that is mocked or imported from elsewhere, and that was not before.
fn new_stand_in(old: Test, before: &Surroundings, new: Test, after: &Surroundings, steps: &[Step]) -> Option<String> {
    let mocked = |step: &Step| match &step.action {
        Action::Mock { name, .. } | Action::MockModule(name) => Some(name.clone()),
        Action::MockPath(path) => path.rsplit('.').next().map(str::to_owned),
        _ => None,
    };
    let last_part = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
    let old_steps = old.unit.steps.iter().chain(before.helpers.iter().chain(&before.implicit).copied());
    let known: BTreeSet<String> = old_steps.filter_map(mocked).map(|name| last_part(&name)).collect();
    let mut new_steps = steps.iter().chain(after.helpers.iter().chain(&after.implicit).copied());
    let mock = new_steps.find_map(|step| {
        mocked(step).filter(|name| !known.contains(&last_part(name)) && new.mocks_product(&step.action))
    });
    let redirected = || {
        let (was, is) = (old.definitions.imports(old.unit)?, new.definitions.imports(new.unit)?);
        let found = is.bound.iter().find(|(name, (from, members))| {
            was.bound.get(*name).is_some_and(|(old_from, _)| {
                old_from != from
                    && members.iter().chain([*name]).any(|used| after.names.contains(used.as_str()))
                    && old.product.has_module(&old.unit.name.path, old_from)
                    && !new.product.has_module(&new.unit.name.path, from)
            })
        });
        found.map(|(name, _)| name.clone())
    };
    let name = mock.or_else(redirected)?;
    Some(format!("with a stand-in for {name}"))
}

/// How the value that `is` checks has less of the product in it than the one that `was` checked.
fn weaker_value(old: Test, was: &Assertion, new: Test, is: &Assertion) -> Option<String> {
    let (before, after) = (old.operands(was), new.operands(is));
    if before != after {
        let cells = new.expand(&is.instances(), is.steps_before);
        let remaining: BTreeSet<&String> = after.iter().flatten().chain(&cells).collect();
        let used: Vec<String> = before.iter().flat_map(|value| old.uses(value)).collect();
        let uses: Vec<String> = after.iter().flat_map(|value| new.uses(value)).collect();
        // An object of the product may be made by another of its constructors.
        let is_replaced = |name: &String| match name.as_str() {
            "new" => !uses.is_empty(),
            _ => old.is_constructor(name) && uses.iter().any(|other| !used.contains(other)),
        };
        if let Some(name) = used.iter().find(|name| !remaining.contains(name) && !is_replaced(name)) {
            return Some(format!("about a value that no longer comes from {name}"));
        }
        let known: BTreeSet<String> = before.iter().flat_map(|value| old.operations(value)).collect();
        let of_product = after.iter().filter(|value| is.restates(was) && !new.uses(value).is_empty());
        if let Some(added) = of_product.flat_map(|value| new.operations(value)).find(|one| !known.contains(one)) {
            return Some(format!("about a value that the test alters with `{added}`"));
        }
    }
    let overwritten = new.overwrites(is);
    let variable = overwritten.last().filter(|_| overwritten.len() > old.overwrites(was).len())?;
    Some(format!("after the test overwrites {variable}"))
}

impl<'a> Test<'_, 'a> {
    fn defines(&self, name: &str, as_member: bool) -> bool {
        self.product.defines(&self.unit.name.path, name, as_member)
    }

    /// `None` if the name is not imported.
    fn is_imported_from_product(&self, name: &str) -> Option<bool> {
        let origins = self.definitions.imports(self.unit)?.origins.get(name)?;
        Some(origins.iter().any(|from| self.product.has_module(&self.unit.name.path, from)))
    }

    fn is_constructor(&self, name: &str) -> bool {
        let prefix = languages::conventions(&self.unit.name.path).constructor_prefix;
        prefix.map_or(name.starts_with(char::is_uppercase), |prefix| name.starts_with(prefix))
    }

    fn is_product(&self, name: &str) -> bool {
        self.is_imported_from_product(name).unwrap_or_else(|| self.defines(name, false))
    }

    fn expand(&self, tokens: &[String], steps_before: usize) -> Tokens {
        self.definitions.expand(self.unit, &self.unit.steps[..steps_before], tokens)
    }

    fn operands(&self, assertion: &Assertion) -> Vec<Tokens> {
        assertion.operands().iter().map(|operand| self.expand(operand, assertion.steps_before)).collect()
    }

    /// Whether the token at `place` is a function, a type or a method of the product.
    fn is_use(&self, tokens: &[String], place: usize) -> bool {
        let (name, next) = (&tokens[place], tokens.get(place + 1).map_or("", String::as_str));
        match &tokens[..place] {
            _ if !is_name(name) || next == "=" || next == ":" => false,
            [receiver @ .., dot] if dot == "." => {
                next == "(" && self.defines(name, true) && self.is_product_value(receiver)
            }
            [.., owner, path] if path == "::" && !owner.starts_with(char::is_lowercase) => {
                self.defines(name, true) && self.is_product(owner)
            }
            _ if ["(", "::", "{", "."].contains(&next) => self.is_product(name),
            // A function can be passed on without being called.
            _ => name.starts_with(char::is_lowercase) && self.is_imported_from_product(name) == Some(true),
        }
    }

    /// Whether the chain of calls and members with which the tokens end starts at a name of the product.
    fn is_product_value(&self, mut tokens: &[String]) -> bool {
        loop {
            tokens = match (tokens, last_group(tokens)) {
                (_, Some((before, inner))) if !before.last().is_some_and(|last| is_name(last) || last == ")") => inner,
                (_, Some((before, _))) => before,
                ([before @ .., last], _) if last == "?" || last == "!" => before,
                ([before @ .., dot, _], _) if dot == "." => before,
                ([.., owner, path, _], _) if path == "::" && !owner.starts_with(char::is_lowercase) => {
                    return self.is_product(owner);
                }
                _ => return tokens.last().is_some_and(|name| is_name(name) && self.is_product(name)),
            }
        }
    }

    fn uses(&self, tokens: &[String]) -> Vec<String> {
        (0..tokens.len()).filter(|place| self.is_use(tokens, *place)).map(|place| tokens[place].clone()).collect()
    }

    /// The tokens that act on the product's results. The arguments of its functions and of methods are inputs, which a
    /// test may build as it likes.
    fn outside_of_inputs(&self, tokens: &[String]) -> Tokens {
        let (mut outside, mut place) = (Tokens::new(), 0);
        while let Some(token) = tokens.get(place) {
            let (is_use, mut rest) = (self.is_use(tokens, place), &tokens[place + 1..]);
            let takes_inputs = is_use || (place > 0 && tokens[place - 1] == ".");
            let is_path = rest.first().is_some_and(|next| next == "::");
            outside.extend((!is_use && !is_path).then(|| token.clone()));
            // The product may return a function, which is called in turn.
            while let Some((_, following)) = first_group(rest).filter(|_| takes_inputs && rest[0] != "[") {
                rest = following;
            }
            place = tokens.len() - rest.len();
        }
        outside
    }

    /// The same, less what passes a value on unchanged.
    fn operations(&self, tokens: &[String]) -> Tokens {
        let neutral = pattern!(
            r"^([()\[\]{}.,&?!]|::|<\d+>|await|new|mut|unwrap|expect|clone|default|to_owned|as_ref|list|tuple|lambda|:)$"
        );
        // A call that gets nothing of the product's, such as one that builds the expected value, has only inputs too.
        let (mut relevant, mut rest) = (Tokens::new(), tokens);
        while let [token, after @ ..] = rest {
            relevant.push(token.clone());
            rest = match first_group(after).filter(|_| is_name(token) && after[0] == "(") {
                Some((inner, following)) if self.uses(inner).is_empty() => {
                    relevant.extend(["(", ")"].map(String::from));
                    following
                }
                _ => after,
            };
        }
        let mut operations = self.outside_of_inputs(&relevant);
        // TypeScript's casts.
        if let Some(cast) = operations
            .iter()
            .position(|token| token == "as")
            .filter(|_| !languages::conventions(&self.unit.name.path).casts_convert)
        {
            operations.drain(cast..operations.len().min(cast + 2));
        }
        operations.retain(|token| !neutral.is_match(token));
        operations
    }

    /// The variables of an assertion that hold something of the product's, once for each step that puts something else
    /// into them.
    fn overwrites(&self, assertion: &Assertion) -> Vec<&'a str> {
        let steps = &self.unit.steps[..assertion.steps_before];
        let mut writes: Vec<(&str, &Tokens)> = Vec::new();
        for step in self.definitions.surroundings(self.unit).implicit.into_iter().chain(steps) {
            match &step.action {
                Action::Bind { name, .. } if step.guards.is_subset(&assertion.guards) => {
                    writes.retain(|(variable, _)| variable != name);
                }
                Action::Bind { name: variable, value, .. } | Action::Write { variable, value } => {
                    writes.push((variable, value));
                }
                _ => {}
            }
        }
        let has_product = |value: &[String]| !self.uses(&self.expand(value, steps.len())).is_empty();
        let holds_product = |variable: &str| {
            let binds_product = |step: &Step| matches!(&step.action, Action::Bind { name, value, .. } if name == variable && has_product(value));
            steps.iter().any(binds_product) || has_product(&[variable.to_owned()])
        };
        let is_checked = |variable: &str| {
            assertion.as_written().is_none_or(|written| {
                written.iter().any(|name| name == variable)
                    && self.outside_of_inputs(&written).iter().any(|name| name == variable)
            })
        };
        let is_product_method =
            |value: &[String]| matches!(value, [dot, name, ..] if dot == "." && self.defines(name, true));
        writes.retain(|(variable, value)| {
            is_checked(variable) && holds_product(variable) && !has_product(value) && !is_product_method(value)
        });
        writes.into_iter().map(|(variable, _)| variable).collect()
    }

    fn mocks_product(&self, action: &Action) -> bool {
        let path = &self.unit.name.path;
        match action {
            Action::Mock { owner, name } => {
                let owner = self.expand(owner, self.unit.steps.len());
                (owner.is_empty() || self.is_product_value(&owner)) && self.defines(name, true)
            }
            // `till.price.requests.get` is a library's function, whatever the product defines.
            Action::MockPath(dotted) => {
                let mut parts = dotted.rsplit('.');
                self.product.has_module(path, dotted)
                    && parts.next().is_some_and(|name| self.defines(name, true))
                    && parts
                        .next()
                        .is_some_and(|owner| self.product.has_file_or_folder(owner) || self.defines(owner, false))
            }
            Action::MockModule(import) => self.product.has_module(path, import),
            _ => false,
        }
    }

    /// The product's functions that this test's steps call, less those that `other_side` names.
    fn calls_beyond(&self, around: &Surroundings, other_side: &[Surroundings]) -> BTreeSet<String> {
        let still_named = |name: &str| other_side.iter().any(|other| other.names.contains(name));
        // A hook also prepares variables that only other tests use.
        let in_hooks = || around.implicit.iter().copied().filter(|step| step.in_hook);
        let variables: BTreeSet<&String> = in_hooks()
            .filter_map(|step| if let Action::Bind { name, .. } = &step.action { Some(name) } else { None })
            .collect();
        let is_for_this_test = |step: &&Step| {
            let mut used = step.names.iter().filter(|name| variables.contains(name)).peekable();
            step.is_statement && (used.peek().is_none() || used.any(|name| self.unit.code.contains(name)))
        };
        let steps =
            self.unit.steps.iter().chain(around.helpers.iter().copied()).chain(in_hooks().filter(is_for_this_test));
        let dropped = |step: &Step| {
            let Action::Call { callee } = &step.action else { return None };
            callee.last().filter(|name| !still_named(name))?;
            let mut call = self.expand(callee, self.unit.steps.len());
            let name = call.last().filter(|name| !still_named(name))?.clone();
            call.push("(".into());
            (name != "new" && self.is_use(&call, call.len() - 2)).then_some(name)
        };
        steps.filter_map(dropped).collect()
    }
}
