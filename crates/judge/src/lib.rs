//! Interprets facts. This crate alone decides the findings, the verdict, which runs are still needed, and whether a
//! check may land. No I/O.

mod brief;
mod facts;
mod findings;
mod intent;
mod landing;
mod measure;
mod merge_queue;
mod missing_name;
mod parameters;
pub mod plan;
mod rates;
mod records;
mod reuse;
#[cfg(test)]
mod testing;
mod verdict;

pub use brief::{brief, decision_in_words, main_findings};
pub use facts::calls::{CallDifference, CallFacts, ComparedFunction};
pub use facts::check::{Facts, SandboxFacts};
pub use facts::edit::{TestEdit, TestName};
pub use facts::lines::{Cause, ChangedCode, ChangedFile, CodeKind, Trace, function_markers};
pub use facts::problems::{InfrastructureError, StaticFinding, SyntaxError};
pub use facts::review::{ReproductionRun, ReproductionRuns, ReviewFacts, SuspicionFacts};
pub use facts::runs::{BuildRun, CommandRun, Diagnostic, Failure, Grain, Load, Outcome, TestResult, TestRun, Unit};
pub use facts::runtime::{Incident, ProbeRun, Round, RuntimeFacts, ServiceRun, ServiceState, StepFailure};
pub use facts::suite::{
    AloneFacts, BuildFacts, BuildStep, CrossedFacts, LintFacts, OutdatedLock, Setup, SuiteFacts, UnselectedTest,
};
pub use findings::must_fix::names_test;
pub use findings::review::{ReproductionResult, judge_reproduction};
pub use intent::Intent;
pub use landing::{
    CheckEntry, LandingFacts, awaiting_decision, can_land, final_action, overrules, why_closed, why_no_decision,
    why_not_land,
};
pub use merge_queue::{Removal, removal_after};
pub use records::flaky_on_base;
pub use verdict::{Judgement, build_failure, judge};
