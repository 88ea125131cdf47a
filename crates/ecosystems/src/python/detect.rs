//! How a Python project is installed, type-checked and tested.

use std::collections::BTreeSet;

use proofbox_report::SuiteSettings;
use proofbox_syntax::data::{self, strings};
use proofbox_syntax::path::{extension, split};
use proofbox_syntax::{harness, languages, pattern};
use serde_json::Value;

use super::checkers::type_checkers;
use super::requirements::{Needs, group, name_of};
use super::{installs, linters, local};
use crate::ci::declared::Declared;
use crate::project::Project;
use crate::shell::quote;
use crate::traits::ecosystem::Detected;

pub(super) const PROJECT_MARKERS: &[&str] =
    &["pyproject.toml", "setup.py", "requirements.txt", "tox.ini", "pytest.ini", "manage.py", "Pipfile"];
pub(super) const VENV: &str = "python3 -m venv .venv";
pub(super) const PIP: &str = ".venv/bin/python -m pip install";

pub(super) fn detect(project: &Project<'_>, declared: &Declared) -> Option<Detected> {
    let paths = project.paths();
    let sources: Vec<&str> = paths.iter().copied().filter(|path| extension(path) == "py").collect();
    if sources.is_empty() || is_only_a_module(project) {
        return None;
    }
    let pyproject = project.data("pyproject.toml");
    let test = test_command(project, &pyproject, &sources);
    let commands: String = declared
        .tests
        .iter()
        .map(|test| test.text.as_str())
        .chain(test.as_deref().filter(|_| declared.needs_detected_tests || declared.tests.is_empty()))
        .collect();
    let mut tools =
        if commands.contains("pytest") { pytest_and_plugins(project, &pyproject, &commands) } else { Vec::new() };
    let (needs, further) = needs_with_declared(project, &pyproject, declared);
    let mut checkers = type_checkers(project, &pyproject, &sources, &needs.names(project, &pyproject));
    let linters = linters::packages(project, &pyproject, declared);
    let (mut setup, refresh, add) = if project.has("uv.lock") || pyproject["tool"]["uv"]["workspace"].is_object() {
        with_uv(project, &pyproject, &needs)
    } else if project.has("poetry.lock")
        || (pyproject["tool"]["poetry"]["dependencies"].is_object() && pyproject["project"].is_null())
    {
        with_poetry(project, &pyproject, &needs)
    } else if project.has("Pipfile") && !is_package(project, &pyproject) {
        with_pipenv(project)
    } else {
        with_pip(project, &pyproject, needs, std::mem::take(&mut tools))
    };
    // CI installs these one after the other, so their pins may contradict each other.
    let lists = further.lists.iter().map(|path| format!("-r {}", quote(path))).filter(|list| !setup.contains(list));
    let packages =
        further.packages.iter().map(|one| quote(one)).filter(|one| !setup.split(' ').any(|word| word == one));
    tools.dedup();
    let mut more: Vec<String> = lists.chain([packages.collect::<Vec<_>>().join(" "), tools.join(" ")]).collect();
    more.dedup();
    setup.extend(more.iter().filter(|wanted| !wanted.is_empty()).map(|wanted| format!(" && {add} {wanted}")));

    // CI's own call of a type checker replaces the guessed one.
    let is_checker = |command: &&String| pattern!(r"^(mypy|pyright)\b").is_match(command);
    let of_ci: Vec<String> = declared.lints.iter().map(|lint| &lint.text).filter(is_checker).cloned().collect();
    checkers.retain(|checker| of_ci.iter().all(|command| !command.contains(&name_of(&checker.package))));
    // A checker that cannot be installed is reported, but does not keep the tests from running.
    let wanted: BTreeSet<&String> = checkers.iter().map(|checker| &checker.package).chain(&linters).collect();
    let wanted: Vec<_> = wanted.into_iter().map(|one| quote(one)).collect();
    if !wanted.is_empty() {
        let has = |tool: &str| wanted.iter().any(|one| name_of(one.trim_matches('\'')) == tool);
        // Older releases of pyright download themselves when they first run.
        let first_runs =
            [("pyright", " && .venv/bin/pyright --version"), ("pre-commit", " && .venv/bin/pre-commit install-hooks")];
        let first_runs: String =
            first_runs.into_iter().filter(|(tool, _)| has(tool)).map(|(_, command)| command).collect();
        setup += &format!(" && ({add} {}{first_runs} || true)", wanted.join(" "));
    }
    for install in checkers.iter().filter_map(|checker| checker.install_older_release.as_ref()) {
        setup += &format!(" && ({install} || true)");
    }
    let typecheck = Some(checkers.into_iter().map(|checker| checker.command).chain(of_ci).collect::<Vec<_>>());
    let typecheck = typecheck.filter(|commands| !commands.is_empty());
    Some(Detected {
        settings: SuiteSettings { setup: Some(setup), typecheck, test, ..SuiteSettings::default() },
        refresh: Some(refresh),
        lints: linters::of_wheel(project, &pyproject).into_iter().collect(),
        ..Detected::default()
    })
}

/// Whether the folder's only sign of a project is a module of an application that happens to be called setup.py.
fn is_only_a_module(project: &Project<'_>) -> bool {
    let has_other_sign = PROJECT_MARKERS.iter().any(|name| *name != "setup.py" && project.has(name));
    !has_other_sign
        && !project.dir.is_empty()
        && !pattern!(r"setuptools|distutils|skbuild").is_match(&project.text("setup.py"))
}

/// What the project's package manager installs, and the lists and packages that CI adds to that.
fn needs_with_declared(project: &Project<'_>, pyproject: &Value, declared: &Declared) -> (Needs, Needs) {
    let mut further = installs::needs(project, pyproject, &declared.installs);
    // Single packages are often only CI's tools, and the project's own install was not understood.
    let is_understood = !(further.extras.is_empty() && further.groups.is_empty() && further.lists.is_empty());
    let mut needs =
        if is_understood { Needs::named_for_tests(project, pyproject) } else { Needs::of(project, pyproject) };
    for (own, more) in [(&mut needs.extras, &mut further.extras), (&mut needs.groups, &mut further.groups)] {
        own.append(more);
        own.sort();
        own.dedup();
    }
    (needs, further)
}

/// An application may list its dependencies in pyproject.toml without being a package.
fn is_package(project: &Project<'_>, pyproject: &Value) -> bool {
    let has_sources_apart = project.paths().iter().any(|path| path.starts_with("src/"));
    let declared = pyproject["project"].is_object() || project.text("setup.cfg").contains("[metadata]");
    project.has("setup.py") || (declared && (pyproject["build-system"].is_object() || has_sources_apart))
}

/// This and the similar functions below return the setup, the refresh, and the command that adds a package.
fn with_pip(
    project: &Project<'_>,
    pyproject: &Value,
    needs: Needs,
    tools: Vec<String>,
) -> (String, String, &'static str) {
    let is_package = is_package(project, pyproject);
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
    // Beside a list with hashes, pip refuses every requirement that has none. Such a list is complete.
    let (hashed, lists): (Vec<String>, Vec<String>) =
        lists.into_iter().partition(|list| project.text(list).contains("--hash="));
    wanted.extend(lists.into_iter().flat_map(|list| ["-r".into(), list]));
    wanted.extend(needs.groups.iter().flat_map(|name| group(pyproject, name, 0)).chain(needs.packages));
    let mut wanted: Vec<String> = wanted.iter().flat_map(|word| local::pip_arguments(project, word)).collect();
    wanted.extend(local::path_dependencies(project, pyproject));
    let missing: Vec<String> =
        tools.into_iter().filter(|tool| !wanted.iter().any(|known| name_of(known) == *tool)).collect();
    let wanted: Vec<_> = wanted.iter().chain(&missing).map(|word| quote(word)).collect();
    let installs = hashed.iter().map(|list| format!("--no-deps -r {}", quote(list))).chain([wanted.join(" ")]);
    let installs = installs.filter(|wanted| !wanted.is_empty()).map(|wanted| format!(" && {PIP} {wanted}"));
    let setup = VENV.to_owned() + &installs.collect::<String>();
    (setup, if is_package { format!("{PIP} --no-deps -e .") } else { String::new() }, PIP)
}

fn with_uv(project: &Project<'_>, pyproject: &Value, needs: &Needs) -> (String, String, &'static str) {
    // Left to itself, uv would download a Python, although setup has the declared one on `PATH`.
    let mut sync = format!("uv sync{} --python python3", if project.has("uv.lock") { " --frozen" } else { "" });
    if pyproject["tool"]["uv"]["workspace"].is_object() {
        sync += " --all-packages";
    }
    sync.extend(needs.extras.iter().map(|extra| format!(" --extra {}", quote(extra))));
    sync.extend(needs.groups.iter().map(|group| format!(" --group {}", quote(group))));
    let own = pyproject["project"]["name"].as_str().map(|name| format!(" --reinstall-package {}", quote(name)));
    (sync.clone(), format!("{sync} --inexact{}", own.unwrap_or_default()), "uv pip install")
}

fn with_poetry(project: &Project<'_>, pyproject: &Value, needs: &Needs) -> (String, String, &'static str) {
    let poetry = &pyproject["tool"]["poetry"];
    let name = pyproject["project"]["name"].as_str().or(poetry["name"].as_str()).unwrap_or_default();
    let module = name_of(name).replace('-', "_");
    let is_module = |path: &&str| {
        let rest = path.trim_start_matches("src/").strip_prefix(&module);
        rest.is_some_and(|rest| rest == ".py" || rest.starts_with('/'))
    };
    // Poetry 1 let an application do without a package of its name. Later releases fail on that.
    let has_own_backend =
        pyproject["build-system"]["build-backend"].as_str().is_some_and(|name| !name.contains("poetry"));
    let is_package = poetry["package-mode"] != false
        && (has_own_backend || poetry["packages"].is_array() || project.paths().iter().any(is_module));
    let mut install =
        format!("{VENV} && poetry install --no-interaction{}", if is_package { "" } else { " --no-root" });
    install.extend(needs.extras.iter().map(|extra| format!(" --extras {}", quote(extra))));
    install.extend(needs.groups.iter().map(|group| format!(" --with {}", quote(group))));
    (install, if is_package { "poetry install --no-interaction --only-root".into() } else { String::new() }, PIP)
}

fn with_pipenv(project: &Project<'_>) -> (String, String, &'static str) {
    let install = if project.has("Pipfile.lock") { "sync" } else { "install --skip-lock" };
    (format!("{VENV} && pipenv {install} --dev"), String::new(), PIP)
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
fn pytest_and_plugins(project: &Project<'_>, pyproject: &Value, command: &str) -> Vec<String> {
    let settings = pytest_settings(project, pyproject).unwrap_or_default() + command;
    let plugins = [
        ("--cov", "pytest-cov"),
        ("asyncio_mode", "pytest-asyncio"),
        ("DJANGO_SETTINGS_MODULE", "pytest-django"),
        ("--timeout", "pytest-timeout"),
        ("-n auto", "pytest-xdist"),
        (" -n ", "pytest-xdist"),
        ("--numprocesses", "pytest-xdist"),
    ];
    ["pytest"]
        .into_iter()
        .chain(plugins.iter().filter(|(sign, _)| settings.contains(sign)).map(|(_, plugin)| *plugin))
        .map(Into::into)
        .collect()
}

/// A reusable Django application has no manage.py, but settings for its tests. `None` if Django's runner would miss a test.
fn django_settings_of_tests(project: &Project<'_>, sources: &[&str]) -> Option<&'static str> {
    let is_settings = |module: &&str| project.text(&(module.replace('.', "/") + ".py")).contains("INSTALLED_APPS");
    let needs_pytest = |path: &&str| {
        harness::is_harness(path)
            && (path.ends_with("_test.py")
                || pattern!(r"(?m)^((async )?def test|class Test\w*:)|\bpytest\b").is_match(&project.text(path)))
    };
    let module = ["tests.settings", "tests.test_settings", "test_settings"].into_iter().find(is_settings);
    module.filter(|_| !sources.iter().any(needs_pytest))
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
    } else if let Some(module) = django_settings_of_tests(project, sources).filter(|_| !set_up_for_pytest) {
        Some(format!(".venv/bin/python -m django test --settings {module}"))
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
