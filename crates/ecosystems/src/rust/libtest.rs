//! The text that `cargo test` prints; its JSON is unstable. Each target's results must add up to its own summary.

use std::collections::HashMap;

use proofbox_judge::{Failure, Grain, Outcome, TestResult, Unit};
use proofbox_syntax::path::split;
use proofbox_syntax::pattern;

use crate::reported::{Reported, result, unfinished};

pub(crate) fn read(text: &str) -> Reported {
    // Programs of different packages can have the same name, so a target is known by its source.
    let mut sources: HashMap<String, String> = HashMap::new();
    for artifact in text
        .lines()
        .filter(|line| line.starts_with("{\"reason\":"))
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
    {
        if let Some((program, source)) = artifact["executable"].as_str().zip(artifact["target"]["src_path"].as_str()) {
            sources.insert(split(program).1.to_owned(), source.to_owned());
        }
    }
    let heads: Vec<_> = pattern!(r"(?m)(?:     Running (?:unittests )?(.+) \((.+)\)|   Doc-tests (\S+))$")
        .captures_iter(text)
        .collect();
    let mut reported = Reported {
        finished: text.ends_with("\nproofbox: finished\n") && !heads.is_empty(),
        // A part is named with `--exact`, which would change what the project's own filters mean.
        grain: if pattern!(r"; [1-9][0-9]* filtered out").is_match(text) { Grain::Whole } else { Grain::Tests },
        ..Reported::default()
    };
    for (place, head) in heads.iter().enumerate() {
        let end = heads.get(place + 1).map_or(text.len(), |next| next.get_match().start());
        let source = head.get(2).map(|program| sources.get(split(program.as_str()).1).map_or(&head[1], String::as_str));
        read_target(&text[head.get_match().end()..end], source, &mut reported);
    }
    reported
}

/// `source` is `None` for doc tests.
fn read_target(text: &str, source: Option<&str>, reported: &mut Reported) {
    let announced: usize = pattern!(r"(?m)^running (\d+) tests?( \(.*\))?$")
        .captures_iter(text)
        .filter_map(|line| line[1].parse::<usize>().ok())
        .sum();
    let crashed = pattern!(r"(?m)^error: (doc)?test failed").is_match(text);
    if !pattern!(r"(?m)^running \d+ tests?( \(.*\))?$").is_match(text) {
        // A target with a harness of its own, or one that died before it began.
        let failure = crashed.then(|| Failure { message: proofbox_report::text::tail(text, 12), ..Failure::default() });
        let whole = result(source.unwrap_or("doc tests"), if crashed { Outcome::Failed } else { Outcome::Passed });
        return reported.tests.push(TestResult { unit: Unit::Command, file: source.map(Into::into), failure, ..whole });
    }
    let mut tests: Vec<TestResult> = Vec::new();
    let mut summed = 0;
    // Since edition 2024, doc tests come in several blocks. What follows `failures:` is the tests' own output.
    for block in pattern!(r"(?m)^running \d+ tests?( \(.*\))?$").split(text).skip(1) {
        let (results, outputs) = block.split_once("\nfailures:\n").unwrap_or((block, ""));
        let mut open: Option<&str> = None;
        for line in results.lines() {
            let found =
                pattern!(r"test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (.*)$").captures(line);
            open = found.as_ref().and_then(|found| found.get(1)).map(|name| name.as_str()).or(open);
            let outcome = match found.as_ref().map_or(line, |found| &found[2]) {
                "ok" => Outcome::Passed,
                "FAILED" => Outcome::Failed,
                said if said.starts_with("ignored") => Outcome::Skipped,
                _ => continue,
            };
            tests.extend(open.take().map(|name| TestResult {
                failure: (outcome == Outcome::Failed).then(|| failure(name, outputs)),
                ..result(name, outcome)
            }));
        }
        tests.extend(open.map(unfinished));
        let summary =
            pattern!(r"(?m)^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored").captures_iter(block).last();
        summed += summary.iter().flat_map(|counts| [1, 2, 3].map(|at| counts[at].parse().unwrap_or(0))).sum::<usize>();
    }
    reported.finished &= summed == announced && tests.len() >= announced;
    // libtest prints only the time of the whole target, so it is spread evenly.
    let seconds = pattern!(r"finished in ([\d.]+)s").captures_iter(text).filter_map(|time| time[1].parse::<f64>().ok());
    let each = (seconds.sum::<f64>() * 1e6) as u64 / tests.len().max(1) as u64;
    tests.iter_mut().for_each(|test| test.micros = each);
    // Doc tests finish in any order, and their names hold line numbers, which move.
    let line_of = |test: &TestResult| {
        pattern!(r" \(line (\d+)\)$").captures(&test.id).and_then(|line| line[1].parse::<u32>().ok())
    };
    tests.sort_by_key(line_of);
    reported.tests.extend(tests.into_iter().map(|test| match source {
        Some(source) => TestResult { id: format!("{source}::{}", test.id), file: Some(source.into()), ..test },
        None => {
            let id = pattern!(r"( -)? \(line \d+\)$").replace(&test.id, "").into_owned();
            TestResult { file: id.split(" - ").next().map(Into::into), id: format!("{id} (doc test)"), ..test }
        }
    }));
}

fn failure(name: &str, outputs: &str) -> Failure {
    let own = outputs.split_once(&format!("---- {name} stdout ----\n")).map_or("", |(_, rest)| rest);
    let own = pattern!(r"(?m)^(---- .* stdout ----|failures:|stack backtrace:)$").split(own).next().unwrap_or_default();
    let panic = pattern!(r"panicked at (.+):(\d+):\d+:\n").captures_iter(own).last();
    let said = panic.as_ref().map_or(own, |panic| &own[panic.get_match().end()..]);
    let said: Vec<&str> =
        said.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("note: run with")).collect();
    let place = pattern!(r"^(.+?) - .*\(line (\d+)\)$").captures(name).or(panic);
    Failure {
        message: said.join("\n"),
        path: place.as_ref().map(|place| place[1].to_owned()),
        line: place.and_then(|place| place[2].parse().ok()),
    }
}
