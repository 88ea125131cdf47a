//! Finds the diffs in a text, and recounts their hunks. Git would silently skip the lines that a hunk's header does not
//! count.

use super::wrapping::lines;

/// The diff of one file.
#[derive(Default)]
pub(super) struct Section<'a> {
    headers: Vec<&'a [u8]>,
    hunks: Vec<Hunk<'a>>,
}

struct Hunk<'a> {
    starts: [usize; 2],
    lines: Vec<&'a [u8]>,
}

const GIT_HEADERS: [&str; 12] = [
    "old mode ",
    "new mode ",
    "deleted file mode ",
    "new file mode ",
    "copy ",
    "rename ",
    "similarity index ",
    "dissimilarity index ",
    "index ",
    "Binary files ",
    "--- ",
    "+++ ",
];

fn is_fence(line: &[u8]) -> bool {
    line.starts_with(b"```") || line.starts_with(b"~~~")
}

fn starts_plain_diff(rest: &[&[u8]]) -> bool {
    matches!(rest, [old, new, hunk, ..] if old.starts_with(b"--- ") && new.starts_with(b"+++ ") && hunk.starts_with(b"@@"))
}

fn counts(lines: &[&[u8]]) -> [usize; 2] {
    [b'+', b'-']
        .map(|other| lines.iter().filter(|line| line.first().is_none_or(|c| ![other, b'\\'].contains(c))).count())
}

/// The start and the length on each side.
fn ranges(header: &[u8]) -> Option<[(usize, usize); 2]> {
    let header = String::from_utf8_lossy(header);
    let mut words = header.split_whitespace().skip(1);
    let mut range = |sign| {
        let range = words.next()?.strip_prefix(sign)?;
        let (start, length) = range.split_once(',').unwrap_or((range, "1"));
        Some((start.parse().ok()?, length.parse().ok()?))
    };
    Some([range('-')?, range('+')?])
}

/// How many of the lines belong to the hunk. `None` if that cannot be told.
fn extent(rest: &[&[u8]], promised: [usize; 2], is_fenced: bool) -> Option<usize> {
    let is_signature = |at: usize| {
        matches!(rest[at], b"-- " | b"--" | b"---")
            && rest
                .get(at + 1)
                .is_some_and(|next| next.first().is_some_and(u8::is_ascii_alphanumeric) && !next.starts_with(b"diff "))
    };
    // Editors strip the space from an empty line of context.
    let could_be = |at: &usize| rest[*at].first().is_none_or(|c| b" +-\\".contains(c));
    let (mut seen, mut whole, mut end) = ([0, 0], None, 0);
    for at in (0..rest.len()).take_while(could_be) {
        if starts_plain_diff(&rest[at..]) || (whole.is_some() && is_signature(at)) {
            break;
        }
        let [old, new] = counts(&rest[at..=at]);
        (seen, end) = ([seen[0] + old, seen[1] + new], at + 1);
        whole = if seen == promised { Some(end) } else { whole };
    }
    let end = rest[..end].iter().rposition(|line| !line.trim_ascii().is_empty()).map_or(0, |last| last + 1);
    let changes = |line: &&[u8]| matches!(line.first(), Some(b'+' | b'-'));
    match whole {
        Some(whole) if end <= whole => Some(whole),
        // After an empty line, this may as well be a list in prose.
        Some(whole)
            if rest[whole].is_empty() && !is_fenced && !rest.get(end).is_some_and(|next| next.starts_with(b"@@")) =>
        {
            (!rest[whole..end].iter().any(changes)).then_some(whole)
        }
        _ => Some(end),
    }
}

/// The lines, less the indentation of a code block in a list.
fn outdented(text: &[u8]) -> Vec<&[u8]> {
    let (mut indent, mut has_begun) = (0, false);
    let outdent = |line| {
        let spaces = <[u8]>::iter(line).take_while(|byte| **byte == b' ').count();
        has_begun |= indent == 0 && line.starts_with(b"@@");
        // In a diff that has begun without it, an indented fence is a line of context.
        let opens = indent == 0 && !has_begun && is_fence(&line[spaces..]);
        indent = if opens { spaces } else { indent };
        let line = &line[spaces.min(indent)..];
        indent = if !opens && is_fence(line) { 0 } else { indent };
        line
    };
    lines(text).map(outdent).collect()
}

pub(super) fn read(text: &[u8]) -> Result<Vec<Section<'_>>, String> {
    let (all, mut sections, mut at, mut is_fenced) = (outdented(text), Vec::<Section<'_>>::new(), 0, false);
    while let Some(line) = all.get(at) {
        let (rest, said) =
            (&all[at..], || format!("line {} of the patch, {:?},", at + 1, String::from_utf8_lossy(line)));
        let mut taken = 1;
        if line.starts_with(b"diff --git ") {
            let is_header = |line: &&&[u8]| GIT_HEADERS.iter().any(|start| line.starts_with(start.as_bytes()));
            taken += rest[1..].iter().take_while(is_header).count();
            if rest.get(taken).is_some_and(|line| *line == b"GIT binary patch") {
                taken += 1;
                while rest.get(taken).is_some_and(|line| line.starts_with(b"literal ") || line.starts_with(b"delta ")) {
                    taken +=
                        rest[taken..].iter().position(|line| line.is_empty()).map_or(rest.len() - taken, |end| end + 1);
                }
            }
            sections.push(Section { headers: rest[..taken].into(), hunks: Vec::new() });
        } else if starts_plain_diff(rest) {
            taken = 2;
            sections.push(Section { headers: rest[..taken].into(), hunks: Vec::new() });
        } else if line.starts_with(b"@@") {
            let again = "make the patch with `git diff`, or send whole files in a proposal";
            let section = sections
                .last_mut()
                .ok_or_else(|| format!("{} follows no `---` and `+++` with a file's name; {again}", said()))?;
            let [old, new] = ranges(line).ok_or_else(|| format!("{} has no line numbers; {again}", said()))?;
            taken += extent(&rest[1..], [old.1, new.1], is_fenced).ok_or_else(|| {
                format!(
                    "{} counts fewer lines than seem to follow; correct it, or put the diff in a code fence",
                    said()
                )
            })?;
            section.hunks.push(Hunk { starts: [old.0, new.0], lines: rest[1..taken].into() });
            // A line of context that has lost its space would take the rest of the hunk with it.
            let mut after = rest[taken..].iter().take_while(|line| {
                !line.is_empty() && !is_fence(line) && !line.starts_with(b"@@") && !line.starts_with(b"diff ")
            });
            if counts(&rest[1..taken]) != [old.1, new.1]
                && after.any(|line| {
                    line.starts_with(b"+") && !line.starts_with(b"+++ ")
                        || line.starts_with(b"-") && !line.starts_with(b"--")
                })
            {
                return Err(format!(
                    "line {} of the patch starts with none of ` `, `+` and `-`; {again}",
                    at + taken + 1
                ));
            }
        } else if line.starts_with(b"Only in ") && line.contains(&b':')
            || line.starts_with(b"Binary files ") && line.ends_with(b" differ")
        {
            return Err(format!("{} names a change that it does not hold; use `git diff --no-index --binary`", said()));
        } else {
            is_fenced ^= is_fence(line);
        }
        at += taken;
    }
    if sections.is_empty() {
        return Err("the patch holds no diff; give the output of `git diff --binary` or `diff -u`".into());
    }
    Ok(sections)
}

impl Section<'_> {
    /// Whether any hunk has context lines. A new or deleted file has none.
    pub fn has_context(&self) -> bool {
        self.hunks.iter().flat_map(|hunk| &hunk.lines).any(|line| line.first().is_none_or(|first| *first == b' '))
    }

    fn header(&self, line: &[u8]) -> Vec<u8> {
        // Git quotes a name that really has a backslash.
        let is_windows = !self.headers[0].starts_with(b"diff ") && !line.contains(&b'"');
        line.iter().map(|byte| if is_windows && *byte == b'\\' { b'/' } else { *byte }).collect()
    }

    /// With `returns`, for a file whose lines end in CR LF.
    pub fn text(&self, returns: bool) -> Vec<u8> {
        let mut text: Vec<u8> =
            self.headers.iter().flat_map(|line| [self.header(line), b"\n".into()].concat()).collect();
        for Hunk { starts, lines } in &self.hunks {
            let [old, new] = counts(lines);
            text.extend(format!("@@ -{},{old} +{},{new} @@\n", starts[0], starts[1]).bytes());
            for (at, line) in lines.iter().enumerate() {
                let has_end = !lines[at..].iter().take(2).any(|line| line.starts_with(b"\\"));
                text.extend(if line.is_empty() { b" " } else { *line });
                text.extend(if returns && has_end && !line.ends_with(b"\r") { &b"\r\n"[..] } else { b"\n" });
            }
        }
        text
    }

    /// Whether the file names start with a prefix like `a/` and `b/`. `None` if that cannot be told.
    fn has_prefix(&self) -> Option<bool> {
        if let Some(both) = self.headers[0].strip_prefix(b"diff --git ") {
            let is_moved = self.headers.iter().any(|line| line.starts_with(b"rename ") || line.starts_with(b"copy "));
            return (!is_moved).then(|| both.get(..both.len() / 2) != both.get(both.len() / 2 + 1..));
        }
        let [old, new] = [0, 1].map(|side| self.header(&self.headers[side][4..]));
        let [old, new] = [&old, &new].map(|name| name.split(|byte| *byte == b'\t').next().unwrap_or_default());
        let folder = |name: &[u8]| Some(name[..name.iter().position(|byte| *byte == b'/')?].to_vec());
        match [old, new] {
            [b"/dev/null", name] | [name, b"/dev/null"] => {
                matches!(name, [b'a' | b'b', b'/', ..] | [b'"', b'a' | b'b', b'/', ..] | [b'.', b'/', ..])
                    .then_some(true)
            }
            _ => Some(folder(old).zip(folder(new)).is_some_and(|(old, new)| old != new || old == b".")),
        }
    }
}

/// The `-p` flags to try, the likelier first. Stripping too much could apply the patch to the wrong files.
pub(super) fn strips(sections: &[Section<'_>]) -> Vec<&'static str> {
    match sections.iter().find_map(Section::has_prefix) {
        Some(true) => vec!["-p1"],
        None if sections[0].headers[0].starts_with(b"diff --git ") => vec!["-p1", "-p0"],
        _ if sections[0].headers[0].starts_with(b"diff --git ") => vec!["-p0"],
        _ => vec!["-p0", "-p1"],
    }
}
