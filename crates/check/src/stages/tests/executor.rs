//! Executes the judge's plan for a suite: runs each requested batch, and passes the results back.

use std::time::Instant;

use proofbox_ecosystems::{Part, Selection};
use proofbox_judge::TestRun;
use proofbox_judge::plan::{self, Batch, CountedRuns, Next, Purpose, RunInputs, RunLog, RunRequest, Scope};
use proofbox_store::Error;
use proofbox_workspace::TestOptions;

use crate::context::CheckContext;
use crate::stages::tests::comparison::SuiteComparison;
use crate::stages::tests::split::Split;

pub(super) struct Executor<'a, 'b> {
    pub comparison: &'a SuiteComparison<'a, 'b>,
    pub context: &'a CheckContext<'b>,
    pub inputs: &'a RunInputs<'a>,
    /// How the suite is split, if it can be.
    pub split: Option<&'a Split<'a>>,
    /// A run that was made while the base's results were awaited. It is the first run, if the plan asks for just that.
    pub run_ahead: Option<(&'a RunRequest, &'a TestRun)>,
}

impl Executor<'_, '_> {
    pub fn follow_plan(&self) -> Result<CountedRuns, Error> {
        let (SuiteComparison { runner, suite, .. }, mut log) = (self.comparison, RunLog::default());
        let mut first_with_failures = TestRun::default();
        loop {
            let Batch { purpose, requests } = match plan::next_runs(self.inputs, &log) {
                Next::Run(batch) => batch,
                Next::Done(counted) => return Ok(*counted),
            };
            let sides: Vec<_> = requests.iter().map(|request| request.side).collect();
            tracing::info!(suite = ?suite.name, ?purpose, ?sides, "the judge needs test runs");
            runner.say(suite, &describe(purpose, &requests));
            let (began, run) = (Instant::now(), |request| self.run(purpose, request, &first_with_failures));
            let runs: Vec<TestRun> = match &requests[..] {
                [one, other] => <[TestRun; 2]>::from(runner.both(|| run(one), || run(other))?).into(),
                all => all.iter().map(run).collect::<Result<_, _>>()?,
            };
            if let Some(of_change) = runs.last().filter(|run| purpose == Purpose::First && run.has_failures()) {
                first_with_failures.clone_from(of_change);
            }
            log.append(runs, began.elapsed());
        }
    }

    /// `first` is the change's first run, if that has failures.
    fn run(&self, purpose: Purpose, request: &RunRequest, first: &TestRun) -> Result<TestRun, Error> {
        if let Some((_, run)) = self.run_ahead.filter(|(made, _)| purpose == Purpose::First && *made == request) {
            return Ok(run.clone());
        }
        let (comparison, RunRequest { side, scope, checkout, bytecode, instrumented, round }) =
            (self.comparison, request);
        let broken;
        let selection = match scope {
            Scope::Whole | Scope::Split => None,
            Scope::Reachable => Some(Selection { part: comparison.part.as_ref(), ..Selection::default() }),
            Scope::Tests(tests) => Some(Selection { tests: Some(tests), ..Selection::default() }),
            Scope::Broken(ids) => {
                broken = Part::keeping(comparison.suite, first, &|test| ids.contains(&test.id), None);
                Some(Selection { part: Some(&broken), ..Selection::default() })
            }
        };
        let options = TestOptions { checkout: *checkout, selection, bytecode: *bytecode, round: *round };
        let SuiteComparison { runner, suite, sides, .. } = comparison;
        let change = || if *instrumented { sides.traced(runner, suite) } else { comparison.change() };
        let run = match (side, scope, self.inputs.cached, self.split) {
            (plan::Side::Base, ..) => sides.base.test(runner, suite, options, &|_| false)?,
            (_, Scope::Split, _, Some(split)) => comparison.run_split(change()?, split, options)?,
            (_, Scope::Whole, Some(cached), _) if purpose == Purpose::First && !comparison.suite.split => {
                comparison.run_with_early_warning(self.context, change()?, cached, self.inputs.suite, options)?
            }
            _ => comparison.run_with_timeout(change()?, options)?,
        };
        match (side, scope) {
            (_, Scope::Reachable) => return Ok(comparison.within_part(run)),
            (plan::Side::Base, Scope::Whole) => comparison.learn_timeout(std::slice::from_ref(&run), self.inputs.suite),
            (_, Scope::Tests(_)) => runner.recorder.cite("base-failures", &run.run),
            (plan::Side::Base, Scope::Broken(_)) => runner.recorder.cite("base-broken-tests", &run.run),
            (plan::Side::Change, Scope::Broken(_)) => runner.recorder.cite("change-broken-tests", &run.run),
            _ => {}
        }
        Ok(run)
    }
}

fn describe(purpose: Purpose, requests: &[RunRequest]) -> String {
    match (purpose, requests) {
        (Purpose::First, [RunRequest { scope: Scope::Reachable, .. }]) => "testing what the change can reach".into(),
        (Purpose::First, [RunRequest { scope: Scope::Whole, .. }, _]) => "testing the base and the change".into(),
        (Purpose::First, _) => "testing the change".into(),
        (Purpose::ConfirmBase, _) => "testing the base again".into(),
        (Purpose::OwnOrder, _) => "testing the change again, in the suite's own order".into(),
        (Purpose::WithoutMarkers, _) => "testing the change again, without markers".into(),
        (Purpose::OtherWorkspace, _) => "testing the change again".into(),
        (Purpose::Rerun, [RunRequest { scope: Scope::Broken(_), .. }, ..]) => "running the broken tests again".into(),
        (Purpose::Rerun, _) => {
            format!("telling chance from cause: run {}", requests.last().map_or(0, |last| last.round) + 1)
        }
    }
}
