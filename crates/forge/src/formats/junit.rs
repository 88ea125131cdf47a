//! JUnit XML: a case for the verdict, one for each finding that bears on it, and one for each test that changed.

use proofbox_report::text::printable;
use proofbox_report::{Effect, Report, Verdict};

struct Case<'a> {
    class: String,
    name: &'a str,
    /// The element, its message and its text.
    problem: Option<(&'static str, &'a str, &'a str)>,
}

fn escaped(text: &str) -> String {
    quick_xml::escape::escape(printable(text).replace(['\u{fffe}', '\u{ffff}'], "")).into_owned()
}

pub fn junit(report: &Report) -> String {
    let element = match report.verdict {
        Verdict::Pass => None,
        Verdict::Fail | Verdict::Review => Some("failure"),
        Verdict::Inconclusive => Some("error"),
    };
    let verdict = format!("{}: {}", report.verdict, report.summary);
    let mut cases =
        vec![Case { class: "proofbox".into(), name: "verdict", problem: element.map(|name| (name, &*verdict, "")) }];
    cases.extend(report.findings.iter().filter(|finding| finding.effect > Effect::Note).map(|finding| {
        let element = if finding.effect == Effect::Inconclusive { "error" } else { "failure" };
        let problem = Some((element, &*finding.message, finding.detail.as_deref().unwrap_or_default()));
        Case {
            class: format!("proofbox.{}", finding.kind),
            name: finding.test.as_ref().unwrap_or(&finding.message),
            problem,
        }
    }));
    let tests = &report.tests;
    let excused = Some(("skipped", "it fails on the base too", ""));
    for (class, ids, problem) in [("fixed", &tests.fixed, None), ("still-failing", &tests.still_failing, excused)] {
        cases.extend(ids.iter().map(|name| Case { class: format!("proofbox.{class}"), name, problem }));
    }
    let number = |element| cases.iter().filter(|case| case.problem.is_some_and(|(name, ..)| name == element)).count();
    let counts = format!(
        r#"name="proofbox" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3}""#,
        cases.len(),
        number("failure"),
        number("error"),
        number("skipped"),
        report.ms as f64 / 1000.0
    );
    let case = |Case { class, name, problem }: &Case<'_>| {
        let inner = problem.map(|(name, message, text)| {
            format!(r#"<{name} message="{}">{}</{name}>"#, escaped(message), escaped(text))
        });
        format!("<testcase classname=\"{class}\" name=\"{}\">{}</testcase>\n", escaped(name), inner.unwrap_or_default())
    };
    let all: String = cases.iter().map(case).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite {counts}>\n{all}</testsuite>\n</testsuites>\n"
    )
}
