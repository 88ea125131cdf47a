//! One command of a script, and what an ecosystem makes of it.

use std::collections::BTreeMap;

use proofbox_syntax::pattern;

pub(crate) type Variables = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Command {
    pub text: String,
    /// With their quotes. Empty unless the command is nothing but words.
    pub words: Vec<String>,
    /// From the repository's root.
    pub dir: String,
    pub env: Variables,
    /// Its failure is ignored.
    pub may_fail: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Install,
    /// Makes files that the tests may need.
    Generate,
    /// Like `Generate` before the tests, and like `Lint` anywhere else.
    Build,
    /// Prepares a database, so it has to run in the tests' own sandbox.
    Migrate,
    Lint,
    Test,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    /// With the command as proofbox would run it.
    Run(Purpose, String),
    /// It stands for a script, such as a target's recipe. The first text names the file that holds that, if any.
    Task(&'static str, String),
    /// It has no bearing on a check.
    Nothing,
}

pub(crate) fn unquote(word: &str) -> String {
    shell_words::split(word).map_or_else(|_| word.to_owned(), |parts| parts.concat())
}

impl Command {
    pub fn words(&self) -> Vec<&str> {
        self.words.iter().map(String::as_str).collect()
    }
}

/// The values of a flag, written as `--flag value` or as `--flag=value`.
pub(crate) fn values_of(words: &[&str], flags: &[&str]) -> Vec<String> {
    let value = |(at, word): (usize, &&str)| match word.split_once('=') {
        Some((flag, value)) => flags.contains(&flag).then(|| unquote(value)),
        None => words.get(at + 1).filter(|_| flags.contains(word)).map(|value| unquote(value)),
    };
    words.iter().enumerate().filter_map(value).collect()
}

/// The words without the flags that match `alone`, and without those that match `with_value` and their values.
pub(crate) fn without_flags<'a>(words: &[&'a str], alone: &regex::Regex, with_value: &regex::Regex) -> Vec<&'a str> {
    let (mut kept, mut rest) = (Vec::new(), words.iter().peekable());
    while let Some(word) = rest.next() {
        let flag = word.split('=').next().unwrap_or(word);
        if with_value.is_match(flag) {
            rest.next_if(|value| !word.contains('=') && !value.starts_with('-'));
        } else if !alone.is_match(flag) {
            kept.push(*word);
        }
    }
    kept
}

/// Whether a command, or the name of a task, may send something out of the repository.
pub(crate) fn may_publish(text: &str) -> bool {
    let text = text.replace("migrate deploy", "").replace("db push", "").replace("--release", "");
    pattern!(r"(?i)\b(deploy|publish|release|upload|push|codecov|coveralls|twine|gh-pages|vercel|netlify|chromatic)\b")
        .is_match(&text)
}
