//! Changed code that no passing test ran.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use proofbox_report::text::{count, some_of};
use proofbox_report::{Effect, EvidenceLevel, Finding, Kind, LineState, SandboxMode, line_ranges};

use crate::facts::check::Facts;
use crate::facts::lines::CodeKind;
use crate::findings::assessment::{Assessment, in_suite};
use crate::findings::{dead_tests, unrun_tests};
use crate::measure::{MeasuredCode, MeasuredFile, has_collector_failed};

const MAX_FINDINGS_OF_UNLOADED_FILE: usize = 5;
const SHOWN_LINES: usize = 12;

pub(crate) fn judge(facts: &Facts, files: &[MeasuredFile<'_>], assessment: &mut Assessment) {
    point_at_lines(files, assessment);
    // Otherwise another finding already says that the tests show nothing, or that the change cannot land.
    if assessment.strongest() > Effect::Review || assessment.tests.passed == 0 {
        return;
    }
    if files.iter().any(MeasuredFile::is_untested) {
        assessment.findings.splice(..0, dead_tests::causes(facts, files));
    }
    assessment.findings.extend(files.iter().flat_map(|file| of_file(facts.mode, file)).chain(unopened(files)));
    assessment.findings.extend(unrun_tests::findings(facts));
    for suite in facts.suites.iter().filter(|suite| has_collector_failed(suite)) {
        let message = "lines could not be measured, because the project does not build or run with markers in them";
        assessment.add(Finding::new(Kind::Untested, Effect::Note, in_suite(suite, message)));
    }
}

/// Tells the reader of each failing test which changed lines it ran.
fn point_at_lines(files: &[MeasuredFile<'_>], assessment: &mut Assessment) {
    let is_failure = |finding: &&mut Finding| matches!(finding.kind, Kind::Regression | Kind::NewTestFails);
    for finding in assessment.findings.iter_mut().filter(is_failure) {
        let Some(test) = &finding.test else { continue };
        let place = |measured: &MeasuredFile<'_>| {
            let ran = measured.code.iter().filter(|code| code.tests.contains_key(test));
            let lines: BTreeSet<u32> = ran.flat_map(|code| &code.code.lines).copied().collect();
            (!lines.is_empty()).then(|| format!("{}:{}", measured.file.path, line_ranges(lines)))
        };
        let places: Vec<String> = files.iter().filter_map(place).collect();
        if !places.is_empty() {
            finding.remedy.get_or_insert(format!("look at the changed lines that it ran: {}", some_of(&places)));
        }
    }
}

/// Files whose lines cannot be measured. Those of one folder share a finding.
fn unopened(files: &[MeasuredFile<'_>]) -> impl Iterator<Item = Finding> {
    let mut groups: BTreeMap<(EvidenceLevel, bool, &str), Vec<&String>> = BTreeMap::new();
    for measured in files.iter().filter(|file| file.code.is_empty() && file.evidence < EvidenceLevel::Opened) {
        let folder = measured.file.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        groups.entry((measured.evidence, measured.was_opened, folder)).or_default().push(&measured.file.path);
    }
    groups.into_iter().map(|((evidence, was_opened, _), paths)| {
        let finding = if evidence == EvidenceLevel::Excluded {
            Finding::new(
                Kind::Untested,
                Effect::Note,
                format!("nothing opened {}, which the base excludes from coverage", some_of(&paths)),
            )
        } else {
            let who = if was_opened { "only tests that do not pass" } else { "no test or build" };
            Finding::new(Kind::Untested, Effect::Review, format!("{who} opened {}", some_of(&paths))).remedy(
                "add a test that uses it; or, if it needs none, list it in `ignore` under [lines] in proofbox.toml",
            )
        };
        finding.at(paths.first().map(|path| (*path).clone()), None)
    })
}

fn of_file(mode: SandboxMode, measured: &MeasuredFile<'_>) -> Vec<Finding> {
    let mut functions: BTreeMap<(bool, Option<u32>), Vec<&MeasuredCode<'_>>> = BTreeMap::new();
    let is_one_finding = measured.file.load_marker.is_some()
        && !measured.was_loaded
        && function_count(&measured.code.iter().collect::<Vec<_>>()) > MAX_FINDINGS_OF_UNLOADED_FILE;
    for code in measured.code.iter().filter(|code| code.state <= LineState::Excluded) {
        let function = code.code.function_line.filter(|_| !is_one_finding);
        functions.entry((code.state == LineState::Excluded, function)).or_default().push(code);
    }
    let mut findings: Vec<Finding> = functions.values().filter_map(|code| of_function(measured, code)).collect();
    let has_image = matches!(mode, SandboxMode::Docker | SandboxMode::Kubernetes);
    if let Some(first) =
        findings.first_mut().filter(|first| first.effect > Effect::Note && has_image && !measured.was_loaded)
    {
        first.remedy = Some(
            "add a test that runs it; or, if the image holds a copy of the project, take that out, and build or install \
             the project in `build`"
                .into(),
        );
    }
    findings
}

fn function_count(code: &[&MeasuredCode<'_>]) -> usize {
    code.iter().filter_map(|code| code.code.function_line).collect::<BTreeSet<_>>().len()
}

/// `unrun` is the code of one function, of the top of the file, or of a whole file that was never loaded.
fn of_function(measured: &MeasuredFile<'_>, unrun: &[&MeasuredCode<'_>]) -> Option<Finding> {
    let (file, first) = (measured.file, unrun.first()?);
    let lines: BTreeSet<u32> = unrun.iter().flat_map(|code| &code.code.lines).copied().collect();
    let place = match (&first.code.function, first.code.function_line) {
        _ if function_count(unrun) > 1 => format!("in {}", count(function_count(unrun), "function")),
        (Some(function), _) => format!("in {function}"),
        (None, Some(line)) => format!("in the function at line {line}"),
        (None, None) => "outside any function".into(),
    };
    let is_deletion = unrun.iter().all(|code| code.code.kind == CodeKind::Deletion);
    let what = match is_deletion {
        true => format!("the place of a deletion {place}"),
        false => format!("{} {place}", count(lines.len(), "changed line")),
    };
    let is_partly_run =
        |line: &u32| measured.code.iter().any(|code| code.state.has_run() && code.code.lines.contains(line));
    let quote = |line: &u32| {
        let text = file.text.get(line).map_or("", String::as_str);
        format!(
            "{line:>4}  {text}{}",
            if is_partly_run(line) && !is_deletion { "   (only a part of it ran)" } else { "" }
        )
    };
    let more = lines.len().checked_sub(SHOWN_LINES + 1).map(|more| format!("… and {} more", more + 1));
    let quoted: Vec<String> = lines.iter().take(SHOWN_LINES).map(quote).chain(more).collect();
    let finding = if first.state == LineState::Excluded {
        Finding::new(Kind::Untested, Effect::Note, format!("no test ran {what}, which the base excludes from coverage"))
    } else {
        let message = match first.state {
            LineState::RanWithoutPass => format!("no test that passes ran {what}"),
            _ if measured.evidence == EvidenceLevel::None || (file.load_marker.is_none() && !measured.was_opened) => {
                format!("no test ran {what}; the file was never compiled")
            }
            _ if file.load_marker.is_some() && !measured.was_loaded => {
                format!("no test ran {what}; the file was never loaded")
            }
            _ => format!("no test ran {what}"),
        };
        let remedy = format!("add a test that runs {}:{}", file.path, line_ranges(lines.iter().copied()));
        Finding::new(Kind::Untested, Effect::Review, message).detail(quoted.join("\n")).remedy(remedy)
    };
    Some(finding.at(Some(file.path.clone()), lines.first().copied()))
}
