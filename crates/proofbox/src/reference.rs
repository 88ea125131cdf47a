//! The manual's generated pages: commands from the command line's definition, settings from their types, and findings.

use proofbox_report::{Explanation, Kind, Policy};
use proofbox_sandbox::Operator;
use serde_json::Value;

const NOTICE: &str = "<!-- Written by `proofbox man docs --markdown`. Edit the source, not this file. -->";

/// Each file's name and text.
pub fn pages(mut cli: clap::Command) -> [(&'static str, String); 3] {
    cli.build();
    [("commands.md", commands(&cli)), ("settings.md", settings()), ("findings.md", findings())]
        .map(|(name, text)| (name, format!("{NOTICE}\n{text}")))
}

fn cell(text: &str) -> String {
    text.replace('\n', " ").replace('|', "\\|")
}

fn commands(cli: &clap::Command) -> String {
    let about = |command: &clap::Command| command.get_about().map(ToString::to_string).unwrap_or_default();
    let is_listed = |command: &&clap::Command| !command.is_hide_set() && command.get_name() != "help";
    let (mut index, mut sections) = (String::new(), String::new());
    let mut pending: Vec<(String, &clap::Command)> = vec![(String::new(), cli)];
    while let Some((name, command)) = pending.pop() {
        let inner: Vec<_> = command.get_subcommands().filter(is_listed).collect();
        pending.extend(inner.iter().rev().map(|one| (format!("{name} {}", one.get_name()).trim().to_owned(), *one)));
        if inner.is_empty() {
            let usage = command.clone().render_usage().to_string().replace("Usage: ", "").replace("\n       ", "\n");
            index += &format!("| [`{name}`](#{}) | {} |\n", name.replace(' ', "-"), cell(&about(command)));
            sections += &format!("\n## {name}\n\n```\n{usage}\n```\n{}", arguments(command));
        }
    }
    format!(
        "# Commands\n\n`proofbox COMMAND --help` prints the same. Every command takes `-v`, which \
         [logs what it does](checking.md#seeing-what-a-check-does).\n\n| Command | What it does |\n| --- | --- |\n{index}{sections}"
    )
}

fn arguments(command: &clap::Command) -> String {
    let is_listed = |arg: &&clap::Arg| !arg.is_hide_set() && !arg.is_global_set() && arg.get_id() != "help";
    let row = |arg: &clap::Arg| {
        let listed = |label: &str, values: Vec<String>| {
            let is_shown = arg.get_action().takes_values() && !values.is_empty();
            if is_shown { format!(" [{label}: {}]", values.join(", ")) } else { String::new() }
        };
        let values = listed("one of", arg.get_possible_values().iter().map(|one| one.get_name().into()).collect());
        let default = listed("default", arg.get_default_values().iter().map(|one| one.display().to_string()).collect());
        let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        format!("| `{}` | {} |\n", cell(&arg.to_string()), cell(&(help + &values + &default)))
    };
    let rows: String = command.get_arguments().filter(is_listed).map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n| --- | --- |\n{rows}") }
}

fn settings() -> String {
    format!(
        "# Settings\n\nEvery key is optional, unless it is marked as required. [Configuration](configuration.md) has examples, and \
         says where the two files are.\n\n## proofbox.toml\n{}\n## The operator's config.toml\n{}",
        tables("", &Policy::schema()),
        tables("", &Operator::schema())
    )
}

/// The keys of a TOML table, followed by a section for each table within it.
fn tables(prefix: &str, schema: &Value) -> String {
    let (mut rows, mut sections) = (String::new(), String::new());
    for (key, value) in schema["properties"].as_object().into_iter().flatten() {
        let (path, description) = (format!("{prefix}{key}"), cell(value["description"].as_str().unwrap_or_default()));
        let forms = [
            (format!("[{path}]"), value),
            (format!("[[{path}]]"), &value["items"]),
            (format!("[{path}.NAME]"), &value["additionalProperties"]),
        ];
        match forms.into_iter().find(|(_, table)| table["properties"].is_object()) {
            Some((head, table)) => {
                sections += &format!("\n### `{head}`\n\n{description}\n{}", tables(&format!("{path}."), table))
            }
            None => {
                let is_required = schema["required"].as_array().is_some_and(|keys| keys.contains(&key.as_str().into()));
                let required = if is_required { ", required" } else { "" };
                rows += &format!("| `{key}` | {}{required} | {description} |\n", type_of(value));
            }
        }
    }
    format!("\n| Key | Type | Meaning |\n| --- | --- | --- |\n{rows}{sections}")
}

fn type_of(schema: &Value) -> &'static str {
    match schema["type"].as_str() {
        Some("string") => "text",
        Some("integer") => "number",
        Some("boolean") => "true or false",
        Some("array") => "list",
        Some("object") => "table",
        _ => "any",
    }
}

fn findings() -> String {
    let mut kinds = Kind::all();
    kinds.sort_by_cached_key(ToString::to_string);
    let section = |kind: &Kind| {
        let Explanation { effect, meaning, action, page } = kind.explanation();
        format!("\n## {kind}\n\n{meaning}\n\n**What to do.** {action}\n\nEffect: {effect}. [The rules]({page}).\n")
    };
    format!(
        "# Findings\n\n```sh\nproofbox explain untested\n```\n\nA report labels each finding with its kind, and that command prints \
         what this page says about it. Each finding has an *effect*: fail, inconclusive, review or a note. The strongest, in that \
         order, is the verdict. Notes leave it at `pass`.\n{}",
        kinds.iter().map(section).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_setting_is_described() {
        let page = super::settings();
        let undescribed: Vec<&str> = page.lines().filter(|line| line.ends_with("|  |")).collect();
        assert!(page.contains("### `[[probe.steps]]`") && undescribed.is_empty(), "{undescribed:#?}");
    }
}
