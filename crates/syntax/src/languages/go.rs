//! Go.

use proofbox_report::Files;

use crate::conventions::{Conventions, ImportStyle};
use crate::execution::{Execution, GoExecution};
use crate::language::Language;
use crate::outline::{BlindSpots, Outline, Reach};
use crate::parsed::{Parsed, advise};
use crate::path::{extension, split};
use crate::pattern;
use crate::pattern::Pattern;
use crate::signatures::{GoSignatures, Signatures};

const CONVENTIONS: Conventions = Conventions {
    imports: ImportStyle::PackagePaths,
    tests_have_titles: false,
    exports_by_capital: true,
    constructor_prefix: Some("New"),
    ..Conventions::DEFAULT
};

pub struct Go;

impl Language for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn parse(&self, path: &str, text: &str) -> Option<Parsed> {
        (extension(path) == "go").then(|| advise(tree_sitter_go::LANGUAGE.into(), text))?
    }

    fn grammar(&self, path: &str) -> Option<tree_sitter::Language> {
        (extension(path) == "go").then(|| tree_sitter_go::LANGUAGE.into())
    }

    fn execution(&self) -> Option<&'static dyn Execution> {
        Some(&GoExecution)
    }

    fn signatures(&self) -> Option<&'static dyn Signatures> {
        Some(&GoSignatures)
    }

    fn is_harness(&self, path: &str) -> bool {
        path.ends_with("_test.go")
    }

    fn reach(&self, from: &str, import: &str, to: &str) -> Reach {
        match (import, split(to).0) {
            ("", package) if package == split(from).0 => Reach::Package,
            ("", _) => Reach::None,
            // The root package is named by the module alone.
            (_, "") => Reach::Package,
            (_, package) if import.ends_with(&format!("/{}", split(package).1)) => Reach::File,
            _ => Reach::None,
        }
    }

    /// No other package sees a package's tests.
    fn may_run(&self, from: &str, outline: &Outline, to: &str) -> bool {
        let is_imported = |import: &String| !to.ends_with("_test.go") && self.reach(from, import, to) > Reach::None;
        extension(from) == "go"
            && ((split(from).0 == split(to).0 && (from.ends_with("_test.go") || !to.ends_with("_test.go")))
                || outline.imports.iter().any(is_imported))
    }

    fn blind_spots(&self, _files: &dyn Files) -> Option<BlindSpots> {
        Some(BlindSpots {
            loads_anything: Box::new(|outline| outline.imports.contains("plugin")),
            starts_programs: &["os/exec"],
        })
    }

    fn signs(&self, path: &str, in_harness: bool) -> Option<&'static Pattern> {
        let of_product = pattern!(r#"testing\.Testing\(\)|"-?test\.\w*"|"\.test"|_test\.go"|--- PASS"#);
        (extension(path) == "go").then_some(if in_harness { pattern!(r"os\.Exit\(0\)|--- PASS") } else { of_product })
    }
}
