//! Go modules as a package manager.

use proofbox_syntax::path::split;
use proofbox_syntax::pattern;
use proofbox_syntax::pattern::Pattern;

use super::dependencies;
use crate::project::Project;
use crate::suite::Suite;
use crate::traits::package_manager::{Dependency, Fetch, PackageManager};

pub(super) struct GoModules;

impl PackageManager for GoModules {
    fn is_manifest(&self, path: &str) -> bool {
        ["go.mod", "go.sum", "go.work", "go.work.sum"].contains(&split(path).1)
    }

    fn dependencies(&self, path: &str, text: &str) -> Vec<Dependency> {
        dependencies::read(path, text)
    }

    fn fetch(&self, project: &Project<'_>, _suite: &Suite, _arriving: &[&Dependency]) -> Result<Fetch, String> {
        let command = if project.has("vendor/modules.txt") { "true" } else { "go mod download" };
        Ok(Fetch { prefetch: None, command: command.into(), install: None })
    }

    fn download_command(&self) -> Option<&'static str> {
        Some("go mod download")
    }

    fn missing_package_errors(&self) -> Vec<&'static Pattern> {
        vec![pattern!(r"(\S+@\S+): (?:reading \S+: 4(?:04|10)|invalid version: unknown revision)")]
    }
}
