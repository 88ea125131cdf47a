use crate::support::{CART, CART_TESTS, Repo};

const TEST: &str = "require('node:test')('is 24', () => require('node:assert').match(process.version, /^v24/));";

fn on_node(release: &str) -> Repo {
    Repo::new(&[("package.json", r#"{"scripts": {"test": "node --test"}}"#), ("a.test.js", TEST), (".nvmrc", release)])
}

#[test]
fn the_declared_release_is_installed_once_and_used() {
    let repo = on_node("\u{feff}v24\r\n");
    let first = repo.write("README.md", "").check().is("pass");
    assert!(repo.log(&first, "toolchains").starts_with("node 24."));

    // Other dependencies need a new setup, and no second download.
    repo.edit("package.json", "{", r#"{"name": "again", "#).commit();
    let second = repo.write("README.md", "").check().is("pass");
    assert!(second.0["evidence"].as_array().unwrap().iter().all(|evidence| evidence["name"] != "toolchain"));
    repo.boxes("new work").ok();
    assert!(repo.in_box("work", "node --version").ok().starts_with("v24."));
    repo.boxes("rm work").ok();
}

#[test]
fn a_change_that_raises_the_lowest_release_is_run_on_that() {
    let package = r#"{"scripts": {"test": "node --test"}, "engines": {"node": ">=14"}}"#;
    let repo = Repo::new(&[("package.json", package), ("b.test.js", "require('node:test')('any', () => {});")]);
    let checked = repo.edit("package.json", ">=14", ">=24").write("a.test.js", TEST).check().is("pass");
    assert_eq!(checked.0["tests"]["passed"], 2);
}

#[test]
fn a_release_that_cannot_be_had_gives_no_pass() {
    let repo = on_node("999");
    repo.write("b.test.js", "require('node:test')('any', () => {});").commit();
    let said = ["needs node 999 (.nvmrc)", "this machine has only", "`versions.node`"];
    repo.write("README.md", "").check().is("inconclusive").finds("setup", &said);
    repo.write("proofbox.toml", "versions.node = ''").commit();
    repo.write("README.md", "").check().is("pass");
}

#[test]
fn the_reporters_work_in_the_oldest_python() {
    let repo = Repo::new(&[
        ("cart.py", CART),
        ("test_cart.py", CART_TESTS),
        (".python-version", "3.7"),
        ("requirements.txt", "pytest"),
    ]);
    let checked = repo.edit("cart.py", "sum(prices)", "sum(list(prices))").check().is("pass");
    assert!(repo.log(&checked, "toolchains").starts_with("python 3.7."));
    checked.has_evidence("cart.py", "lines");
}
