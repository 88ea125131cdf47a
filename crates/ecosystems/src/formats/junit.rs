//! JUnit XML.

use proofbox_judge::{Outcome, TestResult};
use proofbox_syntax::pattern;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::reported::{Reported, failure_in, result};

fn attribute(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    let value = tag.try_get_attribute(name).ok()??.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned();
    Some(value).filter(|value| !value.is_empty())
}

/// `None` for XML of another kind.
pub(crate) fn read(text: &str) -> Option<Reported> {
    let mut reader = Reader::from_str(text);
    let mut reported = Reported::default();
    let (mut depth, mut in_case, mut in_failure) = (0_u32, false, false);
    loop {
        let Ok(event) = reader.read_event() else { return (depth > 0).then_some(reported) };
        let case = reported.tests.last_mut().filter(|_| in_case);
        let said = match &event {
            Event::Text(text) => Some(text.xml10_content()),
            Event::CData(text) => Some(text.xml10_content()),
            Event::GeneralRef(name) => quick_xml::escape::unescape(&format!("&{};", name.xml10_content()))
                .ok()
                .map(|text| text.into_owned().into()),
            _ => None,
        };
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                let opens = matches!(event, Event::Start(_));
                match (tag.local_name().as_ref(), case) {
                    ("testsuites" | "testsuite", _) => reported.finished = !opens && depth == 0,
                    _ if depth == 0 => return None,
                    ("testcase", _) => {
                        let id = [attribute(tag, "classname"), attribute(tag, "name")]
                            .into_iter()
                            .flatten()
                            .collect::<Vec<_>>()
                            .join("::");
                        let not_run = attribute(tag, "status")
                            .is_some_and(|status| ["notrun", "disabled", "skipped"].contains(&&*status));
                        reported.tests.push(TestResult {
                            file: attribute(tag, "file"),
                            ..result(id, if not_run { Outcome::Skipped } else { Outcome::Passed })
                        });
                        in_case = opens;
                    }
                    ("failure" | "error", Some(case)) => {
                        case.outcome = Outcome::Failed;
                        case.failure.get_or_insert_default().message =
                            attribute(tag, "message").unwrap_or_default() + "\n";
                        in_failure = opens;
                    }
                    ("skipped", Some(case)) if case.outcome == Outcome::Passed => case.outcome = Outcome::Skipped,
                    _ => {}
                }
                depth += u32::from(opens);
            }
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                in_case &= tag.local_name().as_ref() != "testcase";
                in_failure = false;
                reported.finished = depth == 0;
            }
            Event::Eof => break,
            _ => {
                if let Some((failure, said)) =
                    case.and_then(|case| case.failure.as_mut()).zip(said).filter(|_| in_failure)
                {
                    failure.message += &said;
                }
            }
        }
    }
    for failure in reported.tests.iter_mut().filter_map(|test| test.failure.as_mut()) {
        // The JVM's trace begins in the assertion's library.
        let in_test = pattern!(r"\((\w*(?:Tests?|IT|Spec)\.\w+):(\d+)\)").captures(&failure.message);
        let in_test = in_test.map(|place| (Some(place[1].to_owned()), place[2].parse().ok()));
        *failure = failure_in(&failure.message, &failure.message);
        if let Some(place) = in_test.filter(|_| failure.path.is_none()) {
            (failure.path, failure.line) = place;
        }
        if let Some(place) =
            pattern!(r"([\w./-]+\.\w+):(\d+)").captures(&failure.message).filter(|_| failure.path.is_none())
        {
            (failure.path, failure.line) = (Some(place[1].to_owned()), place[2].parse().ok());
        }
    }
    (reported.finished || depth > 0).then_some(reported)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = r#"<?xml version="1.0"?><testsuite><testcase classname="A" name="ok"/>
        <testcase name="bad"><failure message="1 &lt; 2">x &amp; y, A.java:7</failure><system-out>noise</system-out></testcase>
        <testcase name="off"><skipped/></testcase></testsuite>"#;

    #[test]
    fn a_bare_suite_is_read() {
        let reported = read(REPORT).unwrap();
        let outcomes: Vec<_> = reported.tests.iter().map(|test| (test.id.as_str(), test.outcome)).collect();
        assert_eq!(outcomes, [("A::ok", Outcome::Passed), ("bad", Outcome::Failed), ("off", Outcome::Skipped)]);
        let failure = reported.tests[1].failure.clone().unwrap();
        assert_eq!((&*failure.message, failure.line, reported.finished), ("1 < 2\nx & y, A.java:7", Some(7), true));
    }

    #[test]
    fn a_cut_report_is_unfinished_and_other_xml_is_none() {
        assert!(!read(REPORT.trim_end_matches("</testsuite>")).unwrap().finished);
        assert!(read("<coverage><testcase name='x'/></coverage>").is_none() && read("").is_none());
    }
}
