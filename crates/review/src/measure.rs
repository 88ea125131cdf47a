//! Reviews changes whose faults are known, and counts what was found. None of these checks can land.

use proofbox_check::{CheckOptions, CheckRequest, check_with};
use proofbox_report::{Bearing, Report, Verdict};
use proofbox_store::{Error, Progress, Store};
use proofbox_workspace::SandboxChoice;
use serde::Serialize;

use crate::ModelReviewer;

/// Each case names a commit.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "kebab-case", tag = "kind", content = "commit")]
pub enum Case {
    /// The commit fixed a bug, which the measurement reintroduces.
    Fix(String),
    /// The commit introduced a bug.
    Faulty(String),
    Sound(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Found,
    Missed,
    FalseAlarm,
    Quiet,
    /// The check's other stages decided, or the review could not be done. This says nothing about the reviewer.
    NotReviewed,
}

#[derive(Debug, Serialize)]
pub struct Measured {
    #[serde(flatten)]
    pub case: Case,
    pub outcome: Outcome,
    pub check: String,
    pub summary: String,
    pub tokens: u64,
    pub ms: u64,
}

fn outcome(case: &Case, report: &Report) -> Outcome {
    let has_alarm = report.suspicions().any(|one| one.outcome > Bearing::Held);
    match (matches!(case, Case::Sound(_)), has_alarm) {
        _ if report.review.is_none() || report.verdict == Verdict::Inconclusive => Outcome::NotReviewed,
        (false, true) => Outcome::Found,
        (false, false) => Outcome::Missed,
        (true, true) => Outcome::FalseAlarm,
        (true, false) => Outcome::Quiet,
    }
}

pub fn measure(
    store: &Store,
    reviewer: &ModelReviewer,
    cases: Vec<Case>,
    choice: &SandboxChoice,
    progress: &dyn Progress,
) -> Result<Vec<Measured>, Error> {
    let change_of = |case: &Case| match case {
        Case::Fix(commit) => proofbox_check::change_that_undoes(store, commit),
        Case::Faulty(commit) | Case::Sound(commit) => proofbox_check::change_of_commit(store, commit),
    };
    let changes = cases.iter().map(change_of).collect::<Result<Vec<_>, _>>()?;
    let review = |(case, change)| {
        let options = CheckOptions { reviewer: Some(reviewer), ..CheckOptions::default() };
        let report = check_with(store, &CheckRequest::recorded(change, choice.clone()), &options, progress)?;
        let tokens = report.review.as_ref().map_or(0, |review| review.tokens);
        Ok(Measured {
            outcome: outcome(&case, &report),
            case,
            check: report.id,
            summary: report.summary,
            tokens,
            ms: report.ms,
        })
    };
    cases.into_iter().zip(changes).map(review).collect()
}
