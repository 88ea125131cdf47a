//! JSON schemas for the arguments of a model's tools, and for the reference of settings.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use utoipa::ToSchema;

/// Some models take no `$ref`, no `oneOf` and no list of types, so the schema is written out without them.
fn plain(schema: &Value, named: &BTreeMap<String, Value>) -> Value {
    let Some(fields) = schema.as_object() else { return schema.clone() };
    let referred = fields.get("$ref").and_then(|path| named.get(path.as_str()?.rsplit('/').next()?));
    let optional = fields.get("oneOf").and_then(|options| options.as_array()?.iter().find(|one| one["type"] != "null"));
    let mut out = referred.or(optional).map_or_else(|| json!({}), |inner| plain(inner, named));
    for (name, field) in fields {
        out[name] = match (name.as_str(), field) {
            ("$ref" | "oneOf" | "format" | "propertyNames" | "default", _) => continue,
            ("type", Value::Array(types)) => types.iter().find(|one| *one != "null").cloned().unwrap_or_default(),
            ("properties", Value::Object(all)) => {
                all.iter().map(|(name, one)| (name.clone(), plain(one, named))).collect()
            }
            _ => plain(field, named),
        };
    }
    out
}

pub fn schema<T: ToSchema>() -> Value {
    let mut named = Vec::new();
    T::schemas(&mut named);
    plain(&json!(T::schema()), &named.into_iter().map(|(name, schema)| (name, json!(schema))).collect())
}
