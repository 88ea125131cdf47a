//! One suite's comparison: the search in two sandboxes, and the confirmation in two fresh ones.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::Instant;

use proofbox_calls::{
    Budget, Candidate, Catalog, DifferenceKind, Gap, Proven, RecordedCall, SearchResult, Witness, confirm, search,
};
use proofbox_ecosystems::Suite;
use proofbox_ecosystems::calls::{CallHarness, TestContext, WorkerSource};
use proofbox_judge::{CallFacts, Intent, Outcome, SuiteFacts, plan};
use proofbox_report::SandboxMode;
use proofbox_store::Error;
use proofbox_workspace::BuiltTree;

use super::language::{self, LanguageCalls};
use super::observed;
use super::worker::SandboxWorker;
use crate::context::CheckContext;
use crate::stages::build::BuiltSides;
use crate::stages::tests::results_cache::ResultsCache;

/// Each further changed function adds a quarter to the inputs, up to twice as many.
const MAX_QUARTERS: usize = 8;
const MIN_MICROS: u64 = 1_200_000;
/// Of the time that the tests take.
const PERCENT_OF_TESTS: u64 = 10;
const FACTOR_OF_A_REVIEW: usize = 100;
const MAX_CONFIRMATIONS: usize = 10;

/// What the search needs of the suite's tests.
struct TestResults {
    recorded: Vec<RecordedCall>,
    intent: Intent,
    micros: u64,
    /// A passing test's runner and file.
    example: Option<(String, String)>,
}

impl TestResults {
    fn of(facts: &SuiteFacts) -> Self {
        let runs = || facts.change.iter().chain(&facts.traced);
        let passing = runs().flat_map(|run| &run.tests).filter(|test| test.outcome == Outcome::Passed);
        let examples = passing.filter_map(|test| test.runner.clone().zip(test.file.clone()));
        Self {
            recorded: runs().flat_map(|run| run.trace.calls.iter().cloned()).collect(),
            intent: Intent::of(facts),
            micros: runs().map(|run| run.run.ms * 1000).min().unwrap_or(0),
            example: examples.min_by_key(|(_, file)| (!file.contains("test") && !file.contains("spec"), file.clone())),
        }
    }
}

/// Ends the wait for the tests, also if they end in an error.
struct Release<'a>(&'a OnceLock<Option<TestResults>>);

impl Drop for Release<'_> {
    fn drop(&mut self) {
        let _ = self.0.set(None);
    }
}

/// Runs `test`, which adds the suite's results to `facts`, and compares the suite's changed functions beside it.
pub(crate) fn beside_tests<'a, T>(
    context: &CheckContext<'a>,
    (suites, suite): (&[Suite], &Suite),
    sides: &BuiltSides<'a>,
    facts: &mut SuiteFacts,
    test: impl FnOnce(&mut SuiteFacts) -> Result<T, Error>,
) -> Result<(T, CallFacts), Error> {
    let (languages, tests) = (language::of_suite(context, suites, suite), OnceLock::new());
    let compare = |LanguageCalls { harness, catalog }: &LanguageCalls| {
        let source = harness.source(&context.subject.tree, &suite.dir, catalog);
        Comparison { context, suite, sides, harness: *harness, catalog, source, tests: &tests }.run()
    };
    std::thread::scope(|scope| {
        let release = Release(&tests);
        let threads: Vec<_> = languages.iter().map(|language| scope.spawn(|| compare(language))).collect();
        let tested = test(facts)?;
        if threads.is_empty() {
            return Ok((tested, CallFacts::default()));
        }
        let _ = release.0.set(plan::needs_comparison(facts).then(|| TestResults::of(facts)));
        let (began, mut all) = (Instant::now(), CallFacts::default());
        for thread in threads {
            all.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        if !all.functions.is_empty() {
            context.runner.recorder.add_time("compare", began.elapsed());
        }
        Ok((tested, all))
    })
}

struct Comparison<'a, 'b> {
    context: &'a CheckContext<'b>,
    suite: &'a Suite,
    sides: &'a BuiltSides<'b>,
    harness: &'a dyn CallHarness,
    catalog: &'a Catalog,
    source: Option<WorkerSource>,
    /// `None` in it if the tests leave nothing to compare.
    tests: &'a OnceLock<Option<TestResults>>,
}

/// A search's result, and the catalog with the locations that the workers found.
type Searched = (SearchResult, Catalog);

impl Comparison<'_, '_> {
    fn run(&self) -> Result<CallFacts, Error> {
        let (CheckContext { runner, subject, .. }, catalog) = (*self.context, self.catalog);
        // Elsewhere, sandboxes may be scarce.
        let is_wanted = runner.environment.mode() == SandboxMode::Native || self.tests.wait().is_some();
        let entries = || {
            catalog
                .changed()
                .flat_map(|function| catalog.callers(function).into_keys())
                .map(|id| &catalog.functions[&id])
        };
        let searched = match &self.sides.instrumented {
            _ if runner.environment.mode() == SandboxMode::Local => Err(Gap::NoSandbox),
            _ if entries().all(|function| function.is_new) || (self.harness.is_compiled() && self.source.is_none()) => {
                Err(Gap::NoPublicCaller)
            }
            Some(instrumented) if is_wanted => {
                self.with_workers(instrumented, catalog, |workers| self.search(workers))?.ok_or(Gap::NoWorker)
            }
            _ => Err(Gap::NoWorker),
        };
        let Some(tests) = self.tests.wait() else { return Ok(CallFacts::default()) };
        let functions = |catalog, tallies, gap| observed::functions(&subject.tree, self.harness, catalog, tallies, gap);
        let (result, catalog) = match &searched {
            Ok(searched) => searched,
            Err(gap) => {
                return Ok(CallFacts {
                    functions: functions(catalog, &Default::default(), *gap),
                    ..CallFacts::default()
                });
            }
        };
        let example = tests.example.as_ref().map(|(runner, file)| (runner.as_str(), file.as_str()));
        let project = TestContext { files: &subject.tree, dir: &self.suite.dir, catalog, example };
        let describe = |(candidate, witness): (&Candidate, Witness)| {
            observed::difference(
                self.harness,
                &project,
                &result.tallies.get(&candidate.function).cloned().unwrap_or_default(),
                candidate,
                &witness,
            )
        };
        Ok(CallFacts {
            inputs: result.inputs,
            requests: 0,
            markers_of_differing_tests: result.markers_of_differing_tests.clone(),
            ran_out_of_time: result.ran_out_of_time,
            functions: functions(catalog, &result.tallies, Gap::NoWorker),
            differences: self.witnesses(catalog, &result.candidates)?.into_iter().map(describe).collect(),
        })
    }

    /// Runs `work` with a worker for the base and one for `change`, each in a new sandbox.
    fn with_workers<T>(
        &self,
        change: &BuiltTree<'_>,
        catalog: &Catalog,
        work: impl Fn([SandboxWorker<'_>; 2]) -> T,
    ) -> Result<T, Error> {
        let (runner, suite) = (self.context.runner, self.suite);
        let kept =
            ResultsCache { runner, suite, base: &self.sides.base }.worker_file().filter(|_| runner.reuses_results);
        self.sides.base.in_closed_sandbox(runner, suite, |base| {
            change.in_closed_sandbox(runner, suite, |change| {
                let [mut base, mut change] =
                    [base, change].map(|sandbox| SandboxWorker::new(sandbox, self.harness, catalog));
                if let Some(source) = &self.source {
                    std::thread::scope(|scope| {
                        scope.spawn(|| match &kept {
                            Some(kept) => base.build_once(source, kept),
                            None => base.build(source),
                        });
                        change.build(source);
                    });
                }
                work([base, change])
            })
        })?
    }

    fn search(&self, [mut base, mut change]: [SandboxWorker<'_>; 2]) -> Option<Searched> {
        let (runner, mut catalog) = (self.context.runner, self.catalog.clone());
        let locations = std::thread::scope(|scope| {
            scope.spawn(|| base.start());
            change.start()
        });
        for (name, log) in [("base-calls", &base.log), ("change-calls", &change.log)] {
            let is_telling = base.is_broken || change.is_broken || !self.harness.is_compiled();
            let _ = (is_telling && !log.trim().is_empty()).then(|| runner.cite_text(name, log));
        }
        let tests = self.tests.wait().as_ref().filter(|_| !base.is_broken && !change.is_broken)?;
        let budget = self.budget(tests);
        runner.say(self.suite, &format!("making up to {} calls on both the base and the change", budget.inputs));
        let is_unloaded = |id: u32| locations.as_ref().is_some_and(|all| !all.contains_key(&id));
        let unloaded: BTreeSet<String> = catalog
            .functions
            .values()
            .filter(|one| one.is_public && !one.is_new && is_unloaded(one.id))
            .map(|one| one.path.clone())
            .collect();
        for (id, location) in locations.into_iter().flatten() {
            catalog
                .functions
                .get_mut(&id)
                .filter(|function| function.is_public)
                .into_iter()
                .for_each(|function| function.location = location.clone());
        }
        let Intent { has_test, mut markers, doubtful } = tests.intent.clone();
        // No test can be seen to enter these.
        markers.extend(
            catalog.changed().filter(|function| has_test && !function.has_entry_marker).map(|function| function.id),
        );
        let proven = Proven { markers, doubtful };
        let (mut base, mut change) = (base, change);
        (base.catalog, change.catalog) = (&catalog, &catalog);
        let mut result = search(&catalog, &tests.recorded, proven, [&mut base, &mut change], budget);
        result.tallies.retain(|id, tally| tally.gap.is_none() || !unloaded.contains(&catalog.functions[id].path));
        drop((base, change));
        Some((result, catalog))
    }

    fn budget(&self, tests: &TestResults) -> Budget {
        let factor = if self.context.is_review { FACTOR_OF_A_REVIEW } else { 1 };
        let inputs = self.harness.inputs() * MAX_QUARTERS.min(3 + self.catalog.changed().count()) / 4;
        Budget {
            inputs: inputs * factor,
            micros: (MIN_MICROS * factor as u64).max(tests.micros * PERCENT_OF_TESTS / 100),
        }
    }

    /// One for each changed function. What can only become a note is taken as the search saw it; all else has to recur
    /// in fresh sandboxes, on the change without markers.
    fn witnesses<'c>(
        &self,
        catalog: &Catalog,
        candidates: &'c [Candidate],
    ) -> Result<Vec<(&'c Candidate, Witness)>, Error> {
        let is_minor = |one: &&Candidate| {
            !one.is_tied_to_literals
                && (one.kind == DifferenceKind::Wording || (one.is_covered && one.kind != DifferenceKind::Crash))
        };
        let (minor, major): (Vec<&Candidate>, Vec<&Candidate>) = candidates.iter().partition(is_minor);
        let is_new = |found: &[(&Candidate, Witness)], candidate: &Candidate| {
            found.iter().all(|(earlier, _)| !candidate.suspects.contains(&earlier.function))
        };
        let confirm_all = |[mut base, mut change]: [SandboxWorker<'_>; 2]| {
            let (mut found, mut attempts) = (Vec::new(), 0..MAX_CONFIRMATIONS);
            for candidate in &major {
                if is_new(&found, candidate) && attempts.next().is_some() {
                    found.extend(
                        confirm(&mut [&mut base, &mut change], candidate, catalog.has_entry_markers)
                            .map(|witness| (*candidate, witness)),
                    );
                }
            }
            found
        };
        let mut found = match major.is_empty() {
            true => Vec::new(),
            false => self.with_workers(self.sides.change(self.context.runner, self.suite)?, catalog, confirm_all)?,
        };
        for candidate in minor {
            let seen = candidate
                .examples
                .first()
                .and_then(|(input, [base, again, change])| Witness::of(input, &[base, again], &[change]));
            found.extend(seen.filter(|_| is_new(&found, candidate)).map(|witness| (candidate, witness)));
        }
        Ok(found)
    }
}
