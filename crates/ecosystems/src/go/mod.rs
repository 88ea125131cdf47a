//! Go modules.

mod dependencies;
mod diagnostics;
mod events;
mod packages;
mod runner;
mod toolchain;

use proofbox_report::SuiteSettings;
use proofbox_syntax::{Language, languages};

use crate::project::Project;
use crate::shell;
use crate::suite::{Build, Suite};
use crate::traits::checker::Checker;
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

    fn marks_project(&self, name: &str) -> bool {
        name == "go.mod"
    }

    fn detect(&self, project: &Project<'_>) -> Option<Detected> {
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

    fn is_compile_check(&self, command: &str) -> bool {
        command.starts_with("go test ")
    }
}
