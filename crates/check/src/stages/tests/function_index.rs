//! Which tests ran each function on the base. It comes from one run with a marker in every function, and is cached.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use proofbox_ecosystems::Tracing;
use proofbox_ecosystems::product::is_product;
use proofbox_judge::{Cause, ChangedCode, ChangedFile, Outcome, TestResult, TestRun};
use proofbox_report::Files;
use proofbox_store::Error;
use proofbox_syntax::{changed, pattern};
use serde::{Deserialize, Serialize};

use crate::instrument::Instrumenter;
use crate::stages::tests::comparison::SuiteComparison;

const MAX_FILES: usize = 3000;

/// Positions in [`FunctionIndex::tests`]. `None` if the function also ran outside any known test.
type Tests = Option<BTreeSet<usize>>;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct FunctionIndex {
    /// The ids and outcomes of the run's tests, sorted.
    tests: Vec<(String, Outcome)>,
    /// By path, and then by the function's name. The closures outside any function share the empty name.
    functions: BTreeMap<String, BTreeMap<String, Tests>>,
}

impl FunctionIndex {
    fn of(files: Vec<ChangedFile>, run: &TestRun) -> Self {
        let mut tests: Vec<(String, Outcome)> = run.tests.iter().map(|test| (test.id.clone(), test.outcome)).collect();
        tests.sort_by(|one, other| one.0.cmp(&other.0));
        let places: HashMap<&String, usize> = tests.iter().enumerate().map(|(place, (id, _))| (id, place)).collect();
        let tests_of = |marker: u32| -> Tests {
            let of_cause = |cause: &Cause| match cause {
                Cause::Tests(ids) => ids.iter().map(|id| places.get(id).copied()).collect::<Option<Vec<_>>>(),
                Cause::Unknown => None,
            };
            let all: Option<Vec<_>> = run.trace.markers.get(&marker).into_iter().flatten().map(of_cause).collect();
            Some(all?.into_iter().flatten().collect())
        };
        let mut functions: BTreeMap<String, BTreeMap<String, Tests>> = BTreeMap::new();
        for file in files {
            let known = functions.entry(file.path).or_default();
            for code in file.code {
                let all = known.entry(code.function.unwrap_or_default()).or_insert(Some(BTreeSet::new()));
                *all = all.as_ref().zip(code.marker.and_then(tests_of)).map(|(one, other)| one | &other);
            }
        }
        Self { tests, functions }
    }

    /// Whether the test did in the indexed run what it does on the base.
    pub fn knows(&self, test: &TestResult) -> bool {
        let found = self.tests.binary_search_by(|(id, _)| id.cmp(&test.id));
        found.is_ok_and(|place| self.tests[place].1 == test.outcome)
    }

    /// The ids of the tests that ran a file's changed functions. `None` if others may reach its changed code too.
    pub fn tests_of(&self, file: &ChangedFile) -> Option<Vec<&str>> {
        let known = self.functions.get(&file.path)?;
        let of_code = |code: &ChangedCode| {
            let name = code.function.as_deref().unwrap_or_default();
            // Only other changed code calls a new function, unless it is a method or the language calls it.
            let is_plain = !name.is_empty() && !pattern!(r"\.|^__|^(init|main)$").is_match(name);
            code.function_line.and(known.get(name).cloned().unwrap_or_else(|| is_plain.then(BTreeSet::new)))
        };
        let places: Vec<BTreeSet<usize>> = file.code.iter().map(of_code).collect::<Option<_>>()?;
        places.into_iter().flatten().map(|place| Some(self.tests.get(place)?.0.as_str())).collect()
    }
}

impl SuiteComparison<'_, '_> {
    /// The cached index; or a new one, if that is `wanted`. An index that could not be made is empty.
    pub(super) fn function_index(&self, wanted: bool) -> Result<Option<FunctionIndex>, Error> {
        let cache = self.results_cache();
        if let Some(index) = cache.read_functions() {
            return Ok(Some(index));
        }
        let index = wanted.then(|| self.make_index()).transpose()?;
        Ok(index.inspect(|index| _ = cache.write_functions(index)))
    }

    pub(super) fn make_index(&self) -> Result<FunctionIndex, Error> {
        let (runner, suite, base) = (self.runner, self.suite, &self.subject.base);
        runner.say(suite, "seeing which tests run each function, once for this base");
        let is_wanted =
            |path: &&str| suite.speaks(path) && Path::new(path).starts_with(&suite.dir) && is_product(base, path);
        let (mut instrumenter, mut files) = (Instrumenter::new(base), Vec::new());
        for path in base.paths().into_iter().filter(is_wanted).take(MAX_FILES) {
            let text = base.read(path).and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
            files.extend(changed::all_functions(path, &text).map(|source| instrumenter.add(path, &text, source)));
        }
        let Some(tree) = instrumenter.finish(&runner.store.git)? else { return Ok(FunctionIndex::default()) };
        let tracing = Tracing { watched: Vec::new(), has_markers: true };
        let built = self.sides.base.with_traced_tree(runner, suite, &tree, "base, with markers", &tracing)?;
        let mut run = if built.builds_succeeded() { self.run_on(&built, None)? } else { TestRun::default() };
        let is_usable = run.complete && !run.trace.markers.is_empty();
        // Code that a build runs may shape what any test does.
        run.trace.extend(built.trace);
        Ok(if is_usable { FunctionIndex::of(files, &run) } else { FunctionIndex::default() })
    }
}
