//! What a call did, and where two outcomes differ. Values are compared by structure and type.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::value::Value;

/// Numbers that differ by less than this share were only rounded in another order.
const TOLERANCE: f64 = 1e-12;

/// The variable that stands for an exception.
pub const ERROR: &str = "error";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub end: End,
    /// How the result was reached: by `await`, or by draining an iterator with `list()` or `first()`.
    pub through: Vec<String>,
    /// The receiver and the arguments after the call, by their variables. After an exception, [`ERROR`] has its fields.
    pub variables: BTreeMap<String, Value>,
    pub output: String,
    /// How the language prints the result, under the empty name, and each variable.
    pub printed: BTreeMap<String, String>,
    pub markers: BTreeSet<u32>,
    /// Processor time.
    pub micros: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum End {
    Returned(Value),
    Raised(Exception),
    /// It was stopped when it tried to write a file, start a program or use the network.
    Effect(String),
    Hung,
    Crashed,
    /// Arithmetic overflowed, which stops only a build for debugging.
    Overflowed,
    /// The call could not be made: the function is missing, or the input could not be built.
    #[default]
    Unfit,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Exception {
    /// Its class, and then those that it derives from.
    pub classes: Vec<String>,
    pub message: String,
    /// The project's code raised it on purpose.
    pub is_deliberate: bool,
}

impl Exception {
    pub fn class(&self) -> &str {
        self.classes.first().map_or("", String::as_str)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    /// How the call ended, as a whole.
    End,
    Result,
    Variable(String),
    Output,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Index(usize),
    Key(Value),
    Field(String),
}

/// A part of an outcome.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub root: Root,
    pub steps: Vec<Step>,
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DifferenceKind {
    /// The base handled the input, and the change hangs, crashes or raises by accident.
    Crash,
    Behaviour,
    /// Both sides reject the input, in different words.
    Wording,
}

impl Place {
    pub(crate) fn of(root: Root) -> Self {
        Self { root, steps: Vec::new() }
    }

    pub(crate) fn is_private(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Field(name) if name.starts_with('_')))
    }

    pub(crate) fn holds(&self, other: &Self) -> bool {
        self.root == other.root && other.steps.starts_with(&self.steps)
    }
}

fn child<'a>(value: &'a Value, step: &Step) -> Option<&'a Value> {
    match (value, step) {
        (Value::List(items) | Value::Tuple(items), Step::Index(place)) => items.get(*place),
        (Value::Map(entries), Step::Key(key)) => entries.iter().find(|(own, _)| own == key).map(|(_, value)| value),
        (Value::Object(_, fields), Step::Field(name)) => {
            fields.iter().find(|(own, _)| own == name).map(|(_, value)| value)
        }
        _ => None,
    }
}

fn is_close(one: f64, other: f64) -> bool {
    let is_rounded =
        (one.fract() != 0.0 || other.fract() != 0.0) && ((one - other) / one.abs().max(other.abs())).abs() < TOLERANCE;
    one == other || (one.is_nan() && other.is_nan()) || is_rounded
}

fn compare(base: &Value, change: &Value, place: &mut Place, found: &mut Vec<Place>) {
    let steps: Vec<Step> = match (base, change) {
        _ if base == change => return,
        (Value::Float(one), Value::Float(other)) if is_close(one.get(), other.get()) => return,
        (Value::Set(one), Value::Set(other)) if BTreeSet::from_iter(one) == BTreeSet::from_iter(other) => return,
        (Value::List(one), Value::List(other)) | (Value::Tuple(one), Value::Tuple(other))
            if one.len() == other.len() =>
        {
            (0..one.len()).map(Step::Index).collect()
        }
        (Value::Map(one), Value::Map(other)) => {
            let keys: BTreeSet<&Value> = one.iter().chain(other).map(|(key, _)| key).collect();
            // Another order is not reported, but the sides do not quite agree.
            if keys.len() == one.len() && one.iter().zip(other).any(|(one, other)| one.0 != other.0) {
                found.push(Place {
                    root: place.root.clone(),
                    steps: [&place.steps[..], &[Step::Field("_order".into())]].concat(),
                });
            }
            keys.into_iter().cloned().map(Step::Key).collect()
        }
        // A field that only the change has is new code.
        (Value::Object(class, fields), Value::Object(other, _)) if class == other => {
            fields.iter().map(|(name, _)| Step::Field(name.clone())).collect()
        }
        _ => return found.push(place.clone()),
    };
    for step in steps {
        let pair = child(base, &step).zip(child(change, &step));
        place.steps.push(step);
        match pair {
            Some((base, change)) => compare(base, change, place, found),
            None => found.push(place.clone()),
        }
        place.steps.pop();
    }
}

impl Outcome {
    pub fn result(&self) -> Option<&Value> {
        if let End::Returned(value) = &self.end { Some(value) } else { None }
    }

    pub fn at(&self, place: &Place) -> Option<&Value> {
        let root = if let Root::Variable(name) = &place.root { self.variables.get(name) } else { self.result() };
        place.steps.iter().try_fold(root?, child)
    }

    /// Whether the call ran to its end, so that it can be compared.
    pub(crate) fn is_complete(&self) -> bool {
        matches!(self.end, End::Returned(_) | End::Raised(_))
    }

    /// Whether the function took the input as meant for it, and all that it gave could be seen.
    pub(crate) fn is_meaningful(&self) -> bool {
        match &self.end {
            End::Returned(value) => {
                let mut parts = self.variables.values().chain([value]).flat_map(Value::parts);
                !parts.any(|part| matches!(part, Value::Opaque(_)))
            }
            End::Raised(exception) => exception.is_deliberate,
            _ => false,
        }
    }

    /// The places at which the change's outcome differs from this one.
    pub(crate) fn differences(&self, change: &Self) -> Vec<Place> {
        let mut found = Vec::new();
        match (&self.end, &change.end) {
            (End::Returned(one), End::Returned(other)) if self.through == change.through => {
                compare(one, other, &mut Place::of(Root::Result), &mut found);
            }
            (End::Raised(one), End::Raised(other)) if one.class() == other.class() => {
                // What an accident leaves behind is no behaviour that anyone relies on.
                found.extend(self.differences_of_variables(change).into_iter().filter(|_| one.is_deliberate));
                found.extend((one.message != other.message).then(|| Place::of(Root::Result)));
                return found;
            }
            (End::Effect(_), End::Effect(_)) => return found,
            (one, other) if one == other && !self.is_complete() => return found,
            _ => return vec![Place::of(Root::End)],
        }
        found.extend(self.differences_of_variables(change));
        found.extend((self.output != change.output).then(|| Place::of(Root::Output)));
        found
    }

    fn differences_of_variables(&self, change: &Self) -> Vec<Place> {
        let mut found = Vec::new();
        for (name, one, other) in
            self.variables.iter().filter_map(|(name, one)| Some((name, one, change.variables.get(name)?)))
        {
            compare(one, other, &mut Place::of(Root::Variable(name.clone())), &mut found);
        }
        found
    }

    /// What a difference from the change's outcome amounts to. `None` if this outcome gives nothing to compare with.
    pub(crate) fn kind_of_difference(&self, change: &Self) -> Option<DifferenceKind> {
        Some(match (&self.end, &change.end) {
            (End::Unfit | End::Hung | End::Crashed | End::Overflowed, _) | (_, End::Unfit) => return None,
            // The base may have been about to fail, or the change to succeed.
            (End::Effect(_), End::Raised(_) | End::Hung | End::Crashed) | (End::Raised(_), End::Effect(_)) => {
                return None;
            }
            (End::Raised(one), End::Raised(other)) if one.class() == other.class() => {
                let is_seen = |place: &Place| place.root != Root::Result && !place.is_private();
                if self.differences(change).iter().any(is_seen) {
                    DifferenceKind::Behaviour
                } else {
                    DifferenceKind::Wording
                }
            }
            (End::Raised(one), End::Raised(other)) => {
                match one.is_deliberate && !other.classes.iter().any(|class| class == one.class()) {
                    true if other.is_deliberate => DifferenceKind::Behaviour,
                    true => DifferenceKind::Crash,
                    false => DifferenceKind::Wording,
                }
            }
            (End::Raised(one), End::Hung | End::Crashed | End::Overflowed) if !one.is_deliberate => return None,
            (_, End::Hung | End::Crashed) => DifferenceKind::Crash,
            (_, End::Raised(exception)) if !exception.is_deliberate => DifferenceKind::Crash,
            _ => DifferenceKind::Behaviour,
        })
    }
}

/// The places at which the change differs from the base, and the base's runs agree with each other.
pub(crate) fn steady_differences(base: &Outcome, again: &[&Outcome], change: &Outcome) -> Vec<Place> {
    let varying = varying(base, again);
    let is_steady = |place: &Place| !varying.iter().any(|noise| noise.root == Root::End || noise.holds(place));
    base.differences(change).into_iter().filter(is_steady).collect()
}

pub(crate) fn varying(first: &Outcome, again: &[&Outcome]) -> Vec<Place> {
    again.iter().flat_map(|again| first.differences(again)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::literal::parse_debug;

    fn returned(text: &str) -> Outcome {
        Outcome { end: End::Returned(parse_debug(text).unwrap()), ..Outcome::default() }
    }

    fn raised(classes: &[&str], message: &str, is_deliberate: bool) -> Outcome {
        let classes = classes.iter().map(|class| class.to_string()).collect();
        Outcome {
            end: End::Raised(Exception { classes, message: message.into(), is_deliberate }),
            ..Outcome::default()
        }
    }

    #[test]
    fn order_rounding_and_new_fields_are_no_difference_but_types_are() {
        let differ = |one, other| returned(one).differences(&returned(other)).iter().any(|place| !place.is_private());
        assert!(!differ("{1: {2, 3}, 4: 0.30000000000000004}", "{4: 0.3, 1: {3, 2}}"));
        assert!(!differ("Cart { items: 1 }", "Cart { items: 1, coupon: 2 }"));
        assert!(differ("Cart { items: 1, coupon: 2 }", "Cart { items: 1 }"));
        assert!(differ("1", "1.0") && differ("[1]", "(1,)") && differ("0", "Amount(0)") && differ("{}", "{1: 2}"));
    }

    #[test]
    fn only_what_varies_on_the_base_is_discounted() {
        let receipt = |id: u32, cents: u32| returned(&format!("{{id: {id}, cents: {cents}}}"));
        assert_eq!(steady_differences(&receipt(1, 5), &[&receipt(2, 5)], &receipt(3, 5)), []);
        let found = steady_differences(&receipt(1, 5), &[&receipt(2, 5)], &receipt(3, 6));
        assert_eq!(found, [Place { root: Root::Result, steps: vec![Step::Key(Value::text("cents"))] }]);
    }

    #[test]
    fn an_exception_matters_if_callers_could_have_relied_on_it() {
        let (meant, accident) = (raised(&["Invalid"], "no", true), raised(&["KeyError"], "0", false));
        let kind = |base: &Outcome, change: &Outcome| base.kind_of_difference(change).unwrap();
        assert_eq!(kind(&meant, &raised(&["TooLong", "Invalid"], "long", true)), DifferenceKind::Wording);
        assert_eq!(kind(&accident, &meant), DifferenceKind::Wording);
        assert_eq!(kind(&meant, &accident), DifferenceKind::Crash);
        assert_eq!(kind(&returned("1"), &accident), DifferenceKind::Crash);
        assert_eq!(kind(&returned("1"), &meant), DifferenceKind::Behaviour);
    }
}
