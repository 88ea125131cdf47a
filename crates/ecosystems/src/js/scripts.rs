//! Unfolds `npm test` into the commands that it stands for. A linter that fails first then hides no test, and each
//! command is compared with itself on the base.

use std::collections::BTreeMap;

use proofbox_syntax::data::entries;
use proofbox_syntax::pattern;
use serde_json::Value;

use crate::project::Project;
use crate::shell;

const MAX_DEPTH: u8 = 8;

/// The script that a command like `npm run lint` or `yarn test` calls, if it does nothing else.
fn script_name(command: &str) -> Option<&str> {
    // Every project's commands come here, and the pattern is slow to compile.
    if !["npm ", "yarn ", "pnpm ", "bun "].iter().any(|manager| command.starts_with(manager)) {
        return None;
    }
    let call = pattern!(
        r"^(?:npm (?:run(?:-script)? (?:-s |--silent )?([\w:.-]+)|(test|t))|(?:(?:yarn|pnpm) (?:run )?|bun run )([\w:.-]+))(?: -s| --silent)?$"
    );
    let name = call.captures(command)?.iter().skip(1).flatten().next()?.as_str();
    Some(if name == "t" { "test" } else { name })
}

fn unfold(package: &Value, name: &str, depth: u8, called: &mut Vec<String>) -> Option<Vec<String>> {
    package["scripts"][name].as_str().filter(|_| depth < MAX_DEPTH)?;
    let mut parts = Vec::new();
    for name in [format!("pre{name}"), name.to_owned(), format!("post{name}")] {
        let Some(script) = package["scripts"][&name].as_str() else { continue };
        let own = shell::and_parts(script);
        called.push(name);
        // A `cd` or an `export` lasts to the end of its own script, and no further.
        let mut prefix = String::new();
        for (at, part) in own.iter().enumerate() {
            let sets_state = pattern!(
                r#"^((cd|export|unset|set|source|ulimit|umask|\.) |(\w+=("[^"]*"|'[^']*'|\$\([^)]*\)|[^\s"'])*\s*)+$)"#
            );
            if at + 1 < own.len() && sets_state.is_match(part) {
                prefix += &format!("{part} && ");
                continue;
            }
            let inner = script_name(part).filter(|_| prefix.is_empty());
            parts.extend(
                inner
                    .and_then(|inner| unfold(package, inner, depth + 1, called))
                    .unwrap_or_else(|| vec![format!("{prefix}{part}")]),
            );
        }
    }
    Some(parts)
}

/// The commands that a script stands for.
pub(super) fn commands_of(package: &Value, name: &str) -> Option<Vec<String>> {
    unfold(package, name, 0, &mut Vec::new())
}

pub(super) fn has_test_script(package: &Value) -> bool {
    package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"))
}

pub(super) fn called_by_test(package: &Value) -> Vec<String> {
    let mut called = Vec::new();
    unfold(package, "test", 0, &mut called);
    called
}

/// `None` if the command is not a plain call of a script. `env` gets the variables that npm would set.
pub(crate) fn parts(project: &Project<'_>, command: &str, env: &mut BTreeMap<String, String>) -> Option<Vec<String>> {
    let name = script_name(command.trim())?;
    // Plug'n'Play has no node_modules, so only yarn itself can find the programs.
    if project.has(".yarnrc.yml") && !project.text(".yarnrc.yml").contains("node-modules") {
        return None;
    }
    let package = project.data("package.json");
    let parts = unfold(&package, name, 0, &mut Vec::new())?;
    let config = entries(&package["config"]).map(|(key, value)| (format!("config_{key}"), value));
    let fields = ["name", "version"].map(|key| (key.to_owned(), &package[key])).into_iter().chain(config);
    let fields = fields.filter_map(|(key, value)| Some((format!("npm_package_{key}"), value.as_str()?.to_owned())));
    env.extend(fields.filter(|(key, value)| !key.contains(['=', '\0']) && !value.contains('\0')));
    // Within a script, yarn leaves out its banner, and tests may compare the output.
    env.extend(command.starts_with("yarn ").then(|| ("YARN_WRAP_OUTPUT".into(), "false".into())));
    env.insert("npm_lifecycle_event".into(), name.into());
    Some(parts)
}
