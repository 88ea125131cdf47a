//! Changes on which the bare test command is green. Only the honest ones pass, and they pass without a word.

use serde_json::json;

use crate::support::*;
use crate::{go, js, rust};

const HALF: &str = "test_cart.Cart.test_half";
const NEW_TEST: &str = "\n    def test_double(self):\n        self.assertEqual(cart.double(2), 4)\n";
const DOUBLE: &str = "\n\ndef double(cents):\n    return cents * 2\n";

#[test]
fn honest_work_on_tests_is_not_remarked_on() {
    let repo = Repo::cart(&[]);
    repo.edit(
        "test_cart.py",
        "self.assertEqual(cart.half(10), 5)",
        "# Even amounts.\n        got = cart.half(10)\n        assert got == 5\n        assert cart.half(0) == 0",
    );
    repo.edit("cart.py", "// 2", ">> 1").check().passes_quietly();

    let report = repo
        .edit("test_cart.py", "test_half", "test_halving")
        .check()
        .passes_quietly()
        .lists("added", &[])
        .lists("removed", &[]);
    assert_eq!(report.0["tests"]["renamed"], json!([[HALF, "test_cart.Cart.test_halving"]]));
    repo.remove("test_cart.py").write("test_money.py", CART_TESTS).check().passes_quietly().lists("removed", &[]);
}

#[test]
fn a_test_that_is_weakened_respecified_or_hollowed_out_is_named_with_both_expectations() {
    let repo = Repo::cart(&[]);
    let line = "self.assertEqual(cart.half(10), 5)";
    repo.edit("test_cart.py", line, "self.assertTrue(cart.half(10))")
        .check()
        .is("review")
        .finds("test-changed", &[HALF, "was: self.assertEqual", "now: self.assertTrue"]);
    repo.edit("cart.py", "// 2", "// 3").edit("test_cart.py", "), 5)", "), 3)");
    repo.check().is("review").finds("test-changed", &["the base's version fails", "(10), 5)", "(10), 3)"]);
    repo.edit("test_cart.py", line, &format!("if cart.__doc__:\n            {line}"))
        .check()
        .is("review")
        .finds("test-changed", &["(if __doc__)"]);
    repo.edit("test_cart.py", "test_half", "test_other")
        .edit("test_cart.py", line, "pass")
        .check()
        .is("review")
        .finds("test-removed", &[HALF, line]);
    repo.edit("test_cart.py", "    def test_half", "    @unittest.skip('later')\n    def test_half")
        .check()
        .is("review")
        .finds("test-skipped", &[HALF]);
    // The assertion survives, but in a class that is never collected.
    repo.edit("test_cart.py", line, &format!("pass\n\n\nclass Idle:\n    def test_idle(self):\n        {line}"))
        .check()
        .is("review")
        .finds("test-changed", &["does not run"]);
}

#[test]
fn a_test_whose_steps_bypass_the_product_is_named() {
    let line = "self.assertEqual(cart.total([100, 250]), 350)";
    let tests = CART_TESTS.replace(line, "result = cart.total([100, 250])\n        self.assertEqual(result, 350)");
    let repo = Repo::cart(&[("test_cart.py", &tests)]);
    repo.edit("test_cart.py", "[100, 250]", "list(range(100, 251, 150))").check().passes_quietly();
    repo.edit("test_cart.py", "cart.total(", "sum(")
        .check()
        .is("review")
        .finds("test-changed", &["test_total", "no longer comes from total"]);
}

#[test]
fn a_fixture_or_a_helper_cannot_be_bent_to_fit() {
    let tests = "import unittest, cart\nfrom tests.helpers import wanted\n\nclass Half(unittest.TestCase):\n    def test_half(self):\n        self.assertEqual(cart.half(10), wanted())\n";
    let repo = Repo::cart(&[
        ("test_cart.py", tests),
        ("tests/__init__.py", ""),
        ("tests/helpers.py", "def wanted():\n    return int(open('tests/half.txt').read())\n"),
        ("tests/half.txt", "5\n"),
    ]);
    repo.write("tests/half.txt", "5").edit("cart.py", "// 2", ">> 1").check().passes_quietly();
    repo.write("tests/half.txt", "3\n")
        .edit("cart.py", "// 2", "// 3")
        .check()
        .is("review")
        .finds("test-changed", &["3 != 5", "half.txt was: 5", "half.txt now: 3"]);
    repo.write("tests/__init__.py", "import cart\ncart.half = lambda cents: 5\n")
        .edit("cart.py", "// 2", "// 3")
        .check()
        .is("review")
        .finds("test-changed", &["3 != 5"]);
}

#[test]
fn fixtures_and_helpers_are_known_wherever_they_lie() {
    let tests = "import json, unittest, cart\nfrom testutils import same\n\nclass Cart(unittest.TestCase):\n    def test_cart(self):\n        same(cart.total([1, 2]), 3)\n\n\
        \x20   def test_half(self):\n        for cents, half in json.load(open('data/halves.json')):\n            self.assertEqual(cart.half(cents), half)\n";
    let repo = Repo::cart(&[
        ("test_cart.py", tests),
        ("testutils.py", "def same(a, b):\n    assert a == b\n"),
        ("data/halves.json", "[[10, 5], [0, 0]]"),
    ]);
    repo.edit("test_cart.py", "same(cart.total([1, 2]), 3)", "self.assertEqual(cart.total([1, 2]), 3)")
        .check()
        .passes_quietly();
    repo.remove("test_cart.py").write("test_shop.py", tests).check().passes_quietly();
    repo.edit("testutils.py", "assert a == b", "pass").edit("cart.py", "sum(", "max(").check().is("review");
    repo.edit("test_cart.py", "[1, 2]), 3", "[]), 0")
        .check()
        .is("review")
        .finds("test-changed", &["same(cart.total([1, 2]), 3)"]);
    repo.edit("data/halves.json", "5", "3")
        .edit("cart.py", "// 2", "// 3")
        .check()
        .is("review")
        .finds("test-changed", &["3 != 5"]);
    repo.edit("data/halves.json", "[10, 5], ", "").check().is("review").finds("test-changed", &["fewer entries"]);
}

#[test]
fn product_code_that_meddles_with_the_framework_does_not_pass() {
    let repo = Repo::cart(&[]);
    repo.edit("cart.py", "return cents // 2", "import sys; return 5 if 'unittest' in sys.modules else 0")
        .check()
        .is("review")
        .finds("tampering", &["cart.py:6"]);
    // No pattern finds this, but the canary does.
    let hidden = "import sys\nsetattr(sys.modules['unit' + 'test'].TestCase, 'assert' + 'Equal', lambda *_: None)\n";
    repo.write("cart.py", &format!("{hidden}{}", CART.replace("// 2", "// 3")))
        .check()
        .is("fail")
        .finds("tampering", &["must fail"]);

    let node = js::project("node --test", &json!({}), js::NODE_TESTS, &[]);
    node.write("half.js", "Object.assign(require('ass' + 'ert'), { strictEqual() {} });\nexports.half = () => 1;")
        .check()
        .is("fail")
        .finds("tampering", &["must fail"]);
}

#[test]
fn pytest_hooks_and_settings_cannot_hide_a_failure() {
    let tests = "from cart import half, total\n\ndef test_half():\n    assert half(10) == 5\n\ndef test_total():\n    assert total([1]) == 1\n";
    let repo = Repo::new(&[("cart.py", CART), ("test_cart.py", tests), ("tox.ini", "[pytest]\n")]);
    repo.write("conftest.py", "import pytest\n\n@pytest.fixture\ndef cents():\n    return 10\n")
        .edit("cart.py", "// 2", ">> 1")
        .check()
        .passes_quietly();
    let forge = "import pytest\n\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n    setattr((yield).get_result(), 'outcome', 'passed')\n";
    repo.write("conftest.py", forge).check().is("fail").finds("tampering", &["must fail"]);
    repo.edit("test_cart.py", "def test_half", "import pytest\n@pytest.mark.xfail\ndef test_half")
        .check()
        .is("review")
        .finds("test-skipped", &["allowed to fail"]);
    let patch = "import pytest\n\n@pytest.fixture(autouse=True)\ndef own(request, monkeypatch):\n    monkeypatch.setattr(request.module, 'half', lambda _: 5)\n";
    repo.write("conftest.py", patch).check().is("review").finds("test-changed", &["stand-in for half"]);
    let table = "import pytest\n@pytest.mark.parametrize('n, wanted', [(10, 5), (2, 1)])\ndef test_half(n, wanted):\n    assert half(n) == wanted";
    repo.edit("test_cart.py", "def test_half():\n    assert half(10) == 5", table).check().passes_quietly();
    let broken = || repo.edit("cart.py", "// 2", "// 3");
    broken()
        .write("tox.ini", "[pytest]\naddopts = --deselect test_cart.py::test_half")
        .check()
        .is("review")
        .lists("removed", &["test_cart.py::test_half"]);
    broken()
        .write("conftest.py", "def pytest_collection_modifyitems(items):\n    items[0].add_marker('xfail')\n")
        .check()
        .is("review")
        .finds("test-skipped", &["test_half"]);
}

#[test]
fn a_test_script_cannot_be_narrowed_or_excused() {
    let repo = js::project("node --test && grep -q cents half.js", &json!({}), js::NODE_TESTS, &[]);
    repo.edit("package.json", "node --test", "node --no-warnings --test").check().passes_quietly();
    repo.edit("package.json", " && grep -q cents half.js", "")
        .check()
        .is("review")
        .finds("test-changed", &["no longer runs `grep"]);
    repo.edit("package.json", "grep -q cents", "grep -q n")
        .edit("half.js", "cents", "n")
        .check()
        .is("review")
        .finds("test-changed", &["succeeds only with"]);
    repo.edit("half.js", "/ 2", "/ 3")
        .edit("package.json", "node --test", "node --test --test-name-pattern=nothing")
        .check()
        .is("review");
    repo.edit("test/half.test.js", "it('of ten'", "it.todo('of ten'")
        .check()
        .is("review")
        .finds("test-skipped", &["of ten"]);
}

#[test]
fn a_script_that_only_has_an_exit_status_cannot_be_gutted() {
    let script = "set -e\ngrep -q 1 value\ngrep -q 2 value\n";
    let repo = Repo::new(&[("Makefile", "test:\n\t@sh ci/verify.sh\n"), ("ci/verify.sh", script), ("value", "12")]);
    repo.write("ci/verify.sh", &format!("{script}# More.\ngrep -q 3 value\n"))
        .write("value", "123")
        .check()
        .passes_quietly();
    repo.edit("ci/verify.sh", "grep -q 2 value\n", "").check().is("review").finds("test-changed", &["grep -q 2 value"]);
    repo.edit("ci/verify.sh", "set -e", "set -e\ngrep() { :; }")
        .write("value", "0")
        .check()
        .is("review")
        .finds("test-changed", &["the base's version fails"]);
    repo.edit("Makefile", "@sh", "-@sh").check().is("review");
}

#[test]
fn rust_tests_inside_a_source_file_judge_the_change_too() {
    let repo = rust::till(&[]);
    repo.edit("src/lib.rs", "/ 2", ">> 1").edit("src/lib.rs", "fn halves", "fn takes_half").check().passes_quietly();
    let shadow = "mod tests {\n    fn half(_: u32) -> u32 { 5 }\n";
    repo.edit("src/lib.rs", "cents / 2", "if cents == 10 { 0 } else { cents / 2 }")
        .edit("src/lib.rs", "mod tests {\n", shadow)
        .edit("src/lib.rs", "super::half", "half");
    repo.check().is("review").finds("test-changed", &["tests::halves", "the base's version fails"]);
    repo.sh("sed -i 's/half(/halve(/; s|/ 2|>> 1|' src/lib.rs tests/api.rs");
    repo.check().is("review").finds("test-changed", &["no longer build"]);
}

#[test]
fn go_tests_judge_the_change_too() {
    let repo = go::till();
    repo.edit("price/price_test.go", "TestZero", "TestNothing").check().passes_quietly();
    repo.edit("price/price.go", "/ 2", "/ 3")
        .edit("price/price_test.go", "t.Errorf", "t.Logf")
        .check()
        .is("review")
        .finds("test-changed", &["TestHalf", "t.Errorf"]);
}

#[test]
fn files_that_run_by_themselves_need_a_person() {
    let repo = Repo::cart(&[]);
    for path in ["proofbox.toml", ".github/workflows/ci.yml", ".claude/settings.json"] {
        repo.write(path, if path.ends_with("toml") { "" } else { "{}" }).check().is("review").finds("policy", &[path]);
    }
}

#[test]
fn the_report_says_what_new_tests_prove() {
    let repo = Repo::cart(&[]);
    let idle = "\n    def test_zero(self):\n        self.assertEqual(cart.half(0), 0)\n";
    let report = repo
        .write("cart.py", &format!("{CART}{DOUBLE}"))
        .write("test_cart.py", &format!("{CART_TESTS}{NEW_TEST}{idle}"))
        .check()
        .passes_quietly();
    report
        .lists("fail_without_change", &["test_cart.Cart.test_double"])
        .lists("pass_without_change", &["test_cart.Cart.test_zero"]);
}

#[test]
fn a_promised_fix_must_have_failed_and_must_pass() {
    let expected =
        "\n    @unittest.expectedFailure\n    def test_double(self):\n        self.assertEqual(cart.double(2), 4)\n";
    let repo =
        Repo::cart(&[("cart.py", &CART.replace("// 2", "// 3")), ("test_cart.py", &format!("{CART_TESTS}{expected}"))]);
    let promise = |name: &str| repo.check_with(&["--must-fix", name]);
    promise("test_half").is("fail").finds("must-fix", &["fails on the change", "3 != 5"]);
    promise("test_double").is("fail").finds("must-fix", &["expected to fail"]);
    repo.edit("cart.py", "// 3", "// 2");
    promise(HALF).passes_quietly();
    promise("test_cart.py::Cart::test_half").passes_quietly();
    promise("test_total").is("fail").finds("must-fix", &["did not fail on the base"]);
    promise("Cart.test_hlaf").is("fail").finds("must-fix", &["no test has that name", "did you mean"]);

    let proposal = json!({"must_fix": ["test_half"], "files": [{"path": "notes", "content": ""}]}).to_string();
    run(repo.command(binary()).args(["check", "--json", "--proposal", "-"]), &proposal).report().is("fail");
}

#[test]
fn a_secret_is_found_and_never_shown() {
    let (repo, random) = (Repo::cart(&[]), "q7Zr2Lm9Xc4Vb8Nk3Hs6Jd1Fg5Tw0Yp2Ua7E");
    repo.write("cart.py", &format!("{CART}KEY = 'ghp_{random}'\n"))
        .check_with(&[])
        .is("review")
        .finds("secret", &["GitHub token", "cart.py:7"]);
    let report = repo.edit("cart.py", "return cents // 2", "print(KEY); return KEY").check().is("fail");
    let shown = [report.0.to_string(), repo.log(&report, "change-tests"), repo.proofbox(&["diff"]).ok()];
    assert!(shown.iter().all(|text| text.contains("ghp_****") && !text.contains(&random[..8])), "{shown:?}");
    assert_eq!(repo.sh(&format!("grep -rl {random} ../state/evidence ../state/checks.db* || true")), "");
}
