//! JSON, TOML and YAML. Only the syntax is checked.

use proofbox_report::text::line_at;

use crate::data::without_comments;
use crate::language::Language;
use crate::parsed::Parsed;
use crate::path::{extension, in_folder_named, split};
use crate::pattern;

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

pub(super) struct Data;

impl Language for Data {
    fn name(&self) -> &'static str {
        "data"
    }

    fn parse(&self, path: &str, text: &str) -> Option<Parsed> {
        Some(match extension(path) {
            "json" | "jsonc" => json(path, text),
            "toml" => match text.parse::<toml::Table>() {
                Ok(_) => Parsed::Valid,
                Err(error) => Parsed::wrong(error.span().map(|span| line_at(text, span.start)), error.message()),
            },
            "yaml" | "yml" => match saphyr_parser::Parser::new_from_str(text).find_map(Result::err) {
                None => Parsed::Valid,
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
}

fn json(path: &str, text: &str) -> Parsed {
    let strict = |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).err();
    let Some(error) = strict(text) else { return Parsed::Valid };
    let wrong = |error: serde_json::Error| {
        Parsed::wrong(u32::try_from(error.line()).ok(), error.to_string().split(" at line ").next().unwrap_or_default())
    };
    let name = split(path).1;
    let lenient = LENIENT_NAMES.iter().any(|start| name.starts_with(start)) || in_folder_named(path, &LENIENT_FOLDERS);
    if lenient || extension(path) == "jsonc" {
        let plain = without_comments(text);
        return strict(&plain).filter(|_| !plain.trim().is_empty()).map_or(Parsed::Valid, wrong);
    }
    // Some other tool may allow comments here, or read a value from each line.
    let commented = pattern!(r"(?m)^\s*(//|/\*)").is_match(text) && strict(&without_comments(text)).is_none();
    let lines = text.lines().all(|line| line.trim().is_empty() || strict(line).is_none());
    if name != "package.json" && (commented || lines) { wrong(error).doubtful() } else { wrong(error) }
}
