//! The commands around a check.

use serde_json::Value;

use crate::support::*;

#[test]
fn a_check_is_kept_after_its_branch_is_gone() {
    let repo = Repo::cart(&[]);
    repo.git("switch -qc work");
    repo.edit("cart.py", "sum(", "max(").commit();
    let report = repo.check();
    let id = report.text("id");
    repo.sh("git switch -q main; git branch -qD work; git reflog expire --expire=now --all; git gc -q --prune=now");

    assert!(repo.proofbox(&["list"]).ok().starts_with(&format!("{id}  fail")));
    assert_eq!(serde_json::from_str::<Value>(&repo.proofbox(&["show", &id[..5], "--json"]).ok()).unwrap(), report.0);
    assert!(repo.proofbox(&["show", "last"]).ok().contains("change-tests"));
    assert!(repo.log(&report, "change-tests").contains("FAILED (failures=1)"));
    run(repo.command("git").arg("apply"), &repo.proofbox(&["diff", id]).out).ok();
    assert_eq!(repo.check().text("tree"), report.text("tree"));
    repo.proofbox(&["show", "%"]).refused(2, "there is no check");
    repo.proofbox(&["show", id, "--log", "none"]).refused(2, "it has diff, ");
}

#[test]
fn the_report_fits_one_screen_and_a_change_cannot_steer_the_terminal() {
    let tests: String = (0..60)
        .map(|number| format!("    def test_{number}(self):\n        self.assertEqual(cart.total([1, 2]), 3)\n"))
        .collect();
    let repo = Repo::cart(&[("test_cart.py", &format!("{CART_TESTS}{tests}"))]);
    repo.edit("cart.py", "return sum(prices)", r"raise ValueError('\x1b]0;title\x07\rPASS')");
    let said = run(repo.command(binary()).env("CLICOLOR_FORCE", "1").arg("check"), "");
    assert!(
        said.out.lines().next().unwrap().contains("61 tests regressed") && said.out.lines().count() <= 40,
        "{}",
        said.out
    );
    assert!(
        said.out.contains(r"\u{1b}]0;title") && !said.out.contains("\x1b]") && !said.out.contains('\r'),
        "{}",
        said.out
    );
}

#[test]
fn init_writes_what_detection_would_do() {
    let test = "require('node:test')('adds', () => require('node:assert').equal(require('./add')(1, 2), 3));";
    let package = r#"{"scripts": {"test": "node --test"}}"#;
    let add = "module.exports = (a, b) => a + b;";
    let repo = Repo::new(&[
        ("package.json", package),
        ("add.js", add),
        ("add.test.js", test),
        ("lib/go.mod", "module lib\n\ngo 1.19\n"),
    ]);
    let written = repo.proofbox(&["init"]).ok();
    assert!(written.contains("test = \"npm test\"") && written.contains("dir = \"lib\""), "{written}");
    repo.proofbox(&["init"]).refused(2, "--force");
    repo.commit().edit("add.js", "+", "-").check().lists("regressed", &["[js] add.test.js > adds"]);
}

#[test]
fn the_demo_gets_its_verdicts() {
    let said = Repo::new(&[]).proofbox(&["demo"]).ok();
    assert!(
        [
            "PASS  1 test fixed",
            "FAIL  1 test regressed",
            "difference  total(&[",
            "FAIL  1 syntax error",
            "REVIEW  1 test removed"
        ]
        .iter()
        .all(|line| said.contains(line)),
        "{said}"
    );
}

#[test]
fn the_demo_takes_whichever_toolchain_there_is() {
    let mut repo = Repo::new(&[]);
    let link =
        |name: &str| format!("ln -s \"$(PATH=/usr/local/bin:/usr/bin:$PATH command -v {name})\" ../{name}-only/bin/");
    for (program, language) in [("python3", "Python"), ("node", "JavaScript"), ("go", "Go"), ("true", "")] {
        repo.env.clear();
        let git = link("git").replace("git-only", &format!("{program}-only"));
        repo.sh(&format!("mkdir -p ../{program}-only/bin; {}; {git}", link(program)));
        repo.env.push(("PATH", format!("{}/{program}-only/bin", repo.folder.display())));
        match repo.proofbox(&["demo"]) {
            said if language.is_empty() => said.refused(2, "put one of cargo, python3, node, go on the PATH"),
            said => assert!(said.ok().starts_with(&format!("A small {language} library"))),
        }
    }
}

#[test]
fn a_report_points_to_the_explanation_of_its_findings() {
    let repo = Repo::cart(&[]);
    let said = repo.edit("cart.py", "sum(", "max(").proofbox(&["check"]);
    assert!(said.out.contains("proofbox explain regression"), "{said:?}");
    assert!(repo.proofbox(&["explain", "regression"]).ok().contains("A test that passes on the base"));
    assert!(repo.proofbox(&["explain"]).ok().contains("dead-tests"));
    repo.proofbox(&["explain", "regresion"]).refused(2, "`proofbox explain` lists them");
}
