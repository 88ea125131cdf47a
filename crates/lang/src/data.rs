//! JSON, TOML, YAML and INI.

use std::collections::BTreeMap;

use proofbox_report::text::line_at;
use serde_json::Value;

use crate::pattern;
use crate::project::{extension, in_folder_named, split};
use crate::syntax::Parsed;

/// JSON files by these names, or in these folders, are read by tools that allow comments and trailing commas.
const LENIENT_NAMES: [&str; 14] = [
    "tsconfig",
    "jsconfig",
    ".eslintrc",
    "tslint",
    "devcontainer",
    ".devcontainer",
    "deno",
    "biome",
    "turbo",
    "typedoc",
    "pyrightconfig",
    "api-extractor",
    ".babelrc",
    "appsettings",
];
const LENIENT_FOLDERS: [&str; 3] = [".vscode", ".devcontainer", ".zed"];

pub(crate) fn parse(path: &str, text: &str) -> Option<Parsed> {
    Some(match extension(path) {
        "json" | "jsonc" => json(path, text),
        "toml" => match text.parse::<toml::Table>() {
            Ok(_) => Parsed::Sound,
            Err(error) => Parsed::wrong(error.span().map(|span| line_at(text, span.start)), error.message()),
        },
        "yaml" | "yml" => match saphyr_parser::Parser::new_from_str(text).find_map(Result::err) {
            None => Parsed::Sound,
            Some(error) => {
                let parsed = Parsed::wrong(u32::try_from(error.marker().line()).ok(), error.info());
                // Templates are no YAML until they are filled in, and common parsers are laxer about indentation.
                let template = pattern!(r"(^|[^$])\{\{|\{%|<%").is_match(text);
                if template || error.info().contains("indent") || error.info().contains("tab") {
                    parsed.doubtful()
                } else {
                    parsed
                }
            }
        },
        _ => return None,
    })
}

fn json(path: &str, text: &str) -> Parsed {
    let strict = |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).err();
    let Some(error) = strict(text) else { return Parsed::Sound };
    let wrong = |error: serde_json::Error| {
        Parsed::wrong(u32::try_from(error.line()).ok(), error.to_string().split(" at line ").next().unwrap_or_default())
    };
    let name = split(path).1;
    let lenient = LENIENT_NAMES.iter().any(|start| name.starts_with(start)) || in_folder_named(path, &LENIENT_FOLDERS);
    if lenient || extension(path) == "jsonc" {
        let plain = without_comments(text);
        return strict(&plain).filter(|_| !plain.trim().is_empty()).map_or(Parsed::Sound, wrong);
    }
    // Some other tool may allow comments here, or read a value from each line.
    let commented = pattern!(r"(?m)^\s*(//|/\*)").is_match(text) && strict(&without_comments(text)).is_none();
    let lines = text.lines().all(|line| line.trim().is_empty() || strict(line).is_none());
    if name != "package.json" && (commented || lines) { wrong(error).doubtful() } else { wrong(error) }
}

/// Also drops trailing commas. Every line stays where it is.
fn without_comments(text: &str) -> String {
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
pub(crate) fn value(path: &str, text: &str) -> Option<Value> {
    if extension(path) == "json" {
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&without_comments(text))).ok()
    } else {
        serde_json::to_value(text.parse::<toml::Table>().ok()?).ok()
    }
}

pub(crate) fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(|item| Some(item.as_str()?.to_owned())).collect()
}

pub(crate) fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// `product` with the values at `keys`, which are paths like `tool/pytest`, taken from `harness`. If those are the
/// same in both, it is returned as it is.
pub(crate) fn swap_tests(path: &str, product: &str, harness: &str, keys: &[&str]) -> Option<String> {
    let (mut grafted, from) = (value(path, product)?, value(path, harness)?);
    let mut differs = false;
    for key in keys {
        let wanted = from.pointer(&format!("/{key}"));
        if wanted == grafted.pointer(&format!("/{key}")) {
            continue;
        }
        differs = true;
        let (tables, last) = split(key);
        let mut table = grafted.as_object_mut()?;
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
        "json" => serde_json::to_string_pretty(&grafted).ok(),
        _ => toml::to_string(&grafted).ok(),
    }
}

/// Sections, their keys, and the lines of each value.
pub(crate) type Ini = BTreeMap<String, BTreeMap<String, Vec<String>>>;

pub(crate) fn ini(text: &str) -> Ini {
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
pub(crate) fn graft_ini(product: &str, harness: &str, section: &str) -> String {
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
