//! Which changed code is meant to behave differently: that which a test runs that fails on the base and passes on the change.

use std::collections::BTreeSet;

use crate::facts::lines::Cause;
use crate::facts::runs::{Outcome, TestResult, TestRun};
use crate::facts::suite::SuiteFacts;
use crate::missing_name::is_missing_name;
use crate::records::{State, TestRecord, records};

#[derive(Clone, Debug, Default)]
pub struct Intent {
    /// Some test finds a wrong result on the base, and passes on the change.
    pub has_test: bool,
    /// The markers that such tests ran.
    pub markers: BTreeSet<u32>,
    /// Those of tests that may fail on the base only because it lacks a new name. They count where a test's own call
    /// differs, since a test of a new function says nothing about the old ones that it uses.
    pub doubtful: BTreeSet<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OnBase {
    Fails,
    LacksName,
}

fn on_base(suite: &SuiteFacts, record: &TestRecord<'_>) -> Option<OnBase> {
    fn result<'a>(run: &'a TestRun, id: &str) -> Option<&'a TestResult> {
        run.tests.iter().find(|test| test.id == id)
    }
    let how = |test: &TestResult| {
        let lacks_name = test.failure.as_ref().is_some_and(is_missing_name);
        (test.outcome == Outcome::Failed).then_some(if lacks_name { OnBase::LacksName } else { OnBase::Fails })
    };
    let old_tests = &suite.crossed.old_tests;
    let old_version_fails = !old_tests.is_empty()
        && old_tests.iter().all(|run| result(run, record.id).and_then(how) == Some(OnBase::Fails));
    match suite.crossed.new_tests_on_base.as_ref().map(|run| result(run, record.renamed.unwrap_or(record.id))) {
        _ if record.change.state() != State::Passes || record.is_flaky_on_base(suite) => None,
        _ if old_version_fails || record.kept_from_running => Some(OnBase::Fails),
        Some(Some(test)) if record.base.state() != State::Fails => how(test),
        _ if record.base.state() == State::Fails => Some(OnBase::Fails),
        // Its file does not load there.
        Some(None) => Some(OnBase::LacksName).filter(|_| record.is_new()),
        _ => None,
    }
}

/// A test that left no trace may have run its code in a child process.
fn markers_of(suite: &SuiteFacts, tests: &BTreeSet<&str>) -> BTreeSet<u32> {
    let ran_in = |is_wanted: &dyn Fn(&Cause) -> bool| -> BTreeSet<u32> {
        let all = suite.change.iter().chain(&suite.traced).flat_map(|run| &run.trace.markers);
        all.filter(|(_, causes)| causes.iter().any(is_wanted)).map(|(marker, _)| *marker).collect()
    };
    let traced = ran_in(&|cause| matches!(cause, Cause::Tests(ids) if ids.iter().any(|id| tests.contains(&**id))));
    if traced.is_empty() && !tests.is_empty() { ran_in(&|cause| *cause == Cause::Unknown) } else { traced }
}

impl Intent {
    pub fn of(suite: &SuiteFacts) -> Self {
        let all = records(suite);
        let [failing, lacking] = [OnBase::Fails, OnBase::LacksName].map(|wanted| {
            let those = all.iter().filter(|record| on_base(suite, record) == Some(wanted));
            those.map(|record| record.renamed.unwrap_or(record.id)).collect::<BTreeSet<_>>()
        });
        Self {
            has_test: !failing.is_empty(),
            markers: markers_of(suite, &failing),
            doubtful: markers_of(suite, &lacking),
        }
    }

    pub(crate) fn covers(&self, markers: &BTreeSet<u32>) -> bool {
        (self.has_test || !markers.is_empty()) && markers.is_subset(&self.markers)
    }
}
