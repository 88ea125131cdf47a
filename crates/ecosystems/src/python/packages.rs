//! pip, uv, Poetry and Pipenv as package managers.

use proofbox_syntax::path::{extension, split};
use proofbox_syntax::pattern;
use proofbox_syntax::pattern::Pattern;

use super::detect::{PIP, VENV};
use super::{dependencies, requirements};
use crate::project::Project;
use crate::suite::Suite;
use crate::traits::package_manager::{Dependency, Fetch, FetchView, LockCheck, PackageManager};

pub(super) struct PythonPackages;

impl PackageManager for PythonPackages {
    fn is_manifest(&self, path: &str) -> bool {
        ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "uv.lock", "poetry.lock", "Pipfile", "Pipfile.lock"]
            .contains(&split(path).1)
            || requirements::is_list(path)
    }

    fn dependencies(&self, path: &str, text: &str) -> Vec<Dependency> {
        dependencies::read(path, text)
    }

    fn fetch(&self, project: &Project<'_>, suite: &Suite, arriving: &[&Dependency]) -> Result<Fetch, String> {
        dependencies::fetch(project, suite, arriving)
    }

    fn missing_package_errors(&self) -> Vec<&'static Pattern> {
        vec![pattern!(r"proofbox: no such package: (\S+)"), pattern!(r"requirement (\S+) .*\(from versions: \d")]
    }

    fn counts_in_test_folder(&self, path: &str) -> bool {
        extension(path) == "txt"
    }

    /// `setup.py` is a manifest, but also a program.
    fn fetch_view(&self, path: &str) -> Option<FetchView> {
        match split(path).1 {
            ".python-version" | "uv.toml" => Some(FetchView::Base),
            name => (extension(name) == "py").then_some(FetchView::Hidden),
        }
    }

    fn install_as_of(&self, suite: &mut Suite, day: &str) -> bool {
        let (setup, time) = (suite.setup.clone().unwrap_or_default(), format!("{day}T00:00:00Z"));
        if setup.starts_with("uv ") {
            suite.download_env.insert("UV_EXCLUDE_NEWER".into(), time);
        } else if let Some(installs) = setup.strip_prefix(VENV).filter(|installs| installs.contains(PIP)) {
            let installs = installs.replace(PIP, &format!("{PIP} --uploaded-prior-to {time}"));
            suite.setup = Some(format!("{VENV} && {PIP} --quiet 'pip>=26'{installs}"));
        } else {
            return false;
        }
        true
    }

    fn lock_check(&self, project: &Project<'_>) -> Option<LockCheck> {
        Some(if project.has("uv.lock") {
            LockCheck {
                file: "uv.lock",
                command: "uv lock --locked",
                update: "uv lock",
                // uv resolves, which needs the registry, only if the lock file does not match.
                outdated: pattern!(r"needs to be updated|No solution found"),
                strict_setup: pattern!(r"uv [^&;]*--locked"),
            }
        } else if project.has("Pipfile.lock") && !project.has("poetry.lock") {
            LockCheck {
                file: "Pipfile.lock",
                command: "pipenv verify",
                update: "pipenv lock",
                outdated: pattern!(r"out-of-date"),
                strict_setup: pattern!(r"pipenv [^&;]*--deploy"),
            }
        } else {
            LockCheck {
                file: "poetry.lock",
                command: "poetry check --lock",
                update: "poetry lock",
                outdated: pattern!(r"changed significantly|poetry\.lock is not consistent"),
                strict_setup: pattern!(r"poetry (install|sync)"),
            }
        })
    }
}
