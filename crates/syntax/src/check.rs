//! Parses changed files in process. Only an exact parser may fail a change, and only for a file that is meant to parse.

use proofbox_judge::SyntaxError;

use crate::harness;
use crate::languages::LANGUAGES;
use crate::parsed::{Parsed, is_parsable};
use crate::path::in_folder_named;

/// Files in these folders are often broken on purpose, or are not yet filled in.
const NOT_SOURCE: [&str; 22] = [
    "fixture",
    "fixtures",
    "__fixtures__",
    "testdata",
    "test_data",
    "test-data",
    "data",
    "resources",
    "template",
    "templates",
    "snapshots",
    "__snapshots__",
    "ui",
    "compile-fail",
    "compile_fail",
    "invalid",
    "broken",
    "corpus",
    "cases",
    "samples",
    "snippets",
    "vendor",
];

/// `old` is the base's version of the file, under this name or another.
pub fn check(path: &str, old: Option<&[u8]>, new: &[u8]) -> Option<SyntaxError> {
    let Parsed::Wrong { line, message, exact } = parse(path, new)? else { return None };
    if old.is_some_and(|old| !matches!(parse(path, old), Some(Parsed::Valid))) {
        return None;
    }
    let in_tests = harness::in_test_folder(path);
    let is_test = LANGUAGES.iter().any(|language| language.is_harness(path));
    // `src/ui` and `app/data` hold source; `tests/ui` and `tests/data` do not.
    let odd_folder = in_folder_named(path, &NOT_SOURCE) && (in_tests || old.is_none());
    let meant_to_parse = !odd_folder && !path.contains("{{") && (old.is_some() || !in_tests || is_test);
    // A fixture may be broken on purpose.
    (meant_to_parse || !in_tests).then(|| SyntaxError {
        path: path.to_owned(),
        line,
        message,
        certain: exact && meant_to_parse,
    })
}

fn parse(path: &str, bytes: &[u8]) -> Option<Parsed> {
    if !is_parsable(bytes) || bytes.starts_with(b"version https://git-lfs") {
        return None;
    }
    let text = String::from_utf8_lossy(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes));
    let parsed = LANGUAGES.iter().find_map(|language| language.parse(path, &text))?;
    // The file may declare another encoding.
    Some(if matches!(text, std::borrow::Cow::Owned(_)) { parsed.doubtful() } else { parsed })
}

#[cfg(test)]
mod tests {
    use super::check;

    fn certainty(path: &str, old: Option<&str>, new: &str) -> Option<bool> {
        check(path, old.map(str::as_bytes), new.as_bytes()).map(|error| error.certain)
    }

    #[test]
    fn exact_parsers_accept_their_language_and_name_the_line() {
        for (path, good, bad) in [
            ("a.py", "type X[T] = list[T]\nmatch x:\n    case 1: pass\n", "x = 1\ndef f(:\n"),
            ("a.rs", "fn f() { let Some(x) = y else { return }; }", "fn f() {}\nfn g( {}"),
            ("a.js", "const a = <b/>;\nif (a) return;", "let a;\nlet = = 1"),
            ("a.ts", "const a = <T,>(x: T) => x satisfies T;", "let a;\nlet b: = 1"),
            ("a.json", "[1]", "[\n1,]"),
            ("tsconfig.json", "{ // why\n\"a\": [\"//\",], }", "{\n\"a\" 1}"),
            ("a.toml", "a = 1", "a = 1\nb = "),
            ("a.yml", "a: !Ref b\n---\nc: ${{ d }}", "a: 1\nb: c: d"),
        ] {
            assert_eq!(certainty(path, None, good), None, "{path}");
            let error = check(path, Some(good.as_bytes()), bad.as_bytes()).unwrap();
            assert_eq!((error.certain, error.line), (true, Some(2)), "{path}");
        }
    }

    #[test]
    fn what_was_never_meant_to_parse_does_not_fail() {
        assert_eq!(certainty("old.py", Some("print 'a'"), "print 'b'"), None);
        assert_eq!(certainty("tests/fixtures/bad.py", None, "def"), None);
        assert_eq!(certainty("tests/bad.json", None, "{"), None);
        assert_eq!(certainty("tests/test_new.py", None, "def"), Some(true));
        assert_eq!(certainty("templates/app.py", None, "{% if x %}"), Some(false));
        assert_eq!(certainty("chart/a.yaml", None, "{{- if x }}\na: b: c"), Some(false));
        assert_eq!(certainty("a.go", None, "package a\nfunc {"), Some(false));
        assert_eq!(certainty("deep.py", None, &"(".repeat(100_000)), None);
    }
}
