//! Markdown, for a comment or a job's summary. Text from a change, a sandbox or a model goes into a code span or a
//! fence, where it cannot become a link, a mention or markup.

use std::collections::BTreeSet;

use proofbox_report::text::{clip, count, excerpt, one_line, printable};
use proofbox_report::{Bearing, Effect, Finding, Kind, Oid, Report, Verdict};

use crate::formats::uri::as_uri;

/// GitHub limits a comment to 65,536 characters.
const ROOM_FOR_FINDINGS: usize = 24_000;
const ROOM_FOR_A_LIST: usize = 5000;
const ROOM_FOR_A_PATCH: usize = 12_000;

/// A finding's line number in the head's file, and whether the pull request's diff shows that line.
pub type Line = Option<(u32, bool)>;

/// Data to render in addition to the report.
#[derive(Default)]
pub struct Extras<'a> {
    /// The URL prefix for links to files, and each finding's line.
    pub files: Option<(&'a str, &'a [Line])>,
    pub proven_tests: Option<&'a str>,
}

/// Strips all possible markup from one of proofbox's own sentences, which may have been read from an untrusted file.
pub(crate) fn plain(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " ,;'-".contains(c);
    text.split(": ")
        .map(|part| part.chars().filter(|c| is_plain(*c)).collect::<String>())
        .collect::<Vec<_>>()
        .join(": ")
        .chars()
        .take(300)
        .collect()
}

fn ticks(text: &str, fewest: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(fewest))
}

fn code(text: &str) -> String {
    let text = one_line(text);
    let (ticks, gap) = (ticks(&text, 1), if text.contains('`') || text.trim().is_empty() { " " } else { "" });
    format!("{ticks}{gap}{text}{gap}{ticks}")
}

fn fenced(language: &str, text: &str) -> String {
    let text = printable(text);
    format!("{0}{language}\n{1}\n{0}\n", ticks(&text, 3), text.trim_end())
}

/// Joins as many items as fit into `room` bytes, and says how many more there are.
fn some(all: Vec<String>, mut room: usize) -> String {
    let fits = all.iter().take_while(|one| room.checked_sub(one.len()).inspect(|left| room = *left).is_some()).count();
    let more = (fits < all.len()).then(|| format!("\n… and {} more\n", all.len() - fits));
    all[..fits].concat() + &more.unwrap_or_default()
}

fn folded(title: &str, text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("<details><summary>{title}</summary>\n\n{text}\n</details>\n\n")
    }
}

pub(crate) fn finding(finding: &Finding, place: Option<String>) -> String {
    let label = if finding.effect == Effect::Note { "note".into() } else { finding.kind.to_string() };
    let place = place.map(|place| format!(" at {place}")).unwrap_or_default();
    let language = if finding.kind == Kind::Mutation { "diff" } else { "text" };
    let detail = finding.detail.iter().map(|detail| fenced(language, &excerpt(detail, 15)) + "\n");
    // The author of a pull request does not have the check, from which `proofbox show` would print the test.
    let test = finding.witness.iter().filter(|_| finding.effect != Effect::Note).map(|witness| {
        let text = format!("{}\n\n{}", code(&witness.test_path), fenced("text", &witness.test));
        folded("A test that expects the new behaviour", &text)
    });
    let remedy = finding.remedy.iter().map(|remedy| format!("To do: {}\n\n", code(remedy)));
    [format!("**{label}**{place}: {}\n\n", code(&finding.message))]
        .into_iter()
        .chain(detail)
        .chain(remedy)
        .chain(test)
        .collect()
}

pub(crate) fn unchecked(why: &str, head: &Oid) -> String {
    format!("### ❔ proofbox could not check {}\n\n{}", code(head.short()), fenced("text", &clip(why, 15)))
}

fn facts(report: &Report) -> String {
    let tests = &report.tests;
    let lists = [
        ("regressed", &tests.regressed),
        ("fixed", &tests.fixed),
        ("added", &tests.added),
        ("removed", &tests.removed),
        ("failing on the base too", &tests.still_failing),
    ];
    let counts: String =
        lists.iter().filter(|(_, ids)| !ids.is_empty()).map(|(name, ids)| format!(", {} {name}", ids.len())).collect();
    let mut lines = vec![format!("Tests: {} of {} pass{counts}", tests.passed, tests.total)];
    lines.extend(report.lines.iter().map(|coverage| format!("Lines: {}", coverage.in_words())));
    lines.extend(report.comparison.iter().map(|comparison| format!("Calls: {}", comparison.in_words())));
    lines.extend(
        report
            .review
            .iter()
            .flat_map(|review| &review.mutations)
            .filter(|all| all.tried() > 0)
            .map(|all| format!("Mutations of the changed lines: {} of {} noticed", all.noticed, all.tried())),
    );
    lines.extend(report.confidence.iter().map(|confidence| {
        let raise: Vec<String> = confidence.raise.iter().take(4).map(|what| plain(what)).collect();
        format!(
            "Confidence: {} of 5{}{}",
            confidence.level,
            if raise.is_empty() { "" } else { ". To raise it: " },
            raise.join("; ")
        )
    }));
    lines.into_iter().map(|line| format!("- {line}\n")).collect()
}

fn explanations(report: &Report) -> String {
    let kinds = report.findings.iter().filter(|finding| finding.effect > Effect::Note).map(|finding| finding.kind);
    let line = |kind: Kind| format!("- **{kind}**: {} {}\n", kind.explanation().meaning, kind.explanation().action);
    some(kinds.collect::<BTreeSet<_>>().into_iter().map(line).collect(), ROOM_FOR_A_LIST)
}

fn files_in_words(report: &Report) -> Vec<String> {
    let files = report.lines.iter().flat_map(|coverage| &coverage.files);
    files.map(|file| format!("- {}: {}\n", code(&file.path), file.in_words())).collect()
}

pub fn report(report: &Report, Extras { files, proven_tests }: &Extras<'_>) -> String {
    let sign = match report.verdict {
        Verdict::Pass => "✅",
        Verdict::Fail => "❌",
        Verdict::Review => "⚠️",
        Verdict::Inconclusive => "❔",
    };
    let placed = |(number, one): (usize, &Finding)| {
        let link = files.and_then(|(start, lines)| Some((start, (*lines.get(number)?)?.0)));
        let place = one.path.as_ref().map(|path| match link {
            Some((start, line)) => {
                format!("[{}]({start}{}#L{line})", code(&format!("{path}:{line}")), as_uri(path))
            }
            None => code(&one.line.map_or(path.clone(), |line| format!("{path}:{line}"))),
        });
        finding(one, place)
    };
    let tried =
        report.suspicions().filter(|one| one.outcome == Bearing::Held).map(|one| format!("- {}\n", code(&one.title)));
    let tried: Vec<String> = tried.collect();
    let patch =
        proven_tests.filter(|patch| printable(patch).len() <= ROOM_FOR_A_PATCH).map(|patch| fenced("diff", patch));
    let evidence = report.evidence.iter().map(|one| {
        let how = one.command.as_deref().map(|command| format!(", {}", code(command))).unwrap_or_default();
        let status = one.status.map(|status| format!(", status {status}")).unwrap_or_default();
        format!("- {}{how}{status}: {}\n", code(&one.name), code(&format!("sha256:{:.12}", one.sha256)))
    });
    let gaps = report.comparison.iter().flat_map(|comparison| comparison.gaps());
    let gaps = gaps.map(|(name, why)| format!("- {}: {}\n", code(name), plain(why)));
    let reused = report.reused.iter().map(|one| format!("- {}\n", code(&one.to_string().replace('`', ""))));
    let tests = super::witnesses::tests(report).filter(|tests| printable(tests).len() <= ROOM_FOR_A_LIST);
    let tested = report.commit.as_ref().map_or(code(&report.source), |commit| code(commit.short()));
    let sandbox = report.isolation.iter().map(|kept| format!("\nSandbox: {}\n", code(&kept.to_string())));
    [
        format!("### {sign} proofbox: {}\n\n{}.\n\n", report.verdict, plain(&report.summary)),
        some(report.findings.iter().enumerate().map(placed).collect(), ROOM_FOR_FINDINGS),
        facts(report) + "\n",
        folded("What these findings mean, and what to do", &explanations(report)),
        folded("Evidence for each changed file", &some(files_in_words(report), ROOM_FOR_A_LIST)),
        folded("Functions that were not compared", &some(gaps.collect(), ROOM_FOR_A_LIST)),
        folded("Results that were reused, as none of their inputs changed", &some(reused.collect(), ROOM_FOR_A_LIST)),
        folded("Tests that show the differences", &tests.map(|tests| fenced("text", &tests)).unwrap_or_default()),
        folded("The reproductions, as a patch", &patch.unwrap_or_default()),
        folded(
            &format!("{} tried, and found unfounded", count(tried.len(), "suspicion")),
            &some(tried.clone(), ROOM_FOR_A_LIST),
        ),
        folded("Evidence", &sandbox.fold(some(evidence.collect(), ROOM_FOR_A_LIST), |text, line| text + &line)),
        format!("Check {} of {tested} on {}.\n", code(&report.id), code(report.base.short())),
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_text_leaves_its_quotes() {
        assert_eq!(super::code("a`` @all\n[x](y)"), "``` a`` @all [x](y) ```");
        assert_eq!(super::fenced("text", "```\n<b>\r```"), "````text\n```\n<b>\\r```\n````\n");
        assert_eq!(super::plain("Fail: @all <b> www.x.example :+1:"), "Fail: all b wwwxexample 1");
        assert_eq!(super::some(vec!["ab".into(); 3], 5), "abab\n… and 1 more\n");
    }
}
