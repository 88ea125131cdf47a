//! Keeps results small enough for a model's context, and says how to get the rest.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use proofbox_report::Report;
use proofbox_report::text::clip;
use proofbox_service::{AuthorizedRequest, Error, Fault};
use proofbox_store::digest;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

const MAX_ITEMS: usize = 20;
const MAX_FINDINGS: usize = 10;
const DETAIL_LINES: usize = 12;
const BYTES_AT_START: usize = 1500;
const BYTES_AT_END: usize = 4500;
const BYTES_OF_A_PAGE: usize = 24_000;
const LINES_OF_A_PAGE: usize = 200;
const BYTES_OF_A_LINE: usize = 2000;
const MAX_BYTES_OF_A_TOKEN: usize = 6000;
/// Beyond this, only the lines that need a test are listed.
const MAX_BYTES_OF_LINES: usize = 600;
const MAX_BYTES_OF_A_WITNESS: usize = 2000;
const MAX_SPILLED: usize = 64;

/// A part of a test would be of no use.
fn is_whole_witness(name: &str, field: &Value) -> bool {
    name == "witness" && field.to_string().len() <= MAX_BYTES_OF_A_WITNESS
}

/// Shortens every long list and text in a value. `omitted` gets how many items each list lost.
pub(super) fn shorten(value: &mut Value, path: &str, omitted: &mut Map<String, Value>) {
    match value {
        Value::Array(items) => {
            let max = if path == "findings" { MAX_FINDINGS } else { MAX_ITEMS };
            if items.len() > max {
                let before = omitted.get(path).and_then(Value::as_u64).unwrap_or(0);
                omitted.insert(path.into(), (before + (items.len() - max) as u64).into());
                items.truncate(max);
            }
            items.iter_mut().for_each(|item| shorten(item, path, omitted));
        }
        Value::Object(fields) => {
            for (name, field) in
                fields.iter_mut().filter(|(name, field)| *name != "token" && !is_whole_witness(name, field))
            {
                shorten(field, format!("{path}.{name}").trim_start_matches('.'), omitted);
            }
        }
        Value::String(text) if text.len() > 300 => *text = clip(text, DETAIL_LINES),
        _ => {}
    }
}

/// A shortened report, with an `omitted` field if anything was cut. A large impact is left to the `impact` tool.
pub(super) fn report(report: &Report) -> Value {
    let (mut value, mut omitted) = (json!(report), Map::new());
    if let Some(impact) = report.impact.as_ref().filter(|_| value["impact"].to_string().len() > 1500) {
        omitted.insert("impact".into(), impact.symbols.len().into());
        value["impact"] = Value::Null;
    }
    if let Some(mut coverage) = report.lines.clone().filter(|_| value["lines"].to_string().len() > MAX_BYTES_OF_LINES) {
        for file in &mut coverage.files {
            file.lines.retain(|line| line.state.is_untested());
            file.lines.iter_mut().for_each(|line| line.more_tests += std::mem::take(&mut line.tests).len());
        }
        coverage.files.sort_by_key(|file| (file.lines.is_empty(), file.evidence));
        omitted.insert("lines.tests".into(), std::mem::take(&mut coverage.tests).len().into());
        omitted.insert("lines.files.lines".into(), coverage.ran.into());
        value["lines"] = json!(coverage);
    }
    // The token lists all evidence, so it can be large, and a truncated token is useless.
    if value["token"].to_string().len() > MAX_BYTES_OF_A_TOKEN {
        omitted.insert("token".into(), 1.into());
        value["token"] = Value::Null;
    }
    shorten(&mut value, "", &mut omitted);
    // A person's reason is never cut.
    value["decision"] = json!(report.decision);
    if !omitted.is_empty() {
        value["omitted"] = omitted.into();
    }
    value
}

/// Which lines of a text.
#[derive(Debug, Default, Deserialize, ToSchema)]
pub(super) struct Window {
    /// The first line, from 1. A negative number counts from the end: -50 gives the last 50.
    pub offset: Option<i64>,
    /// How many lines; by default 200.
    pub limit: Option<usize>,
    /// Only lines that hold this text, in any letter case, each with its number.
    pub search: Option<String>,
}

impl Window {
    pub fn of(&self, text: &str) -> String {
        let (total, wanted) = (text.lines().count(), self.search.as_deref().map(str::to_lowercase));
        let skipped = match self.offset.unwrap_or(1) {
            back @ ..0 => total.saturating_sub(back.unsigned_abs() as usize),
            first => (first as usize).saturating_sub(1),
        };
        let lines = (1..).zip(text.split_inclusive('\n')).skip(skipped);
        let found = lines.filter(|(_, line)| wanted.as_ref().is_none_or(|wanted| line.to_lowercase().contains(wanted)));
        let mut page = String::new();
        for (taken, (number, line)) in found.enumerate() {
            if taken >= self.limit.unwrap_or(LINES_OF_A_PAGE).max(1) || page.len() > BYTES_OF_A_PAGE {
                return format!("{page}[there are {total} lines; go on with offset {number}]");
            }
            // In a long line, show the part around the match.
            let found_at = wanted
                .as_ref()
                .and_then(|wanted| line.to_lowercase().find(wanted))
                .filter(|_| line.len() > BYTES_OF_A_LINE);
            let start = line.floor_char_boundary(found_at.unwrap_or(0).saturating_sub(BYTES_OF_A_LINE / 4));
            let end = line.floor_char_boundary(start + BYTES_OF_A_LINE);
            page.extend(wanted.is_some().then(|| format!("{number}: ")));
            page.extend((start > 0).then(|| format!("[{start} bytes]")));
            page.push_str(&line[start..end]);
            page.extend(
                (end < line.len())
                    .then(|| format!("[{} more bytes on this line; `search` reaches them]\n", line.len() - end)),
            );
        }
        if page.is_empty() { format!("[nothing here; there are {total} lines]") } else { page }
    }
}

struct Spilled {
    id: String,
    key: Option<String>,
    text: String,
}

/// The latest outputs that were too long to return whole.
#[derive(Default)]
pub(super) struct Spill(Mutex<VecDeque<Spilled>>);

impl Spill {
    pub fn shorten(&self, caller: &AuthorizedRequest, text: &mut String) -> Result<(), Error> {
        if text.len() <= BYTES_AT_START + BYTES_AT_END + 200 {
            return Ok(());
        }
        let id = format!("output-{}", digest::new_id()?);
        let (start, end) =
            (text.floor_char_boundary(BYTES_AT_START), text.ceil_char_boundary(text.len() - BYTES_AT_END));
        let short = format!(
            "{}\n[{} bytes left out; `evidence` with id {id} has them]\n{}",
            &text[..start],
            end - start,
            &text[end..]
        );
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.truncate(MAX_SPILLED - 1);
        kept.push_front(Spilled { id, key: caller.key_id().map(Into::into), text: std::mem::replace(text, short) });
        Ok(())
    }

    /// `None` if `id` does not have the form of an output's id.
    pub fn get(&self, caller: &AuthorizedRequest, id: &str) -> Option<Result<String, Error>> {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found =
            kept.iter().find(|one| one.id == id && one.key.as_deref() == caller.key_id()).map(|one| one.text.clone());
        id.starts_with("output-").then(|| {
            found.ok_or_else(|| Fault::Missing.because("that output is no longer kept; run the command again"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Window;

    #[test]
    fn a_window_says_how_to_go_on() {
        let of = |offset, limit, search: Option<&str>| {
            Window { offset, limit, search: search.map(Into::into) }.of("a\nB\nc\nb")
        };
        assert_eq!(of(None, None, None), "a\nB\nc\nb");
        assert_eq!(of(Some(2), Some(1), None), "B\n[there are 4 lines; go on with offset 3]");
        assert_eq!(of(Some(-2), None, None), "c\nb");
        assert_eq!(of(None, None, Some("b")), "2: B\n4: b");
        let long = format!("{0}needle{0}", "x".repeat(9000));
        assert!(Window { search: Some("NEEDLE".into()), ..Window::default() }.of(&long).contains("xneedlex"));
        assert_eq!(of(Some(i64::MAX), None, None), "[nothing here; there are 4 lines]");
    }
}
