//! The cargo commands in CI.

use proofbox_syntax::pattern;

use crate::ci::command::{Command, Meaning, Purpose, values_of, without_flags};
use crate::project::Project;
use crate::shell::quote;
use crate::traits::command_reader::CommandReader;

pub(super) fn all_tests(project: &Project<'_>) -> String {
    format!("cargo test{}", if project.data("Cargo.toml")["workspace"].is_object() { " --workspace" } else { "" })
}

/// All targets are tested, with the features and packages that CI names. `None` for a run with fewer features than usual.
fn tests(project: &Project<'_>, arguments: &[&str]) -> Option<String> {
    let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)));
    let named = values_of(arguments, &["--features", "-F"]).join(",").replace(' ', ",");
    let features = match has(&["--all-features"]) {
        _ if has(&["-p", "--package", "--manifest-path"]) => String::new(),
        true => " --all-features".into(),
        false if has(&["--no-default-features"]) => return None,
        false if named.is_empty() => String::new(),
        false => format!(" --features {}", quote(&named)),
    };
    let excluded: String =
        values_of(arguments, &["--exclude"]).iter().map(|name| format!(" --exclude {}", quote(name))).collect();
    let is_whole = features.is_empty() || has(&["--workspace", "--all"]);
    let threads =
        values_of(arguments, &["--test-threads"]).pop().map(|count| format!(" -- --test-threads {}", quote(&count)));
    Some(format!(
        "{}{excluded}{features}{}",
        if is_whole { all_tests(project) } else { "cargo test".into() },
        threads.unwrap_or_default()
    ))
}

pub(super) struct CargoCommands;

impl CommandReader for CargoCommands {
    fn meaning(&self, project: &Project<'_>, command: &Command) -> Option<Meaning> {
        let words = command.words();
        if words.first() != Some(&"cargo")
            || words.iter().any(|word| pattern!(r"^(--target($|=)|-Z|--fix$)").is_match(word))
        {
            return None;
        }
        let words = without_flags(
            &words,
            pattern!(r"^(\+stable|-v+|--verbose|--locked|--frozen)$"),
            pattern!(r"^--(color|message-format)$"),
        );
        let denies_warnings =
            command.env.get("RUSTFLAGS").is_some_and(|flags| pattern!(r"(-D|--deny)[ =]?warnings").is_match(flags));
        Some(match words[1..] {
            ["test" | "nextest" | "llvm-cov", ref rest @ ..] if !rest.contains(&"--no-run") => {
                tests(project, rest).map_or(Meaning::Nothing, |command| Meaning::Run(Purpose::Test, command))
            }
            ["clippy", ..] if denies_warnings => Meaning::Run(
                Purpose::Lint,
                format!("{}{} -D warnings", words.join(" "), if words.contains(&"--") { "" } else { " --" }),
            ),
            ["clippy", ..] => Meaning::Run(Purpose::Lint, words.join(" ")),
            ["fmt", ref rest @ ..] if rest.contains(&"--check") => Meaning::Run(Purpose::Lint, words.join(" ")),
            ["check", ref rest @ ..] if rest.iter().any(|word| word.contains("features")) => {
                Meaning::Run(Purpose::Lint, words.join(" "))
            }
            ["check" | "build" | "fetch" | "test", ..] => Meaning::Nothing,
            _ => return None,
        })
    }

    fn breadth(&self, test: &str) -> Option<usize> {
        Some(if test.contains("--all-features") { 10_000 } else { 0 } + test.len())
    }
}
