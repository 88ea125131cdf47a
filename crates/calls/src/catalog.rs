//! The functions around a change, and which of them lead to it.

use std::collections::{BTreeMap, BTreeSet};

use crate::function::{Function, Role};
use crate::value::{Call, Value};

/// Values that are worth trying, beyond the constants of a function.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// The literals that only the change has.
    pub added: Vec<Value>,
    /// The literals that only the base has.
    pub removed: Vec<Value>,
    /// The words that one side has more often than the other.
    pub words: BTreeSet<String>,
    /// The code of the tests, in languages whose calls are not recorded.
    pub test_code: String,
    pub test_literals: Vec<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub functions: BTreeMap<u32, Function>,
    pub hints: Hints,
    /// Functions report their entry, and tests' calls are recorded.
    pub has_entry_markers: bool,
    /// The name that the markers call.
    pub collector: String,
    /// The fields of the project's types that outsiders can read, in languages whose workers cannot tell.
    pub public_fields: BTreeSet<String>,
    /// The fields that only the compiler keeps from outsiders.
    pub private_fields: BTreeSet<String>,
}

impl Catalog {
    pub fn of_call(&self, call: &Call) -> Option<&Function> {
        self.functions.get(&call.function?)
    }

    pub fn changed(&self) -> impl Iterator<Item = &Function> {
        self.functions.values().filter(|function| function.is_changed())
    }

    pub fn callable(&self) -> impl Iterator<Item = &Function> {
        self.functions.values().filter(|function| function.is_callable())
    }

    /// The functions that may lead to this one as far as names show, each with the number of calls in between.
    pub fn callers(&self, function: &Function) -> BTreeMap<u32, usize> {
        let (mut found, mut last) = (BTreeMap::from([(function.id, 0)]), vec![function]);
        for distance in 1..8 {
            // Constructors and operators are called without their own names.
            let is_implicit = |one: &&&Function| one.role == Role::Constructor || one.name.starts_with("__");
            let owners = last.iter().filter(is_implicit).filter_map(|one| one.owner.as_ref());
            let names: BTreeSet<&String> = last.iter().map(|one| &one.name).chain(owners).collect();
            let is_caller =
                |one: &&Function| !found.contains_key(&one.id) && names.iter().any(|name| one.mentions.contains(*name));
            last = self.functions.values().filter(is_caller).collect();
            found.extend(last.iter().map(|one| (one.id, distance)));
        }
        found
    }
}
