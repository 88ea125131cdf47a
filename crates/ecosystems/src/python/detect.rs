//! How a Python project is installed, type-checked and tested.

use proofbox_report::SuiteSettings;
use proofbox_syntax::data::{self, strings};
use proofbox_syntax::path::{extension, split};
use proofbox_syntax::{harness, languages};
use serde_json::Value;

use super::checkers::type_checkers;
use super::local;
use super::requirements::{Needs, group, name_of};
use crate::project::Project;
use crate::shell::quote;
use crate::traits::ecosystem::Detected;

const VENV: &str = "python3 -m venv .venv";
const PIP: &str = ".venv/bin/python -m pip install";

pub(super) fn detect(project: &Project<'_>) -> Option<Detected> {
    let paths = project.paths();
    let sources: Vec<&str> = paths.iter().copied().filter(|path| extension(path) == "py").collect();
    if sources.is_empty() {
        return None;
    }
    let pyproject = project.data("pyproject.toml");
    let test = test_command(project, &pyproject, &sources);
    let mut tools: Vec<String> = test
        .iter()
        .filter(|test| test.contains("pytest"))
        .flat_map(|_| pytest_and_plugins(project, &pyproject))
        .collect();
    let needs = Needs::of(project, &pyproject);
    let checkers = type_checkers(project, &pyproject, &sources, &needs.names(project, &pyproject));
    let (mut setup, refresh, add) = if project.has("uv.lock") {
        with_uv(&pyproject, &needs)
    } else if project.has("poetry.lock")
        || (pyproject["tool"]["poetry"]["dependencies"].is_object() && pyproject["project"].is_null())
    {
        with_poetry(&pyproject, &needs)
    } else {
        with_pip(project, &pyproject, needs, std::mem::take(&mut tools))
    };
    if !tools.is_empty() {
        setup += &format!(" && {add} {}", tools.join(" "));
    }
    if !checkers.is_empty() {
        // A type checker that cannot be installed is reported, but does not keep the tests from running.
        let wanted: Vec<_> = checkers.iter().map(|checker| quote(&checker.package)).collect();
        // Older releases of pyright download themselves when they first run.
        let has_pyright = checkers.iter().any(|checker| name_of(&checker.package) == "pyright");
        let first_run = if has_pyright { " && .venv/bin/pyright --version" } else { "" };
        setup += &format!(" && ({add} {}{first_run} || true)", wanted.join(" "));
    }
    for install in checkers.iter().filter_map(|checker| checker.install_older_release.as_ref()) {
        setup += &format!(" && ({install} || true)");
    }
    let typecheck = (!checkers.is_empty()).then(|| checkers.into_iter().map(|checker| checker.command).collect());
    Some(Detected {
        settings: SuiteSettings { setup: Some(setup), typecheck, test, ..SuiteSettings::default() },
        refresh: Some(refresh),
        ..Detected::default()
    })
}

/// This and the similar functions below return the setup, the refresh, and the command that adds a package.
fn with_pip(
    project: &Project<'_>,
    pyproject: &Value,
    needs: Needs,
    tools: Vec<String>,
) -> (String, String, &'static str) {
    let has_sources_apart = project.paths().iter().any(|path| path.starts_with("src/"));
    let declared = pyproject["project"].is_object() || project.text("setup.cfg").contains("[metadata]");
    // An application may list its dependencies in pyproject.toml without being a package.
    let is_package =
        project.has("setup.py") || (declared && (pyproject["build-system"].is_object() || has_sources_apart));
    let mut wanted: Vec<String> = Vec::new();
    let mut lists = needs.lists;
    if is_package {
        wanted.extend([
            "-e".into(),
            if needs.extras.is_empty() { ".".into() } else { format!(".[{}]", needs.extras.join(",")) },
        ]);
    } else {
        wanted.extend(strings(&pyproject["project"]["dependencies"]));
        wanted.extend(
            needs.extras.iter().flat_map(|extra| strings(&pyproject["project"]["optional-dependencies"][extra])),
        );
    }
    if project.has("requirements.txt")
        && (!is_package || (lists.is_empty() && pyproject["project"]["dependencies"].is_null()))
    {
        lists.insert(0, "requirements.txt".into());
    }
    wanted.extend(lists.into_iter().flat_map(|list| ["-r".into(), list]));
    wanted.extend(needs.groups.iter().flat_map(|name| group(pyproject, name, 0)).chain(needs.packages));
    let mut wanted: Vec<String> = wanted.iter().flat_map(|word| local::pip_arguments(project, word)).collect();
    wanted.extend(local::path_dependencies(project, pyproject));
    let missing: Vec<String> =
        tools.into_iter().filter(|tool| !wanted.iter().any(|known| name_of(known) == *tool)).collect();
    let wanted: Vec<_> = wanted.iter().chain(&missing).map(|word| quote(word)).collect();
    let setup = if wanted.is_empty() { VENV.to_owned() } else { format!("{VENV} && {PIP} {}", wanted.join(" ")) };
    (setup, if is_package { format!("{PIP} --no-deps -e .") } else { String::new() }, PIP)
}

fn with_uv(pyproject: &Value, needs: &Needs) -> (String, String, &'static str) {
    let mut sync = "uv sync --frozen".to_owned();
    if pyproject["tool"]["uv"]["workspace"].is_object() {
        sync += " --all-packages";
    }
    sync.extend(needs.extras.iter().map(|extra| format!(" --extra {}", quote(extra))));
    sync.extend(needs.groups.iter().map(|group| format!(" --group {}", quote(group))));
    let own = pyproject["project"]["name"].as_str().map(|name| format!(" --reinstall-package {}", quote(name)));
    (sync.clone(), format!("{sync} --inexact{}", own.unwrap_or_default()), "uv pip install")
}

fn with_poetry(pyproject: &Value, needs: &Needs) -> (String, String, &'static str) {
    let mut install = format!("{VENV} && poetry install --no-interaction");
    install.extend(needs.extras.iter().map(|extra| format!(" --extras {}", quote(extra))));
    install.extend(needs.groups.iter().map(|group| format!(" --with {}", quote(group))));
    let is_package = pyproject["tool"]["poetry"]["package-mode"] != false;
    (install, if is_package { "poetry install --no-interaction --only-root".into() } else { String::new() }, PIP)
}

fn pytest_settings(project: &Project<'_>, pyproject: &Value) -> Option<String> {
    let sections =
        [("pytest.ini", "pytest"), (".pytest.ini", "pytest"), ("tox.ini", "pytest"), ("setup.cfg", "tool:pytest")];
    let in_ini = sections
        .iter()
        .find_map(|(file, section)| Some(format!("{:?}", data::ini(&project.text(file)).remove(*section)?)));
    in_ini.or_else(|| pyproject["tool"].get("pytest").map(Value::to_string))
}

/// Settings that stop pytest unless a plugin is there.
fn pytest_and_plugins(project: &Project<'_>, pyproject: &Value) -> Vec<String> {
    let settings = pytest_settings(project, pyproject).unwrap_or_default();
    let plugins = [
        ("--cov", "pytest-cov"),
        ("asyncio_mode", "pytest-asyncio"),
        ("DJANGO_SETTINGS_MODULE", "pytest-django"),
        ("--timeout", "pytest-timeout"),
        ("-n auto", "pytest-xdist"),
    ];
    ["pytest"]
        .into_iter()
        .chain(plugins.iter().filter(|(sign, _)| settings.contains(sign)).map(|(_, plugin)| *plugin))
        .map(Into::into)
        .collect()
}

fn test_command(project: &Project<'_>, pyproject: &Value, sources: &[&str]) -> Option<String> {
    let names = || sources.iter().map(|path| split(path).1);
    let set_up_for_pytest = pytest_settings(project, pyproject).is_some() || names().any(|name| name == "conftest.py");
    let collected = names().any(|name| languages::Python::is_test_file(name) && !name.ends_with("tests.py"));
    let others: Vec<_> = sources
        .iter()
        .filter(|path| {
            matches!(split(path).1, "test.py" | "tests.py")
                || (harness::in_test_folder(path) && !split(path).1.starts_with('_'))
        })
        .collect();
    if project.has("manage.py") && !set_up_for_pytest {
        Some(".venv/bin/python manage.py test".into())
    } else if set_up_for_pytest || collected {
        Some(".venv/bin/python -m pytest".into())
    } else {
        // pytest would not look into these by itself.
        let named: Vec<_> = others
            .iter()
            .filter(|path| project.text(path).contains("def test"))
            .take(50)
            .map(|path| quote(path))
            .collect();
        (!named.is_empty()).then(|| format!(".venv/bin/python -m pytest {}", named.join(" ")))
    }
}
