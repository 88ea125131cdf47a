//! The events of `go test -json`.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_judge::{Failure, Outcome, TestResult, Unit};
use proofbox_report::text::tail;
use proofbox_syntax::path::{join, tidy};
use proofbox_syntax::pattern;
use serde::Deserialize;

use crate::project::Project;
use crate::reported::{Reported, failure_in, result, unfinished};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
    output: String,
}

fn event(line: &str) -> Option<Event> {
    (line.starts_with("{\"Time\":") || line.starts_with("{\"ImportPath\":")).then(|| serde_json::from_str(line).ok())?
}

/// What a line would have been without `-json`, if it is an event.
pub(crate) fn printed(line: &str) -> Option<String> {
    event(line).map(|event| event.output)
}

/// The errors of vet or the compiler for a package. They print it apart from the package's events, under its name.
fn complaints(text: &str, package: &str) -> Option<Failure> {
    let (mut said, mut is_ours) = (Vec::new(), false);
    for line in text.lines().map(|line| printed(line).unwrap_or_else(|| line.into())) {
        if let Some(heading) = pattern!(r"^# \[?([^\s\]]+)").captures(&line) {
            is_ours = heading[1].strip_suffix("_test").unwrap_or(&heading[1]) == package;
        } else if is_ours && pattern!(r"^[^\s:]+\.go:\d+:").is_match(&line) {
            said.push(line.trim_end().to_owned());
        }
    }
    (!said.is_empty()).then(|| Failure { message: said.join("\n"), path: None, line: None })
}

pub(crate) fn read(text: &str, project: &Project<'_>) -> Reported {
    let module = pattern!(r#"(?m)^module\s+"?([^\s"]+)"#)
        .captures(&project.text("go.mod"))
        .map(|name| name[1].to_owned())
        .unwrap_or_default();
    let failure = |package: &str, output: &str| {
        let said: Vec<&str> = output
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with("=== ") && !line.starts_with("--- "))
            .collect();
        match pattern!(r"(?m)^\s+([\w.-]+\.go):(\d+): ").captures(output) {
            Some(place) => {
                let folder = package.strip_prefix(&module).unwrap_or_default().trim_start_matches('/');
                Failure {
                    message: said.join("\n").replacen(place[0].trim_start(), "", 1),
                    path: Some(join(folder, &place[1])),
                    line: place[2].parse().ok(),
                }
            }
            None => failure_in(said.join("\n").split("\ngoroutine ").next().unwrap_or_default(), output),
        }
    };
    let mut reported = Reported {
        finished: text.ends_with("\nproofbox: finished\n"),
        grain: proofbox_judge::Grain::Spreads,
        ..Reported::default()
    };
    let mut output: BTreeMap<(String, Option<String>), String> = BTreeMap::new();
    let (mut running, mut explained) = (BTreeSet::new(), BTreeSet::new());
    for line in text.lines() {
        // Before Go 1.24, a package that does not build is reported in plain text.
        let unbuilt = pattern!(r"^FAIL\s+(\S+) \[(build|setup) failed\]").captures(line);
        let unbuilt = unbuilt.map(|found| Event {
            action: "fail".into(),
            package: found[1].to_owned(),
            output: line.into(),
            test: None,
        });
        let Some(Event { action, package, test, output: said }) = event(line).or(unbuilt) else { continue };
        let id = test.as_ref().map_or(package.clone(), |test| format!("{package}.{test}"));
        let so_far = output.entry((package.clone(), test.clone())).or_default();
        *so_far += &said;
        let outcome = match action.as_str() {
            "pass" => Outcome::Passed,
            "fail" => Outcome::Failed,
            "skip" => Outcome::Skipped,
            "run" => {
                running.insert(id);
                continue;
            }
            _ => continue,
        };
        running.remove(&id);
        let mut failure = (outcome == Outcome::Failed).then(|| failure(&package, so_far));
        if let Some(silent) = failure.as_mut().filter(|failure| failure.message.trim().is_empty()) {
            let mut subtests = reported.tests.iter().filter(|test| test.id.starts_with(&format!("{id}/")));
            *silent = subtests.find_map(|test| test.failure.clone()).unwrap_or_default();
        }
        // A panic ends the package, and the tests after it never start.
        reported.finished &= !pattern!(r"(?m)^(panic|fatal error): ").is_match(so_far) || outcome != Outcome::Failed;
        let folder = package.strip_prefix(&module).map(|below| tidy(&join(project.dir, below)));
        if test.is_some() {
            explained.extend(failure.is_some().then_some(package));
            reported.tests.push(TestResult { failure, package: folder, ..result(id, outcome) });
        } else if failure.is_some() && explained.insert(package.clone()) {
            let failure = so_far.contains("[build failed]").then(|| complaints(text, &package)).flatten().or(failure);
            let failure = failure.map(|failure| Failure { message: tail(&failure.message, 12), ..failure });
            reported.tests.push(TestResult {
                unit: Unit::Group,
                failure,
                package: folder,
                ..result(id + ".", outcome)
            });
        }
    }
    reported.finished &= running.is_empty();
    reported.tests.extend(running.into_iter().map(unfinished));
    reported
}
