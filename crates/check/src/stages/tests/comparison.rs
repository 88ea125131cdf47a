//! One suite with its built base and change, and the settings for running its tests.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use proofbox_ecosystems::{Part, Selection, Suite};
use proofbox_judge::TestRun;
use proofbox_judge::plan::Checkout;
use proofbox_store::Error;
use proofbox_workspace::{BuiltTree, CommandRunner, TestOptions};

use crate::stages::build::BuiltSides;
use crate::stages::tests::results_cache::ResultsCache;
use crate::subject::Subject;

pub(super) struct SuiteComparison<'a, 'b> {
    pub runner: &'a CommandRunner<'b>,
    pub subject: &'a Subject<'b>,
    pub suite: &'a Suite,
    pub sides: &'a BuiltSides<'b>,
    /// How long a run of the change may take before it counts as hung. 0 until the base has run.
    pub hang_timeout_ms: AtomicU64,
    /// What the change's tests need.
    pub checkout: Checkout,
    /// In a quick check, the tests that the change can reach.
    pub part: Option<Part>,
    /// The change's tests have passed with the base's bytecode, so further runs may use it.
    pub bytecode: bool,
}

impl<'a, 'b> SuiteComparison<'a, 'b> {
    pub fn results_cache(&self) -> ResultsCache<'a, 'b> {
        ResultsCache { runner: self.runner, suite: self.suite, base: &self.sides.base }
    }

    pub fn change(&self) -> Result<&'a BuiltTree<'b>, Error> {
        self.sides.change(self.runner, self.suite)
    }

    /// Without a `selection`, a quick check runs the reachable tests, and any other check runs all.
    pub fn options<'s>(&'s self, selection: Option<Selection<'s>>) -> TestOptions<'s> {
        let part = self.part.as_ref().map(|part| Selection { part: Some(part), ..Selection::default() });
        TestOptions { checkout: self.checkout, selection: selection.or(part), bytecode: self.bytecode, round: 0 }
    }

    pub fn run_with_timeout(&self, side: &BuiltTree<'_>, options: TestOptions<'_>) -> Result<TestRun, Error> {
        let is_overdue = |taken| {
            let timeout = Duration::from_millis(self.hang_timeout_ms.load(Ordering::Relaxed));
            !timeout.is_zero() && taken > timeout
        };
        side.test(self.runner, self.suite, options, &is_overdue)
    }

    pub fn run_on(&self, side: &BuiltTree<'_>, selection: Option<Selection<'_>>) -> Result<TestRun, Error> {
        self.run_with(side, self.options(selection))
    }

    pub fn run_with(&self, side: &BuiltTree<'_>, options: TestOptions<'_>) -> Result<TestRun, Error> {
        Ok(self.within_part(self.run_with_timeout(side, options)?))
    }

    /// Drops results outside `part`. A runner may run those tests anyway, or report each skipped file as passed.
    pub fn within_part(&self, mut run: TestRun) -> TestRun {
        if let Some(part) = &self.part {
            run.tests.retain(|test| !part.leaves_out(test));
        }
        run
    }
}
