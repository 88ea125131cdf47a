//! Repositories as they are, and random changes from proposal to landing.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use crate::support::*;

fn root(repo: &Repo) -> PathBuf {
    repo.git("rev-parse --show-toplevel").into()
}

/// The verdicts are right, and exactly what git itself makes of the work tree lands.
#[track_caller]
fn works(repo: &Repo) {
    repo.edit("cart.py", "sum(", "max(").check_with(&[]).is("fail").lists("regressed", &["test_cart.Cart.test_total"]);
    let report = repo.edit("cart.py", "max(", "sum(").edit("cart.py", "// 2", ">> 1").check_with(&[]).is("pass");
    assert_eq!(report.0["files"].as_array().unwrap().len(), 1, "{:#}", report.0["files"]);
    repo.proofbox(&["approve", report.text("id"), "--yes"]).ok();
    assert_eq!([repo.git("rev-parse main^{tree}"), repo.git("status --porcelain")], [report.text("tree"), ""]);
}

/// The same files, in a repository that this command makes in the current folder from `../origin`.
fn remade(command: &str) -> Repo {
    let repo = Repo::cart(&[("far/away.txt", "far")]);
    repo.sh(&format!("cp -R . ../origin && git -C ../origin config uploadpack.allowFilter true && find . -mindepth 1 -delete && {command}"));
    repo
}

#[test]
fn attributes_convert_line_ends_and_hide_nothing_from_the_tests() {
    let attributes = "*.py text eol=crlf\ntest_*.py export-ignore\n*.bin filter=lfs -text\n";
    let repo = Repo::cart(&[(".gitattributes", attributes), ("a.bin", "version https://git-lfs.github.com/spec/v1\n")]);
    assert!(repo.sh("rm *.py && git checkout . && od -c cart.py").contains("\\r"));
    works(&repo);
}

#[test]
fn sha256_sparse_and_partial_repositories_work() {
    works(&remade(
        "git init -q -b main --object-format sha256 && cp -R ../origin/* . && git add . && git commit -qm Start",
    ));
    works(&remade("git clone -q --sparse ../origin ."));
    let partial = remade("git clone -q --sparse --filter blob:none file://$PWD/../origin .");
    partial.edit("cart.py", "// 2", ">> 1").proofbox(&["check"]).refused(2, "partial clone");
    partial.sh("git fetch -q --refetch --no-filter && git checkout -q .");
    works(&partial);
}

#[test]
fn no_commit_and_a_merge_in_progress_are_named() {
    remade("git init -q -b main && cp -R ../origin/* .").proofbox(&["check"]).refused(2, "no commit yet");
    let repo = Repo::cart(&[("notes", "one\n")]);
    repo.sh("git checkout -qb other && echo two >notes && git commit -qam Two && git checkout -q main && echo three >notes && git commit -qam Three; git merge other || true");
    repo.proofbox(&["check"]).refused(2, "conflict");
}

#[test]
fn input_past_the_limits_is_refused_and_deep_source_crashes_nothing() {
    let repo = Repo::cart(&[]);
    let given = |files: Vec<String>| {
        let files: Vec<_> = files.iter().map(|path| serde_json::json!({"path": path, "content": ""})).collect();
        run(repo.command(binary()).args(["check", "--proposal", "-"]), &serde_json::json!({"files": files}).to_string())
    };
    given(vec!["a/".repeat(200) + "b"]).refused(2, "200 folders deep");
    given((0..100_001).map(|number| number.to_string()).collect()).refused(2, "more than 100000 files");
    repo.proofbox(&["check", "--patch", "/dev/zero"]).refused(2, "more than 256 MiB");
    for kind in ["py", "rs", "ts", "yaml", "go"] {
        let deep = ["[", "a.", "- ", "1 + "].map(|piece| piece.repeat(30_000));
        for (number, text) in deep.iter().enumerate() {
            repo.write(
                &format!("deep{number}.{kind}"),
                &format!("{}{text}1", if kind == "rs" { "const X: u8 = " } else { "x = " }),
            );
        }
    }
    repo.write("broken.py", "def (").check_with(&[]).is("fail").finds("syntax", &[]);
}

#[test]
fn a_path_as_deep_as_the_limit_lands_from_a_box_and_from_a_proposal() {
    let (repo, deep) = (Repo::cart(&[]), |name: &str| "a/".repeat(199) + name);
    let proposal = serde_json::json!({"files": [{"path": deep("b"), "content": "deep"}]}).to_string();
    run(repo.command(binary()).args(["check", "--proposal", "-"]), &proposal).ok();
    repo.proofbox(&["approve", "last", "--yes"]).ok();
    repo.boxes("new one").ok();
    repo.in_box("one", &format!("cp {} {}", deep("b"), deep("c"))).ok();
    for words in ["snapshot one", "check one", "rm one"] {
        repo.boxes(words).ok();
    }
    repo.proofbox(&["approve", "last", "--yes"]).ok();
    assert_eq!(repo.sh(&format!("cat {}", deep("*"))), "deepdeep");
}

#[test]
fn a_renamed_file_counts_once() {
    let repo = Repo::cart(&[("notes.txt", "some notes\n")]);
    repo.sh("mv notes.txt NOTES.md");
    assert!(repo.proofbox(&["check"]).ok().contains(", 1 file, "));
    let files = &repo.proofbox(&["show", "--json"]).json()["files"];
    assert_eq!(*files, serde_json::json!([{"path": "NOTES.md", "status": "renamed", "from": "notes.txt"}]));
}

#[test]
fn random_changes_land_exactly() {
    const NAMES: [&[u8]; 9] =
        [b"a", b"a.b", b"with space", b"-dash", b"caf\xe9", "größe".as_bytes(), b"quo\"te", b"line\nend", b"*"];
    let repo = Repo::cart(&[("proofbox.toml", WITHOUT_LINES)]);
    let (data, mut dice) = (root(&repo).join("data"), fastrand::Rng::with_seed(1));
    for round in 0..9 {
        repo.git(&format!("checkout -q -b round-{round} main"));
        for _ in 0..8 {
            let mut path = data.clone();
            for _ in 0..dice.usize(1..=2) {
                if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                    let _ = fs::remove_file(&path);
                    fs::create_dir(&path).unwrap();
                }
                path.push(OsStr::from_bytes(NAMES[dice.usize(..NAMES.len())]));
            }
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
            let content: Vec<u8> = (0..dice.usize(..40)).map(|_| b"ab \r\n\n\n-+@\\\xff`"[dice.usize(..13)]).collect();
            match dice.u8(..6) {
                0 => continue,
                1 => symlink("../cart.py", &path).unwrap(),
                2 => fs::write(&path, [&content[..], b"\0"].concat()).unwrap(),
                _ => fs::write(&path, content).unwrap(),
            }
            if dice.u8(..4) == 0 && !path.is_symlink() {
                fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
            }
        }
        let of_the_work_tree = (round % 3 == 0).then(|| repo.check_with(&[]));
        let tree = repo.commit().git("rev-parse HEAD^{tree}");
        repo.sh("git diff --binary main >../patch && git checkout -q main");
        let branch = format!("round-{round}");
        let source = if round % 3 == 1 { vec!["--patch", "../patch"] } else { vec![&*branch] };
        let report = of_the_work_tree.unwrap_or_else(|| repo.check_with(&source)).is("pass");
        repo.proofbox(&["approve", report.text("id"), "--yes"]).ok();
        assert_eq!([repo.git("rev-parse main^{tree}"), repo.git("status --porcelain")], [&*tree, ""], "round {round}");
    }
}

#[test]
fn lfs_files_have_the_contents_that_the_checkout_has() {
    let test = "import subprocess, unittest\nclass Data(unittest.TestCase):\n    def test_data(self):
        self.assertEqual(open('rates.bin').read()[:5], 'rates')
        self.assertEqual(subprocess.check_output(['git', 'status', '--short', '-uno']), b'')\n";
    let repo = Repo::cart(&[("test_data.py", test)]);
    repo.sh("git lfs install --local --skip-repo && git lfs track '*.bin' && echo rates > rates.bin");
    assert!(repo.commit().git("show HEAD:rates.bin").contains("oid sha256"));
    repo.write("rates.bin", "rates, anew").check().passes_quietly().lists("still_failing", &[]);
    repo.write("rates.bin", "rates, anew").boxes("new work").ok();
    assert_eq!(repo.in_box("work", "cat rates.bin").ok(), "rates, anew");
    assert!(repo.boxes("diff work").ok().contains("+oid sha256"));
    repo.boxes("rm work").ok();
    repo.write("rates.bin", "junk").check().is("fail").lists("regressed", &["test_data.Data.test_data"]);

    repo.reset().sh(
        "git checkout -qb more && echo more > more.bin && git add . && git commit -qm More && git checkout -q main",
    );
    repo.sh("find .git/lfs/objects -type f -name \"$(echo more | sha256sum | cut -d' ' -f1)\" -delete");
    repo.check_with(&["more"]).is("review").finds("untested", &["only Git LFS pointers for more.bin"]);
}
