//! The changed code that counts as run because both sides gave the same outcomes for it.

use std::collections::BTreeSet;

use crate::facts::calls::{CallFacts, ComparedFunction};

const MIN_INPUTS: usize = 5;

fn is_convincing(function: &&ComparedFunction) -> bool {
    let tally = &function.tally;
    let has_enough = tally.compared >= MIN_INPUTS || (tally.is_exhausted && tally.compared > 0);
    has_enough
        && tally.has_shown_something
        && !tally.has_doubt
        && !function.may_hide_effects
        && !tally.agreed.is_empty()
}

pub(super) fn markers(calls: &CallFacts) -> BTreeSet<u32> {
    let (convincing, others): (Vec<&ComparedFunction>, Vec<_>) = calls.functions.iter().partition(is_convincing);
    let loaded = convincing.iter().flat_map(|function| &function.load_markers);
    // A constant counts only if every function that uses it does.
    let loaded = loaded.filter(|marker| others.iter().all(|other| !other.load_markers.contains(marker)));
    convincing.iter().flat_map(|function| &function.tally.agreed).chain(loaded).copied().collect()
}
