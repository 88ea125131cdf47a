//! Compares a probe's observations on the base and the change, ignoring what differs between two runs of the base.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use proofbox_report::text::clip;
use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

use crate::picture::{Colour, Picture};

/// Only this much of an answer is compared.
pub(crate) const MAX_BYTES_OF_A_TEXT: usize = 256 << 10;
const MAX_LINES: usize = 40;
/// A colour channel may differ by this much, to allow for anti-aliasing.
const TOLERANCE: u8 = 12;
/// The margin ignored around pixels that vary between runs, since a neighbouring digit may differ next time.
const MARGIN: (usize, usize) = (48, 12);
const CELL: usize = 4;

/// JSON gets a line for each value, so that the order of keys and the layout do not count.
pub(crate) fn flattened(text: &str) -> String {
    fn walk(path: &str, value: &Value, lines: &mut String) {
        let path = &path[..path.floor_char_boundary(300)];
        match value {
            _ if lines.len() > MAX_BYTES_OF_A_TEXT => {}
            Value::Object(fields) if !fields.is_empty() => {
                let sorted: std::collections::BTreeMap<_, _> = fields.iter().collect();
                sorted.iter().for_each(|(name, field)| walk(&format!("{path}/{name}"), field, lines));
            }
            Value::Array(items) if !items.is_empty() => {
                items.iter().enumerate().for_each(|(place, item)| walk(&format!("{path}/{place}"), item, lines))
            }
            other => lines.push_str(&format!("{path} = {other}\n")),
        }
    }
    let Some(json) = serde_json::from_str::<Value>(text).ok().filter(|json| json.is_object() || json.is_array()) else {
        return text.into();
    };
    let mut lines = String::new();
    walk("", &json, &mut lines);
    lines
}

/// Splits text into words, keeping a time or an id in one piece.
fn words(text: &str) -> Vec<&str> {
    let is_break = |c: char| c.is_whitespace() || "\"'<>,;()[]{}=&".contains(c);
    let pieces = text
        .split_inclusive(is_break)
        .flat_map(|piece| <[&str; 2]>::from(piece.split_at(piece.trim_end_matches(is_break).len())));
    pieces.filter(|piece| !piece.is_empty()).collect()
}

fn edits(old: &[&str], new: &[&str]) -> impl Iterator<Item = DiffOp> {
    let deadline = Some(Instant::now() + Duration::from_secs(1));
    capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline)
        .into_iter()
        .filter(|edit| edit.tag() != DiffTag::Equal)
}

/// The lines that differ, the base's with `-` and the change's with `+`.
pub fn texts(base: &str, again: Option<&str>, change: &str) -> Vec<String> {
    let (old, new) = (words(base), words(change));
    let by_chance: Vec<DiffOp> = again.map(|again| edits(&old, &words(again)).collect()).unwrap_or_default();
    let varies: HashSet<usize> = by_chance.iter().flat_map(DiffOp::old_range).collect();
    let grows: HashSet<usize> = by_chance
        .iter()
        .filter(|edit| edit.old_range().len() != edit.new_range().len())
        .map(|edit| edit.old_range().start)
        .collect();
    let is_chance = |edit: &DiffOp| {
        let (was, is) = (edit.old_range(), edit.new_range());
        was.clone().all(|place| varies.contains(&place))
            && (was.len() == is.len() || (was.start..=was.end).any(|place| grows.contains(&place)))
    };
    let real: Vec<DiffOp> = edits(&old, &new).filter(|edit| !is_chance(edit)).take(MAX_LINES).collect();

    let sides = [("-", &old, base), ("+", &new, change)].map(|(sign, words, text)| {
        let line_of: Vec<usize> = words
            .iter()
            .scan(0, |line, word| Some(std::mem::replace(line, *line + usize::from(*word == "\n"))))
            .collect();
        (sign, words, line_of, text.split('\n').collect::<Vec<_>>())
    });
    let (mut shown, mut lines) = (HashSet::new(), Vec::new());
    for edit in real {
        let ranges = [edit.old_range(), edit.new_range()];
        let has_lines = sides.iter().zip(&ranges).any(|((_, words, ..), range)| words[range.clone()].contains(&"\n"));
        for ((sign, words, line_of, all), range) in sides.iter().zip(ranges) {
            // For words inserted into a line, shows that line on the other side too.
            let range = if range.is_empty() && !has_lines {
                range.start.saturating_sub(1)..(range.start).max(1).min(words.len())
            } else {
                range
            };
            let numbers = range.filter(|place| !has_lines || words[*place] != "\n").map(|place| line_of[place]);
            lines.extend(
                numbers
                    .filter(|number| shown.insert((sign, *number)))
                    .map(|number| format!("{sign} {}", clip(all[number], 1))),
            );
        }
    }
    if lines.len() > MAX_LINES {
        lines.truncate(MAX_LINES);
        lines.push("…".into());
    }
    lines
}

fn differ(one: Option<Colour>, other: Option<Colour>) -> bool {
    one != other
        && one
            .zip(other)
            .is_none_or(|(one, other)| one.iter().zip(other).any(|(one, other)| one.abs_diff(other) > TOLERANCE))
}

/// How many pixels differ, and a PNG that marks them; `None` if none does.
pub fn pictures(base: &[u8], again: Option<&[u8]>, change: &[u8]) -> Option<(u64, Vec<u8>)> {
    if base == change {
        return None;
    }
    let (old, new) = (Picture::from_png(base)?, Picture::from_png(change)?);
    let mut marked =
        Picture::filled(old.width.max(new.width).min(4096), old.height.max(new.height).min(4096), [255; 3]);
    let (width, height) = (marked.width, marked.height);
    let places = || (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
    let again = again.filter(|again| *again != base).and_then(Picture::from_png);
    let cells: HashSet<(usize, usize)> = again
        .iter()
        .flat_map(|again| places().filter(|(x, y)| differ(old.at(*x, *y), again.at(*x, *y))))
        .map(|(x, y)| (x / CELL, y / CELL))
        .collect();
    let (columns, rows) = (width / CELL + 1, height / CELL + 1);
    let mut varies = vec![false; columns * rows];
    for (column, row) in cells {
        let around = |middle: usize, margin: usize, end: usize| {
            middle.saturating_sub(margin / CELL)..(middle + margin / CELL + 1).min(end)
        };
        around(row, MARGIN.1, rows)
            .for_each(|row| varies[row * columns..][around(column, MARGIN.0, columns)].fill(true));
    }
    let mut pixels = 0;
    for ((x, y), pixel) in places().zip(&mut marked.pixels) {
        let (is_left_out, shown) = (varies[y / CELL * columns + x / CELL], new.at(x, y));
        let faded = shown.map_or(255, |[_, green, _]| 190 + green / 4);
        let is_changed = !is_left_out && differ(old.at(x, y), shown);
        pixels += u64::from(is_changed);
        *pixel = if is_changed {
            [220, 20, 60]
        } else if is_left_out {
            [faded - 30, faded - 15, faded]
        } else {
            [faded; 3]
        };
    }
    (pixels > 0).then(|| (pixels, marked.to_png()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_varies_on_the_base_is_left_out() {
        let answer = |id: &str, total: u32| {
            flattened(&format!(r#"{{"total": {total}, "id": "{id}", "note": "paid {total} at 12:00:{id}"}}"#))
        };
        assert!(texts(&answer("01", 3), Some(&answer("02", 3)), &answer("59", 3)).is_empty());
        assert_eq!(
            texts(&answer("01", 3), Some(&answer("02", 3)), &answer("03", 4)),
            [r#"- /note = "paid 3 at 12:00:01""#, r#"+ /note = "paid 4 at 12:00:03""#, "- /total = 3", "+ /total = 4"]
        );
        assert_eq!(texts("a\n", Some("a\n"), "a\nb\n"), ["+ b"]);
        assert_eq!(texts("a c", None, "a b c"), ["- a c", "+ a b c"]);
        assert_eq!((texts("", None, "a"), texts("a", None, "")), (vec!["+ a".to_owned()], vec!["- a".to_owned()]));
    }

    #[test]
    fn pixels_that_vary_on_the_base_are_left_out() {
        let with = |dots: &[usize]| {
            let mut picture = Picture::filled(400, 10, [255; 3]);
            dots.iter().for_each(|x| picture.pixels[*x] = [0; 3]);
            picture.to_png()
        };
        assert_eq!(pictures(&with(&[1]), Some(&with(&[2])), &with(&[20])), None);
        assert_eq!(pictures(&with(&[1]), Some(&with(&[2])), &with(&[20, 300])).map(|(pixels, _)| pixels), Some(1));
    }
}
