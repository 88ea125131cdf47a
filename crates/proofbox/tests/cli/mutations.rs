//! `review` without a model, and the confidence that comes of it.

use serde_json::json;

use crate::support::*;

const SHIPPING: &str = "def shipping(cents):\n    return 0 if cents >= 50 else 4\n\n\ndef half";

fn with_tests(repo: &Repo, cases: &str) -> Report {
    let test = format!(
        "    def test_shipping(self):\n        for cents, due in [{cases}]:\n            self.assertEqual(cart.shipping(cents), due)\n"
    );
    repo.reset().edit("cart.py", "def half", SHIPPING).write("test_cart.py", &format!("{CART_TESTS}\n{test}"));
    repo.proofbox(&["review", "--json", "--mutate", "10m"]).report().is("pass")
}

#[test]
fn mutations_that_no_test_notices_are_named_and_hold_confidence_down() {
    let repo = Repo::cart(&[]);
    let weak =
        with_tests(&repo, "(10, 4), (90, 0)").finds("mutation", &["cart.py:6", "+ return 0 if cents > 50 else 4"]);
    let mutations = &weak.0["review"]["mutations"];
    assert_eq!((&mutations["noticed"], mutations["unnoticed"].as_array().unwrap().len()), (&json!(3), 2));
    assert_eq!(
        weak.0["confidence"],
        json!({"level": 3, "raise": ["add tests that notice 2 more mutations of the changed lines"]})
    );

    let strong = with_tests(&repo, "(49, 4), (50, 0)").passes_quietly();
    assert_eq!(strong.0["confidence"], json!({"level": 5, "raise": []}));
    assert_eq!(repo.check_with(&[]).0["confidence"]["level"], 4);
    let hurried = repo.proofbox(&["review", "--json", "--mutate", "1ms"]).report().is("pass");
    assert_eq!(
        (&hurried.0["review"]["mutations"]["untried"], &hurried.0["confidence"]["level"]),
        (&json!(5), &json!(4))
    );
}

#[test]
fn a_probe_may_notice_and_what_does_not_build_counts_for_nothing() {
    let policy = "setup = ''\nbuild = '! grep -q None cart.py'\ntest = 'python3 -m unittest'\ncalls.compare = false\n\
        [[probe]]\nname = 'fee'\nrun = 'python3 -c \"import cart; assert cart.FEE < 4\"'\n";
    let repo = Repo::cart(&[("proofbox.toml", policy), ("cart.py", &format!("FEE = 1\n{CART}"))]);
    repo.edit("cart.py", "FEE = 1", "FEE = 3").edit("cart.py", "sum(prices)", "sum(list(prices))");
    let report = repo.proofbox(&["review", "--json", "--mutate", "10m"]).report().is("pass");
    assert_eq!(report.0["review"]["mutations"], json!({"noticed": 1, "unnoticed": [], "unbuilt": 1, "untried": 0}));
}
