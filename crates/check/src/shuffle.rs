//! Runs suites in other orders, and finds the test that makes another one fail.

use proofbox_ecosystems::{Selection, Suite};
use proofbox_git::Request;
use proofbox_judge::{Failure, Outcome, TestResult, TestRun, Unit};
use proofbox_store::{Error, Progress, Store};
use proofbox_workspace::{
    BuiltTree, CommandRunner, Environment, Recorder, SandboxChoice, TestOptions, build_base, read_policy,
};
use serde::Serialize;

use crate::stack::on_deep_stack;
use crate::stages::{declarations, reading, setup};
use crate::subject::Subject;

const MAX_VICTIMS: usize = 5;
/// Some runners order a part of the suite differently from the whole, so several seeds are tried on each part.
const SEEDS_PER_PART: u32 = 8;

#[derive(Debug, Serialize)]
pub struct Shuffled {
    pub suite: String,
    /// The seeds with which tests ran. Empty if the runner cannot shuffle.
    pub seeds: Vec<u32>,
    pub victims: Vec<Victim>,
}

/// A test that passes in the suite's own order, and fails in another.
#[derive(Debug, Serialize)]
pub struct Victim {
    pub test: String,
    pub seed: u32,
    pub failure: Option<Failure>,
    /// The victim fails when it runs after this test.
    pub polluter: Option<String>,
    /// The victim fails unless it runs after this test.
    pub needs: Option<String>,
}

struct Shuffler<'a, 'b> {
    runner: &'a CommandRunner<'b>,
    suite: &'a Suite,
    side: BuiltTree<'b>,
}

fn outcome(run: &TestRun, id: &str) -> Option<Outcome> {
    run.tests.iter().find(|test| test.id == id).map(|test| test.outcome)
}

fn executed(run: &TestRun) -> Vec<TestResult> {
    run.tests.iter().filter(|test| test.unit == Unit::Test && test.outcome != Outcome::Skipped).cloned().collect()
}

impl Shuffler<'_, '_> {
    fn run(&self, tests: Option<&[TestResult]>, seed: Option<u32>) -> Result<TestRun, Error> {
        let selection =
            (tests.is_some() || seed.is_some()).then_some(Selection { tests, seed, ..Selection::default() });
        self.side.test(self.runner, self.suite, TestOptions { selection, ..TestOptions::default() }, &|_| false)
    }

    fn by(&self, seeds: &[u32]) -> Result<Shuffled, Error> {
        self.runner.say(self.suite, "testing in the suite's own order");
        let own = self.run(None, None)?;
        let mut shuffled = Shuffled { suite: self.suite.name.clone(), seeds: Vec::new(), victims: Vec::new() };
        for &seed in seeds.iter().filter(|_| own.can_shuffle) {
            self.runner.say(self.suite, &format!("testing in the order of seed {seed}"));
            let run = self.run(None, Some(seed))?;
            // A runner that rejects the seed option runs no test, so that seed does not count.
            shuffled.seeds.extend((!executed(&run).is_empty()).then_some(seed));
            let victims = executed(&run)
                .into_iter()
                .filter(|test| test.outcome == Outcome::Failed && outcome(&own, &test.id) == Some(Outcome::Passed));
            for victim in victims.take(MAX_VICTIMS) {
                self.runner.say(self.suite, &format!("looking for what {} depends on", victim.id));
                let fails_alone =
                    outcome(&self.run(Some(std::slice::from_ref(&victim)), None)?, &victim.id) == Some(Outcome::Failed);
                let others = |run: &TestRun| executed(run).into_iter().filter(|other| other.id != victim.id).collect();
                let polluter =
                    if fails_alone { None } else { self.bisect(others(&run), &victim, Some(seed), Outcome::Failed)? };
                let needs = if fails_alone { self.bisect(others(&own), &victim, None, Outcome::Passed)? } else { None };
                shuffled.victims.push(Victim { test: victim.id, seed, failure: victim.failure, polluter, needs });
            }
            if !shuffled.victims.is_empty() {
                break;
            }
        }
        Ok(shuffled)
    }

    /// Finds the suspect that gives the victim the `wanted` outcome when the two run together.
    fn bisect(
        &self,
        mut suspects: Vec<TestResult>,
        victim: &TestResult,
        seed: Option<u32>,
        wanted: Outcome,
    ) -> Result<Option<String>, Error> {
        while suspects.len() > 1 {
            let (first, second) = suspects.split_at(suspects.len() / 2);
            let mut guilty = None;
            for (attempt, half) in (0..if seed.is_some() { SEEDS_PER_PART } else { 1 })
                .flat_map(|attempt| [(attempt, first), (attempt, second)])
            {
                let tests = [half, std::slice::from_ref(victim)].concat();
                if outcome(&self.run(Some(&tests), seed.map(|seed| seed.wrapping_add(attempt)))?, &victim.id)
                    == Some(wanted)
                {
                    guilty = Some(half.to_vec());
                    break;
                }
            }
            suspects = guilty.unwrap_or_default();
        }
        Ok(suspects.pop().map(|test| test.id))
    }
}

/// Runs the change's tests in the order of each seed, until one seed reveals a dependence on order.
pub fn shuffle(
    store: &Store,
    change: &Request,
    choice: &SandboxChoice,
    seeds: &[u32],
    progress: &dyn Progress,
) -> Result<Vec<Shuffled>, Error> {
    on_deep_stack(|| {
        let change = store.git.resolve(change)?;
        let (subject, recorder) = (Subject::of(store, &change)?, Recorder::default());
        let (policy, _) = read_policy(&subject.base, None)?;
        let read = reading::read(&subject);
        let environment =
            Environment::new(store, &choice.resolved(&store.operator)?, &change.base, &subject.base, progress)?;
        let runner = CommandRunner::new(store, &change.base, environment, &policy, &read.secrets, progress, &recorder)?
            .with_network(&subject.base)?;
        let suites = declarations::suites_to_run(&runner, &subject)?;
        let of_suite = |suite: &Suite| {
            let base = build_base(&runner, suite, &change.base, &subject.base)?
                .map_err(|error| proofbox_sandbox::Error::new(error.message, error.remedy))?;
            let (unbuilt, _) =
                setup::for_change(&runner, &subject, suite, &base, &read.dependencies, &Default::default())?;
            Shuffler { runner: &runner, suite, side: unbuilt.build(&runner, &suite.without_checkers(), "change")? }
                .by(seeds)
        };
        suites.iter().filter(|suite| suite.test.is_some()).map(of_suite).collect()
    })
}
