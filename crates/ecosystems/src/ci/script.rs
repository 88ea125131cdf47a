//! Divides a shell script into commands, each with its folder and variables. Branches and loops are left out.

use proofbox_syntax::path::{below, join, tidy};
use proofbox_syntax::pattern;

use super::command::{Command, Variables, unquote};
use super::variables::expand;
use crate::mounts::WORK;
use crate::shell::and_parts;

/// In place of the random keys that CI makes for its tests. Both sides need the same.
const MADE_UP_KEY: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

pub(super) fn folder(from: &str, to: &str) -> String {
    match to {
        WORK => String::new(),
        _ => tidy(&below(WORK, to).map_or_else(|| join(from, to), str::to_owned)),
    }
}

/// With their quotes. Empty if the command is more than words.
fn words(command: &str) -> Vec<String> {
    // Linters are often given their files by git.
    let unquoted = pattern!(r#"\$\(git ls-files [^$`;&|<>()]*\)|'[^']*'|"[^"$`]*""#).replace_all(command, "");
    let word = pattern!(r#"(?:\$\([^)]*\)|[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+"#);
    match unquoted.contains(['&', '|', ';', '<', '>', '$', '`', '(', '"', '\'']) {
        true => Vec::new(),
        false => word.find_iter(command).map(|word| word.as_str().to_owned()).collect(),
    }
}

/// A here-document that `cat` writes to a file, as a command of one line. Its lines have lost their indentation.
fn as_printf(statement: &str) -> Option<String> {
    let (head, rest) = statement.split_once('\n')?;
    let target =
        pattern!(r#"^cat +(?:<<-? *['"]?\w+['"]? *(>>? *\S+)|(>>? *\S+) *<<-? *['"]?\w+['"]?)$"#).captures(head)?;
    let lines: Vec<&str> = rest.rsplit_once('\n')?.0.lines().collect();
    let are_variables = lines.iter().all(|line| pattern!(r"^(export )?\w+=[^$`']*$").is_match(line));
    let target = target.get(1).or(target.get(2))?.as_str();
    are_variables.then(|| format!("printf '%s\\n' '{}' {target}", lines.join("' '")))
}

/// Each line, or all lines of a branch, a loop, a quoted text or a here-document as one.
fn statements(script: &str) -> Vec<String> {
    let script = script.replace("\r\n", "\n").replace("\\\n", " ").replace("&&\n", "&& ");
    let opens = pattern!(r"(^|[;&|]\s*|\b(then|do|else)\s+)(if|for|while|until|case)\s|\(\)\s*\{");
    let closes = pattern!(r"(^|;\s*)(fi|done|esac|\})(\s|;|$)");
    let (mut all, mut depth, mut end) = (Vec::<String>::new(), 0_usize, None::<String>);
    for line in script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match all.last_mut() {
            Some(open) if depth > 0 => *open += &format!("; {line}"),
            Some(open) if end.is_some() || (open.contains(" -c ") && shell_words::split(open).is_err()) => {
                *open += &format!("\n{line}");
            }
            _ => all.push(pattern!(r#"\s+#[^'"]*$"#).replace(line, "").into_owned()),
        }
        if end.is_some() {
            end.take_if(|end| end == line);
        } else {
            depth = (depth + opens.find_iter(line).count()).saturating_sub(closes.find_iter(line).count());
            end = pattern!(r#"[^<]<<-?\s*['"]?(\w+)"#).captures(line).map(|found| found[1].to_owned());
        }
    }
    all.into_iter().map(|statement| as_printf(&statement).unwrap_or(statement)).collect()
}

/// `of_job` gets the variables that the script passes on to later steps.
pub(super) fn commands(script: &str, dir: &str, env: &Variables, of_job: &mut Variables) -> Vec<Command> {
    let (mut dir, mut env, mut found) = (dir.to_owned(), env.clone(), Vec::new());
    for statement in statements(script) {
        let excuse = pattern!(r"\s*\|\|\s*(true|:|exit 0|echo\b.*)$").find(&statement);
        for part in and_parts(&statement[..excuse.map_or(statement.len(), |excuse| excuse.start())]) {
            let here = format!("{WORK}/{dir}").trim_end_matches('/').to_owned();
            let text =
                expand(&pattern!(r"\$PWD\b|\$\{PWD\}|\$\(pwd\)").replace_all(part, regex::NoExpand(&here)), &env);
            let text =
                pattern!(r"(\s+2>&1|\s*\|\s*(tee|tparse|gotestfmt|go-junit-report)\b[^|;&]*|\s*\|\|\s*exit [1-9])+$")
                    .replace(&text, "")
                    .trim()
                    .to_owned();
            // The programs of a virtual environment are on `PATH`.
            let text = pattern!(r"^\$\{?\w*(BIN|VENV|VIRTUAL_ENV)\w*\}?/(bin/)?").replace(&text, "");
            let text = pattern!(r"\$\((openssl rand [\w -]+|uuidgen)\)").replace_all(&text, MADE_UP_KEY).into_owned();
            let passed_on = pattern!(r#"^echo ["']?(\w+)=([^$`]*?)["']? *>> *"?\$\{?GITHUB_ENV\b"#).captures(&text);
            if let Some((_, [name, value])) = passed_on.map(|found| found.extract()) {
                of_job.insert(name.into(), value.into());
                continue;
            }
            let mut words = words(&text);
            words.drain(
                ..usize::from(words.first().is_some_and(|first| ["export", "env", "time", "exec"].contains(&&**first))),
            );
            let count = words.iter().take_while(|word| pattern!(r"^[A-Za-z_]\w*=").is_match(word)).count();
            let assignment = |word: String| word.split_once('=').map(|(name, value)| (name.to_owned(), unquote(value)));
            let assigned: Variables = words.drain(..count).filter_map(assignment).collect();
            words.first_mut().into_iter().for_each(|program| *program = unquote(program));
            match &words[..] {
                [] if count > 0 => env.extend(assigned),
                [cd, to] if cd == "cd" || cd == "pushd" => dir = folder(&dir, &unquote(to)),
                _ => {
                    let env = env.clone().into_iter().chain(assigned).collect();
                    found.push(Command { text, words, dir: dir.clone(), env, may_fail: excuse.is_some() });
                }
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_and_variables_are_followed_and_blocks_are_not_entered() {
        let script = "export A='x y'\r\ncd web && B=1 run \\\n \"$A\" 'a|b' 2>&1 | tee log\nif [ -f x ]; then\n  hidden\nfi\n\
            cat <<EOF >f\nhidden\nEOF\necho \"C=3\" >> $GITHUB_ENV\nlast $UNKNOWN || true # Why.";
        let mut of_job = Variables::new();
        let found = commands(script, "", &Variables::new(), &mut of_job);
        assert_eq!(
            (found[0].words(), &*found[0].dir, &*found[0].env["B"]),
            (vec!["run", "\"x y\"", "'a|b'"], "web", "1")
        );
        assert!(found.len() == 4 && found[1..].iter().all(|command| command.words.is_empty()), "{found:?}");
        assert!(found[3].may_fail && !found[3].env.contains_key("B") && of_job["C"] == "3");
    }
}
