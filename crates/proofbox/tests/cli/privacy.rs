//! What stays out of changes and sandboxes, and what can be taken out of the store.

use serde_json::{Value, json};

use crate::support::*;

const PRINT_OBJECTS: &str = "git cat-file --batch-all-objects --batch";

/// A project whose test command prints every git object that it can read.
pub fn nosy_cart() -> Repo {
    let test = format!(
        "{PRINT_OBJECTS} && git fsck --no-dangling && git log --format=log:%s && git describe --always && python3 -m unittest"
    );
    Repo::cart(&[("proofbox.toml", &format!("setup = ''\ntest = '{test}'\n"))])
}

/// Checks one change after another, and each must see its base's history and nothing else.
#[track_caller]
pub fn sees_only_its_own_history(repo: &Repo, flags: &[&str]) {
    repo.write("old.txt", "in-the-history").commit().git("tag -am first-release v1");
    repo.remove("old.txt").commit().git("switch -qc private");
    repo.write("plans.txt", "decoy-on-a-branch").commit().git("tag -am decoy-in-a-tag v2");
    let on_branch = repo.write("notes.txt", "decoy-in-another-change").check_with(flags).is("pass");
    assert!(repo.log(&on_branch, "change-tests").contains("decoy-on-a-branch"));
    assert!(!repo.log(&on_branch, "base-tests").contains("decoy-in-another-change"));
    repo.reset().git("switch -q main");
    repo.write("cart.py", "# decoy-in-a-stash\n").git("stash -q");
    assert_eq!(repo.sh(&format!("{PRINT_OBJECTS} | grep -ac decoy-")), "3");

    for step in ["at first", "after the base moved"] {
        let log = repo.log(&repo.write("mine.txt", step).check_with(flags).is("pass"), "change-tests");
        assert!(["in-the-history", step, "log:Work", "v1-"].iter().all(|text| log.contains(text)), "{log}");
        assert!(!log.contains("decoy-"), "{log}");
        repo.commit();
    }
}

/// How many files of proofbox's state hold the text, plainly or as a git object.
fn copies_of(repo: &Repo, text: &str) -> usize {
    let script = format!(
        "grep -rlF {text} ../state || true
        for store in ../state/git/*; do git --git-dir $store cat-file --batch-all-objects --batch | grep -aF {text} || true; done"
    );
    repo.sh(&script).lines().count()
}

#[test]
fn checks_and_boxes_see_only_what_their_base_and_change_reach() {
    let repo = nosy_cart();
    sees_only_its_own_history(&repo, &[]);
    repo.write("draft.txt", "uncommitted-draft").boxes("new one").ok();
    let seen = repo
        .in_box(
            "one",
            &format!("{PRINT_OBJECTS}; git fsck --no-dangling; git log --all >/dev/null; git branch; git describe"),
        )
        .ok();
    assert!(["in-the-history", "uncommitted-draft", "  main", "v1-"].iter().all(|text| seen.contains(text)), "{seen}");
    assert!(!seen.contains("decoy-") && !seen.contains("private"), "{seen}");
    repo.proofbox(&["gc", "--all"]).ok();
    assert!(repo.in_box("one", PRINT_OBJECTS).ok().contains("in-the-history"));
    repo.boxes("rm one").ok();
}

#[test]
fn a_long_history_is_packed_once_and_a_later_base_adds_only_its_own() {
    let repo = nosy_cart();
    repo.sh("for n in $(seq 130); do printf 'commit refs/heads/main\\ncommitter T <t@example.invalid> %d +0000\\ndata 1\\nn\\n' $(date +%s); [ $n != 1 ] || echo 'from refs/heads/main^0'; done | git fast-import --quiet");
    let layers = |part: &str| repo.sh(&format!("ls -d ../state/cache/layers-1/*/history-{part}-*/ | wc -l"));
    for (script, commits) in [
        ("git commit -q --allow-empty -m n", 131),
        ("git switch -qc older main~20", 111),
        ("git switch -q main; git commit -q --allow-empty -m n", 132),
    ] {
        repo.sh(script);
        let log = repo.log(&repo.write("notes", "").check().is("pass"), "change-tests");
        assert_eq!(log.lines().filter(|line| *line == "log:n").count(), commits);
    }
    assert_eq!([layers("old"), layers("recent")], ["1", "3"]);
}

#[test]
fn untracked_credential_files_are_left_out_and_named() {
    let repo = nosy_cart();
    repo.write(".env", "DB_PASS=decoy-one\n")
        .write("api/.env.production", "A=decoy-two\n")
        .write(".env.example", "A=\n");
    let report = repo.check_with(&[]).is("pass").finds("secret", &["left out", ".env, api/.env.production"]);
    assert_eq!(report.0["files"], json!([{"path": ".env.example", "status": "added"}]));
    assert_eq!(report.0["excluded"], json!([".env", "api/.env.production"]));
    repo.proofbox(&["approve", report.text("id"), "--yes"]).ok();
    assert_eq!(repo.git("status --porcelain"), "?? .env\n?? api/");
    assert_eq!(copies_of(&repo, "decoy-"), 0);

    repo.boxes("new one").ok();
    repo.in_box("one", "test ! -e .env; echo A=b | tee .env notes").ok();
    let of_box = repo.boxes("check one --json").report().is("pass").finds("secret", &["left out", ".env"]);
    assert_eq!(of_box.0["files"], json!([{"path": "notes", "status": "added"}]));
    repo.boxes("rm one").ok();

    // What the user has added to git is theirs to propose, and a person's to accept.
    repo.git("add .env api");
    repo.check_with(&[]).is("review").finds("secret", &["the change adds", ".env:1"]);
    assert!(copies_of(&repo, "decoy-") > 0);
}

#[test]
fn all_of_a_branchs_history_is_searched_for_secrets() {
    let (repo, token) = (Repo::cart(&[]), format!("ghp_{}", "q7Zr2Lm9Xc4Vb8Nk3Hs6Jd1Fg5Tw0Yp2Ua7E"));
    let branch = |name: &str, path: &str, text: &str, later: usize| {
        repo.git(&format!("switch -qc {name} main"));
        repo.write(path, text).commit().remove(path).write("notes", "").commit();
        repo.sh(&format!("for n in $(seq {later}); do git commit -q --allow-empty -m Later; done"));
    };
    branch("long", "settings.py", &format!("TOKEN = '{token}'\n"), 105);
    let report = repo.check().is("review").finds("secret", &["a GitHub token", "settings.py"]);
    assert_eq!(report.0["commits"].as_array().unwrap().len(), 100);
    branch("dotenv", ".env", "MAILER=abc\n", 0);
    repo.check().is("review").finds("secret", &["credentials", ".env"]);

    branch("damaged", "draft.txt", "harmless", 0);
    repo.check().passes_quietly();
    repo.sh("rm -f .git/objects/$(git rev-parse HEAD~:draft.txt | sed 's|..|&/|')");
    repo.check().is("review").finds("secret", &["could not all be searched"]);
}

#[test]
fn forget_removes_every_copy_and_spares_other_records() {
    let repo = nosy_cart();
    let many =
        |word: &str| (0..120).for_each(|number| _ = repo.write(&format!("data/{number}"), &format!("{word} {number}")));
    many("shared");
    let secret = repo.write("plan.py", "def decoy_plan():\n    return 'decoy_plan'\n").check().is("review");
    let twin = repo.proofbox(&["replay", secret.text("id"), "--json"]).report();
    many("shared");
    let other = repo.check().is("pass");
    repo.proofbox(&["run", "--record", "--", "sh", "-c", "echo decoy_plan | tee made"]).ok();
    repo.proofbox(&["reject", secret.text("id"), "--why", "No."]).ok();

    assert!(repo.proofbox(&["forget", secret.text("id")]).ok().contains(twin.text("id")));
    assert!(copies_of(&repo, "decoy_plan") > 0);
    repo.proofbox(&["forget", twin.text("id"), "last-run"]).ok();
    assert_eq!(copies_of(&repo, "decoy_plan"), 0);
    repo.proofbox(&["show", secret.text("id")]).refused(2, "there is no check");
    repo.proofbox(&["forget", secret.text("id")]).refused(2, "there is no check");
    let log = repo.proofbox(&["audit", secret.text("id"), "--json"]).json();
    assert_eq!([&log[0]["action"], &log[1]["action"]], ["rejected", "forgotten"]);

    repo.proofbox(&["export", other.text("id"), "--file", "../other.html"]).ok();
    repo.proofbox(&["approve", other.text("id"), "--yes"]).ok();
    assert_eq!(repo.sh("git fsck --no-dangling; cat data/119"), "shared 119");
}

#[test]
fn gc_removes_what_is_older_than_the_retention() {
    let repo = Repo::cart(&[]);
    let [old, new] = ["decoy-old", "recent"].map(|text| repo.write("notes", text).check().is("pass"));
    repo.proofbox(&["reject", old.text("id"), "--why", "No."]).ok();
    repo.sql(&format!(
        "UPDATE checks SET report = json_set(report, '$.created', '2020-01-01T00:00:00Z') WHERE id = '{}'",
        old.text("id")
    ))
    .ok();
    let expired = || repo.proofbox(&["gc", "--json"]).json()["expired_records"].clone();
    assert!(expired() == 0 && copies_of(&repo, "decoy-old") > 0);

    repo.configure("retention = '90d'");
    assert!(expired() == 1 && copies_of(&repo, "decoy-old") == 0);
    let ids = |command: &str, key: &str| {
        let all: Vec<Value> = serde_json::from_value(repo.proofbox(&[command, "--json"]).json()).unwrap();
        all.iter().map(|one| one[key].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!([ids("list", "id"), ids("audit", "check")], [[new.text("id")], [old.text("id")]]);
    repo.proofbox(&["approve", new.text("id"), "--yes"]).ok();

    // The base's cached results go with their logs, so a later report cites nothing that is gone.
    repo.write("notes", "again").check().is("pass");
    repo.proofbox(&["forget", "last", new.text("id")]).ok();
    repo.write("notes", "and again").check().is("pass");
    repo.proofbox(&["export", "last", "--file", "../last.html"]).ok();
}
