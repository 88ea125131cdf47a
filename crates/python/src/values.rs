//! Between JSON and the interpreter's objects.

use monty_types::MontyObject as Object;
use serde_json::Value;

/// JSON parsers refuse more.
const DEEPEST: usize = 100;

pub(crate) fn to_python(value: &Value) -> Object {
    match value {
        Value::Null => Object::None,
        Value::Bool(truth) => Object::Bool(*truth),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => Object::Int(whole),
            (None, Some(large)) => Object::BigInt(large.into()),
            (None, None) => Object::Float(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => Object::String(text.clone()),
        Value::Array(items) => Object::List(items.iter().map(to_python).collect()),
        Value::Object(fields) => {
            Object::Dict(fields.iter().map(|(name, field)| (Object::String(name.clone()), to_python(field))).collect())
        }
    }
}

/// What JSON has no form for becomes the text that Python shows for it.
pub(crate) fn to_json(object: &Object, depth: usize) -> Value {
    let inner = |item| to_json(item, depth + 1);
    match object {
        _ if depth > DEEPEST => "...".into(),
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
