//! Commands that belong to no ecosystem.

use proofbox_syntax::pattern;

use super::command::{Command, Meaning, Purpose};
use crate::project::Project;

pub(super) fn meaning(project: &Project<'_>, command: &Command) -> Option<Meaning> {
    let words = command.words();
    let is_idle = pattern!(
        r"^(echo|printf|ls|cat|pwd|set|env|printenv|which|sleep|true|source|\.|popd|corepack|rustup|pg_isready|git config)(\s|$)|^\S+( -m \S+)? (--version|-V|-v|version)$"
    );
    let writes_settings = pattern!(r#"^echo ("[^"$`]*"|'[^']*'|[\w=./:@-]+) *>>? *(\w[\w/-]*/)?\.env[\w.]*$"#);
    let script = |path: &str| {
        let text = project.text(path.trim_start_matches("./"));
        (path.ends_with(".sh") || pattern!(r"^#!.*\b(ba)?sh\b").is_match(&text))
            .then_some(text)
            .filter(|text| !text.is_empty())
    };
    match words[..] {
        [] if writes_settings.is_match(&command.text) => Some(Meaning::Run(Purpose::Generate, command.text.clone())),
        ["touch", file] if !file.starts_with(['/', '~']) => Some(Meaning::Run(Purpose::Generate, words.join(" "))),
        _ if is_idle.is_match(&command.text) => Some(Meaning::Nothing),
        ["cp", from, to] if project.has(from.trim_start_matches("./")) && !to.starts_with(['/', '~']) => {
            Some(Meaning::Run(Purpose::Generate, words.join(" ")))
        }
        ["mkdir", "-p", folder] if !folder.starts_with(['/', '~']) => {
            Some(Meaning::Run(Purpose::Generate, words.join(" ")))
        }
        ["psql" | "createdb", ..] => Some(Meaning::Run(Purpose::Migrate, words.join(" "))),
        ["sh" | "bash", path, ref arguments @ ..] | [path, ref arguments @ ..] => {
            let all = regex::NoExpand(&arguments.join(" "));
            Some(Meaning::Task(
                "",
                pattern!(r#""\$[@*]"|"?\$\{@\}"?|\$[@*]"#).replace_all(&script(path)?, all).into_owned(),
            ))
        }
        [] => None,
    }
}
