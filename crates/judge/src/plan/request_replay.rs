//! Which tests to run again, so that the answers to their HTTP requests can be compared.

use std::collections::BTreeSet;

use proofbox_calls::requests::Request;

use crate::facts::lines::{Cause, ChangedFile, function_markers};
use crate::facts::runs::{Outcome, TestResult, TestRun};
use crate::facts::suite::SuiteFacts;
use crate::plan::stages::needs_comparison;

const MAX_TESTS: usize = 40;

pub struct RequestReplay<'a> {
    /// The run that recorded the requests.
    pub run: &'a TestRun,
    /// `None` for the whole suite.
    pub tests: Option<Vec<TestResult>>,
    pub requests: Vec<&'a Request>,
}

fn ids(cause: &Cause) -> &[String] {
    if let Cause::Tests(ids) = cause { ids } else { &[] }
}

/// The tests that pass on both sides, make requests, and ran changed code. A change to a template, a setting or a table of
/// routes may matter to any request.
pub fn requests_to_replay<'a>(suite: &'a SuiteFacts, files: &[ChangedFile]) -> Option<RequestReplay<'a>> {
    let run = suite
        .traced
        .iter()
        .chain(&suite.change)
        .find(|run| !run.trace.requests.is_empty())
        .filter(|_| needs_comparison(suite))?;
    let is_loaded = |file: &&ChangedFile| {
        run.trace.opened.contains(&file.path) || file.markers().any(|marker| run.trace.markers.contains_key(&marker))
    };
    let is_global = files
        .iter()
        .filter(is_loaded)
        .any(|file| !file.has_markers() || file.code.iter().any(|code| code.function_line.is_none()));
    let causes: BTreeSet<&Cause> =
        function_markers(files).iter().filter_map(|marker| run.trace.markers.get(marker)).flatten().collect();
    let (ran_change, is_global) = (
        causes.iter().flat_map(|cause| ids(cause)).collect::<BTreeSet<_>>(),
        is_global || causes.contains(&Cause::Unknown),
    );
    let is_named = run.trace.requests.iter().any(|(cause, _)| *cause != Cause::Unknown);
    let asking: BTreeSet<&String> = run.trace.requests.iter().flat_map(|(cause, _)| ids(cause)).collect();
    let passes_on_base = suite.base.first()?.ids(Outcome::Passed);
    let is_wanted = |test: &&TestResult| {
        let (asks, is_near) = (!is_named || asking.contains(&test.id), is_global || ran_change.contains(&test.id));
        asks && is_near && test.outcome == Outcome::Passed && passes_on_base.contains(&test.id)
    };
    let mut tests: Vec<TestResult> = run.tests.iter().filter(is_wanted).cloned().collect();
    tests.sort_by_key(|test| !ran_change.contains(&test.id));
    tests.truncate(MAX_TESTS);
    let is_of_those = |cause: &Cause| !is_named || tests.iter().any(|test| ids(cause).contains(&test.id));
    let requests = run
        .trace
        .requests
        .iter()
        .filter(|(cause, _)| is_of_those(cause))
        .map(|(_, exchange)| &exchange.request)
        .collect();
    (!tests.is_empty()).then(|| RequestReplay { run, tests: Some(tests).filter(|_| is_named || !is_global), requests })
}
