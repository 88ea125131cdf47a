//! The examples, as their README has them run.

use serde_json::{Value, json};

use crate::support::{Repo, Report, run};

fn example(name: &str) -> Repo {
    let all = std::env::var("PROOFBOX_TEST_EXAMPLES")
        .unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples").into());
    let repo = Repo::new(&[]);
    run(repo.remove(".git").command(format!("{all}/try")).arg(name).arg(&repo.root), "").ok();
    repo
}

fn probe<'a>(report: &'a Report, name: &str) -> &'a Value {
    report.0["probes"].as_array().unwrap().iter().find(|probe| probe["name"] == name).unwrap()
}

#[test]
fn the_shop_on_postgresql_and_redis_breaks_at_checkout() {
    let repo = example("shop");
    let bad = repo.check_with(&["bad"]).is("fail").lists("regressed", &["probe:checkout"]);
    let bad = bad.finds("probe", &["step 7", "Something went wrong", "postgres logged", "total_cents"]);
    assert!(probe(&bad, "checkout")["differences"].to_string().contains("+ POST http://localhost:8000/pay 500"));
    assert!(repo.log(&bad, "change-service-redis").contains("Ready to accept"));
    let har = repo.log(&bad, "change-probe-checkout-browser.har");
    assert!(har.contains("/pay") && !har.contains("visitor="));
    assert!(bad.0["network"].as_array().unwrap().iter().all(|tried| tried["denied"].is_null()));

    // The visitor's id is in the same answer, and differs every time.
    let good = repo.check_with(&["good"]).is("review").finds("difference", &["/count = 1"]);
    assert_eq!(probe(&good, "cart")["differences"][0]["lines"], json!(["+ /count = 1"]));
    let pictures = &probe(&good, "checkout")["pictures"];
    assert_eq!(
        (&pictures[0]["difference"], &pictures[1]["difference"]),
        (&json!("difference-probe-checkout-cart.png"), &Value::Null)
    );

    repo.proofbox(&["export", "last", "--file", "../check.html"]).ok();
    assert!(repo.proofbox(&["verify", "../check.html"]).out.starts_with("A sound token: review"));
    assert_eq!(run(&mut repo.node(include_str!("../clients/media.mjs"), &json!({})), "").ok(), "done");
}

#[test]
fn only_the_terminal_and_the_browser_together_catch_a_wrapped_code() {
    let repo = example("sign-in");
    let bad = repo
        .check_with(&["bad"])
        .is("fail")
        .lists("regressed", &["probe:sign-in"])
        .finds("probe", &["That code is not known"]);
    assert_eq!(probe(&bad, "api")["change"]["passed"], probe(&bad, "api")["change"]["runs"]);
    let cast: Vec<Value> = repo
        .log(&bad, "base-probe-sign-in-terminal.cast")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(cast[0], json!({"version": 2, "width": 80, "height": 12}));
    assert!(cast[1..].iter().map(|event| event[2].as_str().unwrap()).collect::<String>().contains("\x1b[32mWelcome."));
    repo.check_with(&["good"]).is("pass");
}

#[test]
fn a_recorded_conversation_proves_the_chat_agents_fix() {
    let repo = example("chat");
    repo.check_with(&["bad", "--must-fix", "refund"]).is("fail").lists("regressed", &["probe:no-order-no-refund"]);
    repo.check_with(&["good", "--must-fix", "refund"]).is("pass").lists("fixed", &["probe:refund"]);
    let idle = repo.write("notes", "").check_with(&["--must-fix", "probe:refund"]);
    idle.is("fail").finds("must-fix", &["runs on the base"]);
    repo.reset()
        .edit("conversations/refund.json", "refund it", "refund order 1042")
        .check()
        .finds("test-changed", &["the probe refund"]);
}
