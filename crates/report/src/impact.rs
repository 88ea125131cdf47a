//! The callers, importers and tests of some code. They are inferred from names and imports, so they are only a guide.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Impact {
    pub symbols: Vec<Symbol>,
    /// Files that import the files in question.
    pub importers: Vec<String>,
    /// Tests that reach the symbols, through any number of calls.
    pub tests: Vec<Place>,
    /// The search stopped at its limit.
    pub truncated: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Symbol {
    pub name: String,
    pub path: String,
    pub line: u32,
    /// `added`, `modified` or `removed`; absent outside a check.
    pub status: Option<String>,
    pub callers: Vec<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Place {
    pub path: String,
    pub line: u32,
    /// The function or test that the line is in.
    pub name: Option<String>,
}
