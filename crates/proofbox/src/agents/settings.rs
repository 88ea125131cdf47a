//! Adds proofbox to an agent's settings. Whatever else is in them stays, comments and layout too.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstRootNode};
use proofbox_sandbox::{Operator, variables_read};
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::Agent;
use crate::failure::Failure;

/// The time-out for tools and hooks. A check may take as long as the project's tests.
const SECONDS: i64 = 1800;
const HOOK: &str = "proofbox hook stop";

/// A settings file, with the contents that it should have.
pub struct Setting {
    pub path: PathBuf,
    pub text: String,
    pub is_new: bool,
}

type Edit<'a> = &'a dyn Fn(&str) -> Result<String, String>;

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(name, field)| (name, input(field))).collect())
        }
    }
}

fn parse(text: &str) -> Result<CstRootNode, String> {
    CstRootNode::parse(if text.trim().is_empty() { "{}\n" } else { text }, &Default::default())
        .map_err(|cause| cause.to_string())
}

fn with_server(text: &str, args: Value) -> Result<String, String> {
    let root = parse(text)?;
    let servers = root
        .object_value()
        .and_then(|all| all.object_value_or_create("mcpServers"))
        .ok_or("`mcpServers` is no object")?;
    if servers.get("proofbox").is_none() {
        servers.append("proofbox", input(json!({"type": "stdio", "command": "proofbox", "args": args})));
    }
    Ok(root.to_string())
}

fn with_hook(text: &str, agent: Agent) -> Result<String, String> {
    let (root, command) = (parse(text)?, format!("{HOOK} --agent {}", agent.name()));
    let all = root.object_value().ok_or("it is no object")?;
    let (event, entry) = match agent {
        Agent::Cursor => ("stop", json!({"command": command, "timeout": SECONDS})),
        _ => ("Stop", json!({"hooks": [{"type": "command", "command": command, "timeout": SECONDS}]})),
    };
    if agent == Agent::Cursor && all.get("version").is_none() {
        all.insert(0, "version", input(1.into()));
    }
    let hooks = all.object_value_or_create("hooks").and_then(|hooks| hooks.array_value_or_create(event));
    let hooks = hooks.ok_or(format!("`hooks.{event}` is no list"))?;
    if !hooks.elements().iter().any(|hook| hook.to_string().contains(HOOK)) {
        hooks.append(input(entry));
    }
    Ok(root.to_string())
}

fn with_codex_server(text: &str, operator: &Operator) -> Result<String, String> {
    let mut document: DocumentMut = text.parse().map_err(|cause: toml_edit::TomlError| cause.message().to_owned())?;
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = document
        .entry("mcp_servers")
        .or_insert(Item::Table(implicit))
        .as_table_like_mut()
        .ok_or("`mcp_servers` is no table")?;
    let usual = Table::from_iter([
        ("command", value("proofbox")),
        ("args", value(Array::from_iter(["mcp"]))),
        ("tool_timeout_sec", value(SECONDS)),
    ]);
    let server = servers.entry("proofbox").or_insert(Item::Table(usual)).as_table_like_mut();
    let server = server.ok_or("`mcp_servers.proofbox` is no table")?;
    // Codex passes a server only the variables that are named. A server that it reaches by its URL takes none.
    if server.contains_key("command") {
        let named = server.entry("env_vars").or_insert(value(Array::new())).as_array_mut();
        add_names(
            named.ok_or("`env_vars` is no list")?,
            variables_read(operator).into_iter().chain(["PROOFBOX_KEY".into()]),
        );
    }
    Ok(document.to_string())
}

/// Appends the names that the list lacks, a few to a line.
fn add_names(list: &mut Array, names: impl Iterator<Item = String>) {
    let known: Vec<String> = list.iter().filter_map(|name| name.as_str().map(Into::into)).collect();
    for (place, name) in names.filter(|name| !known.contains(name)).enumerate() {
        list.push_formatted(toml_edit::Value::from(name).decorated(if place % 4 == 0 { "\n  " } else { " " }, ""));
    }
}

impl Setting {
    fn of(root: &Path, name: &str, edit: Edit<'_>) -> Result<Self, Failure> {
        let path = root.join(name);
        let unusable =
            |why: String| Failure::input(format!("cannot add to {}: {why}; mend it, and try again", path.display()));
        let leads_out =
            path.ancestors().take_while(|part| *part != root).filter(|part| part.is_symlink()).any(|link| {
                !link.canonicalize().is_ok_and(|real| root.canonicalize().is_ok_and(|root| real.starts_with(root)))
            });
        if leads_out {
            return Err(unusable("a link leads out of the repository".into()));
        }
        let old = match fs::read_to_string(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
            read => read.map_err(|cause| unusable(cause.to_string()))?.trim_start_matches('\u{feff}').to_owned(),
        };
        let text = edit(&old).map_err(unusable)?;
        Ok(Self { is_new: text != old, text, path })
    }

    pub fn write(&self) -> Result<(), Failure> {
        let write = || {
            let folder = self.path.parent().unwrap_or(&self.path);
            fs::create_dir_all(folder)?;
            let Ok(real) = self.path.canonicalize() else { return fs::write(&self.path, &self.text) };
            let mut draft = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(folder))?;
            draft.write_all(self.text.as_bytes())?;
            draft.as_file().set_permissions(real.metadata()?.permissions())?;
            Ok(draft.persist(real).map(drop)?)
        };
        write().map_err(|cause| Failure::input(format!("cannot write {}: {cause}; use --print", self.path.display())))
    }
}

impl Agent {
    /// The files that give the agent proofbox's tools and, if wanted, the stop hook.
    pub fn settings(self, root: &Path, hook: bool, operator: &Operator) -> Result<Vec<Setting>, Failure> {
        let (tools, edit, hooks): (_, Edit<'_>, _) = match self {
            Self::Claude => (".mcp.json", &|text| with_server(text, json!(["mcp"])), ".claude/settings.json"),
            Self::Codex => (".codex/config.toml", &|text| with_codex_server(text, operator), ".codex/hooks.json"),
            Self::Cursor => (
                ".cursor/mcp.json",
                &|text| with_server(text, json!(["mcp", "--repository", "${workspaceFolder}"])),
                ".cursor/hooks.json",
            ),
        };
        let hook = hook.then(|| Setting::of(root, hooks, &|text| with_hook(text, self)));
        [Setting::of(root, tools, edit)].into_iter().chain(hook).collect()
    }
}
