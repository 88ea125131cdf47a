//! Approval, rejection, export and replay.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// Checks a proposal that edits, adds, deletes and replaces files.
fn proposed(repo: &Repo) -> Report {
    let files = json!([
        {"path": "cart.py", "content": CART.replace("// 2", ">> 1")}, {"path": "new/file", "content": "new"},
        {"path": "old/file", "delete": true}, {"path": "local.log", "content": "new"}, {"path": "empty", "content": "new"},
    ]);
    let proposal = json!({"base": "main", "message": "Shift", "files": files});
    run(repo.command(binary()).args(["check", "--json", "--proposal", "-"]), &proposal.to_string()).report().is("pass")
}

fn shop() -> Repo {
    Repo::cart(&[("old/file", "old"), ("other", "old"), (".gitignore", "*.log\n")])
}

fn approve(repo: &Repo, report: &Report, more: &[&str]) -> Said {
    repo.proofbox(&[&["approve", report.text("id"), "--yes"], more].concat())
}

fn actions(repo: &Repo) -> Vec<String> {
    let log: Vec<Value> = serde_json::from_str(&repo.proofbox(&["audit", "--json"]).ok()).unwrap();
    log.iter().map(|entry| entry["action"].as_str().unwrap().to_owned()).collect()
}

/// Runs proofbox on a terminal, types a line, and returns all that was shown.
fn on_terminal(repo: &Repo, id: &str, typed: &str) -> String {
    let driver = "import pty, sys; pty.spawn(sys.argv[1:])";
    run(
        repo.command("python3").env("NO_COLOR", "1").args(["-c", driver]).arg(binary()).args(["approve", id]),
        &format!("{typed}\n"),
    )
    .ok()
}

#[test]
fn exactly_the_tested_tree_lands_and_the_users_work_stays() {
    let repo = shop();
    let report = proposed(&repo);
    repo.proofbox(&["approve", report.text("id")]).refused(2, "--yes");
    repo.write("other", "staged").git("add other");
    repo.write("other", "edited").write("notes", "mine").write("local.log", "new");
    repo.sh("mkdir -p .git/hooks; printf '#!/bin/sh\\ntouch ../hooked' | tee .git/hooks/reference-transaction >.git/hooks/post-checkout; chmod +x .git/hooks/*");
    approve(&repo, &report, &[]).ok();
    assert_eq!(
        repo.git("log -1 --format='%T %P %s'"),
        format!("{} {} Shift", report.text("tree"), report.text("base"))
    );
    assert_eq!(
        repo.sh("git status --porcelain; git show :other; cat other new/file; git fsck --no-dangling"),
        "MM other\n?? notes\nstagededitednew"
    );
    assert!(!repo.root.join("old").exists() && !repo.folder.join("hooked").exists());
    approve(&repo, &report, &[]).refused(1, "landed check");
    assert_eq!(actions(&repo), ["approved", "landed", "refused"]);
}

#[test]
fn landing_is_refused_with_nothing_changed_if_it_would_overwrite_work() {
    let repo = shop();
    let report = proposed(&repo);
    let state =
        "git rev-parse main; git ls-files --stage; find . -name .git -prune -o -type f -print | sort | xargs cksum";
    for (script, path) in [
        ("echo mine >>cart.py", "cart.py"),
        ("echo mine >>cart.py; git update-index --assume-unchanged cart.py", "cart.py"),
        ("echo mine >>cart.py; git add cart.py; git show HEAD:cart.py >cart.py", "cart.py"),
        ("echo mine >old/file", "old/file"),
        ("mkdir new; echo mine >new/file", "new/file"),
        ("echo mine >local.log", "local.log"),
        ("ln -s .. new", "new"),
        ("mkdir empty; echo mine >empty/a.log", "empty/a.log"),
    ] {
        let before = repo.sh(&format!("{script}; {state}"));
        approve(&repo, &report, &[]).refused(1, &format!("your uncommitted {path}"));
        assert_eq!(repo.sh(state), before);
        repo.sh("git update-index --no-assume-unchanged cart.py; git reset -q --hard; git clean -qfdx");
    }
    approve(&repo, &report, &[]).ok();
}

#[test]
fn the_work_tree_a_branch_and_a_merge_each_land() {
    let repo = shop();
    let report = repo.write("added", "x").remove("other").edit("cart.py", "// 2", ">> 1").check_with(&[]);
    approve(&repo, &report, &[]).ok();
    assert_eq!(repo.git("status --porcelain"), "");

    repo.sh("for name in one two; do git switch -qc $name main; echo >$name; git add .; git commit -qm $name; done; git worktree add -q ../linked main");
    approve(&repo, &repo.check_with(&["one"]), &[]).ok();
    assert_eq!(repo.git("rev-parse main"), repo.git("rev-parse one"));
    approve(&repo, &repo.check_with(&["two"]), &[]).ok();
    assert_eq!(repo.git("rev-parse main^1 main^2"), repo.git("rev-parse one two"));
    assert_eq!(repo.sh("cd ../linked; git status --porcelain; ls one two | xargs"), "one two");
}

#[test]
fn what_failed_was_rejected_or_was_altered_never_lands() {
    let repo = shop();
    let start = repo.git("rev-parse main");
    let failed = repo.edit("cart.py", "// 2", "// 3").check().is("fail");
    approve(&repo, &failed, &["--accept", "regression"]).refused(1, "can never land");
    repo.sql("UPDATE checks SET report = json_set(report, '$.verdict', 'pass')").ok();
    approve(&repo, &failed, &[]).refused(1, "does not match its token");

    let report = proposed(&repo);
    repo.proofbox(&["reject", report.text("id"), "--why", "Keep the division."]).ok();
    approve(&repo, &report, &[]).refused(1, "rejected check");
    assert_eq!(repo.proofbox(&["show", "--json"]).report().0["decision"]["why"], "Keep the division.");
    proposed(&repo).finds("rejected", &["Keep the division."]);
    repo.sql("DELETE FROM decisions").refused(1, "append-only");
    assert_eq!(repo.git("rev-parse main"), start);
}

#[test]
fn each_reason_for_review_is_accepted_by_name() {
    let repo = shop();
    let review = || {
        repo.write(".mcp.json", "{}")
            .write("notes", &repo.git("rev-parse main"))
            .edit("test_cart.py", "self.assertEqual(cart.", "print(cart.")
            .check()
            .is("review")
    };
    let report = review();
    approve(&repo, &report, &["--accept", "policy"]).refused(1, "--accept test-changed");
    for typed in ["y", "policy"] {
        assert!(on_terminal(&repo, report.text("id"), typed).contains("It will not land"));
    }
    let shown = on_terminal(&repo, report.text("id"), "policy test-changed");
    assert!(["+        print(cart.", "REVIEW", "Landed on main"].iter().all(|text| shown.contains(text)), "{shown}");
    assert_eq!(actions(&repo), ["refused", "declined", "declined", "approved", "landed"]);
}

#[test]
fn an_operator_can_insist_on_a_terminal() {
    let repo = shop();
    let report = proposed(&repo);
    fs::write(repo.folder.join("state/config.toml"), "allow_yes = false").unwrap();
    approve(&repo, &report, &[]).refused(1, "--yes is switched off");
    let shown = on_terminal(&repo, report.text("id"), "y");
    assert!(
        shown.contains("half (modified) is used at test_cart.py:11") && shown.contains("Landed on main"),
        "{shown}"
    );
}

#[test]
fn a_person_is_told_that_the_target_has_moved() {
    let repo = shop();
    let report = proposed(&repo);
    repo.write("other", "moved").commit();
    let shown = on_terminal(&repo, report.text("id"), "y");
    assert!(["main has moved on", "Landed on main", "on the tip"].iter().all(|text| shown.contains(text)), "{shown}");
    assert_eq!(repo.sh("cat other new/file"), "movednew");
}

#[test]
fn nothing_lands_on_a_branch_that_is_being_rebased() {
    let repo = shop();
    let report = proposed(repo.commit());
    repo.sh("git rebase -q --exec false HEAD~ 2>/dev/null || true");
    approve(&repo, &report, &[]).refused(1, "being rebased");
    repo.git("rebase --abort");
    approve(&repo, &report, &[]).ok();
}

#[test]
fn export_makes_a_branch_and_moves_none() {
    let repo = shop();
    let report = proposed(&repo);
    repo.proofbox(&["export", "last", "--branch", "main"]).refused(1, "already exists");
    repo.proofbox(&["export", "last"]).ok();
    assert_eq!(
        repo.git(&format!("rev-parse proofbox/{}^{{tree}} main", report.text("id"))),
        format!("{}\n{}", report.text("tree"), report.text("base"))
    );
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn replay_uses_the_recorded_inputs_and_shows_what_differs() {
    let test = "import os, unittest, cart\nclass Machine(unittest.TestCase):\n    def test_machine(self):\n        self.assertEqual(cart.half(int(os.environ['CENTS'])), 1)\n";
    let repo = Repo::cart(&[("test_machine.py", test)]);
    repo.write("../state/config.toml", "pass_env = ['CENTS']").write("../other.toml", CART_POLICY);
    let with = |cents: &str, arguments: &[&str]| {
        run(repo.command(binary()).env("CENTS", cents).args(arguments).arg("--json"), "").report()
    };
    repo.edit("cart.py", "cents // 2", "cents // 2 + (cents == 3)");
    let first = with("2", &["check", "--config", "../other.toml"]).is("review");
    repo.reset().remove("../other.toml");

    assert_eq!(
        with("2", &["replay", first.text("id")]).is("review").0["replay"],
        json!({"of": first.text("id"), "differences": []})
    );
    let differences = with("3", &["replay", first.text("id")]).is("fail").0["replay"]["differences"].to_string();
    assert!(
        differences.contains("then: the verdict is review")
            && differences.contains("now: test_machine.Machine.test_machine is regressed"),
        "{differences}"
    );
}

#[test]
fn a_secret_in_a_branchs_history_or_message_is_not_overlooked() {
    let (repo, token) = (Repo::cart(&[]), format!("ghp_{}", "q7Zr2Lm9Xc4Vb8Nk3Hs6Jd1Fg5Tw0Yp2Ua7E"));
    repo.git("switch -qc work");
    repo.write("settings.py", &format!("TOKEN = '{token}'\n")).commit().write("settings.py", "TOKEN = None\n");
    repo.git(&format!("commit -qam 'Take out {token}'"));
    let report = repo.check().is("review").finds("secret", &["settings.py", "squash or rewrite the branch"]);
    let report = report.finds("secret", &["the message of commit"]);
    assert_eq!(report.0["commits"].as_array().unwrap().len(), 2);
    assert!(!report.0.to_string().contains(&token));
}
