//! Picks a project's commands from those of all jobs. Jobs often repeat the same tests in another setting.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use proofbox_syntax::path::{below, join};

use super::command::Purpose;
use super::declared::{Declared, DeclaredCommand};
use super::variables::for_linter;
use crate::project::Project;
use crate::shell::quote;
use crate::traits::command_reader::{CommandReader, Extent};

/// Beyond this many commands, one that runs all tests has to do.
const MAX_TESTS: usize = 8;

/// The way from one folder to another, as a prefix for a command.
fn change_folder(from: &str, to: &str) -> String {
    let up = || join(&vec![".."; from.split('/').count()].join("/"), to).trim_end_matches('/').to_owned();
    if from == to {
        String::new()
    } else {
        format!("cd {} && ", quote(&below(from, to).map_or_else(up, str::to_owned)))
    }
}

fn distinct<'a>(commands: impl IntoIterator<Item = &'a DeclaredCommand>) -> Vec<DeclaredCommand> {
    let mut seen = BTreeSet::new();
    commands.into_iter().filter(|command| seen.insert((&command.dir, &command.text))).cloned().collect()
}

/// Every command but those whose tests another runs too, and whether the detected command is needed beside them. Parts
/// stand for the whole only if proofbox `knows_all_tests` that CI runs.
fn tests(
    reader: &dyn CommandReader,
    project: &Project<'_>,
    all: &[&DeclaredCommand],
    knows_all_tests: bool,
) -> (Vec<DeclaredCommand>, bool) {
    let has_files = |dir: &str| {
        below(project.dir, dir).is_some() && project.files.paths().iter().any(|path| below(dir, path).is_some())
    };
    let can_run = |test: &&DeclaredCommand| {
        test.dir == project.dir || (has_files(&test.dir) && reader.in_subfolder(&test.text).is_some())
    };
    let is_complete = knows_all_tests && all.iter().all(can_run) && !reader.always_runs_all();
    let extent = |test: &DeclaredCommand| {
        if test.dir == project.dir { reader.extent(project, &test.text) } else { Extent::Unknown }
    };
    let tests: Vec<(Extent, DeclaredCommand)> =
        distinct(all.iter().copied().filter(can_run)).into_iter().map(|test| (extent(&test), test)).collect();
    // The position of the first command with the highest rank, in one group or in any.
    let widest = |wanted: Option<&String>| {
        let rank = |(at, (extent, _)): (usize, &(Extent, _))| match extent {
            Extent::All { group, rank } if wanted.is_none_or(|wanted| wanted == group) => Some((*rank, Reverse(at))),
            _ => None,
        };
        tests.iter().enumerate().filter_map(rank).max().map(|(_, Reverse(at))| at)
    };
    let needs_detected = !is_complete && widest(None).is_none();
    let is_needed = |at: &usize| match &tests[*at].0 {
        Extent::All { group, .. } => widest(Some(group)) == Some(*at),
        Extent::PartOf(group) => !needs_detected && widest(Some(group)).is_none(),
        Extent::Unknown => true,
    };
    let needed: Vec<usize> = (0..tests.len()).filter(is_needed).collect();
    let needed = if needed.len() > MAX_TESTS { Vec::from_iter(widest(None)) } else { needed };
    (needed.iter().map(|at| tests[*at].1.clone()).collect(), needs_detected || needed.is_empty())
}

/// Also returns the jobs that run the tests. `own` are the project's commands, in the order of their jobs.
/// The `likely` job may test the project by a command that proofbox does not know.
pub(super) fn commands(
    reader: &dyn CommandReader,
    project: &Project<'_>,
    own: &[DeclaredCommand],
    knows_all_tests: bool,
    likely: Option<usize>,
) -> (Declared, BTreeSet<usize>) {
    let all_tests: Vec<&DeclaredCommand> = own.iter().filter(|command| command.purpose == Purpose::Test).collect();
    let (tests, needs_detected_tests) = tests(reader, project, &all_tests, knows_all_tests);
    // Even a command that cannot be taken shows which variables and services the tests need.
    let examples: Vec<&DeclaredCommand> =
        if tests.is_empty() { all_tests.into_iter().take(1).collect() } else { tests.iter().collect() };
    let jobs: BTreeSet<usize> = examples.iter().map(|test| test.job).chain(likely).collect();
    let before_tests = |purposes: &[Purpose]| {
        let has_test_after = |at: usize| {
            (Some(own[at].job) == likely && own[at].purpose != Purpose::Build)
                || own[at..].iter().any(|later| later.job == own[at].job && later.purpose == Purpose::Test)
        };
        let is_near = |one: &DeclaredCommand| {
            one.dir == project.dir || (one.purpose != Purpose::Install && below(project.dir, &one.dir).is_some())
        };
        let wanted = (0..own.len())
            .filter(|at| purposes.contains(&own[*at].purpose) && jobs.contains(&own[*at].job) && has_test_after(*at));
        distinct(wanted.map(|at| &own[at]).filter(|one| is_near(one)))
    };
    let builds = before_tests(&[Purpose::Generate, Purpose::Build]);
    let is_lint = |one: &&DeclaredCommand| match one.purpose {
        Purpose::Build => builds.iter().all(|build| (&build.dir, &build.text) != (&one.dir, &one.text)),
        purpose => purpose == Purpose::Lint,
    };
    let lints = distinct(own.iter().filter(is_lint));
    let mut declared = Declared {
        installs: before_tests(&[Purpose::Install]),
        migrations: before_tests(&[Purpose::Migrate]),
        lint_installs: distinct(
            own.iter().filter(|one| one.purpose == Purpose::Install && lints.iter().any(|lint| lint.job == one.job)),
        ),
        builds,
        lints,
        needs_detected_tests,
        ..Declared::default()
    };
    for test in examples {
        for (name, value) in &test.env {
            declared.env.entry(name.clone()).or_insert_with(|| (value.clone(), test.source.clone()));
        }
    }
    declared.tests = tests;
    for lint in &mut declared.lints {
        let is_its_own =
            |(name, value): &(&String, &String)| declared.env.get(*name).is_none_or(|(known, _)| known != *value);
        let variables: String = for_linter(&lint.text, &lint.env)
            .filter(is_its_own)
            .map(|(name, value)| format!("{name}={} ", quote(value)))
            .collect();
        let text = reader.in_subfolder(&lint.text).filter(|_| lint.dir != project.dir).unwrap_or(lint.text.clone());
        lint.text = format!("{}{variables}{text}", change_folder(project.dir, &lint.dir));
    }
    for migration in &mut declared.migrations {
        let differs =
            |(name, value): &(&String, &String)| declared.env.get(*name).is_none_or(|(known, _)| known != *value);
        let own = migration.env.iter().filter(differs).map(|(name, value)| format!("{name}={} ", quote(value)));
        migration.text = own.collect::<String>() + &migration.text;
    }
    let joined = [&mut declared.builds, &mut declared.migrations, &mut declared.tests].into_iter().flatten();
    for command in joined.filter(|command| command.dir != project.dir) {
        let text = reader.in_subfolder(&command.text).unwrap_or(command.text.clone());
        command.text = format!("({}{text})", change_folder(project.dir, &command.dir));
    }
    (declared, jobs)
}
