//! Reads literals as Python, JavaScript, Rust and Go write them, and as Rust's `Debug` prints values.

use crate::value::{Call, Value};

const MAX_DEPTH: usize = 24;

/// `None` unless all of the text is one literal.
pub fn parse(text: &str) -> Option<Value> {
    Reader::new(text, false).whole()
}

/// Also reads `Name { field: 1 }` and `Name(1)`, as objects.
pub fn parse_debug(text: &str) -> Option<Value> {
    Reader::new(text, true).whole()
}

/// The calls of a function in a text, such as a doc comment, whose arguments are all literals.
pub fn calls_of(name: &str, text: &str) -> Vec<Call> {
    let starts = text.match_indices(name).filter(|(at, _)| !text[..*at].ends_with(is_word));
    let read = |(at, _): (usize, &str)| Reader::new(text[at + name.len()..].strip_prefix('(')?, false).arguments();
    starts.filter_map(read).collect()
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

struct Reader<'a> {
    rest: &'a str,
    reads_objects: bool,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn new(rest: &'a str, reads_objects: bool) -> Self {
        Self { rest, reads_objects, depth: 0 }
    }

    fn whole(mut self) -> Option<Value> {
        self.value().filter(|_| self.rest.trim().is_empty())
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.trim_start().strip_prefix(text).inspect(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, is_wanted: impl FnMut(char) -> bool) -> &'a str {
        let all = self.rest.trim_start();
        self.rest = all.trim_start_matches(is_wanted);
        &all[..all.len() - self.rest.len()]
    }

    /// A word that `sign` follows.
    fn label(&mut self, sign: &str) -> Option<String> {
        let before = self.rest;
        let word = self.take_while(is_word);
        let is_label = !word.is_empty() && !word.starts_with(|first: char| first.is_ascii_digit()) && self.eat(sign);
        self.rest = if is_label { self.rest } else { before };
        is_label.then(|| word.into())
    }

    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") {
                return self.eat(close).then_some(items);
            }
        }
        Some(items)
    }

    fn arguments(&mut self) -> Option<Call> {
        let mut call = Call::default();
        for (keyword, value) in self.list(")", |reader| Some((reader.label("="), reader.value()?)))? {
            match keyword {
                Some(keyword) => call.keywords.push((keyword, value)),
                None => call.args.push(value),
            }
        }
        Some(call)
    }

    fn value(&mut self) -> Option<Value> {
        self.depth += 1;
        let value = (self.depth < MAX_DEPTH).then(|| self.inner_value())?;
        self.depth -= 1;
        [".to_string()", ".to_owned()", ".into()"].iter().for_each(|conversion| _ = self.eat(conversion));
        value
    }

    fn inner_value(&mut self) -> Option<Value> {
        _ = self.eat("&mut ") || self.eat("&");
        if self.eat("vec![") || self.eat("[") {
            let items = self.list("]", Self::value)?;
            // Go writes `[]int{1}`.
            let is_go = items.is_empty() && self.rest.starts_with(is_word) && self.label("{").is_some();
            return Some(Value::List(if is_go { self.list("}", Self::value)? } else { items }));
        } else if self.eat("(") {
            return self.list(")", Self::value).map(Value::Tuple);
        } else if self.eat("{") {
            return self.braces();
        } else if self.rest.trim_start().starts_with(|first: char| first.is_ascii_digit() || "-.".contains(first)) {
            return self.number();
        }
        match self.take_while(is_word) {
            prefix if prefix.len() <= 2 && self.rest.starts_with(['"', '\'', '`', '#']) => self.string(prefix),
            "true" | "True" => Some(Value::Bool(true)),
            "false" | "False" => Some(Value::Bool(false)),
            "None" | "null" | "nil" => Some(Value::Null),
            "undefined" => Some(Value::Undefined),
            "Some" if !self.reads_objects && self.eat("(") => self.list(")", Self::value)?.pop(),
            name if self.reads_objects && !name.is_empty() => self.object(name),
            _ => None,
        }
    }

    fn object(&mut self, name: &str) -> Option<Value> {
        let fields = if self.eat("(") {
            (0..).map(|place: usize| place.to_string()).zip(self.list(")", Self::value)?).collect()
        } else if self.eat("{") {
            self.list("}", |reader| Some((reader.label(":")?, reader.value()?)))?
        } else {
            Vec::new()
        };
        Some(Value::Object(name.into(), fields))
    }

    fn braces(&mut self) -> Option<Value> {
        let entries = self.list("}", |reader| match reader.label(":") {
            Some(key) => Some((Value::Text(key), Some(reader.value()?))),
            None => Some((reader.value()?, if reader.eat(":") { Some(reader.value()?) } else { None })),
        })?;
        Some(match entries.first() {
            Some((_, None)) => Value::Set(entries.into_iter().map(|(key, _)| key).collect()),
            _ => Value::Map(entries.into_iter().map(|(key, value)| Some((key, value?))).collect::<Option<_>>()?),
        })
    }

    fn number(&mut self) -> Option<Value> {
        let mut last = 'e';
        let text = self.take_while(|letter| {
            let follows_exponent = "eE".contains(std::mem::replace(&mut last, letter));
            is_word(letter) || letter == '.' || (follows_exponent && "+-".contains(letter))
        });
        let text = text.replace('_', "").to_lowercase();
        let (sign, digits) = text.strip_prefix('-').map_or((1, &*text), |digits| (-1, digits));
        let digits = digits.split(['u', 'i']).next()?;
        let radix = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10)].into_iter();
        let int =
            radix.filter_map(|(prefix, radix)| i64::from_str_radix(digits.strip_prefix(prefix)?, radix).ok()).next();
        let float =
            || text.split('f').next()?.parse().ok().map(Value::float).filter(|_| text.contains(['.', 'e', 'f']));
        let too_large = || digits.parse::<u128>().ok().map(|_| Value::Code(text.clone()));
        int.map(|int| Value::Int(sign * int)).or_else(float).or_else(too_large)
    }

    fn string(&mut self, prefix: &str) -> Option<Value> {
        let (prefix, hashes) = (prefix.to_lowercase(), self.take_while(|letter| letter == '#'));
        let quote = ["\"\"\"", "\'\'\'", "\"", "'", "`"].into_iter().find(|quote| self.eat(quote))?;
        let (end, is_raw, mut text) = (format!("{quote}{hashes}"), prefix.contains('r') || quote == "`", String::new());
        while !self.rest.starts_with(&end) {
            match self.next_char()? {
                '\\' if !is_raw => self.escape(&mut text)?,
                '\\' if hashes.is_empty() && quote != "`" => text.extend(['\\', self.next_char()?]),
                '\r' => {}
                letter => text.push(letter),
            }
        }
        self.rest = &self.rest[end.len()..];
        let bytes = || Value::Bytes(text.chars().map(|letter| letter as u8).collect());
        (!prefix.contains('f')).then(|| if prefix.contains('b') { bytes() } else { Value::text(&text) })
    }

    fn next_char(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|letter| self.rest = &self.rest[letter.len_utf8()..])
    }

    fn escape(&mut self, text: &mut String) -> Option<()> {
        let digits = match self.next_char()? {
            'u' if self.rest.starts_with('{') => self.rest.find('}')? + 1,
            'x' => 2,
            'u' => 4,
            'U' => 8,
            letter => {
                let named = "ntr0fv".find(letter).and_then(|place| "\n\t\r\0\x0c\x0b".chars().nth(place));
                text.extend((named.is_none() && !"\\'\"/\n".contains(letter)).then_some('\\'));
                text.push(named.unwrap_or(letter));
                return Some(());
            }
        };
        let (code, rest) = self.rest.split_at_checked(digits)?;
        text.push(char::from_u32(u32::from_str_radix(code.trim_matches(['{', '}']), 16).ok()?)?);
        self.rest = rest;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_languages_spelling_gives_the_same_value() {
        let list = Value::List(vec![Value::Int(-1000), Value::Int(255)]);
        for text in ["[-1_000, 0xFF]", "&[-1000i64, 255,]", "vec![-1000, 0b11111111]", "[]int{-1000, 255}"] {
            assert_eq!(parse(text), Some(list.clone()), "{text}");
        }
        for text in [r"'é\\d'", r#""\u00e9\d""#, r#""\u{e9}\\d".into()"#, r##"r#"é\d"#"##, r"`é\d`"] {
            assert_eq!(parse(text), Some(Value::text(r"é\d")), "{text}");
        }
        assert_eq!(parse("{a: 1e3, 'b': None}"), parse(r#"{"a": 1000.0, b: null}"#));
        assert!(["a", "1 + 1", "f'{a}'", "[1", "'a", &"[".repeat(9999)].iter().all(|text| parse(text).is_none()));
    }

    #[test]
    fn only_calls_with_literal_arguments_are_examples() {
        let calls = calls_of("pad", ">>> pad('a', width=3)\n>>> unpad('b')\n>>> pad(text)");
        assert_eq!(calls.len(), 1);
        assert_eq!(calls[0].values().collect::<Vec<_>>(), [&Value::text("a"), &Value::Int(3)]);
    }
}
