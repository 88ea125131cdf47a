//! Applies every rule to a check's facts, and decides the verdict.

#[cfg(test)]
mod tests;

use std::collections::HashSet;

use proofbox_report::{
    Comparison, Confidence, DependencyChange, Effect, Finding, Inquiry, Kind, LineCoverage, ProbeReport, Reused, Tests,
    Verdict,
};

use crate::facts::check::Facts;
use crate::facts::runs::Outcome;
use crate::facts::suite::{Setup, SuiteFacts};
use crate::findings::assessment::{Assessment, error_finding};
use crate::findings::{
    builds, cases, confidence, coverage, dependencies, differences, earlier_checks, lint, must_fix, review, runtime,
    sandboxes, setup, summary, test_runs, text, untested,
};
use crate::{measure, reuse};

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub summary: String,
    /// Strongest first.
    pub findings: Vec<Finding>,
    pub tests: Tests,
    pub lines: Option<LineCoverage>,
    pub comparison: Option<Comparison>,
    pub reused: Vec<Reused>,
    pub probes: Vec<ProbeReport>,
    pub dependencies: Vec<DependencyChange>,
    pub review: Option<Inquiry>,
    pub confidence: Confidence,
}

pub fn judge(facts: &Facts) -> Judgement {
    let mut assessment = Assessment::default();
    text::judge(facts, &mut assessment);
    assessment
        .findings
        .extend(facts.infrastructure_errors.iter().map(|error| error_finding(error, Effect::Inconclusive)));
    dependencies::judge(facts, &mut assessment);
    for suite in &facts.suites {
        judge_suite(suite, !facts.sandboxes.denied.is_empty(), &mut assessment);
    }
    let probes = judge_runtime(facts, &mut assessment);
    must_fix::judge(facts, &mut assessment);
    sandboxes::judge(facts, &mut assessment);
    coverage::judge(facts, &mut assessment);
    differences::judge(facts, &mut assessment);
    let files = measure::measure(facts);
    untested::judge(facts, &files, &mut assessment);
    let review = facts.review.as_ref().map(|facts| review::judge(facts, &mut assessment));
    earlier_checks::judge(facts, &mut assessment);

    let verdict = match assessment.strongest() {
        Effect::Note => Verdict::Pass,
        Effect::Review => Verdict::Review,
        Effect::Inconclusive => Verdict::Inconclusive,
        Effect::Fail => Verdict::Fail,
    };
    let Assessment { mut findings, tests } = assessment;
    // Suites that share a folder report the same edits.
    let mut reported = HashSet::new();
    findings.retain(|finding| reported.insert((finding.message.clone(), finding.path.clone(), finding.line)));
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.effect));
    let mut summary = summary::of(verdict, &findings, &tests);
    if verdict == Verdict::Inconclusive && facts.suites.iter().any(lacks_dependencies) {
        summary.insert_str(0, "the change's dependencies could not be installed; without them, ");
    }
    let findings = cases::merge(findings);
    let confidence = confidence::of(verdict, facts, &tests, &files);
    let has_run = facts.suites.iter().any(|suite| !suite.change.is_empty()) || !facts.runtime.change.is_empty();
    Judgement {
        verdict,
        summary,
        findings,
        tests,
        lines: has_run.then(|| measure::coverage(&files)),
        comparison: differences::comparison(facts),
        reused: reuse::of(facts),
        probes,
        dependencies: dependencies::changes(facts),
        review,
        confidence,
    }
}

/// The strongest finding about a suite that was only set up and built.
pub fn build_failure(suite: &SuiteFacts) -> Option<Finding> {
    let assessment = Assessment::of(|assessment| judge_suite(suite, false, assessment));
    assessment.findings.into_iter().min_by_key(|finding| std::cmp::Reverse(finding.effect))
}

/// A dependency that could not be fetched may explain any failure, so such failures are inconclusive.
fn lacks_dependencies(suite: &SuiteFacts) -> bool {
    matches!(suite.build.setup, Setup::Unfetched { .. })
}

fn judge_suite(suite: &SuiteFacts, has_denials: bool, assessment: &mut Assessment) {
    let before = assessment.findings.len();
    setup::judge(suite, assessment);
    assessment.findings.extend(suite.build.steps.iter().flat_map(|step| builds::judge(suite, step)));
    assessment.findings.extend(suite.lints.iter().flat_map(|run| lint::judge(suite, run)));
    let before_tests = assessment.findings.len();
    test_runs::judge(suite, has_denials, assessment);
    if suite.declares_other_tests && suite.change.iter().all(|run| run.count(Outcome::Passed) == 0) {
        // The change may have renamed the script or the folder that the base's command names.
        assessment.cap_since(before_tests, Effect::Inconclusive);
    }
    coverage::note_shortcuts(suite, assessment);
    if lacks_dependencies(suite) {
        assessment.cap_since(before, Effect::Inconclusive);
    }
}

fn judge_runtime(facts: &Facts, assessment: &mut Assessment) -> Vec<ProbeReport> {
    if runtime::probes(&facts.runtime).iter().any(|probe| probe.change.passed + probe.base.passed > 0) {
        // A passing probe makes up for a project's lack of other tests.
        assessment.findings.retain(|finding| (finding.kind, finding.effect) != (Kind::NoTests, Effect::Review));
    }
    let before = assessment.findings.len();
    let probes = runtime::judge(&facts.runtime, assessment);
    if facts.suites.iter().any(lacks_dependencies) {
        assessment.cap_since(before, Effect::Inconclusive);
    }
    probes
}
