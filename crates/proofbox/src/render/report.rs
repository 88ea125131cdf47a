//! Prints a report, verdict first.

use std::fmt::Write;
use std::time::Duration;

use proofbox_report::text::{clip, count, excerpt, printable, some_of};
use proofbox_report::units::show_duration;
use proofbox_report::{Action, Decision, Effect, EvidenceLevel, Finding, ProbeReport, Report, SourceKind, StageStatus};

use crate::render::rows::{Extent, Rows, labelled, replay, table, traffic};
use crate::render::style::{BOLD, DIM, GREEN, RED, YELLOW, colour_of, inline};

/// How many lines of findings fit on one screen.
const FINDING_LINES: usize = 24;
/// So that many findings of one kind leave room on that screen for the others.
const MAX_OF_A_KIND: usize = 3;

pub fn report(report: &Report, extent: Extent) -> String {
    let colour = colour_of(report.verdict);
    let mut out = format!(
        "{colour}{}{colour:#}  {BOLD}{}{BOLD:#}\n",
        report.verdict.to_string().to_uppercase(),
        inline(&report.summary)
    );
    let mut findings = String::new();
    let detail_lines = match (extent, report.findings.len()) {
        (Extent::Whole, _) => 40,
        (Extent::Decision, _) | (Extent::OneScreen, ..=2) => 12,
        (Extent::OneScreen, _) => 4,
    };
    let (mut left_out, mut is_full, mut shown) = (0, false, Vec::new());
    let has_several_kinds = report.findings.windows(2).any(|pair| pair[0].kind != pair[1].kind);
    for one in &report.findings {
        let alike = shown.iter().filter(|kind| **kind == one.kind).count();
        if is_full || (extent == Extent::OneScreen && has_several_kinds && alike == MAX_OF_A_KIND) {
            left_out += 1;
            continue;
        }
        let text = finding(one, detail_lines);
        is_full = extent == Extent::OneScreen
            && !findings.is_empty()
            && findings.lines().count() + text.lines().count() > FINDING_LINES;
        if is_full {
            left_out += 1;
        } else {
            findings += &text;
            shown.push(one.kind);
        }
    }
    out += &findings;
    if left_out > 0 {
        let _ = writeln!(out, "\n  … and {left_out} more");
    }
    out += "\n";
    let rows = [
        tests(report, extent),
        lines(report, extent),
        comparison(report, extent),
        reused(report, extent),
        probes(report, extent),
        impact(report, extent),
        super::review::rows(report, extent),
        overview(report),
        labelled("help", report.explaining_command().into_iter().collect()),
        history(report),
        if extent == Extent::Whole { particulars(report) } else { Vec::new() },
    ]
    .concat();
    out + &table(rows)
}

fn finding(finding: &Finding, detail_lines: usize) -> String {
    let colour = match finding.effect {
        Effect::Fail => RED,
        Effect::Review | Effect::Inconclusive => YELLOW,
        Effect::Note => DIM,
    };
    let label = if finding.effect == Effect::Note { "note".into() } else { finding.kind.to_string() };
    let mut out = format!("\n  {colour}{label}{colour:#}  {}\n", clip(&inline(&finding.message), 1));
    if let Some(path) = &finding.path {
        let _ =
            writeln!(out, "    at {}{}", inline(path), finding.line.map(|line| format!(":{line}")).unwrap_or_default());
    }
    for line in excerpt(&printable(finding.detail.as_deref().unwrap_or_default()), detail_lines).lines() {
        let _ = writeln!(out, "    {DIM}│{DIM:#} {line}");
    }
    for (number, line) in printable(finding.remedy.as_deref().unwrap_or_default()).lines().enumerate() {
        let _ = writeln!(out, "    {} {line}", if number == 0 { "→" } else { " " });
    }
    out
}

fn tests(report: &Report, extent: Extent) -> Rows {
    let tests = &report.tests;
    let lists = [
        ("regressed", "regressed", &tests.regressed),
        ("fixed", "fixed", &tests.fixed),
        ("still failing", "failing", &tests.still_failing),
        ("added", "added", &tests.added),
        ("removed", "removed", &tests.removed),
        ("flaky", "flaky", &tests.flaky),
    ];
    let counts = lists
        .iter()
        .map(|(name, _, list)| (*name, list.len()))
        .chain([("skipped", tests.skipped), ("left out", tests.left_out)])
        .filter(|(_, number)| *number > 0);
    let counts: String = counts.map(|(name, number)| format!(", {number} {name}")).collect();
    let mut rows = Rows::new();
    rows.extend(
        (tests.total > 0 || !counts.is_empty())
            .then(|| ("tests", format!("{} of {} pass{counts}", tests.passed, tests.total))),
    );
    for (_, label, list) in lists.into_iter().filter(|(name, ..)| extent == Extent::Whole || *name == "fixed") {
        let shown = if extent == Extent::Whole { list.len() } else { 3 };
        rows.extend(
            list.iter().take(shown).enumerate().map(|(place, id)| (if place == 0 { label } else { "" }, inline(id))),
        );
        rows.extend((list.len() > shown).then(|| ("", format!("… and {} more", list.len() - shown))));
    }
    let mut add = |label, lines: Vec<String>| rows.extend(labelled(label, lines));
    let (proving, idle) = (&tests.fail_without_change, &tests.pass_without_change);
    if !proving.is_empty() || !idle.is_empty() {
        let which = if proving.is_empty() { String::new() } else { format!(": {}", inline(&some_of(proving))) };
        add(
            "proof",
            vec![format!(
                "{} of {} {} without the change{which}",
                proving.len(),
                count(proving.len() + idle.len(), "new test"),
                if proving.len() == 1 || proving.len() + idle.len() == 1 { "fails" } else { "fail" }
            )],
        );
    }
    let shown = if extent == Extent::OneScreen { 2 } else { usize::MAX };
    add("renamed", tests.renamed.iter().take(shown).map(|(old, new)| inline(&format!("{old} → {new}"))).collect());
    rows
}

/// A short report lists only the files whose lines were not measured, since findings name the unrun lines.
fn lines(report: &Report, extent: Extent) -> Rows {
    let Some(coverage) = &report.lines else { return Rows::new() };
    let files = coverage.files.iter().filter(|file| extent == Extent::Whole || file.evidence != EvidenceLevel::Lines);
    let files = files.take(if extent == Extent::OneScreen { 3 } else { usize::MAX });
    let files = files.map(|file| format!("{}: {}", inline(&file.path), file.in_words()));
    labelled("lines", [coverage.in_words()].into_iter().chain(files).collect())
}

fn comparison(report: &Report, extent: Extent) -> Rows {
    let Some(comparison) = &report.comparison else { return Rows::new() };
    let gaps = comparison.gaps().take(if extent == Extent::OneScreen { 3 } else { usize::MAX });
    let gaps = gaps.map(|(name, why)| format!("{} was not compared: {why}", inline(name)));
    labelled("calls", [comparison.in_words()].into_iter().chain(gaps).collect())
}

fn reused(report: &Report, extent: Extent) -> Rows {
    let all: Vec<String> = report.reused.iter().map(|one| inline(&one.to_string())).collect();
    let in_one_line = || format!("{}: no input changed", some_of(&all));
    labelled("reused", if extent == Extent::Whole || all.is_empty() { all.clone() } else { vec![in_one_line()] })
}

fn probes(report: &Report, extent: Extent) -> Rows {
    let notable = report.probes.iter().filter(|probe| {
        extent == Extent::Whole || probe.base.passed < probe.base.runs || probe.change.passed < probe.change.runs
    });
    let mut lines = Vec::new();
    for ProbeReport { name, base, change, differences, .. } in notable.filter(|probe| probe.change.runs > 0) {
        lines.push(format!(
            "{}: {} of {} runs pass on the base, {} of {} on the change",
            inline(name),
            base.passed,
            base.runs,
            change.passed,
            change.runs
        ));
        for difference in differences.iter().filter(|_| extent == Extent::Whole) {
            lines.push(format!("  {}", inline(&difference.of)));
            lines.extend(difference.lines.iter().map(|line| format!("    {}", inline(line))));
        }
    }
    if report.evidence.iter().any(|one| one.name.ends_with(".png")) {
        lines.push(format!("{DIM}for the pictures: proofbox export {} --file check.html{DIM:#}", report.id));
    }
    labelled("probes", lines)
}

fn impact(report: &Report, extent: Extent) -> Rows {
    let Some(impact) =
        report.impact.as_ref().filter(|impact| !impact.symbols.is_empty() || !impact.importers.is_empty())
    else {
        return Rows::new();
    };
    let names: Vec<&str> = impact.symbols.iter().map(|symbol| symbol.name.as_str()).collect();
    let uses = impact.symbols.iter().map(|symbol| symbol.callers.len()).sum();
    let changed = if names.is_empty() {
        String::new()
    } else {
        let ran = report.lines.as_ref().map(|lines| lines.tests.len()).filter(|tests| *tests > 0);
        let tests = ran.map(|tests| format!("run by {}, ", count(tests, "test"))).unwrap_or_default();
        format!("{}: {}, {tests}", inline(&some_of(&names)), count(uses, "use"))
    };
    let mut lines = vec![format!("{changed}{}", count(impact.importers.len(), "importer"))];
    for symbol in impact.symbols.iter().filter(|symbol| extent != Extent::OneScreen && !symbol.callers.is_empty()) {
        let callers: Vec<String> =
            symbol.callers.iter().map(|caller| format!("{}:{}", caller.path, caller.line)).collect();
        lines.push(inline(&format!(
            "{} ({}) is used at {}",
            symbol.name,
            symbol.status.as_deref().unwrap_or_default(),
            some_of(&callers)
        )));
    }
    labelled("impact", lines)
}

fn history(report: &Report) -> Rows {
    let later =
        report.successor.iter().map(|later| inline(&format!("{} is {}: {}", later.id, later.verdict, later.summary)));
    let (label, why) = match report.source_kind {
        SourceKind::Measurement => ("past", "it is about an earlier commit, and cannot land"),
        SourceKind::Named | SourceKind::Anonymous => ("quick", "it cannot land; check without --quick for that"),
    };
    [
        labelled(label, report.quick.then(|| why.into()).into_iter().collect()),
        replay(report.replay.as_ref()),
        labelled("later", later.collect()),
        labelled("queued", report.approval.iter().map(decision).collect()),
        labelled("decision", report.decision.iter().flat_map(decision_lines).collect()),
    ]
    .concat()
}

/// On one line, whatever its reason holds.
pub fn decision(decision: &Decision) -> String {
    decision_lines(decision).iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ")
}

fn decision_lines(decision: &Decision) -> Vec<String> {
    let Decision { action, by, branch, commit, accepted, why, .. } = decision;
    let parts = [
        Some(match action {
            Action::Returned => format!("returned, after approval by {}", inline(by)),
            _ => format!("{action} by {}", inline(by)),
        }),
        decision.unattended.then(|| " with --yes".into()),
        branch.as_ref().zip(commit.as_ref()).map(|(branch, commit)| format!(", on {branch} as {}", commit.short())),
        (!accepted.is_empty())
            .then(|| accepted.iter().fold(", accepting".into(), |text, kind| format!("{text} {kind}"))),
        why.as_ref().map(|why| format!(": {why}")),
    ];
    parts.into_iter().flatten().collect::<String>().lines().map(inline).collect()
}

fn overview(report: &Report) -> Rows {
    let ran = report.stages.iter().filter(|stage| stage.status != StageStatus::Skipped);
    let stages = ran.map(|stage| {
        let (colour, mark) = match stage.status {
            StageStatus::Fail => (RED, "✗"),
            StageStatus::Review | StageStatus::Inconclusive => (YELLOW, "?"),
            StageStatus::Pass | StageStatus::Skipped => (GREEN, "✓"),
        };
        format!(
            "{colour}{mark}{colour:#} {} {DIM}{}{DIM:#}",
            stage.name,
            show_duration(Duration::from_millis(stage.ms))
        )
    });
    vec![
        ("stages", stages.collect::<Vec<_>>().join("  ")),
        (
            "change",
            format!(
                "{} on {}, {}, in {} mode",
                inline(&report.source),
                report.base.short(),
                count(report.files.len(), "file"),
                report.mode
            ),
        ),
        ("check", format!("{0}  {DIM}proofbox show {0}{DIM:#}", report.id)),
    ]
}

fn particulars(report: &Report) -> Rows {
    let mut rows = vec![
        ("made", format!("{} in {}", report.created, show_duration(Duration::from_millis(report.ms)))),
        ("tree", report.tree.to_string()),
    ];
    let mut add = |label, lines: Vec<String>| rows.extend(labelled(label, lines));
    add("message", report.message.iter().flat_map(|message| message.lines().next()).map(inline).collect());
    add("commits", report.commits.iter().map(|line| inline(line)).collect());
    add("files", report.files.iter().map(|file| inline(&file.to_string())).collect());
    add(
        "depends",
        report.dependencies.iter().map(|change| inline(&format!("{}: {}", change.path, change.describe()))).collect(),
    );
    add("sandbox", report.isolation.iter().map(ToString::to_string).collect());
    rows.extend(traffic(&report.network));
    let logs: Vec<&str> =
        report.evidence.iter().map(|evidence| evidence.name.as_str()).filter(|name| *name != "diff").collect();
    if !logs.is_empty() {
        rows.extend(labelled(
            "logs",
            logs.chunks(if logs.iter().any(|name| name.len() > 24) { 2 } else { 5 })
                .map(|names| names.join("  "))
                .chain([format!("{DIM}proofbox show {} --log NAME{DIM:#}", report.id)])
                .collect(),
        ));
    }
    rows
}
