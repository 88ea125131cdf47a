//! Runs only the tests that a change can reach: as all of a quick check, or ahead of a long suite.

use std::sync::atomic::{AtomicBool, Ordering};

use proofbox_lang::code::reached::Question;
use proofbox_lang::{Part, Selection, Suite};
use proofbox_model::text::some_of;
use proofbox_model::{Dispute, Entry, Mode, Outcome, SuiteObservation, TestResult, TestRun, Unit, dispute, names_test};

use super::base::BaseResults;
use super::{Subject, Trial, against, needs_copy};
use crate::Error;
use crate::bench::Bench;
use crate::side::Side;

/// A shorter suite's verdict comes soon enough.
const LONG_MS: u64 = 5000;

/// The part of a suite that a change can reach, or why it cannot be told. `base` is a whole run of `side`.
pub(crate) fn reached(
    bench: &Bench<'_>,
    suite: &Suite,
    side: &Side<'_>,
    subject: &Subject<'_>,
    base: &TestRun,
    seen: &SuiteObservation,
) -> Result<Result<Part, String>, Error> {
    let links = subject.tree.entries_of_kind("links", &|_, entry| entry.mode == Mode::Symlink)?;
    let target = |link: &Entry| Ok(String::from_utf8_lossy(&bench.store.blob(&link.oid)?).into_owned());
    let linked = links.values().map(target).collect::<Result<Vec<_>, Error>>()?;
    let mut question = Question {
        suite,
        tree: &subject.tree,
        changed: &seen.changed,
        base,
        linked: &linked,
        wanted: Default::default(),
    };
    let is_wanted = |test: &&TestResult| {
        let last = |name: &str| name.rsplit("::").next().is_some_and(|last| names_test(last, &test.id));
        bench.must_fix.iter().any(|name| name.contains(&test.id) || last(name))
    };
    question.wanted.extend(base.tests.iter().filter(is_wanted).filter_map(TestResult::home).map(String::as_str));
    let inputs = side.state.setup_inputs(&subject.differences);
    if let Some(why) = question.is_beyond_telling() {
        return Ok(Err(why));
    } else if suite.refresh.is_some() && !inputs.is_empty() {
        return Ok(Err(format!("setup reads {}", some_of(&inputs))));
    }
    Ok(question.answer(&bench.gate.outlines(&subject.tree)?))
}

impl Trial<'_, '_> {
    /// Returns how many tests were left out; or why none can be, and then nothing has been observed.
    pub(super) fn in_part(
        &mut self,
        subject: &Subject<'_>,
        known: Option<&BaseResults>,
        seen: &mut SuiteObservation,
    ) -> Result<Result<usize, String>, Error> {
        let Some((known, whole)) = known.and_then(|known| Some((known, known.runs.first()?))) else {
            return Ok(Err("they had not yet run on this base".into()));
        };
        let part = match reached(self.bench, self.suite, self.base, subject, whole, seen)? {
            Ok(part) => &*self.part.insert(part),
            Err(why) => return Ok(Err(why)),
        };
        let left_out = whole.tests.iter().filter(|test| part.leaves_out(test) && test.unit == Unit::Test).count();
        let base: Vec<TestRun> = known.runs.iter().cloned().map(|run| self.less_what_was_left_out(run)).collect();
        self.bench.say(self.suite, "testing what the change can reach");
        let first = self.first(None)?;
        let mut observed = against(seen, &base, &first);
        let is_missing =
            |test: &TestResult| test.unit == Unit::Test && first.tests.iter().all(|other| other.id != test.id);
        let skips = |run: &TestRun| run.tests.iter().filter(|test| test.outcome == Outcome::Skipped).count();
        if dispute(&observed) != Dispute::None
            || first.has_failures()
            || !self.bench.must_fix.is_empty()
            || base[0].tests.iter().any(is_missing)
            || skips(&first) != skips(&base[0])
        {
            // Leaving tests out may be the cause, and then it does the same to the base. Or the cache may be out of date.
            let again = self.on_base(known.copied)?;
            let control = against(&SuiteObservation::default(), &base, &again);
            if dispute(&control) != Dispute::None || skips(&again) != skips(&base[0]) || needs_copy(&first) {
                self.part = None;
                return Ok(Err("some behave otherwise without the rest".into()));
            }
            observed.base = vec![again];
        }
        self.settle(subject, known.copied, Vec::new(), &mut observed)?;
        (seen.base, seen.change) = (observed.base, observed.change);
        Ok(Ok(left_out))
    }

    /// A runner may have run them all the same, or report each file that it skipped as one that passed.
    pub(super) fn less_what_was_left_out(&self, mut run: TestRun) -> TestRun {
        if let Some(part) = &self.part {
            run.tests.retain(|test| !part.leaves_out(test));
        }
        run
    }

    /// Runs the whole suite. If that takes long, the tests that the change can reach run beside it, and the user
    /// hears at once of those that fail. They decide nothing.
    pub(super) fn forewarned(
        &self,
        subject: &Subject<'_>,
        known: &BaseResults,
        seen: &SuiteObservation,
    ) -> Result<TestRun, Error> {
        let Some(base) = known.runs.first().filter(|run| run.run.ms >= LONG_MS && self.bench.width() > 1) else {
            return self.first(None);
        };
        let is_over = AtomicBool::new(false);
        let forewarn = || {
            let part = reached(self.bench, self.suite, self.base, subject, base, seen).ok()?.ok()?;
            let micros: u64 = base.tests.iter().filter(|test| !part.leaves_out(test)).map(|test| test.micros).sum();
            let selection =
                (micros / 1000 < base.run.ms / 3).then_some(Selection { part: Some(&part), ..Selection::default() })?;
            let run = self
                .change
                .test(self.bench, self.suite, self.manner(Some(selection)), &|_| is_over.load(Ordering::Relaxed))
                .ok()?;
            let passed = |id: &String| base.tests.iter().any(|test| test.id == *id && test.outcome == Outcome::Passed);
            let failed = run.tests.iter().filter(|test| test.outcome == Outcome::Failed && run.run.limit.is_none());
            let failed: Vec<&String> = failed.map(|test| &test.id).filter(|id| passed(id)).collect();
            (!failed.is_empty()).then(|| {
                self.bench
                    .progress
                    .warn(&format!("seems to break {}; the whole suite is still running", some_of(&failed)))
            })
        };
        std::thread::scope(|scope| {
            let early =
                std::thread::Builder::new().stack_size(proofbox_lang::syntax::STACK).spawn_scoped(scope, forewarn);
            let whole = self.first(None);
            is_over.store(true, Ordering::Relaxed);
            drop(early);
            whole
        })
    }
}
