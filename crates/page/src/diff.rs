//! Reads a diff that proofbox's own git wrote.

use proofbox_report::text::unquoted;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct File<'a> {
    pub old_path: String,
    pub path: String,
    pub old_mode: Option<&'a str>,
    pub mode: Option<&'a str>,
    pub is_new: bool,
    pub is_deleted: bool,
    pub is_binary: bool,
    pub hunks: Vec<Hunk<'a>>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Hunk<'a> {
    pub heading: &'a str,
    /// The place of its `@@` line among the diff's lines.
    pub header_line: usize,
    pub lines: Vec<Line<'a>>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Line<'a> {
    pub old: Option<u32>,
    pub new: Option<u32>,
    pub text: &'a str,
    pub lacks_line_end: bool,
}

pub(crate) fn parse(diff: &str) -> Vec<File<'_>> {
    let (mut files, mut old, mut new) = (Vec::<File<'_>>::new(), 0, 0);
    for (header_line, line) in diff.split_terminator('\n').enumerate() {
        if let Some(both) = line.strip_prefix("diff --git ") {
            // The two names are alike unless the file was renamed, and then later lines give them.
            let path = unquoted(both.get(..both.len() / 2).unwrap_or_default()).replacen("a/", "", 1);
            files.push(File { old_path: path.clone(), path, ..File::default() });
            continue;
        }
        let Some(file) = files.last_mut().filter(|file| !file.is_binary) else { continue };
        if let Some((ranges, heading)) = line.strip_prefix("@@ -").and_then(|rest| rest.split_once(" @@")) {
            let mut starts = ranges.split(" +").map(|range| range.split(',').next()?.parse::<u32>().ok());
            (old, new) = (starts.next().flatten().unwrap_or(0), starts.next().flatten().unwrap_or(0));
            file.hunks.push(Hunk { heading: heading.trim(), header_line, lines: Vec::new() });
        } else if let Some(hunk) = file.hunks.last_mut() {
            match line.split_at_checked(1) {
                Some(("\\", _)) => hunk.lines.last_mut().into_iter().for_each(|last| last.lacks_line_end = true),
                Some((sign, text)) => {
                    let (was, is) = ((sign != "+").then_some(old), (sign != "-").then_some(new));
                    (old, new) = (old + u32::from(was.is_some()), new + u32::from(is.is_some()));
                    hunk.lines.push(Line { old: was, new: is, text, lacks_line_end: false });
                }
                None => {}
            }
        } else if let Some(from) = line.strip_prefix("rename from ") {
            file.old_path = unquoted(from);
        } else if let Some(to) = line.strip_prefix("rename to ") {
            file.path = unquoted(to);
        } else {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["new", "file", "mode", mode] => (file.is_new, file.mode) = (true, Some(mode)),
                ["deleted", "file", "mode", mode] => (file.is_deleted, file.old_mode) = (true, Some(mode)),
                ["old", "mode", mode] => file.old_mode = Some(mode),
                ["new", "mode", mode] => file.mode = Some(mode),
                ["index", _, mode] => (file.old_mode, file.mode) = (Some(mode), Some(mode)),
                ["GIT", "binary", "patch"] => file.is_binary = true,
                _ => {}
            }
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn content_cannot_pass_for_a_header() {
        let files = parse(concat!(
            "diff --git a/a b.py b/a b.py\nindex 1..2 100644\n--- a/a b.py\t\n+++ b/a b.py\t\n@@ -3,2 +4,3 @@ def f():\n",
            " same\n--- a/x\n+diff --git a/y b/y\n+@@ -1 +1 @@\n\\ No newline at end of file\n",
            "diff --git \"a/\\303\\251\\n\" \"b/\\303\\251\\n\"\nnew file mode 100755\nGIT binary patch\nliteral 1\n",
            "diff --git a/one b/another\nsimilarity index 100%\nrename from one\nrename to another\n",
        ));
        let paths: Vec<_> = files.iter().map(|file| (file.old_path.as_str(), file.path.as_str())).collect();
        assert_eq!(paths, [("a b.py", "a b.py"), ("é\n", "é\n"), ("one", "another")]);
        let lines: Vec<_> =
            files[0].hunks[0].lines.iter().map(|line| (line.old, line.new, line.lacks_line_end)).collect();
        assert_eq!(
            lines,
            [(Some(3), Some(4), false), (Some(4), None, false), (None, Some(5), false), (None, Some(6), true)]
        );
        assert!(files[1].is_new && files[1].is_binary);
    }
}
