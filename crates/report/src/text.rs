//! Small helpers for text that people read.

use std::borrow::Cow;
use std::fmt::Write;

/// Strips a byte order mark, and converts the UTF-16 that Windows shells write. Other bytes are unchanged.
pub fn in_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    let is_wide = |place: usize| {
        let is_ascii = |pair: &[u8]| pair[1 - place] == 0 && matches!(pair[place], b'\t'..=b'~');
        bytes.get(..16).is_some_and(|start| start.chunks_exact(2).all(is_ascii))
    };
    let (rest, unit): (_, fn([u8; 2]) -> u16) = match bytes {
        [0xef, 0xbb, 0xbf, rest @ ..] => return rest.into(),
        [0xff, 0xfe, rest @ ..] => (rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => (rest, u16::from_be_bytes),
        _ if is_wide(0) => (bytes, u16::from_le_bytes),
        _ if is_wide(1) => (bytes, u16::from_be_bytes),
        _ => return bytes.into(),
    };
    let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units).into_bytes().into()
}

/// The text of a file, in whatever usual encoding it was saved.
pub fn decoded(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&in_utf8(bytes)).into_owned()
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|candidate| (strsim::jaro_winkler(word, candidate), candidate));
    scored.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, candidate)| candidate)
}

/// Turns serde's complaint about an unknown field into a suggestion, and leaves other messages alone.
pub fn suggest_key(message: &str) -> String {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first().filter(|_| message.starts_with("unknown field")) {
        Some((key, known)) => match nearest(key, known.iter().copied()) {
            Some(near) => format!("unknown key `{key}`; did you mean `{near}`? The keys here are {}", known.join(", ")),
            None => format!("unknown key `{key}`"),
        },
        None => message.to_owned(),
    }
}

/// Escapes control characters and those that reorder text. Newlines and tabs stay.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (c.is_control() && !matches!(c, '\n' | '\t')) || reorders {
            let _ = write!(out, "{}", c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// At most `lines` lines of at most 300 characters each.
pub fn clip(text: &str, lines: usize) -> String {
    let shorten = |line: &str| match line.char_indices().nth(300) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    };
    let mut kept: Vec<String> = text.trim_end().lines().take(lines).map(shorten).collect();
    if text.trim_end().lines().nth(lines).is_some() {
        kept.push("…".into());
    }
    kept.join("\n")
}

/// Like [`clip`], but keeps the last line, where a traceback has its cause.
pub fn excerpt(text: &str, lines: usize) -> String {
    match text.trim_end().lines().skip(lines).last() {
        Some(last) => format!("{}\n{}", clip(text, lines.saturating_sub(1)), clip(last, 1)),
        None => clip(text, lines),
    }
}

pub fn one_line(text: &str) -> String {
    clip(&printable(text).replace('\n', " "), 1)
}

/// Replaces the only occurrence of `old` with `new`. Fails if there is none, or more than one.
pub fn replaced(text: &str, old: &str, new: &str) -> Result<String, String> {
    // Callers write `\n` even for a file with Windows line endings.
    let as_in_file =
        |own: &str| if text.contains("\r\n") && !own.contains('\r') { own.replace('\n', "\r\n") } else { own.into() };
    let (old, new) = (as_in_file(old), as_in_file(new));
    match text.matches(&old).count() {
        1 => Ok(text.replacen(&old, &new, 1)),
        0 => Err("it does not have the text of `replace`; read it again".into()),
        many => Err(format!("it has the text of `replace` {many} times; give more of it")),
    }
}

/// The last `lines` lines that are neither blank nor frames of a stack trace.
pub fn tail(text: &str, lines: usize) -> String {
    let mut last: Vec<&str> =
        text.lines().rev().filter(|line| !line.trim().is_empty() && !line.starts_with("    at ")).take(lines).collect();
    last.reverse();
    clip(&last.join("\n"), lines)
}

/// "1 test", "2 tests".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few names, and how many more there are.
pub fn some_of<T: AsRef<str>>(names: &[T]) -> String {
    let shown: Vec<&str> = names.iter().take(3).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Whether the text holds the word, and not just as a part of a longer name.
pub fn has_word(text: &str, word: &str) -> bool {
    let is_edge = |next: Option<char>| next.is_none_or(|c| !c.is_alphanumeric() && c != '_');
    let stands_alone =
        |at: usize| is_edge(text[..at].chars().next_back()) && is_edge(text[at + word.len()..].chars().next());
    !word.is_empty() && text.match_indices(word).any(|(at, _)| stands_alone(at))
}

/// The line, counted from 1, that holds a byte offset.
pub fn line_at(text: &str, offset: usize) -> u32 {
    let ends = text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    u32::try_from(ends + 1).unwrap_or(u32::MAX)
}

/// Undoes git's quoting of a path.
pub fn unquoted(written: &str) -> String {
    let Some(inner) = written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else { return written.into() };
    let (mut bytes, mut rest) = (Vec::new(), inner.bytes());
    while let Some(byte) = rest.next() {
        bytes.push(match if byte == b'\\' { rest.next() } else { None } {
            Some(first @ b'0'..=b'3') => rest.by_ref().take(2).fold(first & 7, |sum, digit| sum << 3 | digit & 7),
            Some(letter) => {
                b"abtnvfr".iter().zip(7..).find(|(known, _)| **known == letter).map_or(letter, |(_, code)| code)
            }
            None => byte,
        });
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_excerpt_keeps_the_last_line() {
        assert_eq!(["a\nb\nc\n", "a\nb\nc\nd\ne\n"].map(|text| super::excerpt(text, 3)), ["a\nb\nc", "a\nb\n…\ne"]);
    }

    #[test]
    fn escape_sequences_become_text() {
        assert_eq!(super::printable("a\x1b[2J\rb\r\n\u{202e}é"), "a\\u{1b}[2J\\rb\n\\u{202e}é");
    }
}
