//! Edits `proofbox.toml`, keeping its comments and layout.

use toml_edit::{Array, DocumentMut, Item, Table, value};

use crate::policy::{POLICY_FILE, Policy};
use crate::step::Step;

/// The same policy with one more probe.
pub fn with_probe(policy: &str, name: &str, steps: &[Step]) -> Result<String, String> {
    let mut document: DocumentMut = policy.parse().map_err(|cause: toml_edit::TomlError| cause.message().to_owned())?;
    let mut listed = Array::new();
    for step in steps {
        let written = serde::Serialize::serialize(step, toml_edit::ser::ValueSerializer::new());
        listed.push_formatted(
            written
                .map_err(|_| format!("TOML has no null, so {} cannot be saved", step.label()))?
                .decorated("\n  ", ""),
        );
    }
    listed.set_trailing("\n");
    listed.set_trailing_comma(true);
    let probe = Table::from_iter([("name", value(name)), ("steps", value(listed))]);
    let mut all = document.remove("probe").and_then(|known| known.into_array_of_tables().ok()).unwrap_or_default();
    if all.iter().any(|known| known.get("name").and_then(Item::as_str) == Some(name)) {
        return Err(format!("there is a probe {name} already; choose another name, or take it out of {POLICY_FILE}"));
    }
    all.push(probe);
    document.insert("probe", Item::ArrayOfTables(all));
    let text = document.to_string();
    Policy::parse(POLICY_FILE, &text).map(|_| text).map_err(|wrong| wrong.to_string())
}
