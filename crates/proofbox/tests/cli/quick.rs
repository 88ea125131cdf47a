//! `--quick`: only the tests that a change can reach, and all of them in any doubt.

use serde_json::json;

use crate::support::*;

fn case(body: &str) -> String {
    format!("import unittest\n\n\nclass Case(unittest.TestCase):\n    def test_it(self):\n        {body}\n")
}

/// The cart, a till that uses it, and a clock that does not.
fn shop(more: &[(&str, &str)]) -> Repo {
    let (till, clock) = (case("import till; assert till.due() == 5"), case("import clock; assert clock.NOON == 12"));
    let own = [
        ("till.py", "from cart import half\n\n\ndef due():\n    return half(10)\n"),
        ("clock.py", "NOON = 12\n"),
        ("test_till.py", &till),
        ("test_clock.py", &clock),
    ];
    warmed(Repo::cart(&[&own, more].concat()))
}

#[track_caller]
fn warmed(repo: Repo) -> Repo {
    repo.write("NOTES.md", "Warm.\n").check_with(&["--quick"]).is("pass").finds("untested", &["not yet run"]);
    repo.reset();
    repo
}

#[track_caller]
fn quickly(repo: &Repo, ran: usize, left_out: usize) -> Report {
    let report = repo.check_with(&["--quick"]);
    repo.reset();
    let tests = &report.0["tests"];
    assert_eq!((&tests["total"], &tests["left_out"]), (&json!(ran), &json!(left_out)), "{:#}", report.0);
    report
}

#[test]
fn it_follows_imports_and_cannot_land() {
    // Functions are followed only if imports would leave most of the suite's time in.
    let repo = shop(&[("test_till.py", &case("import till, time; time.sleep(0.5); assert till.due() == 5"))]);
    let report = quickly(repo.edit("clock.py", "12", "6 + 6"), 1, 3).is("pass");
    assert!(repo.log(&report, "change-tests").contains("Ran 1 test "));
    assert!(report.0["quick"] == true && report.0["token"].is_null());
    repo.proofbox(&["approve", report.text("id"), "--yes"]).refused(1, "quick");

    let report = quickly(repo.edit("cart.py", "// 2", "// 3"), 2, 2).is("fail");
    assert_eq!(report.0["tests"]["regressed"].as_array().unwrap().len(), 2);
    repo.write("test_new.py", &case("assert False"));
    quickly(repo.edit("clock.py", "12", "6 + 6"), 2, 3).is("fail");

    let full = repo.edit("clock.py", "12", "6 + 6").check().is("pass");
    assert!(full.0["tests"]["total"] == 4 && full.0["token"]["payload"].is_string());
}

#[test]
fn what_no_import_shows_is_tested_all_the_same() {
    let by_name = case("assert __import__('kcolc'[::-1]).NOON == 12");
    let by_program =
        case("import os; assert os.system('python3 -c \"import cl\"\"ock; assert cl\"\"ock.NOON == 12\"') == 0");
    let by_data = case("assert open('rate.txt').read() == '7'");
    let repo = shop(&[
        ("test_name.py", &by_name),
        ("test_program.py", &by_program),
        ("test_data.py", &by_data),
        ("rate.txt", "7"),
    ]);
    let report = repo.edit("clock.py", "12", "13").check_with(&["--quick"]).is("fail");
    assert_eq!(report.0["tests"]["regressed"].as_array().unwrap().len(), 3, "{:#}", report.0);
    quickly(repo.reset().write("rate.txt", "8"), 7, 0).is("fail").finds("untested", &["may depend on rate.txt"]);
}

#[test]
fn a_test_that_needs_those_before_it_raises_no_alarm() {
    let (first, second) =
        (case("import os; os.environ['OPEN'] = '1'"), case("import clock, os; assert os.environ['OPEN']"));
    let repo = shop(&[("test_a.py", &first), ("test_b.py", &second)]);
    quickly(repo.edit("clock.py", "12", "6 + 6"), 6, 0).is("pass").finds("untested", &["without the rest"]);
}

#[test]
fn a_deleted_test_is_still_missed() {
    shop(&[]).remove("test_clock.py").check_with(&["--quick"]).is("review").finds("test-removed", &["test_clock"]);
}

#[test]
fn with_pytest() {
    let other = [("tests/test_other.py", "def test_other():\n    assert 1 + 1 == 2\n")];
    let repo = warmed(crate::python::warm_till(&other));
    quickly(repo.edit("src/till/__init__.py", "sum(prices)", "len(prices)"), 2, 1).is("fail");
}

#[test]
fn with_node() {
    let other = [("test/other.test.js", "const { it } = require('node:test');\nit('other', () => {});\n")];
    let repo = warmed(crate::js::project("node --test", &json!({}), crate::js::NODE_TESTS, &other));
    quickly(repo.edit("half.js", "/ 2", "/ 5"), 2, 1).is("fail");
    quickly(repo.edit("half.js", "/ 2", "* 0.5"), 2, 1).is("pass");
    repo.write("boot.js", "global.half = require('./half.js').half;\n");
    repo.edit("package.json", "node --test", "node -r ./boot --test").commit();
    quickly(warmed(repo).edit("half.js", "exports.", "module.exports."), 3, 0).finds("untested", &["name boot.js"]);
}

#[test]
fn with_go() {
    let repo = crate::go::till();
    repo.write("other/other_test.go", "package other\n\nimport \"testing\"\n\nfunc TestOther(t *testing.T) {}\n")
        .commit();
    // Functions are followed only if imports would leave most of the suite's time in.
    let slow = "package price\n\nimport (\"testing\"; \"time\")\n\nfunc TestSlow(t *testing.T) { time.Sleep(time.Second / 2) }\n";
    repo.write("price/slow_test.go", slow).commit();
    quickly(warmed(repo).edit("price/price.go", "/ 2", "/ 3"), 3, 2).is("fail");
}

#[test]
fn it_chooses_test_by_test_by_what_ran_on_the_base() {
    let repo = warmed(Repo::cart(&[]));
    quickly(repo.edit("cart.py", "// 2", ">> 1"), 1, 1).is("pass");
    quickly(repo.edit("cart.py", "sum(", "max("), 1, 1).is("fail");
    repo.write("test_new.py", &case("import cart; assert cart.half(4) == 3"));
    quickly(repo.edit("cart.py", "// 2", ">> 1"), 2, 1).is("fail").finds("new-test-fails", &["test_new"]);
    quickly(repo.edit("cart.py", "def total", "RATE = 1\n\n\ndef total"), 2, 0).is("pass");
    // What ran while a module was imported may matter to any test.
    let repo = warmed(Repo::cart(&[("cart.py", &format!("{CART}\nFIVE = half(10)\n"))]));
    quickly(repo.edit("cart.py", "// 2", ">> 1"), 2, 0).is("pass");
}

#[test]
fn a_tests_data_leads_to_that_test() {
    let reads = "def test_rate():\n    assert open('tests/rate.txt').read().strip() == '7'\n";
    let repo = warmed(crate::python::warm_till(&[("tests/test_rate.py", reads), ("tests/rate.txt", "7")]));
    quickly(repo.write("tests/rate.txt", "8"), 1, 2).is("fail");
    // A run of some tests does not watch what they open, and must leave the base's record as it is.
    quickly(repo.write("tests/rate.txt", "7\n"), 1, 2).is("pass");
}

#[test]
fn with_rust() {
    let repo = warmed(crate::rust::till(&[]));
    quickly(repo.edit("src/lib.rs", "/ 2", "/ 3"), 3, 1).is("fail");
}

#[test]
fn links_strings_and_pages_lead_to_tests_too() {
    let (linked, located) =
        (case("import watch; assert watch.NOON == 12"), case("import plugins; assert plugins.noon() == 12"));
    let plugins = "import pydoc\n\n\ndef noon():\n    return pydoc.locate('clock.NOON')\n";
    let repo = shop(&[("plugins.py", plugins), ("test_plugins.py", &located), ("help/page.md", "Help.\n")]);
    quickly(repo.edit("clock.py", "12", "13"), 2, 3).is("fail");
    quickly(repo.edit("clock.py", "12", "6 + 6").write("help/page.md", ""), 5, 0).finds("untested", &["help/page.md"]);
    repo.write("test_watch.py", &linked).sh("ln -s clock.py watch.py");
    repo.commit();
    quickly(warmed(repo).edit("clock.py", "12", "13"), 6, 0).finds("untested", &["a link may lead to clock.py"]);
}

#[test]
fn the_first_check_on_a_base_learns_which_tests_run_each_function() {
    let repo = Repo::cart(&[("test_clock.py", &case("import time; time.sleep(0.1)"))]);
    quickly(repo.edit("cart.py", "// 2", ">> 1"), 3, 0).is("pass");
    // Imports would leave out only the clock's test.
    quickly(repo.edit("cart.py", "sum(", "max("), 1, 2).is("fail");
}

#[test]
fn what_tests_ran_in_the_wrong_kind_of_checkout_is_not_kept() {
    let mover = "import os\n\n\ndef label():\n    return 'moved'\n\n\ndef move():\n    try:\n        os.rename('one', 'two')\n        \
        return label()\n    except OSError:\n        return 'moved'\n";
    let repo = Repo::cart(&[
        ("mover.py", mover),
        ("one/file", ""),
        ("three/file", ""),
        ("test_move.py", &case("import mover; assert mover.move() == 'moved'")),
        ("test_label.py", &case("import mover; assert mover.label()")),
        ("test_rename.py", &case("import os; os.rename('three', 'four')")),
    ]);
    quickly(repo.edit("cart.py", "// 2", ">> 1"), 5, 0).is("pass");
    repo.edit("mover.py", "label():\n    return 'moved'", "label():\n    return 'lost'")
        .check_with(&["--quick"])
        .is("fail");
}

#[test]
fn pytest_searches_only_the_files_that_it_found_on_the_base_and_those_that_changed() {
    let repo = crate::python::warm_till(&[
        ("pytest.ini", "[pytest]\naddopts = -s --doctest-modules\n"),
        ("docs/page.txt", ""),
        ("conftest.py", "def pytest_collect_file(file_path):\n    print('searched', file_path.name)\n"),
        ("tools/rates.py", "RATE = 2\n"),
        ("tests/test_other.py", "def test_other():\n    assert 1 + 1 == 2\n"),
    ]);
    let searches = |report: &Report, name| repo.log(report, "change-tests").contains(&format!("searched {name}"));
    let total = |body| repo.edit("src/till/__init__.py", "return sum(prices)", body);
    assert!(searches(&quickly(total("return sum(list(prices))"), 3, 0).is("pass"), "page.txt"));
    let report = quickly(total("return sum(tuple(prices))"), 2, 1).is("pass");
    assert!(searches(&report, "test_till.py") && !searches(&report, "page.txt"));
    assert!(searches(&report, "rates.py"), "a module without tests can still fail to load");

    quickly(total("'>>> 1\\n2'\n    return 0 + sum(prices)"), 3, 1).is("fail").finds("new-test-fails", &["till.total"]);
    total("return sum(tuple(prices))").write("more/deep/test_new.py", "def test_new():\n    assert False\n");
    quickly(&repo, 3, 1).is("fail").finds("new-test-fails", &["test_new"]);
}

#[test]
fn the_conftest_of_a_folder_without_chosen_tests_still_applies() {
    let strict = "import pytest\n\n\ndef pytest_collection_modifyitems(items):\n    for item in items:\n        \
        item.add_marker(pytest.mark.filterwarnings('error'))\n";
    let repo = warmed(crate::python::warm_till(&[
        ("tests/api/conftest.py", strict),
        ("tests/api/test_api.py", "import time\n\n\ndef test_api():\n    time.sleep(0.5)\n"),
    ]));
    let warns =
        repo.edit("src/till/__init__.py", "return sum", "import warnings; warnings.warn('old')\n    return sum");
    quickly(warns, 2, 1).is("fail").finds("regression", &["UserWarning"]);
}

#[test]
fn a_pytest_that_never_started_on_the_base_searches_everywhere() {
    let repo = crate::python::warm_till(&[
        ("proofbox.toml", "test = 'sh all.sh'\n"),
        ("all.sh", "set -e\npytest tests\npytest later\n"),
        ("tests/test_other.py", "import time\n\n\ndef test_other():\n    time.sleep(0.5)\n"),
        ("later/test_later.py", "def test_later():\n    assert 1 + 1 == 3\n"),
    ]);
    repo.edit("src/till/__init__.py", "sum(prices)", "len(prices)").commit();
    let fix = |sum| repo.edit("src/till/__init__.py", "len(prices)", sum);
    for (sum, ran, left_out) in [("sum(prices)", 4, 0), ("sum(list(prices))", 3, 1)] {
        quickly(fix(sum), ran, left_out).finds("new-test-fails", &["test_later"]);
    }
}

#[test]
fn new_tests_run_in_files_whose_names_only_the_runner_knows() {
    let tests = |module, body| {
        format!(
            "const it = require('node:test');\nconst assert = require('assert');\nconst {{ {module} }} = require('./half.js');\n{body}\n"
        )
    };
    let repo = crate::js::project(
        "node --test *.tests.js *.check.js",
        &json!({}),
        "",
        &[
            ("half.js", "exports.half = (cents) => cents / 2;\nexports.twice = (cents) => cents * 2;\n"),
            ("half.tests.js", &tests("half", "it('halves', () => assert.equal(half(10), 5));")),
            ("more.check.js", &tests("twice", "it('doubles', () => assert.equal(twice(1), 2));")),
            ("slow.tests.js", &tests("twice", "it('waits', () => new Promise((end) => setTimeout(end, twice(250))));")),
        ],
    );
    let (repo, fails) = (warmed(repo), "it('rounds', () => assert.equal(0.5, 1));");
    quickly(repo.edit("half.js", "/ 2", "* 0.5"), 1, 2).is("pass");
    repo.write("cents.tests.js", &tests("half", fails));
    quickly(repo.edit("half.js", "/ 2", "* 0.5"), 2, 2).is("fail").finds("new-test-fails", &["rounds"]);
    repo.edit("more.check.js", "it('doubles'", &format!("{fails}\nit('doubles'"));
    quickly(repo.edit("half.js", "/ 2", "* 0.5"), 3, 1).is("fail").finds("new-test-fails", &["rounds"]);
}
