use std::process::Stdio;

use serde_json::Value;

use crate::support::{Repo, binary, long_time, sleepers, wait_until};

fn column(result: &Value, key: &str) -> Vec<String> {
    result["commits"].as_array().unwrap().iter().map(|row| row[key].to_string().replace('"', "")).collect()
}

#[test]
fn each_past_commit_is_judged_and_none_can_land() {
    let repo = Repo::cart(&[]);
    repo.proofbox(&["backtest"]).refused(2, "no commit that has a parent");
    repo.edit("cart.py", "sum(", "max(").commit();
    repo.edit("cart.py", "max(", "sum(").commit();
    repo.write("proofbox.toml", "tets = 1").commit();
    repo.write("README.md", "").git("add -A");
    repo.sh("git commit -qm \"$(printf 'Say \\033[2Jso')\"");

    let all = repo.proofbox(&["backtest", "--json"]).json();
    assert_eq!(column(&all, "verdict"), ["fail", "pass", "review", "inconclusive"]);
    assert_eq!(column(&all, "reasons"), ["[regression]", "[]", "[policy]", "[]"]);
    assert!(column(&all, "summary")[3].contains("did you mean `test`") && column(&all, "id")[3] == "null");
    let passed = &column(&all, "id")[1];
    assert_ne!(repo.proofbox(&["approve", passed, "--yes"]).status, 0);
    // The first commit's run served as the second one's base, but a fix is seen again before it is credited.
    assert_eq!(repo.proofbox(&["show", passed, "--json"]).report().0["tests"]["fixed"].as_array().unwrap().len(), 1);

    let table = repo.proofbox(&["backtest"]).ok();
    assert!(
        table.contains("1 test regressed") && table.contains("1 pass, 1 review (1 policy), 1 fail (1 regression)"),
        "{table}"
    );
    assert!(table.contains(passed) && !table.contains('\x1b'), "{table}");
    assert_eq!(
        column(&repo.proofbox(&["backtest", "--only-code", "-n", "1", "--json"]).json(), "id"),
        [passed.as_str()]
    );

    repo.write("../plan.toml", "setup = ''\ntest = 'python3 -m unittest'\nlint = '! grep -Hn sum cart.py'");
    let tried = repo.proofbox(&["backtest", "HEAD~2", "-n", "1", "--config", "../plan.toml", "--json"]).json();
    assert_eq!(column(&tried, "reasons"), ["[lint]"]);
}

#[test]
fn an_interrupted_backtest_goes_on_where_it_stopped() {
    let (repo, time) = (Repo::cart(&[]), long_time());
    repo.write("README.md", "").commit();
    repo.edit("test_cart.py", "import unittest", &format!("import os, unittest\nos.system('sleep {time}')")).commit();
    let mut running =
        repo.command(binary()).arg("backtest").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| sleepers(&time) > 0);
    // A test that a shell runs in the background inherits an ignored SIGINT.
    repo.sh(&format!("kill -TERM {}", running.id()));
    assert!(!running.wait().unwrap().success());

    repo.git("reset -q --hard HEAD~");
    repo.write("README.md", "# Cart").commit();
    assert_eq!(column(&repo.proofbox(&["backtest", "--json"]).json(), "resumed"), ["true", "false"]);
    assert_eq!(column(&repo.proofbox(&["backtest", "--again", "--json"]).json(), "resumed"), ["false", "false"]);
}

#[test]
fn a_commit_that_only_later_packages_break_is_judged_with_those_of_its_time() {
    // MarkupSafe dropped `soft_unicode` in 2022, and chalk its `require` form in 2021.
    let python = [
        ("requirements.txt", "markupsafe\n"),
        ("test_it.py", "from markupsafe import soft_unicode\ndef test_it():\n    assert soft_unicode(1) == '1'\n"),
    ];
    let js = [
        ("package.json", r#"{"scripts": {"test": "node --test"}, "dependencies": {"chalk": "*"}}"#),
        ("it.test.js", "require('node:test')('it', () => require('node:assert').ok(require('chalk').red('a')));"),
    ];
    for (files, date, day) in [(python, "2022-01-10", "2022-02-01"), (js, "2021-05-10", "2021-06-01")] {
        let mut repo = Repo::new(&files);
        repo.with_variable("GIT_COMMITTER_DATE", &format!("{date}T12:00:00Z")).write("README.md", "").commit();
        let id = &column(&repo.proofbox(&["backtest", "--json"]).json(), "id")[0];
        repo.proofbox(&["show", id, "--json"]).report().is("pass").finds("setup", &[day]);
        assert_eq!(column(&repo.proofbox(&["backtest", "--json"]).json(), "id"), [id.as_str()]);
    }
}
