//! Chooses the tests that a change can reach: by imports, by the files that tests opened on the base, and by the
//! functions that they ran there.

use std::collections::BTreeSet;

use proofbox_ecosystems::{AffectedTests, Part, Suite, harness};
use proofbox_judge::{ChangedFile, Grain, Outcome, SuiteFacts, TestResult, TestRun, Unit, names_test};
use proofbox_report::text::{has_word, some_of};
use proofbox_report::{Entry, Files, Mode};
use proofbox_store::Error;
use proofbox_syntax::harness::{is_harness, may_hold_inline_tests, names_tests};
use proofbox_syntax::is_source;
use proofbox_workspace::BuiltTree;

use crate::context::CheckContext;
use crate::impact;
use crate::stages::tests::comparison::SuiteComparison;
use crate::stages::tests::function_index::FunctionIndex;

fn is_promised(must_fix: &[String], test: &TestResult) -> bool {
    let last = |name: &str| name.rsplit("::").next().is_some_and(|last| names_test(last, &test.id));
    must_fix.iter().any(|name| name.contains(&test.id) || last(name))
}

/// The part of a suite that a change can reach by imports, or why it cannot be determined. `base` is a whole run of the
/// built base, `side`.
pub(crate) fn reached(
    context: &CheckContext<'_>,
    suite: &Suite,
    side: &BuiltTree<'_>,
    base: &TestRun,
    facts: &SuiteFacts,
) -> Result<Result<Part, String>, Error> {
    Ok(reached_from(context, suite, side, base, &facts.changed)?.and_then(|part| {
        has_passing_test(&part, base).then_some(part).ok_or("the change reaches none that passes on the base".into())
    }))
}

fn has_passing_test(part: &Part, base: &TestRun) -> bool {
    base.tests.iter().any(|test| test.outcome == Outcome::Passed && !part.leaves_out(test))
}

fn reached_from(
    &CheckContext { runner, subject, must_fix, quick, .. }: &CheckContext<'_>,
    suite: &Suite,
    side: &BuiltTree<'_>,
    base: &TestRun,
    changed: &BTreeSet<String>,
) -> Result<Result<Part, String>, Error> {
    let links = subject.tree.entries_of_kind("links", &|_, entry| entry.mode == Mode::Symlink)?;
    let target = |link: &Entry| Ok(String::from_utf8_lossy(&runner.store.git.blob(&link.oid)?).into_owned());
    let linked = links.values().map(target).collect::<Result<Vec<_>, Error>>()?;
    // Any code may keep what it has read for later tests. A quick check takes that risk for the tests' own data.
    let readers = |path: &String| {
        base.loads
            .iter()
            .filter(|(_, load)| load.paths.contains(path))
            .map(|(file, _)| file.as_str())
            .collect::<Vec<_>>()
    };
    let is_data = |path: &&String| {
        quick
            && !is_source(path)
            && readers(path).first().is_some_and(|first| !first.is_empty())
            && (is_harness(path) || harness::is_fixture(&subject.base, path))
    };
    let (data, changed): (BTreeSet<&String>, BTreeSet<&String>) = changed.iter().partition(is_data);
    let promised = base.tests.iter().filter(|test| is_promised(must_fix, test)).filter_map(TestResult::home);
    let affected = AffectedTests {
        suite,
        tree: &subject.tree,
        changed: &changed.into_iter().cloned().collect(),
        base,
        linked: &linked,
        wanted: promised.map(String::as_str).chain(data.into_iter().flat_map(readers)).collect(),
    };
    let inputs = side.state.setup_inputs(&subject.differences);
    if let Some(why) = affected.why_unknown() {
        return Ok(Err(why));
    } else if suite.refresh.is_some() && !inputs.is_empty() {
        return Ok(Err(format!("setup reads {}", some_of(&inputs))));
    }
    Ok(affected.answer(&impact::outlines(runner.store, &subject.tree)?))
}

fn has_only_measured_files(context: &CheckContext<'_>) -> bool {
    context.instrumentation.files.iter().all(|file| !file.code.is_empty())
}

/// Whether this is a quick check for which the index of functions could choose the tests.
pub(super) fn wants_function_index(context: &CheckContext<'_>) -> bool {
    let is_in_functions = |file: &ChangedFile| file.code.iter().all(|code| code.function_line.is_some());
    context.quick && has_only_measured_files(context) && context.instrumentation.files.iter().any(is_in_functions)
}

impl SuiteComparison<'_, '_> {
    /// The tests that the change can reach. The index of functions costs a whole run of the base, so only a quick check
    /// makes a missing one, and only if imports would save less than half of that.
    pub(super) fn choose_tests(
        &self,
        context: &CheckContext<'_>,
        base: &TestRun,
        facts: &SuiteFacts,
    ) -> Result<Result<Part, String>, Error> {
        let cost = |test: &TestResult| test.micros + 1;
        let saved = |part: &Part| base.tests.iter().filter(|test| part.leaves_out(test)).map(cost).sum::<u64>();
        let saves_much = |part: &Part| saved(part) * 2 >= base.tests.iter().map(cost).sum();
        let by_functions = |may_make_index: bool| {
            let is_usable = base.grain > Grain::Whole && base.complete && has_only_measured_files(context);
            let index = is_usable.then(|| self.function_index(may_make_index)).transpose()?.flatten();
            index.map_or(Ok(None), |index| self.by_functions(context, &index, base, facts))
        };
        let mut best = match by_functions(false)? {
            Some(part) if saves_much(&part) => return Ok(Ok(part)),
            other => other,
        };
        let by_imports = reached(context, self.suite, &self.sides.base, base, facts)?;
        if best.is_none() && wants_function_index(context) && !by_imports.as_ref().is_ok_and(saves_much) {
            best = by_functions(true)?;
        }
        Ok(best.filter(|part| saved(part) > by_imports.as_ref().map_or(0, saved)).map_or(by_imports, Ok))
    }

    /// `None` if the change may reach any test, or none that passes.
    fn by_functions(
        &self,
        context: &CheckContext<'_>,
        index: &FunctionIndex,
        base: &TestRun,
        facts: &SuiteFacts,
    ) -> Result<Option<Part>, Error> {
        let (mut wanted, mut others, tree) = (BTreeSet::<&str>::new(), BTreeSet::new(), &self.subject.tree);
        let is_home = |path: &String| base.tests.iter().any(|test| test.home() == Some(path));
        for path in &facts.changed {
            let file = context.instrumentation.files.iter().find(|file| file.path == *path);
            let is_product = is_source(path) && !is_harness(path) && tree.has(path) && self.subject.base.has(path);
            if may_hold_inline_tests(path) && (is_home(path) || is_product) {
                let text = tree.text(path).unwrap_or_default();
                let is_written_here = |test: &&TestResult| {
                    test.id.rsplit("::").next().is_some_and(|name| has_word(&text, name))
                        && facts.changed_harness.contains(path)
                };
                wanted.extend(base.tests.iter().filter(is_written_here).map(|test| test.id.as_str()));
            } else if !is_product {
                others.insert(path.clone());
            }
            match file.map(|file| index.tests_of(file)) {
                Some(None) => _ = others.insert(path.clone()),
                known => wanted.extend(known.into_iter().flatten().flatten()),
            }
        }
        let by_imports =
            (!others.is_empty()).then(|| reached_from(context, self.suite, &self.sides.base, base, &others));
        let Ok(by_imports) = by_imports.transpose()?.transpose() else { return Ok(None) };
        let is_wanted = |test: &TestResult| {
            wanted.contains(test.id.as_str())
                || test.unit != Unit::Test
                || !index.knows(test)
                || is_promised(context.must_fix, test)
                || by_imports.as_ref().is_some_and(|part| !part.leaves_out(test))
        };
        let may_have_new_tests =
            |path: &&String| facts.changed_harness.contains(*path) || names_tests(path) || is_home(path);
        let test_files: Vec<&String> = facts.changed.iter().filter(may_have_new_tests).collect();
        let new_files = test_files.iter().copied().filter(|path| tree.has(path) && is_source(path)).cloned().collect();
        let part = Part::keeping(self.suite, base, &is_wanted, (!test_files.is_empty()).then_some(new_files));
        Ok(has_passing_test(&part, base).then_some(part))
    }
}
