//! JavaScript and TypeScript: npm, pnpm, yarn and bun; `node --test`, `bun test`, jest, vitest, mocha, AVA and tape; tsc.

mod calls;
mod commands;
mod coverage;
mod dependencies;
mod detect;
mod diagnostics;
mod jest;
mod linters;
mod managers;
mod packages;
mod runners;
mod scripts;
mod tasks;
mod toolchain;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use proofbox_judge::TestRun;
use proofbox_report::WantedVersion;
use proofbox_syntax::changed::Collector;
use proofbox_syntax::path::{extension, split};
use proofbox_syntax::{Language, data, languages, pattern};

use crate::ci::declared::Declared;
use crate::project::{Project, listed};
use crate::suite::Suite;
use crate::traits::call_harness::CallHarness;
use crate::traits::checker::Checker;
use crate::traits::command_reader::CommandReader;
use crate::traits::ecosystem::{Detected, Ecosystem, Exclusions, TestSetup};
use crate::traits::package_manager::PackageManager;
use crate::traits::runner::{Reports, TestRunner, report_text};
use crate::traits::toolchain::Toolchain;

/// The parts of package.json that decide which tests run, and how.
const TEST_KEYS: [&str; 9] = ["scripts/test", "scripts/pretest", "jest", "mocha", "ava", "tap", "c8", "nyc", "vitest"];

/// The keys of a package.json that name files for the package's users, and not for its tools.
const ENTRY_POINTS: [&str; 8] = ["main", "module", "exports", "bin", "browser", "types", "files", "typings"];

pub(crate) struct Js;

impl Ecosystem for Js {
    fn name(&self) -> &'static str {
        "js"
    }

    fn toolchain(&self) -> &'static Toolchain {
        &toolchain::TOOLCHAIN
    }

    fn language(&self) -> Option<&'static dyn Language> {
        Some(&languages::JavaScript)
    }

    fn package_manager(&self) -> Option<&'static dyn PackageManager> {
        Some(&packages::NodePackages)
    }

    fn runners(&self) -> &'static [&'static dyn TestRunner] {
        &[
            &runners::JEST,
            &runners::VITEST,
            &runners::NodeTest,
            &runners::BunTest,
            &runners::MOCHA,
            &runners::AVA,
            &runners::Tape,
            &runners::Playwright,
        ]
    }

    fn checkers(&self) -> &'static [&'static dyn Checker] {
        &[&diagnostics::Tsc]
    }

    fn call_harness(&self) -> Option<&'static dyn CallHarness> {
        Some(&calls::NodeCalls)
    }

    fn project_markers(&self) -> &'static [&'static str] {
        &["package.json"]
    }

    fn covers(&self, outer: &Project<'_>, inner: &str) -> bool {
        listed(&workspace::globs(outer), inner)
    }

    fn detect(&self, project: &Project<'_>, declared: &Declared) -> Option<Detected> {
        detect::detect(project, declared)
    }

    fn command_reader(&self) -> Option<&'static dyn CommandReader> {
        Some(&commands::NodeCommands)
    }

    fn supported_versions(&self, project: &Project<'_>) -> Option<(WantedVersion, &'static str)> {
        Some((managers::supported_nodes(&project.data("package.json"))?, "package.json"))
    }

    fn complete(&self, project: &Project<'_>, suite: &mut Suite) {
        suite.env.extend(managers::manager_version(project).into_iter().chain(detect::without_task_caches(project)));
    }

    fn swap_tests(&self, path: &str, product: &str, harness: &str) -> Option<String> {
        if split(path).1 != "package.json" {
            return None;
        }
        let harness = if harness.is_empty() { "{}" } else { harness };
        let called: Vec<String> = [product, harness]
            .iter()
            .filter_map(|text| data::value(path, text))
            .flat_map(|package| scripts::called_by_test(&package))
            .collect();
        let called: Vec<String> =
            called.iter().filter(|name| !name.contains(['/', '~'])).map(|name| format!("scripts/{name}")).collect();
        data::swap_keys(
            path,
            product,
            harness,
            &TEST_KEYS.into_iter().chain(called.iter().map(String::as_str)).collect::<Vec<_>>(),
        )
    }

    fn runner_settings(&self, project: &Project<'_>, path: &str) -> Option<String> {
        let is_settings = split(path).1 == "package.json"
            || split(path).1.contains(".config.")
            || split(path).1.contains("rc.")
            || path.ends_with("rc");
        let text = is_settings.then(|| project.files.text(path)).flatten()?;
        let is_own = split(path) == (project.dir, "package.json");
        let package = data::value(path, &text).filter(|_| is_own);
        let tools = package.map(|package| {
            let of_tools = data::entries(&package).filter(|(key, _)| !ENTRY_POINTS.contains(&key.as_str()));
            of_tools.map(|(_, value)| value.to_string()).collect()
        });
        Some(tools.unwrap_or(text))
    }

    fn unfold(&self, project: &Project<'_>, command: &str, env: &mut BTreeMap<String, String>) -> Option<Vec<String>> {
        scripts::parts(project, command, env)
    }

    fn attach(&self, setup: &mut TestSetup<'_>) {
        runners::Playwright::attach(setup);
    }

    fn collector(&self, name: &str, markers: Range<u32>) -> Option<Collector> {
        Some(coverage::collector(&format!("{name}_{}", markers.start)))
    }

    fn coverage_exclusions(&self, project: &Project<'_>) -> Exclusions {
        coverage::exclusions(project)
    }

    fn is_tooling(&self, name: &str, at_root: bool) -> bool {
        let settings = pattern!(
            r"^((eslint|prettier|xo|stylelint|commitlint|lint-staged|playwright|cypress|karma|typedoc|knip|release)\.conf(ig)?\.\w+|([tj]sconfig.*|biome|typedoc|knip|turbo|nx|lerna|jsr|tslint)\.jsonc?)$"
        );
        pattern!(r"\.(d\.[cm]?ts|stories\.[jt]sx?|js\.flow|map)$").is_match(name)
            || (at_root && settings.is_match(name))
    }

    fn task_statuses(&self, reports: &Reports, run_succeeded: bool) -> Vec<(String, i32)> {
        let names = reports.keys().filter(|name| extension(name) == "tasks");
        tasks::read(names.map(|name| report_text(reports, name)), run_succeeded)
    }

    fn packages_without_results(
        &self,
        project: &Project<'_>,
        changed: &BTreeSet<String>,
        run: &TestRun,
    ) -> Vec<String> {
        workspace::packages_without_results(project, changed, run)
    }
}
