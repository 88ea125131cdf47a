//! Puts a report together from a judgement and the trail of its check.

use std::time::{Duration, SystemTime};

use proofbox_git::Repository;
use proofbox_lang::secrets::Secrets;
use proofbox_model::{
    Change, Effect, FileSummary, Judgement, Kind, Observations, REPORT_SCHEMA, Report, Stage, StageStatus,
};

use crate::bench::Trail;

const STAGES: [&str; 5] = ["syntax", "reading", "setup", "compile", "tests"];

fn stage_of(finding: &proofbox_model::Finding, judged: &Judgement) -> &'static str {
    let mut reproduced = judged.inquiry.iter().flat_map(|inquiry| &inquiry.suspicions).flat_map(|one| &one.tests);
    match finding.kind {
        Kind::Regression if reproduced.any(|test| Some(test) == finding.test.as_ref()) => "review",
        Kind::Reproduction | Kind::Mutation | Kind::Model if judged.inquiry.is_some() => "review",
        Kind::Flaky if finding.test.as_ref().is_some_and(|id| id.starts_with("probe:")) => "running",
        Kind::Syntax => "syntax",
        Kind::Setup | Kind::Sandbox | Kind::Isolation | Kind::StaleSetup => "setup",
        Kind::Reproduction | Kind::Policy | Kind::Secret | Kind::Dependency | Kind::Tampering => "reading",
        Kind::Compile => "compile",
        Kind::Service | Kind::Probe | Kind::Behaviour => "running",
        _ => "tests",
    }
}

/// Linked worktrees share their checks, so the main checkout names them all.
pub(crate) fn repository_name(repository: &Repository) -> String {
    let common = &repository.common;
    common.parent().filter(|_| common.ends_with(".git")).unwrap_or(common).to_string_lossy().into_owned()
}

/// RFC 3339, in UTC.
pub fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

pub(crate) fn milliseconds(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

/// It has no id yet.
pub(crate) fn assemble(
    repository: String,
    change: Change,
    files: Vec<FileSummary>,
    seen: &Observations,
    judged: Judgement,
    trail: &Trail,
    taken: Duration,
) -> Report {
    let marks = std::mem::take(&mut *trail.marks());
    let stage = |name: &'static str| {
        let ran = marks.times.contains_key(name)
            && (name != "setup" || !seen.suites.is_empty())
            && (name != "compile" || seen.suites.iter().any(|suite| !suite.builds.is_empty()));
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
            _ if ran => StageStatus::Pass,
            _ => StageStatus::Skipped,
        };
        Stage { name: name.into(), status, ms: milliseconds(marks.times.get(name).copied().unwrap_or_default()) }
    };
    let further = ["running", "review"].into_iter().filter(|name| marks.times.contains_key(name));
    let stages = STAGES.into_iter().chain(further).map(stage).collect();
    Report {
        schema: REPORT_SCHEMA,
        id: String::new(),
        verdict: judged.verdict,
        base: change.base,
        tree: change.tree,
        commit: change.commit,
        commits: Vec::new(),
        source: change.source,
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
        probes: judged.probes,
        review: judged.inquiry,
        confidence: Some(judged.confidence),
        fixes: None,
        mode: seen.mode,
        isolation: marks.isolation,
        network: marks.traffic.into_iter().collect(),
        evidence: marks.evidence,
        must_fix: seen.must_fix.clone(),
        dependencies: seen.dependencies.clone(),
        quick: false,
        impact: None,
        token: None,
        replay: None,
        decision: None,
        successor: None,
    }
}

/// Whatever came out of a sandbox is redacted already. These quote the change's own text.
pub(crate) fn redact(report: &mut Report, secrets: &Secrets) {
    let of_findings = report
        .findings
        .iter_mut()
        .flat_map(|finding| [Some(&mut finding.message), finding.detail.as_mut(), finding.test.as_mut()]);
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
        .flatten()
        .for_each(|text| *text = secrets.redacted(text));
}
