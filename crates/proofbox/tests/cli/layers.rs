//! Caches save time, and never a verdict.

use std::process::Stdio;

use crate::support::*;

/// The log of setup tells one run of it from another.
const MARKED: &str = "setup = 'cat /proc/sys/kernel/random/uuid needs.list'\ntest = 'python3 -m unittest'";

#[test]
fn setup_runs_again_only_when_its_inputs_change() {
    let repo = Repo::cart(&[("proofbox.toml", MARKED), ("needs.list", "a"), ("requirements.txt", "")]);
    let setup = || repo.log(&repo.write("notes.md", "x").check().is("pass"), "setup");
    let first = setup();
    for step in 0..12 {
        repo.write("cart.py", &format!("{CART}# {step}\n")).commit();
        assert_eq!(setup(), first);
    }
    repo.edit("cart.py", "sum(", "max(").check().is("fail");
    repo.write("requirements.txt", "six\n").commit();
    assert_ne!(setup(), first);
}

#[test]
fn bytecode_of_the_base_is_not_run_for_a_file_of_the_same_size_and_date() {
    let repo = Repo::cart(&[(
        "proofbox.toml",
        "setup = ''\nbuild = 'test -d __pycache__ || python3 -m compileall -q .'\ntest = 'python3 -m unittest'",
    )]);
    repo.edit("cart.py", "sum(", "max(").sh("touch -d 2001-01-01 cart.py");
    repo.check().is("fail");
}

#[test]
fn what_setup_makes_from_the_sources_is_made_again_from_the_change() {
    let repo = Repo::new(&[
        (
            "proofbox.toml",
            "setup = 'test -e cart.py || { grep -v BROKEN cart.in >cart.py && ! grep BROKEN cart.in; }'\ntest = 'python3 -m unittest'",
        ),
        ("cart.in", CART),
        ("test_cart.py", CART_TESTS),
    ]);
    repo.edit("cart.in", "sum(prices)", "sum(list(prices))").check().is("pass");
    repo.edit("cart.in", "sum(", "max(").check().lists("regressed", &["test_cart.Cart.test_total"]);
    repo.edit("cart.in", "def half", "BROKEN\ndef half")
        .check()
        .is("fail")
        .finds("compile", &["setup works on the base"]);
}

#[test]
fn variants_of_a_change_get_what_setup_made_from_it() {
    let test = "import unittest, cart, rate\nclass Tax(unittest.TestCase):\n    def test_tax(self):\n        self.assertEqual(cart.half(rate.RATE), 10)\n";
    let policy = "setup = 'grep RATE rate.in >rate.py'\ntest = 'python3 -m unittest'";
    let repo = Repo::cart(&[("proofbox.toml", policy), ("rate.in", "RATE = 20"), ("test_tax.py", test)]);
    let edited = |rate| repo.write("rate.in", rate).edit("cart.py", "// 2", ">> 1");
    edited("RATE = 21").check().is("pass").ran("cart.py", 6, &["test_cart.Cart.test_half", "test_tax.Tax.test_tax"]);
    edited("RATE = 40").check().is("fail");
    edited("RATE = 40")
        .write("test_tax.py", &test.replace("10", "20"))
        .check()
        .finds("test-changed", &["the base's version fails"]);
}

#[test]
fn setup_that_cannot_be_repeated_offline_gives_no_pass() {
    let policy = "setup = 'test -z \"$PIP_NO_INDEX\" && cp cart.in cart.py'\ntest = 'python3 -m unittest'";
    let repo = Repo::new(&[("proofbox.toml", policy), ("cart.in", CART), ("test_cart.py", CART_TESTS)]);
    repo.write("notes.md", "x").check().is("pass");
    repo.edit("cart.in", "sum(", "max(").check().is("review").finds("stale-setup", &["cart.in"]);
}

#[test]
fn the_output_of_a_deleted_source_goes_with_it() {
    let policy = "setup = ''\nbuild = 'cp sources/* .'\ntest = 'python3 -m unittest'";
    let repo = Repo::new(&[
        ("proofbox.toml", policy),
        ("sources/cart.py", CART),
        ("sources/other.py", ""),
        ("test_cart.py", CART_TESTS),
    ]);
    repo.remove("sources/other.py").check().is("pass");
    repo.remove("sources/cart.py").check().is("fail");
}

#[test]
fn one_change_leaves_nothing_for_the_next() {
    let repo = Repo::cart(&[
        ("proofbox.toml", "setup = ''\nbuild = 'sh build.sh'\ntest = 'test ! -e ~/left && python3 -m unittest'"),
        ("build.sh", ""),
    ]);
    repo.write("build.sh", "touch ~/left").check().is("fail");
    repo.write("notes.md", "x").check().is("pass");
    repo.write("notes.md", "x").commit().write("notes.md", "y").check().is("pass");
}

#[test]
fn checks_side_by_side_share_one_setup_and_survive_a_killed_one() {
    let repo = Repo::cart(&[(
        "proofbox.toml",
        "setup = 'cat /proc/sys/kernel/random/uuid; sleep 1'\ntest = 'python3 -m unittest'",
    )]);
    repo.edit("cart.py", "sum(", "max(");
    let mut killed = repo.command(binary()).arg("check").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| !repo.sh("find ../state -name 'setup-*.lock' 2>/dev/null || true").is_empty());
    killed.kill().unwrap();
    killed.wait().unwrap();
    let logs: Vec<String> = std::thread::scope(|scope| {
        let checks: Vec<_> =
            (0..4).map(|_| scope.spawn(|| repo.log(&repo.check_with(&[]).is("fail"), "setup"))).collect();
        checks.into_iter().map(|check| check.join().unwrap()).collect()
    });
    assert!(logs.iter().all(|log| *log == logs[0]), "{logs:?}");
}
