//! Compares services and probes on the base and on the change.

use proofbox_report::text::{clip, count};
use proofbox_report::{Effect, Finding, Kind, ProbeReport, Tally, probe_id};

use crate::facts::runtime::{Incident, ProbeRun, Round, RuntimeFacts, ServiceRun, ServiceState, StepFailure};
use crate::findings::assessment::Assessment;
use crate::rates::fisher_p_value;
use crate::records::Discrepancy;

/// Significance levels for a drop in a repeated probe's pass rate: the first fails the change, the second asks for
/// review.
const FAIL_P_VALUE: f64 = 0.01;
const REVIEW_P_VALUE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trend {
    Same,
    Fixed,
    /// Passes less often than on the base, but possibly by chance.
    Lower,
    Doubtful,
    Broken,
}

/// `is_nondeterministic` means that the policy expects the outcome to vary.
fn trend(base: Tally, change: Tally, is_nondeterministic: bool) -> Trend {
    let (always, never) = (|side: Tally| side.passed == side.runs, |side: Tally| side.passed == 0);
    let is_lower = change.passed * base.runs < base.passed * change.runs;
    match () {
        () if base.runs == 0 || change.runs == 0 => Trend::Same,
        () if always(change)
            && (fisher_p_value(change, base) <= REVIEW_P_VALUE || (never(base) && !is_nondeterministic)) =>
        {
            Trend::Fixed
        }
        () if !is_lower => Trend::Same,
        () if fisher_p_value(base, change) <= FAIL_P_VALUE
            || (always(base) && never(change) && !is_nondeterministic) =>
        {
            Trend::Broken
        }
        () if fisher_p_value(base, change) <= REVIEW_P_VALUE
            || never(change)
            || (always(base) && !is_nondeterministic) =>
        {
            Trend::Doubtful
        }
        () => Trend::Lower,
    }
}

/// One service or probe, over all rounds.
pub(crate) struct Comparison<'a> {
    pub name: &'a str,
    pub base: Tally,
    pub change: Tally,
    pub trend: Trend,
}

fn tally(outcomes: impl Iterator<Item = bool>) -> Tally {
    outcomes.fold(Tally::default(), |sum, passed| Tally { passed: sum.passed + u32::from(passed), runs: sum.runs + 1 })
}

fn failures<'a>(rounds: &'a [Round], name: &'a str) -> impl Iterator<Item = Option<&'a StepFailure>> {
    rounds.iter().flat_map(|round| &round.probes).filter(move |run| run.name == name).map(|run| run.failure.as_ref())
}

pub(crate) fn probes(facts: &RuntimeFacts) -> Vec<Comparison<'_>> {
    let mut all: Vec<Comparison<'_>> = Vec::new();
    for name in facts.base.iter().chain(&facts.change).flat_map(|round| &round.probes).map(|run| run.name.as_str()) {
        if all.iter().any(|known| known.name == name) {
            continue;
        }
        let [base, change] =
            [&facts.base, &facts.change].map(|rounds| tally(failures(rounds, name).map(|failure| failure.is_none())));
        let is_nondeterministic =
            facts.change.iter().any(|round| round.probes.iter().filter(|run| run.name == name).count() > 1);
        let steps = |rounds| failures(rounds, name).map(|failure| failure.map_or(usize::MAX, |failure| failure.number));
        // A probe that fails on the base still covers the steps before the failing one.
        let reached = steps(&facts.base).min().unwrap_or(0);
        let [as_far, so_far] =
            [&facts.base, &facts.change].map(|rounds| tally(steps(rounds).map(|step| step >= reached)));
        let stops_sooner =
            base.passed == 0 && trend(as_far, so_far, is_nondeterministic && so_far.passed > 0) == Trend::Broken;
        all.push(Comparison {
            name,
            base,
            change,
            trend: if stops_sooner { Trend::Broken } else { trend(base, change, is_nondeterministic) },
        });
    }
    all
}

/// The probes that end alike on both sides, whether they pass or fail, and read something else on the change.
pub(crate) fn changed_readings(facts: &RuntimeFacts) -> impl Iterator<Item = &ProbeReport> {
    let all = probes(facts);
    let is_steady = |tally: Tally| tally.passed == 0 || tally.passed == tally.runs;
    let ends_alike = move |name: &str| {
        all.iter()
            .any(|one| one.name == name && one.trend == Trend::Same && is_steady(one.base) && is_steady(one.change))
    };
    let is_own =
        |name: &String| !facts.added.contains(name) && facts.edited.iter().all(|(old, new)| old != name && new != name);
    facts
        .probes
        .iter()
        .filter(move |report| !report.differences.is_empty() && ends_alike(&report.name) && is_own(&report.name))
}

/// Whether a probe fails on the base and passes on the change.
pub(crate) fn has_fixed_probe(facts: &RuntimeFacts) -> bool {
    probes(facts).iter().any(|probe| probe.trend == Trend::Fixed)
}

fn states<'a>(rounds: &'a [Round], name: &'a str) -> impl Iterator<Item = &'a ServiceRun> {
    rounds.iter().flat_map(|round| &round.services).filter(move |run| run.name == name)
}

fn services(facts: &RuntimeFacts) -> Vec<Comparison<'_>> {
    let longest =
        facts.base.iter().chain(&facts.change).map(|round| &round.services).max_by_key(|services| services.len());
    let subjects = longest.into_iter().flatten().map(|service| {
        let may_finish = states(&facts.base, &service.name).all(|run| run.state != ServiceState::Running);
        let is_well =
            |state: &ServiceState| *state == ServiceState::Running || (*state == ServiceState::Finished && may_finish);
        let base = tally(states(&facts.base, &service.name).map(|run| !matches!(run.state, ServiceState::Failed(_))));
        let change = tally(states(&facts.change, &service.name).map(|run| is_well(&run.state)));
        Comparison { name: &service.name, base, change, trend: trend(base, change, false) }
    });
    subjects.collect()
}

/// An incident that occurs in every run of a probe on the change, and in none on the base.
fn new_incident<'a>(facts: &'a RuntimeFacts, probe: &Comparison<'_>) -> Option<&'a Incident> {
    let [base, change] = [&facts.base, &facts.change].map(|rounds| {
        rounds.iter().flat_map(|round| &round.probes).filter(|run| run.name == probe.name).collect::<Vec<_>>()
    });
    let has = |run: &&ProbeRun, incident: &Incident| run.incidents.iter().any(|own| own.what == incident.what);
    let is_new = |incident: &&Incident| {
        change.iter().all(|run| has(run, incident)) && !base.iter().any(|run| has(run, incident))
    };
    change.first().filter(|_| probe.trend == Trend::Same && !base.is_empty())?.incidents.iter().find(is_new)
}

/// Whether more rounds could change the verdict.
pub(crate) fn runtime_discrepancy(facts: &RuntimeFacts) -> Discrepancy {
    let of = |subject: &Comparison<'_>| match subject.trend {
        Trend::Same if new_incident(facts, subject).is_some() => Discrepancy::Worse,
        Trend::Same if subject.change.passed < subject.change.runs && subject.base.runs < 2 => Discrepancy::Better,
        Trend::Same
            if subject.change.runs > 0
                && subject.change.passed == subject.change.runs
                && subject.base.passed < subject.base.runs =>
        {
            Discrepancy::Chance
        }
        Trend::Same => Discrepancy::None,
        Trend::Fixed => Discrepancy::Better,
        Trend::Broken => Discrepancy::Worse,
        Trend::Lower | Trend::Doubtful => Discrepancy::Chance,
    };
    probes(facts).iter().chain(&services(facts)).map(of).max().unwrap_or(Discrepancy::None)
}

fn rates(subject: &Comparison<'_>) -> String {
    let Comparison { base, change, .. } = subject;
    format!("{} of {} runs on the base, and {} of {} on the change", base.passed, base.runs, change.passed, change.runs)
}

fn judge_service(facts: &RuntimeFacts, service: &Comparison<'_>) -> Option<Finding> {
    let name = service.name;
    let worst = states(&facts.change, name).find(|run| run.state != ServiceState::Running)?;
    let how = if let ServiceState::Failed(how) = &worst.state { how } else { "ended by itself" };
    let say = |effect, message: String| Finding::new(Kind::Service, effect, message).detail(&worst.tail);
    match service.trend {
        Trend::Broken => {
            Some(say(Effect::Fail, format!("the service {name} runs on the base, but {how} on the change")))
        }
        Trend::Doubtful => {
            Some(say(Effect::Review, format!("the service {name} {how} now and then: it held in {}", rates(service))))
        }
        _ if service.change.passed == 0 => Some(
            say(Effect::Inconclusive, format!("the service {name} {how}, and does not run on the base either")).remedy(
                "correct its [[service]] in proofbox.toml, or install what it needs; `proofbox preview` tries it",
            ),
        ),
        _ => None,
    }
}

/// Judges an edited probe. The edit excuses a failure of the base's version only if the new version fails on the base
/// and passes on the change.
fn judge_edit(facts: &RuntimeFacts, old: &Comparison<'_>, new: &Comparison<'_>, assessment: &mut Assessment) {
    let is_excused = old.trend == Trend::Broken && new.trend == Trend::Fixed;
    let (what, failing) = match () {
        () if is_excused => ("expects something else, and the base's version fails on this change", old),
        () if new.change.passed < new.change.runs => ("was edited, and fails as it is now", new),
        () => ("was edited", new),
    };
    let failure = failures(&facts.change, failing.name)
        .flatten()
        .next()
        .map(|one| format!("step {}, {}: {}", one.number, one.label, one.why));
    let finding = Finding::new(Kind::TestChanged, Effect::Review, format!("the probe {} {what}", old.name))
        .about(&probe_id(old.name));
    assessment.add(finding.detail(clip(&failure.unwrap_or_default(), 30)));
    if is_excused {
        (assessment.tests.total, assessment.tests.passed) = (assessment.tests.total + 1, assessment.tests.passed + 1);
    } else {
        judge_probe(facts, old, assessment);
    }
}

fn judge_probe(facts: &RuntimeFacts, probe: &Comparison<'_>, assessment: &mut Assessment) {
    if let Some(incident) = new_incident(facts, probe) {
        let detail = incident.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        let message = format!("during the probe {}, and only on the change, {}{detail}", probe.name, incident.what);
        assessment.add(Finding::new(Kind::Behaviour, Effect::Review, message).about(&probe_id(probe.name)));
    }
    let (name, id, tests) = (probe.name, probe_id(probe.name), &mut assessment.tests);
    let is_new = facts.added.iter().any(|added| added == name);
    tests.total += usize::from(probe.change.runs > 0);
    tests.passed += usize::from(probe.change.passed > 0);
    tests.added.extend(is_new.then(|| id.clone()));
    let Some(failure) = failures(&facts.change, name).flatten().next() else {
        match probe.change.runs > 0 {
            true if is_new && probe.trend == Trend::Fixed => tests.fail_without_change.push(id),
            true if is_new => tests.pass_without_change.push(id),
            true if probe.trend == Trend::Fixed => tests.fixed.push(id),
            _ => {}
        }
        return;
    };
    let say = |kind, effect, what: &str| {
        let detail = format!("step {}, {}: {}", failure.number, failure.label, failure.why);
        Finding::new(kind, effect, format!("the probe {name} {what}")).about(&id).detail(clip(&detail, 30))
    };
    let lacks_on_base =
        failures(&facts.base, name).all(|failure| failure.is_some_and(|failure| failure.missing.is_some()));
    let is_unasked = assessment
        .findings
        .iter()
        .any(|finding| finding.kind == Kind::Service && finding.effect == Effect::Inconclusive);
    let (list, finding) = match (probe.trend, &failure.missing) {
        (_, Some(remedy)) if lacks_on_base => {
            (None, say(Kind::Probe, Effect::Inconclusive, "cannot run on this machine").remedy(remedy))
        }
        (Trend::Broken, _) if probe.base.passed == 0 => (
            Some(&mut tests.regressed),
            say(Kind::Probe, Effect::Fail, "fails on the base too, but now at an earlier step"),
        ),
        (Trend::Broken, _) if probe.base.passed == probe.base.runs && probe.change.passed == 0 => {
            (Some(&mut tests.regressed), say(Kind::Probe, Effect::Fail, "passed on the base and now fails"))
        }
        (Trend::Broken, _) => (
            Some(&mut tests.regressed),
            say(Kind::Probe, Effect::Fail, &format!("fails more often: it passed {}", rates(probe))),
        ),
        (Trend::Doubtful, _) => (
            Some(&mut tests.flaky),
            say(Kind::Flaky, Effect::Review, &format!("may have got worse: it passed {}", rates(probe))),
        ),
        _ if probe.change.passed > 0 => {
            (Some(&mut tests.flaky), say(Kind::Flaky, Effect::Note, &format!("varies: it passed {}", rates(probe))))
        }
        _ if is_new && !is_unasked => (None, say(Kind::Probe, Effect::Fail, "is new, and fails")),
        _ if probe.base.runs == 0 => {
            (None, say(Kind::Probe, Effect::Review, "fails, and could not be tried on the base"))
        }
        _ => (Some(&mut tests.still_failing), say(Kind::Probe, Effect::Note, "fails on the base and on the change")),
    };
    list.into_iter().for_each(|list| list.push(id.clone()));
    assessment.add(finding);
}

/// Returns the probes, with their tallies.
pub(crate) fn judge(facts: &RuntimeFacts, assessment: &mut Assessment) -> Vec<ProbeReport> {
    let limited = |rounds: &[Round]| rounds.iter().map(|round| round.limit).collect::<Option<Vec<_>>>()?.pop();
    if let Some(limit) = facts
        .base
        .iter()
        .find_map(|round| round.limit)
        .filter(|_| facts.change.iter().any(|round| round.limit.is_some()))
    {
        let finding = Finding::new(
            Kind::Limit,
            Effect::Inconclusive,
            format!("the services and probes hit the limit on {limit} on the base too"),
        );
        assessment.add(finding.remedy(format!("raise `{limit}` under [limits] in proofbox.toml")));
    } else if let Some(limit) = limited(&facts.change) {
        assessment.add(Finding::new(
            Kind::Service,
            Effect::Fail,
            format!("the running program hits the limit on {limit}, which the base does not"),
        ));
    }
    if facts.is_unbuilt && assessment.strongest() <= Effect::Review {
        assessment.add(Finding::new(
            Kind::Untested,
            Effect::Review,
            "the services and probes did not run, because the program was not built",
        ));
    }
    for service in services(facts) {
        assessment.tests.fixed.extend((service.trend == Trend::Fixed).then(|| format!("service:{}", service.name)));
        assessment.findings.extend(judge_service(facts, &service));
    }
    let subjects = probes(facts);
    for probe in subjects.iter().filter(|probe| facts.edited.iter().all(|(_, new)| new != probe.name)) {
        match subjects.iter().find(|new| facts.edited.iter().any(|(old, own)| old == probe.name && own == new.name)) {
            Some(new) => judge_edit(facts, probe, new, assessment),
            None => judge_probe(facts, probe, assessment),
        }
    }
    if facts.has_other_services {
        let finding = Finding::new(
            Kind::Untested,
            Effect::Note,
            "the change's own services and probes did not run, because services come from the base",
        );
        assessment.add(
            finding.remedy("to check it with its own, add `--config proofbox.toml`; the best verdict is then review"),
        );
    }

    let mut reports = facts.probes.clone();
    for (report, subject) in reports
        .iter_mut()
        .filter_map(|report| subjects.iter().find(|one| one.name == report.name).map(|one| (report, one)))
    {
        (report.base, report.change) = (subject.base, subject.change);
        let pictures = report.pictures.iter().filter(|pair| pair.difference.is_some());
        let all: Vec<String> = pictures
            .map(|pair| format!("the picture {}: {} differ", pair.name, count(pair.pixels as usize, "pixel")))
            .collect();
        if !all.is_empty() && subject.trend == Trend::Same && subject.change.passed > 0 {
            let message = format!("the probe {} passes, and sees something other than on the base", report.name);
            assessment.add(
                Finding::new(Kind::Behaviour, Effect::Note, message)
                    .about(&probe_id(&report.name))
                    .detail(clip(&all.join("\n"), 30)),
            );
        }
    }
    reports
}

/// `None` if no probe or service has this name, `Some(None)` if it is fixed, and otherwise why it is not.
pub(crate) fn unfixed(facts: &RuntimeFacts, name: &str, is_test: bool, has_failed: bool) -> Option<Option<String>> {
    let named = |kind: &str, subject: &Comparison<'_>| {
        name.strip_prefix(kind) == Some(subject.name) || (!is_test && name == subject.name)
    };
    let probe = probes(facts).into_iter().find(|probe| named("probe:", probe));
    let subject = probe.or_else(|| services(facts).into_iter().find(|service| named("service:", service)))?;
    Some(match subject.trend {
        Trend::Fixed => None,
        _ if (has_failed || subject.base.runs == 0)
            && subject.change.runs > 0
            && subject.change.passed == subject.change.runs =>
        {
            None
        }
        _ => Some(format!("it passed {}", rates(&subject))),
    })
}

#[cfg(test)]
mod tests {
    use super::{Tally, Trend, trend};

    fn of(passed: u32, runs: u32) -> Tally {
        Tally { passed, runs }
    }

    #[test]
    fn pass_rates_are_compared_by_fishers_test() {
        for (base, change, is_nondeterministic, expected) in [
            (of(2, 2), of(0, 2), false, Trend::Broken),
            (of(4, 4), of(3, 4), false, Trend::Doubtful),
            (of(2, 4), of(0, 4), false, Trend::Doubtful),
            (of(3, 4), of(2, 4), false, Trend::Lower),
            (of(0, 2), of(2, 2), false, Trend::Fixed),
            (of(20, 20), of(19, 20), true, Trend::Lower),
            (of(20, 20), of(15, 20), true, Trend::Doubtful),
            (of(18, 20), of(8, 20), true, Trend::Broken),
            (of(9, 10), of(10, 10), true, Trend::Same),
            (of(3, 10), of(10, 10), true, Trend::Fixed),
        ] {
            assert_eq!(trend(base, change, is_nondeterministic), expected, "{base:?} {change:?}");
        }
    }
}
