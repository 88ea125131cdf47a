//! The cargo commands in CI.

use proofbox_syntax::pattern;

use crate::ci::command::{Command, Meaning, Purpose, values_of, without_flags};
use crate::project::Project;
use crate::shell::quote;
use crate::traits::command_reader::{CommandReader, Extent};

pub(super) fn all_tests(project: &Project<'_>) -> String {
    format!("cargo test{}", if project.data("Cargo.toml")["workspace"].is_object() { " --workspace" } else { "" })
}

/// All targets are tested, with the features that CI names. `None` for a run with fewer features than usual.
fn tests(project: &Project<'_>, arguments: &[&str]) -> Option<String> {
    let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)));
    let repeated = |flags: &[&str]| {
        values_of(arguments, flags).iter().map(|name| format!(" {} {}", flags[0], quote(name))).collect::<String>()
    };
    let named = values_of(arguments, &["--features", "-F"]).join(",").replace(' ', ",");
    let features = match has(&["--all-features"]) {
        _ if has(&["--manifest-path"]) => String::new(),
        true => " --all-features".into(),
        false if has(&["--no-default-features"]) => return None,
        false if named.is_empty() => String::new(),
        false => format!(" --features {}", quote(&named)),
    };
    // Features that CI enables for some packages may not build in others.
    let packages = match has(&["--workspace", "--all"]) || features.is_empty() {
        true => all_tests(project) + &repeated(&["--exclude"]),
        false => "cargo test".to_owned() + &repeated(&["-p", "--package"]),
    };
    let of_runner = repeated(&["--test-threads"])
        + if has(&["--ignored", "--include-ignored"]) { " --include-ignored" } else { "" };
    Some(format!("{packages}{features}{}{of_runner}", if of_runner.is_empty() { "" } else { " --" }))
}

/// cargo-hack tests many sets of features. The default set and the whole one stand for them, unless some must stay off.
fn with_many_features(arguments: &[&str]) -> String {
    let has = |flags: &regex::Regex| arguments.iter().any(|word| flags.is_match(word));
    let plain = format!("cargo test {}", arguments.join(" "));
    let tries_all = has(pattern!(r"^--(each-feature|feature-powerset)$"))
        && !has(pattern!(r"^--(skip|depth|(exclude(-all)?|include|mutually-exclusive)-features)\b"));
    if tries_all { format!("{plain}\n{plain} --all-features") } else { plain }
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
            ["hack", "test" | "nextest", ref rest @ ..] => Meaning::Task("", with_many_features(rest)),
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

    /// Other features compile other tests, so each set is a group of its own.
    fn extent(&self, project: &Project<'_>, test: &str) -> Extent {
        let group =
            pattern!(r"--all-features|--features \S+").find(test).map_or("", |features| features.as_str()).to_owned();
        let rank = usize::from(!test.contains("--exclude")) * 4
            + usize::from(test.contains("ignored")) * 2
            + usize::from(test.contains("threads"));
        if test.starts_with(&all_tests(project)) { Extent::All { group, rank } } else { Extent::Unknown }
    }

    fn always_runs_all(&self) -> bool {
        true
    }
}
