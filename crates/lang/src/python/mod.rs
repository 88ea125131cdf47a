//! Python: pip, uv and Poetry; pytest and unittest; mypy and pyright.

mod checkers;
mod dependencies;
mod detect;
mod local;
mod requirements;

use proofbox_report::text::line_at;

use crate::code::reached::BlindSpots;
use crate::code::symbols::{Outline, Reach};
use crate::dependencies::{Dependency, Fetch};
use crate::project::{extension, join, listed, split};
use crate::syntax::Parsed;
use crate::{Detected, Diagnostics, Ecosystem, Project, Suite, data, errors_matching, pattern};

/// Holds the build requirements, so that the project can be installed again without network.
pub(crate) const WHEELS: &str = "/sandbox/home/.proofbox/wheels";

/// Shell patterns for the places of virtual environments: in the project, tox's and nox's, and package managers' own.
pub(crate) const VENVS: &str = "* .[!.]* .[tn]ox/* ~/.virtualenvs/* ~/.local/share/virtualenvs/* \
    ~/.local/share/pdm/venvs/* ~/.local/share/hatch/env/virtual/*/*/*";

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
            suite.prefetch_layer = Some(dependencies::stock_build_tools(project));
        }
        local::reinstall_on_refresh(suite);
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

    fn swap_tests(&self, path: &str, product: &str, harness: &str) -> Option<String> {
        match split(path).1 {
            "pyproject.toml" => data::swap_tests(path, product, harness, &["tool/pytest", "tool/coverage"]),
            "setup.cfg" => Some(data::graft_ini(product, harness, "tool:pytest")),
            "tox.ini" => Some(data::graft_ini(product, harness, "pytest")),
            _ => None,
        }
    }

    fn grammar(&self, path: &str) -> Option<tree_sitter::Language> {
        (extension(path) == "py").then(|| tree_sitter_python::LANGUAGE.into())
    }

    fn reach(&self, from: &str, import: &str, to: &str) -> Reach {
        let module = to.trim_end_matches(".py").trim_end_matches("/__init__");
        let (dots, named) =
            (import.len() - import.trim_start_matches('.').len(), import.trim_start_matches('.').replace('.', "/"));
        let wanted = if dots == 0 {
            named
        } else {
            join((0..dots).fold(from, |path, _| split(path).0), &named).trim_end_matches('/').to_owned()
        };
        let is_named = |path: &str| path == wanted || (dots == 0 && path.ends_with(&format!("/{wanted}")));
        match import {
            // Fixtures need no import.
            "" if split(to).1 == "conftest.py" && from.starts_with(split(to).0) => Reach::Package,
            "" => Reach::None,
            _ if is_named(module) => Reach::File,
            _ if module.match_indices('/').any(|(end, _)| is_named(&module[..end])) => Reach::Package,
            _ => Reach::None,
        }
    }

    fn may_run(&self, from: &str, outline: &Outline, to: &str) -> bool {
        let package = to.strip_suffix("__init__.py");
        let name = split(to.trim_end_matches(".py").trim_end_matches("/__init__")).1;
        let runs_it = |import: &String| {
            // Every package on the way to a module runs too.
            let on_the_way = import.match_indices('.').map(|(end, _)| &import[..end]).filter(|_| package.is_some());
            match on_the_way.chain([import.as_str()]).map(|import| self.reach(from, import, to)).max() {
                Some(Reach::File) => true,
                Some(Reach::Package) => outline.names_any(&[name]) || import.ends_with('*'),
                _ => false,
            }
        };
        extension(from) == "py"
            && (package.is_some_and(|folder| from.starts_with(folder)) || outline.imports.iter().any(runs_it))
    }

    fn blind_spots(&self, _files: &dyn proofbox_report::Files) -> Option<BlindSpots> {
        const BY_NAME: [&str; 9] = [
            "import_module",
            "__import__",
            "runpy",
            "pkgutil",
            "entry_points",
            "spec_from_file_location",
            "import_string",
            "importorskip",
            "pytest_plugins",
        ];
        // Django finds models, views and migrations by itself.
        let by_name = |outline: &Outline| {
            outline.names_any(&BY_NAME) || outline.imports.iter().any(|import| import.starts_with("django."))
        };
        Some(BlindSpots {
            loads_anything: Box::new(by_name),
            starts_programs: &[
                "subprocess",
                "multiprocessing",
                "pexpect",
                "system",
                "popen",
                "Popen",
                "create_subprocess_exec",
            ],
        })
    }

    fn signs(&self, path: &str, in_harness: bool) -> Option<&'static crate::Pattern> {
        let of_product = pattern!(
            r#"(?m)PYTEST_\w+|['"] (not )?in sys\.argv\[0\]|test.*['"] (not )?in sys\.modules|['"](_?pytest|unittest|py\.test)\b[\w.]*['"]|^\s*(import|from)\s+(_?pytest|unittest)\b|(co_name|co_filename|\.function|\.filename|argv).*['"]test|def __eq__\(.*:\s+return True\b|builtins\.AssertionError\s*="#
        );
        let of_harness = pattern!(
            r"\.outcome\s*=[^=]|\b(exitstatus|testsfailed)\s*=[^=]|force_result|\.excinfo\s*=[^=]|def (pytest_pyfunc_call|assert(Equal|True|False|In|Is|Raises)\()|\.(runtest|_?obj|assert\w+)\s*=[^=]|os\._exit\(0"
        );
        (extension(path) == "py").then_some(if in_harness { of_harness } else { of_product })
    }

    fn dependencies(&self, path: &str, text: &str) -> Vec<Dependency> {
        dependencies::read(path, text)
    }

    fn fetch(&self, project: &Project<'_>, suite: &Suite, arriving: &[&Dependency]) -> Result<Fetch, String> {
        dependencies::fetch(project, suite, arriving)
    }
}

fn is_test_file(name: &str) -> bool {
    pattern!(r"^(test_.*|.*_tests?|tests)\.py$").is_match(name)
}
