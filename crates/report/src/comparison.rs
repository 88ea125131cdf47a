//! The calls that were made on both sides of a change.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::text::count;

/// A call on which the base and the change differ.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Witness {
    pub call: String,
    pub base: String,
    pub change: String,
    /// The source of a test that shows it.
    pub test: String,
    /// Where that test would go.
    pub test_path: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    /// How many calls were made on both sides.
    pub inputs: usize,
    /// How many HTTP requests were.
    pub requests: usize,
    /// Slow calls ended the search before it had tried all its inputs.
    pub is_cut_short: bool,
    pub functions: Vec<FunctionComparison>,
}

/// A changed function, or one that uses a changed constant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FunctionComparison {
    pub name: String,
    pub path: String,
    pub line: u32,
    /// How many inputs reached its changed code, and were compared.
    pub inputs: usize,
    /// Why none was.
    pub not_compared: Option<String>,
}

impl Comparison {
    /// "2 of 3 changed functions compared, on 1500 inputs".
    pub fn in_words(&self) -> String {
        let compared = self.functions.iter().filter(|function| function.not_compared.is_none()).count();
        let inputs = if compared > 0 { format!(", on {}", count(self.inputs, "input")) } else { String::new() };
        let of_functions = (!self.functions.is_empty()).then(|| {
            format!("{compared} of {} compared with the base{inputs}", count(self.functions.len(), "changed function"))
        });
        let parts = [
            of_functions,
            self.is_cut_short.then(|| "slow calls cut the search short".into()),
            (self.requests > 0).then(|| format!("{} sent to both sides", count(self.requests, "request"))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    /// The name of each function that was not compared, and why.
    pub fn gaps(&self) -> impl Iterator<Item = (&str, &str)> {
        self.functions.iter().filter_map(|function| Some((&*function.name, function.not_compared.as_deref()?)))
    }
}
