//! A proofbox that is killed on the way, and a cache that something else has written to.

use serde_json::{Value, json};

use crate::support::*;

/// Puts a `git` first in the path that kills its caller at the call whose number is in `../fatal`, then does its work.
/// Calls overlap, so each claims its number by making a folder.
fn with_fatal_git(mut repo: Repo) -> Repo {
    let (git, folder) = (repo.sh("command -v git"), repo.folder.display());
    let script = format!(
        "#!/bin/sh\nif [ -e {folder}/fatal ]; then\n  n=1\n  \
         until mkdir {folder}/calls/$n 2>/dev/null || [ $n = 200 ]; do n=$((n + 1)); done\n  \
         [ $n != $(cat {folder}/fatal) ] || kill -9 $PPID\nfi\nexec {git} \"$@\"\n"
    );
    repo.write("../bin/git", &script).sh("chmod +x ../bin/git");
    repo.env.push(("PATH", format!("{folder}/bin:{}", std::env::var("PATH").unwrap())));
    repo
}

/// Whether it got so far.
fn is_killed_at(repo: &Repo, call: usize, arguments: &[&str]) -> bool {
    repo.sh("rm -rf ../calls; mkdir ../calls");
    let said = repo.write("../fatal", &call.to_string()).proofbox(arguments);
    repo.remove("../fatal");
    said.status == -1
}

fn listed(repo: &Repo, command: &str) -> Vec<Value> {
    serde_json::from_value(repo.proofbox(&[command, "--json"]).json()).unwrap()
}

#[test]
fn a_check_killed_at_any_step_leaves_the_next_its_verdict() {
    let policy =
        "setup = 'echo done >made'\ntest = 'grep -q done made && python3 -m unittest'\ncalls.compare = false\n";
    let repo = with_fatal_git(Repo::cart(&[("proofbox.toml", policy), (".gitignore", "made\n__pycache__\n")]));
    repo.edit("cart.py", "sum(", "max(");
    let mut call = 1;
    while is_killed_at(repo.remove("../state"), call, &["check"]) {
        let report = repo.check_with(&[]).is("fail").lists("regressed", &["test_cart.Cart.test_total"]);
        assert!(listed(&repo, "list").iter().any(|check| check["id"] == report.0["id"]));
        call += 1;
    }
    assert!(call > 5 && repo.git("status --porcelain") == " M cart.py", "{call}");
}

#[test]
fn an_approval_killed_at_any_step_lands_all_or_nothing() {
    let repo = with_fatal_git(Repo::cart(&[("old", "old")]));
    for call in 1.. {
        let files = json!([{"path": "old", "delete": true}, {"path": format!("new/{call}"), "content": "new"}]);
        let proposal = json!({"base": "main", "message": "Move", "files": files}).to_string();
        let report = run(repo.command(binary()).args(["check", "--json", "--proposal", "-"]), &proposal).report();
        let approve = ["approve", report.text("id"), "--yes"];
        let is_killed = is_killed_at(&repo, call, &approve);
        wait_until(|| repo.sh("find .git -ignore_readdir_race -name '*.lock' || true").is_empty());
        let has_landed = repo.git("rev-parse main") != report.text("base");
        assert_eq!(repo.proofbox(&approve).status, i32::from(has_landed), "{call}");

        assert_eq!(repo.git("log -1 --format='%T %P'"), format!("{} {}", report.text("tree"), report.text("base")));
        assert_eq!(repo.git("status --porcelain"), "", "{call}");
        assert_eq!(listed(&repo, "audit").iter().filter(|entry| entry["action"] == "landed").count(), call);
        if !is_killed {
            return assert!(call > 5, "{call}");
        }
        repo.write("old", "old").commit();
    }
}

#[test]
fn a_landing_whose_record_was_lost_is_recorded_later() {
    let repo = Repo::cart(&[]);
    let report = repo.edit("cart.py", "// 2", ">> 1").check().is("pass");
    let sql = |statements: &str| repo.sql(statements).ok();
    sql(
        "CREATE TRIGGER f BEFORE INSERT ON decisions WHEN NEW.decision LIKE '%landed%' BEGIN SELECT RAISE(ABORT, 'full'); END",
    );
    assert!(repo.proofbox(&["approve", report.text("id"), "--yes"]).err.contains("full"));
    sql("DROP TRIGGER f");
    repo.commit().proofbox(&["reject", report.text("id"), "--why", "No"]).refused(1, "landed check");
    assert_eq!(listed(&repo, "audit").last().unwrap()["commit"], repo.git("rev-parse main~"));
}

#[test]
fn a_damaged_layer_is_made_anew_and_changes_no_verdict() {
    let policy = "setup = 'mkdir -p vendor; echo RATE = 2 >vendor/rates.py'\ntest = 'python3 -m unittest'\n";
    let test = "import unittest, cart\n\nclass Rate(unittest.TestCase):\n    def test_rate(self):\n        \
                from vendor.rates import RATE\n        self.assertEqual(cart.half(7 * RATE + 1), 7)\n";
    let repo =
        Repo::cart(&[("proofbox.toml", policy), ("test_rate.py", test), (".gitignore", "vendor\n__pycache__\n")]);
    let harm = |how: &str| repo.sh(&format!("cd ../state/cache/layers-1/*/setup-*/files/work/vendor; {how} rates.py"));
    repo.edit("cart.py", "// 2", ">> 1").check().is("pass");

    harm("rm");
    let said = repo.edit("cart.py", "// 2", ">> 1").proofbox(&["check", "--json"]);
    assert!(said.err.contains("damaged"), "{said:?}");
    said.report().passes_quietly();

    // On a new base, the damage would fail the test on both sides, and so excuse the change.
    harm("truncate -s 0");
    repo.commit()
        .edit("cart.py", "cents >> 1", "cents + 1 >> 1")
        .check()
        .is("fail")
        .lists("regressed", &["test_rate.Rate.test_rate"]);
}
