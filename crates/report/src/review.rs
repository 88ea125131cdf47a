//! What a review adds to a report: the suspicions that were investigated, and mutations of the changed lines.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Inquiry {
    /// Empty if no model was asked.
    pub models: Vec<String>,
    pub tokens: u64,
    pub suspicions: Vec<Suspicion>,
    pub mutations: Option<Mutations>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Suspicion {
    /// A model's words, like `path` and `line`.
    pub title: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub outcome: Bearing,
    /// What proofbox saw.
    pub why: String,
    /// The reproduction's tests that show it.
    pub tests: Vec<String>,
    /// The name of the evidence that holds the reproduction.
    pub reproduction: Option<String>,
}

/// What came of a suspicion, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Bearing {
    Untried,
    /// Its reproduction shows nothing about the change.
    Dropped,
    Held,
    /// Its reproduction fails on something that the base does not have.
    NewBehaviour,
    Regression,
}

impl Bearing {
    /// Whether this outcome counts against the change.
    pub fn counts(self) -> bool {
        self > Self::Held
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Mutations {
    pub noticed: usize,
    pub unnoticed: Vec<Mutation>,
    /// They did not compile, and count for nothing.
    pub unbuilt: usize,
    /// There was no time for them.
    pub untried: usize,
}

impl Mutations {
    pub fn tried(&self) -> usize {
        self.noticed + self.unnoticed.len()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Mutation {
    pub path: String,
    pub line: u32,
    /// The line as the change has it, and as it was mutated.
    pub was: String,
    pub now: String,
}

/// How well the evidence supports landing the change.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Confidence {
    #[schema(minimum = 1, maximum = 5)]
    pub level: u8,
    /// What would raise it.
    pub raise: Vec<String>,
}
