//! Warns of a failure while a long suite is still running.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use proofbox_ecosystems::{Part, Selection};
use proofbox_judge::plan::BaseResults;
use proofbox_judge::{Outcome, SuiteFacts, TestResult, TestRun};
use proofbox_report::Files;
use proofbox_report::text::{has_word, some_of};
use proofbox_store::Error;
use proofbox_workspace::{BuiltTree, TestOptions};

use crate::context::CheckContext;
use crate::stages::tests::comparison::SuiteComparison;

/// A suite that is faster than this needs no early warning.
const LONG_MS: u64 = 10_000;
/// The early run takes a core from the whole one, so its tests may have at most this share of the time.
const MAX_PERCENT: u64 = 20;

impl SuiteComparison<'_, '_> {
    /// Runs the whole suite. If it is slow, the tests nearest to the change run alongside, and the user is warned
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
        let (is_over, has_warned) = (AtomicBool::new(false), AtomicBool::new(false));
        let warn = |run: &TestRun, next: &str| {
            let broken = &run.ids(Outcome::Failed) & &base.ids(Outcome::Passed);
            if !broken.is_empty() && run.run.limit.is_none() && !has_warned.swap(true, Ordering::Relaxed) {
                self.runner.progress.warn(&format!("seems to break {}; {next}", some_of(&Vec::from_iter(broken))));
            }
        };
        let warn_early = || {
            let part = self.nearest_tests(context, base, facts)?;
            let selection = Some(Selection { part: Some(&part), ..Selection::default() });
            let options = TestOptions { selection, ..options };
            let run = side.test(self.runner, self.suite, options, &|_| is_over.load(Ordering::Relaxed)).ok()?;
            warn(&run, "the whole suite is still running");
            Some(())
        };
        std::thread::scope(|scope| {
            let early = std::thread::Builder::new()
                .stack_size(proofbox_syntax::PARSER_STACK_BYTES)
                .spawn_scoped(scope, warn_early);
            let whole = self.run_with_timeout(side, options);
            is_over.store(true, Ordering::Relaxed);
            drop(early);
            whole.inspect(|run| warn(run, "further runs will make sure"))
        })
    }

    /// The first of these that is quick enough: the tests that ran the changed functions or can reach them, those whose
    /// file names one of them, and those that are named after one.
    fn nearest_tests(&self, context: &CheckContext<'_>, base: &TestRun, facts: &SuiteFacts) -> Option<Part> {
        let is_quick = |part: &Part| {
            let kept: Vec<u64> =
                base.tests.iter().filter(|test| !part.leaves_out(test)).map(|test| test.micros + 1).collect();
            let all: u64 = base.tests.iter().map(|test| test.micros + 1).sum();
            !kept.is_empty() && kept.iter().sum::<u64>() * 100 <= all * MAX_PERCENT
        };
        let reachable = self.choose_tests(context, base, facts).ok().and_then(Result::ok);
        reachable.filter(is_quick).or_else(|| {
            let code = context.instrumentation.files.iter().flat_map(|file| &file.code);
            let names: BTreeSet<&str> =
                code.filter_map(|code| code.function.as_ref()?.rsplit(['.', ':']).next()).collect();
            let mut files: BTreeSet<&String> = base.tests.iter().filter_map(|test| test.file.as_ref()).collect();
            files.retain(|file| {
                self.subject.tree.text(file).is_some_and(|text| names.iter().any(|name| has_word(&text, name)))
            });
            let is_near = |test: &TestResult| test.file.as_ref().is_some_and(|file| files.contains(file));
            let is_named = |test: &TestResult| names.iter().any(|name| test.id.contains(name));
            let choices: [&dyn Fn(&TestResult) -> bool; 2] = [&is_near, &is_named];
            choices.into_iter().map(|is_wanted| Part::keeping(self.suite, base, is_wanted, None)).find(is_quick)
        })
    }
}
