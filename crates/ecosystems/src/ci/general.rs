//! Commands that belong to no ecosystem.

use proofbox_syntax::pattern;

use super::command::{Command, Meaning, unquote};
use super::preparation;
use crate::project::Project;

pub(super) fn meaning(project: &Project<'_>, command: &Command) -> Option<Meaning> {
    let is_idle = pattern!(
        r"^(echo|printf|ls|cat|pwd|set|env|printenv|which|sleep|true|source|\.|popd|corepack|rustup|pg_isready|git config)(\s|$)|^\S+( -m \S+)? (--version|-V|-v|version)$"
    );
    let script = |path: &str| {
        let text = project.text(path.trim_start_matches("./"));
        (path.ends_with(".sh") || pattern!(r"^#!.*\b(ba)?sh\b").is_match(&text))
            .then_some(text)
            .filter(|text| !text.is_empty())
    };
    preparation::meaning(project, command).or_else(|| match command.words()[..] {
        _ if is_idle.is_match(&command.text) => Some(Meaning::Nothing),
        ["sh" | "bash", "-c" | "-ec" | "-lc", script] => Some(Meaning::Task("", unquote(script))),
        [program, ref rest @ ..] if pattern!(r"(^|/)wait-for(-it)?(\.sh)?$").is_match(program) => {
            Some(Meaning::Task("", rest.splitn(2, |word| *word == "--").nth(1).unwrap_or_default().join(" ")))
        }
        ["sh" | "bash", path, ref arguments @ ..] | [path, ref arguments @ ..] => {
            let all = regex::NoExpand(&arguments.join(" "));
            Some(Meaning::Task(
                "",
                pattern!(r#""\$[@*]"|"?\$\{@\}"?|\$[@*]"#).replace_all(&script(path)?, all).into_owned(),
            ))
        }
        [] => None,
    })
}
