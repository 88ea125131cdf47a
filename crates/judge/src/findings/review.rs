//! Judges a review's reproductions and mutations. It only adds findings, and never from a model's claim alone.

use std::collections::BTreeSet;

use proofbox_report::text::count;
use proofbox_report::{Bearing, Effect, Finding, Inquiry, Kind, Suspicion};

use crate::facts::review::{ReproductionRun, ReproductionRuns, ReviewFacts, SuspicionFacts};
use crate::facts::runs::{Failure, Outcome, TestResult};
use crate::findings::assessment::{Assessment, error_finding};
use crate::missing_name::is_missing_name;

const MAX_MUTATIONS_AS_FINDINGS: usize = 10;

#[derive(Clone, Debug)]
pub struct ReproductionResult {
    pub bearing: Bearing,
    /// A phrase that follows "its reproduction" in a sentence.
    pub why: String,
    pub tests: Vec<String>,
    pub failure: Option<Failure>,
}

impl ReproductionRun {
    fn result(&self, id: &str) -> Option<&TestResult> {
        self.tests.iter().find(|test| test.id == id)
    }

    fn passes(&self, id: &str) -> bool {
        self.result(id).is_some_and(|test| test.outcome == Outcome::Passed)
    }

    /// `None` for a skipped test.
    fn failure(&self, id: &str) -> Option<Failure> {
        match self.result(id) {
            Some(test) => (test.outcome == Outcome::Failed).then(|| test.failure.clone().unwrap_or_default()),
            None => self.run_error.clone().map(|message| Failure { message, ..Failure::default() }),
        }
    }

    fn lacks(&self, id: &str) -> bool {
        self.failure(id).is_some_and(|failure| self.result(id).is_none() || is_missing_name(&failure))
    }
}

pub fn judge_reproduction(ReproductionRuns { base, change, .. }: &ReproductionRuns) -> ReproductionResult {
    let ids: BTreeSet<&str> = base.iter().chain(change).flat_map(|run| &run.tests).map(|test| &*test.id).collect();
    let such = |is_so: &dyn Fn(&str) -> bool| ids.iter().filter(|id| is_so(id)).map(|id| (*id).to_owned()).collect();
    let always =
        |runs: &[ReproductionRun], is_so: &dyn Fn(&ReproductionRun) -> bool| !runs.is_empty() && runs.iter().all(is_so);
    let fails = |id: &str| always(change, &|run| run.failure(id).is_some());
    let broken: Vec<String> = such(&|id| fails(id) && always(base, &|run| run.passes(id)));
    // New code may fail on a missing name too, but not with the same error as the base.
    let gets_further = |id: &str, run: &ReproductionRun| {
        run.result(id).is_some() && base.iter().all(|other| other.failure(id) != run.failure(id))
    };
    let new: Vec<String> =
        such(&|id| fails(id) && always(base, &|run| run.lacks(id)) && always(change, &|run| gets_further(id, run)));
    let failing: Vec<String> = such(&|id| change.iter().any(|run| run.failure(id).is_some()));
    let passing: Vec<String> = such(&|id| always(change, &|run| run.passes(id)));
    let runs = count(change.len(), "run");
    let (bearing, why, tests) = if !broken.is_empty() {
        (Bearing::Regression, format!("passes on the base and fails on the change, in {runs} of each"), broken)
    } else if !new.is_empty() {
        (Bearing::NewBehaviour, format!("fails in {runs} on the change, on something that the base lacks"), new)
    } else if failing.is_empty() && !passing.is_empty() {
        (Bearing::Held, "passes on the change".into(), passing)
    } else if failing.is_empty() {
        (Bearing::Dropped, "has no test that ran".into(), failing)
    } else if change.len() > 1 {
        (Bearing::Dropped, "depends on chance, or on the text of the source".into(), failing)
    } else {
        (Bearing::Dropped, "does not pass on the base either".into(), failing)
    };
    let failure = change.iter().find_map(|run| run.failure(tests.first().map_or("", String::as_str)));
    ReproductionResult { bearing, why, tests, failure }
}

fn judge_suspicion(suspicion_facts: &SuspicionFacts, assessment: &mut Assessment) -> Suspicion {
    let SuspicionFacts { title, path, line, .. } = suspicion_facts.clone();
    let strongest = suspicion_facts
        .replays
        .iter()
        .map(|one| (judge_reproduction(one), one))
        .max_by_key(|(result, _)| result.bearing);
    let Some((ReproductionResult { bearing, why, tests, failure }, replayed)) = strongest else {
        let why =
            suspicion_facts.cut_short.clone().unwrap_or_else(|| "its investigator offered no reproduction".into());
        return Suspicion { title, path, line, outcome: Bearing::Untried, why, tests: Vec::new(), reproduction: None };
    };
    let weight = match bearing {
        Bearing::Regression => Some((Kind::Regression, Effect::Fail)),
        Bearing::NewBehaviour => Some((Kind::Reproduction, Effect::Review)),
        Bearing::Dropped if suspicion_facts.has_counted => Some((Kind::Reproduction, Effect::Review)),
        _ => None,
    };
    if let Some((kind, effect)) = weight {
        let test = tests.first().unwrap_or(&replayed.evidence);
        let detail = format!("{}\nThe reviewer suspected: {title}", failure.unwrap_or_default().message.trim_end());
        let finding = Finding::new(kind, effect, format!("the reviewer's {test} {why}")).about(test);
        assessment.add(finding.at(path.clone(), line).detail(detail.trim_start()));
        if effect == Effect::Fail {
            assessment.tests.total += tests.len();
            assessment.tests.regressed.extend(tests.clone());
        }
    }
    let (why, reproduction) = (format!("its reproduction {why}"), Some(replayed.evidence.clone()));
    Suspicion { title, path, line, outcome: bearing, why, tests, reproduction }
}

pub(crate) fn judge(facts: &ReviewFacts, assessment: &mut Assessment) -> Inquiry {
    let mut suspicions: Vec<Suspicion> =
        facts.suspicions.iter().map(|suspicion_facts| judge_suspicion(suspicion_facts, assessment)).collect();
    suspicions.sort_by_key(|one| std::cmp::Reverse(one.outcome));
    assessment.findings.extend(facts.error.iter().map(|error| error_finding(error, Effect::Inconclusive)));
    if let Some(why) = facts.unfinished() {
        let finding = Finding::new(Kind::Model, Effect::Note, format!("the review is not complete: {why}"));
        assessment.add(finding.remedy("raise --steps, --tokens or --time"));
    }
    for one in facts.mutations.iter().flat_map(|all| &all.unnoticed).take(MAX_MUTATIONS_AS_FINDINGS) {
        let finding = Finding::new(Kind::Mutation, Effect::Note, "no test notices when this line is altered");
        assessment
            .add(finding.at(Some(one.path.clone()), Some(one.line)).detail(format!("- {}\n+ {}", one.was, one.now)));
    }
    Inquiry { models: facts.models.clone(), tokens: facts.tokens, suspicions, mutations: facts.mutations.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Unit;

    /// One letter per run. The test passes, fails, fails on one of two missing names, is skipped, is kept from running,
    /// or is absent.
    fn runs(letters: &str) -> Vec<ReproductionRun> {
        let run = |letter| {
            let (outcome, message) = match letter {
                'p' => (Outcome::Passed, None),
                's' => (Outcome::Skipped, None),
                'l' => (Outcome::Failed, Some("AttributeError: no attribute 'tax'")),
                'n' => (Outcome::Failed, Some("NameError: name 'ZERO' is not defined")),
                _ => (Outcome::Failed, Some("assert 1 == 2")),
            };
            let failure = message.map(|message| Failure { message: message.into(), ..Failure::default() });
            let test = TestResult {
                id: "t".into(),
                outcome,
                unit: Unit::Test,
                file: None,
                package: None,
                failure,
                micros: 0,
                runner: None,
                unnumbered_id: None,
            };
            let tests = Vec::from_iter((!"h-".contains(letter)).then_some(test));
            ReproductionRun { tests, run_error: (letter == 'h').then(|| "it does not build".into()) }
        };
        letters.chars().map(run).collect()
    }

    #[test]
    fn only_a_steady_difference_counts() {
        let cases = [
            (Bearing::Regression, "ppp:fff ppp:hhh ppp:lll"),
            (Bearing::NewBehaviour, "lll:fff hhh:fff lll:nnn hhh:nnn"),
            (Bearing::Held, "p:p f:p h:p"),
            (Bearing::Dropped, "f:f l:l h:h l:h f:l -:- -:f p:- p:s s:f pp:fp pf:ff :f"),
        ];
        for (expected, all) in cases {
            for (base, change) in all.split(' ').filter_map(|case| case.split_once(':')) {
                let replayed =
                    ReproductionRuns { base: runs(base), change: runs(change), ..ReproductionRuns::default() };
                assert_eq!(judge_reproduction(&replayed).bearing, expected, "{base}:{change}");
            }
        }
    }
}
