//! Findings, and the verdict that the strongest of them sets.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::comparison::Witness;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Fail,
    Review,
    Inconclusive,
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            Self::Review => 3,
            Self::Inconclusive => 4,
        }
    }
}

/// What a finding does to the verdict, weakest first. The strongest one decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Note,
    Review,
    Inconclusive,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Syntax,
    Compile,
    Lint,
    Regression,
    NewTestFails,
    TestRemoved,
    TestSkipped,
    TestChanged,
    Tampering,
    MustFix,
    OrderDependent,
    Dependency,
    Secret,
    Rejected,
    Flaky,
    NoTests,
    Untested,
    Difference,
    DeadTests,
    Migration,
    Incomplete,
    StaleSetup,
    Policy,
    Setup,
    Sandbox,
    Limit,
    Network,
    Isolation,
    Service,
    Probe,
    Behaviour,
    Reproduction,
    Mutation,
    Model,
}

impl std::str::FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        serde_json::from_value(text.into())
            .map_err(|_| format!("{text:?} is no kind of finding; `proofbox explain` lists them"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub kind: Kind,
    pub effect: Effect,
    pub message: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub test: Option<String>,
    /// The tool's own words: an assertion, a compiler's message, the end of a log.
    pub detail: Option<String>,
    pub remedy: Option<String>,
    /// Only a `difference` has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness: Option<Box<Witness>>,
}

impl Finding {
    /// Whether the line number refers to the base, because the change removed the code in question.
    pub fn points_at_base(&self) -> bool {
        self.kind == Kind::TestRemoved
    }

    pub fn new(kind: Kind, effect: Effect, message: impl Into<String>) -> Self {
        Self {
            kind,
            effect,
            message: message.into(),
            path: None,
            line: None,
            test: None,
            detail: None,
            remedy: None,
            witness: None,
        }
    }

    pub fn at(self, path: Option<String>, line: Option<u32>) -> Self {
        Self { path, line, ..self }
    }

    pub fn about(self, test: &str) -> Self {
        Self { test: Some(test.to_owned()), ..self }
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()).filter(|detail| !detail.is_empty()), ..self }
    }

    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}
