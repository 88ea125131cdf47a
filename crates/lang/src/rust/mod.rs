//! Rust: cargo, with its own test runner or nextest.

mod dependencies;
mod inline;
mod libtest;

use proofbox_report::SuiteSettings;

use crate::code::symbols::Reach;
use crate::dependencies::{Dependency, Fetch};
use crate::project::{extension, listed, split};
use crate::syntax::Parsed;
use crate::{Build, Detected, Diagnostics, Ecosystem, Project, Suite, data, errors_matching, pattern, shell};

pub(crate) use inline::doc_tests;
pub(crate) use libtest::read as read_libtest;

/// The parts of Cargo.toml that decide which tests run, and how.
const TEST_KEYS: [&str; 8] = [
    "test",
    "lib/test",
    "lib/doctest",
    "lib/harness",
    "package/autotests",
    "profile/test",
    "profile/dev/debug-assertions",
    "profile/dev/overflow-checks",
];

pub(crate) struct Rust;

impl Ecosystem for Rust {
    fn name(&self) -> &'static str {
        "rust"
    }

    fn marks_project(&self, name: &str) -> bool {
        name == "Cargo.toml"
    }

    fn is_manifest(&self, path: &str) -> bool {
        ["Cargo.toml", "Cargo.lock", "rust-toolchain", "rust-toolchain.toml"].contains(&split(path).1)
    }

    /// A crate below a workspace is a member unless it opts out: cargo refuses to build it otherwise.
    fn covers(&self, outer: &Project<'_>, inner: &str) -> bool {
        let workspace = &outer.data("Cargo.toml")["workspace"];
        let excluded = data::strings(&workspace["exclude"]);
        let opts_out = outer.data(&format!("{inner}/Cargo.toml"))["workspace"].is_object()
            || listed(&excluded, inner)
            || excluded.iter().any(|folder| inner.starts_with(&format!("{folder}/")));
        workspace.is_object() && !opts_out
    }

    fn detect(&self, project: &Project<'_>) -> Option<Detected> {
        let all = if project.data("Cargo.toml")["workspace"].is_object() { " --workspace" } else { "" };
        let settings = SuiteSettings {
            setup: Some("cargo fetch".into()),
            test: Some(format!("cargo test{all}")),
            ..SuiteSettings::default()
        };
        Some(Detected { settings, refresh: Some(String::new()) })
    }

    fn complete(&self, project: &Project<'_>, suite: &mut Suite) {
        let parts = shell::and_parts(suite.test.as_deref().unwrap_or_default());
        let mut builds: Vec<String> = parts
            .iter()
            .map_while(|part| {
                shell::plain_words(part).filter(|words| words.first().is_some_and(|first| first == "cargo"))
            })
            .filter(|words| pattern!(r"^cargo (\+\S+ )?(test|t|nextest run)( |$)").is_match(&words.join(" ")))
            .map(|words| {
                shell_words::join(
                    words
                        .iter()
                        .take_while(|word| *word != "--")
                        .filter(|word| *word != "--no-fail-fast")
                        .map(|word| if word == "--doc" { "--lib" } else { word }),
                ) + " --no-run"
            })
            .collect();
        builds.dedup();
        if builds.is_empty()
            && project.has("Cargo.toml")
            && suite.test.as_deref().is_some_and(|test| test.contains("cargo"))
            && suite.builds.is_empty()
        {
            builds.push("cargo test --no-run".into());
        }
        suite.builds.extend(builds.into_iter().map(Build::needed));
    }

    fn parse(&self, path: &str, text: &str) -> Option<Parsed> {
        (extension(path) == "rs").then(|| match syn::parse_file(text) {
            Ok(_) => Parsed::Sound,
            // `include!` takes a file that is one expression.
            Err(_) if syn::parse_str::<syn::Expr>(text).is_ok() => Parsed::Sound,
            Err(error) => {
                let unbalanced = error.to_string().contains("cannot parse string into token stream");
                let message = if unbalanced {
                    "a bracket or a quote is not closed, or closes nothing".into()
                } else {
                    error.to_string()
                };
                Parsed::wrong(u32::try_from(error.span().start().line).ok(), message)
            }
        })
    }

    fn diagnostics(&self, output: &str) -> Diagnostics {
        let rustc = pattern!(
            r"(?m)^error(\[(?<code>E\d+)\])?: (?<message>.+)\n\s*--> (?<path>[^\n]+?):(?<line>\d+):\d+\n(?<detail>([ \d.][^\n]*\n|(help|note)[^\n]*\n)*)"
        );
        Diagnostics { errors: errors_matching(rustc, output), incomplete: false }
    }

    fn is_harness(&self, path: &str) -> bool {
        (path.contains("test") || path.contains(".cargo/"))
            && pattern!(r"(^|/)(tests?|\w+_tests?)\.rs$|(^|/)\.cargo/config(\.toml)?$|(^|/)\.config/nextest\.toml$")
                .is_match(path)
    }

    fn swap_tests(&self, path: &str, product: &str, harness: &str) -> Option<String> {
        match split(path).1 {
            "Cargo.toml" => data::swap_tests(path, product, harness, &TEST_KEYS),
            name if extension(name) == "rs" => inline::swap_tests(product, harness),
            _ => None,
        }
    }

    fn grammar(&self, path: &str) -> Option<tree_sitter::Language> {
        (extension(path) == "rs").then(|| tree_sitter_rust::LANGUAGE.into())
    }

    /// A path needs no `use`, so every file may reach every other.
    fn reach(&self, _from: &str, import: &str, to: &str) -> Reach {
        let module = split(to.trim_end_matches(".rs").trim_end_matches("/mod")).1;
        if import.split(|c: char| !c.is_alphanumeric() && c != '_').any(|part| part == module) {
            Reach::File
        } else {
            Reach::Package
        }
    }

    fn signs(&self, path: &str, in_harness: bool) -> Option<&'static crate::Pattern> {
        let of_product = pattern!(
            r#"cfg!\([^)]*\b(doc)?test\b|cfg(_attr)?\(.*\bnot\((doc)?test\)|cfg\((doc)?test\)\]\s*(return\b|let |if |\{|\w+!?\()|macro_rules!\s*(assert|assert_eq|assert_ne|panic)\b|current\(\)\s*\.name\(\)|"(NEXTEST|RUST_TEST|CARGO_TARGET_TMPDIR)|test result: "#
        );
        let of_harness = pattern!(r"macro_rules!\s*(assert|assert_eq|assert_ne|panic)\b|test result: ");
        (extension(path) == "rs").then_some(if in_harness { of_harness } else { of_product })
    }

    fn dependencies(&self, path: &str, text: &str) -> Vec<Dependency> {
        dependencies::read(path, text)
    }

    /// cargo builds exactly what the manifests name, so the base's build can be kept.
    fn fetch(&self, _project: &Project<'_>, _suite: &Suite, _arriving: &[&Dependency]) -> Result<Fetch, String> {
        Ok(Fetch { prefetch_layer: None, command: "cargo fetch".into(), install: None })
    }
}
