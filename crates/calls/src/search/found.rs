//! Groups the differences that a search meets, and keeps the best examples of each group.

use std::collections::{BTreeMap, BTreeSet};

use super::results::Candidate;
use crate::catalog::Catalog;
use crate::outcome::{DifferenceKind, Outcome};
use crate::value::{Input, Value};

const MAX_EXAMPLES: usize = 3;
/// With fewer results, a function looks like a table, to which one entry may well be added.
const MIN_RESULTS_OF_A_COMPUTATION: usize = 5;

/// Sorted by how much a person should hear of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Class {
    pub is_minor: bool,
    /// How many changed functions may be the cause.
    pub suspects: usize,
    pub function: u32,
    pub is_covered: bool,
    pub kind: DifferenceKind,
}

pub(super) struct Example {
    pub input: Input,
    pub outcomes: [Outcome; 3],
    pub markers: BTreeSet<u32>,
    pub suspects: BTreeSet<u32>,
    /// Smaller is better: it is internal, the base failed by accident, the distance to the change, the size.
    pub rank: (bool, bool, usize, usize),
}

#[derive(Default)]
pub(super) struct Group {
    pub examples: Vec<Example>,
    pub count: usize,
    /// The literals that all of its inputs have.
    common: Option<BTreeSet<Value>>,
    results: BTreeSet<Option<Value>>,
    /// A test's own input that the base handled.
    recorded: Option<(Input, [Outcome; 3])>,
}

#[derive(Default)]
pub(super) struct Found(pub BTreeMap<Class, Group>);

/// The literals that say something: not 0, 1, a boolean or the empty text.
fn literals<'a>(values: impl Iterator<Item = &'a Value>) -> BTreeSet<Value> {
    let is_telling = |value: &&Value| match value {
        Value::Int(number) => number.unsigned_abs() > 1,
        Value::Float(number) => number.get() != 0.0,
        Value::Text(text) => text.len() > 1,
        _ => false,
    };
    // JavaScript's results hold no integers.
    let plain = |value: &Value| match value {
        Value::Float(number) if number.get().fract() == 0.0 => Value::Int(number.get() as i64),
        other => other.clone(),
    };
    values
        .flat_map(Value::parts)
        .filter(|part| part.children().is_empty())
        .map(plain)
        .filter(|value| is_telling(&value))
        .collect()
}

impl Found {
    pub fn add(&mut self, class: Class, example: Example, is_seed: bool) {
        let (group, own) = (self.0.entry(class).or_default(), literals(example.input.values()));
        group.count += 1;
        group.common = Some(group.common.as_ref().map_or(own.clone(), |common| common & &own));
        if group.results.len() < 2 {
            group.results.insert(example.outcomes[2].result().cloned());
        }
        if is_seed && example.outcomes[0].result().is_some() {
            group.recorded.get_or_insert_with(|| (example.input.clone(), example.outcomes.clone()));
        }
        group.examples.insert(group.examples.partition_point(|other| other.rank <= example.rank), example);
        group.examples.truncate(MAX_EXAMPLES);
    }

    /// Whether enough is known to report the function.
    pub fn settles(&self, function: u32) -> bool {
        let is_clear =
            |(class, group): (&Class, &Group)| class.function == function && !class.is_minor && group.count >= 8;
        self.0.iter().any(is_clear)
    }
}

impl Group {
    /// The test's input, if the sides differ only for its literals, and those are in the new code.
    pub fn fitted_input(&self, catalog: &Catalog, base_results: usize) -> Option<&(Input, [Outcome; 3])> {
        let (recorded, added) = (self.recorded.as_ref()?, literals(catalog.hints.added.iter()));
        let (own, common) = (literals(recorded.0.values()), self.common.as_ref()?);
        let answer = literals(recorded.1[2].result().into_iter());
        let is_answer_written = self.results.len() == 1 && !answer.is_empty() && answer.is_subset(&added);
        // A short code, such as a country's, is a case of its own.
        let is_code = |value: &Value| matches!(value, Value::Text(text) if text.len() <= 3 || !text.contains(char::is_lowercase) && !text.contains(char::is_numeric));
        let added: BTreeSet<Value> = added.iter().filter(|value| !is_code(value)).cloned().collect();
        let is_input_written = !own.is_empty() && own.is_subset(common) && !own.is_disjoint(&added);
        let is_tied = is_input_written || (is_answer_written && !common.is_disjoint(&added));
        (is_tied && base_results >= MIN_RESULTS_OF_A_COMPUTATION).then_some(recorded)
    }

    pub fn candidate(&self, class: &Class) -> Candidate {
        Candidate {
            function: class.function,
            suspects: self.examples.first().map(|example| example.suspects.clone()).unwrap_or_default(),
            markers: self.examples.first().map(|example| example.markers.clone()).unwrap_or_default(),
            is_covered: class.is_covered,
            kind: class.kind,
            is_tied_to_literals: false,
            examples: self.examples.iter().map(|example| (example.input.clone(), example.outcomes.clone())).collect(),
        }
    }
}
