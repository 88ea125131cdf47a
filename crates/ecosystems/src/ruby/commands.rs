//! The commands of Ruby projects in CI.

use proofbox_syntax::pattern;

use crate::ci::command::{Command, Meaning, Purpose, without_flags};
use crate::project::Project;
use crate::traits::command_reader::{CommandReader, Extent};

pub(super) fn bundled(project: &Project<'_>, command: &str) -> String {
    if project.has("Gemfile") { format!("bundle exec {command}") } else { command.into() }
}

pub(super) struct RubyCommands;

impl CommandReader for RubyCommands {
    fn meaning(&self, project: &Project<'_>, command: &Command) -> Option<Meaning> {
        let words = command.words();
        let words = words.strip_prefix(&["bundle", "exec"]).unwrap_or(&words);
        let (program, arguments) = words.split_first()?;
        let run = |purpose, words: &[&[&str]]| Some(Meaning::Run(purpose, bundled(project, &words.concat().join(" "))));
        let is_database_task =
            |task: &&str| pattern!(r"^db:(create|migrate|setup|prepare|schema:load|test:prepare)$").is_match(task);
        match (program.trim_start_matches("./").trim_start_matches("bin/"), arguments) {
            ("bundle", [] | ["install" | "config" | "check", ..]) => Some(Meaning::Nothing),
            ("rspec", _) => {
                let shaping = pattern!(r"^(-[fo]|--(format|out|profile|fail-fast))$");
                run(Purpose::Test, &[&["rspec"], &without_flags(arguments, pattern!(r"^--(force-)?colou?r$"), shaping)])
            }
            ("rake", ["test" | "spec"]) => run(Purpose::Test, &[&["rake"], arguments]),
            ("rails", ["test", ..] | ["db:test:prepare", "test", ..]) => {
                run(Purpose::Test, &[&["ruby bin/rails test"]])
            }
            ("rails" | "rake", [_, ..]) if arguments.iter().all(is_database_task) => {
                run(Purpose::Migrate, &[&["rake"], arguments])
            }
            (linter @ ("rubocop" | "standardrb"), _) => run(Purpose::Lint, &[&[linter, "--format emacs"]]),
            _ => None,
        }
    }

    fn extent(&self, _project: &Project<'_>, test: &str) -> Extent {
        match test.trim_start_matches("bundle exec ") {
            "rspec" | "rake spec" => Extent::All { group: "rspec".into(), rank: 0 },
            "rake test" | "ruby bin/rails test" => Extent::All { group: "minitest".into(), rank: 0 },
            _ => Extent::Unknown,
        }
    }

    fn may_test(&self, command: &str) -> bool {
        pattern!(r"\b(rake|rspec|rails test)\b").is_match(command)
    }
}
