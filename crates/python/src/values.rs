//! Converts between JSON and the interpreter's objects.

use jiter::JsonValue;
use monty_types::MontyObject as Object;
use serde_json::Value;

/// JSON parsers refuse deeper nesting.
const MAX_DEPTH: usize = 100;

/// This parser keeps the digits of large numbers, and the order of keys.
pub(crate) fn to_python(text: &str) -> Object {
    fn convert(value: &JsonValue<'_>) -> Object {
        match value {
            JsonValue::Null => Object::None,
            JsonValue::Bool(truth) => Object::Bool(*truth),
            JsonValue::Int(whole) => Object::Int(*whole),
            JsonValue::BigInt(large) => Object::BigInt(large.clone()),
            JsonValue::Float(number) => Object::Float(*number),
            JsonValue::Str(text) => Object::String(text.to_string()),
            JsonValue::Array(items) => Object::List(items.iter().map(convert).collect()),
            JsonValue::Object(fields) => Object::Dict(
                fields.iter().map(|(name, field)| (Object::String(name.to_string()), convert(field))).collect(),
            ),
        }
    }
    JsonValue::parse(text.as_bytes(), false).map_or_else(|_| Object::String(text.into()), |value| convert(&value))
}

/// A value with no JSON form becomes its Python `repr`.
pub(crate) fn to_json(object: &Object, depth: usize) -> Value {
    let inner = |item| to_json(item, depth + 1);
    match object {
        _ if depth > MAX_DEPTH => "...".into(),
        Object::None => Value::Null,
        Object::Bool(truth) => (*truth).into(),
        Object::Int(whole) => (*whole).into(),
        Object::Float(number) if number.is_finite() => (*number).into(),
        Object::String(text) => text.as_str().into(),
        Object::List(items) | Object::Tuple(items) | Object::Set(items) | Object::FrozenSet(items) => {
            items.iter().map(inner).collect()
        }
        Object::Dict(pairs) => {
            let name = |key: &Object| if let Object::String(text) = key { text.clone() } else { key.py_repr() };
            Value::Object(pairs.iter().map(|(key, value)| (name(key), inner(value))).collect())
        }
        other => other.py_repr().into(),
    }
}
