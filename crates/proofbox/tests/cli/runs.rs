//! `run --propose`, `--record` and `--keep`, and `compare`.

use std::process::Stdio;

use serde_json::json;

use crate::support::*;
use crate::web::Web;

#[test]
fn what_a_command_changed_becomes_a_check_that_can_land() {
    let repo = Repo::cart(&[]);
    let said = repo.inside(&["--propose"], "echo working; sed -i s/sum/max/ cart.py");
    assert!(said.status == 0 && said.out.starts_with("working\nFAIL  1 test regressed"), "{said:?}");
    repo.inside(&["--propose"], "python3 -m unittest; exit 3").refused(3, "changed nothing");

    let result = repo
        .inside(
            &["--propose", "--json", "-m", "Copy the prices"],
            "echo working; sed -i 's/sum(prices)/sum(list(prices))/' cart.py",
        )
        .json();
    let report = Report(result["check"].clone()).passes_quietly();
    assert_eq!(
        (repo.git("status --porcelain --ignored"), repo.boxes("list --json").json()),
        (String::new(), json!([]))
    );
    repo.proofbox(&["approve", report.text("id"), "--yes"]).ok();
    assert_eq!(repo.git("log -1 --format=%s%T"), format!("Copy the prices{}", report.text("tree")));
}

#[test]
fn an_agents_work_outlives_a_killed_proofbox() {
    let (repo, seconds) = (Repo::cart(&[]), long_time());
    let script = format!("sed -i s/sum/max/ cart.py; sleep {seconds}");
    let mut child =
        repo.command(binary()).args(["run", "--propose", "sh", "-c", &script]).stdin(Stdio::null()).spawn().unwrap();
    wait_until(|| sleepers(&seconds) == 1);
    let name = repo.boxes("list --json").json()[0]["name"].as_str().unwrap().to_owned();
    repo.boxes(&format!("rm {name}")).refused(4, "is working in this box");
    child.kill().and_then(|()| child.wait()).unwrap();
    wait_until(|| sleepers(&seconds) == 0);
    assert_eq!(repo.in_box(&name, "git status --short").ok(), " M cart.py");
    repo.boxes(&format!("check {name} --json")).report().is("fail");
}

#[test]
fn a_recorded_run_is_shown_and_repeated_from_its_own_inputs() {
    let mut repo = Repo::cart(&[("app/data", "one\n"), (".gitignore", "out/\n")]);
    let web = Web::start(&mut repo, "");
    repo.write("app/data", "edited\n");
    repo.env.push(("PASSED", "not-for-the-record".into()));
    let script = "mkdir out; cat data - >out/all.txt; echo other >out/other.bin; echo $SET ${#PASSED} $(curl -fsS https://api.test/count); echo warned >&2; rm data; exit 5";
    let flags = ["run", "--keep", "*.txt", "--allow", "api.test", "-e", "SET=1", "-e", "PASSED", "sh", "-c", script];
    let said = run(repo.command(binary()).current_dir(repo.root.join("app")).args(flags), "piped");
    assert_eq!((said.status, &*said.out), (5, "1 18 1\n"));
    let record = repo.proofbox(&["list", "--runs", "--json"]).json()[0].clone();
    assert_eq!(
        (&record["env"], &record["files"]),
        (&json!({"SET": "1", "PASSED": null}), &json!([{"path": "app/data", "status": "deleted"}]))
    );
    let id = record["id"].as_str().unwrap();
    assert_eq!(repo.proofbox(&["show", id, "--file", "app/out/all.txt"]).ok(), "edited\npiped");
    let shown = repo.proofbox(&["show", id]).ok();
    assert!(shown.starts_with("exit 5") && shown.contains("│ warned") && !shown.contains("other.bin\n"), "{shown}");

    repo.write("app/data", "later\n").commit();
    assert!(repo.proofbox(&["replay", id]).ok().contains("nothing differs"));
    assert_eq!(web.requests().len(), 1);
    let live = repo.proofbox(&["replay", "last-run", "--live"]);
    assert!(live.status == 1 && live.out.contains("now: stdout is") && live.out.contains("│ 1 18 2"), "{live:?}");
    repo.inside(&["--keep", "../x"], "true").refused(125, "leaves the folder");
    assert_eq!(repo.inside(&["--keep", "link"], "ln -s /etc/passwd link").status, 0);
    repo.proofbox(&["show", "last-run", "--file", "link"]).refused(2, "has no log");
}

#[test]
fn attempts_on_one_base_stand_side_by_side() {
    let repo = Repo::cart(&[]);
    let bad = repo.edit("cart.py", "sum(", "max(").check();
    let good = repo
        .inside(
            &["--propose", "--record", "--json"],
            "sed -i 's/sum(prices)/sum(list(prices))/' cart.py; echo a >notes",
        )
        .json();
    let ids = [bad.text("id"), good["record"]["id"].as_str().unwrap()];
    let table = repo.proofbox(&["compare", ids[0], ids[1]]).ok();
    let rows: Vec<String> = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for row in [
        "verdict fail pass",
        "tests 1 of 2 pass 2 of 2 pass",
        "test_cart.Cart.test_total regressed -",
        "cart.py +1 -1 +1 -1",
        "notes - +1 -0",
    ] {
        assert!(rows.contains(&row.to_owned()), "{row}:\n{table}");
    }
    assert_eq!(repo.proofbox(&["compare", ids[0], ids[1], "--json"]).json()["attempts"][1]["status"], 0);
    let later = repo.commit().write("broken.py", "def (").check();
    repo.proofbox(&["compare", ids[0], later.text("id")]).refused(2, "is not on the base of");
}
