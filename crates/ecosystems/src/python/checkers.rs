//! Which type checkers a Python project uses, and how they are installed and run.

use std::collections::BTreeSet;

use proofbox_syntax::{data, harness, pattern};
use serde_json::Value;

use super::requirements::declared;
use crate::project::Project;
use crate::shell::quote;

const OLDER_MYPY: &str = "$HOME/.proofbox/older-mypy";

pub(super) struct TypeChecker {
    pub package: String,
    pub command: String,
    pub install_older_release: Option<String>,
}

/// The checkers that the project has settings for. `for_tests` names the packages that its tests need.
pub(super) fn type_checkers(
    project: &Project<'_>,
    pyproject: &Value,
    sources: &[&str],
    for_tests: &[String],
) -> Vec<TypeChecker> {
    let checker = |tool: &str, command: String| {
        let package = declared(project, pyproject, tool).unwrap_or_else(|| tool.to_owned());
        // pyright needs Node, and would download it when first run.
        let package = if package.contains('[') { package } else { package.replacen("pyright", "pyright[nodejs]", 1) };
        TypeChecker { package, command: command.trim_end().to_owned(), install_older_release: None }
    };
    let mut checkers = Vec::new();
    let in_ini =
        ["mypy.ini", ".mypy.ini", "setup.cfg"].iter().find_map(|file| data::ini(&project.text(file)).remove("mypy"));
    let in_toml = &pyproject["tool"]["mypy"];
    let packages = sources
        .iter()
        .filter_map(|path| path.strip_suffix("/__init__.py"))
        .filter(|path| !harness::in_test_folder(&format!("{path}/")));
    let top: BTreeSet<_> = packages
        .filter(|path| !path.trim_start_matches("src/").contains('/') && !["docs", "examples"].contains(path))
        .map(quote)
        .collect();
    let own = if top.is_empty() { ".".to_owned() } else { top.into_iter().collect::<Vec<_>>().join(" ") };
    if in_ini.is_some() || in_toml.is_object() {
        let names_its_files = ["files", "packages", "modules"]
            .iter()
            .any(|key| !in_toml[key].is_null() || in_ini.as_ref().is_some_and(|ini| ini.contains_key(*key)));
        let targets = if names_its_files { "" } else { &own };
        // pre-commit's hook has this flag, and sees none of the project's packages.
        let is_hook = project.text(".pre-commit-config.yaml").contains("mirrors-mypy");
        let flag = if is_hook { " --ignore-missing-imports" } else { "" };
        let mypy = checker("mypy", format!(".venv/bin/mypy --no-pretty{flag} {targets}"));
        checkers.push(match oldest_python_of_unpinned_mypy(project, pyproject, for_tests) {
            Some(python) => mypy.confirmed_by_release_for(&python, targets),
            None => mypy,
        });
    }
    let pyright = if project.has("pyrightconfig.json") {
        project.data("pyrightconfig.json")
    } else {
        pyproject["tool"]["pyright"].clone()
    };
    if pyright.is_object() {
        let command = format!(".venv/bin/pyright {}", if pyright["include"].is_null() { &own } else { "" });
        checkers.push(checker("pyright", command));
    }
    checkers
}

/// The oldest Python that the project supports, if developers can have any release of mypy: the project lists it
/// without an exact release, and nothing in the repository installs and runs the newest.
fn oldest_python_of_unpinned_mypy(project: &Project<'_>, pyproject: &Value, for_tests: &[String]) -> Option<String> {
    declared(project, pyproject, "mypy").filter(|package| !package.contains("=="))?;
    let runs_commands = pattern!(
        r"(?i)(^|/)(tox\.(ini|toml)|(noxfile|tasks)\.py|(gnu)?makefile|justfile|jenkinsfile|[^/]*\.(sh|ya?ml)|scripts/[^/]*)$"
    );
    let scripts = project.files.paths().into_iter().filter(|path| runs_commands.is_match(path));
    let tasks = ["tox", "hatch", "pdm", "poe", "taskipy"].map(|tool| pyproject["tool"][tool].to_string());
    let mut texts = tasks.into_iter().chain(scripts.filter_map(|path| project.files.text(path)));
    if for_tests.iter().any(|name| name == "mypy") || texts.any(|text| pattern!(r"\bmypy\b").is_match(&text)) {
        return None;
    }
    let supported = pyproject["project"]["requires-python"].as_str()?;
    Some(pattern!(r"[>~]=\s*(3\.\d+)").captures(supported)?[1].to_owned())
}

impl TypeChecker {
    /// Errors count only if the last release of mypy for this Python finds some too. Each release has false errors of
    /// its own, and the project has not chosen one. If that release is missing or cannot run, the errors count.
    fn confirmed_by_release_for(self, python: &str, targets: &str) -> Self {
        let pip = ".venv/bin/python -m pip --quiet";
        let only = format!("--no-deps --only-binary :all: --platform any --python-version {python}");
        let install = format!(
            "{pip} download {only} --dest /tmp/mypy {} && {pip} install --target {OLDER_MYPY} /tmp/mypy/*.whl",
            quote(&self.package)
        );
        let older = format!("PYTHONPATH={OLDER_MYPY} .venv/bin/python -m mypy --cache-dir /dev/null {targets}");
        let command = format!("{} || {} >/dev/null", self.command, older.trim_end());
        Self { command, install_older_release: Some(install), ..self }
    }
}
