//! A command that passed does not run again while none of its inputs has changed, and runs as soon as one has.

use crate::services::{WEB, served};
use crate::support::*;

const GUIDE: (&str, &str) = ("docs/guide.md", "Old.\n");

fn case(body: &str) -> String {
    format!("import os, sys, unittest\n\n\nclass Case(unittest.TestCase):\n    def test_it(self):\n        {body}\n")
}

#[track_caller]
fn reuses(report: Report, commands: &[&str]) -> Report {
    let reused: Vec<&str> =
        report.0["reused"].as_array().unwrap().iter().map(|one| one["command"].as_str().unwrap()).collect();
    assert_eq!(reused, commands, "{:#}", report.0);
    report
}

/// The base's results are cached.
fn known(repo: Repo) -> Repo {
    repo.write("NOTES.md", "").check().is("pass");
    repo
}

fn with_new_guide(repo: &Repo) -> Report {
    repo.edit(GUIDE.0, "Old", "Much longer").check()
}

#[test]
fn an_edit_of_the_documentation_runs_nothing_and_the_token_says_so() {
    let (build, types, lint) = ("cp cart.py built.py", "python3 -m py_compile cart.py", "grep -q def cart.py");
    let policy = format!("build = '{build}'\ntypecheck = '{types}'\nlint = '{lint}'\n{CART_POLICY}");
    let repo = known(Repo::cart(&[GUIDE, ("proofbox.toml", &policy)]));
    // The first check has not shown that its linter's result holds for the base.
    reuses(with_new_guide(&repo), &[build, types, "python3 -m unittest"]);
    let said = repo.edit(GUIDE.0, "Old", "New").proofbox(&["check", "--json", "-v"]);
    assert!(!said.err.contains("command started"), "{}", said.err);
    let report = reuses(said.report().passes_quietly(), &[build, types, lint, "python3 -m unittest"]);
    assert!(report.0["tests"]["passed"] == 2 && report.0["isolation"]["seccomp"] == true, "{:#}", report.0);
    let claims = run(repo.command(binary()).args(["verify", "-", "--json"]), &report.0.to_string()).json();
    assert_eq!(claims["claims"]["reused"], report.0["reused"]);
    assert!(repo.proofbox(&["show"]).ok().contains("2 tests of `python3 -m unittest`"));

    reuses(repo.proofbox(&["replay", report.text("id"), "--json"]).report(), &[]);
    reuses(repo.reset().edit("cart.py", "// 2", ">> 1").check().is("pass"), &[]);
}

#[test]
fn however_a_test_gets_at_a_file_it_runs_when_that_changes() {
    for body in [
        "assert open('do' 'cs/gui' 'de.md').read() == 'Old.\\n'",
        "assert os.system('grep -q Old d*/g*') == 0",
        "assert open('link').read() == 'Old.\\n'",
        "assert [page.stat().st_size for page in os.scandir('docs')] == [5]",
        "assert os.system('git grep -q --cached ^Old') == 0",
    ] {
        let repo = Repo::cart(&[GUIDE, ("test_docs.py", &case(body))]);
        repo.sh("ln -s docs/guide.md link; git add link; git commit -qm Link");
        repo.check().is("pass");
        with_new_guide(&repo).is("fail").lists("regressed", &["test_docs.Case.test_it"]);
    }
}

#[test]
fn a_file_that_comes_or_goes_is_noticed_by_a_listing_and_by_a_look_up() {
    let repo = known(Repo::cart(&[GUIDE, ("test_docs.py", &case("assert len(os.listdir('do' 'cs')) == 1"))]));
    reuses(with_new_guide(&repo), &["python3 -m unittest"]);
    repo.write("docs/more.md", "").check().is("fail");

    let looks = case("assert os.path.exists('docs/gui' 'de.md') and not os.path.exists('docs/ne' 'w.md')");
    let repo = known(Repo::cart(&[GUIDE, ("docs/other.md", ""), ("test_docs.py", &looks)]));
    repo.remove(GUIDE.0).check().is("fail");
    repo.write("docs/new.md", "").check().is("fail");
}

#[test]
fn what_setup_a_build_or_a_linter_reads_is_an_input() {
    let test = case("assert 'Old' in open('page.html').read()");
    for step in ["setup = 'cat d*/g* >page.html'", "build = 'cat d*/g* >page.html'"] {
        let policy = format!("{step}\ntest = 'python3 -m unittest'\n");
        with_new_guide(&known(Repo::cart(&[GUIDE, ("test_page.py", &test), ("proofbox.toml", &policy)]))).is("fail");
    }
    let repo = Repo::cart(&[
        GUIDE,
        ("README.md", ""),
        ("proofbox.toml", &format!("lint = 'grep -q Old d*/g*'\n{CART_POLICY}")),
    ]);
    repo.write("README.md", "One.\n").check().is("pass");
    reuses(repo.write("README.md", "Two.\n").check(), &["grep -q Old d*/g*", "python3 -m unittest"]);
    reuses(with_new_guide(&repo).is("fail").finds("lint", &[]), &["python3 -m unittest"]);
}

#[test]
fn an_incremental_build_keeps_the_inputs_that_it_no_longer_opens() {
    let build = "python3 build.py";
    let script = "import glob, os, shutil\nfor page in glob.glob('d*/*.md'):\n    made = os.path.basename(page) + '.html'\n    \
        if not os.path.exists(made) or os.path.getmtime(made) < os.path.getmtime(page): shutil.copy(page, made)\n";
    let (test, policy) =
        (case("assert 'Old' in open('gui' 'de.md.html').read()"), format!("build = '{build}'\n{CART_POLICY}"));
    let files =
        [GUIDE, ("docs/other.md", ""), ("build.py", script), ("test_page.py", &test), ("proofbox.toml", &policy)];
    let repo = known(Repo::cart(&files));
    repo.write("docs/other.md", "More.\n").commit().check().is("pass");
    with_new_guide(&repo).is("fail");
}

#[test]
fn a_failure_a_promise_and_a_suite_with_network_are_never_reused() {
    let red = known(Repo::cart(&[GUIDE, ("test_red.py", &case("assert False"))]));
    reuses(with_new_guide(&red).is("pass"), &[]);
    let repo = known(Repo::cart(&[GUIDE]));
    reuses(repo.edit(GUIDE.0, "Old", "New").check_with(&["--must-fix", "test_half"]), &[]);
    repo.reset().write("proofbox.toml", &format!("network.allow = ['GET rates.invalid']\n{CART_POLICY}")).commit();
    reuses(with_new_guide(&known(repo)).is("pass"), &[]);
}

/// Two suites. `shop` loads a module of `rates` by a computed path, which no listing and no import shows.
fn two_suites() -> Repo {
    let suite = |dir| format!("[[suite]]\ndir = '{dir}'\nsetup = ''\ntest = 'python3 -m unittest test_{dir}'\n");
    let loads = "import importlib.machinery as m; assert m.SourceFileLoader('v', '../ra' 'tes/v' 'at.py').load_module().VAT == 19";
    known(Repo::new(&[
        ("proofbox.toml", &format!("calls.compare = false\n{}{}", suite("rates"), suite("shop"))),
        ("rates/vat.py", "VAT = 19\n"),
        ("rates/fees.py", "FEE = 2\n"),
        ("rates/test_rates.py", &case("import fees, vat; assert fees.FEE == 2")),
        ("shop/hours.py", "OPEN = 9\n"),
        ("shop/test_shop.py", &case(&format!("import hours; {loads}"))),
    ]))
}

#[test]
fn of_two_suites_only_the_one_that_can_notice_runs() {
    let (repo, rates, shop) = (two_suites(), "python3 -m unittest test_rates", "python3 -m unittest test_shop");
    reuses(repo.edit("rates/fees.py", "2", "1 + 1").check().is("pass"), &[shop]);
    // This run has the base's bytecode, so it does not open `vat.py`. Its results become the next base's.
    reuses(repo.edit("shop/hours.py", "9", "8").check_with(&[]).is("pass"), &[rates]);
    repo.commit()
        .edit("rates/vat.py", "19", "20")
        .check()
        .is("fail")
        .lists("regressed", &["[shop] test_shop.Case.test_it"]);
}

#[test]
fn results_outlast_commits_that_do_not_touch_their_inputs() {
    let repo = two_suites();
    repo.edit("rates/fees.py", "2", "1 + 1").commit();
    let said = repo.edit("rates/fees.py", "1 + 1", "3 - 1").proofbox(&["check", "-v"]);
    assert!(said.status == 0 && !said.err.contains("started suite=\"shop\""), "{said:?}");
    repo.reset().edit("rates/vat.py", "19", "20").commit();
    repo.edit("rates/fees.py", "1 + 1", "2").check().is("inconclusive").finds("no-tests", &["[shop]"]);
}

#[test]
fn a_service_of_the_tests_starts_once_and_what_it_reads_is_their_input() {
    let test =
        case("import urllib.request as r; assert b'Old' in r.urlopen('http://localhost:8000/sh' 'op.html').read()");
    let more = [GUIDE, ("shop.html", "Old"), ("test_live.py", &test)];
    let repo = known(served(&format!("needs = ['web']\n{WEB}"), &more));
    let report = repo.edit("cart.py", "// 2", ">> 1").check().is("pass");
    assert!(!report.0["stages"].to_string().contains("running"), "{:#}", report.0);
    reuses(with_new_guide(&repo).is("pass"), &["python3 -m unittest"]);
    repo.write("shop.html", "New").check().is("fail");
    repo.edit("server.py", "serve_forever", "serve_always").check().is("fail").finds("service", &["serve_always"]);
    repo.edit("server.py", "\"listening\"", "\"up\"").check().is("pass");
}

#[test]
fn a_new_variable_repeats_setup_only_if_that_may_read_it() {
    let (setup, build) = ("sh install.sh", "test -e mode || echo $APP_MODE >mode");
    let policy = format!("setup = '{setup}'\nbuild = '{build}'\ntest = 'cat mode; python3 -m unittest'\n[env]\n");
    let repo = Repo::cart(&[("install.sh", "date +%N; echo $FLAVOUR\n"), ("proofbox.toml", &policy)]);
    let logs_with = |variables: &str| {
        let report = repo.write("proofbox.toml", &format!("{policy}{variables}")).commit().check().is("pass");
        (repo.log(&report, "setup"), repo.log(&report, "change-tests"))
    };
    let ((first, _), (second, tests)) = (logs_with(""), logs_with("APP_MODE = 'strict'\n"));
    assert!(first == second && tests.starts_with("strict"), "{first} {second} {tests}");
    assert!(logs_with("APP_MODE = 'strict'\nFLAVOUR = 'mint'\n").0.ends_with("mint"));
    assert_ne!(logs_with("APP_MODE = 'strict'\nCFLAGS = '-O0'\n").0, first);
}

#[test]
fn a_slow_suite_names_a_broken_test_before_its_end() {
    let slow = case("import time, cart; time.sleep(10 * (cart.half(2) == 1))");
    let repo = known(Repo::cart(&[("test_a_slow.py", &slow)]));
    let said = repo.edit("cart.py", "// 2", "// 3").proofbox(&["check"]);
    assert!(said.status == 1 && said.err.contains("seems to break test_cart.Cart.test_half"), "{said:?}");
}

#[test]
fn a_slow_suite_runs_only_its_broken_tests_again() {
    let repo = Repo::cart(&[("test_a_slow.py", &case("import time; time.sleep(2)"))]);
    let check = repo.edit("cart.py", "// 2", "// 3").check().is("fail").finds("regression", &["test_half"]);
    let [base, change] = ["base-broken-tests", "change-broken-tests"].map(|name| repo.log(&check, name));
    assert!(base.contains("Ran 1 test") && base.contains("OK"), "{base}");
    assert!(change.contains("Ran 1 test") && change.contains("FAIL: test_half"), "{change}");
}

#[test]
fn a_linter_sees_what_the_type_checker_made_of_the_change() {
    let policy =
        format!("typecheck = 'sleep 1; cp cart.py types.txt'\nlint = '! grep -q \">>\" types.txt'\n{CART_POLICY}");
    Repo::cart(&[("proofbox.toml", &policy)]).edit("cart.py", "// 2", ">> 1").check().is("fail").finds("lint", &[]);
}

#[test]
fn a_service_that_cannot_be_asked_is_watched_by_itself() {
    let job =
        "needs = ['job']\n[[service]]\nname = 'job'\nrun = 'python3 -c \"import cart, time; time.sleep(cart.WAIT)\"'\n";
    let repo =
        Repo::cart(&[("cart.py", &format!("WAIT = 900\n{CART}")), ("proofbox.toml", &[CART_POLICY, job].concat())]);
    repo.edit("cart.py", "900", "0").check().is("fail").finds("service", &["ended by itself"]);
}

#[test]
fn a_slow_suite_runs_only_its_edited_tests_on_the_base_unless_they_need_the_others() {
    let slow = case("import os, time; time.sleep(1.5); os.environ['READY'] = '1'");
    let repo = known(Repo::cart(&[("test_a_slow.py", &slow)]));
    let fixing =
        |test: &str| repo.edit("cart.py", "cents // 2", "(cents + 1) // 2").write("test_odd.py", &case(test)).check();
    let proven = fixing("import cart; assert cart.half(3) == 2")
        .is("pass")
        .lists("fail_without_change", &["test_odd.Case.test_it"]);
    assert!(repo.log(&proven, "change-tests-on-base").contains("Ran 1 test"));
    // Here only the base needs the slow test, so this fixes nothing in the suite's order.
    let needy = Repo::cart(&[("test_a_slow.py", &slow)]);
    needy.edit("cart.py", "cents // 2", "cents // 2 * int(__import__('os').environ['READY'])").commit();
    needy
        .edit("cart.py", "['READY']", ".get('READY', 1)")
        .write("test_even.py", &case("import cart; assert cart.half(4) == 2"));
    needy.check_with(&["--must-fix", "test_even.Case.test_it"]).is("fail").finds("must-fix", &["did not fail"]);
    // Without the slow test, this one would fail on the base, and so seem to ask for the new rounding.
    let idle = fixing("import cart, os; assert cart.half(4) == 2 and os.environ['READY']");
    idle.is("review").lists("fail_without_change", &[]).lists("pass_without_change", &["test_odd.Case.test_it"]);
}
