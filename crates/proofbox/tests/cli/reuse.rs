//! What one check keeps for the next saves time, and changes no verdict.

use serde_json::json;

use crate::support::*;

#[test]
fn a_landed_changes_results_serve_the_next_base_unless_it_failed() {
    let stamp = "import time\n\nprint('ran at', time.time_ns())\n";
    let repo = Repo::cart(&[("test_stamp.py", stamp)]);
    let first = repo.edit("cart.py", "// 2", ">> 1").check_with(&[]).is("pass");
    let second = repo.commit().edit("cart.py", ">> 1", ">> 0 >> 1").check().is("pass");
    assert_eq!(repo.log(&first, "change-tests"), repo.log(&second, "base-tests"));

    let broken = repo.edit("cart.py", ">> 1", ">> 2").check_with(&[]).is("fail");
    let after = repo.commit().edit("cart.py", "sum(prices)", "sum(prices, 0)").check().is("pass");
    assert_ne!(repo.log(&broken, "change-tests"), repo.log(&after, "base-tests"));
}

#[test]
fn the_bases_bytecode_is_kept_and_never_stands_in_for_the_change() {
    let looks = "import glob\n\nprint('compiled:', len(glob.glob('__pycache__/cart.*')))\n";
    let repo = Repo::cart(&[("test_a.py", looks)]);
    let first = repo.write("NOTES.md", "One.\n").check().is("pass");
    assert!(repo.log(&first, "change-tests").contains("compiled: 0"));
    // The size stays, and that and the second are all that Python compares.
    let second = repo.edit("cart.py", "// 2", "// 3").check().is("fail");
    assert!(repo.log(&second, "change-tests").contains("compiled: 1"));
    repo.remove("cart.py").check().is("fail");
}

#[test]
fn git_in_the_sandbox_agrees_with_the_change() {
    let policy = "setup = ''\ntest = 'git fsck --no-dangling && git status --short && git ls-files --stage && python3 -m unittest'\n";
    let repo = Repo::cart(&[("proofbox.toml", policy), ("a/b/old.txt", "old"), ("a.txt", "a"), ("z/last.txt", "z")]);
    repo.remove("a/b").write("a/b", "now a file").write("a-b/new é.txt", "new").sh("ln -s a.txt link; chmod +x a.txt");
    let log = repo.log(&repo.check_with(&[]).is("pass"), "change-tests");
    assert!(log.contains(&repo.commit().git("ls-files --stage")), "{log}");
}

#[test]
fn a_flood_of_output_hides_no_result() {
    let flood = "import sys\n\nfor _ in range(400):\n    sys.stdout.write('flood' * 20000 + '\\n')\n";
    let repo = Repo::cart(&[("test_a.py", flood)]);
    let report = repo.edit("cart.py", "// 2", ">> 1").check().is("pass");
    let log = repo.log(&report, "change-tests");
    assert!(report.0["tests"]["passed"] == 2 && log.len() < 9 << 20 && log.contains("proofbox left out"));
}

#[test]
fn a_proposal_gives_the_tree_that_git_would_write() {
    for format in ["sha1", "sha256"] {
        let repo = Repo::cart(&[
            ("a/b/old.txt", "old"),
            ("a.txt", "a"),
            ("c", "c"),
            ("gone/only.txt", "only"),
            ("proofbox.toml", WITHOUT_LINES),
        ]);
        repo.remove(".git").git(&format!("init -q --initial-branch=main --object-format={format}"));
        let (gone, new) = (["a/b/old.txt", "c", "gone/only.txt"], ["a/b", "a-b/new.txt", "a0", "c/d/e.txt"]);
        let files = gone.map(|path| json!({"path": path, "delete": true})).into_iter();
        let files: Vec<_> = files.chain(new.map(|path| json!({"path": path, "content": "new"}))).collect();
        let proposal = repo.folder.join("proposal.json");
        std::fs::write(&proposal, json!({"files": files}).to_string()).unwrap();
        let report = repo.commit().check_with(&["--proposal", proposal.to_str().unwrap()]).is("pass");
        repo.remove("a/b").remove("c").remove("gone");
        new.iter().for_each(|path| _ = repo.write(path, "new"));
        assert_eq!(report.text("tree"), repo.commit().git("rev-parse HEAD^{tree}"));
    }
}

#[test]
fn a_test_that_minds_bytecode_raises_no_alarm() {
    let lists = "import os, unittest\n\nclass Lists(unittest.TestCase):\n    def test_it(self):\n        assert os.listdir('plugins') == ['one.py']\n        import plugins.one\n";
    let repo = Repo::cart(&[("plugins/one.py", ""), ("test_lists.py", lists)]);
    for same in [">> 1", "// (1 + 1)", "// +2"] {
        repo.edit("cart.py", "// 2", same).check().passes_quietly();
    }
}

#[test]
fn new_attributes_reach_files_that_did_not_change() {
    let test = "import unittest\n\nclass Ends(unittest.TestCase):\n    def test_it(self):\n        assert open('data/a.txt', 'rb').read() == b'a\\n'\n";
    let repo = Repo::cart(&[("data/a.txt", "a\n"), ("test_ends.py", test)]);
    repo.write(".gitattributes", "*.txt text eol=crlf\n").check().is("fail");
}

/// `test_total` and the checker fail while the operator's mount holds a file.
fn with_outage() -> Repo {
    let repo = Repo::cart(&[]);
    let down = repo.folder.join("signals/down");
    let guard = format!("assert not __import__('os').path.exists({down:?})\n        self.assertEqual(cart.total");
    repo.edit("test_cart.py", "self.assertEqual(cart.total", &guard).write("../signals/down", "");
    let checker = format!("typecheck = 'test ! -e {} && ! grep -q TODO cart.py'\n", down.display());
    repo.write("proofbox.toml", &(checker + CART_POLICY)).commit();
    repo.configure(&format!("mounts = [{:?}]", repo.folder.join("signals")));
    repo
}

#[test]
fn a_cached_failure_excuses_and_credits_nothing_once_its_cause_is_gone() {
    const TOTAL: &[&str] = &["test_cart.Cart.test_total"];
    let repo = with_outage();
    let during_outage = || {
        repo.write("../signals/down", "").write("NOTES.md", "").check().is("pass").lists("still_failing", TOTAL);
        repo.remove("../signals/down")
    };
    for flags in [&[][..], &["--quick"]] {
        during_outage().edit("cart.py", "sum(", "max(").check_with(flags).is("fail").lists("regressed", TOTAL);
        repo.reset();
    }
    during_outage().edit("cart.py", "def half", "# A comment.\ndef half").check().is("pass").lists("fixed", &[]);
    during_outage().write("NOTES.md", "").check_with(&["--must-fix", "test_total"]).is("fail").finds("must-fix", &[]);
    repo.reset()
        .edit("cart.py", "def half", "# TODO\ndef half")
        .check()
        .is("fail")
        .finds("compile", &["works on the base"]);
}

#[test]
fn a_failure_that_lasts_is_confirmed_without_the_rest_of_the_suite() {
    let repo = with_outage();
    let [first, second] = ["one", "two"].map(|text| repo.write("NOTES.md", text).check().is("pass"));
    assert_eq!(repo.log(&first, "base-tests"), repo.log(&second, "base-tests"));
    assert!(repo.log(&second, "base-failures").contains("Ran 1 test"));
}
