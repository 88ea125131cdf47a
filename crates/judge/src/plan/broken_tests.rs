//! Confirms the failures of a slow suite by running only the broken tests again, on both sides.

use std::collections::{BTreeSet, HashMap};

use crate::facts::runs::{Outcome, TestResult, TestRun, Unit};
use crate::facts::suite::SuiteFacts;
use crate::plan::checkout::{Checkout, needs_copy};
use crate::plan::log::{Batch, LogReader, Purpose, RunRequest, Scope, Side};
use crate::records::{Discrepancy, State, TestRecord, discrepancy_of_test, records};

/// Of more broken tests, an even sample runs again.
const MAX_TESTS: usize = 200;

/// `facts` hold one run of the change, which may have had markers. Returns that run if its broken tests fail by
/// themselves without markers, and pass so on the base. It then holds those failures, so it cannot lead to a `pass`.
pub(super) fn confirm(
    facts: &SuiteFacts,
    checkout: Checkout,
    log: &mut LogReader<'_>,
) -> Result<Option<TestRun>, Batch> {
    let Some(first) = facts.change.first().filter(|run| run.is_worth_narrowing() && !needs_copy(run)) else {
        return Ok(None);
    };
    let mut differing = records(facts);
    differing.retain(|record| discrepancy_of_test(facts, record) != Discrepancy::None);
    if differing.is_empty() || !differing.iter().all(|record| is_broken(facts, record)) {
        return Ok(None);
    }

    let sample: Vec<&TestRecord<'_>> = differing.iter().step_by(differing.len().div_ceil(MAX_TESTS)).collect();
    let id = |result: Option<&TestResult>| result.map(|result| result.id.clone());
    let on_base: BTreeSet<String> = sample.iter().filter_map(|record| id(record.base.example)).collect();
    let on_change: BTreeSet<String> = sample.iter().filter_map(|record| id(record.change.example)).collect();
    let all_end =
        |ids: &BTreeSet<String>, run: &TestRun, outcome| BTreeSet::from_iter(ids).is_subset(&run.ids(outcome));
    let request =
        |side, round| RunRequest { round, ..RunRequest::new(side, Scope::Broken(on_change.clone()), checkout) };
    let [base, plain] = match on_base.is_empty() {
        true => log.run(Purpose::Rerun, [request(Side::Change, 1)]).map(|[plain]| [TestRun::default(), plain])?,
        false => log.run(Purpose::Rerun, [request(Side::Base, 1), request(Side::Change, 1)])?,
    };
    let fails = |run: &TestRun| all_end(&on_change, run, Outcome::Failed);
    // Reruns of the whole suite would give a flaky test another chance to look broken, so this asks for more than they do.
    let is_confirmed = all_end(&on_base, &base, Outcome::Passed)
        && fails(&plain)
        && log.run(Purpose::Rerun, [2, 3].map(|round| request(Side::Change, round)))?.iter().all(fails);
    if !is_confirmed {
        return Ok(None);
    }
    // A message may quote a line of code, so the report takes it from a run without markers.
    let again: HashMap<&String, &TestResult> =
        plain.tests.iter().filter(|test| on_change.contains(&test.id)).map(|test| (&test.id, test)).collect();
    let tests = first.tests.iter().map(|test| again.get(&test.id).copied().unwrap_or(test).clone()).collect();
    Ok(Some(TestRun { tests, ..first.clone() }))
}

/// Whether a single test fails, and is either new or steady on the base.
fn is_broken(facts: &SuiteFacts, record: &TestRecord<'_>) -> bool {
    record.unit == Unit::Test
        && record.change.state() == State::Fails
        && (record.is_new() || (record.base.state() == State::Passes && !record.is_flaky_on_base(facts)))
}
