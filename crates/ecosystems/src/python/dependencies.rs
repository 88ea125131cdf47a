//! What Python projects depend on, and how to fetch it as wheels, which install without running anything.

use std::collections::BTreeSet;

use proofbox_syntax::data::{entries, strings};
use proofbox_syntax::path::split;
use proofbox_syntax::{data, pattern};
use serde_json::Value;

use super::local;
use super::places::WHEELS;
use super::requirements::name_of;
use crate::project::Project;
use crate::shell::quote;
use crate::suite::Suite;
use crate::traits::package_manager::{Dependency, Fetch};

/// Defines `pip` also where the interpreter has none.
const PIP: &str = "python=python3; python3 -m pip --version >/dev/null 2>&1 || { python3 -m venv /tmp/pip; python=/tmp/pip/bin/python; }; pip() { $python -m pip \"$@\"; }";

fn requirement(line: &str) -> Option<Dependency> {
    let line = pattern!(r"(^|\s)(#|--hash).*").replace(line, "");
    let line = line.trim().trim_start_matches("-e ").trim_end_matches('\\').trim();
    if let Some(index) = pattern!(r"^(?:-i|-f|--(?:extra-)?index-url|--find-links)[ =]+(\S+)").captures(line) {
        return Some(Dependency::index(&index[1]));
    }
    let place =
        pattern!(r"(?:^|@\s*)((?:[\w+]+://|file:|\.{0,2}/)\S+)").captures(line).map(|place| place[1].to_owned());
    let kind = |place: &str| {
        if place.starts_with("git+") {
            "git"
        } else if place.contains("://") && !place.starts_with("file:") {
            "url"
        } else {
            "path"
        }
    };
    let name =
        if place.as_deref().is_some_and(|place| line.starts_with(place)) { line.to_owned() } else { name_of(line) };
    let rest = line.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let (version, marker) = rest.split_once(';').map_or((rest, String::new()), |(version, marker)| {
        (version, format!("; {}", marker.trim().replace('\'', "\"")))
    });
    let version = if place.is_some() { String::new() } else { version.replace([' ', '(', ')'], "") + &marker };
    let source = place.map(|place| format!("{} {place}", kind(&place)));
    (!name.is_empty() && !name.starts_with('-')).then(|| Dependency { source, ..Dependency::new(name, version) })
}

fn source_in(table: &Value) -> Option<String> {
    let kinds = [
        ("git", "git"),
        ("url", "url"),
        ("path", "path"),
        ("directory", "path"),
        ("index", "registry"),
        ("source", "registry"),
    ];
    kinds.iter().find_map(|(key, kind)| Some(format!("{kind} {}", table[key].as_str()?)))
}

/// Poetry's `^1.2` and `~1.2` as pip spells them.
fn of_poetry(name: &str, wanted: &Value) -> Dependency {
    let written = wanted.as_str().or(wanted["version"].as_str()).unwrap_or("*").replace(' ', "");
    let numbers: Vec<u64> =
        written.trim_start_matches(['^', '~']).split('.').map_while(|number| number.parse().ok()).collect();
    let below = |place: usize| {
        numbers
            .iter()
            .take(place + 1)
            .enumerate()
            .map(|(at, number)| number.saturating_add(u64::from(at == place)).to_string())
            .collect::<Vec<_>>()
            .join(".")
    };
    let last = numbers.len().saturating_sub(1);
    let version = match written.chars().next() {
        Some('*') | None => String::new(),
        Some('^') => {
            format!(">={},<{}", &written[1..], below(numbers.iter().position(|number| *number != 0).unwrap_or(last)))
        }
        Some('~') if !numbers.is_empty() => format!(">={},<{}", &written[1..], below(last.min(1))),
        Some('0'..='9') => format!("=={written}"),
        _ => written,
    };
    let extras = Some(strings(&wanted["extras"]).join(","))
        .filter(|extras| !extras.is_empty())
        .map(|extras| format!("[{extras}]"));
    Dependency { source: source_in(wanted), ..Dependency::new(name_of(name), extras.unwrap_or_default() + &version) }
}

fn of_pyproject(file: &Value) -> Vec<Dependency> {
    let (uv, poetry) = (&file["tool"]["uv"], &file["tool"]["poetry"]);
    let tables = [
        &file["project"]["optional-dependencies"],
        &file["dependency-groups"],
        &file["tool"]["pdm"]["dev-dependencies"],
    ];
    let lists = [
        &file["project"]["dependencies"],
        &file["build-system"]["requires"],
        &uv["dev-dependencies"],
        &uv["override-dependencies"],
    ];
    let lists = lists.into_iter().chain(tables.into_iter().flat_map(entries).map(|(_, list)| list));
    let own = name_of(file["project"]["name"].as_str().unwrap_or_default());
    let mut found: Vec<Dependency> =
        lists.flat_map(strings).filter_map(|line| requirement(&line)).filter(|found| found.name != own).collect();
    for (name, source) in entries(&uv["sources"]) {
        found.iter_mut().filter(|found| found.name == name_of(name)).for_each(|found| found.source = source_in(source));
    }
    let groups = [&poetry["dependencies"], &poetry["dev-dependencies"]]
        .into_iter()
        .chain(entries(&poetry["group"]).map(|(_, group)| &group["dependencies"]));
    found.extend(
        groups.flat_map(entries).filter(|(name, _)| *name != "python").map(|(name, wanted)| of_poetry(name, wanted)),
    );
    let indexes =
        [&uv["index"], &poetry["source"]].into_iter().filter_map(Value::as_array).flatten().map(|index| &index["url"]);
    found.extend(indexes.chain([&uv["index-url"]]).filter_map(Value::as_str).map(Dependency::index));
    found
}

fn of_lock(package: &Value) -> Option<Dependency> {
    let from = &package["source"];
    let files =
        ["files", "wheels"].iter().filter_map(|key| package[key].as_array()).flatten().chain([&package["sdist"]]);
    let checksum = files.filter(|file| file.to_string().contains(".tar.gz")).find_map(|file| file["hash"].as_str());
    let locked = Dependency::new(name_of(package["name"].as_str()?), package["version"].as_str().unwrap_or_default());
    let is_own = from["editable"].is_string() || from["virtual"].is_string();
    (!is_own).then(|| Dependency {
        source: source_in(from),
        origin: from["registry"].as_str().map(Into::into),
        checksum: checksum.map(Into::into),
        ..locked
    })
}

fn of_pipfile(file: &Value) -> Vec<Dependency> {
    let packages = ["packages", "dev-packages"].iter().flat_map(|table| entries(&file[table]));
    let indexes = file["source"].as_array().into_iter().flatten().filter_map(|index| index["url"].as_str());
    packages.map(|(name, wanted)| of_poetry(name, wanted)).chain(indexes.map(Dependency::index)).collect()
}

fn of_pipfile_lock(file: &Value) -> Vec<Dependency> {
    let locked = |(name, package): (&String, &Value)| {
        let version = package["version"].as_str().unwrap_or_default().trim_start_matches("==");
        // Every package names its index, and the indexes are listed by themselves.
        let source = source_in(package).filter(|_| package["index"].is_null());
        Dependency { source, ..Dependency::new(name_of(name), version) }
    };
    let indexes = file["_meta"]["sources"].as_array().into_iter().flatten().filter_map(|index| index["url"].as_str());
    let packages = ["default", "develop"].iter().flat_map(|table| entries(&file[table]));
    packages.map(locked).chain(indexes.map(Dependency::index)).collect()
}

pub(super) fn read(path: &str, text: &str) -> Vec<Dependency> {
    let file = || data::value("toml", text).unwrap_or_default();
    let lines = |lines: Vec<String>| lines.iter().filter_map(|line| requirement(line)).collect();
    match split(path).1 {
        "pyproject.toml" => of_pyproject(&file()),
        "uv.lock" | "poetry.lock" => file()["package"].as_array().into_iter().flatten().filter_map(of_lock).collect(),
        "Pipfile" => of_pipfile(&file()),
        "Pipfile.lock" => of_pipfile_lock(&data::value("json", text).unwrap_or_default()),
        "setup.py" => {
            let lists = pattern!(r#"(?i)(?:requires?|requirements|deps)\s*=\s*[\[{(]((?:"[^"]*"|'[^']*'|\[(?:"[^"]*"|'[^']*'|[^\]"'])*\]|[^\]})"'])*)"#).captures_iter(text);
            let quoted = |list: &str| {
                pattern!(r#"(?:"([^"]+)"|'([^']+)')(\s*:)?"#)
                    .captures_iter(list)
                    .filter(|found| found.get(3).is_none())
                    .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str().to_owned()))
                    .collect::<Vec<_>>()
            };
            lines(lists.flat_map(|list| quoted(&list[1])).collect())
        }
        "setup.cfg" | "tox.ini" => {
            let values = data::ini(text).into_iter().flat_map(|(section, keys)| {
                keys.into_iter().filter(move |(key, _)| {
                    section.ends_with("extras_require")
                        || key == "deps"
                        || pattern!(r"^(install|setup|tests)_requires?$").is_match(key)
                })
            });
            lines(
                values
                    .flat_map(|(_, lines)| lines)
                    .filter(|line| !line.contains('{'))
                    .map(|line| pattern!(r"^[\w!,.-]+:\s+").replace(&line, "").into_owned())
                    .collect(),
            )
        }
        _ => lines(text.lines().map(Into::into).collect()),
    }
}

pub(super) fn prefetch_build_tools(project: &Project<'_>) -> String {
    // Build back ends ask for the last three only at run time.
    let wanted = strings(&project.data("pyproject.toml")["build-system"]["requires"]);
    let wanted: Vec<_> =
        wanted.iter().map(String::as_str).chain(["setuptools", "wheel", "editables"]).map(quote).collect();
    format!("{PIP}; pip wheel --quiet --wheel-dir {WHEELS} -- {}", wanted.join(" "))
}

pub(super) fn fetch(project: &Project<'_>, suite: &Suite, arriving: &[&Dependency]) -> Result<Fetch, String> {
    if let Some(odd) = arriving.iter().find(|new| new.source.is_some() && !new.is_from("path")) {
        return Err(format!(
            "fetching {} from {} would run its code",
            odd.name,
            odd.source.as_deref().unwrap_or_default().split(' ').next().unwrap_or_default()
        ));
    }
    let setup = suite.setup.clone().unwrap_or_default();
    if let Some(sync) = setup.split(" && ").find(|part| part.starts_with("uv sync")) {
        // Path dependencies are built from the change's sources later, without network.
        let lock = project.data("uv.lock");
        let is_folder =
            |package: &&Value| ["directory", "editable"].iter().any(|key| package["source"][key].is_string());
        let folders = lock["package"].as_array().into_iter().flatten().filter(is_folder);
        let names = folders.filter_map(|package| package["name"].as_str());
        let skipped: String = names.map(|name| format!(" --no-install-package {}", quote(name))).collect();
        return Ok(Fetch {
            prefetch: None,
            command: format!("{sync} --no-install-workspace{skipped} --no-build"),
            install: suite.setup.clone(),
        });
    }
    let spelled = |one: &Dependency| {
        format!(
            "{}{}{}",
            one.name,
            if one.version.starts_with(|c: char| c.is_ascii_digit()) { "==" } else { "" },
            one.version
        )
    };
    let from_registry = |all: Vec<Dependency>| {
        let wanted = all.iter().filter(|one| one.source.is_none() && !one.version.contains('/'));
        // Several lists may name one package.
        let wanted: BTreeSet<String> = wanted.map(|one| quote(&spelled(one)).into_owned()).collect();
        Vec::from_iter(wanted).join(" ")
    };
    let pyproject = project.data("pyproject.toml");
    let build_tools = strings(&pyproject["build-system"]["requires"])
        .into_iter()
        .chain(["setuptools", "wheel", "editables"].map(Into::into));
    let build_tools = from_registry(build_tools.filter_map(|line| requirement(&line)).collect());
    let download = format!("pip download --quiet --only-binary :all: --find-links {WHEELS} --dest {WHEELS} --");
    // A package counts as missing only if the registry lists no release of it, and does list pip itself.
    let report_missing = "name=${wanted%%[!A-Za-z0-9._-]*}; pip index versions --pre $name >/dev/null 2>&1 || ! pip index versions pip >/dev/null 2>&1 || echo proofbox: no such package: $name; exit 1";
    let wanted = from_registry(arriving.iter().copied().cloned().collect());
    // Two lists may pin one package differently, and only a download of its own shows which package is missing.
    let each = format!(
        "for wanted in {wanted}; do {download} \"$wanted\" || {{ {report_missing}; }}; done; {download} {build_tools}"
    );
    let command =
        format!("{PIP}; mkdir -p {WHEELS}; {download} {wanted} {build_tools} >/dev/null 2>&1 || {{ {each}; }}");
    let installed = "pip freeze --exclude-editable $([ -d .venv ] || echo --user) | grep == >/tmp/installed";
    // `pip freeze` leaves out the installers, which a requirements file may pin like any other package.
    let prefetch = format!(
        "{PIP}; mkdir -p {WHEELS}; for pinned in $(pip freeze --all | grep -E '^(pip|setuptools|wheel)=='); do \
         ! grep -qsiF $pinned *.txt requirements/*.txt || pip wheel --quiet --no-deps --wheel-dir {WHEELS} $pinned; done; \
         ! {{ {installed}; }} || pip wheel --quiet --no-deps --wheel-dir {WHEELS} -r /tmp/installed"
    );
    // Poetry and Pipenv cannot install without network, so pip does, held to the lock.
    let by_pip = |manager: &str, lock: &str, own: &str, all: Vec<Dependency>| {
        let (pins, all) = (from_registry(read(lock, &project.text(lock))), from_registry(all));
        let rest = setup.split(" && ").skip_while(|part| !part.starts_with(manager)).skip(1);
        let rest: String = rest.map(|part| format!(" && {part}")).collect();
        format!(
            "python3 -m venv .venv && printf '%s\\n' {pins} >/tmp/pins && .venv/bin/python -m pip install -c /tmp/pins {own} {all}{rest}"
        )
    };
    let install = if setup.contains("poetry install") {
        let groups = &pyproject["tool"]["poetry"]["group"];
        let mut used = pyproject.clone();
        entries(groups)
            .filter(|(name, group)| group["optional"] == true && !setup.contains(&format!("--with {name}")))
            .for_each(|(name, _)| used["tool"]["poetry"]["group"][name] = Value::Null);
        let is_package = pyproject["tool"]["poetry"]["package-mode"] != false && !setup.contains("--no-root");
        let paths: String =
            local::path_dependencies(project, &used).iter().map(|word| format!(" {}", quote(word))).collect();
        let own = format!("{}{paths}", if is_package { "-e ." } else { "" });
        Some(by_pip("poetry install", "poetry.lock", &own, of_pyproject(&used)))
    } else if setup.split(" && ").any(|part| part.starts_with("pipenv ")) {
        Some(by_pip("pipenv ", "Pipfile.lock", "", read("Pipfile", &project.text("Pipfile"))))
    } else {
        suite.setup.clone()
    };
    Ok(Fetch { prefetch: Some(local::download_build_requirements(Some(&prefetch))), command, install })
}
