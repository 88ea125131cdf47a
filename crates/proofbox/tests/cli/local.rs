//! `--mode local`.

use std::process::Stdio;

use crate::support::*;

const LOCAL: [&str; 2] = ["--mode", "local"];

#[test]
fn a_check_finds_the_same_but_is_at_best_a_review() {
    let repo = Repo::cart(&[(
        "proofbox.toml",
        "setup = 'pwd >made'\nbuild = 'cp cart.py built.py'\ntest = 'test $(cat made) = $PWD && cmp cart.py built.py && git log -1 && python3 -m unittest'",
    )]);
    let failed = repo.edit("cart.py", "sum(", "max(").check_with(&LOCAL).is("fail");
    failed.lists("regressed", &["test_cart.Cart.test_total"]).finds("regression", &["test_cart.py:8"]);
    let report = repo
        .edit("cart.py", "max(prices)", "sum(list(prices))")
        .check_with(&LOCAL)
        .is("review")
        .finds("isolation", &["local mode"]);
    assert_eq!((report.text("mode"), &report.0["tests"]["passed"]), ("local", &2.into()));
    assert_eq!(repo.git("status --porcelain --ignored"), " M cart.py");
    repo.proofbox(&["replay", report.text("id")]).refused(2, "ran without isolation");
    repo.proofbox(&["replay", report.text("id"), "--mode", "native", "--json"]).report().is("pass");
}

#[test]
fn only_the_operator_can_ask_for_it() {
    let repo = Repo::cart(&[]);
    let outside = format!("test -e {}", repo.root.join("../state").display());
    assert_eq!((repo.inside(&LOCAL, &outside).status, repo.inside(&[], &outside).status), (0, 1));
    let proposal = r#"{"mode": "local", "files": [{"path": "a", "content": ""}]}"#;
    run(repo.command(binary()).args(["check", "--proposal", "-"]), proposal).refused(2, "mode");
    repo.boxes("new one --mode local").refused(2, "local mode has no boxes");
    assert_eq!(repo.configure("mode = 'local'").inside(&["--json"], &outside).json()["mode"], "local");
    repo.configure("")
        .write("proofbox.toml", "mode = 'local'")
        .commit()
        .proofbox(&["check"])
        .refused(2, "unknown key `mode`");
}

#[test]
fn a_command_works_in_a_copy_and_ends_with_proofbox() {
    let repo = Repo::cart(&[]);
    assert_eq!(repo.inside(&LOCAL, "rm cart.py; git status --short").ok(), " D cart.py");
    assert_eq!(repo.git("status --porcelain --ignored"), "");
    assert_eq!(on_a_terminal(&repo, &["run", "--mode", "local"]), "True 0 True");
    let seconds = long_time();
    let script = format!("sleep {seconds} & sleep {seconds}");
    repo.inside(&["--mode", "local", "--timeout", "500ms"], &script).refused(124, "--timeout");
    wait_until(|| sleepers(&seconds) == 0);
    let mut child = repo
        .command(binary())
        .args(["run", "--mode", "local", "sh", "-c", &script])
        .stdin(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| sleepers(&seconds) == 2);
    child.kill().and_then(|()| child.wait()).unwrap();
    wait_until(|| sleepers(&seconds) == 0);
}

#[test]
fn services_take_turns_at_this_machines_ports() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let policy = format!(
        "service = [{{ name = 'web', run = 'python3 -m http.server -b 127.0.0.1 {port}', ready = {port} }}]
        probe = [{{ name = 'page', steps = [{{ http = 'http://localhost:{port}/page', contains = 'old' }}] }}]"
    );
    let repo = Repo::new(&[("proofbox.toml", &policy), ("page", "old")]);
    repo.write("page", "new").check_with(&["--mode", "local"]).is("fail").lists("regressed", &["probe:page"]);
}
