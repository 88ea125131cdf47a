//! The ways to name a change, and the repositories that it may be in.

use serde_json::json;

use crate::support::*;

const SHAPES: &str = "\
import os, unittest


class Shapes(unittest.TestCase):
    def test_shapes(self):
        self.assertEqual(open('blob', 'rb').read(), b'\\0\\xff')
        self.assertTrue(os.access('tool', os.X_OK))
        self.assertEqual(os.readlink('link'), 'cart.py')
        self.assertEqual((os.path.exists('old'), open('new/moved').read()), (False, 'kept'))
        self.assertEqual((open('was-folder').read(), open('was-file/inner').read()), ('file', 'inner'))
";

fn propose(repo: &Repo, proposal: &serde_json::Value) -> Said {
    run(repo.command(binary()).args(["check", "--json", "--proposal", "-"]), &proposal.to_string())
}

#[test]
fn every_source_gives_the_same_tree_whatever_its_files() {
    let repo = Repo::cart(&[
        ("test_shapes.py", SHAPES),
        ("tool", "x"),
        ("old/moved", "kept"),
        ("was-folder/inner", "x"),
        ("was-file", "x"),
    ]);
    repo.sh("printf '\\0\\377' >blob; chmod +x tool; ln -s cart.py link; mv old new; rm -r was-folder was-file
        printf file >was-folder; mkdir was-file; printf inner >was-file/inner");
    let untouched =
        "git status --porcelain --ignored --no-renames; git for-each-ref; cksum .git/index; find .git -type f | sort";
    let before = repo.sh(&format!("export GIT_OPTIONAL_LOCKS=0; {untouched}"));
    let mut reports = vec![repo.check_with(&[])];
    assert_eq!(repo.sh(&format!("export GIT_OPTIONAL_LOCKS=0; {untouched}")), before);

    repo.sh("git switch -qc work; git add -A; git commit -qm Shapes; git diff --binary -M main >../patch");
    reports.push(repo.check_with(&[]));
    repo.git("switch -q main");
    reports.extend([repo.check_with(&["work"]), repo.check_with(&["--patch", "../patch"])]);
    reports.push(propose(&repo, &json!({"patch": repo.sh("cat ../patch") + "\n"})).report());
    let files = json!([
        {"path": "blob", "content_base64": "AP8="}, {"path": "tool", "executable": true}, {"path": "link", "symlink": "cart.py"},
        {"path": "old/moved", "delete": true}, {"path": "new/moved", "content": "kept"},
        {"path": "was-folder", "content": "file"}, {"path": "was-folder/inner", "delete": true},
        {"path": "was-file/inner", "content": "inner"}, {"path": "was-file", "delete": true},
    ]);
    reports.push(propose(&repo, &json!({"base": "main", "files": files})).report());
    for report in reports {
        assert_eq!(
            (report.text("base"), report.text("tree")),
            (&*repo.git("rev-parse main"), &*repo.git("rev-parse work^{tree}"))
        );
        report.is("pass").lists("fixed", &["test_shapes.Shapes.test_shapes"]);
    }
}

#[test]
fn a_branch_is_merged_onto_a_base_that_moved() {
    let repo = Repo::cart(&[("helper.py", "ONE = 1\n"), (".gitattributes", "* merge=own\n")]);
    repo.sh("git config merge.own.driver 'touch ../driver-ran'; git switch -qc work");
    repo.edit("cart.py", "return sum(prices)", "import helper; return helper.ONE * sum(prices)").commit();
    repo.git("switch -q main");
    repo.check_with(&["work"]).is("pass");
    repo.edit("helper.py", "ONE", "UNIT").commit().check_with(&["work"]).is("fail");
    repo.edit("cart.py", "sum(prices)", "sum(list(prices))").commit();
    repo.proofbox(&["check", "work"]).refused(2, "conflicts with the base in cart.py");
    assert!(!repo.folder.join("driver-ran").exists());
    repo.sh("git merge -q work -m Merge; test -e ../driver-ran");
}

#[test]
fn linked_worktrees_and_shallow_clones_work_from_a_subfolder() {
    let history = "import subprocess, unittest\nclass Git(unittest.TestCase):\n    def test_clean(self):\n        self.assertEqual(subprocess.check_output('git log >/dev/null && git status --short', shell=True), b'')\n";
    let repo = Repo::cart(&[("docs/page", "x"), ("test_git.py", history)]);
    repo.commit().sh("git worktree add -q ../linked; git clone -q --depth 1 file://$PWD ../shallow");
    for name in ["linked", "shallow"] {
        repo.edit(&format!("../{name}/cart.py"), "sum(", "max(");
        let said =
            run(repo.command(binary()).current_dir(repo.folder.join(name).join("docs")).args(["check", "--json"]), "");
        said.report().lists("regressed", &["test_cart.Cart.test_total"]).lists("still_failing", &[]);
    }
}

#[test]
fn submodules_are_there_at_their_pinned_commits() {
    let library = Repo::new(&[("adding.py", "total = sum\n")]);
    let repo = Repo::cart(&[]);
    repo.git(&format!("submodule add -q {} library", library.root.display()));
    repo.edit("cart.py", "return sum(prices)", "from library import adding; return adding.total(prices)").commit();
    repo.edit("library/adding.py", "sum", "max");
    repo.proofbox(&["check"]).refused(2, "the submodule library has edits");
    repo.git("-C library commit -qam Break");
    repo.check_with(&[]).is("fail").lists("regressed", &["test_cart.Cart.test_total"]);

    repo.sh(&format!(
        "git switch -qc lost; git update-index --cacheinfo 160000,{},library; git commit -qm Lost",
        "1".repeat(40)
    ));
    repo.check_with(&["lost"]).is("inconclusive").finds("setup", &["library", "git submodule update"]);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let repo = Repo::cart(&[("assets/logo", "x")]);
    repo.sh("ln -s .. up");
    repo.commit();
    for (path, cause) in [
        ("../out", "`..`"),
        ("/etc/x", "absolute"),
        ("a/.GIT/config", "`.git`"),
        ("up/out", "no folder"),
        ("assets", "replace a folder"),
    ] {
        propose(&repo, &json!({"files": [{"path": path, "content": ""}]})).refused(2, cause);
    }
    propose(&repo, &json!({"files": [{"path": "none", "delete": true}]})).refused(2, "the base does not have");
    propose(&repo, &json!({"base": "--all", "files": []})).refused(2, "names no commit");
    propose(&repo, &json!({"patch": "hello"})).refused(2, "holds no diff");
    propose(&repo, &json!({"patch": "--- a/cart.py\n+++ b/cart.py\n@@ -1 +1 @@\n-no\n+yes\n"}))
        .refused(2, "does not apply");
    propose(&repo, &json!({"patch": "--- /dev/null\n+++ b/../out\n@@ -0,0 +1 @@\n+x\n"})).refused(2, "invalid path");
    repo.proofbox(&["check", "nowhere"]).refused(2, "names no commit");
    repo.proofbox(&["check", "--patch", "missing"]).refused(2, "cannot read missing");
    let forged = repo.sh("inner=$(git rev-parse HEAD:assets); git commit-tree -p HEAD -m x $(printf '040000 tree %s\\t.Git\\n' $inner | git mktree)");
    repo.proofbox(&["check", &forged]).refused(2, "`.git`");
    run(repo.command(binary()).current_dir("/").arg("check"), "").refused(2, "inside a git repository");
    repo.write("proofbox.toml", "tset = 'x'").commit().proofbox(&["check"]).refused(2, "did you mean `test`?");
    assert!(!repo.folder.join("out").exists());
    assert_eq!(repo.proofbox(&["list", "--json"]).ok(), "[]");
}

#[test]
fn a_patch_without_prefixes_or_a_last_line_end_applies_where_it_should() {
    let repo = Repo::cart(&[]);
    repo.write("notes/new.txt", "one\n").git("add --all");
    let patch = repo.git("diff --cached --no-prefix");
    let report = repo.reset().write("../change.patch", &patch).check_with(&["--patch", "../change.patch"]);
    assert_eq!(report.0["files"][0]["path"], "notes/new.txt");
}
