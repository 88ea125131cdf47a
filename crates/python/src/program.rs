//! A program, as a caller gives it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// The file name shown in tracebacks.
    pub name: String,
    pub code: String,
    /// Variables that the code starts with, each as JSON text, or else as plain text.
    pub inputs: BTreeMap<String, String>,
}
