//! `split = true`: the change's run is spread over sandboxes, and the suite's own order has the last word.

use serde_json::json;

use crate::support::*;

fn slow(body: &str) -> String {
    format!(
        "import cart, os, time, unittest\n\n\nclass Slow(unittest.TestCase):\n    def test_it(self):\n        time.sleep(0.3)\n        {body}\n"
    )
}

#[track_caller]
fn was_split(repo: &Repo, report: &Report) -> bool {
    repo.log(report, "change-tests").contains("[proofbox: part 2 of ")
}

/// Both edits keep the behaviour. The first check learns the durations.
#[track_caller]
fn spreads(repo: &Repo, path: &str, edits: [(&str, &str); 2], tests: usize) {
    let [first, second] = edits.map(|(old, new)| repo.edit(path, old, new).check().passes_quietly());
    assert!(!was_split(repo, &first) && was_split(repo, &second), "{}", repo.log(&second, "change-tests"));
    assert_eq!(second.0["tests"]["passed"], tests, "{:#}", second.0);
}

const SAME: [(&str, &str); 2] = [("// 2", ">> 1"), ("// 2", "// (1 + 1)")];

#[test]
fn every_test_runs_once_and_a_failure_is_confirmed() {
    let (policy, test) = (format!("{CART_POLICY}split = true\n"), slow("pass"));
    let repo = Repo::cart(&[("test_a.py", &test), ("test_b.py", &test), ("proofbox.toml", &policy)]);
    spreads(&repo, "cart.py", SAME, 4);
    let report = repo.edit("cart.py", "// 2", "// 3").check().is("fail");
    assert!(!was_split(&repo, &report) && repo.log(&report, "change-tests-split").contains("FAIL"));
    repo.write("test_new.py", &slow("assert False")).check().is("fail");
    repo.remove("test_b.py").check().is("review").finds("test-removed", &["test_b"]);
}

#[test]
fn tests_that_are_not_independent_raise_no_alarm() {
    let (first, second) = (slow("os.environ['OPEN'] = '1'"), slow("assert os.environ['OPEN']"));
    let repo = Repo::cart(&[("test_a.py", &first), ("test_b.py", &second)]);
    let reports = SAME.map(|(old, new)| repo.edit("cart.py", old, new).check().passes_quietly());
    assert!(!was_split(&repo, &reports[1]));
    repo.write("proofbox.toml", &format!("{CART_POLICY}split = true\n")).commit();
    let [_, second] = SAME.map(|(old, new)| repo.edit("cart.py", old, new).check().is("pass"));
    second.finds("order-dependent", &["only when split", "test_b"]);
}

#[test]
fn pytest_divides_one_long_file() {
    let tests = "import time, pytest, till\n\n@pytest.mark.parametrize('n', range(4))\ndef test_slow(n):\n    time.sleep(0.2)\n";
    let more = [("tests/test_slow.py", tests), ("proofbox.toml", "split = true\n")];
    let repo = crate::python::warm_till(&more);
    spreads(&repo, "src/till/__init__.py", [("sum(prices)", "sum(prices, 0)"), ("sum(prices)", "0 + sum(prices)")], 6);
}

#[test]
fn mocha_is_divided_by_file() {
    let slow = |name: &str| format!("it('{name}', (done) => {{ setTimeout(done, 300); }});\n");
    let tests = crate::js::NODE_TESTS.replace("const { describe, it } = require('node:test');", "");
    let more = [("test/a.js", &*slow("a")), ("test/b.js", &*slow("b")), ("proofbox.toml", "split = true\n")];
    let repo = crate::js::project("mocha", &json!({"mocha": "11"}), &tests, &more);
    spreads(&repo, "half.js", [("/ 2", "* 0.5"), ("/ 2", "/ (1 + 1)")], 4);
}

#[test]
fn what_a_split_check_let_through_is_not_blamed_on_the_next_change() {
    let (policy, victim) = (format!("{CART_POLICY}split = true\n"), slow("assert 'DIRTY' not in os.environ"));
    let first = slow("import dirt");
    let repo = Repo::cart(&[
        ("test_a.py", &first),
        ("test_b.py", &victim),
        ("dirt.py", "import os\n"),
        ("proofbox.toml", &policy),
    ]);
    repo.edit("cart.py", "// 2", ">> 1").check().is("pass");
    repo.write("dirt.py", "import os\n\nos.environ['DIRTY'] = '1'\n").check_with(&[]).is("pass");
    let report = repo.commit().edit("cart.py", "// 2", "// 3").check().is("fail");
    assert_eq!(report.0["tests"]["regressed"].as_array().unwrap().len(), 1, "{:#}", report.0);
}

#[test]
fn test_files_that_the_change_cannot_affect_keep_the_bases_results() {
    let of_hours = |claim: &str| format!("import os\nfrom hours import OPEN\n\ndef test_it():\n    assert {claim}\n");
    let (till, plain) = ("src/till/__init__.py", of_hours("OPEN == 9"));
    let more = [("src/hours.py", "OPEN = 9\n"), ("tests/test_hours.py", &plain), ("proofbox.toml", "split = true\n")];
    let repo = crate::python::warm_till(&more);
    let [_, second] =
        ["sum(prices, 0)", "0 + sum(prices)"].map(|new| repo.edit(till, "sum(prices)", new).check().is("pass"));
    assert!(repo.log(&second, "change-tests").contains("2 passed"));
    assert_eq!((&second.0["reused"][0]["tests"], &second.0["tests"]["passed"]), (&json!(1), &json!(3)));
    repo.edit("src/hours.py", "9", "8").check().is("fail");

    for reads in
        ["'0 +' not in open('src/ti' 'll/__in' 'it__.py').read()", "os.system('grep -qs \"0 +\" src/t*/*.py') != 0"]
    {
        repo.write("tests/test_style.py", &of_hours(reads)).commit().write("NOTES.md", "").check().is("pass");
        let report = repo.edit(till, "sum(prices)", "0 + sum(prices)").check().is("fail");
        report.lists("regressed", &["tests/test_style.py::test_it"]);
    }
}

#[test]
fn a_test_that_gets_at_the_change_through_shared_data_or_a_service_runs() {
    let test = |claim: &str| format!("import cases, urllib.request as r\n\ndef test_it():\n    assert {claim}\n");
    let (first, second) = (test("cases.ALL"), test("cases.ALL == 'one'"));
    let repo = crate::python::warm_till(&[
        ("tests/cases.py", "ALL = open('tests/cases.txt').read()\n"),
        ("tests/cases.txt", "one"),
        ("tests/test_a.py", &first),
        ("tests/test_b.py", &second),
        ("proofbox.toml", "split = true\n"),
    ]);
    repo.write("NOTES.md", "").check().is("pass");
    repo.write("tests/cases.txt", "two").check().is("fail").lists("regressed", &["tests/test_b.py::test_it"]);

    let run = "python -c \"import till; print(till.total([7, 7]))\" >/tmp/sum; cd /tmp; python -m http.server";
    repo.write(
        "proofbox.toml",
        &format!("split = true\nneeds = ['web']\nservice = [{{ name = 'web', run = '{run}', ready = 8000 }}]\n"),
    );
    repo.write("tests/test_b.py", &test("r.urlopen('http://localhost:8000/sum').read() == b'14\\n'")).commit();
    repo.write("NOTES.md", "").check().is("pass");
    let report = repo.edit("src/till/__init__.py", "sum(prices)", "sum(set(prices))").check().is("fail");
    report.lists("regressed", &["tests/test_b.py::test_it"]);
}
