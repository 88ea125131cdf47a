//! The inputs that are worth varying for one changed function, grouped by what they reached and how they ended.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;

use crate::outcome::{End, Outcome};
use crate::value::{Input, Value};

const MAX_INPUTS_OF_A_GROUP: usize = 60;
/// A varied input joins a group only while that is this small.
const MAX_VARIED_INPUTS_OF_A_GROUP: usize = 3;
const MAX_GROUPS: usize = 400;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Nearness {
    /// Only its names suggest that it leads to the changed function.
    Possible,
    Entered,
    ReachedChange,
}

struct Group {
    inputs: Vec<Input>,
    merit: i64,
    picks: i64,
}

#[derive(Default)]
pub(super) struct Corpus {
    groups: Vec<Group>,
    places: BTreeMap<u64, usize>,
}

/// A coarse digest of an outcome, so that another kind of result counts as new ground.
fn feature(input: &Input, outcome: &Outcome) -> u64 {
    let mut hasher = DefaultHasher::new();
    (input.call.function, &outcome.markers, std::mem::discriminant(&outcome.end)).hash(&mut hasher);
    match &outcome.end {
        End::Returned(Value::Bool(answer)) => answer.hash(&mut hasher),
        End::Returned(value) => (std::mem::discriminant(value), value.size().ilog2()).hash(&mut hasher),
        End::Raised(exception) => {
            (exception.class(), exception.message.split(' ').next().map(str::len)).hash(&mut hasher)
        }
        _ => {}
    }
    hasher.finish()
}

impl Corpus {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// `distance` is the number of calls between the input's function and the changed one.
    pub fn add(&mut self, input: &Input, outcome: &Outcome, nearness: Nearness, distance: usize, is_seed: bool) {
        // Varying a slow call would use up the time.
        if !outcome.is_complete() || (outcome.micros > 50_000 && !is_seed) {
            return;
        }
        let key = feature(input, outcome);
        if !self.places.contains_key(&key) && self.groups.len() < MAX_GROUPS {
            let handled = match &outcome.end {
                End::Raised(exception) => i64::from(exception.is_deliberate) * 2,
                _ => 3,
            };
            let merit = 3 * nearness as i64 + 2 * handled - distance.min(4) as i64 + i64::from(is_seed);
            self.places.insert(key, self.groups.len());
            self.groups.push(Group { inputs: Vec::new(), merit, picks: 0 });
        }
        let room = if is_seed { MAX_INPUTS_OF_A_GROUP } else { MAX_VARIED_INPUTS_OF_A_GROUP };
        let group = self.places.get(&key).map(|place| &mut self.groups[*place]);
        group.filter(|group| group.inputs.len() < room).into_iter().for_each(|group| group.inputs.push(input.clone()));
    }

    /// The best of three groups, in which one that was often picked counts for less.
    pub fn pick(&mut self, random: &mut Rng) -> Option<&Input> {
        let places: Vec<usize> = (0..3).filter_map(|_| random.choice(0..self.groups.len())).collect();
        let score =
            |group: &Group| group.merit - i64::from((1 + group.picks / (4 + group.inputs.len() as i64)).ilog2());
        let best = places.into_iter().max_by_key(|place| score(&self.groups[*place]))?;
        self.groups[best].picks += 1;
        random.choice(&self.groups[best].inputs)
    }
}
