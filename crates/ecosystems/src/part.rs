//! A part of a split suite. Each part names what it runs, and one runs all that the others do not name, so that
//! together they also hold the tests that are new.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_judge::{Grain, Outcome, TestResult, TestRun, Unit};
use proofbox_report::Files;
use proofbox_syntax::path::{below, join};
use serde_json::json;

use crate::mounts::WORK;
use crate::registry::{runner_of, runners};
use crate::reported::reported_id;
use crate::suite::Suite;
use crate::traits::runner::SplitKey;

/// A shorter part would not pay for starting a sandbox and a runner.
const MIN_MICROS: u64 = 150_000;

/// The names of chosen tests go into one argument of a command.
const MAX_CHOSEN: usize = 300;

#[derive(Clone, Debug, Default)]
pub struct Part {
    /// If true, the part runs only what is named here; if false, everything else.
    only: bool,
    /// Files or packages, whole.
    homes: BTreeSet<String>,
    /// Single tests, with their files.
    tests: BTreeMap<String, String>,
    /// Single tests, for runners that know a test by another name than its id: the runner, and that name.
    names: BTreeSet<(&'static str, String)>,
    /// For the runners that can only be told what to run: the test files that are not left out.
    kept: Vec<String>,
    /// For the same runners: the tests that are not left out, if no others can exist.
    chosen: Vec<TestResult>,
    /// The only files in which the runner need look for tests. Empty if it has to look everywhere.
    searched: BTreeSet<String>,
}

/// Tests that must go to the same part.
#[derive(Default)]
struct Piece<'a> {
    micros: u64,
    tests: Vec<&'a TestResult>,
}

fn split_key(test: &TestResult) -> SplitKey<'_> {
    runner_of(test).map_or(SplitKey::FileOrId, |runner| runner.split_key(&test.id))
}

/// Whether a test is started by `parent`, and so runs only if that is selected too.
pub fn is_subtest(test: &TestResult, parent: &TestResult) -> bool {
    runner_of(test).is_some_and(|runner| runner.is_subtest(&test.id, &parent.id))
}

impl Part {
    pub fn without(homes: BTreeSet<String>, kept: Vec<String>) -> Self {
        Self { homes, kept, ..Self::default() }
    }

    /// Leaves out the tests of `run` that are not wanted, as finely as its runners can. `new_files` are the test files
    /// that may hold further tests; `None` if the change touches no test.
    pub fn keeping(
        suite: &Suite,
        run: &TestRun,
        is_wanted: &dyn Fn(&TestResult) -> bool,
        new_files: Option<Vec<String>>,
    ) -> Self {
        let wanted: Vec<&TestResult> = run.tests.iter().filter(|test| is_wanted(test)).collect();
        let has_subtests = run.grain < Grain::Tests;
        let is_kept = |test: &TestResult| {
            let is_related = |other: &&TestResult| is_subtest(test, other) || is_subtest(other, test);
            is_wanted(test) || (has_subtests && wanted.iter().any(is_related))
        };
        let (kept, others): (Vec<&TestResult>, Vec<&TestResult>) = run.tests.iter().partition(|test| is_kept(test));
        let (mut part, can_name) = (Self::default(), new_files.is_none() && kept.len() <= MAX_CHOSEN);
        if suite.can_skip_test_files() {
            let homes: BTreeSet<&String> =
                kept.iter().filter_map(|test| test.home()).chain(new_files.iter().flatten()).collect();
            part.homes =
                others.iter().filter_map(|test| test.home()).filter(|home| !homes.contains(home)).cloned().collect();
            part.kept = homes.into_iter().cloned().collect();
        }
        let name_of = |test: &'_ TestResult| match split_key(test) {
            SplitKey::Name(name) => Some((runner_of(test)?.name(), name.to_owned())),
            SplitKey::FileOrId | SplitKey::Rest => None,
        };
        let kept_names: BTreeSet<_> = kept.iter().filter_map(|test| name_of(test)).collect();
        for test in
            others.into_iter().filter(|_| run.grain == Grain::Tests || (run.grain == Grain::Spreads && can_name))
        {
            let name = name_of(test);
            if test.unit == Unit::Test
                && !matches!(split_key(test), SplitKey::Rest)
                && name.as_ref().is_none_or(|name| !kept_names.contains(name))
            {
                part.tests.insert(test.id.clone(), test.file.clone().unwrap_or_default());
                part.names.extend(name);
            }
        }
        part.chosen = kept.into_iter().filter(|_| run.grain == Grain::Spreads && can_name).cloned().collect();
        part
    }

    /// Leaves out the tests that do not pass; or their whole files, if there are too many others to name.
    pub fn passing(suite: &Suite, run: &TestRun) -> Self {
        let can_name =
            run.grain == Grain::Tests || (run.grain == Grain::Spreads && run.count(Outcome::Passed) <= MAX_CHOSEN);
        let failed = run.tests.iter().filter(|test| test.outcome == Outcome::Failed && !can_name);
        let homes: BTreeSet<&String> = failed.filter_map(TestResult::home).collect();
        Self::keeping(
            suite,
            run,
            &|test| test.outcome == Outcome::Passed && test.home().is_none_or(|home| !homes.contains(home)),
            None,
        )
    }

    /// Lets the runner look for tests only in the `changed` files, and where it looked in `run`, a whole run of `base`.
    pub fn searching_known_files(mut self, base: &dyn Files, run: &TestRun, changed: &BTreeSet<String>) -> Self {
        let known: BTreeSet<&String> = run
            .loads
            .keys()
            .filter(|file| !file.is_empty())
            .chain(run.tests.iter().filter_map(TestResult::home))
            .collect();
        // A command that failed may have stopped before it started a further runner. Tests that are generated, copied
        // or linked may turn up anywhere.
        if run.run.succeeded() && !run.loads.is_empty() && known.iter().all(|file| base.has(file)) {
            self.searched = known.into_iter().chain(changed).cloned().collect();
        }
        self
    }

    /// Whether a part that was made by leaving tests out leaves this one out.
    pub fn leaves_out(&self, test: &TestResult) -> bool {
        test.home().is_some_and(|home| self.homes.contains(home)) || self.tests.contains_key(&test.id)
    }

    /// At most `max` parts that took about equally long in `run`; none if there is nothing to gain.
    pub fn split(run: &TestRun, max: usize) -> Vec<Self> {
        let import = |file: &str| run.loads.get(file).map_or(0, |load| load.micros);
        let mut by_file: BTreeMap<&str, u64> = BTreeMap::new();
        for (test, file) in run.tests.iter().filter_map(|test| Some((test, test.file.as_deref()?))) {
            *by_file.entry(file).or_insert_with(|| import(file)) += test.micros;
        }
        let total: u64 = by_file.values().sum();
        let number = max.min((total / MIN_MICROS) as usize);
        if run.grain < Grain::Files || number < 2 {
            return Vec::new();
        }
        // The first part runs the rest: tests that cannot be selected by name, and new ones.
        let (mut pieces, mut sizes) = (BTreeMap::<(bool, &str), Piece<'_>>::new(), vec![0; number]);
        for test in &run.tests {
            let is_long = |file: &str| run.grain == Grain::Tests && by_file[file] * 4 * number as u64 > total;
            let key = match (test.file.as_deref(), split_key(test)) {
                (Some(_), SplitKey::Name(name)) => (false, name),
                (None, _) | (_, SplitKey::Rest) => (true, ""),
                (Some(_), SplitKey::FileOrId) if test.unit != Unit::Test => (true, ""),
                (Some(file), SplitKey::FileOrId) if is_long(file) && !test.id.contains('\n') => {
                    (false, test.id.as_str())
                }
                (Some(file), SplitKey::FileOrId) => (true, file),
            };
            let piece = pieces.entry(key).or_insert_with(|| Piece { micros: import(key.1), tests: Vec::new() });
            piece.micros += test.micros;
            piece.tests.push(test);
        }
        sizes[0] = pieces.remove(&(true, "")).map_or(0, |rest| rest.micros);
        let mut pieces: Vec<_> = pieces.into_iter().collect();
        pieces.sort_by_key(|(_, piece)| std::cmp::Reverse(piece.micros));
        let mut parts = vec![Self { only: true, ..Self::default() }; number];
        for ((is_file, name), piece) in pieces {
            let lightest = (0..number).min_by_key(|part| sizes[*part]).unwrap_or(0);
            // Even a test that seems to take no time takes some.
            sizes[lightest] += piece.micros + 200 * piece.tests.len() as u64;
            let tests = piece.tests.iter().map(|test| (test.id.clone(), test.file.clone().unwrap_or_default()));
            if is_file {
                parts[lightest].homes.insert(name.to_owned());
            } else {
                parts[lightest].tests.extend(tests);
                let named = piece.tests.iter().filter(|test| matches!(split_key(test), SplitKey::Name(_)));
                parts[lightest].names.extend(named.filter_map(|test| Some((runner_of(test)?.name(), name.to_owned()))));
            }
        }
        let mut parts: Vec<Self> =
            parts.into_iter().skip(1).filter(|part| !part.homes.is_empty() || !part.tests.is_empty()).collect();
        let rest = Self {
            homes: parts.iter().flat_map(|part| part.homes.clone()).collect(),
            tests: parts.iter().flat_map(|part| part.tests.clone()).collect(),
            names: parts.iter().flat_map(|part| part.names.clone()).collect(),
            ..Self::default()
        };
        parts.splice(..0, (!parts.is_empty()).then_some(rest));
        parts
    }

    /// Like [`Part::split`] for the tests that this part, which leaves out whole files, runs. There is at least one part.
    pub fn split_further(&self, run: &TestRun, max: usize) -> Vec<Self> {
        let tests = run.tests.iter().filter(|test| !self.leaves_out(test)).cloned().collect();
        let mut parts = Self::split(&TestRun { tests, ..run.clone() }, max);
        match parts.first_mut() {
            Some(rest) => rest.homes.extend(self.homes.iter().cloned()),
            None => parts.push(self.clone()),
        }
        parts
    }

    /// The files for [`crate::mounts::SELECT`]. `dir` is the suite's.
    pub(crate) fn files(&self, dir: &str) -> Vec<(&'static str, String)> {
        let whole = |path: &String| join(WORK, path).trim_end_matches('/').to_owned();
        let (homes, shared): (Vec<_>, BTreeSet<_>) =
            (self.homes.iter().map(whole).collect(), self.tests.values().map(whole).collect());
        let (ids, searched): (Vec<_>, Vec<_>) =
            (self.tests.keys().collect(), self.searched.iter().map(whole).collect());
        let part = json!({"only": self.only, "files": homes, "ids": ids, "shared": shared, "searched": searched});
        let mut files = vec![("part", part.to_string())];
        for runner in runners() {
            let own = self.names.iter().filter(|(of, _)| *of == runner.name()).map(|(_, name)| name.as_str());
            files.extend(runner.select_part(&own.collect::<Vec<_>>(), self.only));
            let chosen = self.chosen.iter().filter(|test| test.runner.as_deref() == Some(runner.name()));
            let ids: Vec<&str> = chosen.map(reported_id).collect();
            files.extend(if ids.is_empty() { Vec::new() } else { runner.select(&ids, dir) });
        }
        if !self.kept.is_empty() {
            let kept: Vec<String> = self.kept.iter().filter(|path| below(dir, path).is_some()).map(whole).collect();
            files.extend([("files", kept.join("\n")), ("left-out", homes.join("\n") + "\n")]);
        }
        files
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(grain: Grain, tests: &[(&str, u64)]) -> TestRun {
        let test = |(id, ms): &(&str, u64)| TestResult {
            file: id.split("::").next().map(Into::into),
            micros: ms * 1000,
            ..crate::reported::result(*id, Outcome::Passed)
        };
        TestRun { tests: tests.iter().map(test).collect(), grain, ..TestRun::default() }
    }

    fn runs(part: &Part, id: &str) -> bool {
        part.only == (part.tests.contains_key(id) || part.homes.contains(id.split("::").next().unwrap_or_default()))
    }

    #[test]
    fn every_test_is_in_exactly_one_part() {
        let known =
            [("a::1", 900), ("a::2", 800), ("a::3", 700), ("b::1", 50), ("b::2", 50), ("c::1", 0), ("d::1", 60)];
        for (grain, max) in [(Grain::Tests, 2), (Grain::Tests, 5), (Grain::Files, 2), (Grain::Files, 64)] {
            let parts = Part::split(&run(grain, &known), max);
            assert!((2..=max).contains(&parts.len()), "{parts:?}");
            for id in known.iter().map(|(id, _)| *id).chain(["a::new", "b::new", "new::1"]) {
                assert_eq!(parts.iter().filter(|part| runs(part, id)).count(), 1, "{id} in {parts:?}");
            }
        }
    }

    #[test]
    fn cargo_is_told_the_paths_of_a_part() {
        let mut run = run(Grain::Tests, &[("a.rs::slow", 900), ("a.rs::quick", 800), ("b.rs::quick", 10)]);
        run.tests.iter_mut().for_each(|test| test.runner = Some("cargo".into()));
        let filters = |part: &Part| part.files("").into_iter().find(|(name, _)| *name == "filters").unwrap().1;
        assert_eq!(Part::split(&run, 2).iter().map(filters).collect::<Vec<_>>(), ["--skip=quick\n", "quick\n"]);
    }

    #[test]
    fn a_long_file_is_divided_and_a_short_suite_is_not() {
        let parts = Part::split(&run(Grain::Tests, &[("a::1", 900), ("a::2", 800)]), 2);
        assert!(runs(&parts[0], "a::1") && runs(&parts[1], "a::2"));
        assert!(Part::split(&run(Grain::Tests, &[("a::1", 90), ("b::2", 80)]), 2).is_empty());
        assert!(Part::split(&run(Grain::Spreads, &[("a::1", 900), ("b::2", 800)]), 2).is_empty());
    }
}
