//! Reads what compilers and test runners said.

mod events;
mod junit;
mod tap;
mod tasks;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use proofbox_judge::{BuildRun, CommandRun, Failure, Grain, Load, Outcome, TestResult, TestRun, Unit};
use proofbox_report::Files;
use proofbox_report::text::{clip, tail};

use crate::project::{Project, below, extension, join, tidy};
use crate::tools::WORK;
use crate::{Build, ECOSYSTEMS, Suite, TestScript, go, js, pattern, rust, shell};

/// What one runner reported. Paths are as it printed them.
#[derive(Debug, Default)]
pub(crate) struct Reported {
    pub tests: Vec<TestResult>,
    pub finished: bool,
    pub canary_passed: bool,
    pub stale_copies: Vec<(String, String)>,
    pub grain: Grain,
    pub loads: Vec<(String, Load)>,
}

pub(crate) fn result(id: impl Into<String>, outcome: Outcome) -> TestResult {
    TestResult { id: id.into(), outcome, unit: Unit::Test, file: None, package: None, failure: None, micros: 0 }
}

/// A failure at the first place in the project that a stack trace names.
pub(crate) fn failure_in(message: &str, trace: &str) -> Failure {
    let places = pattern!(r"(/sandbox/work/[^:\n()]+):(\d+)").captures_iter(trace);
    // Some runners make the paths of a trace relative.
    let relative = pattern!(r"(?m)^\s*at (?:.*\()?(\w[^\s:()]*):(\d+):\d+").captures_iter(trace);
    let place = places.chain(relative).find(|place| !place[1].contains("node_modules/"));
    let said: Vec<&str> =
        message.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with("at ")).collect();
    Failure {
        message: said.join("\n"),
        path: place.as_ref().map(|place| place[1].to_owned()),
        line: place.and_then(|place| place[2].parse().ok()),
    }
}

pub(crate) fn unfinished(id: impl Into<String>) -> TestResult {
    let failure = Failure {
        message: "it started and never finished: it hung, crashed or ended the process".into(),
        ..Failure::default()
    };
    TestResult { failure: Some(failure), ..result(id, Outcome::Failed) }
}

/// Output without colours, and without the machine formats that proofbox asked for.
pub fn readable(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("{\"reason\":"));
    uncoloured(&lines.map(|line| go::printed(line).map_or(Cow::Borrowed(line), Cow::Owned)).collect::<String>())
        .into_owned()
}

fn uncoloured(text: &str) -> Cow<'_, str> {
    if text.contains('\x1b') { pattern!(r"\x1b\[[0-9;?]*[A-Za-z]").replace_all(text, "") } else { Cow::Borrowed(text) }
}

/// The path in the repository that a tool meant.
fn locate(project: &Project<'_>, printed: &str) -> String {
    let printed = printed.trim_start_matches("file://");
    let whole = match below(WORK, printed) {
        Some(path) => path.to_owned(),
        None if printed.starts_with('/') || (!project.has(printed) && project.files.has(printed)) => {
            return printed.to_owned();
        }
        None => join(project.dir, printed),
    };
    tidy(&whole)
}

/// `output` is [`readable`].
pub fn build_run(suite: &Suite, files: &dyn Files, build: &Build, run: CommandRun, output: &str) -> BuildRun {
    let mut built = BuildRun {
        needed: build.needed,
        advisory: build.advisory,
        incomplete: run.limit.is_some(),
        run,
        errors: Vec::new(),
    };
    if !built.run.succeeded() {
        for found in ECOSYSTEMS.map(|ecosystem| ecosystem.diagnostics(output)) {
            built.incomplete |= found.incomplete;
            built.errors.extend(found.errors);
        }
    }
    for error in &mut built.errors {
        error.path = error.path.take().map(|path| locate(&Project { files, dir: &suite.dir }, &path));
        error.detail = error.detail.take().map(|detail| clip(&detail, 20));
    }
    built
}

/// Takes the runners' own reports if there are any, else JUnit files, else TAP, else the exit status.
pub fn test_run(
    suite: &Suite,
    files: &dyn Files,
    script: &TestScript,
    run: CommandRun,
    output: &str,
    reports: &BTreeMap<String, Vec<u8>>,
) -> TestRun {
    let project = Project { files, dir: &suite.dir };
    let text = |name: &str| reports.get(name).map(|bytes| proofbox_report::text::decoded(bytes)).unwrap_or_default();
    let found_junit = || {
        reports
            .keys()
            .filter(|name| name.ends_with(".xml") && !name.ends_with(".nextest.xml"))
            .filter_map(|name| junit::read(&text(name)))
    };
    let of_runner = |name: &String| match extension(name) {
        "jsonl" => Some(events::read(&text(name))),
        "junit" => Some(junit::read(&text(name)).unwrap_or_default()),
        "jest" => Some(js::read_jest(&text(name))),
        "cargo" => Some(rust::read_libtest(&text(name))),
        "go" => Some(go::read_events(&text(name), &project)),
        // The project's own settings may send nextest's report elsewhere.
        "nextest" => {
            Some(junit::read(&text(&format!("{name}.xml"))).or_else(|| found_junit().next()).unwrap_or_default())
        }
        _ => None,
    };
    let mut reported: Vec<Reported> = reports.keys().filter_map(of_runner).collect();
    if reported.is_empty() || suite.junit.is_some() {
        reported = found_junit().collect();
    }
    if reported.is_empty() && suite.junit.is_none() {
        reported.push(tap::read(output).unwrap_or_else(|| by_status(script, &run, output)));
    }
    let statuses = text("parts");
    let statuses = statuses.lines().map(|status| status.parse().unwrap_or(1)).chain(std::iter::repeat(1));
    let tasks = reports.keys().filter(|name| extension(name) == "tasks").map(|name| text(name));
    let tasks = tasks::read(tasks, run.succeeded());
    if !tasks.is_empty() {
        // Packages run in parallel, and the numbers of repeated ids must not depend on which starts first.
        reported.sort_by_cached_key(|one| one.tests.iter().filter_map(|test| test.file.clone()).min());
    }
    let mut all = TestRun {
        parts: script.parts.iter().cloned().zip(statuses).filter(|_| script.parts.len() > 1).chain(tasks).collect(),
        canary_passed: reports.contains_key("canary-passed"),
        complete: run.limit.is_none() && !reported.is_empty() && reported.iter().all(|one| one.finished),
        can_shuffle: reports
            .keys()
            .any(|name| ["jsonl", "jest", "cargo", "go"].contains(&extension(name)) && !name.ends_with(".node.jsonl")),
        grain: reported.iter().map(|one| one.grain).min().unwrap_or_default(),
        run,
        ..TestRun::default()
    };
    let mut seen: HashMap<String, usize> = HashMap::new();
    for one in reported {
        all.canary_passed |= one.canary_passed;
        all.stale_copies.extend(one.stale_copies.into_iter().map(|(own, copy)| (locate(&project, &own), copy)));
        for (file, load) in one.loads {
            let known = all.loads.entry(if file.is_empty() { file } else { locate(&project, &file) }).or_default();
            known.paths.extend(load.paths.iter().map(|path| locate(&project, path)).filter(|path| files.has(path)));
            (known.starts_programs, known.micros) = (known.starts_programs || load.starts_programs, load.micros);
        }
        for mut test in one.tests {
            test.id = test.id.replace(&format!("{WORK}/{}", join(&suite.dir, "")), "");
            let times = seen.entry(test.id.clone()).and_modify(|times| *times += 1).or_insert(1);
            if *times > 1 {
                test.id = format!("{} #{times}", test.id);
            }
            test.file = test.file.map(|file| locate(&project, &file));
            if let Some(failure) = &mut test.failure {
                failure.path = failure.path.take().map(|path| locate(&project, &path));
                if failure.message.trim().is_empty() {
                    failure.message = tail(output, 15);
                }
                failure.message = clip(&uncoloured(&failure.message).replace(&format!("{WORK}/"), ""), 30);
            }
            all.tests.push(test);
        }
    }
    all
}

fn by_status(script: &TestScript, run: &CommandRun, output: &str) -> Reported {
    let failure = (!run.succeeded()).then(|| Failure { message: tail(output, 15), ..Failure::default() });
    let outcome = if run.succeeded() { Outcome::Passed } else { Outcome::Failed };
    let whole = TestResult { unit: Unit::Command, failure, ..result(&script.command, outcome) };
    let empty =
        run.succeeded() && pattern!(r"(?im)^(ran 0 tests|no tests (ran|found|were found)|0 tests?\b)").is_match(output);
    let is_test = !empty && !script.parts.iter().all(|part| shell::is_trivial(part));
    Reported { tests: is_test.then_some(whole).into_iter().collect(), finished: true, ..Reported::default() }
}
