//! Makes values and calls from declared types and defaults.

use super::varier::Varier;
use super::{numbers, texts};
use crate::function::{Function, Parameter, Passing};
use crate::types::{Shape, Type};
use crate::value::{Call, Input, Made, Value};

const MAX_DEPTH: usize = 4;

impl Varier<'_> {
    /// `None` if the type says too little.
    pub fn generate(&mut self, of: &Type, depth: usize) -> Option<Value> {
        let length = if depth < MAX_DEPTH { self.random.usize(..4) } else { return None };
        let mut items =
            |item: &Type| (0..length.max(1)).map(|_| self.generate(item, depth + 1)).collect::<Option<Vec<_>>>();
        let cut = |items: Vec<Value>| items.into_iter().take(length).collect();
        Some(match &of.shape {
            Shape::List(item) => Value::List(cut(items(item)?)),
            Shape::Set(item) => Value::Set(cut(items(item)?)),
            Shape::Map(entry) => {
                Value::Map(items(&entry[0])?.into_iter().zip(items(&entry[1])?).take(length).collect())
            }
            Shape::Unknown => return None,
            Shape::Bool => Value::Bool(self.random.bool()),
            Shape::Int(least, most) => {
                Value::Int(numbers::int(self.random, 7, &self.dictionary.ints).clamp(*least, *most))
            }
            Shape::Float => {
                Value::float(numbers::float(self.random, 2.5, &self.dictionary.floats, &self.dictionary.ints))
            }
            Shape::Char => {
                let text = self.any_text();
                Value::text(self.random.choice(text.chars().collect::<Vec<_>>()).unwrap_or('a'))
            }
            Shape::Text => Value::Text(self.any_text()),
            Shape::Bytes => Value::Bytes(self.any_text().into()),
            Shape::Tuple(items) => {
                Value::Tuple(items.iter().map(|item| self.generate(item, depth + 1)).collect::<Option<_>>()?)
            }
            Shape::Record(fields) => {
                let wanted: Vec<_> =
                    fields.iter().filter(|(.., is_optional)| !is_optional || self.random.bool()).collect();
                let field =
                    |(name, of, _): &(String, Type, bool)| Some((Value::text(name), self.generate(of, depth + 1)?));
                Value::Map(wanted.into_iter().map(field).collect::<Option<_>>()?)
            }
            Shape::OneOf(options) => {
                return self.random.choice(options).and_then(|option| self.generate(option, depth + 1));
            }
            Shape::Exactly(value) => value.clone(),
            Shape::Named(class) => return self.object(class, depth),
        })
    }

    fn any_text(&mut self) -> String {
        let known = if self.chance(65) { self.pick(Some(&self.pool.texts)) } else { self.dictionary.word(self.random) };
        let text = known.unwrap_or_else(|| "Green tea, 2 cups".into());
        if self.chance(30) { texts::text(self.random, &text, "a-b", self.dictionary) } else { text }
    }

    /// An object that a test had, or one that a constructor makes.
    pub fn object(&mut self, class: &str, depth: usize) -> Option<Value> {
        let constructors: Vec<&Function> = self.catalog.callable().filter(|function| function.makes(class)).collect();
        let seen = self.pick(self.pool.objects.get(class));
        if seen.is_some() && self.chance(75) {
            return seen;
        }
        let call = self.random.choice(constructors).and_then(|constructor| self.generate_call(constructor, depth + 1));
        call.map(|call| Value::Made(Made { call, then: Vec::new() }.into())).or(seen)
    }

    /// A value that the parameter was seen to take, or one of its type, or one like its default.
    pub fn argument(&mut self, function: &Function, parameter: &Parameter, depth: usize) -> Option<Value> {
        let seen = self.pick(self.pool.arguments.get(&(function.id, parameter.name.clone())));
        if seen.is_some() && self.chance(70) {
            return seen;
        }
        let like_default = match &parameter.default {
            Some(Value::Bool(default)) => Some(Value::Bool(!default)),
            Some(Value::Null | Value::Undefined) | None => None,
            Some(default) => Some(self.scalar(default, &Type::default()).unwrap_or_else(|| default.clone())),
        };
        let typed = if like_default.is_some() && self.chance(60) { None } else { self.generate(&parameter.of, depth) };
        let is_open = matches!(parameter.of.shape, Shape::Unknown | Shape::Named(_)) && self.catalog.has_entry_markers;
        typed
            .or(like_default)
            .or(seen)
            .or_else(|| self.pick(self.pool.by_name.get(&parameter.name).filter(|_| is_open)))
    }

    pub fn generate_call(&mut self, function: &Function, depth: usize) -> Option<Call> {
        let mut call = function.call();
        for parameter in &function.parameters {
            match parameter.passing {
                Passing::Rest => (0..self.random.usize(..3))
                    .for_each(|_| call.args.extend(self.argument(function, parameter, depth))),
                _ if parameter.is_optional => {}
                Passing::Keyword => {
                    call.keywords.push((parameter.name.clone(), self.argument(function, parameter, depth)?))
                }
                _ => call.args.push(self.argument(function, parameter, depth)?),
            }
        }
        Some(call)
    }

    pub fn generate_input(&mut self, function: &Function) -> Option<Input> {
        let owner = function.owner.as_ref().filter(|_| function.has_receiver());
        let receiver = if let Some(owner) = owner { Some(self.object(owner, 0)?) } else { None };
        (receiver.is_some() == function.has_receiver()).then_some(Input::of(receiver, self.generate_call(function, 0)?))
    }

    /// Another value of the same type. `None` for a value that holds others.
    pub fn scalar(&mut self, old: &Value, of: &Type) -> Option<Value> {
        let dictionary = self.dictionary;
        let mut edit = |text: &str| {
            let other = self.random.choice(&self.pool.texts).map_or("", String::as_str);
            let sample = dictionary.sample(self.random).filter(|_| self.random.u8(..10) == 0);
            sample.unwrap_or_else(|| texts::text(self.random, text, other, dictionary))
        };
        Some(match (old, &of.shape) {
            (Value::Text(_), Shape::Char) | (Value::Int(_), Shape::Float) => return self.generate(of, 0),
            (Value::Text(text), _) => Value::Text(edit(text)),
            (Value::Bytes(bytes), _) => {
                let text = edit(&bytes.iter().map(|byte| char::from(*byte)).collect::<String>());
                Value::Bytes(text.chars().map(|letter| letter as u8).collect())
            }
            (Value::Bool(old), _) => Value::Bool(!old),
            (Value::Int(old), Shape::Int(least, most)) => {
                Value::Int(numbers::int(self.random, *old, &dictionary.ints).clamp(*least, *most))
            }
            (Value::Int(old), _) => Value::Int(numbers::int(self.random, *old, &dictionary.ints)),
            (Value::Float(old), _) => {
                Value::float(numbers::float(self.random, old.get(), &dictionary.floats, &dictionary.ints))
            }
            _ => return None,
        })
    }
}
