//! An input on which the sides differ, and what to say and assert about it.

use crate::outcome::{End, Exception, Outcome, Place, Root, steady_differences, varying};
use crate::value::{Input, Value};

/// A larger value is shown by the part that differs.
const MAX_SHOWN_SIZE: usize = 120;

#[derive(Clone, Debug)]
pub struct Witness {
    pub input: Input,
    pub base: Outcome,
    pub change: Outcome,
    /// The part of the outcomes to show.
    pub place: Place,
}

/// What a test says of the witness's place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Assertion<'a> {
    Equals(&'a Value),
    HasType(&'a Value),
    HasLength(usize),
    IsAbsent,
    Raises(&'a Exception),
    Prints(&'a str),
}

fn is_literal(value: &Value) -> bool {
    value.parts().iter().all(|part| match part {
        Value::Float(number) => !number.get().is_nan(),
        part => !matches!(part, Value::Object(..) | Value::Opaque(_)),
    })
}

impl Witness {
    /// `None` unless the base agrees with itself at some public place, and every run of the change differs there.
    pub fn of(input: &Input, base: &[&Outcome], change: &[&Outcome]) -> Option<Self> {
        let ((first, again), (changed, others)) = (base.split_first()?, change.split_first()?);
        first.kind_of_difference(changed)?;
        let always_differs = |place: &Place| {
            others.iter().all(|other| first.differences(other).iter().any(|own| own.holds(place) || place.holds(own)))
        };
        let mut place = steady_differences(first, again, changed)
            .into_iter()
            .find(|place| !place.is_private() && always_differs(place))?;
        let noise = [varying(first, again), varying(changed, others)].concat();
        let is_plain = |place: &Place| {
            let is_small = |value: &Value| is_literal(value) && value.size() <= MAX_SHOWN_SIZE;
            [first, changed].iter().all(|side| side.at(place).is_some_and(is_small))
                && !noise.iter().any(|own| place.holds(own))
        };
        let is_of_types = first.at(&place).zip(changed.at(&place)).is_some_and(|(old, new)| !old.is_same_kind(new));
        let outer = (0..place.steps.len())
            .filter(|_| !is_of_types)
            .find(|length| is_plain(&Place { root: place.root.clone(), steps: place.steps[..*length].into() }));
        place.steps.truncate(outer.unwrap_or(usize::MAX));
        Some(Self { input: input.clone(), base: (*first).clone(), change: (*changed).clone(), place })
    }

    /// The outcome that a test asserts: the change's, unless that does not come to an end.
    pub fn asserted(&self) -> &Outcome {
        if self.change.is_complete() { &self.change } else { &self.base }
    }

    pub fn assertion(&self) -> Assertion<'_> {
        let outcome = self.asserted();
        match (&outcome.end, outcome.at(&self.place), self.base.at(&self.place)) {
            (End::Raised(exception), ..) if !matches!(self.place.root, Root::Variable(_)) => {
                Assertion::Raises(exception)
            }
            _ if self.place.root == Root::Output => Assertion::Prints(&outcome.output),
            (_, None, _) => Assertion::IsAbsent,
            // `==` takes 1, 1.0 and true as equal.
            (_, Some(new @ (Value::Int(_) | Value::Float(_))), Some(old))
                if !old.is_same_kind(new) && as_number(old) == as_number(new) =>
            {
                Assertion::HasType(new)
            }
            (_, Some(value), _) if is_literal(value) => Assertion::Equals(value),
            (_, Some(Value::List(items)), Some(Value::List(_))) => Assertion::HasLength(items.len()),
            (_, Some(value), _) => Assertion::HasType(value),
        }
    }
}

fn as_number(value: &Value) -> Option<f64> {
    match value {
        Value::Int(number) => Some(*number as f64),
        Value::Float(number) => Some(number.get()),
        Value::Bool(answer) => Some(f64::from(u8::from(*answer))),
        _ => None,
    }
}
