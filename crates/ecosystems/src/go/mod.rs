//! Go modules.

mod calls;
mod commands;
mod dependencies;
mod diagnostics;
mod events;
mod packages;
mod runner;
mod toolchain;

use std::ops::Range;

use proofbox_report::{SuiteSettings, Version, WantedVersion};
use proofbox_syntax::changed::Collector;
use proofbox_syntax::path::split;
use proofbox_syntax::pattern;
use proofbox_syntax::{Language, languages};

use crate::ci::declared::Declared;
use crate::project::Project;
use crate::shell;
use crate::suite::{Build, Suite};
use crate::traits::call_harness::CallHarness;
use crate::traits::checker::Checker;
use crate::traits::command_reader::CommandReader;
use crate::traits::ecosystem::{Detected, Ecosystem};
use crate::traits::package_manager::PackageManager;
use crate::traits::runner::TestRunner;
use crate::traits::toolchain::Toolchain;

pub(crate) struct Go;

impl Ecosystem for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn toolchain(&self) -> &'static Toolchain {
        &toolchain::TOOLCHAIN
    }

    fn language(&self) -> Option<&'static dyn Language> {
        Some(&languages::Go)
    }

    fn package_manager(&self) -> Option<&'static dyn PackageManager> {
        Some(&packages::GoModules)
    }

    fn runners(&self) -> &'static [&'static dyn TestRunner] {
        &[&runner::GoTest]
    }

    fn checkers(&self) -> &'static [&'static dyn Checker] {
        &[&diagnostics::GoCompiler]
    }

    fn call_harness(&self) -> Option<&'static dyn CallHarness> {
        Some(&calls::GoCalls)
    }

    fn project_markers(&self) -> &'static [&'static str] {
        &["go.mod"]
    }

    fn command_reader(&self) -> Option<&'static dyn CommandReader> {
        Some(&commands::GoCommands)
    }

    fn supported_versions(&self, project: &Project<'_>) -> Option<(WantedVersion, &'static str)> {
        let lowest = Version::parse(&pattern!(r"(?m)^go ([\d.]+)").captures(&project.text("go.mod"))?[1])?;
        Some((WantedVersion::AtLeast(lowest), "go.mod"))
    }

    fn detect(&self, project: &Project<'_>, _declared: &Declared) -> Option<Detected> {
        let setup = if project.has("vendor/modules.txt") { "go version" } else { "go mod download" };
        let settings =
            SuiteSettings { setup: Some(setup.into()), test: Some("go test ./...".into()), ..SuiteSettings::default() };
        Some(Detected { settings, refresh: Some(String::new()), ..Detected::default() })
    }

    fn complete(&self, _project: &Project<'_>, suite: &mut Suite) {
        let words = suite.test.as_deref().and_then(shell::plain_words).unwrap_or_default();
        if let [go, test, rest @ ..] = &words[..]
            && go == "go"
            && test == "test"
        {
            // Compiles and links every test, and runs `true` in its place. vet's result is ignored here. It runs
            // so that the base's layer caches its analysis of the standard library, which takes seconds.
            let (build, rest) = ("go test -exec true", shell_words::join(rest));
            suite.builds.push(Build::needed(format!("{build} {rest} >/dev/null 2>&1 || {build} -vet=off {rest}")));
        }
    }

    /// A test's function is the third frame from the bottom of its stack. After 5,000 runs of a marker, one more is
    /// recorded without a test, and no further ones.
    fn collector(&self, name: &str, markers: Range<u32>) -> Option<Collector> {
        let name = format!("{name}_{}", markers.start);
        let import = |path: &str| format!("import {name}_{} \"{path}\"", split(path).1);
        let header = ["runtime", "strconv", "sync/atomic", "syscall"].map(import).join("; ");
        let footer = (include_str!("collector.go.in").replace("NAME", &name))
            .replace("FIRST", &markers.start.to_string())
            .replace("COUNT", &markers.len().to_string());
        Some(Collector { name, header, footer: format!("\n{footer}") })
    }

    fn is_compile_check(&self, command: &str) -> bool {
        command.starts_with("go test ")
    }
}
