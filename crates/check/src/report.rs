//! Puts a report together from a judgement and what the recorder collected.

use std::collections::BTreeSet;
use std::time::Duration;

use proofbox_judge::{Facts, Judgement};
use proofbox_report::{
    Change, Effect, FileSummary, Finding, Kind, POLICY_FILE, REPORT_SCHEMA, Replay, Report, Stage, StageStatus,
    is_probe_id,
};
use proofbox_store::{milliseconds, now};
use proofbox_syntax::secrets::Secrets;
use proofbox_workspace::Recording;

/// In their order. Those marked `false` are listed only if they ran.
const STAGES: [(&str, bool); 9] = [
    ("syntax", true),
    ("reading", true),
    ("setup", true),
    ("compile", true),
    ("lint", false),
    ("tests", true),
    ("compare", false),
    ("running", false),
    ("review", false),
];

fn stage_of(finding: &Finding, judged: &Judgement) -> &'static str {
    let mut reproduced = judged.review.iter().flat_map(|review| &review.suspicions).flat_map(|one| &one.tests);
    match finding.kind {
        Kind::Regression if reproduced.any(|test| Some(test) == finding.test.as_ref()) => "review",
        Kind::Reproduction | Kind::Mutation | Kind::Model if judged.review.is_some() => "review",
        Kind::Flaky if finding.test.as_ref().is_some_and(|id| is_probe_id(id)) => "running",
        Kind::Syntax => "syntax",
        Kind::Setup | Kind::Sandbox | Kind::Isolation | Kind::StaleSetup => "setup",
        Kind::Reproduction | Kind::Policy | Kind::Secret | Kind::Dependency | Kind::Tampering | Kind::Migration => {
            "reading"
        }
        Kind::Compile => "compile",
        Kind::Lint => "lint",
        Kind::Difference if finding.witness.as_ref().is_some_and(|one| one.test_path == POLICY_FILE) => "running",
        Kind::Difference => "compare",
        Kind::Service | Kind::Probe | Kind::Behaviour => "running",
        Kind::Regression
        | Kind::NewTestFails
        | Kind::TestRemoved
        | Kind::TestSkipped
        | Kind::TestChanged
        | Kind::MustFix
        | Kind::OrderDependent
        | Kind::Rejected
        | Kind::Flaky
        | Kind::NoTests
        | Kind::Untested
        | Kind::DeadTests
        | Kind::Incomplete
        | Kind::Limit
        | Kind::Network
        | Kind::Mutation
        | Kind::Model => "tests",
    }
}

/// The report's `id` is left empty.
pub(crate) fn assemble(
    repository: String,
    change: Change,
    files: Vec<FileSummary>,
    facts: &Facts,
    judged: Judgement,
    recording: Recording,
    taken: Duration,
) -> Report {
    let stage = |name: &'static str| {
        let ran = recording.times.contains_key(name)
            && (name != "setup" || !facts.suites.is_empty())
            && (name != "compile" || facts.suites.iter().any(|suite| !suite.build.steps.is_empty()));
        // A failure that the base has too may be no reason, but its stage has shown nothing.
        let is_broken = facts.suites.iter().any(|suite| match name {
            "setup" => suite.build.error.is_some(),
            "compile" => suite.build.steps.iter().any(|step| step.change.needed && !step.change.run.succeeded()),
            "lint" => suite.lints.iter().any(|lint| lint.is_declared && lint.shows_nothing()),
            _ => false,
        });
        let status = match judged
            .findings
            .iter()
            .filter(|finding| stage_of(finding, &judged) == name)
            .map(|finding| finding.effect)
            .max()
        {
            Some(Effect::Fail) => StageStatus::Fail,
            Some(Effect::Inconclusive) => StageStatus::Inconclusive,
            Some(Effect::Review) => StageStatus::Review,
            _ if ran && is_broken => StageStatus::Inconclusive,
            _ if ran => StageStatus::Pass,
            _ => StageStatus::Skipped,
        };
        Stage { name: name.into(), status, ms: milliseconds(recording.times.get(name).copied().unwrap_or_default()) }
    };
    let listed = STAGES.into_iter().filter(|(name, always)| *always || recording.times.contains_key(name));
    let stages = listed.map(|(name, _)| stage(name)).collect();
    Report {
        schema: REPORT_SCHEMA,
        id: String::new(),
        verdict: judged.verdict,
        base: change.base,
        tree: change.tree,
        commit: change.commit,
        commits: Vec::new(),
        source: change.source,
        source_kind: change.source_kind,
        message: change.message,
        repository,
        proposer: None,
        created: now(),
        ms: milliseconds(taken),
        files,
        excluded: change.excluded,
        stages,
        summary: judged.summary,
        findings: judged.findings,
        tests: judged.tests,
        lines: judged.lines,
        comparison: judged.comparison,
        reused: judged.reused,
        probes: judged.probes,
        review: judged.review,
        confidence: Some(judged.confidence),
        fixes: None,
        mode: facts.mode,
        isolation: facts.sandboxes.isolation.clone(),
        network: facts.sandboxes.traffic.iter().cloned().collect(),
        evidence: recording.evidence,
        must_fix: facts.must_fix.clone(),
        dependencies: judged.dependencies,
        quick: false,
        impact: None,
        token: None,
        replay: None,
        decision: None,
        approval: None,
        successor: None,
    }
}

/// Redacts the fields that quote the change's text. Output from sandboxes is redacted already.
pub(crate) fn redact(report: &mut Report, secrets: &Secrets) {
    let of_findings = report.findings.iter_mut().flat_map(|finding| {
        let witness =
            finding.witness.iter_mut().flat_map(|one| [&mut one.call, &mut one.base, &mut one.change, &mut one.test]);
        [Some(&mut finding.message), finding.detail.as_mut(), finding.test.as_mut()]
            .into_iter()
            .chain(witness.map(Some))
    });
    let of_dependencies = report
        .dependencies
        .iter_mut()
        .flat_map(|change| [Some(&mut change.name), change.from.as_mut(), change.to.as_mut(), change.source.as_mut()]);
    let tests = report.impact.iter_mut().flat_map(|impact| {
        impact.tests.iter_mut().chain(impact.symbols.iter_mut().flat_map(|symbol| &mut symbol.callers))
    });
    of_findings
        .chain(of_dependencies)
        .chain(tests.map(|place| place.name.as_mut()))
        .chain(report.lines.iter_mut().flat_map(|lines| &mut lines.tests).map(Some))
        .flatten()
        .for_each(|text| *text = secrets.redacted(text));
}

/// How a replay differs from the `first` check.
pub(crate) fn compare(first: &Report, again: &Report) -> Replay {
    let facts = |report: &Report| -> BTreeSet<String> {
        let tests = &report.tests;
        let lists = [
            ("fixed", &tests.fixed),
            ("regressed", &tests.regressed),
            ("still failing", &tests.still_failing),
            ("added", &tests.added),
            ("removed", &tests.removed),
            ("flaky", &tests.flaky),
        ];
        let listed = lists.into_iter().flat_map(|(name, ids)| ids.iter().map(move |id| format!("{id} is {name}")));
        let findings = report
            .findings
            .iter()
            .filter(|finding| finding.test.is_none())
            .map(|finding| format!("{}: {}", finding.kind, finding.message));
        let policy = report
            .evidence
            .iter()
            .filter(|evidence| evidence.name == "policy")
            .map(|evidence| format!("the policy is {:.12}", evidence.sha256));
        let isolation = report.isolation.iter().map(|used| format!("the sandbox has {used}"));
        let basics = [
            format!("the verdict is {}", report.verdict),
            format!("the base is {}", report.base.short()),
            format!("{} of {} tests pass", tests.passed, tests.total),
        ];
        basics.into_iter().chain(listed).chain(findings).chain(policy).chain(isolation).collect()
    };
    Replay::comparing(&first.id, &facts(first), &facts(again))
}
