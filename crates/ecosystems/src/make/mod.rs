//! make and just: the commands that their targets stand for, and `make test` in a repository that has no other tests.

mod commands;
mod rules;

use proofbox_report::SuiteSettings;
use proofbox_syntax::pattern;

use crate::ci::declared::Declared;
use crate::project::Project;
use crate::traits::command_reader::CommandReader;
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

    fn command_reader(&self) -> Option<&'static dyn CommandReader> {
        Some(&commands::Targets)
    }

    fn detect(&self, project: &Project<'_>, _declared: &Declared) -> Option<Detected> {
        let makefile = project.text("Makefile");
        let target =
            pattern!(r"(?m)^(test|check)\s*:").captures_iter(&makefile).map(|found| found[1].to_owned()).max()?;
        let settings = SuiteSettings { test: Some(format!("make {target}")), ..SuiteSettings::default() };
        Some(Detected { settings, is_opaque: true, ..Detected::default() })
    }
}
