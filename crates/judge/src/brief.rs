//! A short summary of a report, for the agent that proposed the change.

use proofbox_report::text::{count, excerpt, one_line, printable, some_of};
use proofbox_report::{Action, Decision, Effect, FileCoverage, Finding, Report, Verdict, line_ranges};

use crate::landing::{can_land, why_no_decision};

const MAX_FINDINGS: usize = 8;
const MAX_MAIN_FINDINGS: usize = 3;
const MAX_FILES: usize = 30;
const DETAIL_LINES: usize = 8;

pub(crate) fn finding(finding: &Finding) -> String {
    let label = if finding.effect == Effect::Note { "note".into() } else { finding.kind.to_string() };
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = finding.path.as_ref().map(|path| format!(" ({}{line})", one_line(path))).unwrap_or_default();
    let detail = excerpt(&printable(finding.detail.as_deref().unwrap_or_default()), DETAIL_LINES);
    let quoted: String = detail.lines().map(|line| format!("\n  | {line}")).collect();
    let remedy = finding.remedy.as_ref().map(|remedy| format!("\n  To do: {}", one_line(remedy))).unwrap_or_default();
    format!("- {label}: {}{place}{quoted}{remedy}", one_line(&finding.message))
}

/// The first findings that bear on the verdict, for a person who sees nothing else of the report.
pub fn main_findings(report: &Report) -> Vec<String> {
    let all: Vec<&Finding> = report.findings.iter().filter(|one| one.effect != Effect::Note).collect();
    let short = |one: &&Finding| {
        let detail = one.detail.as_deref().map(|detail| excerpt(detail, DETAIL_LINES / 2));
        finding(&Finding { detail, remedy: None, ..(*one).clone() })
    };
    let more = all.len().saturating_sub(MAX_MAIN_FINDINGS);
    all.iter().take(MAX_MAIN_FINDINGS).map(short).chain((more > 0).then(|| format!("- and {more} more"))).collect()
}

pub fn decision_in_words(decision: &Decision) -> String {
    let (by, branch) = (one_line(&decision.by), one_line(decision.branch.as_deref().unwrap_or_default()));
    let why = printable(decision.why.as_deref().unwrap_or_default());
    match (decision.action, &decision.commit) {
        (Action::Landed, Some(commit)) => format!("{by} approved it, and it landed on {branch} as {}.", commit.short()),
        (Action::Exported, _) => format!("{by} put it on the branch {branch}."),
        (Action::Returned, _) => format!("{by} approved it, but {why}"),
        _ => format!("{by} turned it down: {why}"),
    }
}

pub fn brief(report: &Report) -> String {
    let (tests, verdict) = (&report.tests, report.verdict.to_string().to_uppercase());
    let mut lines = vec![format!("{verdict}: {} (check {})", one_line(&report.summary), report.id)];
    lines.extend(report.findings.iter().take(MAX_FINDINGS).map(finding));
    let more = report.findings.len().saturating_sub(MAX_FINDINGS);
    lines.extend((more > 0).then(|| format!("- and {more} more findings")));
    let pictures = report
        .probes
        .iter()
        .filter(|probe| probe.change.passed < probe.change.runs)
        .filter_map(|probe| probe.pictures.last()?.change.as_ref());
    lines.extend(pictures.take(3).map(|name| format!("The evidence {} is a picture of the failure.", one_line(name))));
    if tests.total > 0 {
        let lists = [
            ("fixed", &tests.fixed),
            ("regressed", &tests.regressed),
            ("failing on the base too", &tests.still_failing),
        ];
        let named = lists.iter().filter(|(_, ids)| !ids.is_empty());
        let named: String = named.map(|(label, ids)| format!("; {label}: {}", one_line(&some_of(ids)))).collect();
        lines.push(format!("{} of {} tests pass{named}.", tests.passed, tests.total));
    }
    let measured = report.lines.iter().filter(|coverage| !coverage.files.is_empty());
    lines.extend(measured.clone().map(|coverage| format!("{}.", coverage.in_words())));
    lines.extend(report.comparison.iter().map(|comparison| format!("{}.", comparison.in_words())));
    let reused: Vec<String> = report.reused.iter().map(ToString::to_string).collect();
    lines
        .extend((!reused.is_empty()).then(|| format!("Reused, as no input changed: {}.", one_line(&some_of(&reused)))));
    let needs_test = |file: &FileCoverage| {
        let unrun = line_ranges(file.untested_lines());
        (!unrun.is_empty()).then(|| one_line(&format!("{}:{unrun}", file.path)))
    };
    let unrun: Vec<String> =
        measured.flat_map(|coverage| &coverage.files).filter_map(needs_test).take(MAX_FILES).collect();
    if report.verdict == Verdict::Review && !unrun.is_empty() {
        lines.push(format!("These lines need a test that passes: {}.", unrun.join("; ")));
    }
    lines.push(match (&report.decision, report.verdict) {
        (Some(decision), _) => decision_in_words(decision),
        _ if report.approval.is_some() => "A person approved it, and it waits in the merge queue.".into(),
        (_, verdict) if report.quick && can_land(verdict, false) => {
            format!(
                "This was a quick check, which left out {} and cannot land. Check in full when you are done.",
                count(tests.left_out, "test")
            )
        }
        _ if !report.quick
            && let Some(why) = why_no_decision(report) =>
        {
            format!("No decision will come: {}.", one_line(&why))
        }
        (_, Verdict::Pass) => "It has not landed: a person decides.".into(),
        (_, Verdict::Review) => {
            "It lands only if a person accepts each reason above. Tell them why it is needed.".into()
        }
        (_, Verdict::Fail) => "It cannot land. Fix the cause without weakening a test, and check again.".into(),
        (_, Verdict::Inconclusive) => {
            "It cannot land, and nothing is known about the tests. Do not report success.".into()
        }
    });
    lines.join("\n")
}
