//! Each test's results over all runs of both sides.

use std::collections::{BTreeSet, HashMap};

use proofbox_report::Tally;

use crate::facts::edit::{EXACT_NAME_BONUS, TestEdit, TestName};
use crate::facts::runs::{Failure, Outcome, TestResult, TestRun, Unit};
use crate::facts::suite::SuiteFacts;
use crate::{parameters, rates};

/// One test's results on one side.
#[derive(Clone, Copy, Default)]
pub(crate) struct SideResults<'a> {
    pub runs: usize,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// The first failing result, or else the first one.
    pub example: Option<&'a TestResult>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Passes,
    Fails,
    /// Passed in some runs only.
    Varies,
    Skipped,
    Absent,
}

impl SideResults<'_> {
    pub fn tally(&self) -> Tally {
        Tally { passed: self.passed as u32, runs: self.runs as u32 }
    }

    pub fn state(&self) -> State {
        match (self.passed, self.failed, self.skipped) {
            (0, 0, 0) => State::Absent,
            (0, 0, _) => State::Skipped,
            (0, _, _) => State::Fails,
            (passed, _, _) if passed == self.runs => State::Passes,
            _ => State::Varies,
        }
    }
}

pub(crate) struct TestRecord<'a> {
    pub id: &'a str,
    pub unit: Unit,
    pub file: Option<&'a str>,
    pub base: SideResults<'a>,
    pub change: SideResults<'a>,
    /// Its id on the change, if it was renamed or moved.
    pub renamed: Option<&'a str>,
    /// The base has no result only because the test's file did not load, or the run ended early.
    pub kept_from_running: bool,
    /// Other ids in its file differ from run to run, so its absence from a few runs may be chance.
    may_be_unstable: bool,
}

impl TestRecord<'_> {
    /// The test varies on the base in this check, or did in a recent one.
    pub fn is_flaky_on_base(&self, suite: &SuiteFacts) -> bool {
        self.base.state() == State::Varies || suite.known_flaky.contains(self.id)
    }

    pub fn is_new(&self) -> bool {
        self.unit == Unit::Test && self.base.example.is_none() && !self.kept_from_running
    }
}

/// The failure of the file or package that a test belongs to.
pub(crate) fn group_failure<'a>(run: &'a TestRun, record: &TestRecord) -> Option<&'a Failure> {
    let holds = |id: &str, file: Option<&str>| record.id.starts_with(id) || (file.is_some() && file == record.file);
    let mut groups = run.tests.iter().filter(|test| test.unit == Unit::Group && test.outcome == Outcome::Failed);
    groups.find(|group| holds(&group.id, group.file.as_deref()))?.failure.as_ref()
}

/// Handles tests whose ids differ between runs, because they contain a time, a random value or a position in a set. In
/// a file where the base shows this, such tests are counted instead of matched by id: at least as many must pass on the
/// change. An id that is in every run of the base and no run of the change is still matched, so that another test
/// cannot replace it unnoticed.
fn count_unstable_ids(records: &mut Vec<TestRecord>, suite: &SuiteFacts) {
    let steady = |runs: &[TestRun]| runs.iter().all(|run| run.complete && run.tests.len() == runs[0].tests.len());
    let comes_and_goes = |record: &TestRecord| {
        let sides = [record.base, record.change];
        sides.iter().all(|side| side.failed + side.skipped == 0) && sides.iter().any(|side| side.passed < side.runs)
    };
    let shown = records.iter().filter(|record| comes_and_goes(record) && record.base.state() == State::Varies);
    let files: BTreeSet<Option<&str>> = shown.map(|record| record.file).collect();
    for file in files.into_iter().filter(|_| steady(&suite.base) && steady(&suite.change)) {
        let counts = |record: &TestRecord| record.file == file && comes_and_goes(record);
        let has_vanished =
            |record: &TestRecord| (record.base.state(), record.change.state()) == (State::Passes, State::Absent);
        let unstable = |record: &TestRecord| counts(record) && !has_vanished(record);
        records.iter_mut().for_each(|record| record.may_be_unstable |= counts(record));
        let passes =
            |side: fn(&TestRecord) -> usize| records.iter().filter(|record| counts(record)).map(side).sum::<usize>();
        let (on_base, on_change) = (passes(|record| record.base.passed), passes(|record| record.change.passed));
        if on_change * suite.base.len() >= on_base * suite.change.len() {
            // Keep one run's worth of these records to represent the rest.
            let mut wanted = on_change / suite.change.len().max(1);
            records.retain_mut(|record| {
                if !unstable(record) {
                    return true;
                }
                let stays = wanted > 0 && record.change.passed > 0;
                wanted -= usize::from(stays);
                record.change.passed = record.change.runs;
                record.base = record.change;
                stays
            });
        }
    }
}

/// Gives a test that vanished the results of the new test that holds all its assertions, or else has its name and
/// parameters. What such a test no longer expects has a finding of its own.
fn follow_renames<'a>(records: &mut Vec<TestRecord<'a>>, edits: &[TestEdit]) {
    for old in 0..records.len() {
        let Some(was) = records[old].base.example.filter(|_| records[old].change.example.is_none()) else { continue };
        let Some(edit) = TestEdit::of(edits, was) else { continue };
        let of_case = |id: &'a str| parameters::split(id).map(|(_, parameters)| parameters);
        let match_score = |new: &TestRecord<'a>| {
            let is = new.change.example.filter(|_| new.base.example.is_none())?;
            let is_same_test = |successor: &&TestName| {
                edit.lost.is_empty()
                    || (successor.names.last() == edit.old.names.last() && of_case(&is.id) == of_case(&was.id))
            };
            let match_score = edit
                .successors
                .iter()
                .filter(is_same_test)
                .filter_map(|successor| successor.match_score(is))
                .max()
                .filter(|match_score| {
                    edit.old.match_score(was) < Some(EXACT_NAME_BONUS) || *match_score >= EXACT_NAME_BONUS
                })?;
            Some((match_score, of_case(&is.id) == of_case(&was.id)))
        };
        // On a tie, the first wins.
        if let Some((_, new)) = records
            .iter()
            .enumerate()
            .rev()
            .filter_map(|(place, new)| Some((match_score(new)?, place)))
            .max_by_key(|(match_score, _)| *match_score)
        {
            (records[old].change, records[old].renamed) =
                (std::mem::take(&mut records[new].change), Some(records[new].id));
        }
    }
    records.retain(|record| record.base.example.is_some() || record.change.example.is_some());
}

/// Gives a case that vanished the results of the same case under another number, as when a row is inserted above it.
fn follow_renumbering<'a>(records: &mut Vec<TestRecord<'a>>) {
    let only_on = |side: SideResults<'a>, other: SideResults<'a>| {
        side.example.filter(|_| other.example.is_none())?.unnumbered_id.as_ref()
    };
    let mut new_cases: HashMap<&String, Vec<usize>> = HashMap::new();
    for (place, record) in records.iter().enumerate().rev() {
        only_on(record.change, record.base).into_iter().for_each(|id| new_cases.entry(id).or_default().push(place));
    }
    for old in 0..records.len() {
        if let Some(new) = only_on(records[old].base, records[old].change).and_then(|id| new_cases.get_mut(id)?.pop()) {
            (records[old].change, records[old].renamed) =
                (std::mem::take(&mut records[new].change), Some(records[new].id));
        }
    }
    records.retain(|record| record.base.example.is_some() || record.change.example.is_some());
}

/// The tests that the change adds and that pass.
pub(crate) fn new_tests(suite: &SuiteFacts) -> Vec<TestResult> {
    records(suite)
        .iter()
        .filter(|record| record.is_new() && record.change.state() == State::Passes)
        .filter_map(|record| record.change.example.cloned())
        .collect()
}

/// The tests that both passed and failed on the base. Results on the change are ignored.
pub fn flaky_on_base(suite: &SuiteFacts) -> Vec<String> {
    records(suite)
        .iter()
        .filter(|record| record.base.passed > 0 && record.base.failed > 0)
        .map(|record| record.id.to_owned())
        .collect()
}

/// The tests, and parts of the command, whose outcome in a `fresh` run of the base is not that of every `cached` one.
pub(crate) fn disagreeing(cached: &[TestRun], fresh: &TestRun) -> Vec<String> {
    let runs = SuiteFacts { base: cached.to_vec(), change: vec![fresh.clone()], ..SuiteFacts::default() };
    let tests = records(&runs).into_iter().filter(|record| record.base.state() != record.change.state());
    let commands = parts(&runs).into_iter().filter(|part| part.on_base != part.on_change * cached.len());
    tests.map(|record| record.id).chain(commands.map(|part| part.command)).map(Into::into).collect()
}

/// One record per test, in order of first appearance.
pub(crate) fn records(suite: &SuiteFacts) -> Vec<TestRecord<'_>> {
    let (base, change) = (&suite.base[..], &suite.change[..]);
    let mut records: Vec<TestRecord> = Vec::new();
    let mut places: HashMap<&str, usize> = HashMap::new();
    let side = |runs: &[TestRun]| SideResults { runs: runs.len(), ..SideResults::default() };
    for (runs, on_base) in [(base, true), (change, false)] {
        for result in runs.iter().flat_map(|run| &run.tests) {
            let place = *places.entry(&result.id).or_insert_with(|| {
                let (id, unit, file) = (result.id.as_str(), result.unit, result.file.as_deref());
                records.push(TestRecord {
                    id,
                    unit,
                    file,
                    base: side(base),
                    change: side(change),
                    renamed: None,
                    kept_from_running: false,
                    may_be_unstable: false,
                });
                records.len() - 1
            });
            let side = if on_base { &mut records[place].base } else { &mut records[place].change };
            if side.example.is_none() || (side.failed == 0 && result.outcome == Outcome::Failed) {
                side.example = Some(result);
            }
            match result.outcome {
                Outcome::Passed => side.passed += 1,
                Outcome::Failed => side.failed += 1,
                Outcome::Skipped => side.skipped += 1,
            }
        }
    }
    // A group is reported only when it fails, so its absence from the other runs means success.
    for record in records.iter_mut().filter(|record| record.unit == Unit::Group) {
        for side in [&mut record.base, &mut record.change].into_iter().filter(|side| side.failed > 0) {
            side.passed = side.runs.saturating_sub(side.failed);
        }
    }
    // An exit status stands for the tests only where no runner reports, or for a file that was a test on the base.
    if records.iter().any(|record| record.unit == Unit::Test) {
        records
            .retain(|record| record.unit != Unit::Command || (record.file.is_some() && record.base.example.is_some()));
    }
    count_unstable_ids(&mut records, suite);
    if !suite.changed_harness.is_empty() {
        follow_renumbering(&mut records);
    }
    follow_renames(&mut records, &suite.edits);
    for record in records.iter_mut().filter(|record| record.base.example.is_none()) {
        let edited = record.file.is_some_and(|file| suite.changed_harness.contains(file));
        record.kept_from_running =
            base.iter().all(|run| group_failure(run, record).is_some() || (!run.complete && !edited));
    }
    records
}

/// In how many runs of each side one part of the test command succeeded.
pub(crate) struct PartRecord<'a> {
    pub command: &'a str,
    pub on_base: usize,
    pub on_change: usize,
}

pub(crate) fn parts(suite: &SuiteFacts) -> Vec<PartRecord<'_>> {
    let Some(first) = suite.base.first() else { return Vec::new() };
    let record = |command, succeeded: &dyn Fn(&TestRun) -> bool| {
        let count = |runs: &[TestRun]| runs.iter().filter(|run| succeeded(run)).count();
        PartRecord { command, on_base: count(&suite.base), on_change: count(&suite.change) }
    };
    // A part that the change's script no longer has is judged elsewhere, as an edit of the runner's settings.
    let kept = |name: &String| suite.change.iter().any(|run| run.parts.iter().any(|(other, _)| other == name));
    let succeeded =
        |run: &TestRun, name: &String| run.parts.iter().any(|(other, status)| other == name && *status == 0);
    let names = first.parts.iter().map(|(name, _)| name).filter(|name| kept(name));
    let mut all: Vec<_> = names.map(|name| record(name.as_str(), &|run| succeeded(run, name))).collect();
    all.push(record(first.run.command.as_str(), &|run| run.run.succeeded()));
    all
}

/// A difference between the base and the change that more runs could settle, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Discrepancy {
    None,
    /// Something that failed on the base has so far always passed on the change.
    Better,
    /// Something that passed on the base has so far never passed on the change.
    Worse,
    /// Something varies on one side, and the other side has so far only looked better or only worse.
    Chance,
}

pub(crate) fn discrepancy_of_test(suite: &SuiteFacts, record: &TestRecord) -> Discrepancy {
    match (record.base.state(), record.change.state()) {
        (State::Passes | State::Varies, State::Varies) if record.is_flaky_on_base(suite) => {
            // An id that is missing from some runs is not a failure.
            let is_open =
                record.change.failed > 0 && rates::may_have_fallen(record.base.tally(), record.change.tally());
            if is_open { Discrepancy::Chance } else { Discrepancy::None }
        }
        // A few failures on the base do not prove that a known flaky test always fails there.
        (State::Fails, State::Fails) if suite.known_flaky.contains(record.id) && record.base.runs < 12 => {
            Discrepancy::Chance
        }
        (State::Passes, State::Fails) if suite.known_flaky.contains(record.id) => Discrepancy::Chance,
        (State::Passes | State::Absent, State::Varies) | (State::Varies, State::Fails) => Discrepancy::Chance,
        (State::Passes | State::Absent | State::Skipped, State::Fails) => Discrepancy::Worse,
        (State::Passes, State::Absent) if removed_by_test_edit(suite, record) => Discrepancy::None,
        (State::Passes, State::Absent) if record.may_be_unstable => Discrepancy::Chance,
        (State::Passes, State::Absent) => Discrepancy::Worse,
        (State::Fails, State::Passes) => Discrepancy::Better,
        _ => Discrepancy::None,
    }
}

pub(crate) fn discrepancy(suite: &SuiteFacts) -> Discrepancy {
    let of_part = |part: PartRecord| match (part.on_base == suite.base.len(), part.on_change) {
        (true, 0) => Discrepancy::Worse,
        (true, times) if times < suite.change.len() => Discrepancy::Chance,
        (false, 0) if part.on_base > 0 => Discrepancy::Chance,
        _ => Discrepancy::None,
    };
    let tests = records(suite);
    // A flaky test makes the command's status vary too, so the status is ignored.
    let varies =
        tests.iter().any(|record| record.base.state() == State::Varies || record.change.state() == State::Varies);
    tests
        .iter()
        .map(|record| discrepancy_of_test(suite, record))
        .chain(parts(suite).into_iter().filter(|_| !varies).map(of_part))
        .max()
        .unwrap_or(Discrepancy::None)
}

/// Whether an edit to the tests explains why this test no longer reports. Otherwise a fault is the cause.
pub(crate) fn removed_by_test_edit(suite: &SuiteFacts, record: &TestRecord) -> bool {
    // If the base's own tests also lose it on the change's code, the cause is in the product code.
    let lost_by_product = suite.crossed.old_tests.iter().any(|run| {
        run.complete && group_failure(run, record).is_none() && run.tests.iter().all(|test| test.id != record.id)
    });
    let edited = record.file.is_some_and(|file| suite.changed.contains(file))
        || (!suite.changed_harness.is_empty() && !lost_by_product);
    edited && suite.change.iter().any(|run| run.complete && group_failure(run, record).is_none())
}
