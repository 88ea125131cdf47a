//! The parts of a `devcontainer.json` that stay inside a container. Mounts, ports, capabilities, arguments for the
//! engine and `initializeCommand` would reach the host, and are never read.

use std::collections::BTreeMap;

use proofbox_report::Files;
use proofbox_syntax::pattern;
use serde::Deserialize;
use serde_json::Value;

use crate::mounts::WORK;

const PLACES: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];

#[derive(Debug)]
pub struct DevContainer {
    pub source: Source,
    /// In the order in which they are set. Values may name the image's own variables: see [`expand`].
    pub env: Vec<(String, String)>,
    /// The create commands as one script.
    pub create: Option<String>,
    /// The file names features, which proofbox does not install.
    pub has_features: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Source {
    Image(String),
    /// The paths are relative to the repository's root.
    Dockerfile {
        path: String,
        context: String,
        args: BTreeMap<String, String>,
        target: Option<String>,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    image: Option<String>,
    build: Build,
    docker_file: Option<String>,
    context: Option<String>,
    container_env: BTreeMap<String, Option<String>>,
    remote_env: BTreeMap<String, Option<String>>,
    on_create_command: Value,
    update_content_command: Value,
    post_create_command: Value,
    features: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Build {
    dockerfile: Option<String>,
    context: Option<String>,
    args: BTreeMap<String, String>,
    target: Option<String>,
}

/// The repository's dev container, or the only one among several folders.
pub fn read(files: &dyn Files) -> Result<Option<DevContainer>, String> {
    let others: Vec<&str> = files
        .paths()
        .into_iter()
        .filter(|path| pattern!(r"^\.devcontainer/[^/]+/devcontainer\.json$").is_match(path))
        .collect();
    let Some(path) =
        PLACES.into_iter().find(|path| files.has(path)).or(others.first().copied().filter(|_| others.len() == 1))
    else {
        return Ok(None);
    };
    let wrong = |why: String| format!("{path} on the base {why}");
    let written: Written =
        jsonc_parser::parse_to_serde_value(&files.text(path).unwrap_or_default(), &Default::default())
            .map_err(|cause| wrong(format!("cannot be read: {cause}")))?;
    let beside = |relative: &str| {
        let mut parts: Vec<&str> = path.split('/').collect();
        parts.pop();
        for part in relative.split('/').filter(|part| !["", "."].contains(part)) {
            if part != ".." { parts.push(part) } else { _ = parts.pop()? }
        }
        (!relative.starts_with('/')).then(|| parts.join("/"))
    };
    let inside =
        |relative: String| beside(&relative).ok_or_else(|| wrong(format!("names {relative}, outside the repository")));
    let plain = |text: &str| expand(text, &BTreeMap::new());
    let Written { image, build, docker_file, context, .. } = written;
    let source = match (build.dockerfile.or(docker_file), image) {
        (Some(file), _) => Source::Dockerfile {
            path: inside(file)?,
            context: inside(build.context.or(context).unwrap_or_default())?,
            args: build.args.into_iter().map(|(name, value)| (name, plain(&value))).collect(),
            target: build.target,
        },
        (None, Some(image)) => Source::Image(plain(&image)),
        (None, None) => {
            return Err(wrong("names neither an image nor a Dockerfile, and Compose is not supported".into()));
        }
    };
    let commands = [written.on_create_command, written.update_content_command, written.post_create_command];
    let steps: Vec<String> = commands.iter().flat_map(steps).map(|step| subshell(&plain(&step))).collect();
    let env =
        written.container_env.into_iter().chain(written.remote_env).filter_map(|(name, value)| Some((name, value?)));
    let create = (!steps.is_empty()).then(|| steps.join(" && "));
    Ok(Some(DevContainer { source, env: env.collect(), create, has_features: !written.features.is_empty() }))
}

/// A command is a line for a shell, a list of words, or several of either by name.
fn steps(command: &Value) -> Vec<String> {
    match command {
        Value::String(line) if !line.trim().is_empty() => vec![line.clone()],
        Value::Array(words) if !words.is_empty() => vec![shell_words::join(words.iter().filter_map(Value::as_str))],
        Value::Object(named) => named.values().flat_map(steps).collect(),
        _ => Vec::new(),
    }
}

fn subshell(command: &str) -> String {
    if command.contains(['#', '\n']) { format!("( {command}\n)") } else { format!("( {command} )") }
}

/// `first` at the repository's root, and then the command in its own folder.
pub fn then(first: &str, command: Option<&str>) -> String {
    let first = format!("( cd {WORK} && {first} )");
    command.map_or_else(|| first.clone(), |command| format!("{first} && {}", subshell(command)))
}

/// Fills in the file's variables. Those of the host have only their defaults.
pub fn expand(text: &str, container: &BTreeMap<String, String>) -> String {
    let variable = pattern!(
        r"\$\{(localEnv|env|containerEnv):([^:}]*)(?::([^}]*))?\}|\$\{(?:local|container)WorkspaceFolder(Basename)?\}"
    );
    let value = |found: &regex::Captures<'_>| match found.get(1).map(|scope| scope.as_str()) {
        Some(scope) => {
            let own = container.get(&found[2]).filter(|_| scope == "containerEnv").map(String::as_str);
            own.or(found.get(3).map(|default| default.as_str())).unwrap_or_default().to_owned()
        }
        None => if found.get(4).is_some() { "work" } else { WORK }.to_owned(),
    };
    variable.replace_all(text, value).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<DevContainer, String> {
        read(&BTreeMap::from([(PLACES[0].to_owned(), text.to_owned())])).map(Option::unwrap)
    }

    #[test]
    fn nothing_of_the_host_is_read() {
        let found = parsed(
            r#"{ // A comment.
            "build": {"dockerfile": "Dockerfile", "context": "..", "args": {"A": "${localEnv:PATH:none}"}},
            "initializeCommand": "on-the-host", "onCreateCommand": ["a", "b c"], "postCreateCommand": {"x": "d ${containerWorkspaceFolder}"},
            }"#,
        )
        .unwrap();
        let args = BTreeMap::from([("A".to_owned(), "none".to_owned())]);
        assert_eq!(
            found.source,
            Source::Dockerfile { path: ".devcontainer/Dockerfile".into(), context: String::new(), args, target: None }
        );
        assert_eq!(found.create.unwrap(), "( a 'b c' ) && ( d /sandbox/work )");
        assert!(
            parsed(r#"{"build": {"dockerfile": "Dockerfile", "context": "../.."}}"#).unwrap_err().contains("outside")
        );
        assert!(parsed(r#"{"dockerComposeFile": "compose.yml"}"#).unwrap_err().contains("Compose"));
    }
}
