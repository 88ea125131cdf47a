//! Java and the other languages of the JVM, with Maven or Gradle.

mod commands;
mod detect;
mod diagnostics;
mod packages;
mod runners;
mod settings;
mod toolchain;

use proofbox_judge::StaticFinding;
use proofbox_report::WantedVersion;
use proofbox_syntax::{Language, languages};

use crate::ci::declared::Declared;
use crate::project::Project;
use crate::traits::checker::Checker;
use crate::traits::command_reader::CommandReader;
use crate::traits::ecosystem::{Detected, Ecosystem};
use crate::traits::package_manager::PackageManager;
use crate::traits::runner::TestRunner;
use crate::traits::toolchain::Toolchain;

pub(crate) struct Jvm;

impl Ecosystem for Jvm {
    fn name(&self) -> &'static str {
        "jvm"
    }

    fn toolchain(&self) -> &'static Toolchain {
        &toolchain::TOOLCHAIN
    }

    fn language(&self) -> Option<&'static dyn Language> {
        Some(&languages::Java)
    }

    fn package_manager(&self) -> Option<&'static dyn PackageManager> {
        Some(&packages::MavenRepositories)
    }

    fn runners(&self) -> &'static [&'static dyn TestRunner] {
        &[&runners::JUnitFiles("maven"), &runners::JUnitFiles("gradle")]
    }

    fn checkers(&self) -> &'static [&'static dyn Checker] {
        &[&diagnostics::Compilers]
    }

    fn project_markers(&self) -> &'static [&'static str] {
        &["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]
    }

    fn covers(&self, outer: &Project<'_>, inner: &str) -> bool {
        detect::covers(outer, inner)
    }

    fn command_reader(&self) -> Option<&'static dyn CommandReader> {
        Some(&commands::BuildTools)
    }

    fn supported_versions(&self, project: &Project<'_>) -> Option<(WantedVersion, &'static str)> {
        detect::supported_jdks(project)
    }

    fn detect(&self, project: &Project<'_>, declared: &Declared) -> Option<Detected> {
        detect::detect(project, declared)
    }

    fn weakened_checks(&self, path: &str, old: &str, new: &str) -> Vec<StaticFinding> {
        settings::weakened(path, old, new)
    }

    fn is_tooling(&self, name: &str, _at_root: bool) -> bool {
        ["mvnw", "mvnw.cmd", "gradlew", "gradlew.bat", "gradle-wrapper.jar", "checkstyle.xml"].contains(&name)
    }
}
