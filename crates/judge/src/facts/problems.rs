//! Problems that are found without comparing runs of the base and the change.

use proofbox_report::Kind;

#[derive(Clone, Debug)]
pub struct SyntaxError {
    pub path: String,
    pub line: Option<u32>,
    pub message: String,
    /// The parser is the language's own or equal to it, and the file is meant to parse.
    pub certain: bool,
}

/// Something in the change's text that a person should see.
#[derive(Clone, Debug)]
pub struct StaticFinding {
    pub kind: Kind,
    pub message: String,
    /// Empty if the finding concerns no file.
    pub path: String,
    pub line: Option<u32>,
    pub detail: Option<String>,
}

/// Something that kept a stage from running, and is not the change's fault.
#[derive(Clone, Debug)]
pub struct InfrastructureError {
    pub kind: Kind,
    pub message: String,
    pub detail: Option<String>,
    pub remedy: String,
}
