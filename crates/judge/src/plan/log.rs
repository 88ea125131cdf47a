//! Requests for runs of a suite, and the append-only log of their results.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::facts::runs::{TestResult, TestRun};
use crate::plan::checkout::Checkout;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Base,
    Change,
}

/// Which of a suite's tests run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Whole,
    /// The whole suite, spread over several sandboxes.
    Split,
    /// The tests that the change can reach.
    Reachable,
    Tests(Vec<TestResult>),
    /// These tests of the change's first run, and as few others as the runner allows.
    Broken(BTreeSet<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunRequest {
    pub side: Side,
    pub scope: Scope,
    pub checkout: Checkout,
    /// With the bytecode that Python compiled on the base.
    pub bytecode: bool,
    /// On the tree with markers in the changed code.
    pub instrumented: bool,
    /// How many counted runs this side has had. Each round has another hash seed.
    pub round: usize,
}

impl RunRequest {
    pub fn new(side: Side, scope: Scope, checkout: Checkout) -> Self {
        Self { side, scope, checkout, bytecode: false, instrumented: false, round: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The change's first run, with any run of the base that is needed alongside.
    First,
    /// To confirm the base's results.
    ConfirmBase,
    /// The split suite showed a difference, so the suite runs in its own order.
    OwnOrder,
    /// The instrumented tree showed a difference, so the change runs as it is.
    WithoutMarkers,
    /// The change's first run was on the wrong kind of workspace.
    OtherWorkspace,
    /// To tell a flaky test from a real difference.
    Rerun,
}

/// One or two runs, which may execute concurrently.
#[derive(Clone, Debug)]
pub struct Batch {
    pub purpose: Purpose,
    pub requests: Vec<RunRequest>,
}

#[derive(Debug, Default)]
pub struct RunLog {
    runs: Vec<TestRun>,
    durations: Vec<Duration>,
}

impl RunLog {
    /// Adds the results of the batch that was last asked for, in the order of its requests.
    pub fn append(&mut self, runs: Vec<TestRun>, took: Duration) {
        self.runs.extend(runs);
        self.durations.push(took);
    }
}

/// Lets a plan be written as sequential code that appears to run tests. Each step reads the next results from the log.
/// The first step without results returns the batch that it needs as an error, and the plan is evaluated from the start
/// once the log has that batch.
pub(super) struct LogReader<'a> {
    runs: &'a [TestRun],
    durations: &'a [Duration],
    /// The total duration of the batches read so far.
    pub elapsed: Duration,
}

impl<'a> LogReader<'a> {
    pub fn new(log: &'a RunLog) -> Self {
        Self { runs: &log.runs, durations: &log.durations, elapsed: Duration::ZERO }
    }

    pub fn has_more(&self) -> bool {
        !self.durations.is_empty()
    }

    pub fn run<const N: usize>(&mut self, purpose: Purpose, requests: [RunRequest; N]) -> Result<[TestRun; N], Batch> {
        let next = self.runs.split_first_chunk().zip(self.durations.split_first());
        let ((runs, later_runs), (took, later_durations)) =
            next.ok_or_else(|| Batch { purpose, requests: requests.into() })?;
        (self.runs, self.durations, self.elapsed) = (later_runs, later_durations, self.elapsed + *took);
        Ok(runs.clone())
    }
}
