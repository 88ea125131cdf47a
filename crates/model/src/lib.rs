//! What proofbox talks about, as plain data, and the [`judge`] that turns observations into a verdict. No I/O.

mod brief;
mod change;
mod credentials;
mod decision;
mod dependency;
mod edit;
mod files;
mod impact;
mod inquiry;
mod isolation;
mod judge;
mod observation;
mod policy;
mod probe;
mod proposal;
mod report;
mod run;
mod runtime;
mod schema;
mod step;
pub mod text;
pub mod units;

pub use brief::{brief, decision_in_words};
pub use change::{BadPath, Change, Entry, FileChange, MAX_PATH_DEPTH, Mode, Oid, check_path};
pub use credentials::{is_credential_file, is_private_file};
pub use decision::{Action, Decision, KeyName};
pub use dependency::{DependencyChange, DependencyEdit, DependencyPolicy};
pub use edit::{TestEdit, TestName};
pub use files::Files;
pub use impact::{Impact, Place, Symbol};
pub use inquiry::{
    Bearing, Confidence, Inquiry, InquiryObservation, Lead, Mutation, Mutations, Replayed, Showing, Suspicion,
};
pub use isolation::{Isolation, SandboxMode, Traffic};
pub use judge::{
    Dispute, Judgement, Weighed, disagreeing, dispute, flaky_on_base, judge, names_test, new_errors, new_tests,
    probe_id, runtime_dispute, weigh,
};
pub use observation::{
    BuildRun, BuildStep, CommandRun, Concern, Diagnostic, Failure, Grain, Limit, Load, Observations, Obstacle, Outcome,
    OutdatedLock, Setup, SuiteObservation, SyntaxError, TestResult, TestRun, Unit, UnselectedTest,
};
pub use policy::{
    LimitSettings, MockSettings, NetworkSettings, POLICY_FILE, Policy, PolicyError, SuiteSettings, parse_settings,
};
pub use probe::{Chat, LocalUrl, Probe, Ready, Service, slug};
pub use proposal::{Content, Edits, Proposal, ProposalError, ProposedFile, WrittenFile};
pub use report::{
    Effect, Evidence, FileSummary, Finding, Kind, REPORT_SCHEMA, Replay, Report, Stage, StageStatus, Successor, Tests,
    Verdict,
};
pub use run::{RUN_SCHEMA, RunRecord};
pub use runtime::{
    Difference, Pair, ProbeReport, ProbeRun, Round, RuntimeObservation, ServiceRun, ServiceState, StepFailure, Tally,
};
pub use schema::schema;
pub use step::{Act, Step, Surface};
