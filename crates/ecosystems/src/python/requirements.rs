//! Where Python projects say what their tests need.

use proofbox_report::{Version, WantedVersion};
use proofbox_syntax::data::{entries, strings};
use proofbox_syntax::path::split;
use proofbox_syntax::{data, pattern};
use serde_json::Value;

use crate::project::Project;

const FOR_TESTS: [&str; 3] = ["test", "tests", "testing"];
const FOR_DEVELOPMENT: [&str; 3] = ["dev", "develop", "development"];

pub(super) fn is_list(path: &str) -> bool {
    pattern!(r"(^|/)(requirements/[^/]*|[^/]*(requirements|constraints)[^/]*)\.txt$").is_match(path)
}

/// The normalised name of the package that a requirement asks for.
pub(super) fn name_of(requirement: &str) -> String {
    let name =
        requirement.trim().split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next().unwrap_or_default();
    pattern!(r"[-_.]+").replace_all(name, "-").to_ascii_lowercase()
}

/// From `requires-python`, or Poetry's `python`. Only the lines of releases count, and not their patches.
pub(super) fn supported_pythons(pyproject: &Value) -> Option<WantedVersion> {
    let range = pyproject["project"]["requires-python"]
        .as_str()
        .or(pyproject["tool"]["poetry"]["dependencies"]["python"].as_str())?;
    let minor = |bound: &regex::Regex| bound.captures(range).and_then(|found| found[1].parse::<u32>().ok());
    let lowest = minor(pattern!(r"(?:^|[\s,])(?:>=?|~=?|\^|==)?\s*3\.(\d\d?)\b"))?;
    let below = minor(pattern!(r"<\s*3\.(\d\d?)(?:\.0)?(?:[\s,]|$)")).map(|minor| minor.saturating_sub(1));
    let only = pattern!(r"^\s*((==)?\s*3\.\d+\.\*|~\s*3\.\d+|(~=|==)\s*3\.\d+\.\d+)").is_match(range).then_some(lowest);
    let highest = below.or(minor(pattern!(r"<=?\s*3\.(\d\d?)\b"))).or(only);
    Some(match highest {
        Some(highest) => WantedVersion::one_of((lowest..=highest).map(|minor| Version(vec![3, minor])).collect()),
        None => WantedVersion::AtLeast(Version(vec![3, lowest])),
    })
}

/// What to install beyond the project and its own dependencies.
#[derive(Default)]
pub(super) struct Needs {
    pub extras: Vec<String>,
    pub groups: Vec<String>,
    pub lists: Vec<String>,
    pub packages: Vec<String>,
}

impl Needs {
    pub fn named_for_tests(project: &Project<'_>, pyproject: &Value) -> Self {
        Self::named(project, pyproject, &FOR_TESTS)
    }

    /// What is named for tests; if nothing is, what is named for development.
    pub fn of(project: &Project<'_>, pyproject: &Value) -> Self {
        let mut needs = Self::named_for_tests(project, pyproject);
        if needs.is_empty() {
            needs = Self::of_tox(project, pyproject);
        }
        if needs.is_empty() {
            needs = Self::named(project, pyproject, &FOR_DEVELOPMENT);
        }
        needs
    }

    /// The names of the packages that these needs ask for directly.
    pub fn names(&self, project: &Project<'_>, pyproject: &Value) -> Vec<String> {
        let extras =
            self.extras.iter().flat_map(|extra| strings(&pyproject["project"]["optional-dependencies"][extra]));
        let groups = self.groups.iter().flat_map(|name| group(pyproject, name, 0));
        let lists = self.lists.iter().flat_map(|path| listed_in(&project.text(path)));
        extras
            .chain(groups)
            .chain(lists)
            .chain(self.packages.clone())
            .map(|requirement| name_of(&requirement))
            .collect()
    }

    fn is_empty(&self) -> bool {
        self.extras.is_empty() && self.groups.is_empty() && self.lists.is_empty() && self.packages.is_empty()
    }

    fn named(project: &Project<'_>, pyproject: &Value, names: &[&str]) -> Self {
        let (setup_py, setup_cfg) = (project.text("setup.py"), data::ini(&project.text("setup.cfg")));
        let tool = &pyproject["tool"];
        let is_extra = |name: &&&str| {
            let extras_in_setup_py = setup_py.contains("extras_require")
                && [format!("'{name}':"), format!("\"{name}\":")].iter().any(|key| setup_py.contains(key));
            let tables = [
                &pyproject["project"]["optional-dependencies"],
                &tool["poetry"]["extras"],
                &tool["setuptools"]["dynamic"]["optional-dependencies"],
            ];
            tables.iter().any(|table| table.get(name).is_some())
                || extras_in_setup_py
                || setup_cfg.get("options.extras_require").is_some_and(|extras| extras.contains_key(**name))
        };
        let is_group = |name: &&&str| {
            [&pyproject["dependency-groups"], &tool["poetry"]["group"]].iter().any(|table| table.get(name).is_some())
        };
        let list = |name: &str| {
            let spellings = [
                "requirements-_.txt",
                "requirements__.txt",
                "_-requirements.txt",
                "__requirements.txt",
                "requirements/_.txt",
                "_/requirements.txt",
            ];
            let spelled = |spelling: &str| match spelling.strip_prefix('_') {
                Some(rest) => format!("{name}{rest}"),
                None => spelling.replace("_.txt", &format!("{name}.txt")),
            };
            spellings.map(spelled).into_iter().find(|path| project.has(path))
        };
        let mut packages = Vec::new();
        if names == FOR_TESTS {
            packages.extend(
                ["hatch-test", "test", "tests"]
                    .iter()
                    .flat_map(|env| {
                        ["dependencies", "extra-dependencies"].map(|key| strings(&tool["hatch"]["envs"][env][key]))
                    })
                    .flatten(),
            );
            packages.extend(
                setup_cfg.get("options").and_then(|options| options.get("tests_require").cloned()).unwrap_or_default(),
            );
            let listed = pattern!(r"tests_require\s*=\s*\[([^\]]*)\]")
                .captures(&setup_py)
                .map(|list| list[1].to_owned())
                .unwrap_or_default();
            packages.extend(
                pattern!(r#""([^"]+)"|'([^']+)'"#)
                    .find_iter(&listed)
                    .map(|quoted| listed[quoted.start() + 1..quoted.end() - 1].to_owned()),
            );
        }
        packages.extend(names.iter().flat_map(|name| strings(&tool["pdm"]["dev-dependencies"][name])));
        Self {
            extras: names.iter().filter(is_extra).map(ToString::to_string).collect(),
            groups: names.iter().filter(is_group).map(ToString::to_string).collect(),
            lists: names.iter().filter_map(|name| list(name)).collect(),
            packages,
        }
    }

    fn of_tox(project: &Project<'_>, pyproject: &Value) -> Self {
        let tox = &pyproject["tool"]["tox"];
        let ini = data::ini(&(project.text("tox.ini") + "\n" + tox["legacy_tox_ini"].as_str().unwrap_or_default()));
        let own_file = project.data("tox.toml");
        let values = |key: &str| {
            let lines = ini.get("testenv").and_then(|env| env.get(key).cloned()).unwrap_or_default();
            let lines = lines
                .into_iter()
                .chain(strings(&tox["env_run_base"][key]))
                .chain(strings(&own_file["env_run_base"][key]));
            // Lines for some environments only, and substitutions, are left to tox.
            let lines = lines.map(|line| line.replace("{toxinidir}/", "").replace("{tox_root}/", ""));
            lines.filter(|line| !line.contains('{') && !pattern!(r"^[\w!,.-]+:\s").is_match(line)).collect::<Vec<_>>()
        };
        let names = |key: &str| {
            values(key).iter().flat_map(|line| line.split(',')).map(|name| name.trim().to_owned()).collect()
        };
        let (options, packages): (Vec<_>, Vec<_>) =
            values("deps").into_iter().partition(|line| line.starts_with(['-', '.']));
        let lists = options
            .iter()
            .filter_map(|line| Some(line.strip_prefix("-r")?.trim().to_owned()))
            .filter(|path| project.has(path));
        Self { extras: names("extras"), groups: names("dependency_groups"), lists: lists.collect(), packages }
    }
}

/// A dependency group with the groups that it includes. Older pips know no groups.
pub(super) fn group(pyproject: &Value, name: &str, depth: u8) -> Vec<String> {
    let item = |item: &Value| match (item.as_str(), item["include-group"].as_str()) {
        (Some(requirement), _) => vec![requirement.to_owned()],
        (None, Some(included)) if depth < 8 => group(pyproject, included, depth + 1),
        _ => Vec::new(),
    };
    pyproject["dependency-groups"][name].as_array().into_iter().flatten().flat_map(item).collect()
}

fn listed_in(text: &str) -> Vec<String> {
    text.lines().filter_map(|line| line.split(['#', ';', '\\']).next()).map(|line| line.replace(' ', "")).collect()
}

/// The project's own requirement for a tool, wherever it stands. An exact one is preferred.
pub(super) fn declared(project: &Project<'_>, pyproject: &Value, tool: &str) -> Option<String> {
    let tables = [&pyproject["dependency-groups"], &pyproject["project"]["optional-dependencies"]];
    let mut all: Vec<String> = tables.into_iter().flat_map(entries).flat_map(|(_, list)| strings(list)).collect();
    let lists = project.paths().into_iter().filter(|path| is_list(path) && !split(path).0.contains('/'));
    all.extend(lists.flat_map(|path| listed_in(&project.text(path))));
    all.extend(data::ini(&project.text("tox.ini")).into_values().filter_map(|mut env| env.remove("deps")).flatten());
    for lock in ["uv.lock", "poetry.lock"].map(|name| project.data(name)) {
        let locked = lock["package"].as_array().into_iter().flatten().filter(|package| package["name"] == tool);
        all.extend(locked.filter_map(|package| Some(format!("{tool}=={}", package["version"].as_str()?))));
    }
    let hooks = project.text(".pre-commit-config.yaml");
    let hook = pattern!(r#"(?:mirrors-(mypy)|(pyright)-python)\S*\s+rev: ['"]?v?(\d+\.[\d.]+)"#).captures_iter(&hooks);
    all.extend(hook.map(|found| found.extract().1).map(|[name, version]| format!("{name}=={version}")));
    all.into_iter()
        .filter(|requirement| name_of(requirement) == tool)
        .min_by_key(|requirement| !requirement.contains("=="))
}
