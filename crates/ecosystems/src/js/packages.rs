//! npm, pnpm, yarn and bun as package managers.

use std::collections::BTreeSet;

use proofbox_syntax::path::split;
use proofbox_syntax::pattern;
use proofbox_syntax::pattern::Pattern;

use super::managers::{is_berry, manager};
use super::{dependencies, workspace};
use crate::project::Project;
use crate::suite::Suite;
use crate::traits::package_manager::{Dependency, Fetch, FetchView, LockCheck, PackageManager};

pub(super) struct NodePackages;

impl PackageManager for NodePackages {
    fn is_manifest(&self, path: &str) -> bool {
        let locks =
            ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"];
        locks
            .iter()
            .chain(&["package.json", "pnpm-workspace.yaml", ".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml"])
            .any(|name| *name == split(path).1)
    }

    fn dependencies(&self, path: &str, text: &str) -> Vec<Dependency> {
        dependencies::read(path, text)
    }

    fn links(&self, project: &Project<'_>) -> BTreeSet<String> {
        workspace::links(project)
    }

    fn fetch(&self, project: &Project<'_>, suite: &Suite, arriving: &[&Dependency]) -> Result<Fetch, String> {
        dependencies::fetch(project, suite, arriving)
    }

    fn missing_package_errors(&self) -> Vec<&'static Pattern> {
        vec![
            pattern!(r"404 .*'([^']+)' (?:is not in|could not be found)"),
            pattern!(r"No matching version found for (\S+?)\.?\s"),
            pattern!(r"(\S+) is not in the npm registry"),
            pattern!(r#"/([^/\s]+): Not found|Couldn't find (?:package|any versions for) "([^"]+)""#),
        ]
    }

    fn fetch_view(&self, path: &str) -> Option<FetchView> {
        pattern!(r"(^|/)(\.npmrc|bunfig\.toml|\.yarnrc(\.yml)?|\.yarn/(releases|plugins)/.*)$")
            .is_match(path)
            .then_some(FetchView::Base)
    }

    fn install_as_of(&self, suite: &mut Suite, day: &str) -> bool {
        let resolves = suite.setup.as_deref().is_some_and(|setup| pattern!(r"\bnpm (install|i)\b").is_match(setup));
        suite.download_env.extend(resolves.then(|| ("npm_config_before".into(), day.into())));
        resolves
    }

    fn lock_check(&self, project: &Project<'_>) -> Option<LockCheck> {
        Some(lock_check(project))
    }
}

fn lock_check(project: &Project<'_>) -> LockCheck {
    match manager(project, &project.data("package.json")) {
        "pnpm" => LockCheck {
            file: "pnpm-lock.yaml",
            command: "pnpm install --frozen-lockfile --lockfile-only --ignore-scripts --offline",
            update: "pnpm install",
            outdated: pattern!(r"ERR_PNPM_\w*LOCKFILE"),
            // pnpm's default in CI is a frozen lock file.
            strict_setup: pattern!(r"--frozen-lockfile|pnpm (ci|i|install) *($|[&;)])"),
        },
        "yarn" if is_berry(project) => LockCheck {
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
        "bun" => LockCheck {
            file: "bun.lock",
            command: "bun install --frozen-lockfile --dry-run",
            update: "bun install",
            outdated: pattern!(r"lockfile had changes"),
            strict_setup: pattern!(r"--frozen-lockfile|bun ci\b"),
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
