//! Decisions that meet each other, a running check, or a later verdict.

use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::*;

fn approve(repo: &Repo, id: &str) -> Said {
    repo.proofbox(&["approve", id, "--yes"])
}

fn start(repo: &Repo, arguments: &[&str]) -> Child {
    repo.command(binary()).args(arguments).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn of_an_approval_and_a_rejection_exactly_one_succeeds() {
    let repo = Repo::cart(&[]);
    for round in 0..6 {
        let report = repo.write(&format!("docs/{round}"), "text").check().is("pass");
        let id = report.text("id");
        let mut approving = start(&repo, &["approve", id, "--yes"]);
        std::thread::sleep(std::time::Duration::from_millis(round * 8));
        let is_rejected = repo.proofbox(&["reject", id, "--why", "No."]).status == 0;
        let is_approved = approving.wait().unwrap().success();
        assert!(is_approved != is_rejected && is_approved == repo.root.join(format!("docs/{round}")).exists());
    }
}

#[test]
fn a_rejection_holds_for_the_checks_of_its_change_that_are_running() {
    // The operator's mount lets the test hold the sandboxes up.
    let repo = Repo::cart(&[]);
    let (signals, seconds) = (repo.folder.join("signals"), format!("0.1{}", std::process::id()));
    let test = format!("while [ -e {}/wait ]; do sleep {seconds}; done; python3 -m unittest", signals.display());
    repo.write("proofbox.toml", &format!("setup = ''\ntest = '{test}'\n")).commit().write("../signals/here", "");
    repo.configure(&format!("mounts = [{signals:?}]")).edit("cart.py", "// 2", ">> 1");
    let first = repo.check_with(&[]).is("pass");

    repo.write("../signals/wait", "");
    let again = start(&repo, &["check", "--json"]);
    wait_until(|| sleepers(&seconds) > 0);
    let replay = start(&repo, &["replay", first.text("id"), "--json"]);
    repo.proofbox(&["reject", first.text("id"), "--why", "Keep the division."]).ok();
    repo.remove("../signals/wait");
    for running in [again, replay] {
        let report = Report(serde_json::from_slice(&running.wait_with_output().unwrap().stdout).unwrap()).is("pass");
        assert_eq!(report.0["decision"]["why"], "Keep the division.");
        approve(&repo, report.text("id")).refused(1, "rejected check");
    }
    // A check that is asked for afterwards reopens it.
    approve(&repo, repo.check_with(&[]).finds("rejected", &[]).text("id")).ok();
}

#[test]
fn a_later_failure_of_the_same_change_stops_an_earlier_pass() {
    let test = "import os, unittest, cart\nclass Machine(unittest.TestCase):\n    def test_machine(self):\n        self.assertEqual(cart.half(int(os.environ['CENTS'])), 1)\n";
    let repo = Repo::cart(&[("test_machine.py", test)]);
    repo.configure("pass_env = ['CENTS']").edit("cart.py", "cents // 2", "cents // 2 + (cents == 3)");
    let with = |cents: &str, arguments: &[&str]| {
        run(repo.command(binary()).env("CENTS", cents).args(arguments).arg("--json"), "").report()
    };
    let first = with("2", &["check"]).is("pass");
    let replay = with("3", &["replay", first.text("id")]).is("fail");
    approve(&repo, first.text("id")).refused(1, replay.text("id"));
    repo.proofbox(&["export", first.text("id")]).refused(1, "which is fail");
    repo.proofbox(&["forget", replay.text("id")]).ok();
    approve(&repo, first.text("id")).refused(1, "rejected check");

    let second = with("2", &["check"]).is("pass");
    let unrelated = with("3", &["check"]).is("fail");
    approve(&repo, second.text("id")).refused(1, unrelated.text("id"));

    // A broken promise says nothing against the change.
    let third = with("2", &["check"]).is("pass");
    with("2", &["check", "--must-fix", "test_half"]).is("fail");
    approve(&repo, third.text("id")).ok();
}

#[test]
fn a_kill_of_the_process_group_leaves_every_file_whole() {
    let repo = Repo::cart(&[(".gitattributes", "*.txt filter=fatal\n"), ("proofbox.toml", WITHOUT_LINES)]);
    let write = |text: &str| (0..40).for_each(|number| _ = repo.write(&format!("data/{number:02}.txt"), text));
    write("old\n");
    repo.commit();
    write("new\n");
    let report = repo.check().is("pass");
    // git runs the filter while it writes each file.
    repo.git(&format!(
        "config filter.fatal.smudge 'test %f != data/20.txt -o ! -e {}/fatal || kill -9 0; cat'",
        repo.folder.display()
    ));
    let killed = run(
        repo.write("../fatal", "").command("setsid").arg(binary()).args(["approve", report.text("id"), "--yes"]),
        "",
    );
    assert_eq!(killed.status, -1, "{killed:?}");
    // find fails if a folder is removed while it looks.
    wait_until(|| repo.sh("find .git -name '*.lock' -o -name 'proofbox-*' || echo again").is_empty());
    assert_eq!(repo.sh("cat data/* | grep -cE '^(old|new)$'"), "40");

    approve(repo.remove("../fatal"), report.text("id")).ok();
    assert_eq!(repo.sh("git diff-index HEAD; git status --porcelain; sort -u data/*"), "new");
}

#[test]
fn a_change_outside_a_sparse_checkouts_cone_lands_in_the_index_alone() {
    for index in ["--no-sparse-index", "--sparse-index"] {
        let repo = Repo::cart(&[("near/a", "old"), ("far/edited", "old"), ("far/gone", "old")]);
        repo.git(&format!("sparse-checkout set --cone {index} near"));
        let mut files = Vec::from(
            ["near/a", "near/deep/new", "far/edited", "far/new", "other/new", "top"]
                .map(|path| json!({"path": path, "content": "new"})),
        );
        files.push(json!({"path": "far/gone", "delete": true}));
        let proposal = json!({"files": files}).to_string();
        let report = run(repo.command(binary()).args(["check", "--json", "--proposal", "-"]), &proposal).report();
        approve(&repo, report.text("id")).ok();
        assert_eq!(repo.git("rev-parse main^{tree}"), report.text("tree"));
        assert_eq!(repo.sh("git status --porcelain; ls -d */; cat near/a near/deep/new top"), "near/\nnewnewnew");
        assert_eq!(repo.sh("git sparse-checkout disable; git status --porcelain; cat far/* other/*"), "newnewnew");
    }
}
