//! Reads and edits JSON, TOML and INI.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::path::{extension, split};
use crate::pattern;

/// Also drops trailing commas. Every line stays where it is.
pub(crate) fn without_comments(text: &str) -> String {
    // A missing file is read as empty, and is not worth compiling the patterns.
    if text.is_empty() {
        return String::new();
    }
    let kept = |found: &regex::Captures<'_>| match &found[0] {
        string if string.starts_with('"') => string.to_owned(),
        other => other
            .chars()
            .filter(|c| *c == '\n')
            .chain(found.name("end").and_then(|end| end.as_str().chars().next()))
            .collect(),
    };
    let uncommented = pattern!(r#"(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/"#).replace_all(text, kept);
    pattern!(r#"(?s)"(?:[^"\\]|\\.)*"|,\s*(?<end>[\]}])"#).replace_all(&uncommented, kept).into_owned()
}

/// The contents of a JSON file, or else of a TOML file.
pub fn value(path: &str, text: &str) -> Option<Value> {
    if extension(path) == "json" {
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&without_comments(text))).ok()
    } else {
        serde_json::to_value(text.parse::<toml::Table>().ok()?).ok()
    }
}

pub fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(|item| Some(item.as_str()?.to_owned())).collect()
}

pub fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// `product` with the values at `keys`, which are paths like `tool/pytest`, taken from `harness`. If those are the
/// same in both, it is returned as it is.
pub fn swap_keys(path: &str, product: &str, harness: &str, keys: &[&str]) -> Option<String> {
    let (mut swapped, from) = (value(path, product)?, value(path, harness)?);
    let mut differs = false;
    for key in keys {
        let wanted = from.pointer(&format!("/{key}"));
        if wanted == swapped.pointer(&format!("/{key}")) {
            continue;
        }
        differs = true;
        let (tables, last) = split(key);
        let mut table = swapped.as_object_mut()?;
        for name in tables.split('/').filter(|name| !name.is_empty()) {
            table = table.entry(name).or_insert_with(|| serde_json::json!({})).as_object_mut()?;
        }
        match wanted {
            Some(value) => table.insert(last.to_owned(), value.clone()),
            None => table.remove(last),
        };
    }
    match extension(path) {
        _ if !differs => Some(product.to_owned()),
        "json" => serde_json::to_string_pretty(&swapped).ok(),
        _ => toml::to_string(&swapped).ok(),
    }
}

/// Sections, their keys, and the lines of each value.
pub type Ini = BTreeMap<String, BTreeMap<String, Vec<String>>>;

pub fn ini(text: &str) -> Ini {
    let (mut sections, mut section, mut key) = (Ini::new(), String::new(), String::new());
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';'])) {
        let mut value = line;
        if let Some(name) = line.strip_prefix('[') {
            section = name.split(']').next().unwrap_or_default().to_owned();
            sections.entry(section.clone()).or_default();
            continue;
        } else if let Some((name, rest)) = line.split_once(['=', ':']).filter(|_| !line.starts_with([' ', '\t'])) {
            (key, value) = (name.trim().to_owned(), rest);
        }
        let value = value.split(" #").next().unwrap_or_default().trim();
        let lines = sections.entry(section.clone()).or_default().entry(key.clone()).or_default();
        lines.extend((!value.is_empty()).then(|| value.to_owned()));
    }
    sections
}

/// `product` with one section taken from `harness`.
pub fn swap_ini_section(product: &str, harness: &str, section: &str) -> String {
    let part = |text: &str, inside: bool| -> String {
        let mut within = false;
        let lines = text.lines().filter(|line| {
            within = line.strip_prefix('[').map_or(within, |name| name.split(']').next() == Some(section));
            within == inside
        });
        lines.map(|line| format!("{line}\n")).collect()
    };
    if ini(product).get(section) == ini(harness).get(section) {
        product.to_owned()
    } else {
        part(product, false) + &part(harness, true)
    }
}

/// Whether a file is named like a package manager's lock file.
pub fn is_lock(path: &str) -> bool {
    pattern!(r"(\.lock|-lock\.(json|yaml)|shrinkwrap\.json|\.sum)$").is_match(path)
}
