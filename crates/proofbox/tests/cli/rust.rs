//! cargo's own test runner, and nextest.

use crate::support::*;

pub const LIBRARY: &str = "\
/// ```
/// assert_eq!(till::half(4), 2);
/// ```
pub fn half(cents: u32) -> u32 {
    cents / 2
}

#[cfg(test)]
mod tests {
    #[test]
    fn halves() {
        assert_eq!(super::half(10), 5);
    }

    #[test]
    #[should_panic]
    fn panics() {
        panic!();
    }
}
";
const API: &str = "#[test]\nfn halves() {\n    assert_eq!(till::half(8), 4);\n}\n";

pub fn package(name: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n")
}

pub fn till(more: &[(&str, &str)]) -> Repo {
    Repo::new(&[&[("Cargo.toml", &*package("till")), ("src/lib.rs", LIBRARY), ("tests/api.rs", API)], more].concat())
}

#[test]
fn cargo_test_reports_every_target() {
    let repo = till(&[]);
    let report = repo.edit("src/lib.rs", "/ 2", "/ 3").check().is("fail");
    report
        .lists("regressed", &["src/lib.rs - half (doc test)", "src/lib.rs::tests::halves", "tests/api.rs::halves"])
        .finds("regression", &["left: 3", "src/lib.rs:12"]);
    let report = repo
        .edit("src/lib.rs", "/// ```\n/// assert", "/// Halves.\n///\n/// ```\n/// assert")
        .check()
        .is("pass")
        .lists("added", &[]);
    assert_eq!(report.0["tests"]["passed"], 4);
    repo.edit("src/lib.rs", "cents / 2", "std::process::exit(0 * cents as i32)").check().is("fail");
    repo.edit("src/lib.rs", "cents / 2", "cents.to_string()")
        .check()
        .is("fail")
        .finds("compile", &["[E0308]", "src/lib.rs:5"]);
}

#[test]
fn if_only_the_change_builds_its_tests_must_pass() {
    let repo = till(&[("src/lib.rs", &LIBRARY.replace("/ 2", "/ two"))]);
    repo.write("notes.md", "x").check().is("inconclusive");
    repo.edit("src/lib.rs", "two", "3").check().is("fail");
    repo.edit("src/lib.rs", "two", "2").check().is("pass");
}

#[test]
fn a_workspace_keeps_like_named_tests_apart() {
    let test = |name: &str| format!("#[test]\nfn works() {{\n    assert_eq!({name}::ONE, 1);\n}}\n");
    let repo = Repo::new(&[
        ("Cargo.toml", "[workspace]\nmembers = ['crates/*']\nresolver = '2'\n"),
        ("crates/a/Cargo.toml", &package("a")),
        ("crates/a/src/lib.rs", "pub const ONE: u8 = 1;"),
        ("crates/a/tests/it.rs", &test("a")),
        (
            "crates/b/Cargo.toml",
            &format!("{}[dependencies]\nitoa = '1'\n[[test]]\nname = 'own'\nharness = false\n", package("b")),
        ),
        ("crates/b/src/lib.rs", "pub const ONE: u8 = include!(\"one.txt\");"),
        ("crates/b/src/one.txt", "1"),
        ("crates/b/tests/it.rs", &test("b")),
        ("crates/b/tests/own.rs", "fn main() { assert_eq!(itoa::Buffer::new().format(b::ONE), \"1\") }"),
    ]);
    repo.write("crates/b/src/one.txt", "2")
        .check()
        .lists("regressed", &["crates/b/tests/it.rs::works", "crates/b/tests/own.rs"]);
}

#[test]
fn nextest_reports_through_junit() {
    let repo = till(&[("proofbox.toml", "test = 'cargo nextest run'")]);
    repo.edit("src/lib.rs", "/ 2", ">> 1").check().is("pass");
    repo.edit("src/lib.rs", "/ 2", "/ 3")
        .check()
        .lists("regressed", &["till::api::halves", "till::tests::halves"])
        .finds("regression", &["src/lib.rs:12", "left: 3"]);
}

#[test]
fn changed_lines_are_measured_in_tests_doc_tests_and_programs() {
    let program = "#[test]\nfn prints() {\n    assert!(std::process::Command::new(env!(\"CARGO_BIN_EXE_till\")).status().unwrap().success());\n}\n";
    let repo = till(&[("src/main.rs", "fn main() {}\n"), ("tests/program.rs", program)]);
    let branches = "match cents {\n        4 => 2,\n        8 => 4,\n        _ => cents / 2,\n    }";
    repo.edit("src/main.rs", "{}", "{\n    println!();\n}").edit("src/lib.rs", "cents / 2", branches);
    let report = repo.check().passes_quietly().ran("src/lib.rs", 6, &["src/lib.rs - half (doc test)"]);
    assert_eq!(report.0["lines"]["ran"], 5, "{:#}", report.0["lines"]);
    repo.edit("src/lib.rs", "cents / 2", &branches.replace("8 => 4", "9 => 5"))
        .check()
        .is("review")
        .finds("untested", &["src/lib.rs:7"]);
    repo.edit("src/lib.rs", "#[cfg(test)]", "pub const TAX: u8 = 8;\n\n#[cfg(test)]")
        .check()
        .is("pass")
        .has_evidence("src/lib.rs", "compiled");
    repo.write("src/tax.rs", "pub const TAX: u8 = 8;\n")
        .check()
        .is("review")
        .finds("untested", &["src/tax.rs", "never compiled"]);
}

#[test]
fn calls_of_public_functions_and_methods_are_compared() {
    let cart = "#[derive(Debug, Default)]\npub struct Cart {\n    prices: Vec<u32>,\n}\n\nimpl Cart {\n    \
        pub fn add(&mut self, price: u32) {\n        self.prices.push(price);\n    }\n\n    \
        pub fn parse(text: &str) -> Result<Self, String> {\n        Ok(Self { prices: vec![text.trim().parse().map_err(|_| \"no price\")?] })\n    }\n\n    \
        pub fn count(&self) -> usize {\n        self.prices.len()\n    }\n}\n\n\
        pub fn tidy(names: &mut Vec<String>) {\n    names.sort();\n}\n";
    let tests = "#[test]\nfn counts() {\n    let mut cart = till::Cart::parse(\"5\").unwrap();\n    cart.add(2);\n    \
        till::tidy(&mut vec![]);\n    assert_eq!(cart.count(), 2);\n}\n";
    let repo = till(&[
        ("src/lib.rs", &format!("mod cart;\npub use cart::*;\n{LIBRARY}")),
        ("src/cart.rs", cart),
        ("tests/cart.rs", tests),
    ]);
    for (old, new, texts) in [
        (".trim()", "", &["Cart::parse(", "now an error"][..]),
        ("names.sort();", "names.sort();\n    names.dedup();", &["tidy(&mut names)"]),
        (
            "self.prices.push(price);",
            "self.prices.extend((price > 0).then_some(price));",
            &["cart.add(0)", "cart.count()"],
        ),
    ] {
        crate::differences::is_shown_and_proven(&repo, ["src/cart.rs", old, new], texts);
    }
    repo.write("src/cart.rs", &cart.replace("prices", "cents")).check().passes_quietly();
}
