//! The inputs that a search starts from: the tests' calls, examples in documentation, and values of the declared types.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::catalog::Catalog;
use crate::function::{Function, Passing, Role};
use crate::literal;
use crate::value::{Call, Input, Name, Value};

/// The module that a recorder gives a class of which it knows only the name.
const UNKNOWN_MODULE: &str = "?";

/// A call that a test made. A call of a constructor has its class's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct RecordedCall {
    #[serde(default)]
    pub receiver: Option<Value>,
    pub call: Call,
}

#[derive(Default)]
pub(crate) struct Seeds {
    /// By function, smallest first.
    pub inputs: BTreeMap<u32, Vec<Input>>,
    /// The functions with a recorded call whose arguments cannot be rebuilt.
    pub unrebuildable: BTreeSet<u32>,
}

impl Seeds {
    pub fn of(catalog: &Catalog, recorded: &[RecordedCall]) -> Self {
        let (mut all, mut unrebuildable) = (BTreeSet::new(), BTreeSet::new());
        for RecordedCall { receiver, call } in recorded {
            let Some(function) = catalog.of_call(call) else { continue };
            let mut input = Input::of(receiver.clone().filter(|_| function.has_receiver()), call.clone());
            input.receiver.iter_mut().for_each(|receiver| resolve(catalog, receiver));
            let is_located = resolve_call(catalog, &mut input.call);
            if !input.values().all(Value::is_rebuildable) || input.receiver.is_some() != function.has_receiver() {
                unrebuildable.insert(function.id);
            } else if is_located {
                all.insert(input);
            }
        }
        for function in catalog.callable().filter(|function| !function.has_receiver()) {
            all.extend(examples(catalog, function).into_iter().map(|call| Input::of(None, call)));
        }
        let mut inputs: BTreeMap<u32, Vec<Input>> = BTreeMap::new();
        all.into_iter()
            .for_each(|input| inputs.entry(input.call.function.unwrap_or_default()).or_default().push(input));
        inputs.values_mut().for_each(|own| own.sort_by_cached_key(Input::size));
        Self { inputs, unrebuildable }
    }
}

/// The calls with literal arguments in the function's documentation, and in tests whose calls are not recorded.
pub(crate) fn examples(catalog: &Catalog, function: &Function) -> Vec<Call> {
    let own = function.call();
    let texts = [&function.documentation, &catalog.hints.test_code];
    let required = function.parameters.iter().filter(|parameter| !parameter.is_optional).count();
    let found = texts.into_iter().flat_map(|text| literal::calls_of(own.name.last(), text));
    let found = found.filter(|call| {
        call.values().count() >= required
            && (call.args.is_empty() || function.parameter(call, call.args.len() - 1).is_some())
    });
    found.map(|Call { args, keywords, .. }| Call { args, keywords, ..own.clone() }).collect()
}

fn class_named(catalog: &Catalog, name: &str) -> Option<Name> {
    let mut located =
        catalog.functions.values().filter_map(|function| Some((function, &function.location.as_ref()?.name)));
    let (function, found) =
        located.find(|(function, _)| function.owner.as_deref() == Some(name) && function.role != Role::Function)?;
    let class = if function.role == Role::Constructor { &found.name } else { found.name.rsplit_once('.')?.0 };
    Some(Name { module: found.module.clone(), name: class.into() })
}

/// Gives a recorded call its public name, and leaves out the arguments that were left out or cannot be rebuilt.
fn resolve_call(catalog: &Catalog, call: &mut Call) -> bool {
    call.values_mut().for_each(|value| resolve(catalog, value));
    let is_implied = |function: &&Function| {
        function.role == Role::Constructor
            && !function.has_entry_marker
            && function.owner.as_deref() == Some(call.name.last())
    };
    call.function = call.function.or_else(|| Some(catalog.callable().find(is_implied)?.id));
    let function = catalog.of_call(call);
    function.inspect(|function| tidy(function, call));
    if call.name.module == UNKNOWN_MODULE {
        // The recorder lists the class, and then those that it derives from.
        let found = call.name.name.split(' ').find_map(|name| class_named(catalog, name));
        return found.map(|name| call.name = name).is_some();
    }
    let is_own =
        |function: &&Function| call.name.name.is_empty() || function.owner.as_deref() == Some(call.name.last());
    match function.filter(is_own).filter(|function| function.is_callable()) {
        Some(function) => call.name = function.call().name,
        None => return !call.name.name.is_empty(),
    }
    true
}

fn resolve(catalog: &Catalog, value: &mut Value) {
    let Value::Made(made) = value else {
        return value.children_mut().into_iter().for_each(|child| resolve(catalog, child));
    };
    made.then.retain_mut(|step| resolve_call(catalog, step) && step.values().all(Value::is_rebuildable));
    if !resolve_call(catalog, &mut made.call) {
        *value = Value::Opaque(made.call.name.name.clone());
    }
}

fn tidy(function: &Function, call: &mut Call) {
    let is_spare = |call: &Call, place: usize, value: &Value| {
        let is_default = |default: &Option<Value>| default.as_ref() == Some(value) || !value.is_rebuildable();
        *value == Value::Undefined
            || function.parameter(call, place).is_some_and(|one| one.is_optional && is_default(&one.default))
    };
    let spare: Vec<bool> = call.values().enumerate().map(|(place, value)| is_spare(call, place, value)).collect();
    let mut of_keywords = spare[call.args.len()..].iter();
    call.keywords.retain(|_| of_keywords.next() == Some(&false));
    call.args.truncate(spare[..call.args.len()].iter().rposition(|is_spare| !is_spare).map_or(0, |last| last + 1));
    // The name of a required parameter is seldom used, so renaming it is no difference.
    while let Some(next) = function
        .parameters
        .get(call.args.len())
        .filter(|one| one.passing == Passing::PositionOrKeyword && !one.is_optional)
        && let Some(place) = call.keywords.iter().position(|(name, _)| *name == next.name)
    {
        call.args.push(call.keywords.remove(place).1);
    }
}
