//! What users see and store, as plain data: changes, `proofbox.toml`, reports, findings and exit codes. No I/O.

mod change;
mod comparison;
mod credentials;
mod database;
mod decision;
mod dependency;
mod display;
mod files;
mod finding;
mod impact;
mod isolation;
mod limit;
mod lines;
mod local_url;
mod policy;
mod policy_edit;
mod policy_text;
mod probe;
mod probe_report;
mod proposal;
mod report;
mod review;
mod run;
mod schema;
mod step;
pub mod text;
pub mod units;
mod version;

pub use change::{BadPath, Change, Entry, FileChange, MAX_PATH_DEPTH, Mode, Oid, SourceKind, check_path};
pub use comparison::{Comparison, FunctionComparison, Witness};
pub use credentials::{is_credential_file, is_private_file};
pub use database::{Database, DatabaseKind};
pub use decision::{Action, Decision, KeyName};
pub use dependency::{DependencyChange, DependencyEdit, DependencyPolicy};
pub use files::Files;
pub use finding::{Effect, Finding, Kind, Verdict};
pub use impact::{Impact, Place, Symbol};
pub use isolation::{Isolation, SandboxMode, Traffic};
pub use limit::Limit;
pub use lines::{CoveredLine, EvidenceLevel, FileCoverage, LineCoverage, LineState, line_ranges};
pub use local_url::LocalUrl;
pub use policy::{
    LimitSettings, MockSettings, NetworkSettings, POLICY_FILE, Policy, PolicyError, SuiteSettings, parse_settings,
};
pub use policy_edit::with_probe;
pub use policy_text::{SuitePlan, policy_text};
pub use probe::{Chat, Probe, Ready, Service, is_probe_id, probe_id, slug};
pub use probe_report::{Difference, Pair, ProbeReport, Tally};
pub use proposal::{Content, Edits, Proposal, ProposalError, ProposedFile, WrittenFile};
pub use report::{Evidence, FileSummary, REPORT_SCHEMA, Replay, Report, Reused, Stage, StageStatus, Successor, Tests};
pub use review::{Bearing, Confidence, Inquiry, Mutation, Mutations, Suspicion};
pub use run::{RUN_SCHEMA, RunRecord};
pub use schema::schema;
pub use step::{Act, Step, Surface};
pub use version::{VERSIONED_TOOLS, Version, WantedVersion};
