//! Runs only the tests that a change can reach: in a quick check, or as an early warning during a long suite.

use std::sync::atomic::{AtomicBool, Ordering};

use proofbox_ecosystems::{AffectedTests, Part, Selection, Suite};
use proofbox_judge::plan::BaseResults;
use proofbox_judge::{Outcome, SuiteFacts, TestResult, TestRun, names_test};
use proofbox_report::text::some_of;
use proofbox_report::{Entry, Mode};
use proofbox_store::Error;
use proofbox_workspace::{BuiltTree, TestOptions};

use crate::context::CheckContext;
use crate::impact;
use crate::stages::tests::comparison::SuiteComparison;

/// A suite that is faster than this needs no early warning.
const LONG_MS: u64 = 5000;

/// The part of a suite that a change can reach, or why it cannot be determined. `base` is a whole run of the built
/// base, `side`.
pub(crate) fn reached(
    &CheckContext { runner, subject, must_fix, .. }: &CheckContext<'_>,
    suite: &Suite,
    side: &BuiltTree<'_>,
    base: &TestRun,
    facts: &SuiteFacts,
) -> Result<Result<Part, String>, Error> {
    let links = subject.tree.entries_of_kind("links", &|_, entry| entry.mode == Mode::Symlink)?;
    let target = |link: &Entry| Ok(String::from_utf8_lossy(&runner.store.git.blob(&link.oid)?).into_owned());
    let linked = links.values().map(target).collect::<Result<Vec<_>, Error>>()?;
    let mut affected = AffectedTests {
        suite,
        tree: &subject.tree,
        changed: &facts.changed,
        base,
        linked: &linked,
        wanted: Default::default(),
    };
    let is_wanted = |test: &&TestResult| {
        let last = |name: &str| name.rsplit("::").next().is_some_and(|last| names_test(last, &test.id));
        must_fix.iter().any(|name| name.contains(&test.id) || last(name))
    };
    affected.wanted.extend(base.tests.iter().filter(is_wanted).filter_map(TestResult::home).map(String::as_str));
    let inputs = side.state.setup_inputs(&subject.differences);
    if let Some(why) = affected.why_unknown() {
        return Ok(Err(why));
    } else if suite.refresh.is_some() && !inputs.is_empty() {
        return Ok(Err(format!("setup reads {}", some_of(&inputs))));
    }
    Ok(affected.answer(&impact::outlines(runner.store, &subject.tree)?))
}

impl SuiteComparison<'_, '_> {
    /// Runs the whole suite. If it is slow, the tests that the change can reach run alongside, and the user is warned
    /// at once of their failures. That extra run does not affect the verdict.
    pub(super) fn run_with_early_warning(
        &self,
        context: &CheckContext<'_>,
        known: &BaseResults,
        facts: &SuiteFacts,
        options: TestOptions<'_>,
    ) -> Result<TestRun, Error> {
        let Some(base) = known.runs.first().filter(|run| run.run.ms >= LONG_MS && self.runner.width() > 1) else {
            return self.run_with_timeout(self.change, options);
        };
        let is_over = AtomicBool::new(false);
        let warn_early = || {
            let part = reached(context, self.suite, self.base, base, facts).ok()?.ok()?;
            let micros: u64 = base.tests.iter().filter(|test| !part.leaves_out(test)).map(|test| test.micros).sum();
            let selection =
                (micros / 1000 < base.run.ms / 3).then_some(Selection { part: Some(&part), ..Selection::default() })?;
            let run = self
                .change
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
            let whole = self.run_with_timeout(self.change, options);
            is_over.store(true, Ordering::Relaxed);
            drop(early);
            whole
        })
    }
}
