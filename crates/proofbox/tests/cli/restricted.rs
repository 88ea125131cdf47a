//! `--mode python`.

use serde_json::json;

use crate::support::*;

fn python(repo: &Repo, flags: &[&str], code: &str) -> Said {
    repo.proofbox(&[&["run", "--mode", "python"], flags, &["--", "-c", code]].concat())
}

#[test]
fn inputs_go_in_and_values_come_out() {
    let repo = Repo::cart(&[
        ("prices.json", "[1, 2.5]"),
        ("sum.py", "import json, math, re\nprint(json.dumps(math.floor(sum(prices))))"),
    ]);
    let code = "print('hi', name)\n{'total': sum(prices), 'pair': (None, True), 1: 2 ** 70}";
    let result = python(&repo, &["--json", "--input", "prices=@prices.json", "--input", "name=you"], code).json();
    assert_eq!(result["value"], json!({"total": 3.5, "pair": [null, true], "1": "1180591620717411303424"}));
    assert_eq!(
        (&result["stdout"], &result["mode"], &result["status"]),
        (&json!("hi you\n"), &json!("python"), &json!(0))
    );
    assert_eq!(repo.proofbox(&["run", "--mode", "python", "--input", "prices=[4,5]", "sum.py"]).ok(), "9");
    python(&repo, &[], "print('before')\n1 / 0").refused(1, "ZeroDivisionError");
    assert_eq!(
        python(&repo, &["--input", "n={\"b\": 123456789012345678901234567890, \"a\": 1}"], "print(n)").ok(),
        "{'b': 123456789012345678901234567890, 'a': 1}"
    );
    python(&repo, &[], "def (").refused(1, "SyntaxError");
    python(&repo, &["--input", "1=2"], "1").refused(125, "names no variable");
    python(&repo, &["--allow", "a.invalid"], "1").refused(125, "has no files, variables or network");
    repo.proofbox(&["check", "--mode", "python"]).refused(2, "cannot run a project");
}

#[test]
fn state_is_kept_only_by_name_and_only_after_success() {
    let repo = Repo::cart(&[]);
    let kept = ["--state", "sums"];
    python(
        &repo,
        &["--state", "sums", "--input", "first=1"],
        "seen = [first]\ndef add(n):\n    seen.append(n)\n    print(sum(seen))",
    )
    .ok();
    assert_eq!(python(&repo, &kept, "add(2)").ok(), "3");
    python(&repo, &kept, "add(100)\nraise ValueError()").refused(1, "ValueError");
    python(&repo, &[], "add(1)").refused(1, "NameError");
    assert_eq!(python(&repo, &kept, "add(3)").ok(), "6");
    // As if another release of the interpreter had written it.
    repo.sh(r#"sed -i 's/"memory":"....../"memory":"AAAAAA/' ../state/python/sums.json"#);
    assert_eq!(python(&repo, &kept, "add(4)").ok(), "10");
    python(&repo, &["--state", "sums", "--fresh"], "add(1)").refused(1, "NameError");
    python(&repo, &["--state", "../out"], "1").refused(125, "cannot name a state");
}

#[test]
fn there_are_no_files_processes_or_sockets() {
    let (repo, server) = (Repo::cart(&[]), Server::start());
    for code in [
        "open('cart.py').read()".to_owned(),
        format!("import pathlib; pathlib.Path({:?}).read_text()", repo.root.join("cart.py")),
        "import os; os.environ['PATH']".into(),
        "import os; os.system('true')".into(),
        "import subprocess; subprocess.run(['true'])".into(),
        format!("import socket; socket.create_connection(('127.0.0.1', {}))", server.port),
    ] {
        let code = format!("print('started')\n{code}");
        run(repo.command("python3").args(["-c", &code]), "").ok();
        let said = python(&repo, &[], &code);
        assert!(said.out == "started\n" && said.status == 1 && said.err.contains("Error"), "{code}: {said:?}");
    }
}

#[test]
fn limits_hold_and_a_crash_is_only_the_workers() {
    let repo = Repo::cart(&[]);
    python(&repo, &["--timeout", "300ms"], "while True: pass").refused(124, "--timeout");
    let hog = "held = ['x' * 1_000_000 + str(n) for n in range(150)]\nfor n in range(300_000): pass";
    python(&repo, &["--memory", "1GiB", "--timeout", "2m"], hog).ok();
    python(&repo, &["--memory", "64MiB", "--timeout", "2m"], hog).refused(137, "--memory");
    python(&repo, &["--output", "1KiB"], "while True: print('x' * 99)").refused(137, "--output");
    python(&repo, &[], "def f(): f()\nf()").refused(1, "RecursionError");
    let nested = repo
        .write("deep.py", &format!("x = {}", "-".repeat(300_000) + "1"))
        .proofbox(&["run", "--mode", "python", "deep.py"]);
    assert!([1, 137].contains(&nested.status) && !nested.err.contains("panicked"), "{nested:?}");
}
