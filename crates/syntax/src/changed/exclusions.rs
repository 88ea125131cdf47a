//! The code that a file's own comments, or its project's settings, exclude from coverage.

use std::collections::BTreeSet;

use regex::Regex;

use super::pieces::Pieces;
use crate::pattern;

/// For each piece, whether it or one around it is excluded. `patterns` match further lines.
pub(super) fn excluded(file: &Pieces<'_>, patterns: &[Regex]) -> Vec<bool> {
    let mut lines = BTreeSet::new();
    let is_mentioned =
        pattern!(r"(?i-u)pragma|coverage|(istanbul|c8|v8) ignore|_EXCL_|tarpaulin").is_match(file.source);
    if !is_mentioned && patterns.is_empty() {
        return vec![false; file.all.len()];
    }
    let tool = pattern!(
        r"(?://|/\*)\s*(?:(?:istanbul|c8|v8) ignore|node:coverage(?: ignore)?) (next|if|file|start|stop|disable|enable)\b"
    );
    let this_line = pattern!(r"(?i)#\s*pragma[:\s]?\s*no\s*cover|_EXCL_LINE|coverage\(off\)|not\(tarpaulin_include\)");
    let (mut is_off, mut is_next) = (false, false);
    for (text, line) in file.source.lines().zip(1..) {
        let word = tool.captures(text).and_then(|found| found.get(1)).map_or("", |word| word.as_str());
        let is_alone = text.trim_start().starts_with("#[") || pattern!(r"^\s*(//|/\*.*\*/\s*$)").is_match(text);
        is_off |= ["file", "start", "disable"].contains(&word) || text.contains("_EXCL_START");
        is_off &= !["stop", "enable"].contains(&word) && !text.contains("_EXCL_STOP");
        let is_named = ["next", "if"].contains(&word) || this_line.is_match(text);
        if is_off || is_next || is_named || patterns.iter().any(|pattern| pattern.is_match(text)) {
            lines.insert(line);
        }
        is_next = is_alone && (is_named || is_next);
    }
    let mut excluded: Vec<bool> = Vec::new();
    for piece in &file.all {
        // In Python, a comment on an `if` does not exclude its `else`.
        let is_other_branch = piece.at.field == "alternative" && piece.at.node.kind().ends_with("_clause");
        let around =
            piece.parent.and_then(|parent| if is_other_branch { file.all[parent].parent } else { Some(parent) });
        let first_inner = file.all[piece.extent.clone()].iter().skip(1).find(|inner| inner.body.is_some());
        let is_in_head =
            |line: &u32| *line == piece.first_line() || first_inner.is_none_or(|inner| *line < inner.first_line());
        let is_marked = piece.lines.iter().any(|line| is_in_head(line) && lines.contains(line));
        excluded.push(is_marked || around.is_some_and(|parent| excluded[parent]));
    }
    excluded
}
