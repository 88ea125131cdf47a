//! The little that proofbox needs to understand of shell commands.

use proofbox_syntax::pattern;
pub(crate) use shell_words::quote;

/// The commands of `a && b && c`. Anything with other control flow stays in one piece.
pub(crate) fn and_parts(script: &str) -> Vec<&str> {
    let bytes = script.as_bytes();
    let (mut parts, mut start, mut at, mut quote, mut depth) = (Vec::new(), 0, 0, None, 0_u32);
    while let Some(&byte) = bytes.get(at) {
        match (quote, byte) {
            (None | Some(b'"'), b'\\') => at += 1,
            (Some(open), _) if open == byte => quote = None,
            (Some(_), _) => {}
            (None, b'\'' | b'"' | b'`') => quote = Some(byte),
            (None, b'(' | b'{') => depth += 1,
            (None, b')' | b'}') => depth = depth.saturating_sub(1),
            (None, _) if depth > 0 => {}
            (None, b'&') if bytes.get(at + 1) == Some(&b'&') => {
                parts.push(script[start..at].trim());
                at += 1;
                start = at + 1;
            }
            (None, b'&') if at > 0 && bytes[at - 1] == b'>' => {}
            (None, b'|') if bytes.get(at + 1) != Some(&b'|') => {}
            (None, b'&' | b'|' | b';' | b'\n' | b'#') => return vec![script.trim()],
            _ => {}
        }
        at += 1;
    }
    parts.push(script[start..].trim());
    parts
}

/// The words of a command that is nothing but words.
pub(crate) fn plain_words(command: &str) -> Option<Vec<String>> {
    shell_words::split(command).ok().filter(|_| !command.contains(['&', '|', ';', '<', '>', '$', '`', '(', '\n']))
}

/// Whether a command cannot be a test, because it can hardly fail.
pub(crate) fn is_trivial(command: &str) -> bool {
    command.split(['&', ';', '\n']).all(|part| {
        matches!(part.split_whitespace().next(), None | Some("true" | ":" | "echo" | "printf" | "exit" | "sleep"))
    })
}

/// The commands that `changed` no longer runs, or whose failure it would ignore.
pub(crate) fn dropped(commands: &[String], changed: &[String]) -> Vec<String> {
    let program = |part: &str| {
        part.split_whitespace()
            .find(|word| !word.contains('=') && !["npx", "cross-env", "!"].contains(word))
            .map(str::to_owned)
    };
    let excuses = |part: &str| pattern!(r"\|\|\s*(true|:|exit 0|echo)|;\s*(true|exit 0)").is_match(part);
    let kept = |old: &String| {
        changed
            .iter()
            .any(|new| program(old).is_none_or(|program| new.contains(&program)) && (excuses(old) || !excuses(new)))
    };
    commands.iter().filter(|old| !is_trivial(old) && !kept(old)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_chains_are_split() {
        assert_eq!(and_parts("a 'x && y' && (b && c) && d 2>&1 | e"), ["a 'x && y'", "(b && c)", "d 2>&1 | e"]);
        assert_eq!(and_parts("a && b || c"), ["a && b || c"]);
        assert_eq!(and_parts("a & b && c"), ["a & b && c"]);
    }
}
