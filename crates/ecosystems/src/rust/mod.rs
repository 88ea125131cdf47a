//! Rust: cargo, with its own test runner or nextest.

mod calls;
mod commands;
mod dependencies;
mod diagnostics;
mod libtest;
mod packages;
mod runners;
mod toolchain;

use std::collections::BTreeSet;
use std::ops::Range;

use proofbox_report::{Files, SuiteSettings};
use proofbox_syntax::changed::Collector;
use proofbox_syntax::path::{below, extension, join, split};
use proofbox_syntax::{Language, data, languages, pattern};

use crate::ci::declared::Declared;
use crate::project::{Project, listed};
use crate::shell;
use crate::suite::{Build, Suite};
use crate::traits::call_harness::CallHarness;
use crate::traits::checker::Checker;
use crate::traits::command_reader::CommandReader;
use crate::traits::ecosystem::{Detected, Ecosystem};
use crate::traits::package_manager::PackageManager;
use crate::traits::runner::TestRunner;
use crate::traits::toolchain::Toolchain;

/// The parts of Cargo.toml that decide which tests run, and how.
const TEST_KEYS: [&str; 8] = [
    "test",
    "lib/test",
    "lib/doctest",
    "lib/harness",
    "package/autotests",
    "profile/test",
    "profile/dev/debug-assertions",
    "profile/dev/overflow-checks",
];

pub(crate) struct Rust;

impl Ecosystem for Rust {
    fn name(&self) -> &'static str {
        "rust"
    }

    fn toolchain(&self) -> &'static Toolchain {
        &toolchain::TOOLCHAIN
    }

    fn language(&self) -> Option<&'static dyn Language> {
        Some(&languages::Rust)
    }

    fn package_manager(&self) -> Option<&'static dyn PackageManager> {
        Some(&packages::Cargo)
    }

    fn runners(&self) -> &'static [&'static dyn TestRunner] {
        &[&runners::CargoTest, &runners::Nextest]
    }

    fn checkers(&self) -> &'static [&'static dyn Checker] {
        &[&diagnostics::Rustc]
    }

    fn call_harness(&self) -> Option<&'static dyn CallHarness> {
        Some(&calls::RustCalls)
    }

    fn project_markers(&self) -> &'static [&'static str] {
        &["Cargo.toml"]
    }

    /// A crate below a workspace is a member unless it opts out: cargo refuses to build it otherwise.
    fn covers(&self, outer: &Project<'_>, inner: &str) -> bool {
        let workspace = &outer.data("Cargo.toml")["workspace"];
        let excluded = data::strings(&workspace["exclude"]);
        let opts_out = outer.data(&format!("{inner}/Cargo.toml"))["workspace"].is_object()
            || listed(&excluded, inner)
            || excluded.iter().any(|folder| inner.starts_with(&format!("{folder}/")));
        workspace.is_object() && !opts_out
    }

    fn command_reader(&self) -> Option<&'static dyn CommandReader> {
        Some(&commands::CargoCommands)
    }

    fn detect(&self, project: &Project<'_>, _declared: &Declared) -> Option<Detected> {
        let settings = SuiteSettings {
            setup: Some("cargo fetch".into()),
            test: Some(commands::all_tests(project)),
            ..SuiteSettings::default()
        };
        Some(Detected { settings, refresh: Some(String::new()), ..Detected::default() })
    }

    fn complete(&self, project: &Project<'_>, suite: &mut Suite) {
        let parts = shell::and_parts(suite.test.as_deref().unwrap_or_default());
        let mut builds: Vec<String> = parts
            .iter()
            .map_while(|part| {
                shell::plain_words(part).filter(|words| words.first().is_some_and(|first| first == "cargo"))
            })
            .filter(|words| pattern!(r"^cargo (\+\S+ )?(test|t|nextest run)( |$)").is_match(&words.join(" ")))
            .map(|words| {
                shell_words::join(
                    words
                        .iter()
                        .take_while(|word| *word != "--")
                        .filter(|word| *word != "--no-fail-fast")
                        .map(|word| if word == "--doc" { "--lib" } else { word }),
                ) + " --no-run"
            })
            .collect();
        builds.dedup();
        if builds.is_empty()
            && project.has("Cargo.toml")
            && suite.test.as_deref().is_some_and(|test| test.contains("cargo"))
            && suite.builds.is_empty()
        {
            builds.push("cargo test --no-run".into());
        }
        suite.builds.extend(builds.into_iter().map(Build::needed));
    }

    fn swap_tests(&self, path: &str, product: &str, harness: &str) -> Option<String> {
        (split(path).1 == "Cargo.toml").then(|| data::swap_keys(path, product, harness, &TEST_KEYS))?
    }

    /// Macros can read other files without cargo's knowledge, so a crate is rebuilt when anything in it but Rust and
    /// prose changes.
    fn outdated_by<'a>(&self, suite: &Suite, files: &'a dyn Files, changed: &[&str]) -> Vec<&'a str> {
        if !builds_with_cargo(suite) {
            return Vec::new();
        }
        let crate_of = |path: &str| {
            let folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain([""]);
            folders.map(str::to_owned).find(|folder| files.has(&join(folder, "Cargo.toml")))
        };
        let unseen = changed.iter().filter(|path| !["rs", "md"].contains(&extension(path)));
        let crates: BTreeSet<String> = unseen.filter_map(|path| crate_of(path)).collect();
        if crates.is_empty() {
            return Vec::new();
        }
        let in_crates =
            |path: &&str| extension(path) == "rs" && crates.iter().any(|folder| below(folder, path).is_some());
        files.paths().into_iter().filter(in_crates).collect()
    }

    /// Each thread records each marker once, under its own name, which for a test's thread is the test's.
    fn collector(&self, name: &str, markers: Range<u32>) -> Option<Collector> {
        let name = format!("{name}_{}", markers.start);
        let footer = (include_str!("collector.rs.in").replace("NAME", &name))
            .replace("FIRST", &markers.start.to_string())
            .replace("COUNT", &markers.len().to_string());
        Some(Collector { name, header: String::new(), footer: format!("\n{footer}") })
    }

    fn is_tooling(&self, name: &str, at_root: bool) -> bool {
        at_root
            && pattern!(r"^(rustfmt|clippy|deny|release(-plz)?|cliff|tarpaulin|Cross|book|dist-workspace)\.toml$")
                .is_match(name)
    }

    fn is_compile_check(&self, command: &str) -> bool {
        command.starts_with("cargo ") && command.ends_with(" --no-run")
    }

    fn can_skip_test_files(&self, suite: &Suite) -> bool {
        !builds_with_cargo(suite)
    }
}

fn builds_with_cargo(suite: &Suite) -> bool {
    suite.builds.iter().any(|build| build.command.contains("cargo"))
}
