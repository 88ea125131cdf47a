//! A Makefile with a `test` or `check` target, in a repository that has no other tests.

use proofbox_report::SuiteSettings;
use proofbox_syntax::pattern;

use crate::project::Project;
use crate::traits::ecosystem::{Detected, Ecosystem};
use crate::traits::toolchain::Toolchain;

const TOOLCHAIN: Toolchain = Toolchain { fingerprinted_programs: &["make"], ..Toolchain::EMPTY };

pub(crate) struct Make;

impl Ecosystem for Make {
    fn name(&self) -> &'static str {
        "make"
    }

    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn project_markers(&self) -> &'static [&'static str] {
        &[]
    }

    fn is_tooling(&self, name: &str, _at_root: bool) -> bool {
        ["Makefile", "GNUmakefile", "makefile"].contains(&name) || name.ends_with(".mk")
    }

    fn is_fallback(&self) -> bool {
        true
    }

    fn detect(&self, project: &Project<'_>) -> Option<Detected> {
        let makefile = project.text("Makefile");
        let target =
            pattern!(r"(?m)^(test|check)\s*:").captures_iter(&makefile).map(|found| found[1].to_owned()).max()?;
        let settings = SuiteSettings { test: Some(format!("make {target}")), ..SuiteSettings::default() };
        Some(Detected { settings, refresh: None, is_opaque: true })
    }
}
