//! Approved changes that meet each other, and a target that moves.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::*;

/// Checks a new branch from main that has these files, and returns the check's id.
fn checked(repo: &Repo, name: &str, files: &[(&str, &str)]) -> String {
    repo.git(&format!("switch -qc {name} main"));
    files.iter().for_each(|(path, text)| _ = repo.write(path, text));
    repo.commit().git("switch -q main");
    repo.check_with(&[name]).text("id").into()
}

fn note(repo: &Repo, name: &str) -> String {
    checked(repo, name, &[(&format!("{name}.md"), name)])
}

fn approve(repo: &Repo, arguments: &[&str]) -> Said {
    repo.proofbox(&[&["approve", "--yes"], arguments].concat())
}

fn shown(repo: &Repo, id: &str) -> Value {
    repo.proofbox(&["show", id, "--json"]).json()
}

fn notes_on_main(repo: &Repo) -> String {
    repo.sh("git ls-tree --name-only main | sed -n 's/.md$//p' | xargs")
}

/// A repository whose tests wait while `../signals/wait` exists, and the length of their sleeps.
fn with_brake() -> (Repo, String) {
    static COUNT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    let (repo, number) = (Repo::cart(&[]), COUNT.fetch_add(1, std::sync::atomic::Ordering::SeqCst));
    let (signals, seconds) = (repo.folder.join("signals"), format!("0.2{number}{}", std::process::id()));
    let test = format!("while [ -e {}/wait ]; do sleep {seconds}; done; python3 -m unittest", signals.display());
    repo.write("proofbox.toml", &format!("setup = ''\ntest = '{test}'\n")).commit().write("../signals/here", "");
    repo.configure(&format!("mounts = [{signals:?}]"));
    (repo, seconds)
}

fn start_held_up(repo: &Repo, seconds: &str, ids: &[&str]) -> Child {
    repo.write("../signals/wait", "");
    let mut approve = repo.command(binary());
    let child =
        approve.args(["approve", "--yes"]).args(ids).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| sleepers(seconds) > 0);
    child
}

#[test]
fn changes_on_one_base_land_in_order_and_each_tree_is_tested_once() {
    let repo = Repo::cart(&[]);
    let ids = ["c", "a", "d", "b"].map(|name| note(&repo, name));
    let done = approve(&repo, &[&ids[0], &ids[1], &ids[2], &ids[3], "--json", "-v"]);
    assert!(done.err.contains("sides=[Change]") && !done.err.contains("sides=[Base"), "{done:?}");
    let reports = done.json();
    let history = repo.git("log --first-parent --reverse --format='%H %T' -4 main");
    for (report, line) in reports.as_array().unwrap().iter().zip(history.lines()) {
        let check = shown(&repo, report["decision"]["check"].as_str().unwrap());
        assert_eq!(format!("{} {}", report["decision"]["commit"], check["tree"]).replace('"', ""), line);
        assert_eq!(check["base"], repo.git(&format!("rev-parse {}^", &line[..40])));
    }
    assert_eq!(
        (notes_on_main(&repo), repo.sh("git status --porcelain; git fsck --no-dangling")),
        ("a b c d".into(), "".into())
    );
}

#[test]
fn a_conflict_a_failure_and_a_new_reason_are_returned_and_the_others_go_on() {
    let repo = Repo::cart(&[]);
    let test =
        |body| format!("import unittest, cart\nclass T(unittest.TestCase):\n    def test_it(self):\n        {body}\n");
    let strict = test("self.assertEqual(cart.total([]), 0); self.assertFalse(hasattr(cart, 'X'))");
    let first = checked(
        &repo,
        "first",
        &[("first.md", "1"), ("test_strict.py", &strict), ("test_twin.py", &test("self.assertEqual(cart.half(2), 1)"))],
    );
    let conflicting = checked(&repo, "conflicting", &[("first.md", "2")]);
    let failing = checked(&repo, "failing", &[("cart.py", &format!("{CART}X = 1\n")), ("failing.md", "")]);
    let last = note(&repo, "last");
    let done = approve(&repo, &[&first, &conflicting, &failing, &last]);
    assert!(done.status == 1 && done.out.matches("Landed on main").count() == 2, "{done:?}");
    assert_eq!(notes_on_main(&repo), "first last");
    for (id, cause) in [(&conflicting, "conflicts with main in first.md"), (&failing, "test_strict.T.test_it")] {
        let decision = &shown(&repo, id)["decision"];
        assert!(decision["action"] == "returned" && decision["why"].as_str().unwrap().contains(cause), "{decision}");
        assert!(done.err.contains(cause) && !repo.proofbox(&["show", id]).out.contains("\\n"));
    }
    // The check of `last` on top of `failing` has left no record.
    assert_eq!(repo.proofbox(&["list", "--json"]).json().as_array().unwrap().len(), 6);

    // Meanwhile, the only test of `total` is removed.
    let edit = checked(&repo, "edit", &[("cart.py", &CART.replace("sum(prices)", "sum(list(prices))"))]);
    repo.remove("test_strict.py").remove("test_cart.py").commit();
    approve(&repo, &[&edit]).refused(1, "needs review for untested");
    approve(&repo, &[&edit, "--accept", "untested"]).ok();
    assert_eq!(shown(&repo, &edit)["decision"]["action"], "landed");
}

#[test]
fn the_queue_outlasts_a_kill_and_a_commit_and_yields_to_a_person() {
    let (repo, seconds) = with_brake();
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| note(&repo, name));
    repo.write("early.md", "").commit();
    let mut killed = start_held_up(&repo, &seconds, &[&a, &b, &c, &d]);
    killed.kill().and_then(|()| killed.wait()).unwrap();
    wait_until(|| sleepers(&seconds) == 0);
    let queue = repo.proofbox(&["queue", "--json"]).json();
    assert_eq!(json!(queue.as_array().unwrap().iter().map(|one| &one["id"]).collect::<Vec<_>>()), json!([a, b, c, d]));

    let waiting = start_held_up(&repo, &seconds, &[&d, &a]);
    repo.proofbox(&["reject", &a, "--why", "Not now.\nLater."]).ok();
    repo.proofbox(&["withdraw", &c]).ok();
    repo.write("late.md", "").commit().remove("../signals/wait");
    let done = waiting.wait_with_output().unwrap();
    assert!(
        done.status.code() == Some(1) && String::from_utf8_lossy(&done.stderr).contains("Not now.\nLater."),
        "{done:?}"
    );
    assert_eq!(notes_on_main(&repo), "b d early late");
    repo.proofbox(&["withdraw", &b]).refused(1, "landed");
    repo.proofbox(&["withdraw", &c]).refused(1, "not in the merge queue");
    approve(&repo, &[&c]).ok();
}

#[test]
fn only_what_was_approved_lands() {
    let repo = Repo::cart(&[]);
    repo.git("switch -qc feature");
    let on_feature = repo.write("unseen.md", "").commit().write("seen.md", "").check().is("pass");
    repo.git("switch -q main");
    approve(&repo, &[on_feature.text("id")]).refused(1, "main does not contain");
    assert_eq!(notes_on_main(&repo), "");

    // A branch's earlier commits were not checked, so they stay off the target's first parents.
    repo.git("switch -q feature");
    repo.write("unseen.md", "edited").commit();
    let stacked = [
        ("adds", "echo >more.md"),
        ("edits", "echo again >unseen.md"),
        ("undoes", "git rm -q unseen.md; echo >own.md"),
    ];
    for (name, script) in stacked {
        repo.sh(&format!(
            "git switch -qc {name} feature; {script}; git add --all; git commit -qm Work; git switch -q main"
        ));
    }
    let ids = ["feature", "edits", "undoes", "adds"].map(|name| repo.check_with(&[name]).text("id").to_owned());
    let done = approve(&repo, &ids.each_ref().map(String::as_str));
    assert_eq!(done.err.matches("has since landed on main, and alters that in unseen.md").count(), 2, "{done:?}");
    assert_eq!(repo.sh("git rev-list --count --first-parent main; cat unseen.md"), "3\nedited");

    // A replay lands the diff that was seen, and does not claim to have merged the branch.
    let replay = repo.proofbox(&["replay", &ids[2], "--base", "main", "--json"]).report();
    approve(&repo, &[replay.text("id")]).ok();
    assert_eq!(repo.git("branch --no-merged main --format='%(refname:short)'"), "edits\nundoes");
    approve(&repo, &[repo.check_with(&["undoes"]).text("id")]).ok();
    assert_eq!(notes_on_main(&repo), "more own");
}

#[test]
fn the_queue_waits_for_a_commit_that_is_being_written() {
    let repo = Repo::cart(&[("own.md", "")]);
    let (id, seconds) = (note(&repo, "a"), format!("0.1{}", std::process::id()));
    repo.write("own.md", "edited").write("../editing", "");
    let editor = format!("while [ -e ../editing ]; do sleep {seconds}; done; echo Own >");
    let mut commit = repo.command("git").args(["commit", "-qa"]).env("GIT_EDITOR", editor).spawn().unwrap();
    wait_until(|| sleepers(&seconds) > 0);
    let mut approve = repo.command(binary());
    let mut approve =
        approve.args(["approve", "--yes", &id]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(approve.stderr.take().unwrap()).lines().map_while(Result::ok);
    assert!(said.any(|line| line.contains("waiting for the git command")));
    repo.remove("../editing");
    assert!(commit.wait().unwrap().success() && approve.wait().unwrap().success());
    assert_eq!(repo.sh("git show main:own.md main:a.md; git status --porcelain"), "editeda");
}

#[test]
fn a_replay_is_closed_once_its_change_has_landed_through_another() {
    let repo = Repo::cart(&[]);
    let id = note(&repo, "a");
    let replay = repo.write("b.md", "").commit().proofbox(&["replay", &id, "--base", "main", "--json"]).report();
    approve(repo.write("c.md", "").commit(), &[&id]).ok();
    repo.remove("a.md").commit();
    repo.proofbox(&["reject", replay.text("id"), "--why", "No."]).refused(1, "landed this change");
    approve(&repo, &[replay.text("id")]).refused(1, "landed this change");
    assert_eq!(notes_on_main(&repo), "b c");
}

#[test]
fn a_push_that_hangs_can_be_withdrawn() {
    let repo = Repo::cart(&[]);
    let ([a, b], seconds) = (["a", "b"].map(|name| note(&repo, name)), format!("0.3{}", std::process::id()));
    repo.sh("git clone -q --bare . ../remote; git remote add origin ../remote; touch ../hanging");
    repo.git(&format!("config remote.origin.receivepack 'while [ -e ../hanging ]; do sleep {seconds}; done; false'"));
    let mut pushing = repo.command(binary());
    let mut pushing =
        pushing.args(["approve", "--yes", "--push", &a]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| sleepers(&seconds) > 0);
    repo.proofbox(&["withdraw", &a]).ok();
    assert_eq!(pushing.wait().unwrap().code(), Some(1));
    approve(&repo, &[&b]).ok();
    assert_eq!(notes_on_main(&repo), "a b");
}

#[test]
fn what_landed_is_pushed_on_request_and_never_by_force() {
    let repo = Repo::cart(&[]);
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| note(&repo, name));
    approve(&repo, &[&a, "--push"]).refused(1, "no remote");
    let start = repo.sh("git clone -q --bare . ../remote; git remote add origin ../remote; git rev-parse main");
    let remote = || repo.git("-C ../remote rev-parse main");
    approve(&repo, &[&a]).ok();
    assert_eq!(remote(), start);
    assert!(approve(&repo, &[&b, "--push"]).ok().ends_with("Pushed."));
    assert_eq!(remote(), repo.git("rev-parse main"));
    approve(repo.configure("push = true"), &[&c]).ok();
    assert_eq!(remote(), repo.git("rev-parse main"));

    let theirs = repo.sh("cd ../remote; git update-ref refs/heads/main $(git commit-tree -p main -m Theirs main^{tree}); git rev-parse main");
    repo.git("config remote.origin.push +refs/heads/main:refs/heads/main");
    approve(&repo, &[&d]).refused(1, "cannot push to origin");
    assert_eq!((remote(), notes_on_main(&repo)), (theirs, "a b c d".into()));
}
