//! What only the machine of `scripts/rigs/in-debian` can show: Linux 6.1, whose tmpfs has no extended attributes, and
//! cgroup v2 under systemd.

use crate::support::*;

#[test]
fn a_check_removes_folders_and_copes_with_a_red_base() {
    let red = "import shutil, unittest
class Red(unittest.TestCase):
    def test_red(self): self.fail()
    def test_removing(self): shutil.rmtree('assets')
";
    let repo = Repo::cart(&[("test_red.py", red), ("assets/logo", "x")]);
    let report = repo.edit("cart.py", "sum(prices)", "sum(list(prices))").check().is("pass");
    report.lists("still_failing", &["test_red.Red.test_red"]);
}

#[test]
fn doctor_notices_a_cache_that_cannot_hold_an_overlay() {
    let mut repo = Repo::cart(&[]);
    assert!(repo.proofbox(&["doctor"]).ok().contains("writes on disk, since"));
    let said = repo.with_variable("PROOFBOX_HOME", "/dev/shm/proofbox").proofbox(&["doctor"]);
    assert!(said.status == 4 && said.out.contains("✗ overlay") && said.out.contains("Linux 6.6"), "{said:?}");
}

#[test]
fn limits_come_from_a_scope_that_goes_with_proofbox() {
    let repo = Repo::cart(&[]);
    let limits = |said: Said| {
        let isolation = &said.json()["isolation"];
        format!("{} {}", isolation["memory_limit"], isolation["process_limit"]).replace('"', "")
    };
    let mut noting = repo.command("sh");
    noting.args(["-c", "echo $$ >../pid; exec \"$0\" run --json true"]).arg(binary());
    assert_eq!(limits(run(&mut noting, "")), "cgroup cgroup");
    wait_until(|| repo.sh("systemctl --user list-units --all --no-legend \"proofbox-$(cat ../pid)-*\"").is_empty());

    let mut service = repo.command("systemd-run");
    service.args([
        "--user",
        "--pipe",
        "--quiet",
        "--same-dir",
        "--setenv",
        "PROOFBOX_HOME",
        "-p",
        "Delegate=yes",
        "-p",
        "MemoryMax=1G",
    ]);
    assert_eq!(limits(run(service.arg(binary()).args(["run", "--json", "true"]), "")), "cgroup cgroup");

    // It stays in a cgroup that limits it.
    let mut limited = repo.command("systemd-run");
    limited.args(["--user", "--scope", "--quiet", "--property", "MemoryMax=1G"]).arg(binary());
    assert_eq!(limits(run(limited.args(["run", "--json", "true"]), "")), "watchdog rlimit");
}
