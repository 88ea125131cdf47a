//! Each test's results over all runs of both sides.

use std::collections::HashMap;

use crate::{Outcome, SuiteObservation, TestResult, TestRun, Unit};

/// One test's results on one side.
#[derive(Clone, Copy, Default)]
pub(super) struct Side<'a> {
    pub runs: usize,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// The first failing result, or else the first one.
    pub example: Option<&'a TestResult>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Passes,
    Fails,
    /// Passed in some runs only.
    Varies,
    Skipped,
    Absent,
}

impl Side<'_> {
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

pub(super) struct Record<'a> {
    pub id: &'a str,
    pub unit: Unit,
    pub file: Option<&'a str>,
    pub base: Side<'a>,
    pub change: Side<'a>,
}

/// In the order of first appearance.
pub(super) fn records<'a>(base: &'a [TestRun], change: &'a [TestRun]) -> Vec<Record<'a>> {
    let mut records: Vec<Record> = Vec::new();
    let mut places: HashMap<&str, usize> = HashMap::new();
    let side = |runs: &[TestRun]| Side { runs: runs.len(), ..Side::default() };
    for (runs, on_base) in [(base, true), (change, false)] {
        for result in runs.iter().flat_map(|run| &run.tests) {
            let place = *places.entry(&result.id).or_insert_with(|| {
                let (id, unit, file) = (result.id.as_str(), result.unit, result.file.as_deref());
                records.push(Record { id, unit, file, base: side(base), change: side(change) });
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
    // A group is only heard of when it fails, so its silence in the other runs is success.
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
    records
}

/// In how many runs of each side one part of the test command succeeded.
pub(super) struct PartRecord<'a> {
    pub command: &'a str,
    pub on_base: usize,
    pub on_change: usize,
}

pub(super) fn parts(suite: &SuiteObservation) -> Vec<PartRecord<'_>> {
    let Some(first) = suite.base.first() else { return Vec::new() };
    let record = |command, succeeded: &dyn Fn(&TestRun) -> bool| {
        let count = |runs: &[TestRun]| runs.iter().filter(|run| succeeded(run)).count();
        PartRecord { command, on_base: count(&suite.base), on_change: count(&suite.change) }
    };
    // A part that the change's own script no longer has is an edit of the runner's settings, and is judged there.
    let kept = |name: &String| suite.change.iter().any(|run| run.parts.iter().any(|(other, _)| other == name));
    let succeeded =
        |run: &TestRun, name: &String| run.parts.iter().any(|(other, status)| other == name && *status == 0);
    let names = first.parts.iter().map(|(name, _)| name).filter(|name| kept(name));
    let mut all: Vec<_> = names.map(|name| record(name.as_str(), &|run| succeeded(run, name))).collect();
    all.push(record(first.run.command.as_str(), &|run| run.run.succeeded()));
    all
}

/// What more runs could settle, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dispute {
    None,
    /// Something that failed on the base has so far always passed on the change.
    Better,
    /// Something that passed on the base has so far never passed on the change.
    Worse,
    /// Something varies on one side, and the other side has so far only looked better or only worse.
    Chance,
}

pub fn dispute(suite: &SuiteObservation) -> Dispute {
    let of_test = |record: &Record| match (record.base.state(), record.change.state()) {
        (State::Passes | State::Absent, State::Varies) | (State::Varies, State::Fails) => Dispute::Chance,
        (State::Passes | State::Absent | State::Skipped, State::Fails) => Dispute::Worse,
        (State::Passes, State::Absent) if !super::test_runs::openly_removed(suite, record) => Dispute::Worse,
        (State::Fails, State::Passes) => Dispute::Better,
        _ => Dispute::None,
    };
    let of_part = |part: PartRecord| match (part.on_base == suite.base.len(), part.on_change) {
        (true, 0) => Dispute::Worse,
        (true, times) if times < suite.change.len() => Dispute::Chance,
        (false, 0) if part.on_base > 0 => Dispute::Chance,
        _ => Dispute::None,
    };
    let tests = records(&suite.base, &suite.change);
    tests.iter().map(of_test).chain(parts(suite).into_iter().map(of_part)).max().unwrap_or(Dispute::None)
}
