//! Reads CMake's language: commands, and the blocks that they form. Variables are not expanded.

use proofbox_syntax::path::{extension, split};
use proofbox_syntax::pattern;

pub(super) const LISTS: &str = "CMakeLists.txt";
/// Each is closed by the same name after `end`.
const BLOCKS: [&str; 6] = ["if", "foreach", "while", "function", "macro", "block"];
/// Blocks that lie deeper are read as plain commands, which bounds the recursion over them.
const MAX_DEPTH: usize = 100;

#[derive(Clone)]
pub(super) struct Command<'a> {
    /// In lower case.
    pub name: String,
    /// As they are written, with their quotes.
    pub arguments: Vec<&'a str>,
    pub text: &'a str,
    /// Where it starts in the file.
    pub offset: usize,
}

/// A command, with its block if it opens one.
#[derive(Clone)]
pub(super) struct Statement<'a> {
    pub command: Command<'a>,
    pub body: Option<Vec<Statement<'a>>>,
}

impl<'a> Command<'a> {
    /// The arguments without their quotes.
    pub fn words(&self) -> Vec<&'a str> {
        self.arguments.iter().map(|argument| argument.trim_matches('"')).collect()
    }

    /// On one line, without comments.
    pub fn normalized(&self) -> String {
        format!("{}({})", self.name, self.arguments.join(" "))
    }

    /// For `add_test`: the test's name, and what follows it.
    pub fn declared_test(&self) -> Option<(&'a str, Vec<&'a str>)> {
        match &self.words()[..] {
            _ if self.name != "add_test" => None,
            ["NAME", name, "COMMAND", rest @ ..] | ["NAME", name, rest @ ..] | [name, rest @ ..] => {
                Some((name, rest.to_vec()))
            }
            [] => None,
        }
    }
}

pub(super) fn is_script(path: &str) -> bool {
    split(path).1 == LISTS || extension(path) == "cmake"
}

/// The length of `[[...]]` or `[=[...]=]` at the start of the text.
fn bracket_length(text: &str) -> Option<usize> {
    let opener = pattern!(r"^\[=*\[").find(text)?.as_str();
    let closer = opener.replace('[', "]");
    Some(text.find(&closer).map_or(text.len(), |at| at + closer.len()))
}

/// The length of the comment, argument or single character at the start of the text.
fn token_length(text: &str) -> usize {
    if let Some(comment) = text.strip_prefix('#') {
        return 1 + bracket_length(comment).or_else(|| comment.find('\n')).unwrap_or(comment.len());
    }
    let word = pattern!(r##"(?s)^(?:(?:"(?:\\.|[^"\\])*"|\\.|[^\s()#"\\])+|.)"##);
    bracket_length(text).or_else(|| Some(word.find(text)?.end())).unwrap_or(text.len())
}

pub(super) fn commands(text: &str) -> Vec<Command<'_>> {
    let (mut found, mut arguments) = (Vec::new(), Vec::new());
    let (mut name, mut offset, mut depth, mut at) = ("", 0, 0_usize, 0);
    while at < text.len() {
        let token = &text[at..at + token_length(&text[at..])];
        match (token, depth) {
            _ if token.starts_with('#') || token.trim().is_empty() => {}
            ("(", 0) => depth = 1,
            (_, 0) => (name, offset) = (token, at),
            (")", 1) => {
                let (name, arguments) =
                    (name.trim_start_matches('\u{feff}').to_ascii_lowercase(), std::mem::take(&mut arguments));
                found.push(Command { name, arguments, text: &text[offset..=at], offset });
                depth = 0;
            }
            _ => {
                depth = depth + usize::from(token == "(") - usize::from(token == ")");
                arguments.push(token);
            }
        }
        at += token.len();
    }
    found
}

pub(super) fn statements(text: &str) -> Vec<Statement<'_>> {
    fn block<'a>(commands: &mut impl Iterator<Item = Command<'a>>, opener: &str, depth: usize) -> Vec<Statement<'a>> {
        let mut found = Vec::new();
        while let Some(command) = commands.next().filter(|next| next.name.strip_prefix("end") != Some(opener)) {
            let opens = BLOCKS.contains(&command.name.as_str()) && depth < MAX_DEPTH;
            found.push(Statement { body: opens.then(|| block(commands, &command.name, depth + 1)), command });
        }
        found
    }
    block(&mut commands(text).into_iter(), "file", 0)
}

/// The statements as a script, with each command spelled by `spell`.
pub(super) fn written(statements: &[Statement<'_>], spell: fn(&Command<'_>) -> String) -> String {
    let one = |Statement { command, body }: &Statement<'_>| match body {
        Some(body) => format!("{}\n{}end{}()\n", spell(command), written(body, spell), command.name),
        None => spell(command) + "\n",
    };
    statements.iter().map(one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_quotes_and_brackets_hide_what_is_in_them() {
        let text =
            "#[=[ a(1)\n]] b(2) ]=] IF ((x) AND y) # c(3)\n set(s \"é \\\" ) #\" [[)]] -DA=\"b c\" # )\n z)\nENDIF(x)";
        let expected = "if(( x ) AND y)\nset(s \"é \\\" ) #\" [[)]] -DA=\"b c\" z)\nendif()\n";
        assert_eq!(written(&statements(text), |command| command.normalized()), expected);
    }

    #[test]
    fn broken_and_deep_scripts_are_read_as_far_as_they_go() {
        assert_eq!(commands(") a(1) b(\"2 \\").len(), 1);
        assert_eq!(statements(&"if(a)\n".repeat(5000)).len(), 1);
    }
}
