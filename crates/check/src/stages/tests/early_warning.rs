//! Warns of a failure while a long suite is still running.

use std::sync::atomic::{AtomicBool, Ordering};

use proofbox_ecosystems::Selection;
use proofbox_judge::plan::BaseResults;
use proofbox_judge::{Outcome, SuiteFacts, TestRun};
use proofbox_report::text::some_of;
use proofbox_store::Error;
use proofbox_workspace::{BuiltTree, TestOptions};

use crate::context::CheckContext;
use crate::stages::tests::comparison::SuiteComparison;
use crate::stages::tests::reachable::reached;

/// A suite that is faster than this needs no early warning.
const LONG_MS: u64 = 5000;

impl SuiteComparison<'_, '_> {
    /// Runs the whole suite. If it is slow, the tests that the change can reach run alongside, and the user is warned
    /// at once of their failures. That extra run does not affect the verdict.
    pub(super) fn run_with_early_warning(
        &self,
        context: &CheckContext<'_>,
        side: &BuiltTree<'_>,
        known: &BaseResults,
        facts: &SuiteFacts,
        options: TestOptions<'_>,
    ) -> Result<TestRun, Error> {
        let Some(base) = known.runs.first().filter(|run| run.run.ms >= LONG_MS && self.runner.width() > 1) else {
            return self.run_with_timeout(side, options);
        };
        let is_over = AtomicBool::new(false);
        let warn_early = || {
            let part = reached(context, self.suite, &self.sides.base, base, facts).ok()?.ok()?;
            let micros: u64 = base.tests.iter().filter(|test| !part.leaves_out(test)).map(|test| test.micros).sum();
            let selection =
                (micros / 1000 < base.run.ms / 3).then_some(Selection { part: Some(&part), ..Selection::default() })?;
            let run = side
                .test(self.runner, self.suite, self.options(Some(selection)), &|_| is_over.load(Ordering::Relaxed))
                .ok()?;
            let passed = |id: &String| base.tests.iter().any(|test| test.id == *id && test.outcome == Outcome::Passed);
            let failed = run.tests.iter().filter(|test| test.outcome == Outcome::Failed && run.run.limit.is_none());
            let failed: Vec<&String> = failed.map(|test| &test.id).filter(|id| passed(id)).collect();
            (!failed.is_empty()).then(|| {
                self.runner
                    .progress
                    .warn(&format!("seems to break {}; the whole suite is still running", some_of(&failed)))
            })
        };
        std::thread::scope(|scope| {
            let early = std::thread::Builder::new()
                .stack_size(proofbox_syntax::PARSER_STACK_BYTES)
                .spawn_scoped(scope, warn_early);
            let whole = self.run_with_timeout(side, options);
            is_over.store(true, Ordering::Relaxed);
            drop(early);
            whole
        })
    }
}
