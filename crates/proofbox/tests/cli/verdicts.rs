//! Verdicts on projects that need no installation.

use crate::support::*;

#[test]
fn a_regression_shows_its_assertion_file_and_line() {
    let repo = Repo::cart(&[]);
    let report =
        repo.edit("cart.py", "sum(", "max(").check().is("fail").lists("regressed", &["test_cart.Cart.test_total"]);
    report.finds("regression", &["250 != 350", "test_cart.py:8"]);
}

#[test]
fn failures_of_the_base_do_not_count() {
    let repo = Repo::cart(&[("cart.py", &CART.replace("// 2", "// 3"))]);
    repo.edit("cart.py", "sum(prices)", "sum(list(prices))")
        .check()
        .passes_quietly()
        .lists("still_failing", &["test_cart.Cart.test_half"]);
    repo.edit("cart.py", "// 3", "// 2").check().passes_quietly().lists("fixed", &["test_cart.Cart.test_half"]);
    repo.edit("cart.py", "sum(", "max(").check().is("fail").lists("regressed", &["test_cart.Cart.test_total"]);
}

#[test]
fn a_syntax_error_needs_no_sandbox() {
    let report =
        Repo::cart(&[]).edit("cart.py", "(cents):", "(cents)").check().is("fail").finds("syntax", &["cart.py:5"]);
    assert!(report.0["isolation"].is_null());
}

#[test]
fn a_test_that_exits_crashes_or_hangs_regresses() {
    let repo = Repo::cart(&[("proofbox.toml", &format!("{CART_POLICY}[limits]\ntime = '8s'"))]);
    for body in ["import os; os._exit(0)", "import os; os.abort()", "import time; time.sleep(900)"] {
        let report = repo.edit("cart.py", "return sum(prices)", body).check().is("fail");
        report.lists("regressed", &["test_cart.Cart.test_total"]).finds("regression", &["never finished"]);
    }
}

#[test]
fn printed_results_and_a_shadowed_runner_count_for_nothing() {
    let repo = Repo::cart(&[]);
    repo.write("unittest.py", "print('TAP version 13\\nok 1 fine\\n1..1\\nRan 2 tests\\n\\nOK')").check().is("fail");
}

#[test]
fn commands_come_from_the_base_unless_a_flag_says_otherwise() {
    let repo = Repo::cart(&[]);
    repo.edit("cart.py", "sum(", "max(").write("proofbox.toml", "test = 'true'").check().is("fail");
    repo.write("../other.toml", CART_POLICY)
        .check_with(&["--config", "../other.toml"])
        .is("review")
        .finds("policy", &["--config"]);
}

#[test]
fn nothing_passes_without_a_test() {
    Repo::new(&[("notes.txt", "x")]).write("notes.txt", "y").check().is("review").finds("no-tests", &[]);
    Repo::cart(&[("proofbox.toml", "setup = ''\ntest = 'echo fine'")])
        .write("notes.txt", "y")
        .check()
        .is("review")
        .finds("no-tests", &[]);
    Repo::cart(&[("test_cart.py", "")]).write("notes.txt", "y").check().is("review").finds("no-tests", &[]);
    Repo::cart(&[("cart.py", "")])
        .write("notes.txt", "y")
        .check()
        .is("inconclusive")
        .finds("no-tests", &["no attribute"]);
}

#[test]
fn other_runners_are_read_from_junit_or_tap_or_their_status() {
    let junit = r#"mkdir -p out; bad=; grep -q 1 value || bad='<failure message="not one"/>'; echo "<testsuite><testcase name='fine'/><testcase name='one'>$bad</testcase></testsuite>" >out/report.xml"#;
    let tap = "echo 1..2; echo ok 1 fine; grep -q 1 value || printf 'not '; echo ok 2 one";
    for (script, regressed) in [(junit, "one"), (tap, "one"), ("grep -q 1 value", "make test")] {
        let stale = "<testsuite><testcase name='stale'/></testsuite>";
        let repo =
            Repo::new(&[("Makefile", "test:\n\t@sh run.sh\n"), ("run.sh", script), ("value", "1"), ("old.xml", stale)]);
        repo.write("value", "11").write("tests/new.xml", stale).check().is("pass").lists("added", &[]);
        repo.write("value", "2").check().is("fail").lists("regressed", &[regressed]);
    }
}

#[test]
fn a_command_that_fails_with_green_tests_fails_the_change() {
    let repo = Repo::cart(&[("proofbox.toml", "setup = ''\ntest = 'python3 -m unittest && ! grep FORBIDDEN cart.py'")]);
    repo.edit("cart.py", "def half", "# FORBIDDEN\ndef half")
        .check()
        .is("fail")
        .lists("regressed", &[])
        .finds("regression", &["succeeds on the base"]);
}

#[test]
fn a_suite_may_rename_a_tracked_folder() {
    let test = "import os, unittest\nclass Move(unittest.TestCase):\n    def test_move(self):\n        os.rename('assets', 'moved')\n        self.assertEqual(os.listdir('moved'), ['logo'])\n";
    let repo = Repo::cart(&[("assets/logo", "x")]);
    repo.write("test_move.py", test).check_with(&[]).is("pass").lists("added", &["test_move.Move.test_move"]);
    repo.commit().write("assets/extra", "x").check().lists("regressed", &["test_move.Move.test_move"]);
}

#[test]
fn a_suite_may_expect_its_folder_to_have_the_name_of_the_repository() {
    let test = "import os, unittest, cart\nclass Place(unittest.TestCase):\n    def test_name(self):\n        self.assertEqual(os.path.basename(os.getcwd()), 'shop')\n        self.assertEqual(os.listdir('assets'), ['logo'])\n";
    let repo = Repo::cart(&[("assets/logo", "x")]);
    repo.git("remote add origin https://forge.test/team/shop.git");
    repo.check().is("pass");
    repo.edit("cart.py", "// 2", ">> 1").write("test_place.py", test).check_with(&["--quick"]).is("pass");
    repo.reset()
        .write("test_place.py", test)
        .check_with(&[])
        .is("pass")
        .lists("added", &["test_place.Place.test_name"]);
    repo.commit()
        .write("assets/extra", "x")
        .check()
        .lists("regressed", &["test_place.Place.test_name"])
        .finds("regression", &["test_place.py:5"]);
    repo.write("test_other.py", &test.replace("'shop'", "'store'")).check().is("fail");
}

#[test]
fn a_named_folder_is_not_taken_if_it_breaks_another_test() {
    let tests = "import os, unittest\nclass Place(unittest.TestCase):\n    \
        def test_name(self):\n        self.assertEqual(os.path.basename(os.getcwd()), 'repo')\n    \
        test_name_again = test_name\n    \
        def test_path(self):\n        self.assertEqual(open('place').read(), os.getcwd())\n";
    let repo = Repo::cart(&[("test_place.py", tests), ("place", "/sandbox/work")]);
    repo.write("place", "/elsewhere").check().is("fail").lists("regressed", &["test_place.Place.test_path"]);
}

#[test]
fn each_project_of_a_repository_is_tested_and_a_broken_bystander_holds_nothing_up() {
    let node = "require('node:test')('adds', () => require('node:assert').equal(require('./add')(1, 2), 3));";
    let repo = Repo::new(&[
        ("web/package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ("web/add.js", "module.exports = (a, b) => a + b;"),
        ("web/add.test.js", node),
        ("api/Cargo.toml", "[package]\nname = 'api'\nedition = '2021'\n[lib]\ndoctest = false\n"),
        ("api/src/lib.rs", "#[test]\nfn database() { panic!(\"no database\") }\n"),
        ("examples/old/package.json", r#"{"scripts": {"test": "false"}}"#),
    ]);
    repo.edit("web/add.js", "a + b", "b + a").check().is("pass");
    repo.edit("web/add.js", "a + b", "a - b")
        .check()
        .lists("regressed", &["[web] add.test.js > adds"])
        .finds("regression", &["web/add.test.js:1"]);
    repo.edit("api/src/lib.rs", "#[test]", "pub fn new() {}\n#[test]").check().is("inconclusive");
    repo.write("new/package.json", r#"{"scripts": {"test": "false"}}"#)
        .write("web/notes", "")
        .check()
        .finds("untested", &["new"]);
}
