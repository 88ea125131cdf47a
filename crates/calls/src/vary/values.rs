//! Varies a value, and the calls that made an object.

use super::varier::Varier;
use crate::function::{Function, Passing, Role};
use crate::types::{Shape, Type, UNKNOWN};
use crate::value::{Call, Made, Value};

const MAX_ITEMS: usize = 40;
pub(super) const MAX_STEPS: usize = 12;

/// Makes the value one object wherever it is copied to.
pub(super) fn shared(value: &mut Value) -> Value {
    if value.is_mutable() && !matches!(value, Value::Shared(_)) {
        *value = Value::Shared(value.clone().into());
    }
    value.clone()
}

impl Varier<'_> {
    pub fn value(&mut self, value: &mut Value, declared: &Type) {
        let of = declared.narrowed(value);
        let is_choice =
            matches!(declared.shape, Shape::OneOf(_)) && (matches!(of.shape, Shape::Exactly(_)) || self.chance(15));
        let new = if is_choice || self.chance(4) { self.generate(declared, 0) } else { None };
        let new = new.or_else(|| self.chance(6).then(|| self.convert(value))?);
        if let Some(new) = new.or_else(|| self.scalar(value, of)) {
            return *value = new;
        }
        match value {
            Value::Tuple(items) if !items.is_empty() && (matches!(of.shape, Shape::Tuple(_)) || self.chance(75)) => {
                let place = self.random.usize(..items.len());
                self.value(&mut items[place], of.item(place));
            }
            Value::List(items) | Value::Tuple(items) | Value::Set(items) => self.items(items, of.item(0)),
            Value::Map(entries) => self.entries(entries, of),
            Value::Made(made) => self.made(made),
            Value::Shared(inner) => self.value(inner, of),
            Value::Name(name) => {
                let is_member = |key: &&String| name.name.contains('.') && !key.contains(char::is_lowercase);
                let members: Vec<&String> = self.dictionary.keys.iter().filter(is_member).collect();
                match (
                    self.random.choice(members).filter(|_| self.chance(50)),
                    self.pick(self.pool.objects.get(name.first())),
                ) {
                    (Some(member), _) => name.name = format!("{}.{member}", name.first()),
                    (_, Some(Value::Name(other))) => *name = other,
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn copy(&mut self, value: &mut Value) -> Value {
        if self.catalog.has_entry_markers && self.chance(50) { shared(value) } else { value.clone() }
    }

    fn items(&mut self, items: &mut Vec<Value>, of: &Type) {
        let Some(place) = self.random.choice(0..items.len()) else { return items.extend(self.generate(of, 1)) };
        let gap = self.random.usize(..=items.len());
        match self.random.u8(..16) {
            0 => items.clear(),
            1 => *items = vec![items.swap_remove(place)],
            2 | 3 => _ = items.remove(place),
            4 | 5 => {
                let copy = self.copy(&mut items[place]);
                items.insert(gap, copy);
            }
            6 => items.reverse(),
            7 => self.random.shuffle(items),
            8 => items.extend_from_within(..),
            9 | 10 => {
                let mut new = items[place].clone();
                self.value(&mut new, of);
                items.insert(gap, new);
            }
            _ => self.value(&mut items[place], of),
        }
        items.truncate(MAX_ITEMS.max(gap));
    }

    fn entries(&mut self, entries: &mut Vec<(Value, Value)>, of: &Type) {
        let place = self.random.choice(0..entries.len());
        match (self.random.u8(..12), place) {
            (0, Some(_)) => entries.clear(),
            (1, Some(place)) => _ = entries.remove(place),
            (2, Some(_)) => entries.reverse(),
            (3, Some(place)) => self.value(&mut entries[place].0, of.item(0)),
            (4 | 5, Some(place)) => {
                let mut key = entries[place].0.clone();
                self.value(&mut key, of.item(0));
                let copy = self.copy(&mut entries[place].1);
                entries.push((key, copy));
            }
            (6..=9, Some(place)) => self.value(&mut entries[place].1, of.item(1)),
            _ => entries.extend(self.entry(of)),
        }
        let mut keys = std::collections::BTreeSet::new();
        entries.retain(|(key, _)| keys.insert(key.clone()));
    }

    /// A key that the code may look for, with a value that such a key had.
    fn entry(&mut self, of: &Type) -> Option<(Value, Value)> {
        if let Some(Value::Map(mut entries)) = self.generate(of, 1) {
            return entries.pop();
        }
        let known: Vec<&String> =
            self.dictionary.keys.iter().filter(|key| self.pool.by_name.contains_key(*key)).collect();
        let key = match self.random.u8(..4) {
            0 => self.dictionary.word(self.random),
            1 => self.pick(Some(&self.dictionary.keys)),
            _ => self.random.choice(known).cloned(),
        }?;
        let value = self.pick(self.pool.by_name.get(&key)).unwrap_or(Value::Bool(self.random.bool()));
        Some((Value::Text(key), value))
    }

    /// The name of the class whose methods an object has.
    pub fn class_of(&self, made: &Made) -> String {
        let owner = made.then.iter().chain([&made.call]).find_map(|call| self.catalog.of_call(call)?.owner.clone());
        owner.unwrap_or_else(|| made.call.name.last().into())
    }

    /// A call of some method of the class.
    pub fn method(&mut self, class: &str) -> Option<Call> {
        let is_own = |function: &&Function| function.has_receiver() && function.owner.as_deref() == Some(class);
        let methods: Vec<&Function> = self.catalog.callable().filter(is_own).collect();
        let seen = self.pick(self.pool.methods.get(class));
        if seen.is_some() && self.chance(60) {
            return seen;
        }
        self.random.choice(methods).and_then(|method| self.generate_call(method, 1)).or(seen)
    }

    /// A call of some method of the object, often with a name that an earlier call gave it.
    pub fn next_step(&mut self, made: &Made, class: &str) -> Option<Call> {
        let mut step = self.method(class)?;
        let earlier = made.then.iter().filter_map(|earlier| earlier.args.first());
        if let Some(first) = step.args.first_mut().filter(|_| self.chance(50)) {
            self.random
                .choice(earlier.filter(|value| value.is_same_kind(first)).collect::<Vec<_>>())
                .inspect(|known| first.clone_from(known));
        }
        Some(step)
    }

    fn made(&mut self, made: &mut Made) {
        match (self.random.u8(..8), self.random.choice(0..made.then.len())) {
            (0, Some(place)) => _ = made.then.remove(place),
            (1, Some(place)) if made.then.len() < MAX_STEPS => made.then.push(made.then[place].clone()),
            (2..=4, Some(place)) => self.call(&mut made.then[place]),
            (5, _)
                if made.then.len() < MAX_STEPS
                    && let Some(step) = self.next_step(made, &self.class_of(made)) =>
            {
                made.then.push(step)
            }
            _ => self.call(&mut made.call),
        }
    }

    /// Varies one argument, or adds or leaves out an optional one.
    pub fn call(&mut self, call: &mut Call) {
        let (function, count) = (self.catalog.of_call(call), call.values().count());
        if let Some(function) = function.filter(|function| function.role != Role::Getter)
            && (count == 0 || self.chance(18))
            && self.toggle_optional(function, call).is_some()
        {
            return;
        }
        let Some(place) = self.random.choice(0..count) else { return };
        let parameter = function.and_then(|function| function.parameter(call, place));
        let seen = function
            .zip(parameter)
            .and_then(|(function, parameter)| self.pool.arguments.get(&(function.id, parameter.name.clone())));
        let Some(value) = call.values_mut().nth(place) else { return };
        let is_fixed = matches!(value, Value::Null | Value::Undefined | Value::Code(_));
        match self.pick(seen).filter(|_| is_fixed || self.chance(12)) {
            Some(seen) => *value = seen,
            None => self.value(value, parameter.map_or(&UNKNOWN, |parameter| &parameter.of)),
        }
    }

    fn toggle_optional(&mut self, function: &Function, call: &mut Call) -> Option<()> {
        let is_open = |place: &usize| {
            function.parameters[*place].is_optional
                || (self.catalog.has_entry_markers
                    && *place == call.args.len()
                    && function.parameters[*place].passing == Passing::Position)
        };
        let place = self.random.choice((0..function.parameters.len()).filter(is_open).collect::<Vec<_>>())?;
        let parameter = &function.parameters[place];
        let given = call.keywords.iter().position(|(name, _)| *name == parameter.name);
        match (given, parameter.passing) {
            (Some(given), _) => _ = call.keywords.remove(given),
            (_, Passing::RestKeywords) => {
                let (Value::Text(key), value) = self.entry(&UNKNOWN)? else { return None };
                let is_free = function.parameters.iter().all(|one| one.name != key)
                    && call.keywords.iter().all(|(name, _)| *name != key);
                let is_name = key.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_');
                call.keywords.push((is_free && is_name).then_some((key, value))?);
            }
            (_, Passing::Rest) if call.args.len() == place || (call.args.len() > place && self.chance(60)) => {
                call.args.push(self.argument(function, parameter, 1)?)
            }
            (_, Passing::Position | Passing::PositionOrKeyword | Passing::Rest) if place < call.args.len() => {
                call.args.truncate(place.max(call.args.len() - 1))
            }
            (_, Passing::Keyword | Passing::PositionOrKeyword) => {
                call.keywords.push((parameter.name.clone(), self.argument(function, parameter, 1)?))
            }
            _ => {
                let next = function.parameters.get(call.args.len())?;
                call.args.push(self.argument(function, next, 1)?);
            }
        }
        Some(())
    }
}
