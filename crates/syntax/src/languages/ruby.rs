//! Ruby. There is no grammar for it, so tests are known by their files' names and assertions by their lines.

use crate::language::Language;
use crate::parsed::Parsed;
use crate::path::{extension, split};
use crate::pattern;

pub struct Ruby;

impl Language for Ruby {
    fn name(&self) -> &'static str {
        "ruby"
    }

    fn parse(&self, _path: &str, _text: &str) -> Option<Parsed> {
        None
    }

    fn owns(&self, path: &str) -> bool {
        extension(path) == "rb"
    }

    fn is_interpreted(&self, path: &str) -> bool {
        self.owns(path)
    }

    fn is_harness(&self, path: &str) -> bool {
        let name = split(path).1;
        name == ".rspec" || name.ends_with("_spec.rb") || name.ends_with("_test.rb")
    }

    /// Those of RSpec and Minitest, with the following lines while a bracket is open or a call goes on.
    fn assertion_texts(&self, source: &str) -> Vec<(u32, String)> {
        let assertion =
            pattern!(r"\b((assert|refute)(_\w+)?[ (]|expect\s*[({]|expect do|is_expected\b)|_\(.*\.(must|wont)_");
        let token = pattern!(r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|#.*|\w+|\S"#);
        let code = |line: &'_ str| -> Vec<String> {
            token.find_iter(line).map(|one| one.as_str().to_owned()).filter(|one| !one.starts_with('#')).collect()
        };
        let (mut found, mut lines) = (Vec::new(), (1..).zip(source.lines()).peekable());
        while let Some((number, line)) = lines.next() {
            let Some(start) = assertion.find(line).filter(|_| !line.trim_start().starts_with('#')) else { continue };
            let mut tokens = code(&line[start.start()..]);
            let count =
                |tokens: &[String], marks: &str| tokens.iter().filter(|one| marks.contains(one.as_str())).count();
            while let Some((_, next)) = lines.next_if(|(_, next)| {
                count(&tokens, "([{") > count(&tokens, ")]}")
                    || tokens.last().is_some_and(|last| ",.\\".contains(last.as_str()))
                    || next.trim_start().starts_with('.')
            }) {
                tokens.extend(code(next));
            }
            // The end of a block around the assertion is no part of it.
            while count(&tokens, ")]}") > count(&tokens, "([{") && tokens.pop_if(|last| last == "}").is_some() {}
            let is_word =
                |token: &String| token.starts_with(|first: char| first.is_alphanumeric() || "_'\"".contains(first));
            let words = tokens.chunk_by(|one, next| is_word(one) && is_word(next));
            found.push((number, words.map(|words| words.join(" ")).collect()));
        }
        found
    }
}
