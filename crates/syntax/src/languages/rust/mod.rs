//! Rust.

mod inline_tests;

use crate::conventions::{Conventions, ImportStyle};
use crate::execution::{Execution, RustExecution};
use crate::language::Language;
use crate::outline::Reach;
use crate::parsed::Parsed;
use crate::path::{extension, split};
use crate::pattern;
use crate::pattern::Pattern;
use crate::signatures::{RustSignatures, Signatures};

const CONVENTIONS: Conventions = Conventions {
    imports: ImportStyle::UseDeclarations,
    tests_have_titles: false,
    blocks_have_values: true,
    casts_convert: true,
    has_inline_tests: true,
    ..Conventions::DEFAULT
};

pub struct Rust;

impl Language for Rust {
    fn name(&self) -> &'static str {
        "rust"
    }

    fn conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn parse(&self, path: &str, text: &str) -> Option<Parsed> {
        (extension(path) == "rs").then(|| match syn::parse_file(text) {
            Ok(_) => Parsed::Valid,
            // `include!` takes a file that is one expression.
            Err(_) if syn::parse_str::<syn::Expr>(text).is_ok() => Parsed::Valid,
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

    fn grammar(&self, path: &str) -> Option<tree_sitter::Language> {
        (extension(path) == "rs").then(|| tree_sitter_rust::LANGUAGE.into())
    }

    fn execution(&self) -> Option<&'static dyn Execution> {
        Some(&RustExecution)
    }

    fn signatures(&self) -> Option<&'static dyn Signatures> {
        Some(&RustSignatures)
    }

    fn is_harness(&self, path: &str) -> bool {
        (path.contains("test") || path.contains(".cargo/"))
            && pattern!(r"(^|/)(tests?|\w+_tests?)\.rs$|(^|/)\.cargo/config(\.toml)?$|(^|/)\.config/nextest\.toml$")
                .is_match(path)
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

    fn signs(&self, path: &str, in_harness: bool) -> Option<&'static Pattern> {
        let of_product = pattern!(
            r#"cfg!\([^)]*(?-u:\b)(doc)?test(?-u:\b)|cfg(_attr)?\(.*(?-u:\b)not\((doc)?test\)|cfg\((doc)?test\)\]\s*(return(?-u:\b)|let |if |\{|\w+!?\()|macro_rules!\s*(assert|assert_eq|assert_ne|panic)(?-u:\b)|current\(\)\s*\.name\(\)|"(NEXTEST|RUST_TEST|CARGO_TARGET_TMPDIR)|test result: "#
        );
        let of_harness = pattern!(r"macro_rules!\s*(assert|assert_eq|assert_ne|panic)(?-u:\b)|test result: ");
        (extension(path) == "rs").then_some(if in_harness { of_harness } else { of_product })
    }

    fn swap_tests(&self, path: &str, product: &str, harness: &str) -> Option<String> {
        self.owns(path).then(|| inline_tests::swap_tests(product, harness))?
    }

    fn doc_tests(&self, source: &str) -> Vec<(String, u32, String)> {
        let as_function = |(item, line, code)| (item, line, format!("fn example() {{\n{code}\n}}"));
        inline_tests::doc_tests(source).into_iter().map(as_function).collect()
    }
}
