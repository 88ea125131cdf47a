//! What a call of make or just stands for.

use proofbox_syntax::path::extension;
use proofbox_syntax::{is_source, pattern};

use super::rules::{self, Dialect, Rule};
use crate::ci::command::{Command, Meaning, Purpose, may_publish, unquote};
use crate::mounts::WORK;
use crate::project::Project;
use crate::traits::command_reader::CommandReader;

const FILES: [(&str, &str); 6] = [
    ("make", "GNUmakefile"),
    ("make", "makefile"),
    ("make", "Makefile"),
    ("just", "justfile"),
    ("just", "Justfile"),
    ("just", ".justfile"),
];

pub(super) struct Targets;

impl CommandReader for Targets {
    fn meaning(&self, project: &Project<'_>, command: &Command) -> Option<Meaning> {
        let words = command.words();
        let (&program, arguments) = words.split_first()?;
        if let ("make", ["-C", folder, rest @ ..]) = (program, arguments) {
            return Some(Meaning::Task("", format!("cd {folder}\nmake {}", rest.join(" "))));
        }
        let (_, file) = FILES.into_iter().find(|(own, file)| *own == program && project.has(file))?;
        let text = project.text(file);
        // All words after the name of a recipe with parameters are its arguments.
        let name = arguments.iter().position(|word| !word.starts_with('-') && !word.contains('='));
        let parameters = name
            .filter(|_| program == "just")
            .map(|at| rules::just_arguments(&text, arguments[at], &arguments[at + 1..]));
        let parameters = parameters.unwrap_or_default();
        let arguments = name.filter(|_| !parameters.is_empty()).map_or(arguments, |at| &arguments[..=at]);
        let (given, targets): (Vec<&str>, Vec<&str>) =
            arguments.iter().filter(|word| !word.starts_with('-')).partition(|word| word.contains('='));
        let call = |target: &str| [&[program], &given[..], &[target]].concat().join(" ") + "\n";
        let target = match targets[..] {
            [target] if !may_publish(target) => target,
            [_, _, ..] => {
                return Some(Meaning::Task(file, targets.into_iter().map(call).collect()));
            }
            _ => return None,
        };
        let dialect = if program == "make" { Dialect::Make } else { Dialect::Just };
        let variables =
            given.iter().filter_map(|word| word.split_once('=')).map(|(name, value)| (name.to_owned(), unquote(value)));
        let rules = rules::read(&text, dialect, variables.chain(parameters).collect());
        let Some(Rule { prerequisites, recipe }) = rules.targets.get(target) else {
            return project.has(target).then_some(Meaning::Nothing);
        };
        let is_generated =
            (is_source(target) || ["json", "css", "mo", "so"].contains(&extension(target))) && !project.has(target);
        if program == "make" && (is_generated || pattern!(r"^(gen|generate|codegen|protos?)$").is_match(target)) {
            return (!may_publish(&recipe.concat()))
                .then(|| Meaning::Run(Purpose::Generate, call(target).trim().into()));
        }
        // Each line of a recipe has a shell of its own.
        let line = |line: &String| {
            if line.starts_with("cd ") { format!("{line}\ncd {WORK}/{}\n", project.dir) } else { format!("{line}\n") }
        };
        let lines = prerequisites.iter().map(|needed| call(needed)).chain(recipe.iter().map(line));
        Some(Meaning::Task(file, rules.exports.clone() + &lines.collect::<String>()))
    }

    fn default_tasks(&self, _project: &Project<'_>) -> Vec<&'static str> {
        vec!["make test", "just test"]
    }

    fn is_task_file(&self, name: &str) -> bool {
        FILES.iter().any(|(_, file)| *file == name)
    }
}
