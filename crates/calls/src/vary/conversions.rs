//! Gives a value another type, but only one that the changed code asks about, as in `isinstance(a, Decimal)`.

use super::varier::Varier;
use crate::value::{Call, Made, Name, Value};

/// The words by which code tests a value's type.
const TESTS: [&str; 5] = ["isinstance", "type", "typeof", "instanceof", "isArray"];

fn made(module: &str, name: &str, argument: Value) -> Value {
    let call =
        Call { name: Name { module: module.into(), name: name.into() }, args: vec![argument], ..Call::default() };
    Value::Made(Made { call, then: Vec::new() }.into())
}

fn converted(value: &Value, to: &str) -> Option<Value> {
    let digits = match value {
        Value::Int(number) => Some(number.to_string()),
        Value::Float(number) => Some(number.get().to_string()),
        _ => None,
    };
    Some(match (value, to) {
        (_, "Decimal") => made("decimal", to, Value::Text(digits?)),
        (_, "Fraction") => made("fractions", to, Value::Text(digits?)),
        (Value::Bytes(bytes), "str") => Value::text(String::from_utf8_lossy(bytes)),
        (Value::Bytes(_), "bytearray") => made("", to, value.clone()),
        (_, "str" | "string") => Value::Text(digits?),
        (Value::Text(text), "bytes" | "Buffer") => Value::Bytes(text.clone().into()),
        (Value::Text(text), "int" | "number") => Value::Int(text.parse().ok()?),
        (Value::Float(number), "int") => Value::Int(number.get() as i64),
        (Value::Int(number), "float") => Value::float(*number as f64),
        (Value::Int(number), "bool" | "boolean") => Value::Bool(*number != 0),
        (Value::List(items), "tuple") => Value::Tuple(items.clone()),
        (Value::List(items), "set" | "Set") => Value::Set(items.clone()),
        (Value::Tuple(items), "list") => Value::List(items.clone()),
        (Value::Text(_) | Value::Int(_), "list" | "isArray") => Value::List(vec![value.clone()]),
        _ => return None,
    })
}

impl Varier<'_> {
    pub fn convert(&mut self, value: &Value) -> Option<Value> {
        let words = &self.catalog.hints.words;
        let tests_types = self.dictionary.keys.iter().any(|name| TESTS.contains(&&**name))
            || TESTS.iter().any(|test| words.contains(*test));
        let mut all: Vec<Value> =
            words.iter().filter(|_| tests_types).filter_map(|word| converted(value, word)).collect();
        // A test for a missing value.
        let missing = [("None", Value::Null), ("null", Value::Null), ("undefined", Value::Undefined)].into_iter();
        all.extend(missing.filter(|(word, _)| words.contains(*word)).map(|(_, value)| value));
        self.random.choice(all).filter(|_| self.catalog.has_entry_markers)
    }
}
