//! How to ask each package manager whether its lock file matches the manifests.

use std::collections::BTreeSet;

use proofbox_report::Files;

use crate::project::{Project, below, split};
use crate::{ECOSYSTEMS, Pattern, Suite, js, pattern};

/// A command that needs no network, and succeeds if the lock file matches the manifests.
#[derive(Clone, Copy)]
pub struct LockCheck {
    /// The lock file's name, in the suite's folder.
    pub file: &'static str,
    pub command: &'static str,
    /// The command that brings the lock file up to date.
    pub update: &'static str,
    /// What the command prints for a lock file that does not match. It can fail for other reasons.
    outdated: &'static Pattern,
    /// A setup that installs with these words refuses such a lock file.
    strict_setup: &'static Pattern,
}

impl LockCheck {
    /// The lines of the command's output that say that the lock file does not match, if it says so.
    pub fn complaint(&self, output: &str) -> Option<String> {
        let lines: Vec<&str> = output.lines().skip_while(|line| !self.outdated.is_match(line)).take(6).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// Whether the suite's setup fails if the lock file is out of date.
    pub fn is_enforced_by(&self, suite: &Suite) -> bool {
        suite.setup.as_deref().is_some_and(|setup| self.strict_setup.is_match(setup))
    }
}

fn of_js(project: &Project<'_>) -> LockCheck {
    match js::manager(project, &project.data("package.json")) {
        "pnpm" => LockCheck {
            file: "pnpm-lock.yaml",
            command: "pnpm install --frozen-lockfile --lockfile-only --ignore-scripts --offline",
            update: "pnpm install",
            outdated: pattern!(r"ERR_PNPM_\w*LOCKFILE"),
            // pnpm's default in CI is a frozen lock file.
            strict_setup: pattern!(r"--frozen-lockfile|pnpm (ci|i|install) *($|[&;)])"),
        },
        "yarn" if js::is_berry(project) => LockCheck {
            file: "yarn.lock",
            command: "YARN_ENABLE_NETWORK=0 yarn install --immutable --mode=skip-build",
            update: "yarn install",
            // The second is a request to the registry, for a range that the lock file lacks.
            outdated: pattern!(r"YN0028|YN0080"),
            strict_setup: pattern!(r"--immutable|--frozen-lockfile"),
        },
        "yarn" => LockCheck {
            file: "yarn.lock",
            command: "yarn install --frozen-lockfile --ignore-scripts --offline",
            update: "yarn install",
            outdated: pattern!(r"lockfile needs to be updated|in our cache"),
            strict_setup: pattern!(r"--frozen-lockfile"),
        },
        _ => LockCheck {
            file: if project.has("npm-shrinkwrap.json") { "npm-shrinkwrap.json" } else { "package-lock.json" },
            command: "npm ci --dry-run --ignore-scripts",
            update: "npm install",
            outdated: pattern!(r"can only install|ERESOLVE"),
            strict_setup: pattern!(r"npm (ci|clean-install)\b"),
        },
    }
}

fn of_ecosystem(name: &str, project: &Project<'_>) -> Option<LockCheck> {
    let check = match name {
        "js" => of_js(project),
        "rust" => LockCheck {
            file: "Cargo.lock",
            command: "cargo fetch --locked",
            update: "cargo fetch",
            outdated: pattern!(r"--(locked|frozen) was passed"),
            strict_setup: pattern!(r"cargo [^&;]*--(locked|frozen)"),
        },
        "python" if project.has("uv.lock") => LockCheck {
            file: "uv.lock",
            command: "uv lock --locked",
            update: "uv lock",
            // uv resolves, which needs the registry, only if the lock file does not match.
            outdated: pattern!(r"needs to be updated|No solution found"),
            strict_setup: pattern!(r"uv [^&;]*--locked"),
        },
        "python" => LockCheck {
            file: "poetry.lock",
            command: "poetry check --lock",
            update: "poetry lock",
            outdated: pattern!(r"changed significantly|poetry\.lock is not consistent"),
            strict_setup: pattern!(r"poetry (install|sync)"),
        },
        _ => return None,
    };
    project.has(check.file).then_some(check)
}

/// The checks for the suite's lock files whose manifests, or which themselves, are among the `changed` paths.
pub fn checks(files: &dyn Files, suite: &Suite, changed: &BTreeSet<String>) -> Vec<LockCheck> {
    let project = Project { files, dir: &suite.dir };
    let in_use = ECOSYSTEMS.into_iter().filter(|ecosystem| suite.configured || suite.ecosystem == ecosystem.name());
    let touched = in_use.filter(|ecosystem| {
        let manifests = changed.iter().filter(|path| ecosystem.is_manifest(path));
        manifests
            .filter_map(|path| below(&suite.dir, path))
            .any(|path| !path.contains('/') || ecosystem.covers(&project, split(path).0))
    });
    touched.filter_map(|ecosystem| of_ecosystem(ecosystem.name(), &project)).collect()
}
