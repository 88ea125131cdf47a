//! Turns the output and reports of a build or a test run into results.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use proofbox_judge::{BuildRun, CommandRun, Failure, Outcome, TestResult, TestRun, Unit};
use proofbox_report::Files;
use proofbox_report::text::{clip, tail};
use proofbox_syntax::path::{below, join, tidy};
use proofbox_syntax::pattern;

use crate::formats::gnu_errors::GnuErrors;
use crate::formats::{junit, lint, tap};
use crate::mounts::WORK;
use crate::project::Project;
use crate::registry::{ECOSYSTEMS, runners};
use crate::reported::{Reported, result};
use crate::shell;
use crate::suite::{Build, Suite};
use crate::test_script::TestScript;
use crate::traits::checker::Checker;
use crate::traits::runner::{Report, TestRunner, report_text};

/// Whether coverage.py, jest, vitest, nyc, c8, node or SimpleCov says that the tests ran too little of the code.
pub fn misses_coverage_threshold(run: &CommandRun) -> bool {
    pattern!(
        r"(?i)required test coverage of \S+ not reached|coverage failure: total of|coverage.* (does not meet|threshold .* not met)|is below the expected minimum coverage"
    )
    .is_match(&run.tail)
}

/// Output without colours, and without the machine formats that proofbox asked for.
pub fn readable(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let plain = |line| runners().find_map(|runner| runner.readable(line)).map_or(Cow::Borrowed(line), Cow::Owned);
    uncoloured(&text.split_inclusive('\n').map(plain).collect::<String>()).into_owned()
}

/// The end of an output. npm follows some errors with its whole usage, which would push them out.
pub fn end_of(output: &str) -> String {
    let usage = pattern!(r"(?m)^npm (error|ERR!) Usage:$").find(output);
    tail(&output[..usage.map_or(output.len(), |usage| usage.start())], 12)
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
        let checkers =
            ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.checkers()).map(|checker| checker.diagnostics(output));
        for found in [GnuErrors.diagnostics(output)].into_iter().chain(checkers) {
            built.incomplete |= found.incomplete;
            built.errors.extend(found.errors);
        }
    }
    for error in &mut built.errors {
        error.path = error.path.take().map(|path| locate(&Project { files, dir: &suite.dir }, &path));
        error.detail = error.detail.take().map(|detail| clip(&detail, 20));
    }
    if built.errors.is_empty() && !build.needed {
        built.errors = lint_run(suite, files, built.run.clone(), output).errors;
    }
    built
}

/// `output` is [`readable`].
pub fn lint_run(suite: &Suite, files: &dyn Files, run: CommandRun, output: &str) -> BuildRun {
    let moved = pattern!(r"^cd (\S+) && ").captures(&run.command).map(|found| tidy(&join(&suite.dir, &found[1])));
    let project = Project { files, dir: moved.as_deref().unwrap_or(&suite.dir) };
    // A task runner starts a linter in a package's folder, and its paths are then relative to that.
    let by_ending = |path: &str| {
        let ending = format!("/{}", path.trim_start_matches("./"));
        let mut all = project.files.paths().into_iter().filter(|other| other.ends_with(&ending));
        all.next().filter(|_| all.next().is_none()).map(str::to_owned)
    };
    let located = |path: &str| {
        Some(locate(&project, path))
            .filter(|path| files.has(path))
            .or_else(|| path.contains('.').then(|| by_ending(path))?)
    };
    let errors = if run.succeeded() { Vec::new() } else { lint::errors(output, &located) };
    BuildRun { incomplete: run.limit.is_some(), run, errors, needed: false, advisory: false }
}

/// The runner that writes reports of this name.
fn writer_of(report: &str) -> Option<&'static dyn TestRunner> {
    let (_, kind) = report.split_once('.')?;
    runners().find(|runner| runner.report_kind() == kind)
}

/// Whether a file may be JUnit XML, and does not accompany a runner's report.
fn is_loose_junit(name: &str) -> bool {
    name.strip_suffix(".xml").is_some_and(|stem| writer_of(stem).is_none())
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
    let junit_files: Vec<&str> = reports.keys().map(String::as_str).filter(|name| is_loose_junit(name)).collect();
    let of_runner = |name: &String| {
        let (runner, text) = (writer_of(name)?, report_text(reports, name));
        let mut one = runner.parse(&Report { name, text: &text, project, all: reports, junit_files: &junit_files });
        one.tests.iter_mut().for_each(|test| test.runner = Some(runner.name().into()));
        Some(one)
    };
    let mut reported: Vec<Reported> = reports.keys().filter_map(of_runner).collect();
    if reported.is_empty() || suite.junit.is_some() {
        reported = junit_files.iter().filter_map(|name| junit::read(&report_text(reports, name))).collect();
    }
    if reported.is_empty() && suite.junit.is_none() {
        reported.push(tap::read(output).unwrap_or_else(|| by_status(script, &run, output)));
    }
    let statuses = report_text(reports, "parts");
    let statuses = statuses.lines().map(|status| status.parse().unwrap_or(1)).chain(std::iter::repeat(1));
    let tasks: Vec<_> =
        ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.task_statuses(reports, run.succeeded())).collect();
    if !tasks.is_empty() {
        // Packages run in parallel, and the numbers of repeated ids must not depend on which starts first.
        reported.sort_by_cached_key(|one| one.tests.iter().filter_map(|test| test.file.clone()).min());
    }
    let mut all = TestRun {
        parts: script.parts.iter().cloned().zip(statuses).filter(|_| script.parts.len() > 1).chain(tasks).collect(),
        canary_passed: reports.contains_key("canary-passed"),
        complete: run.limit.is_none() && !reported.is_empty() && reported.iter().all(|one| one.finished),
        can_shuffle: reports.keys().filter_map(|name| writer_of(name)).any(|runner| runner.can_shuffle()),
        grain: reported.iter().map(|one| one.grain).min().unwrap_or_default(),
        measures_coverage: pattern!(r"(?i)\bcoverage\b|% Stmts|Stmts +Miss").is_match(output)
            || reports
                .keys()
                .filter(|name| name.ends_with(".jest"))
                .any(|name| report_text(reports, name).contains("\"coverageMap\":{\"")),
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

/// The folders of the packages that the `changed` paths can affect, and whose test script gave nothing to compare in a
/// task runner's failing `run`: it reported no test, and it failed or never started.
pub fn packages_without_results(
    files: &dyn Files,
    suite: &Suite,
    changed: &BTreeSet<String>,
    run: &TestRun,
) -> Vec<String> {
    let project = Project { files, dir: &suite.dir };
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.packages_without_results(&project, changed, run)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn npms_usage_does_not_push_out_its_error() {
        let output = format!("npm error No lock file\nnpm error Usage:\n{}", "npm error --flag\n".repeat(40));
        assert_eq!(super::end_of(&output), "npm error No lock file");
    }
}
