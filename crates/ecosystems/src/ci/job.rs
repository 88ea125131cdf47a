//! A CI job, in the same form for every CI system.

use proofbox_report::Database;
use proofbox_syntax::data::entries;
use serde_json::Value;

use super::command::Variables;

/// A matrix gives one for each entry that can run here.
#[derive(Clone, Debug, Default)]
pub(crate) struct Job {
    /// Its file and its name.
    pub name: String,
    /// The values of its matrix entry, other than releases and systems.
    pub entry: String,
    pub steps: Vec<Step>,
    /// Tools, and the releases that it asks for, as written.
    pub versions: Vec<(String, String)>,
    pub databases: Vec<Database>,
    pub left_out: Vec<String>,
    /// The commands that were left out, as they are written.
    pub skipped: Vec<String>,
    /// Its steps are in another repository.
    pub is_remote: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Step {
    pub script: String,
    pub dir: String,
    pub env: Variables,
    pub may_fail: bool,
    /// Its text depends on the matrix.
    pub varies: bool,
}

impl Job {
    pub fn source(&self) -> String {
        if self.entry.is_empty() { self.name.clone() } else { format!("{} ({})", self.name, self.entry) }
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list, or one value as a list.
pub(super) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// A table of variables, or a list of `NAME=value`.
pub(super) fn variables(table: &Value) -> Variables {
    let listed = items(table).iter().filter_map(|item| item.as_str()?.split_once('='));
    let named =
        entries(table).filter_map(|(name, value)| Some((name.as_str(), value.as_str().or(value["value"].as_str())?)));
    listed.chain(named).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
