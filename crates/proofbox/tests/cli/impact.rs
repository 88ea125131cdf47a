//! What else uses some code.

use serde_json::{Value, json};

use crate::support::*;
use crate::{go, js, rust};

fn names(places: &Value) -> Vec<String> {
    places
        .as_array()
        .unwrap()
        .iter()
        .map(|place| format!("{} {}", place["path"].as_str().unwrap(), place["name"].as_str().unwrap_or("-")))
        .collect()
}

fn impact(repo: &Repo, target: &str) -> Value {
    serde_json::from_str(&repo.proofbox(&["impact", "--json", target]).ok()).unwrap()
}

#[test]
fn callers_importers_and_tests_are_found_without_running_anything() {
    let repo = Repo::cart(&[
        ("shop/__init__.py", "open('../ran', 'w')"),
        (
            "shop/bill.py",
            "from cart import total as add\n\nclass Bill:\n    def amount(self):\n        return add(self.prices)\n",
        ),
        ("shop/other.py", "def total():\n    return total\n"),
        (
            "tests/test_bill.py",
            "from shop.bill import Bill\n\ndef test_amount():\n    assert Bill().amount()\n\ndef test_nothing():\n    assert Bill\n",
        ),
    ]);
    let found = impact(&repo, "cart.py:total");
    assert_eq!(names(&found["symbols"][0]["callers"]), ["shop/bill.py Bill.amount", "test_cart.py Cart.test_total"]);
    assert_eq!(names(&found["tests"]), ["test_cart.py Cart.test_total", "tests/test_bill.py test_amount"]);
    assert_eq!(found["importers"], json!(["shop/bill.py", "test_cart.py"]));
    assert!(!repo.folder.join("ran").exists());
    repo.proofbox(&["impact", "cart.py:totl"]).refused(2, "did you mean total?");
    repo.proofbox(&["impact", "missing.py"]).refused(2, "source of this repository");

    let report = repo
        .remove("shop/__init__.py")
        .edit("cart.py", "// 2", ">> 1")
        .edit("cart.py", "sum(prices)", "sum( prices )  # All of them.")
        .check();
    let symbols = report.0["impact"]["symbols"].as_array().unwrap();
    assert_eq!((symbols.len(), &symbols[0]["name"], &symbols[0]["status"]), (1, &json!("half"), &json!("modified")));
}

#[test]
fn every_language_is_indexed() {
    let node = js::project(
        "node --test",
        &json!({}),
        js::NODE_TESTS,
        &[("view.tsx", "import { half } from './half';\nexport const View = () => <b>{half(2)}</b>;")],
    );
    assert_eq!(
        names(&impact(&node, "half.js")["symbols"][0]["callers"]),
        ["test/half.test.js of ten", "test/half.test.js of nothing", "view.tsx View"]
    );
    assert_eq!(
        names(&impact(&rust::till(&[]), "src/lib.rs:half")["tests"]),
        ["src/lib.rs halves", "tests/api.rs halves"]
    );
    assert_eq!(
        names(&impact(&go::till(), "price:Half")["tests"]),
        ["price/price_test.go TestHalf", "price/price_test.go TestZero"]
    );
}
