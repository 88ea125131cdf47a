//! What proofbox reports as stored is on disk by then. strace stands in for a power cut: it shows what was synced.

use crate::support::*;

/// The paths that the command and its children had synced when it first printed to standard output.
fn synced(repo: &Repo, arguments: &[&str], answer: &str) -> String {
    let mut strace = repo.command("strace");
    strace.args(["-fyq", "-s", "2000", "-o", "../trace", "-e", "trace=fsync,fdatasync,write"]).arg(binary());
    run(strace.args(arguments), "").ok();
    let trace = repo.sh("cat ../trace");
    let (before, _) = trace.split_once(answer).unwrap_or_else(|| panic!("{trace}"));
    before.lines().filter(|line| line.contains("sync(")).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_check_and_its_landing_are_synced_before_they_are_reported() {
    let repo = Repo::cart(&[]);
    repo.write("warm", "").check().is("pass");
    repo.git("switch -qc work");
    let blob = repo.edit("cart.py", "// 2", ">> 1").commit().git("rev-parse HEAD:cart.py");
    repo.git("switch -q main");
    let files = synced(&repo, &["check", "work"], "nothing is worse than on the base\\n");
    let report = repo.proofbox(&["show", "--json"]).report();
    let evidence = report.0["evidence"].as_array().unwrap().iter().map(|one| one["sha256"].as_str().unwrap());
    for path in evidence.chain(["state/evidence>", "checks.db", &blob[2..], &report.text("tree")[2..]]) {
        assert!(files.contains(path), "{path} is not in {files}");
    }
    let files = synced(&repo, &["approve", "last", "--yes"], "Landed on main");
    assert!(["/cart.py>", "refs/heads/main", "checks.db"].iter().all(|path| files.contains(path)), "{files}");
}

#[test]
fn a_boxs_writes_are_synced_before_its_command_ends() {
    let repo = Repo::cart(&[]);
    repo.boxes("new one").ok();
    // strace follows the box's supervisor, so the box is stopped after the command has been reported.
    let script = format!(
        "{0} box exec one -- sh -c 'mkdir new; echo kept >new/note'; echo ended; {0} box stop one",
        binary().display()
    );
    let mut strace = repo.command("strace");
    run(strace.args(["-fyq", "-o", "../trace", "-e", "trace=fsync,write", "sh", "-c", &script]), "").ok();
    let trace = repo.sh("sed '/\"ended/q' ../trace | grep 'fsync('");
    assert!(trace.contains("/work/new/note>") && trace.contains("/work/new>"), "{trace}");
}
