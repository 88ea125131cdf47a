//! Go modules.

mod dependencies;
mod events;

use proofbox_report::SuiteSettings;

use crate::code::reached::BlindSpots;
use crate::code::symbols::{Outline, Reach};
use crate::dependencies::{Dependency, Fetch};
use crate::project::{extension, split};
use crate::syntax::{Parsed, advise};
use crate::{Build, Detected, Diagnostics, Ecosystem, Project, Suite, errors_matching, pattern, shell};

pub(crate) use events::{printed, read as read_events};

pub(crate) struct Go;

impl Ecosystem for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn marks_project(&self, name: &str) -> bool {
        name == "go.mod"
    }

    fn is_manifest(&self, path: &str) -> bool {
        ["go.mod", "go.sum", "go.work", "go.work.sum"].contains(&split(path).1)
    }

    /// `./...` stops at another module.
    fn covers(&self, _outer: &Project<'_>, _inner: &str) -> bool {
        false
    }

    fn detect(&self, project: &Project<'_>) -> Option<Detected> {
        let setup = if project.has("vendor/modules.txt") { "go version" } else { "go mod download" };
        let settings =
            SuiteSettings { setup: Some(setup.into()), test: Some("go test ./...".into()), ..SuiteSettings::default() };
        Some(Detected { settings, refresh: Some(String::new()) })
    }

    fn complete(&self, _project: &Project<'_>, suite: &mut Suite) {
        let words = suite.test.as_deref().and_then(shell::plain_words).unwrap_or_default();
        if let [go, test, rest @ ..] = &words[..]
            && go == "go"
            && test == "test"
        {
            // Compiles and links every test, and runs `true` in its place. vet decides nothing here, but the base's
            // layer then holds what it learns about the standard library, which takes it seconds.
            let (build, rest) = ("go test -exec true", shell_words::join(rest));
            suite.builds.push(Build::needed(format!("{build} {rest} >/dev/null 2>&1 || {build} -vet=off {rest}")));
        }
    }

    fn parse(&self, path: &str, text: &str) -> Option<Parsed> {
        (extension(path) == "go").then(|| advise(tree_sitter_go::LANGUAGE.into(), text))?
    }

    fn diagnostics(&self, output: &str) -> Diagnostics {
        let compiler = pattern!(r"(?m)^(?<path>[^\s:]+\.go):(?<line>\d+):\d+: (?<message>.+)(\n(?<detail>(\t.*\n)+))?");
        Diagnostics { errors: errors_matching(compiler, output), incomplete: output.contains(": too many errors") }
    }

    fn is_harness(&self, path: &str) -> bool {
        path.ends_with("_test.go")
    }

    fn grammar(&self, path: &str) -> Option<tree_sitter::Language> {
        (extension(path) == "go").then(|| tree_sitter_go::LANGUAGE.into())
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

    fn blind_spots(&self, _files: &dyn proofbox_report::Files) -> Option<BlindSpots> {
        Some(BlindSpots {
            loads_anything: Box::new(|outline| outline.imports.contains("plugin")),
            starts_programs: &["os/exec"],
        })
    }

    fn signs(&self, path: &str, in_harness: bool) -> Option<&'static crate::Pattern> {
        let of_product = pattern!(r#"testing\.Testing\(\)|"-?test\.\w*"|"\.test"|_test\.go"|--- PASS"#);
        (extension(path) == "go").then_some(if in_harness { pattern!(r"os\.Exit\(0\)|--- PASS") } else { of_product })
    }

    fn dependencies(&self, path: &str, text: &str) -> Vec<Dependency> {
        dependencies::read(path, text)
    }

    fn fetch(&self, project: &Project<'_>, _suite: &Suite, _arriving: &[&Dependency]) -> Result<Fetch, String> {
        let command = if project.has("vendor/modules.txt") { "true" } else { "go mod download" };
        Ok(Fetch { prefetch_layer: None, command: command.into(), install: None })
    }
}
