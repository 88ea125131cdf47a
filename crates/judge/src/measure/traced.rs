//! The commands that were traced, and which of their observations count.

use std::collections::{BTreeMap, HashSet};

use proofbox_report::probe_id;

use crate::facts::check::Facts;
use crate::facts::lines::{ChangedFile, Trace};
use crate::facts::runs::{Outcome, TestRun};
use crate::facts::runtime::{Round, ServiceState};
use crate::facts::suite::SuiteFacts;

pub(super) enum Origin<'a> {
    Build,
    Tests(&'a SuiteFacts),
    /// The ids of the probes.
    Probes(Vec<String>),
}

/// One traced command.
pub(super) struct TracedCommand<'a> {
    pub trace: &'a Trace,
    pub origin: Origin<'a>,
    /// The tests that pass on the change.
    pub passed: HashSet<&'a str>,
    /// No test failed, so what cannot be traced to one test counts too.
    pub is_green: bool,
    /// Markers may have run without being recorded.
    pub lacks_collector: bool,
}

fn is_green(run: &TestRun) -> bool {
    run.complete && run.count(Outcome::Passed) > 0 && run.count(Outcome::Failed) == 0
}

/// The instrumented tree does not build, or its tests come to nothing although the change's work.
pub(crate) fn has_collector_failed(suite: &SuiteFacts) -> bool {
    let works = |run: &TestRun| run.complete && run.count(Outcome::Passed) > 0;
    suite.build.rejects_markers
        || (suite.change.iter().any(works) && suite.traced.first().is_some_and(|traced| !works(traced)))
}

fn of_suite(suite: &SuiteFacts) -> impl Iterator<Item = TracedCommand<'_>> {
    let passed: HashSet<&str> = suite.change.iter().flat_map(|run| run.ids(Outcome::Passed)).map(|id| &**id).collect();
    let (lacks_collector, all_pass) =
        (suite.drives_browser || has_collector_failed(suite), suite.change.iter().all(is_green));
    let build = TracedCommand {
        trace: &suite.build.trace,
        origin: Origin::Build,
        passed: HashSet::new(),
        is_green: true,
        lacks_collector,
    };
    let of_run = move |run| TracedCommand {
        is_green: !passed.is_empty() && (all_pass || is_green(run)),
        trace: &run.trace,
        origin: Origin::Tests(suite),
        passed: passed.clone(),
        lacks_collector,
    };
    suite.change.iter().chain(&suite.traced).map(of_run).chain([build])
}

fn of_round<'a>((round, trace): &'a (Round, Trace)) -> TracedCommand<'a> {
    let is_green = round.limit.is_none()
        && round.services.iter().all(|service| !matches!(service.state, ServiceState::Failed(_)))
        && round.probes.iter().all(|run| run.failure.is_none());
    let origin = Origin::Probes(round.probes.iter().map(|run| probe_id(&run.name)).collect());
    TracedCommand { trace, origin, passed: HashSet::new(), is_green, lacks_collector: false }
}

pub(super) fn all(facts: &Facts) -> Vec<TracedCommand<'_>> {
    facts.suites.iter().flat_map(of_suite).chain(facts.runtime.traced.iter().map(of_round)).collect()
}

/// The suite's test files or packages that import the file, and whether each has a test that passes on the change.
pub(crate) fn importing_tests<'a>(suite: &'a SuiteFacts, file: &ChangedFile) -> BTreeMap<&'a String, bool> {
    let mut homes = BTreeMap::new();
    for test in suite.change.iter().flat_map(|run| &run.tests) {
        if let Some(home) = test.home().filter(|home| file.importers.contains(*home)) {
            *homes.entry(home).or_default() |= test.outcome == Outcome::Passed;
        }
    }
    homes
}
