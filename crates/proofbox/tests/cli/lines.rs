//! Which changed lines ran, and what that means for the verdict. Each language's own tests have its collector's cases.

use crate::support::*;

const HALF: &str = "test_cart.Cart.test_half";
const GUARD: &str = "    if cents < 0:\n        raise ValueError(cents)\n    return cents // 2";

fn case(imports: &str, body: &str) -> String {
    format!(
        "import {imports}\nimport unittest\n\n\nclass Case(unittest.TestCase):\n    def test_it(self):\n        {body}\n"
    )
}

#[test]
fn a_long_file_that_was_never_loaded_is_one_reason() {
    let functions: String = (0..9).map(|number| format!("def f{number}():\n    return {number}\n")).collect();
    let report = Repo::cart(&[]).write("unused.py", &functions).check().is("review");
    let report = report.finds("untested", &["in 9 functions; the file was never loaded", "unused.py:2"]);
    assert_eq!(report.0["findings"].as_array().unwrap().iter().filter(|one| one["kind"] == "untested").count(), 1);
}

#[test]
fn an_unrun_line_is_a_reason_in_every_form_of_the_report() {
    let repo = Repo::cart(&[]);
    let report = repo.edit("cart.py", "    return cents // 2", GUARD).check().is("review");
    let report = report.finds("untested", &["1 changed line in half", "cart.py:7", "raise ValueError(cents)"]).ran(
        "cart.py",
        6,
        &[HALF],
    );
    let show = |flags: &[&str]| repo.proofbox(&[&["show"], flags].concat()).ok();
    assert_eq!(show(&["--format", "lcov"]), "SF:cart.py\nDA:6,1\nDA:7,0\nLF:2\nLH:1\nend_of_record");
    for flags in [&[][..], &["--markdown", "-"]] {
        assert!(show(flags).contains("1 of 2 changed lines ran"), "{}", show(flags));
    }
    let sarif = repo.proofbox(&["show", "--sarif", "-"]).json();
    assert_eq!(sarif["runs"][0]["properties"]["lines"], report.0["lines"]);
    repo.write("../token.json", &report.0["token"].to_string());
    let claims = repo.proofbox(&["verify", "../token.json", "--json"]).out;
    assert!(claims.replace([' ', '\n'], "").contains(r#""untested":[7]"#), "{claims}");
    repo.proofbox(&["approve", report.text("id"), "--yes"]).refused(1, "untested");

    repo.write("test_guard.py", &case("cart", "self.assertRaises(ValueError, cart.half, -1)"));
    repo.edit("cart.py", "    return cents // 2", GUARD).check().passes_quietly();
    repo.edit("cart.py", "// 2", "// 3")
        .check()
        .is("fail")
        .finds("regression", &["changed lines that it ran: cart.py:6"]);
}

#[test]
fn a_dropped_decorator_or_statement_has_to_be_reached() {
    let views = "import functools\n\n\n@functools.cache\ndef secret():\n    print('in')\n    return 1\n";
    let repo = Repo::cart(&[("views.py", views), ("test_views.py", &case("views", "self.assertTrue(views.secret)"))]);
    repo.edit("views.py", "@functools.cache\n", "").check().is("review").finds("untested", &["in secret"]);
    repo.edit("views.py", "    print('in')\n", "")
        .check()
        .is("review")
        .finds("untested", &["deletion in secret", "views.py:6"]);
    repo.write("views.py", &format!("\u{feff}{}", views.replace("():", "() -> int:  # One.").replace('\n', "\r\n")))
        .check()
        .passes_quietly();
    repo.git("mv views.py pages.py");
    repo.edit("test_views.py", "import views", "import pages as views");
    assert_eq!(repo.check().0["lines"]["total"], 0);
}

#[test]
fn threads_and_child_processes_count_for_their_test() {
    let body = "subprocess.check_call([sys.executable, 'tool.py'])";
    let tool = "import threading\n\n\ndef work():\n    print(1)\n\n\nthreading.Thread(target=work).start()\n";
    let repo = Repo::cart(&[("tool.py", tool), ("test_tool.py", &case("subprocess, sys", body))]);
    repo.edit("tool.py", "(1)", "(2)").check().passes_quietly().ran("tool.py", 5, &["test_tool.Case.test_it"]);
}

#[test]
fn dead_tests_vouch_for_nothing_and_their_cause_comes_first() {
    let store =
        "import socket\n\n\ndef save(cents):\n    return socket.create_connection(('localhost', 5432)).send(cents)\n";
    let repo = Repo::cart(&[("store.py", store), ("test_store.py", &case("store", "store.save(b'1')"))]);
    let report = repo.edit("store.py", "send(cents)", "send(cents * 2)").check().is("review");
    assert_eq!(report.0["findings"][0]["kind"], "dead-tests");
    report
        .finds("dead-tests", &["1 test cannot connect", "`needs`"])
        .finds("untested", &["no test that passes ran", "store.py:5"]);
    repo.edit("store.py", "socket\n", "socket\n\nLIMIT = 1\n").check().is("review").finds("untested", &["store.py:3"]);
    repo.edit("cart.py", "// 2", ">> 1").check().passes_quietly();
}

#[test]
fn a_red_test_of_other_code_spoils_no_evidence() {
    let reads = case("cart", "self.assertIn('select', open('query.sql').read())");
    let red = case("cart", "self.fail(open('other.sql').read())");
    let repo = Repo::cart(&[
        ("query.sql", "select 1;"),
        ("other.sql", "select 1;"),
        ("test_query.py", &reads),
        ("test_red.py", &red),
    ]);
    repo.write("query.sql", "select 2;").check().passes_quietly().has_evidence("query.sql", "opened");
    repo.write("other.sql", "select 2;")
        .check()
        .is("review")
        .finds("untested", &["other.sql", "tests that do not pass"]);
}

#[test]
fn other_files_have_to_be_opened_unless_the_base_says_otherwise() {
    let policy = format!("{CART_POLICY}[lines]\nignore = ['scripts/**']\n");
    let repo =
        Repo::cart(&[("proofbox.toml", &policy), ("deploy.sh", "ls\n"), (".coveragerc", "[run]\nomit = legacy.py\n")]);
    repo.write("deploy.sh", "ls -l\n").check().is("review").has_evidence("deploy.sh", "none");
    repo.write("deploy.sh", "# Lists.\nls\n")
        .write("scripts/a.py", "print()\n")
        .write("docs/a.py", "print()\n")
        .check()
        .passes_quietly();
    repo.write("legacy.py", "print()\n").check().is("pass").finds("untested", &["excludes from coverage"]);
    repo.write("new.py", "print()  # pragma: no cover\n")
        .write(".coveragerc", "[run]\nomit = *\n")
        .check()
        .is("review")
        .finds("untested", &["new.py:1"]);
    repo.write("migrations/2.sql", "alter table orders drop column total;\n")
        .check()
        .is("review")
        .finds("migration", &["2.sql:1"]);
}

#[test]
fn a_new_test_that_never_runs_is_a_reason() {
    let repo = Repo::cart(&[]);
    let test = case("cart", "self.assertEqual(cart.half(2), 1)");
    repo.write("more/test_more.py", &test)
        .check()
        .is("review")
        .finds("untested", &["never ran the new test_it", "more/test_more.py"]);
    repo.write("test_more.py", &test).check().passes_quietly();
}

#[test]
fn what_fails_only_with_markers_is_no_regression() {
    let tidy = case("cart", "self.assertNotIn(';', open('cart.py').read())");
    let repo = Repo::cart(&[("test_tidy.py", &tidy)]);
    repo.edit("cart.py", "// 2", ">> 1").check().passes_quietly().ran("cart.py", 6, &[HALF]);
    // A linter before the tests does not keep them from being measured.
    repo.write("proofbox.toml", "setup = ''\ntest = '! grep \";\" cart.py && python3 -m unittest'\n").commit();
    repo.edit("cart.py", "    return cents // 2", GUARD).check().is("review").finds("untested", &["cart.py:7"]);
    repo.write("proofbox.toml", "setup = ''\nbuild = '! grep \";\" cart.py'\ntest = 'python3 -m unittest'\n").commit();
    let report = repo.edit("cart.py", "// 2", ">> 1").check().is("pass").has_evidence("cart.py", "compiled");
    assert_eq!(report.finds("untested", &["could not be measured"]).0["confidence"]["level"], 3);
}

#[test]
fn a_build_or_a_dependent_project_that_is_broken_on_both_sides_is_no_pass() {
    let policy = format!("build = 'missing-tool && python3 generate.py'\n{CART_POLICY}");
    let repo = Repo::cart(&[("proofbox.toml", &policy), ("generate.py", "print(1)\n")]);
    let report = repo.write("generate.py", "print(2)\n").check().is("review").finds("dead-tests", &["missing-tool"]);
    assert_eq!(
        report.0["stages"][3],
        serde_json::json!({"name": "compile", "status": "inconclusive", "ms": report.0["stages"][3]["ms"]})
    );

    let package = |needs: &str| format!(r#"{{"scripts": {{"test": "node --test"}}, "dependencies": {{{needs}}}}}"#);
    let test = "require('node:test')('one', () => require('node:assert').ok(require('./index.js').one()));\n";
    let repo = Repo::new(&[
        ("lib/package.json", &package("")),
        ("lib/index.js", "exports.one = () => 1;\n"),
        ("lib/a.test.js", test),
        ("app/package.json", &package(r#""gone": "file:gone.tgz""#)),
    ]);
    repo.edit("lib/index.js", "1", "2 - 1").check().is("pass");
    repo.write("app/package.json", &package(r#""gone": "file:gone.tgz", "lib": "file:../lib""#)).commit();
    repo.edit("lib/index.js", "1", "2 - 1").check().is("review").finds("setup", &["[app]"]);
}

#[test]
fn services_and_probes_count_in_the_server_and_in_the_browser() {
    let server = "from http.server import *\n\n\nclass Shop(SimpleHTTPRequestHandler):\n    def do_POST(self):\n        self.send_error(403)\n\n\
        \x20   def do_PUT(self):\n        self.send_error(405)\n\n\nHTTPServer(('127.0.0.1', 8000), Shop).serve_forever()\n";
    let page = "<p><button onclick='pay()'>Pay</button></p><script src='shop.js'></script>";
    let script = "function pay() {\n  document.body.append('Paid');\n}\nfunction refund() {\n  return 1;\n}\n";
    let policy = format!(
        "{CART_POLICY}service = [{{ name = 'web', run = 'python3 server.py', ready = 'http://localhost:8000/' }}]\n\
         [[probe]]\nname = 'pay'\nvideo = false\nsteps = [{{ http = 'POST http://localhost:8000/', status = 403 }}, \
         {{ go = 'http://localhost:8000/' }}, {{ click = 'Pay' }}, {{ wait = 'Paid' }}]\n"
    );
    let repo =
        Repo::cart(&[("proofbox.toml", &policy), ("server.py", server), ("index.html", page), ("shop.js", script)]);
    repo.edit("server.py", "(403)", "(400 + 3)").edit("shop.js", "'Paid'", "'Pa' + 'id'").edit(
        "index.html",
        "<button",
        "<button id='a'",
    );
    repo.check()
        .is("pass")
        .ran("server.py", 6, &["probe:pay"])
        .ran("shop.js", 2, &["probe:pay"])
        .has_evidence("index.html", "opened");
    let report = repo.edit("server.py", "405", "404").edit("shop.js", "1", "2").check().is("review");
    report.finds("untested", &["server.py:9"]).finds("untested", &["shop.js:5"]);
}
