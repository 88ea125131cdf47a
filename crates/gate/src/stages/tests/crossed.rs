//! Crosses the two sides: the base's tests on the change's code, and the change's tests on the base's.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use proofbox_git::Tree;
use proofbox_lang::{Selection, code, harness, packages_without_results};
use proofbox_model::{
    Entry, Files, Mode, Outcome, SuiteObservation, TestResult, TestRun, Unit, UnselectedTest, new_tests,
};

use super::{Subject, Trial};
use crate::Error;
use crate::bench::Bench;

/// Each new test alone costs a start of the runner, so they are tried for this long, and at least this many.
const TIME_FOR_ALONE: Duration = Duration::from_secs(30);
const FEWEST_ALONE: usize = 4;

/// The tree with the product of one tree and the harness of another.
fn grafted<'a>(
    bench: &Bench<'a>,
    product: &Tree<'a>,
    tests: &Tree<'a>,
    unnamed: &BTreeSet<String>,
    seen: &SuiteObservation,
) -> Result<Tree<'a>, Error> {
    let mut edits: Vec<(PathBuf, Option<Entry>)> = Vec::new();
    for name in &seen.changed_harness {
        let path = PathBuf::from(name);
        if harness::is_harness(name) || unnamed.contains(name) {
            edits.push((path.clone(), tests.get(&path)));
        } else if let Some(mixed) = harness::graft(name, product.read(name).as_deref(), tests.read(name).as_deref()) {
            let mode = product.get(&path).map_or(Mode::File, |entry| entry.mode);
            edits.push((path, bench.store.write_blobs(&[&mixed])?.pop().map(|oid| Entry { mode, oid })));
        }
    }
    let oid = bench.store.edited(&product.oid, &edits)?;
    Ok(product.changed(&oid, &bench.store.differences(&product.oid, &oid)?))
}

impl<'b> Trial<'_, 'b> {
    pub(super) fn cross(&self, subject: &Subject<'b>, seen: &mut SuiteObservation) -> Result<(), Error> {
        let (bench, suite) = (self.bench, self.suite);
        if let Some((old, new)) = suite.test_script(&subject.base).zip(suite.test_script(&subject.tree)) {
            seen.dropped_steps = old.dropped_in(&new);
        }
        if let Some(run) = seen.change.last().filter(|run| !run.run.succeeded() && self.part.is_none()) {
            seen.packages_without_results = packages_without_results(&subject.tree, suite, &seen.changed, run);
        }
        if seen.changed_harness.is_empty() || suite.test.is_none() {
            return Ok(());
        }
        seen.fixture_edits = fixture_edits(subject, seen);
        let (fresh, unnamed) = (new_tests(seen), subject.harness_beyond_its_names(suite));
        if seen.base.iter().flat_map(|run| &run.tests).all(|test| test.unit != Unit::Test) {
            seen.dropped_steps.extend(dropped_lines(subject, seen));
        }
        let old_tree = grafted(bench, &subject.tree, &subject.base, &unnamed, seen)?;
        // If only the harness changed, each crossing is one of the two sides.
        if old_tree.oid != subject.base.oid {
            bench.say(suite, "running the base's tests on the change, and the change's on the base");
            let new_tree = (!fresh.is_empty())
                .then(|| grafted(bench, &subject.base, &subject.tree, &unnamed, seen))
                .transpose()?;
            let observed = &*seen;
            let (on_base, (runs, unbuilt)) = bench.both(
                || new_tree.as_ref().map(|tree| self.new_on_base(tree)).transpose(),
                || self.old_on_change(&old_tree, observed),
            )?;
            runs.iter().for_each(|run| bench.cite("base-tests-on-change", &run.run));
            unbuilt.iter().for_each(|build| bench.cite("base-tests-on-change", &build.run));
            on_base
                .iter()
                .filter(|run| !run.run.log.is_empty())
                .for_each(|run| bench.cite("change-tests-on-base", &run.run));
            (seen.new_tests_on_base, seen.old_tests, seen.old_tests_unbuilt) = (on_base, runs, unbuilt);
        } else {
            seen.old_tests = seen.base.clone();
        }
        self.each_alone(&fresh, seen)
    }

    fn new_on_base(&self, tree: &Tree<'b>) -> Result<TestRun, Error> {
        let side = self.base.with_tree(self.bench, self.suite, tree, "base, with the change's tests")?;
        if side.builds_succeeded() { self.on(&side, None) } else { Ok(TestRun::default()) }
    }

    fn old_on_change(
        &self,
        tree: &Tree<'b>,
        seen: &SuiteObservation,
    ) -> Result<(Vec<TestRun>, Option<proofbox_model::BuildRun>), Error> {
        // Dependencies that were fetched for the change lie in its own layers.
        let below = if self.change.drafts.len() > self.base.drafts.len() + 1 { self.change } else { self.base };
        let side = below.with_tree(self.bench, self.suite, tree, "change, with the base's tests")?;
        if !side.builds_succeeded() && self.change.builds_succeeded() {
            return Ok((Vec::new(), side.state.builds.into_iter().find(|build| !build.run.succeeded())));
        }
        let passes = |run: &TestRun| {
            run.tests
                .iter()
                .filter(|test| test.outcome == Outcome::Passed)
                .map(|test| test.id.clone())
                .collect::<BTreeSet<_>>()
        };
        let mut runs = vec![self.on(&side, None)?];
        let agrees = |run: &TestRun| {
            !run.has_failures()
                || seen.base.first().is_some_and(|base| base.has_failures() && passes(base) == passes(run))
        };
        while runs.len() < 3 && !runs.iter().any(|run| agrees(run) || run.run.limit.is_some()) {
            runs.push(self.on(&side, None)?);
        }
        Ok((runs, None))
    }

    fn each_alone(&self, fresh: &[TestResult], seen: &mut SuiteObservation) -> Result<(), Error> {
        let (began, all) = (Instant::now(), seen.change.first().map_or(&[][..], |run| &run.tests));
        // The result if the test executed, and whether the runner left anything out.
        let once = |test: &TestResult| {
            let mut outcome = (None, true);
            for tests in selections(test, all) {
                let run = self.on(self.change, Some(Selection { tests: Some(&tests), ..Selection::default() }))?;
                let executed = || run.tests.iter().filter(|other| other.outcome != Outcome::Skipped);
                outcome = (executed().find(|other| other.id == test.id).cloned(), executed().count() < all.len());
                if outcome.0.is_some() {
                    break;
                }
            }
            Ok::<_, Error>(outcome)
        };
        let fresh: Vec<&TestResult> = fresh.iter().filter(|test| Selection::can_name(test)).collect();
        let mut unselected = Vec::new();
        for (round, pair) in fresh.chunks(2).enumerate() {
            if round * 2 >= FEWEST_ALONE && began.elapsed() > TIME_FOR_ALONE {
                break;
            }
            self.bench.say(self.suite, "running new tests alone");
            let (first, second) =
                self.bench.both(|| once(pair[0]), || pair.get(1).map(|test| once(test)).transpose())?;
            let selects = first.1;
            for (test, (result, _)) in pair.iter().zip([first].into_iter().chain(second)) {
                let Some(result) = result else {
                    unselected.push(&test.id);
                    continue;
                };
                // Chance fails a test in some runs; a missing predecessor, in all.
                for _ in (0..4).filter(|_| result.outcome == Outcome::Failed) {
                    seen.alone.extend(once(&result)?.0);
                }
                seen.alone.push(result);
            }
            if !selects {
                break;
            }
        }
        if !unselected.is_empty() {
            // No selection can name a test whose id differs in every run. Another whole run shows whether it does.
            let again = self.on(self.change, None)?;
            let describe = |id: &String| UnselectedTest {
                id: id.clone(),
                has_stable_id: again.tests.iter().any(|test| test.id == *id),
            };
            seen.unselected = unselected.into_iter().map(describe).collect();
        }
        Ok(())
    }
}

/// The selections that may run a test: itself, and for a subtest, itself with the tests that start it.
fn selections(test: &TestResult, all: &[TestResult]) -> Vec<Vec<TestResult>> {
    let is_parent = |other: &&TestResult| test.id.strip_prefix(&other.id).is_some_and(|rest| rest.starts_with(" > "));
    let with_parents: Vec<TestResult> = all.iter().filter(is_parent).chain([test]).cloned().collect();
    [vec![test.clone()]].into_iter().chain((with_parents.len() > 1).then_some(with_parents)).collect()
}

/// Where only an exit status is known, a test script's lines are all there is to its tests.
fn dropped_lines(subject: &Subject<'_>, seen: &SuiteObservation) -> Vec<String> {
    let lines = |text: &str| {
        text.lines()
            .map(|line| line.trim().to_owned())
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .collect::<Vec<_>>()
    };
    let dropped = |path: &String| {
        let (old, new) = (lines(&subject.base.text(path)?), lines(&subject.tree.text(path).unwrap_or_default()));
        let stops_early = |lines: &[String]| {
            lines.iter().filter(|line| line.contains("exit 0") || line.contains("set +e") || *line == "exit").count()
        };
        old.iter()
            .find(|line| !new.contains(line))
            .or(old.last().filter(|_| stops_early(&new) > stops_early(&old)))
            .cloned()
    };
    let is_script = |path: &&String| !code::is_source(path) && !proofbox_lang::is_manifest(path);
    seen.changed_harness.iter().filter(is_script).filter_map(dropped).collect()
}

/// The first lines that differ in fixtures and snapshots, which is where their tests' expectations are.
fn fixture_edits(subject: &Subject<'_>, seen: &SuiteObservation) -> String {
    let lines = |path: &String| {
        let (old, new) = (subject.base.text(path)?, subject.tree.text(path)?);
        let only = |one: &str, other: &str| {
            one.lines().find(|line| !other.lines().any(|known| known == *line)).unwrap_or_default().trim().to_owned()
        };
        (old.len() < 1 << 16 && !old.contains('\0'))
            .then(|| format!("{path} was: {}\n{path} now: {}\n", only(&old, &new), only(&new, &old)))
    };
    seen.changed_harness.iter().filter(|path| !code::is_source(path)).filter_map(lines).take(2).collect()
}
