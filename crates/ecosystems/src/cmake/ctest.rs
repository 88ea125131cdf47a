//! CTest, which reports through the `ctest` wrapper.
//!
//! Its JUnit file needs a reader of its own: it lists a test whose program is missing as skipped, and says why a test
//! failed only in the test's output.

use proofbox_judge::{Failure, Outcome, TestResult};
use proofbox_report::text::tail;
use proofbox_syntax::pattern;
use quick_xml::escape::unescape;

use crate::reported::{Reported, failure_in, result};
use crate::traits::runner::{Report, SelectionFiles, TestRunner, one_of};

pub(super) struct CTest;

impl TestRunner for CTest {
    fn name(&self) -> &'static str {
        "ctest"
    }

    fn parse(&self, report: &Report<'_>) -> Reported {
        read(report.text)
    }

    fn select(&self, ids: &[&str], _dir: &str) -> SelectionFiles {
        vec![("ctest-names", one_of(ids.iter().copied()))]
    }
}

/// CTest escapes every `<` and `>` in names and output, so a test cannot print anything that reads as a tag.
fn read(text: &str) -> Reported {
    let tests = text.split("<testcase ").skip(1).filter_map(test_case).collect();
    let finished = pattern!(r"(</testsuite>|<testsuite\s[^>]*/>)\s*$").is_match(text);
    Reported { tests, finished, ..Reported::default() }
}

/// The unescaped text between `start` and the next `end`.
fn between(case: &str, start: &str, end: char) -> Option<String> {
    let text = case.split_once(start)?.1.split_once(end)?.0;
    Some(unescape(text).unwrap_or(text.into()).into_owned())
}

fn test_case(case: &str) -> Option<TestResult> {
    let (tag, body) = case.split_once('>')?;
    let reason = between(body, "<skipped message=\"", '"')
        .or_else(|| between(body, "<failure message=\"", '"'))
        .unwrap_or_default();
    let outcome = match between(tag, " status=\"", '"')?.as_str() {
        "run" => Outcome::Passed,
        "disabled" => Outcome::Skipped,
        "notrun" if reason.starts_with("SKIP_") => Outcome::Skipped,
        _ => Outcome::Failed,
    };
    let failure = (outcome == Outcome::Failed).then(|| {
        let output = between(body, "<system-out>", '<').unwrap_or_default();
        Failure { message: tail(format!("{output}\n{reason}").trim(), 15), ..failure_in("", &output) }
    });
    let seconds: f64 = between(tag, " time=\"", '"').and_then(|time| time.parse().ok()).unwrap_or_default();
    Some(TestResult { failure, micros: (seconds * 1e6) as u64, ..result(between(tag, "name=\"", '"')?, outcome) })
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = r#"<testsuite name="(empty)">
        <testcase name="a &lt; b" classname="a &lt; b" time="0.5" status="run"><system-out>status="fail"</system-out></testcase>
        <testcase name="bad" classname="bad" time="0" status="fail"><failure message=""/>
            <system-out>bad: /sandbox/work/t.c:3: main: Assertion `0' failed.</system-out></testcase>
        <testcase name="gone" classname="gone" time="0" status="notrun"><skipped message="Unable to find executable"/></testcase>
        <testcase name="skips" classname="skips" time="0" status="notrun"><skipped message="SKIP_RETURN_CODE=77"/></testcase>
        <testcase name="off" classname="off" time="0" status="disabled"></testcase>
    </testsuite>"#;

    #[test]
    fn a_test_that_could_not_start_has_failed() {
        use Outcome::{Failed, Passed, Skipped};
        let reported = read(REPORT);
        let outcomes: Vec<_> = reported.tests.iter().map(|test| (test.id.as_str(), test.outcome)).collect();
        assert_eq!(
            outcomes,
            [("a < b", Passed), ("bad", Failed), ("gone", Failed), ("skips", Skipped), ("off", Skipped)]
        );
        assert_eq!(reported.tests[1].failure.as_ref().unwrap().line, Some(3));
        assert!(reported.finished && !read(REPORT.trim_end_matches("</testsuite>")).finished && !read("").finished);
    }
}
