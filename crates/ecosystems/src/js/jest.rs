//! jest's JSON report, which vitest writes too.

use proofbox_judge::{Outcome, TestResult, Unit};
use serde::Deserialize;

use crate::reported::{Reported, failure_in, result};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
    was_interrupted: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: String,
    assertion_results: Vec<Test>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    /// `test.failing`, which passes by failing.
    failing: bool,
    failure_messages: Option<Vec<String>>,
}

pub(crate) fn read(text: &str) -> Reported {
    let Ok(report) =
        serde_json::from_str::<Report>(text).or_else(|_| serde_json::from_str(&text.replace("\\ud", "\\\\ud")))
    else {
        return Reported::default();
    };
    let mut reported =
        Reported { finished: !report.was_interrupted, grain: proofbox_judge::Grain::Spreads, ..Reported::default() };
    for file in report.test_results {
        let name = file.name.as_str();
        let in_file = |id: String, outcome, said: Option<&String>| TestResult {
            file: Some(file.name.clone()),
            failure: said.map(|said| failure_in(said, said)),
            ..result(id, outcome)
        };
        if file.status == "failed" && file.assertion_results.iter().all(|test| test.status != "failed") {
            reported.tests.push(TestResult {
                unit: Unit::Group,
                ..in_file(name.to_owned(), Outcome::Failed, Some(&file.message))
            });
        }
        for test in &file.assertion_results {
            let titles =
                test.ancestor_titles.iter().chain([&test.title]).map(String::as_str).filter(|title| !title.is_empty());
            let outcome = match test.status.as_str() {
                "passed" if !test.failing => Outcome::Passed,
                "failed" => Outcome::Failed,
                _ => Outcome::Skipped,
            };
            let said = test.failure_messages.iter().flatten().next().filter(|_| outcome == Outcome::Failed);
            reported.tests.push(in_file(
                [name].into_iter().chain(titles).collect::<Vec<_>>().join(" > "),
                outcome,
                said,
            ));
        }
    }
    reported
}
