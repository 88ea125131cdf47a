//! Runs the base's tests on the change's code, and the change's tests on the base's code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proofbox_ecosystems::results::{misses_coverage_threshold, packages_without_results};
use proofbox_ecosystems::{Part, Selection, harness};
use proofbox_git::Tree;
use proofbox_judge::{BuildRun, CrossedFacts, SuiteFacts, TestRun, Unit, plan};
use proofbox_report::text::has_word;
use proofbox_report::{Entry, Files, Mode};
use proofbox_store::Error;
use proofbox_syntax::harness::{in_test_folder, is_harness, is_shared_fixture, names_tests};
use proofbox_syntax::is_source;
use proofbox_syntax::renames::Renames;
use proofbox_workspace::{BuiltTree, CommandRunner, TestOptions};

use crate::stages::tests::comparison::SuiteComparison;
use crate::subject::Subject;

/// Combines the product code of one tree with the tests of another. `renames` lead to the product's names.
fn with_tests_of<'a>(
    runner: &CommandRunner<'a>,
    product: &Tree<'a>,
    (tests, renames): (&Tree<'a>, &Renames),
    unnamed: &BTreeSet<String>,
    facts: &SuiteFacts,
) -> Result<Tree<'a>, Error> {
    let mut edits: Vec<(PathBuf, Option<Entry>)> = Vec::new();
    for name in &facts.changed_harness {
        let path = PathBuf::from(name);
        let renamed = renames.applied_to(tests).read(name);
        if (is_harness(name) || unnamed.contains(name)) && renamed == tests.read(name) {
            edits.push((path.clone(), tests.get(&path)));
        } else if let Some(mixed) = harness::swap_tests(name, product.read(name).as_deref(), renamed.as_deref()) {
            let mode = product.get(&path).map_or(Mode::File, |entry| entry.mode);
            edits.push((path, runner.store.git.write_blobs(&[&mixed])?.pop().map(|oid| Entry { mode, oid })));
        }
    }
    let oid = runner.store.git.edited(&product.oid, &edits)?;
    Ok(product.changed(&oid, &runner.store.git.differences(&product.oid, &oid)?))
}

/// The base's tests with the change's code, and their runs so far.
pub(super) struct OldTests<'a> {
    side: BuiltTree<'a>,
    runs: Vec<TestRun>,
}

impl<'b> SuiteComparison<'_, 'b> {
    /// Builds the base's tests against the change, and runs them once. It needs no results, so it can be done early.
    pub(super) fn begin_old_tests(&self, facts: &SuiteFacts, bytecode: bool) -> Result<Option<OldTests<'b>>, Error> {
        self.old_tree(facts)?.map(|tree| self.first_old_run(&tree, bytecode)).transpose()
    }

    /// `None` if only tests changed. The two mixed trees then equal the base and the change.
    fn old_tree(&self, facts: &SuiteFacts) -> Result<Option<Tree<'b>>, Error> {
        let (subject, unnamed) = (self.subject, self.subject.implicit_harness_files(self.suite));
        let tree = with_tests_of(self.runner, &subject.tree, (&subject.base, subject.renames()), &unnamed, facts)?;
        Ok(Some(tree).filter(|tree| tree.oid != subject.base.oid))
    }

    fn first_old_run(&self, tree: &Tree<'b>, bytecode: bool) -> Result<OldTests<'b>, Error> {
        let below = if self.sides.has_own_setup { self.change()? } else { &self.sides.base };
        let side = below.with_tree(self.runner, self.suite, tree, "change, with the base's tests")?;
        let run = || self.run_with(&side, TestOptions { bytecode, ..self.options(None) });
        let first = (side.builds_succeeded() || !self.change()?.builds_succeeded()).then(run).transpose()?;
        Ok(OldTests { side, runs: first.into_iter().collect() })
    }

    /// A promised fix is judged by the whole suite, in which a test may fail otherwise than without the rest.
    pub(super) fn cross(
        &self,
        facts: &SuiteFacts,
        begun: Option<OldTests<'b>>,
        has_must_fix: bool,
    ) -> Result<CrossedFacts, Error> {
        let (runner, subject, suite, mut crossed) = (self.runner, self.subject, self.suite, CrossedFacts::default());
        if let Some((old, new)) = suite.test_script(&subject.base).zip(suite.test_script(&subject.tree)) {
            crossed.dropped_steps = old.dropped_in(&new);
        }
        if let Some(run) = facts.change.last().filter(|run| !run.run.succeeded() && self.part.is_none()) {
            crossed.packages_without_results = packages_without_results(&subject.tree, suite, &facts.changed, run);
        }
        if facts.changed_harness.is_empty() || suite.test.is_none() {
            return Ok(crossed);
        }
        crossed.fixture_edits = fixture_edits(subject, facts);
        if facts.base.iter().flat_map(|run| &run.tests).all(|test| test.unit != Unit::Test) {
            crossed.dropped_steps.extend(dropped_lines(subject, facts));
        }
        let Some(old_tree) = self.old_tree(facts)? else {
            return Ok(CrossedFacts { old_tests: facts.base.clone(), ..crossed });
        };
        let unnamed = subject.implicit_harness_files(suite);
        runner.say(suite, "running the base's tests on the change, and the change's on the base");
        let new_tree = plan::needs_new_tests_on_base(facts).then(|| {
            with_tests_of(runner, &subject.base, (&subject.tree, &subject.renames().reversed()), &unnamed, facts)
        });
        let new_tree = new_tree.transpose()?;
        let (new_tests_on_base, (old_tests, old_tests_unbuilt)) = runner.both(
            || new_tree.as_ref().map(|tree| self.new_on_base(tree, facts, has_must_fix)).transpose(),
            || self.old_on_change(begun.map_or_else(|| self.first_old_run(&old_tree, self.bytecode), Ok)?, facts),
        )?;
        old_tests.iter().for_each(|run| runner.recorder.cite("base-tests-on-change", &run.run));
        old_tests_unbuilt.iter().for_each(|build| runner.recorder.cite("base-tests-on-change", &build.run));
        let logged = new_tests_on_base.iter().filter(|run| !run.run.log.is_empty());
        logged.for_each(|run| runner.recorder.cite("change-tests-on-base", &run.run));
        let is_test = |path: &String| names_tests(path) || (in_test_folder(path) && !is_shared_fixture(path));
        crossed.old_tests_cover_too_little = facts.changed_harness.iter().all(is_test)
            && old_tests.last().is_some_and(|run| misses_coverage_threshold(&run.run));
        Ok(CrossedFacts { new_tests_on_base, old_tests, old_tests_unbuilt, ..crossed })
    }

    fn new_on_base(&self, tree: &Tree<'b>, facts: &SuiteFacts, is_whole: bool) -> Result<TestRun, Error> {
        let side = self.sides.base.with_tree(self.runner, self.suite, tree, "base, with the change's tests")?;
        if !side.builds_succeeded() {
            return Ok(TestRun::default());
        }
        let can_narrow = !is_whole && self.part.is_none() && self.suite.can_skip_test_files();
        let edited = plan::edited_tests(facts).filter(|_| can_narrow && !names_edited_file(self.subject, facts));
        if let Some((edited, whole)) = edited.zip(facts.change.first()) {
            let files = facts.changed_harness.iter().cloned().collect();
            let part = Part::keeping(self.suite, whole, &|test| edited.contains(&test.id), Some(files));
            let run = |side| self.run_on(side, Some(Selection { part: Some(&part), ..Selection::default() }));
            let (on_base, on_change) = self.runner.both(|| run(&side), || run(self.change()?))?;
            if plan::pass_without_others(facts, &edited, &on_change) {
                return Ok(on_base);
            }
        }
        self.run_on(&side, None)
    }

    fn old_on_change(
        &self,
        begun: OldTests<'b>,
        facts: &SuiteFacts,
    ) -> Result<(Vec<TestRun>, Option<BuildRun>), Error> {
        let OldTests { side, mut runs } = begun;
        if runs.is_empty() {
            return Ok((runs, side.state.builds.into_iter().find(|build| !build.run.succeeded())));
        }
        while plan::needs_old_tests_run(facts, &runs) {
            runs.push(self.run_with(&side, TestOptions { bytecode: false, ..self.options(None) })?);
        }
        Ok((runs, None))
    }
}

/// Whether the rest of the harness may import a file that the change edits, and so expect something else too.
fn names_edited_file(subject: &Subject<'_>, facts: &SuiteFacts) -> bool {
    let stems = Vec::from_iter(facts.changed_harness.iter().filter_map(|path| Path::new(path).file_stem()?.to_str()));
    let is_other = |path: &&str| is_source(path) && is_harness(path) && !facts.changed_harness.contains(*path);
    let mut others = subject.tree.paths().into_iter().filter(is_other);
    // A test's function often has the name of some file.
    let names_one = |line: &str| !line.contains("def ") && stems.iter().any(|stem| has_word(line, stem));
    others.any(|file| subject.tree.text(file).is_some_and(|text| text.lines().any(names_one)))
}

/// Lines that the change drops from test scripts. If only an exit status is known, those lines stand for the tests.
fn dropped_lines(subject: &Subject<'_>, facts: &SuiteFacts) -> Vec<String> {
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
    let is_script = |path: &&String| !is_source(path) && !proofbox_ecosystems::is_manifest(path);
    facts.changed_harness.iter().filter(is_script).filter_map(dropped).collect()
}

/// The first lines that differ in fixtures and snapshots, which is where their tests' expectations are.
fn fixture_edits(subject: &Subject<'_>, facts: &SuiteFacts) -> String {
    let lines = |path: &String| {
        let (old, new) = (subject.base.text(path)?, subject.tree.text(path)?);
        let only = |one: &str, other: &str| {
            one.lines().find(|line| !other.lines().any(|known| known == *line)).unwrap_or_default().trim().to_owned()
        };
        (old.len() < 1 << 16 && !old.contains('\0'))
            .then(|| format!("{path} was: {}\n{path} now: {}\n", only(&old, &new), only(&new, &old)))
    };
    facts.changed_harness.iter().filter(|path| !is_source(path)).filter_map(lines).take(2).collect()
}
