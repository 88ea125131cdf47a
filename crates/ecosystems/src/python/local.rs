//! Packages that are installed from the repository's own folders, such as path dependencies.

use proofbox_syntax::data::{entries, strings};
use proofbox_syntax::path::join;
use proofbox_syntax::pattern;
use serde_json::Value;

use super::places::{VENVS, WHEELS};
use super::requirements::name_of;
use crate::mounts::{TOOLS, WORK};
use crate::project::{Project, listed};
use crate::shell::quote;
use crate::suite::Suite;

/// Makes the suite's refresh rebuild these packages, so that tests do not import the copy that setup made of the base.
pub(super) fn reinstall_on_refresh(suite: &mut Suite) {
    let installs = |setup: &String| pattern!(r"\b(pip3?|uv|poetry|pdm|pipenv|hatch|[tn]ox)\b").is_match(setup);
    if !suite.setup.as_ref().is_some_and(|setup| suite.ecosystem == "python" || installs(setup)) {
        return;
    }
    let refresh = suite.refresh.as_deref().unwrap_or("true");
    let reinstall = script("reinstall \"$mark\"");
    suite.refresh = Some(format!("mark=$(mktemp) && (eval {}) && {reinstall}", quote(refresh)));
    suite.prefetch = Some(download_build_requirements(suite.prefetch.as_deref()));
}

/// The command that also saves what these packages need to be built without network, after `first`.
pub(super) fn download_build_requirements(first: Option<&str>) -> String {
    let download = script(&format!("download {WHEELS}"));
    first.map_or(download.clone(), |first| format!("{first} && {download}"))
}

fn script(arguments: &str) -> String {
    format!("if command -v python3 >/dev/null; then python3 {TOOLS}/python/proofbox_local.py {arguments} {VENVS}; fi")
}

/// pip's arguments for a requirement. PDM and Hatch have placeholders for the project's folder, and PDM allows `-e`.
pub(super) fn pip_arguments(project: &Project<'_>, requirement: &str) -> Vec<String> {
    let root = format!("file://{WORK}/{}", join(project.dir, ""));
    let expanded = pattern!(r"(file:/*\$\{PROJECT_ROOT\}|\{root:uri\})/?").replace(requirement, regex::NoExpand(&root));
    match expanded.strip_prefix("-e ") {
        Some(editable) => vec!["-e".into(), editable.trim().into()],
        None => vec![expanded.into_owned()],
    }
}

/// pip's arguments for the packages that uv's or Poetry's settings take from a folder. pip does not read those
/// settings, and would install a package of the same name from the registry.
pub(super) fn path_dependencies(project: &Project<'_>, pyproject: &Value) -> Vec<String> {
    let (uv, poetry) = (&pyproject["tool"]["uv"], &pyproject["tool"]["poetry"]);
    let members = strings(&uv["workspace"]["members"]);
    let member = |name: &str| {
        let folders = project.paths().into_iter().filter_map(|path| path.strip_suffix("/pyproject.toml"));
        folders.filter(|folder| listed(&members, folder)).find(|folder| {
            let manifest = project.data(&join(folder, "pyproject.toml"));
            manifest["project"]["name"].as_str().map(name_of) == Some(name_of(name))
        })
    };
    let tables = [&uv["sources"], &poetry["dependencies"], &poetry["dev-dependencies"]]
        .into_iter()
        .chain(entries(&poetry["group"]).map(|(_, group)| &group["dependencies"]));
    let mut arguments = Vec::new();
    for (name, source) in tables.flat_map(entries) {
        let in_workspace = source["workspace"] == true;
        if let Some(path) = if in_workspace { member(name) } else { source["path"].as_str() } {
            let editable = source["editable"].as_bool().or(source["develop"].as_bool()).unwrap_or(in_workspace);
            arguments.extend(editable.then(|| "-e".to_owned()));
            arguments.push(if path.starts_with(['.', '/']) { path.to_owned() } else { format!("./{path}") });
        }
    }
    arguments
}
