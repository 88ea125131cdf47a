//! What the names in a test stand for, where helpers, fixtures and hooks define them.

use std::collections::{BTreeMap, BTreeSet};

use super::assertion::spelled_out;
use super::imports::Imports;
use super::unit::{Action, Step, Unit};
use crate::conventions::ImportStyle;
use crate::path::split;
use crate::tokens::{Tokens, first_group, split as split_tokens};
use crate::{languages, pattern};

/// Limits on expanding definitions that use other definitions, which can grow exponentially.
const MAX_DEPTH: usize = 5;
const MAX_TOKENS: usize = 20_000;

/// Whether a file is loaded before the tests beside and below it.
pub(super) fn is_prelude(path: &str) -> bool {
    pattern!(r"(^|/)(conftest\.py|__init__\.py|[\w.]*[sS]etup[\w.]*)$").is_match(path)
}

/// The word by which other files import this one.
pub(super) fn module_name(path: &str) -> &str {
    let (folder, name) = split(path);
    let stem = name.split('.').next().unwrap_or(name);
    if ["mod", "index", "__init__"].contains(&stem) { split(folder).1 } else { stem }
}

struct Definition<'a> {
    unit: &'a Unit,
    within: &'a [String],
    /// `None` for a function, which is the unit.
    value: Option<&'a Tokens>,
}

/// The harness of one side.
pub(super) struct Definitions<'a> {
    by_name: BTreeMap<&'a str, Vec<Definition<'a>>>,
    /// Each file's own code, and the functions that run before tests without being called.
    implicit: Vec<&'a Unit>,
    imports: BTreeMap<&'a str, &'a Imports>,
}

/// What runs for a test beside its own code.
pub(super) struct Surroundings<'a> {
    /// The names in its code, and in all the code that it reaches.
    pub names: BTreeSet<&'a str>,
    /// The steps of the helpers and fixtures that it names.
    pub helpers: Vec<&'a Step>,
    /// The steps of the hooks and the top-level code that apply to it.
    pub implicit: Vec<&'a Step>,
}

impl<'a> Definitions<'a> {
    pub fn of(units: impl IntoIterator<Item = &'a Unit>) -> Self {
        let mut all = Self { by_name: BTreeMap::new(), implicit: Vec::new(), imports: BTreeMap::new() };
        for unit in units.into_iter().filter(|unit| !unit.is_test) {
            let function = unit.name.names.split_last();
            if let Some((name, within)) = function {
                all.by_name.entry(name).or_default().push(Definition { unit, within, value: None });
            }
            all.imports.extend(unit.imports.as_ref().map(|imports| (unit.name.path.as_str(), imports)));
            all.implicit.extend((function.is_none() || unit.is_hook).then_some(unit));
            for step in &unit.steps {
                if let Action::Bind { name, value, is_field } = &step.action
                    && (function.is_none() || unit.is_hook || *is_field)
                {
                    let within = function.map_or(&step.within[..], |(_, within)| within);
                    all.by_name.entry(name).or_default().push(Definition { unit, within, value: Some(value) });
                }
            }
        }
        all
    }

    pub fn imports(&self, test: &Unit) -> Option<&'a Imports> {
        self.imports.get(test.name.path.as_str()).copied()
    }

    fn is_visible(&self, test: &Unit, path: &str) -> bool {
        let is_imported = |imports: &Imports| imports.modules.contains(module_name(path));
        path == test.name.path
            || (is_prelude(path) && test.name.path.starts_with(split(path).0))
            || (languages::conventions(path).imports == ImportStyle::PackagePaths
                && split(path).0 == split(&test.name.path).0)
            || self.imports(test).is_some_and(is_imported)
    }

    /// The innermost definition, and of several there the last.
    fn find(&self, test: &Unit, name: &str) -> Option<&Definition<'a>> {
        let visible = self.by_name.get(name)?.iter().filter(|one| self.is_visible(test, &one.unit.name.path));
        // An import of the name from elsewhere hides another file's definition.
        let origins = self.imports(test).and_then(|imports| imports.origins.get(name));
        let is_hidden = |path: &str| {
            path != test.name.path
                && origins.is_some_and(|all| !all.iter().any(|from| from.contains(module_name(path))))
        };
        let is_in_scope = |one: &&Definition| {
            test.name.names.starts_with(one.within)
                || (languages::conventions(&test.name.path).inherits_helpers
                    && origins.is_none()
                    && one.within.last().is_some_and(|class| class.starts_with(char::is_uppercase)))
        };
        visible.filter(is_in_scope).filter(|one| !is_hidden(&one.unit.name.path)).max_by_key(|one| {
            let encloses = test.name.names.starts_with(one.within);
            (one.unit.name.path == test.name.path, encloses, one.within.len(), one.unit.name.path.len())
        })
    }

    /// The tokens with each helper replaced by what it returns, and each variable by its value. `steps` are those that
    /// the test has taken so far.
    pub fn expand(&self, test: &Unit, steps: &[Step], tokens: &[String]) -> Tokens {
        let mut expanded = Tokens::new();
        self.expand_into(&mut expanded, test, steps, tokens, &mut Vec::new());
        expanded
    }

    fn expand_into(&self, out: &mut Tokens, test: &Unit, steps: &[Step], tokens: &[String], open: &mut Vec<String>) {
        let imports = self.imports(test);
        let mut rest = tokens;
        while let [name, after @ ..] = rest {
            rest = after;
            let next = after.first().map_or("", String::as_str);
            let is_member = out.last().is_some_and(|last| last == ".");
            let is_qualifier = ["this", "cls"].contains(&name.as_str())
                || imports.is_some_and(|imports| imports.own.contains(name) && imports.modules.contains(name));
            if is_qualifier && next == "." && !is_member {
                rest = &after[1..];
                continue;
            }
            if is_member || next == "=" || open.contains(name) || open.len() >= MAX_DEPTH || out.len() > MAX_TOKENS {
                out.push(name.clone());
                continue;
            }
            let local = steps.iter().rev().find_map(|step| match &step.action {
                Action::Bind { name: bound, value, .. } if bound == name => Some(value),
                _ => None,
            });
            let value = match (local, self.find(test, name)) {
                (Some(value), _) | (None, Some(&Definition { value: Some(value), .. })) => value.clone(),
                (None, Some(Definition { unit, .. })) => {
                    let (arguments, following) = first_group(after).filter(|_| next == "(").unwrap_or((&[], after));
                    rest = following;
                    let arguments = split_tokens(arguments, &[","]).into_iter().map(<[String]>::to_vec);
                    spelled_out(&unit.returns, &unit.parameters.iter().cloned().zip(arguments).collect())
                }
                (None, None) => {
                    out.push(imports.and_then(|imports| imports.aliases.get(name)).unwrap_or(name).clone());
                    continue;
                }
            };
            open.push(name.clone());
            self.expand_into(out, test, steps, &value, open);
            open.pop();
        }
    }

    pub fn surroundings(&self, test: &'a Unit) -> Surroundings<'a> {
        let mut found = Surroundings { names: BTreeSet::new(), helpers: Vec::new(), implicit: Vec::new() };
        // A call inside an interpolated string is no token of the code.
        let mut pending: Vec<&'a String> = test.code.iter().chain(&test.calls).collect();
        for unit in self.implicit.iter().filter(|unit| self.is_visible(test, &unit.name.path)) {
            let applies = |step: &&Step| {
                let within = unit.name.names.split_last().map_or(&step.within[..], |(_, within)| within);
                test.name.names.starts_with(within)
            };
            found.implicit.extend(unit.steps.iter().filter(applies));
            // A class may inherit the hooks of another.
            pending.extend(unit.code.iter().chain(unit.calls.iter().filter(|_| unit.is_hook)));
            pending.extend(unit.steps.iter().filter(|step| unit.is_hook || applies(step)).flat_map(|step| &step.names));
        }
        while let Some(token) = pending.pop() {
            // `usefixtures` names a fixture in a string.
            let name = token.trim_matches('"');
            if !found.names.insert(name) {
                continue;
            }
            pending.extend(self.imports(test).and_then(|imports| imports.aliases.get(name)));
            match self.find(test, name) {
                Some(&Definition { value: Some(value), .. }) => pending.extend(value),
                Some(&Definition { unit, .. }) if !unit.is_hook => {
                    pending.extend(unit.code.iter().chain(&unit.calls));
                    found.helpers.extend(&unit.steps);
                }
                _ => {}
            }
        }
        found
    }
}
