//! A check's code, prepared for display. The diff's text comes from the evidence, which is redacted and covered by the
//! token. The trees are used only for syntax highlighting, because a hunk alone cannot tell a string from code.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use proofbox_report::{Files, Finding};
use proofbox_syntax::highlight::stretches;
use proofbox_syntax::secrets::Secrets;
use serde::Serialize;
use utoipa::ToSchema;

use crate::diff;

const MAX_LINES: usize = 20_000;
const MAX_LINES_OF_A_FILE: usize = 3000;
const MAX_BYTES_OF_A_LINE: usize = 2000;
const MAX_BYTES_TO_COLOUR: usize = 512 << 10;
const MAX_EXCERPTS: usize = 50;
const AROUND: u32 = 2;

#[derive(Debug, Serialize, ToSchema)]
pub struct Listing {
    pub files: Vec<FileDiff>,
    /// Code that findings point at, and that the diff does not show.
    pub excerpts: Vec<Excerpt>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FileDiff {
    pub path: String,
    pub old_path: String,
    /// `added`, `modified`, `renamed` or `deleted`.
    pub status: &'static str,
    /// As git writes it.
    pub mode: Option<String>,
    pub old_mode: Option<String>,
    pub binary: bool,
    pub added: usize,
    pub removed: usize,
    pub hunks: Vec<Hunk>,
    /// Lines that only the evidence `diff` has.
    pub omitted: usize,
    /// If lines or the ends of lines are left out: the line of the evidence `diff` at which its first hunk begins, from 0.
    pub whole_at: Option<usize>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Hunk {
    pub heading: String,
    pub lines: Vec<Line>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Line {
    /// Its number on the base.
    pub old: Option<u32>,
    /// Its number on the change.
    pub new: Option<u32>,
    pub spans: Vec<Span>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Span {
    pub text: String,
    /// `keyword`, `comment`, `string`, `type`, `constant` or `function`; `remark` for proofbox's own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<&'static str>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Excerpt {
    pub path: String,
    pub line: u32,
    pub lines: Vec<Line>,
}

#[derive(Default)]
struct Colours {
    lines: Vec<Range<usize>>,
    stretches: Vec<(Range<usize>, &'static str)>,
}

impl Colours {
    fn of(path: &str, text: &str) -> Self {
        if text.len() > MAX_BYTES_TO_COLOUR {
            return Self::default();
        }
        let range = |start: &mut usize, line: &str| {
            let range = *start..*start + line.len();
            *start = range.end + 1;
            Some(range)
        };
        Self { lines: text.split('\n').scan(0, range).collect(), stretches: stretches(path, text) }
    }

    fn spans(&self, number: u32, whole: &str) -> Vec<Span> {
        let text = &whole[..whole.floor_char_boundary(MAX_BYTES_OF_A_LINE)];
        let span = |text: &str, class| Span { text: text.into(), class };
        let (mut spans, mut done) = (Vec::new(), 0);
        let line = (number as usize).checked_sub(1).and_then(|place| self.lines.get(place));
        if let Some(line) = line.filter(|line| line.len() == whole.len()) {
            let first = self.stretches.partition_point(|(range, _)| range.end <= line.start);
            for (range, class) in self.stretches[first..].iter().take_while(|(range, _)| range.start < line.end) {
                let (start, end) = (range.start.saturating_sub(line.start), (range.end - line.start).min(text.len()));
                if let Some((before, inside)) = text.get(done..start).zip(text.get(start..end)) {
                    spans.extend([span(before, None), span(inside, Some(*class))]);
                    done = end;
                }
            }
        }
        spans.push(span(&text[done..], None));
        let cut = whole.len() - text.len();
        spans.extend((cut > 0).then(|| span(&format!("{cut} more bytes are not shown"), Some("remark"))));
        spans.retain(|span| !span.text.is_empty());
        spans
    }
}

fn file_diff(file: diff::File<'_>, sides: Option<[&dyn Files; 2]>, room: &mut usize) -> FileDiff {
    let all = || file.hunks.iter().flat_map(|hunk| &hunk.lines);
    let shown = all().count().min(MAX_LINES_OF_A_FILE).min(*room);
    *room -= shown;
    let colours = |side: usize, path: &str| {
        let text = sides.filter(|_| shown > 0).and_then(|sides| String::from_utf8(sides[side].read(path)?).ok());
        text.map(|text| Colours::of(path, &text)).unwrap_or_default()
    };
    let (before, after) = (colours(0, &file.old_path), colours(1, &file.path));
    let line = |line: &diff::Line<'_>| {
        let (colours, number) = line.new.map_or((&before, line.old.unwrap_or(0)), |number| (&after, number));
        let mut spans = colours.spans(number, line.text);
        spans.extend(line.lacks_line_end.then(|| Span { text: "no line end".into(), class: Some("remark") }));
        Line { old: line.old, new: line.new, spans }
    };
    let hunk = |left: &mut usize, hunk: &diff::Hunk<'_>| {
        let lines: Vec<Line> = hunk.lines.iter().take(*left).map(line).collect();
        *left -= lines.len();
        (!lines.is_empty()).then(|| Hunk { heading: hunk.heading.into(), lines })
    };
    let is_cut = shown < all().count() || all().any(|line| line.text.len() > MAX_BYTES_OF_A_LINE);
    FileDiff {
        status: match file {
            _ if file.is_new => "added",
            _ if file.is_deleted => "deleted",
            _ if file.path != file.old_path => "renamed",
            _ => "modified",
        },
        mode: file.mode.map(Into::into),
        old_mode: file.old_mode.map(Into::into),
        binary: file.is_binary,
        added: all().filter(|line| line.old.is_none()).count(),
        removed: all().filter(|line| line.new.is_none()).count(),
        hunks: file.hunks.iter().scan(shown, hunk).collect(),
        omitted: all().count() - shown,
        whole_at: file.hunks.first().filter(|_| is_cut).map(|hunk| hunk.header_line),
        path: file.path,
        old_path: file.old_path,
    }
}

fn excerpt(tree: &dyn Files, path: &str, line: u32) -> Option<Excerpt> {
    let (text, mut secrets) = (tree.text(path).filter(|text| text.len() <= MAX_BYTES_TO_COLOUR)?, Secrets::default());
    secrets.scan(path, "", &text);
    let text = secrets.redacted(&text);
    let colours = Colours::of(path, &text);
    let near = (1..).zip(text.split_terminator('\n')).filter(|(number, _)| line.abs_diff(*number) <= AROUND);
    let lines: Vec<Line> = near
        .map(|(number, text)| Line { old: Some(number), new: Some(number), spans: colours.spans(number, text) })
        .collect();
    lines.iter().any(|one| one.new == Some(line)).then(|| Excerpt { path: path.into(), line, lines })
}

impl Listing {
    /// `sides` are the files of the base and of the change, if the repository still has them.
    pub fn new(diff: &[u8], findings: &[Finding], sides: Option<[&dyn Files; 2]>) -> Self {
        let (diff, mut room) = (String::from_utf8_lossy(diff), MAX_LINES);
        let mut parsed: Vec<(usize, diff::File<'_>)> = diff::parse(&diff).into_iter().enumerate().collect();
        // Files with findings, and then small files, get their share of the line limit first.
        parsed.sort_by_cached_key(|(_, file)| {
            let is_named = findings.iter().any(|finding| finding.path.as_ref() == Some(&file.path));
            (!is_named, file.hunks.iter().map(|hunk| hunk.lines.len()).sum::<usize>())
        });
        let files: BTreeMap<usize, FileDiff> =
            parsed.into_iter().map(|(place, file)| (place, file_diff(file, sides, &mut room))).collect();
        let files: Vec<FileDiff> = files.into_values().collect();
        let is_shown = |path: &str, line: u32| {
            let hunks = files.iter().filter(|file| file.path == path).flat_map(|file| &file.hunks);
            hunks.flat_map(|hunk| &hunk.lines).any(|one| one.new == Some(line))
        };
        let mut seen = BTreeSet::new();
        let places = findings
            .iter()
            .filter(|finding| !finding.points_at_base())
            .filter_map(|finding| finding.path.as_deref().zip(finding.line))
            .filter(|&(path, line)| seen.insert((path, line)) && !is_shown(path, line));
        let excerpts = places.take(MAX_EXCERPTS).filter_map(|(path, line)| excerpt(sides?[1], path, line)).collect();
        Self { files, excerpts }
    }
}
