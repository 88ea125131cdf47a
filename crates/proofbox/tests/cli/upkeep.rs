//! The cache under pressure and damage, and what an installation comes with.

use std::process::Stdio;

use crate::served::Running;
use crate::support::*;

const POLICY: &str =
    "setup = 'cat /proc/sys/kernel/random/uuid | tee made'\ntest = 'cat made && python3 -m unittest'\n";

fn layers(repo: &Repo) -> Vec<String> {
    repo.sh("find ../state/cache/layers-1/ -mindepth 2 -maxdepth 2 -type d | sort").lines().map(Into::into).collect()
}

fn evicted(repo: &Repo, flags: &[&str]) -> u64 {
    repo.proofbox(&[&["gc", "--json"], flags].concat()).json()["evicted"].as_u64().unwrap()
}

#[test]
fn gc_spares_running_checks_boxes_and_records() {
    let (repo, seconds) = (Repo::cart(&[("proofbox.toml", POLICY), (".gitignore", "made\n")]), long_time());
    let report = repo.edit("cart.py", "// 2", ">> 1").check().is("pass");
    assert_eq!((evicted(&repo, &[]), layers(&repo).len()), (0, 4));

    repo.write("test_slow.py", &format!("import os\nos.system('sleep {seconds}')\n"));
    let running = Running(repo.command(binary()).arg("check").stderr(Stdio::null()).spawn().unwrap());
    wait_until(|| sleepers(&seconds) > 0);
    assert!(repo.proofbox(&["gc", "--all"]).ok().contains("which boxes or running checks need"));
    drop(running);
    wait_until(|| sleepers(&seconds) == 0);
    repo.reset().boxes("new kept").ok();
    repo.boxes("stop kept").ok();
    assert_eq!((evicted(&repo, &["--all"]), layers(&repo).len()), (0, 4));

    repo.boxes("rm kept").ok();
    assert_eq!((evicted(&repo, &["--all"]), layers(&repo).len()), (4, 0));
    assert_eq!(repo.proofbox(&["show", report.text("id"), "--json"]).json(), report.0);
    repo.proofbox(&["replay", report.text("id")]).ok();
}

#[test]
fn checks_keep_the_cache_within_its_budget() {
    let repo = Repo::cart(&[("proofbox.toml", POLICY), (".gitignore", "made\n")]);
    repo.configure("cache = '1KiB'").edit("cart.py", "// 2", ">> 1").check().is("pass");
    let first = layers(&repo);
    repo.edit("proofbox.toml", "tee made", "tee  made").commit().edit("cart.py", "// 2", ">> 1").check().is("pass");
    let second = layers(&repo);
    let second: Vec<_> = second.into_iter().filter(|layer| !layer.contains("/history-")).collect();
    assert!(second.len() == 2 && second.iter().all(|layer| !first.contains(layer)), "{first:?} {second:?}");
}

#[test]
fn sixteen_checks_of_a_cold_repository_set_up_once_beside_gc() {
    let repo = &Repo::cart(&[("proofbox.toml", POLICY), (".gitignore", "made\n")]);
    repo.edit("cart.py", "sum(", "max(");
    let check =
        || repo.log(&repo.check_with(&[]).is("fail").lists("regressed", &["test_cart.Cart.test_total"]), "setup");
    std::thread::scope(|scope| {
        let checks: Vec<_> = (0..16).map(|_| scope.spawn(check)).collect();
        while !checks.iter().all(|check| check.is_finished()) {
            evicted(repo, &["--all"]);
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        let setups: std::collections::BTreeSet<_> = checks.into_iter().map(|check| check.join().unwrap()).collect();
        assert_eq!(setups.len(), 1);
    });
}

#[test]
fn completions_and_manual_pages_know_the_flags() {
    let repo = Repo::cart(&[]);
    repo.write("../completions", &repo.proofbox(&["completions", "bash"]).ok());
    let script = ". ../completions; COMP_WORDS=(proofbox check --must); COMP_CWORD=2; _proofbox proofbox --must check; echo $COMPREPLY";
    assert_eq!(run(repo.command("bash").args(["-c", script]), "").ok(), "--must-fix");
    repo.proofbox(&["man", "../man"]).ok();
    assert!(repo.sh("cat ../man/proofbox.1 ../man/proofbox-box-new.1").contains(r"\-\-idle"));
    repo.proofbox(&["man", "cart.py"]).refused(2, "cannot write to cart.py");
}
