//! The errors in the output of linters and formatters. Most print them in one of a few shapes.

use proofbox_judge::Diagnostic;
use proofbox_syntax::pattern;

/// `locate` gives the path in the repository for a printed one, if there is such a file. Warnings are left out.
pub(crate) fn errors(output: &str, locate: &dyn Fn(&str) -> Option<String>) -> Vec<Diagnostic> {
    // ruff and rustc print the place below the message.
    let below_message = pattern!(r"^\s*--> (?<path>.+?):(?<line>\d+):\d+$");
    let annotation =
        pattern!(r"^::error .*?file=(?<path>[^,]+),line=(?<line>\d+).*?::(?:\S+:\d+:\d+: )?(?<message>.*)");
    let on_one_line = pattern!(
        r"^\s*(?:vet: |\S+ \w+: )?(?<path>[^\s:(]+)[:(](?<line>\d+)(?:[:,]\d+)*\)?(?::? |:)(?:- )?(?<message>.*)"
    );
    // eslint and stylelint print a file's name, and then its errors.
    let below_name = pattern!(r"^\s+(?:[✖⚠]\s+)?(?<line>\d+):\d+\s+(?:error\s+|✖\s+)?(?<message>.*)");
    let is_warning = pattern!(r"^(warning|note|help|info)\b|^⚠");
    let (mut errors, mut previous, mut file) = (Vec::<Diagnostic>::new(), "", None::<String>);
    let mut lines = output.lines().map(str::trim_end).filter(|line| !line.is_empty()).peekable();
    while let Some(line) = lines.next() {
        let before = std::mem::replace(&mut previous, line);
        let shapes = [below_message, annotation, on_one_line, below_name];
        let placed = shapes.iter().filter_map(|shape| shape.captures(line)).find_map(|found| {
            let path = found.name("path").map_or_else(|| file.clone(), |path| locate(path.as_str()))?;
            Some((path, found["line"].parse().ok(), found.name("message").map_or(before, |message| message.as_str())))
        });
        let (path, line, message) = match placed {
            Some((_, _, message)) if is_warning.is_match(message) || line.trim_start().starts_with('⚠') => continue,
            Some((path, line, message)) => {
                let words = message
                    .trim_start_matches("error: ")
                    .split_whitespace()
                    .filter(|word| *word != "[*]" && !word.starts_with('━'));
                (path, line, words.collect::<Vec<_>>().join(" "))
            }
            None if lines.peek().is_some_and(|next| below_name.is_match(next)) && !line.starts_with("   ") => {
                file = locate(line.trim().split(':').next().unwrap_or(line));
                continue;
            }
            None => match of_whole_file(line, locate) {
                Some((path, message))
                    if errors.iter().all(|known| known.path.as_ref() != Some(&path) || known.message != message) =>
                {
                    (path, None, message.to_owned())
                }
                _ => continue,
            },
        };
        errors.push(Diagnostic { path: Some(path), line, code: None, message, detail: None });
    }
    errors
}

/// What formatters say about a file, whatever the number of places in it.
fn of_whole_file(line: &str, locate: &dyn Fn(&str) -> Option<String>) -> Option<(String, &'static str)> {
    let unformatted = pattern!(
        r"(?i)^(?:would reformat:? |\[warn\] |diff in |fixing |--- )?(\S+?)(?::\d+:| at line \d+:| format ━+|\t.*)?$"
    );
    let unsorted = pattern!(r"^(?:ERROR: )?(\S+) (?:Imports are incorrectly|organizeImports ━)");
    let unparsed = pattern!(r"^(?:error: cannot format |\[error\] )([^\s:]+)");
    let shapes = [
        (unformatted, "it is not formatted"),
        (unsorted, "its imports are not sorted"),
        (unparsed, "it cannot be parsed"),
    ];
    shapes.into_iter().find_map(|(shape, message)| Some((locate(&shape.captures(line)?[1])?, message)))
}

#[cfg(test)]
mod tests {
    fn read(output: &str) -> Vec<String> {
        let locate = |path: &str| {
            Some(path.trim_start_matches("/w/").trim_start_matches("./").to_owned())
                .filter(|path| path.starts_with("a."))
        };
        let show = |one: super::Diagnostic| format!("{}:{} {}", one.path.unwrap(), one.line.unwrap_or(0), one.message);
        super::errors(output, &locate).into_iter().map(show).collect()
    }

    #[test]
    fn each_shape_gives_its_errors_and_no_warnings() {
        for (output, errors) in [
            (
                "F401 [*] `json` unused\n --> a.py:1:8\n  |\n1 | import json\nhelp: Remove\n",
                &["a.py:1 F401 `json` unused"][..],
            ),
            (
                "error: needless `return`\n --> a.rs:2:5\nnote: defined here\n --> a.rs:1:1\nwarning: x\n --> a.rs:3:1",
                &["a.rs:2 needless `return`"],
            ),
            ("./a.py:3:1: F821 undefined name 'x'\nother.py:1:1: E1 not ours", &["a.py:3 F821 undefined name 'x'"]),
            ("::error title=Ruff (F401),file=/w/a.py,line=1,col=8::a.py:1:8: F401 unused", &["a.py:1 F401 unused"]),
            (
                "> eslint a.js\n\n/w/a.js\n  1:7  error    'x' is unused  no-unused-vars\n  2:1  warning  No  no-console",
                &["a.js:1 'x' is unused no-unused-vars"],
            ),
            ("/w/a.js\n  2:1  warning  No  no-console", &[]),
            (
                "a.ts(3,10): error TS2305: No member.\na.js:1:7 lint/style/useConst ━━━━",
                &["a.ts:3 error TS2305: No member.", "a.js:1 lint/style/useConst"],
            ),
            ("Checking formatting...\n[warn] a.js\n[warn] Code style issues found.", &["a.js:0 it is not formatted"]),
            (
                "Diff in /w/a.rs:1:\n-x\nDiff in /w/a.rs:9:\nWould reformat: a.py\na.go",
                &["a.rs:0 it is not formatted", "a.py:0 it is not formatted", "a.go:0 it is not formatted"],
            ),
        ] {
            assert_eq!(read(output), errors, "{output}");
        }
    }
}
