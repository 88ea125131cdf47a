//! Commands that prepare files or a database for the tests. None may alter or remove a source file, which could undo a change.

use proofbox_syntax::pattern;

use super::command::{Command, Meaning, Purpose, unquote};
use crate::project::Project;

fn has(project: &Project<'_>, word: &str) -> bool {
    project.has(unquote(word).trim_start_matches("./"))
}

/// Whether a command may write there: in the repository, and not to a tracked file other than one of settings.
fn is_writable(project: &Project<'_>, word: &str) -> bool {
    let path = unquote(word);
    !path.starts_with(['/', '~', '-'])
        && !project.dir.starts_with("..")
        && (!has(project, word) || pattern!(r"(?i)(^|/)\.env|settings|config").is_match(&path))
}

fn of_words(project: &Project<'_>, words: &[&str]) -> Option<Meaning> {
    let (&program, rest) = words.split_first()?;
    let (flags, paths): (Vec<&str>, Vec<&str>) = rest.iter().partition(|word| word.starts_with('-'));
    let are_writable = || !paths.is_empty() && paths.iter().all(|path| is_writable(project, path));
    let generate = |words: &[&str]| Some(Meaning::Run(Purpose::Generate, words.join(" ")));
    match (program, &paths[..]) {
        ("psql" | "createdb" | "createuser" | "mysql", _) => Some(Meaning::Run(Purpose::Migrate, words.join(" "))),
        ("touch", _) if are_writable() => generate(words),
        ("mkdir", _) if are_writable() => generate(&[&["mkdir", "-p"], &paths[..]].concat()),
        // The file that `mv` would take away may be one that the change edits, so it stays.
        ("cp" | "mv", [from, to]) if has(project, from) && is_writable(project, to) => generate(&["cp", from, to]),
        ("ln", [from, to]) if flags.iter().any(|flag| flag.contains('s')) && !has(project, to) => {
            is_writable(project, to).then(|| generate(&["ln", "-sf", from, to]))?
        }
        _ => None,
    }
}

/// A command with a redirection or a condition.
fn of_text(project: &Project<'_>, text: &str) -> Option<Meaning> {
    let writes_text =
        pattern!(r#"^(?:echo|printf)(?: +(?:"(?:[^"$`\\]|\\.)*"|'[^']*'|[\w=./:@-]+|\\'))+ *>>? *([\w./-]+)$"#);
    let loads_file = pattern!(r#"^(?:\w+=(?:"[^"$`]*"|\w*) +)*(?:psql|mysql) [^$`|;&<>]*< *([\w./-]+)$"#);
    let copies_if_missing = pattern!(
        r"^(?:if +\[+ +! +-[fe] +(\S+) +\]+; *then\b.*?|(?:test|\[+) +-[fe] +(\S+)(?: +\]+)? *\|\| *)\bcp +([\w./-]+) +([\w./-]+)(?:;.*\bfi)?$"
    );
    if let Some(found) = writes_text.captures(text) {
        is_writable(project, &found[1]).then(|| Meaning::Run(Purpose::Generate, text.into()))
    } else if let Some(found) = loads_file.captures(text) {
        has(project, &found[1]).then(|| Meaning::Run(Purpose::Migrate, text.into()))
    } else {
        let found = copies_if_missing.captures(text)?;
        let missing = unquote(found.get(1).or(found.get(2))?.as_str());
        (missing == found[4] && !has(project, &missing)).then(|| of_words(project, &["cp", &found[3], &missing]))?
    }
}

pub(super) fn meaning(project: &Project<'_>, command: &Command) -> Option<Meaning> {
    of_words(project, &command.words()).or_else(|| of_text(project, &command.text))
}
