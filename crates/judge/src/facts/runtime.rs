//! What was observed of the running program: its services and probes.

use proofbox_report::{Limit, ProbeReport};

#[derive(Clone, Debug, Default)]
pub struct RuntimeFacts {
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
    /// Such as a crash that no step looked for.
    pub incidents: Vec<Incident>,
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

#[derive(Clone, Debug)]
pub struct Incident {
    /// What happened, to follow a comma in a sentence. It is the same whenever this happens.
    pub what: String,
    /// The program's own message, which may vary from run to run.
    pub detail: Option<String>,
}
