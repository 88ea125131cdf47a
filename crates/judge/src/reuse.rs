//! Lists the results that a check took from earlier runs.

use proofbox_report::Reused;

use crate::facts::check::Facts;
use crate::facts::runs::CommandRun;
use crate::facts::suite::SuiteFacts;

pub(crate) fn of(facts: &Facts) -> Vec<Reused> {
    facts.suites.iter().flat_map(of_suite).collect()
}

fn of_suite(suite: &SuiteFacts) -> Vec<Reused> {
    let describe = |run: &CommandRun, tests| Reused { suite: run.suite.clone(), command: run.command.clone(), tests };
    let builds = suite.build.steps.iter().map(|step| &step.change).chain(suite.lints.iter().map(|lint| &lint.change));
    let builds = builds.filter(|build| build.run.is_reused).map(|build| describe(&build.run, 0));
    let tests = suite.change.iter().filter(|run| run.reused_tests > 0).map(|run| describe(&run.run, run.reused_tests));
    builds.chain(tests).collect()
}
