//! Inputs as people and agents save them give the same tree as clean ones, or a message that names the cause.

use serde_json::{Value, json};

use crate::support::*;

const NOTES: &str = "one\n\ntwo\n```\nthree\n-- \nfour\nfünf\n";
/// The change has a syntax error, so that no sandbox is needed.
const FILES: [(&str, &str); 4] = [
    ("docs/notes.md", "one\n\n2\n```\nthree\nfour\n4½\nfünf\n"),
    ("docs/new.py", "def (\n"),
    ("run.bat", "echo a\r\necho B\r\necho c\r\n"),
    ("last", "no end, changed"),
];

fn wide(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

/// Its branch `change` has the files, in two commits.
fn repo() -> Repo {
    let repo =
        Repo::cart(&[("docs/notes.md", NOTES), ("run.bat", "echo a\r\necho b\r\necho c\r\n"), ("last", "no end")]);
    repo.git("checkout -q -b change");
    for (files, subject) in [(&FILES[..1], "First"), (&FILES[1..], "Second")] {
        files.iter().for_each(|(path, text)| _ = repo.write(path, text));
        repo.sh(&format!("git add --all && git commit -q -m {subject} -m '- a list'"));
    }
    repo.git("checkout -q main");
    repo
}

fn given(repo: &Repo, flag: &str, bytes: impl AsRef<[u8]>) -> Said {
    std::fs::write(repo.folder.join("input"), bytes).unwrap();
    repo.proofbox(&["check", "--json", flag, "../input"])
}

fn printed(repo: &Repo, script: &str) -> String {
    repo.sh(&format!("({script}) >../printed || true"));
    std::fs::read_to_string(repo.folder.join("printed")).unwrap()
}

#[track_caller]
fn report(said: Said, name: &str) -> Value {
    assert_eq!(said.status, 1, "{name}: {said:?}");
    serde_json::from_str(&said.out).unwrap()
}

#[test]
fn patches_from_anywhere_give_the_same_tree() {
    let repo = repo();
    let (tree, clean) = (repo.git("rev-parse change^{tree}"), printed(&repo, "git diff main change"));
    let each_line = |change: &dyn Fn(&str) -> String| clean.lines().map(|line| change(line) + "\n").collect::<String>();
    let recounted = |counts: &str| each_line(&|line| if line.starts_with("@@ -1,") { counts } else { line }.into());
    let mails = printed(&repo, "git format-patch --stdout --cover-letter main..change");
    let head = "From: a <a@example.com>\nSubject: [PATCH] All\nContent-Transfer-Encoding: base64\n\n";
    let body = printed(&repo, "git diff main change | base64");
    let unpacked = "for side in main change; do mkdir -p ../$side; git archive $side | tar -xC ../$side; done; cd ..";
    let plain = printed(&repo, &format!("{unpacked}; diff -ruN main change"));
    let saved: [(&str, Vec<u8>); 15] = [
        ("clean", clean.clone().into()),
        ("coloured", printed(&repo, "git diff --color=always main change").into()),
        ("no context", printed(&repo, "git diff -U0 main change").into()),
        ("no prefix", printed(&repo, "git diff --no-prefix main change").into()),
        ("log", printed(&repo, "git log -p --reverse main..change").into()),
        ("PowerShell", wide(&each_line(&|line| format!("{line}\r")))),
        ("stripped", each_line(&|line| if line == " " { "" } else { line }.into()).into()),
        ("counted short", recounted("@@ -1,2 +1,2 @@").into()),
        ("counted long", recounted("@@ -1,40 +1,50 @@").into()),
        ("chat", format!("Here it is:\n\n```diff\n{clean}```\n\n- It fixes the notes.\n").into()),
        (
            "chat, in a list",
            format!("1. Apply:\n   ```diff\n{}   ```\n", each_line(&|line| format!("   {line}"))).into(),
        ),
        ("mails", mails.clone().into()),
        ("base64 mail", format!("{head}{body}").replace('\n', "\r\n").into()),
        ("diff -u", plain.clone().into()),
        (
            "diff -u on Windows",
            plain.replace("main/docs/", "main\\docs\\").replace("change/docs/", "change\\docs\\").into(),
        ),
    ];
    for (name, bytes) in saved {
        assert_eq!(report(given(&repo, "--patch", bytes), name)["tree"], tree, "{name}");
    }
    assert_eq!(report(given(&repo, "--patch", mails), "mails")["message"], "First\n\n- a list\n\nSecond\n\n- a list");
    let added = report(given(&repo, "--patch", "--- /dev/null\n+++ docs/new.py\n@@ -0,0 +1 @@\n+def (\n"), "new");
    assert_eq!(added["files"][0]["path"], "docs/new.py");

    let start = "--- a/docs/notes.md\n+++ b/docs/notes.md\n";
    for (patch, cause) in [
        (printed(&repo, "cd ..; diff -ru main change"), "names a change that it does not hold"),
        (format!("{start}@@ ... @@\n-one\n+1\n"), "has no line numbers"),
        (format!("{start}@@ -1 +1 @@\n-one\n+1\n\n-two\n+2\n"), "counts fewer lines"),
        (format!("{start}@@ -1,4 +1,4 @@\n-one\n+1\n \ntwo\n-```\n+~~~\n"), "starts with none of"),
        ("*** Begin Patch\n*** Update File: last\n@@\n-no end\n+x\n".into(), "follows no `---`"),
    ] {
        given(&repo, "--patch", patch).refused(2, cause);
    }
}

#[test]
fn proposals_settings_and_reports_may_come_from_windows() {
    let repo = repo();
    let files =
        FILES.map(|(path, content)| json!({"path": format!(".\\{}", path.replace('/', "\\")), "content": content}));
    let proposal = json!({"base": repo.git("rev-parse main").to_uppercase() + "\r\n", "files": files});
    let tree = &report(given(&repo, "--proposal", wide(&proposal.to_string())), "proposal")["tree"];
    assert_eq!(*tree, repo.git("rev-parse change^{tree}"));

    let junit = |inside: &str| {
        wide(&format!(
            "<?xml version='1.0' encoding='UTF-16'?>\r\n<testsuite><testcase name='größe'>{inside}</testcase></testsuite>"
        ))
    };
    let policy = "setup = ''\r\njunit = 'out.xml'\r\ntest = \"\"\"\r\ncp $(cat which) out.xml\r\ntest $(cat which) = good\r\n\"\"\"\r\n";
    let root = repo.folder.join(repo.git("rev-parse --show-toplevel"));
    for (name, bytes) in [("proofbox.toml", wide(policy)), ("good", junit("")), ("bad", junit("<failure/>"))] {
        std::fs::write(root.join(name), bytes).unwrap();
    }
    repo.write("which", "good").commit().write("which", "bad").check().is("fail").lists("regressed", &["größe"]);
}
