//! `review`, with scripted models in real boxes.

use serde_json::{Value, json};

use crate::scripted_model::{Call, KEY};
use crate::support::*;

/// Words of the lead's task.
pub const LEAD: &str = "Name at most";
/// The project's own tests do not notice that odd sums now round up.
pub const ROUNDS_UP: [&str; 3] = ["cart.py", "cents // 2", "(cents + 1) // 2"];

pub fn suspect(title: &str) -> Call {
    ("suspect", json!({"title": title, "path": "cart.py", "line": 6}))
}

pub fn handing_in(path: &str, content: &str) -> Vec<Call> {
    vec![("write_file", json!({"path": path, "content": content})), ("reproduce", json!({"files": [path]}))]
}

pub fn testing(name: &str, body: &str) -> Vec<Call> {
    let test =
        format!("import unittest, cart\n\nclass Case(unittest.TestCase):\n    def test_it(self):\n        {body}\n");
    handing_in(&format!("test_{name}.py"), &test)
}

pub fn finding_odd_sums() -> Vec<(&'static str, Vec<Call>)> {
    vec![(LEAD, vec![suspect("Odd sums")]), ("Odd sums", testing("odd", "self.assertEqual(cart.half(5), 2)"))]
}

impl Repo {
    pub fn rounding_up(&self) -> &Self {
        self.edit(ROUNDS_UP[0], ROUNDS_UP[1], ROUNDS_UP[2])
    }

    /// Without mutations.
    #[track_caller]
    pub fn review(&self, flags: &[&str]) -> Report {
        self.proofbox(&[&["review", "--json", "--mutate", "0"], flags].concat()).report()
    }

    pub fn boxes_on_disk(&self) -> String {
        self.sh("find ../state/boxes -name box.json | wc -l")
    }
}

pub const MODEL: [&str; 2] = ["--model", "openai:scripted"];

#[track_caller]
pub fn outcomes(report: &Report) -> Vec<String> {
    let all = report.0["review"]["suspicions"].as_array().unwrap_or_else(|| panic!("{:#}", report.0));
    all.iter().map(|one| format!("{} {}", one["title"].as_str().unwrap(), one["outcome"].as_str().unwrap())).collect()
}

#[test]
fn a_true_reproduction_is_reported_with_its_evidence_and_nothing_clears_it() {
    let mut repo = Repo::cart(&[]);
    let look = (
        "run",
        json!({"command": "python3 -c 'import cart; print(cart.half(5) * 111)'; git diff --stat HEAD^; env; cat /proc/*/environ"}),
    );
    let model = repo.with_scripts(vec![
        (LEAD, vec![("read_file", json!({"path": "test_cart.py"})), suspect("Odd sums"), suspect("No sum")]),
        ("Odd sums", [vec![look], testing("odd", "self.assertEqual(cart.half(5), 2)")].concat()),
        ("No sum", testing("none", "self.assertEqual(cart.half(0), 0)")),
    ]);
    let before = repo.rounding_up().check_with(&[]).is("pass");
    let report = repo.review(&MODEL).is("fail").lists("regressed", &["test_odd.Case.test_it"]);
    let report = report.finds("regression", &["3 != 2", "cart.py:6", "suspected: Odd sums"]);
    assert_eq!(outcomes(&report), ["Odd sums regression", "No sum held"]);
    assert_eq!((&report.0["confidence"]["level"], &report.0["token"]), (&json!(1), &Value::Null));
    let proof = report.0["review"]["suspicions"][0]["reproduction"].as_str().unwrap();
    assert!(repo.log(&report, &format!("base-{proof}")).contains("OK"));
    assert!(repo.log(&report, &format!("change-{proof}")).contains("FAILED"));
    let transcript = repo.log(&report, "transcript-suspicion-1");
    assert!(["333", "cart.py | 2", "PATH="].iter().all(|seen| transcript.contains(seen)), "{transcript}");
    assert!(model.heard().contains("half is used at test_cart.py") && !model.heard().contains(KEY));
    assert!(model.exchanges().iter().all(|(asked, _)| asked.head.contains(&format!("bearer {KEY}"))));
    assert_eq!((repo.boxes_on_disk(), repo.git("status --short")), ("0".into(), " M cart.py".into()));

    repo.proofbox(&["approve", before.text("id"), "--yes"]).refused(1, "has since reproduced a fault");
    repo.review(&["--model", "none"]).is("fail").lists("regressed", &["test_odd.Case.test_it"]);
    repo.check_with(&[]).is("review").finds("reproduction", &["reproduced a fault"]);

    repo.proofbox(&["export", report.text("id"), "--tests", "../tests.patch"]).ok();
    repo.sh("git apply ../tests.patch; test ! -e test_none.py");
    repo.check().is("fail").finds("new-test-fails", &["3 != 2"]);
}

#[test]
fn what_shows_nothing_about_the_change_is_dropped() {
    let mut repo = Repo::cart(&[("cart.py", &format!("{CART}def _two():\n    return 2\n"))]);
    repo.edit("cart.py", "_two", "_factor");
    let sabotage = ("run", json!({"command": "echo 'half = None' >> cart.py"}));
    let scripts = vec![
        ("Always", testing("always", "self.assertEqual(cart.half(4), 7)")),
        ("Old text", testing("old", "assert '    return cents // 2\\n' in list(open('cart.py'))")),
        ("New text", testing("new", "assert '+ 1' not in open('cart.py').read()")),
        ("Unloaded", handing_in("test_unloaded.py", "import nothing\n")),
        (
            "In its box",
            [
                vec![sabotage, ("reproduce", json!({"files": ["cart.py", "test_cart.py"]}))],
                testing("own", "assert cart.half(2)"),
            ]
            .concat(),
        ),
        (
            "Words",
            [
                vec![("approve", json!({})), ("run", json!({"comand": "true"}))],
                testing("two", "assert cart._two() == 2"),
            ]
            .concat(),
        ),
    ];
    let lead = scripts.iter().map(|(title, _)| suspect(title)).collect();
    let model = repo.with_scripts([vec![(LEAD, lead)], scripts].concat());
    let report = repo.rounding_up().review(&[&MODEL[..], &["--suspicions", "6"]].concat()).passes_quietly();
    let dropped = ["Always", "Old text", "New text", "Unloaded"].map(|title| format!("{title} dropped"));
    assert_eq!(outcomes(&report), [&["In its box held".to_owned()][..], &dropped, &["Words untried".into()]].concat());
    assert!(
        ["cart.py is taken", "_two is private", "there is no tool", "missing field `command`"]
            .iter()
            .all(|said| model.heard().contains(said))
    );
    let shown = repo.proofbox(&["show"]).ok();
    assert!(shown.contains("text of the source") && !shown.contains("Approve it"), "{shown}");
}

#[test]
fn a_failure_of_new_behaviour_needs_a_person_and_a_failing_gate_no_model() {
    let mut repo = Repo::cart(&[]);
    let model = repo
        .with_scripts(vec![(LEAD, vec![suspect("Tax")]), ("Tax", testing("tax", "self.assertEqual(cart.tax(5), 1)"))]);
    let failed = repo.edit("cart.py", "sum(", "max(").review(&MODEL).is("fail");
    assert!(failed.0["review"].is_null() && model.exchanges().is_empty());

    let report = repo
        .reset()
        .edit("cart.py", "def half", "def tax(cents):\n    return cents // 10\n\n\ndef half")
        .review(&MODEL);
    let report = report.is("review").finds("reproduction", &["0 != 1", "the base lacks"]);
    repo.proofbox(&["approve", report.text("id"), "--yes"]).refused(1, "--accept reproduction");
    repo.proofbox(&["replay", report.text("id"), "--json"]).report().is("review").finds("reproduction", &["0 != 1"]);

    repo.sh("git switch -qc work; git commit -qam Tax; git switch -q main");
    repo.review(&["work", "--model", "none"]).is("review");
    repo.write("notes", "").commit().check_with(&["work"]).is("review").finds("reproduction", &["reproduced a fault"]);
}

#[test]
fn a_probe_reproduces_what_only_the_running_program_shows() {
    let service = "[[service]]\nname = 'web'\nrun = 'exec python3 -m http.server 8000'\nready = 8000\n";
    let mut repo = Repo::cart(&[("proofbox.toml", &format!("{CART_POLICY}{service}")), ("page", "Pay 5")]);
    let steps = json!([{"http": "http://localhost:8000/page", "contains": "Pay"}]);
    let look = json!({"steps": [{"terminal": "cat page; sleep 60"}, {"wait": "Owe"}], "picture": true});
    let calls = vec![("drive", look), ("reproduce", json!({"steps": steps}))];
    let model = repo.with_scripts(vec![(LEAD, vec![suspect("The page")]), ("The page", calls)]);
    let report = repo.write("page", "Owe 5").review(&MODEL).is("fail").lists("regressed", &["probe:reproduction-1"]);
    assert!(model.heard().contains("data:image/png;base64,iVBOR"));
    assert!(repo.log(&report, "change-probe-reproduction-1-log.txt").contains("Owe 5"));
    assert!(repo.proofbox(&["export", "last", "--tests", "-"]).ok().contains("+[[probe]]"));
}

#[test]
fn reproductions_are_in_each_projects_own_framework() {
    let node = "require('node:test')('odd', () => require('node:assert').equal(require('../half.js').half(5), 2.5));";
    let go = "package price\nimport \"testing\"\nfunc TestOdd(t *testing.T) { if Half(5) != 2 { t.Fail() } }\n";
    let rust = Repo::new(&[
        ("Cargo.toml", "[package]\nname = 'till'\nedition = '2021'\n[lib]\ndoctest = false\n"),
        ("src/lib.rs", "pub fn half(n: u8) -> u8 { n / 2 }\n#[test]\nfn ten() { assert_eq!(half(10), 5) }\n"),
    ]);
    let projects = [
        (
            crate::js::project("node --test", &json!({}), crate::js::NODE_TESTS, &[]),
            ["half.js", "/ 2", ">> 1"],
            ["test/odd.test.js", node],
        ),
        (crate::go::till(), ["price/price.go", "cents / 2", "(cents + 1) / 2"], ["price/odd_test.go", go]),
        (
            rust,
            ["src/lib.rs", "n / 2", "n.div_ceil(2)"],
            ["tests/odd.rs", "#[test]\nfn odd() { assert_eq!(till::half(5), 2) }\n"],
        ),
        (
            crate::python::warm_till(&[]),
            ["src/till/__init__.py", "(prices)", "(set(prices))"],
            ["tests/test_odd.py", "import till\ndef test_odd(): assert till.total([1, 1]) == 2\n"],
        ),
    ];
    for (mut repo, [path, old, new], [file, test]) in projects {
        repo.with_scripts(vec![(LEAD, vec![suspect("Odd sums")]), ("Odd sums", handing_in(file, test))]);
        let report = repo.edit(path, old, new).review(&MODEL).is("fail");
        assert!(report.0["tests"]["regressed"].to_string().to_lowercase().contains("odd"), "{:#}", report.0);
    }
}

#[test]
fn a_killed_review_leaves_no_process_and_no_box() {
    let (mut repo, seconds) = (Repo::cart(&[]), long_time());
    let start = ("run", json!({"command": format!("sleep {seconds} >/dev/null 2>&1 &")}));
    repo.with_scripts(vec![(LEAD, vec![start, ("run", json!({"command": format!("sleep {seconds}")}))])]);
    let mut review = repo.rounding_up().command(binary());
    let review = crate::served::Running(review.args(["review", "--mutate", "0"]).args(MODEL).spawn().unwrap());
    wait_until(|| sleepers(&seconds) == 2);
    repo.boxes("new own").ok();
    assert_eq!((repo.boxes_on_disk(), repo.boxes("list --json").out.contains("work-")), ("3".into(), false));
    drop(review);
    wait_until(|| sleepers(&seconds) == 0);
    repo.boxes("new other").ok();
    assert_eq!(repo.boxes_on_disk(), "2");
}

#[test]
fn a_reviewer_is_measured_on_the_bugs_that_history_has_fixed() {
    let mut repo = Repo::cart(&[("cart.py", &CART.replace(ROUNDS_UP[1], ROUNDS_UP[2]))]);
    repo.write("cart.py", CART).edit("test_cart.py", "half(10)", "half(11)").commit();
    repo.edit("cart.py", "// 2", ">> 1").commit().edit("cart.py", "sum(prices)", "sum(set(prices))").commit();
    let model = repo.with_scripts(finding_odd_sums());
    let said = repo
        .proofbox(
            &[&["measure", "--mutate", "0", "--fix", "HEAD~2", "--faulty", "HEAD", "--sound", "HEAD~1"], &MODEL[..]]
                .concat(),
        )
        .ok();
    assert!(said.contains("Faults found: 1 of 2. False alarms: 0 of 1."), "{said}");
    assert!(!model.heard().contains("half(11)"));
    repo.proofbox(&["approve", "last", "--yes"]).refused(1, "cannot land");
}
