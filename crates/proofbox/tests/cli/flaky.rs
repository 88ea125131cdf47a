//! Tests whose outcome depends on chance or on other tests.

use serde_json::{Value, json};

use crate::support::*;
use crate::{go, js, rust};

const COIN: &str = "test_coin.Coin.test_coin";

/// Checks until the coin has fallen as the test needs. Each try succeeds about every other time.
fn until(mut attempt: impl FnMut() -> Option<Report>) -> Report {
    (0..40).find_map(|_| attempt()).unwrap()
}

fn is_flaky(report: &Report) -> bool {
    report.0["tests"]["flaky"] == json!([COIN])
}

fn coin_repo(odds: &str) -> Repo {
    let test = "import random, unittest, odds\nclass Coin(unittest.TestCase):\n    def test_coin(self):\n        self.assertLess(random.random(), odds.ODDS)\n";
    Repo::cart(&[("test_coin.py", test), ("odds.py", &format!("ODDS = {odds}\n"))])
}

#[test]
fn a_flaky_test_does_not_fail_an_innocent_change_but_one_that_always_fails_does() {
    let repo = coin_repo("0.5");
    // A new base each time, so that no earlier result is reused.
    until(|| {
        Some(repo.commit().write("notes", "").check())
            .filter(|report| is_flaky(report) && report.text("verdict") == "pass")
    });
    for _ in 0..3 {
        repo.commit().write("notes", "").check().is("pass");
    }
    until(|| {
        Some(repo.commit().write("odds.py", "ODDS = 0\n").check())
            .filter(|report| report.0["tests"]["still_failing"] == json!([]))
    })
    .is("fail")
    .lists("regressed", &[COIN]);
}

#[test]
fn a_test_that_the_change_made_flaky_is_no_pass_and_earns_no_excuse() {
    let repo = coin_repo("1");
    for _ in 0..2 {
        until(|| Some(repo.write("odds.py", "ODDS = 0.5\n").check()).filter(is_flaky))
            .is("review")
            .finds("flaky", &["runs on the base"]);
    }
}

#[test]
fn a_change_that_brings_in_chance_is_run_again_even_if_it_passes() {
    let repo = Repo::cart(&[]);
    let runs = |report: Report| report.0["evidence"].to_string().matches("change-tests").count();
    assert_eq!(runs(repo.edit("cart.py", "// 2", ">> 1").check().passes_quietly()), 1);
    assert!(
        runs(
            repo.edit("cart.py", "return cents // 2", "import random; return random.choice([cents // 2])")
                .check()
                .passes_quietly()
        ) > 1
    );
}

#[test]
fn tests_that_are_made_from_a_set_keep_their_ids() {
    let made =
        "for place, word in enumerate(set('abcdefgh')):\n    setattr(Cart, f'test_{place}_{word}', Cart.test_half)\n";
    let repo = Repo::cart(&[("test_cart.py", &format!("{CART_TESTS}{made}"))]);
    repo.edit("cart.py", "// 2", ">> 1").check().passes_quietly().lists("added", &[]);
}

#[test]
fn a_new_test_that_needs_another_is_reported() {
    let python = "import unittest\nseen = []\nclass Order(unittest.TestCase):\n    def test_a(self):\n        seen.append(1)\n    def test_b(self):\n        self.assertEqual(seen, [1])\n";
    Repo::cart(&[])
        .write("test_order.py", python)
        .check()
        .is("review")
        .finds("order-dependent", &["test_b", "[] != [1]"]);
    let node = "const { test } = require('node:test');\nlet seen = 0;\ntest('first', () => { seen = 1; });\ntest('second (2)', () => require('node:assert').ok(seen));\n";
    js::project("node --test", &json!({}), js::NODE_TESTS, &[])
        .write("test/order.test.js", node)
        .check()
        .finds("order-dependent", &["second (2)"]);
}

#[track_caller]
pub fn names_the_polluter(repo: &Repo) {
    let said = repo.proofbox(&["shuffle", "--json", "--runs", "12"]);
    let victim =
        &serde_json::from_str::<Value>(&said.out).unwrap_or_else(|_| panic!("{said:?}"))["suites"][0]["victims"][0];
    let names = |key: &str, name: &str| victim[key].as_str().is_some_and(|id| id.to_lowercase().contains(name));
    assert!(said.status == 1 && names("test", "victim") && names("polluter", "wrecker"), "{said:?}");
    repo.reset();
}

#[test]
fn shuffling_names_the_polluter_in_python() {
    let repo = Repo::cart(&[]);
    assert!(repo.proofbox(&["shuffle", "--runs", "2"]).ok().contains("no test depends on the order"));
    let tests = "import unittest\nseen = []\nclass Order(unittest.TestCase):\n    def test_victim(self):\n        self.assertEqual(seen, [])\n    def test_wrecker(self):\n        seen.append(1)\n";
    names_the_polluter(repo.write("test_order.py", tests));
    let said = repo
        .write("test_order.py", &tests.replace("test_wrecker", "test_helper").replace("seen, []", "seen, [1]"))
        .proofbox(&["shuffle", "--runs", "12"]);
    assert!(said.out.contains("test_victim needs test_order.Order.test_helper to run first"), "{said:?}");
}

#[test]
fn shuffling_names_the_polluter_in_go_and_rust() {
    let go = "package price\n\nimport \"testing\"\n\nvar seen bool\n\nfunc TestVictim(t *testing.T) { if seen { t.Fail() } }\nfunc TestWrecker(t *testing.T) { seen = true }\n";
    names_the_polluter(go::till().write("price/order_test.go", go));
    let rust = "use std::sync::atomic::{AtomicBool, Ordering::SeqCst};\nstatic SEEN: AtomicBool = AtomicBool::new(false);\n\
        #[test]\nfn victim() { assert!(!SEEN.load(SeqCst)) }\n#[test]\nfn wrecker() { SEEN.store(true, SeqCst) }\n";
    names_the_polluter(
        rust::till(&[("proofbox.toml", "test = 'cargo test -- --test-threads=1'")]).write("tests/order.rs", rust),
    );
}
