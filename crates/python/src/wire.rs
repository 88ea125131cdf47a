//! What proofbox and its worker send each other.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Program;
use crate::state::State;

#[derive(Serialize, Deserialize)]
pub(crate) struct Question {
    pub(crate) program: Program,
    pub(crate) state: Option<State>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Value { json: Value, shown: String, state: Option<State> },
    Raised(String),
}
