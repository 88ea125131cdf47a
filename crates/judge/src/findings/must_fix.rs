//! Tests that the change promises to fix.

use proofbox_report::text::nearest;
use proofbox_report::{Effect, Finding, Kind};

use crate::facts::check::Facts;
use crate::facts::runs::{Outcome, TestRun, Unit};
use crate::facts::suite::SuiteFacts;
use crate::findings::assessment::{Assessment, in_suite};
use crate::findings::runtime;
use crate::records::{State, TestRecord, records};

/// A name matches an id that equals it or ends with it, with or without the test's parameters.
pub fn names_test(name: &str, id: &str) -> bool {
    let ends = |id: &str| {
        id.strip_suffix(name).is_some_and(|before| before.is_empty() || before.ends_with([':', '.', ' ', '/']))
    };
    ends(id) || id.split_once('[').is_some_and(|(without_parameters, _)| ends(without_parameters))
}

fn failed_before(suite: &SuiteFacts, record: &TestRecord) -> bool {
    let passes_on =
        |run: &TestRun| run.tests.iter().any(|test| test.id == record.id && test.outcome == Outcome::Passed);
    match record.base.state() {
        State::Fails => true,
        // An expected failure comes with its reason; a plain skip does not.
        State::Skipped => record.base.example.is_some_and(|skipped| skipped.failure.is_some()),
        State::Absent => {
            record.kept_from_running || suite.crossed.new_tests_on_base.as_ref().is_some_and(|run| !passes_on(run))
        }
        State::Passes | State::Varies => false,
    }
}

pub(crate) fn judge(facts: &Facts, assessment: &mut Assessment) {
    if facts.reverts_change {
        assessment.add(Finding::new(
            Kind::MustFix,
            Effect::Fail,
            "the fix takes back all that the change did to the code",
        ));
    }
    if facts.must_fix.is_empty()
        || facts.suites.iter().all(|suite| suite.change.is_empty()) && assessment.strongest() > Effect::Review
    {
        return;
    }
    let all: Vec<(&SuiteFacts, TestRecord)> =
        facts.suites.iter().flat_map(|suite| records(suite).into_iter().map(move |record| (suite, record))).collect();
    let (groups, all): (Vec<_>, Vec<_>) = all.into_iter().partition(|(_, record)| record.unit == Unit::Group);
    // A file that failed to load is fixed if it loads on the change, and one of its tests passes.
    let loads_now = |name: &String| {
        let is_fixed = |group: &TestRecord| {
            let is_its_own =
                |test: &TestRecord| test.id.starts_with(group.id) || test.file.is_some() && test.file == group.file;
            group.change.state() == State::Absent
                && all.iter().any(|(_, test)| is_its_own(test) && test.change.state() == State::Passes)
        };
        groups.iter().any(|(suite, group)| in_suite(suite, group.id) == *name && is_fixed(group))
    };
    for name in facts.must_fix.iter().filter(|name| !loads_now(name)) {
        let has_failed = facts.failed_earlier.contains(name);
        let mut named: Vec<_> =
            all.iter().filter(|(suite, record)| record.id == name || in_suite(suite, record.id) == *name).collect();
        if named.is_empty() {
            // pytest's `file::Class::test` form can also name a unittest test.
            let in_file = |record: &TestRecord| {
                name.split_once("::").is_some_and(|(file, rest)| {
                    record.file == Some(file) && names_test(&rest.replace("::", "."), record.id)
                })
            };
            named = all.iter().filter(|(_, record)| names_test(name, record.id) || in_file(record)).collect();
        }
        let say = |what: &str| {
            Finding::new(Kind::MustFix, Effect::Fail, format!("{name} was to be fixed, but {what}")).about(name)
        };
        if let Some(why) = runtime::unfixed(&facts.runtime, name, !named.is_empty(), has_failed) {
            assessment.findings.extend(why.as_deref().map(say));
        } else if let Some((_, record)) = named.iter().find(|(_, record)| record.change.state() != State::Passes) {
            let failure = record.change.example.and_then(|result| result.failure.clone()).unwrap_or_default();
            let what = match record.change.state() {
                State::Fails => "it fails on the change",
                State::Varies => "it passes only in some runs",
                State::Skipped => "it is skipped or expected to fail",
                State::Absent | State::Passes => "it does not run on the change",
            };
            assessment.add(say(what).at(failure.path, failure.line).detail(failure.message));
        } else if named.is_empty()
            && assessment
                .findings
                .iter()
                .any(|finding| finding.kind == Kind::Service && finding.effect > Effect::Review)
        {
            // The name may be a probe that never ran because a service failed. The change cannot land anyway.
        } else if groups.iter().any(|(suite, group)| in_suite(suite, group.id) == *name) {
            assessment.add(say("none of its tests passes on the change"));
        } else if named.is_empty() {
            let near = nearest(
                name,
                all.iter()
                    .map(|(_, record)| record.id)
                    .chain(facts.runtime.probes.iter().map(|probe| probe.name.as_str())),
            );
            assessment.add(
                say("no test has that name").remedy(
                    near.map_or("name a test as the report does".into(), |near| format!("did you mean {near}?")),
                ),
            );
        } else if !has_failed && !named.iter().any(|(suite, record)| failed_before(suite, record)) {
            assessment.add(say("it did not fail on the base, or not in every run"));
        }
    }
}
