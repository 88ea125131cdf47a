use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::served::{Running, bad, good, slow};
use crate::support::{Repo, binary, sleepers, wait_until};

fn watch(repo: &Repo) -> Running {
    Running(
        repo.command(binary()).args(["inbox", "../inbox"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
    )
}

/// A report that was not whole would not parse.
fn answer(repo: &Repo, name: &str) -> Value {
    let file = fs::read(repo.folder.join(format!("inbox/{name}.report.json")));
    file.map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap())
}

fn checks(repo: &Repo) -> usize {
    repo.proofbox(&["list", "--json"]).json().as_array().unwrap().len()
}

#[test]
fn each_proposal_is_answered_once_through_a_kill_and_a_second_inbox() {
    let (repo, time) = (Repo::cart(&[]), format!("1.0{}", std::process::id()));
    repo.write("../inbox/slow.json", &slow(&time).to_string());
    let mut first = watch(&repo);
    wait_until(|| sleepers(&time) == 1);
    first.signal("KILL");
    (0..6)
        .for_each(|number| _ = repo.write(&format!("../inbox/{number}.json"), &good(&number.to_string()).to_string()));
    let mut both = [watch(&repo), watch(&repo)];
    wait_until(|| ["slow", "0", "1", "2", "3", "4", "5"].iter().all(|name| answer(&repo, name)["verdict"] == "pass"));
    assert!(both.iter_mut().all(|inbox| inbox.signal("TERM").success()));

    fs::remove_file(repo.folder.join("inbox/0.report.json")).unwrap();
    repo.sh("touch ../inbox/1.json");
    assert_eq!((repo.proofbox(&["inbox", "../inbox", "--once"]).ok(), checks(&repo)), (String::new(), 7));
    repo.sh("touch ../inbox/0.json");
    assert!(repo.proofbox(&["inbox", "../inbox", "--once"]).ok().starts_with("0.json: pass"));
}

#[test]
fn the_report_follows_the_proposal_and_the_decision_without_a_socket() {
    let repo = Repo::cart(&[]);
    let inbox = watch(&repo);
    repo.write("../inbox/fix.json", &bad().to_string());
    wait_until(|| answer(&repo, "fix")["verdict"] == "fail");
    repo.write("../inbox/fix.json", &good("mended").to_string());
    wait_until(|| answer(&repo, "fix")["verdict"] == "pass");
    assert_eq!(
        answer(&repo, "fix")["proposal"]["sha256"],
        proofbox_store::digest::of(good("mended").to_string().as_bytes())
    );
    repo.proofbox(&["reject", "last", "--why", "Say why in the message."]).ok();
    wait_until(|| answer(&repo, "fix")["decision"]["why"] == "Say why in the message.");
    let open = repo.sh(&format!("ls -l /proc/{}/fd || true", inbox.0.id()));
    assert!(open.contains("desk.db") && !open.contains("socket"), "{open}");
}

#[test]
fn bad_files_get_an_error_and_links_lead_nowhere() {
    let repo = Repo::cart(&[]);
    repo.write("../outside.json", &good("a").to_string()).write("../victim", "untouched");
    repo.write("../inbox/broken.json", "{").write("../inbox/.draft.json", "{").write("../inbox/notes.txt", "");
    repo.write("../inbox/elsewhere.json", &json!({"base": "side", "files": []}).to_string());
    repo.sh("git branch side $(git commit-tree -m Side HEAD^{tree}); echo '# more' >> cart.py; git diff > ../inbox/more.patch
        cd ../inbox; ln -s ../outside.json link.json; mkfifo pipe.json; ln -s ../victim more.patch.report.json");
    repo.proofbox(&["inbox", "../inbox", "--once", "--html"]).ok();
    for (name, cause) in
        [("broken", "not valid"), ("link", "a link"), ("pipe", "plain file"), ("elsewhere", "not in the history")]
    {
        assert!(answer(&repo, name)["error"].as_str().unwrap().contains(cause), "{}", answer(&repo, name));
    }
    assert_eq!((&answer(&repo, "more.patch")["verdict"], checks(&repo)), (&json!("pass"), 1));
    assert_eq!(repo.sh("cat ../victim; ls -A ../inbox | grep -c report"), "untouched6");
    repo.proofbox(&["verify", "../inbox/more.patch.report.json"]).ok();
    repo.proofbox(&["verify", "../inbox/more.patch.report.html"]).ok();
}

#[test]
fn an_exported_check_is_read_and_verified_on_another_machine() {
    let (repo, elsewhere) = (Repo::cart(&[]), Repo::new(&[]));
    let export =
        |name: &str| repo.proofbox(&["export", "last", "--file", elsewhere.root.join(name).to_str().unwrap()]).ok();
    repo.edit("cart.py", "sum(", "max(").check();
    export("bad.html");
    let report = repo.write("notes", "</script><!-- proofbox seal: x -->\n").check().is("pass");
    export("good.html");
    elsewhere.write("key.pub", &repo.proofbox(&["key", "public"]).ok());
    let log = repo.log(&report, "change-tests");
    drop(repo);

    let verify = |name: &str| elsewhere.proofbox(&["verify", name, "--key", "key.pub"]);
    assert!(verify("good.html").ok().contains(report.text("tree")));
    verify("bad.html").refused(1, "is sound, and its verdict is fail");
    elsewhere.proofbox(&["verify", "good.html"]).refused(1, "another key");
    let shown = elsewhere.proofbox(&["show", "good.html", "--json"]);
    assert!(shown.err.contains("did not sign"));
    assert_eq!(shown.json(), report.0);
    assert_eq!(elsewhere.proofbox(&["show", "good.html", "--log", "change-tests"]).ok(), log);
    assert!(elsewhere.proofbox(&["diff", "good.html"]).ok().contains("+</script>"));

    let good = fs::read_to_string(elsewhere.root.join("good.html")).unwrap();
    for (altered, cause) in [
        (good.replace("nothing is worse", "all is perfect"), "altered"),
        (good.replace("\"Changes\"", "\"Trifles\""), "altered"),
        (format!("{good}<p>Approved"), "altered"),
        (good.replace(r#"id="bundle">{"version":1"#, r#"id="bundle">{"version":2"#), "newer proofbox"),
        (good[..2000].into(), "holds no check"),
    ] {
        elsewhere.write("altered.html", &altered);
        verify("altered.html").refused(1, cause);
    }
}
