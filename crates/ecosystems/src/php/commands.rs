//! The commands of PHP projects in CI.

use proofbox_syntax::data::strings;
use proofbox_syntax::pattern;

use crate::ci::command::{Command, Meaning, Purpose, may_publish, without_flags};
use crate::project::Project;
use crate::traits::command_reader::{CommandReader, Extent};

/// The lines of a script in composer.json, in which `@name` calls another.
fn script(project: &Project<'_>, name: &str) -> Option<Meaning> {
    let written = &project.data("composer.json")["scripts"][name];
    let lines = written.as_str().map_or_else(|| strings(written), |line| vec![line.into()]);
    let line = |line: &String| {
        line.strip_prefix("@php ").map_or_else(|| pattern!("^@").replace(line, "composer ").into_owned(), Into::into)
    };
    (!lines.is_empty() && !may_publish(name))
        .then(|| Meaning::Task("composer.json", lines.iter().map(line).collect::<Vec<_>>().join("\n")))
}

pub(super) struct PhpCommands;

impl CommandReader for PhpCommands {
    fn meaning(&self, project: &Project<'_>, command: &Command) -> Option<Meaning> {
        let words = command.words();
        let (program, arguments) = words.strip_prefix(&["php"]).unwrap_or(&words).split_first()?;
        let is_installed = |package: &str| project.data("composer.json")["require-dev"].to_string().contains(package);
        match (program.trim_start_matches("./").trim_start_matches("vendor/bin/"), arguments) {
            ("composer", ["install" | "update" | "validate", ..]) => Some(Meaning::Nothing),
            ("composer", ["run" | "run-script", name, ..] | [name, ..]) => script(project, name),
            ("phpunit", _) => {
                let alone = pattern!(r"^(-v|--(verbose|testdox|no-coverage|colors|coverage-text|stop-on-\w+))$");
                let kept =
                    without_flags(arguments, alone, pattern!(r"^--(coverage-(clover|html|xml|cobertura)|log-\w+)$"));
                Some(Meaning::Run(Purpose::Test, [&["phpunit"], &kept[..]].concat().join(" ")))
            }
            ("phpstan", _) if is_installed("stan") => {
                let kept = without_flags(arguments, pattern!("^--(no-progress|ansi)$"), pattern!("^--error-format$"));
                Some(Meaning::Run(
                    Purpose::Lint,
                    [&["phpstan"], &kept[..], &["--no-progress --error-format=raw"]].concat().join(" "),
                ))
            }
            _ => None,
        }
    }

    fn extent(&self, _project: &Project<'_>, test: &str) -> Extent {
        if test == "phpunit" { Extent::All { group: test.into(), rank: 0 } } else { Extent::Unknown }
    }

    fn may_test(&self, command: &str) -> bool {
        pattern!(r"\b(phpunit|pest|paratest|artisan test)\b").is_match(command)
    }

    fn is_task_file(&self, name: &str) -> bool {
        name == "composer.json"
    }
}
