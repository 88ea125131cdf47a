//! All that a search knows about one changed function.

use std::collections::{BTreeMap, BTreeSet};

use super::corpus::{Corpus, Nearness};
use super::results::{Gap, Tally};
use crate::catalog::Catalog;
use crate::function::Function;
use crate::outcome::{End, Outcome, Root};
use crate::seeds::Seeds;
use crate::types::Shape;
use crate::value::{Input, Value};
use crate::vary::Dictionary;

pub(super) struct Target<'a> {
    pub function: &'a Function,
    /// The functions that may lead to it, with their distances.
    pub callers: BTreeMap<u32, usize>,
    pub dictionary: Dictionary,
    pub corpus: Corpus,
    pub tally: Tally,
    /// A few of the results that the base gave.
    pub base_results: BTreeSet<Value>,
    /// The furthest that an input got without being compared.
    pub obstacle: Option<Gap>,
    catalog: &'a Catalog,
}

impl<'a> Target<'a> {
    pub fn new(catalog: &'a Catalog, function: &'a Function) -> Self {
        let callers = catalog.callers(function);
        let is_near = |other: &&Function| {
            callers.get(&other.id).is_some_and(|distance| (1..3).contains(distance))
                || function.mentions.contains(&other.name)
        };
        let dictionary = Dictionary::of(catalog, function, catalog.functions.values().filter(is_near));
        let tally = Tally {
            is_exhausted: function.parameters.iter().all(|one| one.of.shape == Shape::Bool) && !function.has_receiver(),
            ..Tally::default()
        };
        Self {
            function,
            callers,
            dictionary,
            corpus: Corpus::default(),
            tally,
            base_results: BTreeSet::new(),
            obstacle: None,
            catalog,
        }
    }

    pub fn distance(&self, input: &Input) -> Option<usize> {
        self.callers.get(&input.call.function?).copied()
    }

    /// The functions that lead to it and that both sides have, nearest first.
    pub fn entries(&self) -> Vec<&'a Function> {
        let mut all: Vec<&Function> =
            self.catalog.callable().filter(|function| self.callers.contains_key(&function.id)).collect();
        all.sort_by_key(|function| self.callers[&function.id]);
        all
    }

    fn is_entered(&self, input: &Input, change: &Outcome) -> bool {
        change.markers.contains(&self.function.id)
            || (!self.function.has_entry_marker && self.distance(input).is_some())
    }

    /// The markers of its changed code that the call ran. Its entry stands for the changed names that it uses.
    pub fn reached(&self, input: &Input, change: &Outcome) -> BTreeSet<u32> {
        let entry = (self.function.uses_changed_name && self.is_entered(input, change)).then_some(self.function.id);
        self.function.markers.keys().copied().filter(|marker| change.markers.contains(marker)).chain(entry).collect()
    }

    pub fn nearness(&self, input: &Input, change: &Outcome) -> Option<Nearness> {
        match () {
            () if !self.reached(input, change).is_empty() => Some(Nearness::ReachedChange),
            () if self.is_entered(input, change) => Some(Nearness::Entered),
            () => self.distance(input).map(|_| Nearness::Possible),
        }
    }

    /// `is_alike` says that the outcomes are equal in every place.
    pub fn count(&mut self, input: &Input, [base, change]: [&Outcome; 2], is_alike: bool) {
        let reached = self.reached(input, change);
        let obstacle = match (&base.end, &change.end) {
            (End::Unfit, _) | (_, End::Unfit) => return,
            (End::Effect(_), _) | (_, End::Effect(_)) if self.nearness(input, change) > Some(Nearness::Possible) => {
                Gap::Effects
            }
            _ if reached.is_empty() && self.distance(input).is_some() => Gap::NotReached,
            _ if reached.is_empty() => return,
            _ => Gap::Rejected,
        };
        self.obstacle = self.obstacle.max(Some(obstacle));
        self.tally.has_doubt |= obstacle == Gap::Effects
            || (!reached.is_empty() && base.differences(change).iter().any(|place| place.root == Root::End));
        if reached.is_empty() || (base.result().is_none() && !base.is_meaningful()) {
            return;
        }
        self.tally.compared += 1;
        self.tally.from_outside +=
            usize::from(self.catalog.of_call(&input.call).is_some_and(|function| !function.is_internal()));
        let has_result = base.result().is_none_or(|result| {
            !matches!(result, Value::Null | Value::Undefined) && *result != Value::Tuple(Vec::new())
        });
        self.tally.has_shown_something |= has_result || !base.variables.is_empty() || !base.output.is_empty();
        self.tally.has_doubt |= !is_alike;
        // What a callback was given is not seen.
        let has_callback =
            input.values().flat_map(Value::parts).any(|part| matches!(part, Value::Code(code) if code.contains('(')));
        if is_alike && change.is_meaningful() && !has_callback {
            self.tally.agreed.extend(reached);
        }
        if self.base_results.len() < 8 {
            self.base_results.extend(base.result().cloned());
        }
    }

    pub fn finish(self, seeds: &Seeds, ran_out_of_time: bool) -> Tally {
        let gap = match self.obstacle {
            _ if self.tally.compared > 0 => return self.tally,
            Some(Gap::NotReached) | None
                if self.function.is_new && self.callers.keys().all(|id| self.catalog.functions[id].is_new) =>
            {
                Gap::New
            }
            None if self.entries().is_empty() => Gap::NoPublicCaller,
            Some(Gap::NotReached) | None if self.callers.keys().any(|id| seeds.unrebuildable.contains(id)) => {
                Gap::Unrebuildable
            }
            Some(Gap::NotReached) | None if ran_out_of_time => Gap::Budget,
            obstacle => obstacle.unwrap_or(Gap::NoInputs),
        };
        Tally { gap: Some(gap), ..self.tally }
    }
}
