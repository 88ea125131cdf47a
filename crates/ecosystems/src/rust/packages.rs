//! cargo as a package manager.

use proofbox_syntax::path::{extension, split};
use proofbox_syntax::pattern;
use proofbox_syntax::pattern::Pattern;

use super::dependencies;
use crate::project::Project;
use crate::suite::Suite;
use crate::traits::package_manager::{Dependency, Fetch, FetchView, LockCheck, PackageManager};

pub(super) struct Cargo;

impl PackageManager for Cargo {
    fn is_manifest(&self, path: &str) -> bool {
        ["Cargo.toml", "Cargo.lock", "rust-toolchain", "rust-toolchain.toml"].contains(&split(path).1)
    }

    fn dependencies(&self, path: &str, text: &str) -> Vec<Dependency> {
        dependencies::read(path, text)
    }

    /// cargo builds exactly what the manifests name, so the base's build can be kept.
    fn fetch(&self, _project: &Project<'_>, _suite: &Suite, _arriving: &[&Dependency]) -> Result<Fetch, String> {
        Ok(Fetch { prefetch: None, command: "cargo fetch".into(), install: None })
    }

    fn download_command(&self) -> Option<&'static str> {
        Some("cargo fetch")
    }

    fn missing_package_errors(&self) -> Vec<&'static Pattern> {
        vec![
            pattern!(r"no matching package (?:named |found\s+searched package name: )`([^`]+)`"),
            pattern!(r"failed to select a version for the requirement `([^`]+)`"),
        ]
    }

    fn fetch_view(&self, path: &str) -> Option<FetchView> {
        if pattern!(r"(^|/)(\.cargo/config|rust-toolchain)(\.toml)?$").is_match(path) {
            return Some(FetchView::Base);
        }
        // cargo insists that a crate has sources.
        (extension(path) == "rs").then_some(FetchView::Empty)
    }

    fn lock_check(&self, _project: &Project<'_>) -> Option<LockCheck> {
        Some(LockCheck {
            file: "Cargo.lock",
            command: "cargo fetch --locked",
            update: "cargo fetch",
            outdated: pattern!(r"--(locked|frozen) was passed"),
            strict_setup: pattern!(r"cargo [^&;]*--(locked|frozen)"),
        })
    }
}
