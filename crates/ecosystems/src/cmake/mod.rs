//! C and C++: CMake, with CTest.

mod ctest;
mod detect;
mod diagnostics;
mod harness;
mod script;
mod weakening;

use proofbox_judge::StaticFinding;
use proofbox_syntax::path::split;
use proofbox_syntax::{Language, languages};

use crate::ci::declared::Declared;
use crate::project::Project;
use crate::traits::checker::Checker;
use crate::traits::ecosystem::{Detected, Ecosystem};
use crate::traits::runner::TestRunner;
use crate::traits::toolchain::Toolchain;

const TOOLCHAIN: Toolchain = Toolchain {
    linked_programs: &["cmake"],
    fingerprinted_programs: &["cmake", "c++"],
    installation_markers: &["share/aclocal/cmake.m4"],
    tools: &[
        ("bin/ctest", include_str!("bin/ctest")),
        ("bin/drop-stale-cmake-build", include_str!("bin/drop-stale-cmake-build")),
    ],
    tool_folder_markers: &["CMakeCache.txt"],
    ..Toolchain::EMPTY
};

pub(crate) struct CMake;

impl Ecosystem for CMake {
    fn name(&self) -> &'static str {
        "cmake"
    }

    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn language(&self) -> Option<&'static dyn Language> {
        Some(&languages::C)
    }

    fn runners(&self) -> &'static [&'static dyn TestRunner] {
        &[&ctest::CTest]
    }

    fn checkers(&self) -> &'static [&'static dyn Checker] {
        &[&diagnostics::Configure, &diagnostics::Linker]
    }

    fn project_markers(&self) -> &'static [&'static str] {
        &[script::LISTS]
    }

    fn covers(&self, outer: &Project<'_>, inner: &str) -> bool {
        detect::covers(outer, inner)
    }

    fn detect(&self, project: &Project<'_>, _declared: &Declared) -> Option<Detected> {
        detect::detect(project)
    }

    fn swap_tests(&self, path: &str, product: &str, harness: &str) -> Option<String> {
        if is_presets(path) {
            return Some(if harness.is_empty() { product } else { harness }.to_owned());
        }
        script::is_script(path).then(|| harness::swap_tests(product, harness))
    }

    fn is_tooling(&self, name: &str, _at_root: bool) -> bool {
        script::is_script(name) || is_presets(name)
    }

    fn weakened_checks(&self, path: &str, old: &str, new: &str) -> Vec<StaticFinding> {
        match path {
            _ if script::is_script(path) => weakening::in_script(path, old, new),
            _ if is_presets(path) => weakening::in_presets(path, old, new),
            _ if languages::C.owns(path) => weakening::in_source(path, old, new),
            _ => Vec::new(),
        }
    }
}

fn is_presets(path: &str) -> bool {
    ["CMakePresets.json", "CMakeUserPresets.json"].contains(&split(path).1)
}
