//! What was seen of the running program, and what a report says of it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Limit;

#[derive(Clone, Debug, Default)]
pub struct RuntimeObservation {
    /// One for each sandbox. Empty if the program was not run.
    pub base: Vec<Round>,
    pub change: Vec<Round>,
    /// Without their tallies, which are the judge's.
    pub probes: Vec<ProbeReport>,
    /// Probes that only the change's policy has.
    pub added: Vec<String>,
    /// The names of the base's probes that the change edits, and under which the edited ones ran.
    pub edited: Vec<(String, String)>,
    /// The change has other services, so its own probes did not run.
    pub has_other_services: bool,
    /// There is a program to run, and it could not be built.
    pub is_unbuilt: bool,
    /// Evidence that was too large to keep.
    pub dropped: Vec<String>,
}

/// The services started, and every probe run.
#[derive(Clone, Debug, Default)]
pub struct Round {
    /// Up to the first that did not start.
    pub services: Vec<ServiceRun>,
    /// Empty if a service did not start. A probe that is repeated has several.
    pub probes: Vec<ProbeRun>,
    pub limit: Option<Limit>,
}

#[derive(Clone, Debug)]
pub struct ServiceRun {
    pub name: String,
    pub state: ServiceState,
    /// The end of its log.
    pub tail: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServiceState {
    Running,
    /// Its command ended with status 0, as that of a daemon or a migration does.
    Finished,
    /// The words follow its name in a sentence.
    Failed(String),
}

#[derive(Clone, Debug)]
pub struct ProbeRun {
    pub name: String,
    pub failure: Option<StepFailure>,
    /// Such as a crash that no step looked for. What follows a colon in one may vary.
    pub mishaps: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct StepFailure {
    /// From 1.
    pub number: usize,
    pub label: String,
    pub why: String,
    /// What to install, if the fault is that a program is missing.
    pub missing: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ProbeReport {
    pub name: String,
    pub base: Tally,
    pub change: Tally,
    /// What the change shows otherwise, less what also differs between two runs of the base.
    pub differences: Vec<Difference>,
    pub pictures: Vec<Pair>,
    pub videos: Vec<Pair>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    pub passed: u32,
    pub runs: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    /// A step, or the browser's console or requests.
    pub of: String,
    /// Each starts with `-` for the base or `+` for the change.
    pub lines: Vec<String>,
}

/// The names of evidence that shows the same thing on both sides.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Pair {
    pub name: String,
    pub base: Option<String>,
    pub change: Option<String>,
    /// For pictures that differ: one that marks where, and how many pixels.
    pub difference: Option<String>,
    pub pixels: u64,
}
