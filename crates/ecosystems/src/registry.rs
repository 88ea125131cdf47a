//! The list of ecosystems. No other shared file names one.

use proofbox_judge::TestResult;

use crate::traits::ecosystem::Ecosystem;
use crate::traits::package_manager::PackageManager;
use crate::traits::runner::TestRunner;
use crate::{cmake, go, js, jvm, make, php, python, ruby, rust};

pub(crate) static ECOSYSTEMS: &[&dyn Ecosystem] =
    &[&python::Python, &rust::Rust, &js::Js, &go::Go, &jvm::Jvm, &ruby::Ruby, &php::Php, &cmake::CMake, &make::Make];

pub(crate) fn runners() -> impl Iterator<Item = &'static dyn TestRunner> {
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.runners()).copied()
}

/// The runner that reported a result. `None` for one from JUnit files, TAP or an exit status.
pub(crate) fn runner_of(test: &TestResult) -> Option<&'static dyn TestRunner> {
    let name = test.runner.as_deref()?;
    runners().find(|runner| runner.name() == name)
}

pub(crate) fn package_managers() -> impl Iterator<Item = (&'static dyn Ecosystem, &'static dyn PackageManager)> {
    ECOSYSTEMS.iter().filter_map(|ecosystem| Some((*ecosystem, ecosystem.package_manager()?)))
}

/// Whether a file says what setup installs.
pub fn is_manifest(path: &str) -> bool {
    package_managers().any(|(_, manager)| manager.is_manifest(path))
}
