//! JUnit XML: a case for the verdict, one for each finding that bears on it, and one for each test that changed.

use std::time::Duration;

use proofbox_report::text::printable;
use proofbox_report::{Effect, Report, Verdict};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

/// XML cannot hold these two characters, even escaped.
fn xml_text(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "")
}

fn case(class: &str, name: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(xml_text(name), status);
    case.set_classname(class);
    case
}

fn explained(mut status: TestCaseStatus, message: &str, detail: Option<&str>) -> TestCaseStatus {
    status.set_message(xml_text(message));
    if let Some(detail) = detail {
        status.set_description(xml_text(detail));
    }
    status
}

fn unsuccessful(is_inconclusive: bool) -> TestCaseStatus {
    TestCaseStatus::non_success(if is_inconclusive { NonSuccessKind::Error } else { NonSuccessKind::Failure })
}

pub fn junit(report: &Report) -> Result<String, quick_junit::SerializeError> {
    let verdict = match report.verdict {
        Verdict::Pass => TestCaseStatus::success(),
        other => explained(unsuccessful(other == Verdict::Inconclusive), &format!("{other}: {}", report.summary), None),
    };
    let mut suite = TestSuite::new("proofbox");
    suite.set_time(Duration::from_millis(report.ms)).add_test_case(case("proofbox", "verdict", verdict));
    for finding in report.findings.iter().filter(|finding| finding.effect > Effect::Note) {
        let status = unsuccessful(finding.effect == Effect::Inconclusive);
        let status = explained(status, &finding.message, finding.detail.as_deref());
        let name = finding.test.as_ref().unwrap_or(&finding.message);
        suite.add_test_case(case(&format!("proofbox.{}", finding.kind), name, status));
    }
    let excused = explained(TestCaseStatus::skipped(), "it fails on the base too", None);
    suite.add_test_cases(report.tests.fixed.iter().map(|id| case("proofbox.fixed", id, TestCaseStatus::success())));
    suite.add_test_cases(
        report.tests.still_failing.iter().map(|id| case("proofbox.still-failing", id, excused.clone())),
    );
    quick_junit::Report::new("proofbox").add_test_suite(suite).to_string()
}
