//! Python: pip, uv and Poetry; pytest and unittest; mypy and pyright.

mod calls;
mod checkers;
mod commands;
mod coverage;
mod dependencies;
mod detect;
mod diagnostics;
mod installs;
mod linters;
mod local;
mod nox;
mod packages;
mod places;
mod requirements;
mod runners;
mod tasks;
mod toolchain;
mod tox;

use std::ops::Range;

use proofbox_report::WantedVersion;
use proofbox_syntax::changed::Collector;
use proofbox_syntax::path::split;
use proofbox_syntax::{Language, data, languages, pattern};

use crate::ci::declared::Declared;
use crate::project::{Project, listed};
use crate::suite::Suite;
use crate::traits::call_harness::CallHarness;
use crate::traits::checker::Checker;
use crate::traits::command_reader::CommandReader;
use crate::traits::ecosystem::{Detected, Ecosystem, Exclusions, TestSetup};
use crate::traits::package_manager::PackageManager;
use crate::traits::runner::TestRunner;
use crate::traits::toolchain::Toolchain;

pub(crate) struct Python;

impl Ecosystem for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn toolchain(&self) -> &'static Toolchain {
        &toolchain::TOOLCHAIN
    }

    fn language(&self) -> Option<&'static dyn Language> {
        Some(&languages::Python)
    }

    fn package_manager(&self) -> Option<&'static dyn PackageManager> {
        Some(&packages::PythonPackages)
    }

    fn runners(&self) -> &'static [&'static dyn TestRunner] {
        &[&runners::PYTEST, &runners::UNITTEST]
    }

    fn checkers(&self) -> &'static [&'static dyn Checker] {
        &[&diagnostics::Mypy, &diagnostics::Pyright]
    }

    fn call_harness(&self) -> Option<&'static dyn CallHarness> {
        Some(&calls::PythonCalls)
    }

    fn project_markers(&self) -> &'static [&'static str] {
        detect::PROJECT_MARKERS
    }

    fn covers(&self, outer: &Project<'_>, inner: &str) -> bool {
        let own_project = ["pyproject.toml", "setup.py"].iter().any(|name| outer.has(&format!("{inner}/{name}")));
        !own_project
            || listed(&data::strings(&outer.data("pyproject.toml")["tool"]["uv"]["workspace"]["members"]), inner)
    }

    fn detect(&self, project: &Project<'_>, declared: &Declared) -> Option<Detected> {
        detect::detect(project, declared)
    }

    fn command_reader(&self) -> Option<&'static dyn CommandReader> {
        Some(&commands::PythonCommands)
    }

    fn supported_versions(&self, project: &Project<'_>) -> Option<(WantedVersion, &'static str)> {
        let of_host = project.text("runtime.txt").trim().strip_prefix("python-").and_then(WantedVersion::parse);
        let of_manifest =
            || Some((requirements::supported_pythons(&project.data("pyproject.toml"))?, "pyproject.toml"));
        of_host.map(|wanted| (wanted, "runtime.txt")).or_else(of_manifest)
    }

    fn complete(&self, project: &Project<'_>, suite: &mut Suite) {
        let mut offline = suite.refresh.iter().chain(suite.builds.iter().map(|build| &build.command));
        let installs =
            offline.any(|command| pattern!(r"pip3? install").is_match(command) && !command.starts_with("uv "));
        if installs && (project.has("pyproject.toml") || project.has("setup.py")) {
            suite.prefetch = Some(dependencies::prefetch_build_tools(project));
        }
        local::reinstall_on_refresh(suite);
    }

    fn swap_tests(&self, path: &str, product: &str, harness: &str) -> Option<String> {
        match split(path).1 {
            "pyproject.toml" => data::swap_keys(path, product, harness, &["tool/pytest", "tool/coverage"]),
            "setup.cfg" => Some(data::swap_ini_section(product, harness, "tool:pytest")),
            "tox.ini" => Some(data::swap_ini_section(product, harness, "pytest")),
            _ => None,
        }
    }

    fn is_fallback(&self) -> bool {
        true
    }

    fn attach(&self, setup: &mut TestSetup<'_>) {
        runners::attach(setup);
    }

    fn collector(&self, name: &str, _markers: Range<u32>) -> Option<Collector> {
        Some(coverage::collector(name))
    }

    fn coverage_exclusions(&self, project: &Project<'_>) -> Exclusions {
        coverage::exclusions(project)
    }

    fn is_tooling(&self, name: &str, at_root: bool) -> bool {
        let settings = pattern!(
            r"^(noxfile\.py|(ruff|uv|hatch|pdm|poetry|towncrier|ty)\.toml|mypy\.ini|pylintrc|pyrightconfig\.json|MANIFEST\.in|requirements.*\.in)$"
        );
        name.ends_with(".pyi") || name == "py.typed" || (at_root && settings.is_match(name))
    }

    fn home_files(&self) -> Vec<(String, String)> {
        runners::home_files().collect()
    }
}
