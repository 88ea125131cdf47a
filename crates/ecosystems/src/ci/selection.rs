//! Picks a project's commands from those of all jobs. Jobs often repeat the same tests in another setting.

use std::collections::BTreeSet;

use proofbox_syntax::path::{below, join};

use super::command::Purpose;
use super::declared::{Declared, DeclaredCommand};
use super::variables::for_linter;
use crate::project::Project;
use crate::shell::quote;
use crate::traits::command_reader::CommandReader;

/// Detection's one command serves better than more parts than this.
const MAX_TESTS: usize = 12;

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

/// The one command that runs most, with those of its job that select further tests. Without such a command, all others.
fn tests(reader: &dyn CommandReader, project: &Project<'_>, all: &[&DeclaredCommand]) -> Vec<DeclaredCommand> {
    let here: Vec<&DeclaredCommand> = all.iter().copied().filter(|test| test.dir == project.dir).collect();
    let widest = here
        .iter()
        .rev()
        .filter_map(|test| Some((reader.breadth(&test.text)?, *test)))
        .max_by_key(|(breadth, _)| *breadth);
    let is_taken = |test: &&DeclaredCommand| {
        widest.is_none_or(|(_, widest)| {
            test.job == widest.job && (test.text == widest.text || reader.breadth(&test.text).is_none())
        })
    };
    let has_files = |dir: &str| {
        below(project.dir, dir).is_some() && project.files.paths().iter().any(|path| below(dir, path).is_some())
    };
    let is_inside =
        |test: &&DeclaredCommand| here.is_empty() && has_files(&test.dir) && reader.in_subfolder(&test.text).is_some();
    let tests = distinct(here.iter().copied().filter(is_taken).chain(all.iter().copied().filter(is_inside)));
    if tests.len() > MAX_TESTS { Vec::new() } else { tests }
}

/// Also returns the jobs that run the tests. `own` are the project's commands, in the order of their jobs.
pub(super) fn commands(
    reader: &dyn CommandReader,
    project: &Project<'_>,
    own: &[DeclaredCommand],
) -> (Declared, BTreeSet<usize>) {
    let all_tests: Vec<&DeclaredCommand> = own.iter().filter(|command| command.purpose == Purpose::Test).collect();
    let tests = tests(reader, project, &all_tests);
    // Even a command that cannot be taken shows which variables and services the tests need.
    let examples: Vec<&DeclaredCommand> =
        if tests.is_empty() { all_tests.into_iter().take(1).collect() } else { tests.iter().collect() };
    let jobs: BTreeSet<usize> = examples.iter().map(|test| test.job).collect();
    let before_tests = |purposes: &[Purpose]| {
        let has_test_after =
            |at: usize| own[at..].iter().any(|later| later.job == own[at].job && later.purpose == Purpose::Test);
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
    let joined = [&mut declared.builds, &mut declared.migrations, &mut declared.tests].into_iter().flatten();
    for command in joined.filter(|command| command.dir != project.dir) {
        let text = reader.in_subfolder(&command.text).unwrap_or(command.text.clone());
        command.text = format!("({}{text})", change_folder(project.dir, &command.dir));
    }
    (declared, jobs)
}
