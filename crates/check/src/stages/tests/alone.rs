//! Runs each of the change's new tests without the rest of the suite.

use std::time::Instant;

use proofbox_ecosystems::{Selection, is_subtest};
use proofbox_judge::{AloneFacts, Outcome, SuiteFacts, TestResult, UnselectedTest, plan};
use proofbox_store::Error;

use crate::stages::tests::comparison::SuiteComparison;

impl SuiteComparison<'_, '_> {
    pub(super) fn each_alone(&self, facts: &SuiteFacts) -> Result<AloneFacts, Error> {
        if facts.changed_harness.is_empty() || self.suite.test.is_none() {
            return Ok(AloneFacts::default());
        }
        let (began, all) = (Instant::now(), facts.change.first().map_or(&[][..], |run| &run.tests));
        let once = |test: &TestResult| self.run_alone(test, all);
        let (new, times): (Vec<_>, Vec<_>) =
            plan::tests_to_run_alone(facts).into_iter().filter(|(test, _)| Selection::can_name(test)).unzip();
        let (mut results, mut unselected) = (Vec::new(), Vec::new());
        for (round, pair) in new.chunks(2).enumerate() {
            if !plan::needs_more_tests_alone(round * 2, began.elapsed(), times[round * 2]) {
                break;
            }
            self.runner.say(self.suite, "running new tests alone");
            let (first, second) = self.runner.both(|| once(&pair[0]), || pair.get(1).map(once).transpose())?;
            let can_select = first.1;
            for (test, (result, _)) in pair.iter().zip([first].into_iter().chain(second)) {
                let Some(result) = result else {
                    unselected.push(&test.id);
                    continue;
                };
                for _ in (1..).take_while(|runs| plan::needs_alone_run(&result, *runs)) {
                    results.extend(once(&result)?.0);
                }
                results.push(result);
            }
            if !can_select {
                break;
            }
        }
        // A test whose id differs in every run cannot be selected. Another whole run shows whether that is the cause.
        let again =
            (!unselected.is_empty()).then(|| self.run_on(self.change()?, None)).transpose()?.unwrap_or_default();
        let describe = |id: &String| UnselectedTest {
            id: id.clone(),
            has_stable_id: again.tests.iter().any(|test| test.id == *id),
        };
        Ok(AloneFacts { results, unselected: unselected.into_iter().map(describe).collect() })
    }

    /// The test's result if it executed, and whether the runner left any of `all` out.
    fn run_alone(&self, test: &TestResult, all: &[TestResult]) -> Result<(Option<TestResult>, bool), Error> {
        let mut outcome = (None, true);
        for tests in selections(test, all) {
            let run = self.run_on(self.change()?, Some(Selection { tests: Some(&tests), ..Selection::default() }))?;
            let executed = || run.tests.iter().filter(|other| other.outcome != Outcome::Skipped);
            outcome = (executed().find(|other| other.id == test.id).cloned(), executed().count() < all.len());
            if outcome.0.is_some() {
                break;
            }
        }
        Ok(outcome)
    }
}

/// The selections that may run a test: itself, and for a subtest, itself with the tests that start it.
fn selections(test: &TestResult, all: &[TestResult]) -> Vec<Vec<TestResult>> {
    let is_parent = |other: &&TestResult| is_subtest(test, other);
    let with_parents: Vec<TestResult> = all.iter().filter(is_parent).chain([test]).cloned().collect();
    [vec![test.clone()]].into_iter().chain((with_parents.len() > 1).then_some(with_parents)).collect()
}
