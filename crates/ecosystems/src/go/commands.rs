//! The go commands in CI.

use proofbox_syntax::pattern;

use crate::ci::command::{Command, Meaning, Purpose, values_of};
use crate::project::Project;
use crate::shell::quote;
use crate::traits::command_reader::{CommandReader, Extent};

/// All packages are tested, with the flags of CI that decide what is compiled and run.
fn tests(arguments: &[&str]) -> String {
    let switches =
        ["-race", "-short"].into_iter().filter(|flag| arguments.contains(flag)).map(|flag| format!(" {flag}"));
    let with_value =
        |flag: &str| Some(format!(" {flag}={}", quote(&values_of(arguments, &[flag, &format!("-{flag}")]).pop()?)));
    format!("go test{} ./...", switches.chain(["-tags", "-p"].into_iter().filter_map(with_value)).collect::<String>())
}

pub(super) struct GoCommands;

impl CommandReader for GoCommands {
    fn meaning(&self, project: &Project<'_>, command: &Command) -> Option<Meaning> {
        let words = command.words();
        // gofmt succeeds whatever it finds, so each CI tests its output in a way of its own.
        if words.is_empty() && pattern!(r"\bgofmt (-s )?-[ld]\b").is_match(&command.text) {
            let simplify = if command.text.contains(" -s ") { " -s" } else { "" };
            let own = if project.has("vendor/modules.txt") { "-v ^vendor/" } else { "." };
            return Some(Meaning::Run(Purpose::Lint, format!("! gofmt{simplify} -l . | grep {own}")));
        } else if command.env.contains_key("GOOS") || command.env.contains_key("GOARCH") {
            return None;
        }
        Some(match words[..] {
            ["go", "test", ref rest @ ..] | ["gotestsum", ref rest @ ..]
                if rest.iter().all(|word| !word.starts_with("-fuzz")) =>
            {
                Meaning::Run(Purpose::Test, tests(rest))
            }
            ["go", "vet", ..] => Meaning::Run(Purpose::Lint, words.join(" ")),
            ["go", "generate", ..] => Meaning::Run(Purpose::Generate, words.join(" ")),
            ["go", "build" | "env", ..] | ["go", "mod", "download" | "verify"] => Meaning::Nothing,
            _ => return None,
        })
    }

    /// Other tags compile other files, so each set is a group of its own.
    fn extent(&self, _project: &Project<'_>, test: &str) -> Extent {
        let group = pattern!(r"-tags=('[^']*'|\S+)").find(test).map_or("", |tags| tags.as_str()).to_owned();
        match test.contains("-short") {
            true if group.is_empty() => Extent::PartOf(group),
            true => Extent::Unknown,
            false => Extent::All { group, rank: test.len() },
        }
    }

    fn may_test(&self, command: &str) -> bool {
        pattern!(r"\b(go test|gotestsum|ginkgo)\b").is_match(command)
    }
}
