//! Compares two versions of a file that has no grammar here.

use crate::path::extension;
use crate::{data, pattern};

/// The lines that are neither blank nor comments. A comment counts only if it begins its line, since a string may hold
/// the same signs.
fn significant_lines(path: &str, text: &str) -> Vec<String> {
    let (comments, keeps_indent) = match &*extension(path).to_lowercase() {
        "c" | "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "java" | "kt" | "scala" | "cs" | "swift" | "dart" | "php"
        | "proto" | "css" | "scss" | "less" => (pattern!(r"(?ms)^\s*(//[^\n]*|/\*.*?\*/)"), false),
        "sql" => (pattern!(r"(?ms)^\s*(--[^\n]*|/\*[^!+].*?\*/)"), false),
        "html" | "htm" | "xml" | "vue" | "svelte" | "jinja" | "j2" => {
            (pattern!(r"(?ms)^\s*(<!--.*?-->|\{#.*?#\})"), false)
        }
        "sh" | "bash" | "zsh" | "rb" | "pl" | "r" | "tf" | "ini" | "cfg" | "conf" | "properties" | "graphql" => {
            (pattern!(r"(?m)^\s*#([^!\n][^\n]*)?$"), false)
        }
        "yaml" | "yml" | "toml" | "" => (pattern!(r"(?m)^\s*#([^!\n][^\n]*)?$"), true),
        _ => return text.lines().map(Into::into).collect(),
    };
    let uncommented = comments.replace_all(text, "");
    let lines = uncommented.lines().map(|line| if keeps_indent { line.trim_end() } else { line.trim() });
    lines.filter(|line| !line.is_empty()).map(Into::into).collect()
}

/// Whether an edit goes beyond comments, layout and line ends.
pub fn differs_beyond_comments(path: &str, old: &str, new: &str) -> bool {
    let value = |text| ["json", "toml"].contains(&extension(path)).then(|| data::value(path, text)).flatten();
    match value(old).zip(value(new)) {
        Some((old, new)) => old != new,
        None => significant_lines(path, old) != significant_lines(path, new),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_layout_are_no_difference() {
        for (path, old, new, differs) in [
            ("a.sql", "select 1;\n", "-- One.\r\n  select 1;\r\n", false),
            ("a.sql", "select '\n';\n", "select 2;\n", true),
            ("a.c", "int a;\n", "/* An\n * a. */\nint a;\n", false),
            ("a.c", "int a;\n", "/* */ int b;\n", true),
            ("a.sh", "#!/bin/sh\nls\n", "#!/bin/bash\nls\n", true),
            ("a.json", r#"{"a": 1}"#, "{\n  \"a\": 1\n}\n", false),
            ("a.yml", "a:\n  b: 1\n", "# A.\na:\nb: 1\n", true),
        ] {
            assert_eq!(differs_beyond_comments(path, old, new), differs, "{new}");
        }
    }
}
