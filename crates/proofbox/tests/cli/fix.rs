//! `fix`, with scripted models and agents in real boxes.

use serde_json::{Value, json};

use crate::review::{MODEL, finding_odd_sums};
use crate::scripted_model::Call;
use crate::support::*;

fn replacing(path: &str, old: &str, new: &str) -> Vec<Call> {
    vec![("write_file", json!({"path": path, "replace": old, "content": new}))]
}

#[track_caller]
fn fix(repo: &Repo, flags: &[&str], status: i32, verdicts: Value) -> Value {
    let said = repo.proofbox(&[&["fix", "--json"], flags].concat());
    assert_eq!(said.status, status, "{said:?}");
    let fixed = said.json();
    assert_eq!(
        fixed["attempts"].as_array().unwrap().iter().map(|one| one["verdict"].clone()).collect::<Value>(),
        verdicts,
        "{fixed:#}"
    );
    assert_eq!(repo.boxes_on_disk(), "0");
    fixed
}

#[test]
fn the_second_attempt_succeeds_and_waits_for_a_person() {
    let mut repo = Repo::cart(&[("cart.py", &CART.replace("// 2", "// 3"))]);
    let model = repo.with_scripts(vec![
        ("Attempt 1 was not good enough", replacing("cart.py", "// 3", "// 2")),
        ("Make these pass", replacing("cart.py", "// 3", "// 4")),
    ]);
    let tip = repo.git("rev-parse main");
    let fixed = fix(&repo, &MODEL, 0, json!(["fail", "pass"]));
    assert_eq!(fixed["best"]["must_fix"], json!(["test_cart.Cart.test_half"]));
    assert!(model.heard().contains("2 != 5") && model.heard().contains("+    return cents // 4"));
    assert_eq!((repo.git("rev-parse main"), repo.git("status --short")), (tip, String::new()));

    let best = Report(fixed["best"].clone()).lists("fixed", &["test_cart.Cart.test_half"]);
    assert!(repo.log(&best, "transcript-fixer").contains("model calls write_file"));
    repo.proofbox(&["approve", best.text("id"), "--yes"]).ok();
    assert_eq!(repo.git("show main:cart.py"), CART.trim_end());
    assert!(repo.proofbox(&[&["fix"], &MODEL[..]].concat()).ok().contains("nothing to fix"));
    repo.proofbox(&["fix", "--must-fix", "test_half", "--", "true"]).refused(2, "test_half does not fail");
    repo.proofbox(&["fix"]).refused(2, "nobody to do the fixing");
}

#[test]
fn an_agent_cannot_pass_by_bending_the_changes_test_or_by_undoing_the_change() {
    let repo = Repo::cart(&[]);
    let test = "import unittest, cart\nclass Tax(unittest.TestCase):\n    def test_tax(self):\n        self.assertEqual(cart.tax(50), 5)\n";
    repo.edit("cart.py", "def half", "def tax(cents):\n    return cents // 20\n\n\ndef half")
        .write("test_tax.py", test);
    let agent = r#"test "$(cat)" = "$(echo "$PROOFBOX_TASK")" && case $1 in
        *"Attempt 2"*) echo idle ;;
        *"Attempt 1"*) git checkout -q HEAD^ cart.py; sed -i 's/cart.tax(50)/5/' test_tax.py ;;
        *test_tax.Tax.test_tax*) sed -i 's/, 5)/, 2)/' test_tax.py ;; esac"#;
    let fixed = fix(&repo, &["--", "sh", "-c", agent, "sh", "{task}"], 3, json!(["review", "fail", null]));
    assert_eq!(fixed["attempts"][1]["summary"], "the fix only undoes the change");
    let best = Report(fixed["best"].clone()).finds("test-changed", &["tests that the change brought", "test_tax.py"]);
    assert!(repo.proofbox(&["show", best.text("id"), "--json"]).json()["successor"].is_null());
    repo.proofbox(&["replay", best.text("id"), "--json"]).report().is("review");
    let broken = fix(
        &repo,
        &["--rounds", "1", "--", "sed", "-i", "s/, 5)/, 2)/; s/sum(/max(/", "cart.py", "test_tax.py"],
        1,
        json!(["fail"]),
    );
    let from = broken["attempts"][0]["check"].as_str().unwrap();
    fix(&repo, &["--rounds", "1", "--from", from, "--", "sed", "-i", "s/max(/sum(/", "cart.py"], 3, json!(["review"]));
    repo.proofbox(&["fix", "--", "no-such-agent"]).refused(2, "cannot start the agent");
}

#[test]
fn what_a_review_proved_is_fixed_and_its_test_lands_too() {
    let mut repo = Repo::cart(&[]);
    let fixer = vec![
        ("Attempt 1", replacing("cart.py", "(cents + 1)", "cents")),
        ("Make these pass", replacing("test_odd.py", "cart.half(5)", "2")),
    ];
    repo.with_scripts([fixer, finding_odd_sums()].concat());
    repo.rounding_up().edit("cart.py", "sum(prices)", "sum(prices, 0)").review(&MODEL).is("fail");
    let fixed = fix(&repo, &MODEL, 0, json!(["fail", "pass"]));
    let best = Report(fixed["best"].clone()).lists("added", &["test_odd.Case.test_it"]);
    assert_eq!(crate::review::outcomes(&best), ["Odd sums held"]);
}

#[test]
fn a_file_that_does_not_load_and_a_probe_can_be_fixed() {
    let policy = format!("{CART_POLICY}[[probe]]\nname = 'sign'\nrun = 'grep -q open sign'\n");
    let broken = CART_TESTS.replace("import cart", "import cart, rates");
    let repo = Repo::cart(&[("proofbox.toml", &policy), ("sign", "open"), ("test_rates.py", &broken)]);
    repo.write("sign", "shut");
    let fixed = fix(
        &repo,
        &["--must-fix", "test_rates", "--", "sh", "-c", "echo reopened >sign; touch rates.py"],
        0,
        json!(["pass"]),
    );
    assert_eq!(fixed["must_fix"].as_array().unwrap().len(), 2);
}
