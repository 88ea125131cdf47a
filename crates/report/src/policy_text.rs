//! Writes detected settings as a `proofbox.toml`, with the source of each line.

use std::collections::BTreeMap;

use serde::Serialize;
use toml_edit::{DocumentMut, Item, Table, Value};

use crate::policy::{NEWEST_VERSION, SuiteSettings};
use crate::text::printable;

#[derive(Clone, Debug, Default)]
pub struct SuitePlan {
    pub settings: SuiteSettings,
    /// Where settings came from. The keys are like `test`, `env.TZ`, and `lint.COMMAND` for an item of a list.
    pub sources: BTreeMap<String, String>,
}

fn comment(text: &str) -> String {
    format!("# {}", printable(text).replace(char::is_control, " "))
}

fn annotate(table: &mut Table, prefix: &str, sources: &BTreeMap<String, String>) {
    let beside = |source: Option<&String>| source.map(|source| format!("  {}", comment(source))).unwrap_or_default();
    for (key, item) in table.iter_mut() {
        let name = format!("{prefix}{}", key.get());
        match item {
            Item::Table(inner) => annotate(inner, &format!("{name}."), sources),
            Item::Value(Value::Array(list)) => {
                // A comment belongs to the next item's prefix, because it has to follow the comma.
                let mut previous = String::new();
                for item in list.iter_mut() {
                    let source = sources.get(&format!("{name}.{}", item.as_str().unwrap_or_default()));
                    item.decor_mut().set_prefix(format!("{previous}\n  "));
                    previous = beside(source.or(sources.get(&name)));
                }
                list.set_trailing_comma(true);
                list.set_trailing(format!("{previous}\n"));
            }
            Item::Value(value) => value.decor_mut().set_suffix(beside(sources.get(&name))),
            Item::ArrayOfTables(_) | Item::None => {}
        }
    }
}

/// `left_out` says what the project declares, and the plan does not do.
pub fn policy_text(suites: &[SuitePlan], left_out: &[String]) -> Result<String, String> {
    #[derive(Serialize)]
    struct Several<'a> {
        suite: Vec<&'a SuiteSettings>,
    }
    let only = if let [only] = suites { Some(only).filter(|only| only.settings.dir.is_empty()) } else { None };
    let plain = match only {
        Some(only) => toml::to_string(&SuiteSettings { name: None, ..only.settings.clone() }),
        None => toml::to_string(&Several { suite: suites.iter().map(|suite| &suite.settings).collect() }),
    };
    let plain = plain.map_err(|cause| cause.to_string())?;
    let mut document = plain.parse::<DocumentMut>().map_err(|cause| cause.to_string())?;
    only.iter().for_each(|only| annotate(&mut document, "", &only.sources));
    let tables = document.get_mut("suite").and_then(Item::as_array_of_tables_mut);
    for (table, suite) in tables.into_iter().flat_map(|tables| tables.iter_mut()).zip(suites) {
        annotate(table, "", &suite.sources);
    }
    let heading = if left_out.is_empty() { "" } else { "\n# Left out:\n" };
    let left_out: String = left_out.iter().map(|line| comment(&format!("  {line}")) + "\n").collect();
    Ok(format!("version = {NEWEST_VERSION}\n{}{document}{heading}{left_out}", if only.is_some() { "" } else { "\n" }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::{POLICY_FILE, Policy};

    #[test]
    fn what_is_written_reads_back_and_sources_stay_comments() {
        let suite = |dir: &str| SuitePlan {
            settings: SuiteSettings {
                dir: dir.into(),
                test: Some("a \"b\"\nc".into()),
                lint: Some(vec!["x".into(), "y".into()]),
                env: [("TZ".into(), "UTC".into())].into(),
                ..Default::default()
            },
            sources: ["test", "lint.y", "env.TZ"].map(|key| (key.into(), format!("{key}\nsetup = 'evil'"))).into(),
        };
        let write = |suites: &[SuitePlan]| policy_text(suites, &["one\nsplit = true".into()]).unwrap();
        let read = |suites: &[SuitePlan]| Policy::parse(POLICY_FILE, &write(suites)).unwrap();
        assert_eq!(read(&[suite("")]).root, suite("").settings);
        assert_eq!(read(&[suite(""), suite("web")]).suites, [suite("").settings, suite("web").settings]);
        let text = write(&[suite("")]);
        assert!(text.contains("\"x\",\n  \"y\",  # lint.y ") && text.contains("\"UTC\"  # env.TZ "), "{text}");
    }
}
