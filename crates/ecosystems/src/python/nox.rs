//! The script that a session of a noxfile stands for. Only calls whose arguments are written out are read.

use proofbox_syntax::pattern;

use crate::shell::quote;

/// The named sessions, or else the one for tests. `None` if one of them is missing.
pub(super) fn sessions(noxfile: &str, named: &[String]) -> Option<String> {
    match named {
        [] => ["tests", "test"].iter().find_map(|name| script(noxfile, name)),
        _ => named.iter().map(|name| script(noxfile, name)).collect(),
    }
}

/// A call that cannot be read becomes a command that no ecosystem knows.
fn script(noxfile: &str, session: &str) -> Option<String> {
    let name = session.split(['(', '-']).next().unwrap_or(session);
    let start =
        [session.replace('-', "_"), name.into()].iter().find_map(|name| noxfile.find(&format!("\ndef {name}(")))?;
    let rest = &noxfile[start + 1..];
    let body = &rest[..pattern!(r"\n[^\s#)]").find(rest).map_or(rest.len(), |end| end.start())];
    // A call that is indented further stands in a branch or a loop.
    let call =
        pattern!(r#"(?m)^(?:    |\t)\w+\.(install|run|run_install)\(((?:"[^"]*"|'[^']*'|\([^()]*\)|[^()"'])*)\)"#);
    let line = |found: regex::Captures<'_>| {
        let (arguments, literal) = (
            pattern!(r"(?s)\*\(?\w+\.posargs\b.*|\b\w+=[^\x22']*$|\benv=.*").replace(&found[2], ""),
            pattern!(r#""([^"]*)"|'([^']*)'"#),
        );
        let words = literal.captures_iter(&arguments).map(|word| quote(word.extract::<1>().1[0]).into_owned());
        let line = format!(
            "{}{}\n",
            if &found[1] == "install" { "pip install " } else { "" },
            words.collect::<Vec<_>>().join(" ")
        );
        let is_written_out = literal.replace_all(&arguments, "").chars().all(|c| c == ',' || c.is_whitespace());
        if is_written_out { line } else { format!("session.{}: {line}", &found[1]) }
    };
    Some(call.captures_iter(body).map(line).collect())
}
