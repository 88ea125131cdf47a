//! What a review observed: the runs of reproductions, and mutations of the changed lines.

use proofbox_report::Mutations;

use crate::facts::problems::InfrastructureError;
use crate::facts::runs::TestResult;

#[derive(Clone, Debug, Default)]
pub struct ReviewFacts {
    pub models: Vec<String>,
    pub tokens: u64,
    pub suspicions: Vec<SuspicionFacts>,
    pub mutations: Option<Mutations>,
    /// Why a model could not be used.
    pub error: Option<InfrastructureError>,
    /// The budget that ran out before the lead model had finished.
    pub cut_short: Option<String>,
}

/// A suspicion. Its title and location come from a model; its replays are run by proofbox.
#[derive(Clone, Debug, Default)]
pub struct SuspicionFacts {
    pub title: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub replays: Vec<ReproductionRuns>,
    /// The budget that ran out before its investigator had finished.
    pub cut_short: Option<String>,
    /// The suspicion counted against the change in an earlier check.
    pub has_counted: bool,
}

/// The runs of one reproduction, each in a sandbox of its own.
#[derive(Clone, Debug, Default)]
pub struct ReproductionRuns {
    /// The name of the evidence that stores the reproduction.
    pub evidence: String,
    pub base: Vec<ReproductionRun>,
    pub change: Vec<ReproductionRun>,
}

#[derive(Clone, Debug, Default)]
pub struct ReproductionRun {
    /// Only the tests that the reproduction added.
    pub tests: Vec<TestResult>,
    /// The build error, import error or crash that kept some of those tests from reporting.
    pub run_error: Option<String>,
}

impl ReviewFacts {
    pub(crate) fn unfinished(&self) -> Option<&String> {
        self.cut_short
            .as_ref()
            .or_else(|| self.suspicions.iter().find_map(|suspicion_facts| suspicion_facts.cut_short.as_ref()))
    }
}
