//! Puts a report together from a judgement and the trail of its check.

use std::time::{Duration, SystemTime};

use proofbox_git::Repository;
use proofbox_model::{
    Effect, FileChange, FileSummary, Judgement, Kind, Observations, REPORT_SCHEMA, Report, Stage, StageStatus,
};
use proofbox_sandbox::Context;

use crate::bench::Trail;
use crate::stages::Subject;
use crate::{Error, digest};

const STAGES: [&str; 4] = ["syntax", "setup", "compile", "tests"];

fn stage_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Syntax => "syntax",
        Kind::Setup | Kind::Sandbox | Kind::StaleSetup | Kind::Policy => "setup",
        Kind::Compile => "compile",
        _ => "tests",
    }
}

/// Linked worktrees share their checks, so the main checkout names them all.
pub(crate) fn repository_name(repository: &Repository) -> String {
    let common = &repository.common;
    common.parent().filter(|_| common.ends_with(".git")).unwrap_or(common).to_string_lossy().into_owned()
}

fn milliseconds(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

pub(crate) fn assemble(
    repository: &Repository,
    subject: &Subject<'_>,
    seen: &Observations,
    judged: Judgement,
    trail: &Trail,
    taken: Duration,
) -> Result<Report, Error> {
    let marks = std::mem::take(&mut *trail.marks());
    let stage = |name: &'static str| {
        let ran = marks.times.contains_key(name)
            && (name != "compile" || seen.suites.iter().any(|suite| !suite.builds.is_empty()));
        let status = match judged
            .findings
            .iter()
            .filter(|finding| stage_of(finding.kind) == name)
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
    let file = |change: &FileChange| {
        let status = match (&change.old, &change.new) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "modified",
        };
        FileSummary { path: change.name(), status: status.into() }
    };
    let mut id = [0; 6];
    getrandom::fill(&mut id).map_err(|cause| std::io::Error::other(cause.to_string())).doing("make an id")?;
    let change = subject.change.clone();
    Ok(Report {
        schema: REPORT_SCHEMA,
        id: digest::hex(&id),
        verdict: judged.verdict,
        base: change.base,
        tree: change.tree,
        commit: change.commit,
        source: change.source,
        message: change.message,
        repository: repository_name(repository),
        created: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        ms: milliseconds(taken),
        files: subject.differences.iter().map(file).collect(),
        stages: STAGES.map(stage).into(),
        summary: judged.summary,
        findings: judged.findings,
        tests: judged.tests,
        isolation: marks.isolation,
        network: marks.traffic.into_iter().collect(),
        evidence: marks.evidence,
        token: None,
    })
}
