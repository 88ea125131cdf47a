//! Python: pip, uv and Poetry; pytest and unittest; mypy and pyright.

mod detect;
mod requirements;

use proofbox_model::text::line_at;

use crate::project::{extension, listed, split};
use crate::shell::quote;
use crate::syntax::Parsed;
use crate::{Detected, Diagnostics, Ecosystem, Project, Suite, data, errors_matching, pattern};

/// Holds the build requirements, so that the project can be installed again without network.
pub(crate) const WHEELS: &str = "/sandbox/home/.proofbox/wheels";

pub(crate) struct Python;

impl Ecosystem for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn marks_project(&self, name: &str) -> bool {
        ["pyproject.toml", "setup.py", "requirements.txt", "tox.ini", "pytest.ini", "manage.py"].contains(&name)
    }

    fn is_manifest(&self, path: &str) -> bool {
        ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "uv.lock", "poetry.lock"].contains(&split(path).1)
            || requirements::is_list(path)
    }

    fn covers(&self, outer: &Project<'_>, inner: &str) -> bool {
        let own_project = ["pyproject.toml", "setup.py"].iter().any(|name| outer.has(&format!("{inner}/{name}")));
        !own_project
            || listed(&data::strings(&outer.data("pyproject.toml")["tool"]["uv"]["workspace"]["members"]), inner)
    }

    fn detect(&self, project: &Project<'_>) -> Option<Detected> {
        detect::detect(project)
    }

    fn complete(&self, project: &Project<'_>, suite: &mut Suite) {
        let mut offline = suite.refresh.iter().chain(suite.builds.iter().map(|build| &build.command));
        let installs =
            offline.any(|command| pattern!(r"pip3? install").is_match(command) && !command.starts_with("uv "));
        if installs && (project.has("pyproject.toml") || project.has("setup.py")) {
            // Back ends ask for the last three only once they run.
            let wanted = data::strings(&project.data("pyproject.toml")["build-system"]["requires"]);
            let wanted = wanted
                .iter()
                .map(String::as_str)
                .chain(["setuptools", "wheel", "editables"])
                .map(quote)
                .collect::<Vec<_>>();
            suite.stock = Some(format!("python3 -m pip wheel --quiet --wheel-dir {WHEELS} {}", wanted.join(" ")));
        }
    }

    fn parse(&self, path: &str, text: &str) -> Option<Parsed> {
        matches!(extension(path), "py" | "pyi").then(|| match ruff_python_parser::parse_module(text) {
            Ok(_) => Parsed::Sound,
            Err(error) => Parsed::wrong(Some(line_at(text, error.location.start().into())), error.error),
        })
    }

    /// mypy's format is also that of C compilers.
    fn diagnostics(&self, output: &str) -> Diagnostics {
        let mypy = pattern!(
            r"(?m)^\s*(?<path>[^\s:][^:\n]*):(?<line>\d+)(:\d+)*: (fatal )?error: (?<message>.*?)(  \[(?<code>[\w-]+)\])?$"
        );
        let pyright = pattern!(
            r"(?m)^ +(?<path>/[^:\n]+):(?<line>\d+):\d+ - error: (?<message>.*?)(?:(?<detail>(\n *\xa0.*?)*?) \((?<code>report\w+)\)$|$)"
        );
        let errors = [mypy, pyright].iter().flat_map(|format| errors_matching(format, output)).collect();
        Diagnostics { errors, incomplete: output.contains("errors prevented further checking") }
    }

    fn is_harness(&self, path: &str) -> bool {
        let name = split(path).1;
        is_test_file(name)
            || ["conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", ".coveragerc"]
                .contains(&name)
    }

    fn graft(&self, path: &str, product: &str, harness: &str) -> Option<String> {
        match split(path).1 {
            "pyproject.toml" => data::graft(path, product, harness, &["tool/pytest", "tool/coverage"]),
            "setup.cfg" => Some(data::graft_ini(product, harness, "tool:pytest")),
            "tox.ini" => Some(data::graft_ini(product, harness, "pytest")),
            _ => None,
        }
    }
}

fn is_test_file(name: &str) -> bool {
    pattern!(r"^(test_.*|.*_tests?|tests)\.py$").is_match(name)
}
