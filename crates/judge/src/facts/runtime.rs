//! What was observed of the running program: its services and probes.

use proofbox_report::{Limit, ProbeReport};

use crate::facts::lines::Trace;

#[derive(Clone, Debug, Default)]
pub struct RuntimeFacts {
    /// One round per sandbox. Empty if the program was not run.
    pub base: Vec<Round>,
    pub change: Vec<Round>,
    /// The tallies are left empty; the judge fills them in.
    pub probes: Vec<ProbeReport>,
    /// Probes that only the change's policy has.
    pub added: Vec<String>,
    /// For each probe that the change edits: its name on the base, and the name under which the edited version ran.
    pub edited: Vec<(String, String)>,
    /// The change defines different services, so its own probes did not run.
    pub has_other_services: bool,
    /// There is a program to run, and it could not be built.
    pub is_unbuilt: bool,
    /// A further round on the instrumented tree, with only the probes that pass.
    pub traced: Option<(Round, Trace)>,
}

/// One sandbox, in which the services start and every probe runs.
#[derive(Clone, Debug, Default)]
pub struct Round {
    /// Ends with the first service that failed to start.
    pub services: Vec<ServiceRun>,
    /// Empty if a service did not start. A repeated probe has several entries.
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
    /// The reason, as a phrase that follows the service's name in a sentence.
    Failed(String),
}

#[derive(Clone, Debug)]
pub struct ProbeRun {
    pub name: String,
    pub failure: Option<StepFailure>,
    /// Problems that no step checked for, such as a crash.
    pub incidents: Vec<Incident>,
}

#[derive(Clone, Debug)]
pub struct StepFailure {
    /// Counted from 1.
    pub number: usize,
    pub label: String,
    pub why: String,
    /// What to install, if the fault is that a program is missing.
    pub missing: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Incident {
    /// What happened, as a phrase that follows a comma in a sentence. The wording is the same for every occurrence.
    pub what: String,
    /// The program's own message, which may vary from run to run.
    pub detail: Option<String>,
}
