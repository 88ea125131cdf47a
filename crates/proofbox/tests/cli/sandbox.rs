//! The boundary, through `proofbox run`.

use std::fs;
use std::os::unix::net::UnixListener;
use std::process::Stdio;

use crate::support::*;

/// The script works outside the sandbox, and starts but fails inside.
#[track_caller]
fn denied(repo: &Repo, script: &str) {
    repo.sh(script);
    let said = repo.inside(&[], &format!("echo started; {script}"));
    assert!(said.out.starts_with("started") && ![0, 125, 126, 127].contains(&said.status), "{script}: {said:?}");
}

#[test]
fn streams_and_status_pass_through() {
    let repo = Repo::cart(&[]);
    let said =
        run(repo.command(binary()).args(["run", "--", "sh", "-c", "cat; echo warned >/dev/stderr; exit 7"]), "hello");
    assert_eq!((said.status, &*said.out, &*said.err), (7, "hello", "warned\n"));
    assert_eq!(repo.sh(&format!("{} run -- cat <cart.py | head -n 1", binary().display())), "def total(prices):");
    repo.proofbox(&["run", "--", "no-such-program"]).refused(127, "not found in the sandbox");
    repo.proofbox(&["run", "--memory", "lots", "--", "true"]).refused(125, "not a size");
}

#[test]
fn writes_stay_inside() {
    let repo = Repo::cart(&[("assets/logo", "x")]);
    for flags in [&[][..], &["--on-disk"], &["--copy"]] {
        let script = "echo x >new; rm -r test_cart.py assets; echo y >cart.py; echo z >~/z; cat new cart.py ~/z";
        assert_eq!(repo.inside(flags, script).ok(), "x\ny\nz");
        assert_eq!(repo.git("status --porcelain --ignored"), "");
    }
    repo.inside(&["--copy"], "python3 -c 'import os; os.rename(\"assets\", \"moved\")'").ok();
    assert_eq!(fs::read_dir(repo.folder.join("state/cache/tmp")).unwrap().count(), 0);
}

#[test]
fn files_and_sockets_outside_are_hidden() {
    let repo = Repo::cart(&[]);
    fs::write(repo.folder.join("secret"), "x").unwrap();
    repo.sh("ln -s ../secret link");
    let _listener = UnixListener::bind(repo.folder.join("socket")).unwrap();
    denied(&repo, "cat ../secret");
    denied(&repo, "cat link");
    denied(&repo, "ls /etc/shadow");
    denied(&repo, "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"../socket\")'");
    denied(&repo, &format!("kill -0 {}", std::process::id()));
}

#[test]
fn untracked_secrets_and_git_credentials_are_hidden() {
    let repo = Repo::cart(&[(".env.example", "KEY=")]);
    repo.write(".env", "KEY=hunter2").write("app/.env.local", "KEY=hunter2");
    repo.sh("git remote add origin https://me:hunter2@example.invalid/r; git config http.extraheader 'Authorization: hunter2'");
    for path in [".env", "app", ".git/config"] {
        denied(&repo, &format!("grep -r hunter2 {path}"));
    }
    assert_eq!(repo.inside(&[], "cat .env.example; git remote get-url origin").ok(), "KEY=https://example.invalid/r");
}

#[test]
fn the_environment_is_cleared_but_for_what_is_named() {
    let repo = Repo::cart(&[]);
    let token = |flags: &[&str]| {
        run(repo.command(binary()).env("TOKEN", "x").arg("run").args(flags).args(["sh", "-c", "echo [$TOKEN]"]), "")
            .ok()
    };
    assert_eq!((token(&[]), token(&["--env", "TOKEN"])), ("[]".into(), "[x]".into()));
}

#[test]
fn no_privilege_is_left() {
    let repo = Repo::cart(&[]);
    let status = repo.inside(&[], "grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2").ok();
    assert_eq!(status, "0000000000000000\n0000000000000000\n1\n2");
    denied(&repo, "unshare --user true");
    assert_eq!(
        repo.inside(&[], "for folder in . /usr /etc /; do touch $folder/new 2>/dev/null; echo $?; done").ok(),
        "0\n1\n1\n1"
    );
}

#[test]
fn toolchains_in_the_home_folder_work_and_the_rest_of_it_is_hidden() {
    let repo = Repo::cart(&[]);
    let home = repo.folder.join("home");
    repo.sh("mkdir -p ../home/tool/bin ../home/tool/libexec ../home/.cargo/bin ../home/.cargo/registry; cd ../home
        printf '#!/bin/sh\\ncat $HOME/tool/libexec/data' >tool/bin/tool; chmod +x tool/bin/tool; echo works >tool/libexec/data
        echo x | tee .cargo/credentials.toml .cargo/registry/cached notes
        printf 'registry=https://a.invalid/\\n//a.invalid/:_authToken=x\\n' >.npmrc");
    let path = format!("{0}/tool/bin:{0}/.cargo/bin:{0}:/usr/bin:/bin", home.display());
    let script = "tool; cd; cat .npmrc; ls -A . .cargo | xargs; rm .cargo/registry/cached";
    let said = run(
        repo.command(binary())
            .env("HOME", &home)
            .env_remove("CARGO_HOME")
            .env("PATH", path)
            .args(["run", "sh", "-ec", script]),
        "",
    );
    assert_eq!(said.ok(), "works\nregistry=https://a.invalid/\n.: .cargo .npmrc tool .cargo: bin registry");
    assert!(home.join(".cargo/registry/cached").exists());
    run(repo.command(binary()).env("HOME", &home).current_dir(&home).args(["run", "true"]), "")
        .refused(125, "whole home folder");
}

#[test]
fn git_works_in_a_linked_worktree() {
    let repo = Repo::cart(&[]);
    repo.git("worktree add -q ../linked");
    let said = run(
        repo.command(binary()).current_dir(repo.folder.join("linked")).args(["run", "git", "log", "--format=%s"]),
        "",
    );
    assert_eq!(said.ok(), "Work");
}

#[test]
fn ordinary_facilities_work() {
    let script = "import asyncio, getpass, multiprocessing, os, socket, ssl
assert multiprocessing.Pool(2).map(abs, [-1]) == [1] and asyncio.run(asyncio.to_thread(abs, -2)) == 2
server = socket.create_server(('localhost', 0))
socket.create_connection(server.getsockname())
print(getpass.getuser(), bool(os.openpty()), socket.gethostbyname(socket.gethostname()))";
    assert_eq!(Repo::cart(&[]).proofbox(&["run", "python3", "-c", script]).ok(), "proofbox True 127.0.0.1");
}

#[test]
fn a_time_out_ends_everything() {
    let repo = Repo::cart(&[]);
    let seconds = long_time();
    repo.inside(&["--timeout", "1s"], &format!("setsid sleep {seconds} & sleep {seconds}")).refused(124, "--timeout");
    assert_eq!(sleepers(&seconds), 0);
}

#[test]
fn killing_proofbox_ends_everything() {
    let repo = Repo::cart(&[]);
    let seconds = long_time();
    let script = format!("setsid sleep {seconds} & sleep {seconds}");
    let mut child = repo.command(binary()).args(["run", "sh", "-c", &script]).stdin(Stdio::null()).spawn().unwrap();
    wait_until(|| sleepers(&seconds) == 2);
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until(|| sleepers(&seconds) == 0);
}

#[test]
fn each_limit_holds_and_is_named() {
    let repo = Repo::cart(&[]);
    for (flag, low, high, script) in [
        ("--memory", "64MiB", "1GiB", "python3 -c 'import time; x = b\"x\" * 200_000_000; time.sleep(2)'"),
        (
            "--processes",
            "16",
            "200",
            "python3 -c 'import threading, time\ntry: [threading.Thread(target=time.sleep, args=[2]).start() for _ in range(40)]\nexcept RuntimeError: time.sleep(2); exit(1)'",
        ),
        ("--disk", "1MiB", "64MiB", "head -c 8000000 /dev/zero >big"),
        ("--output", "100KiB", "64MiB", "head -c 2000000 /dev/zero"),
    ] {
        assert_eq!(repo.inside(&[flag, high], script).status, 0, "{flag}");
        let said = repo.inside(&[flag, low], script);
        assert!(said.status != 0 && said.err.contains(flag), "{flag}: {} {}", said.status, said.err);
    }
}

#[test]
fn a_terminal_is_private_and_follows_resizes() {
    assert_eq!(on_a_terminal(&Repo::cart(&[]), &["run"]), "True 0 True");
}

#[test]
fn without_namespaces_nothing_runs_and_the_remedy_is_given() {
    let repo = Repo::cart(&[]);
    repo.edit("cart.py", "sum(prices)", "sum(list(prices))");
    fs::copy(binary(), repo.root.join("proofbox")).unwrap();
    repo.write(".git/info/exclude", "proofbox");
    // proofbox's own sandbox forbids namespaces, like an unprivileged container.
    let nested = |arguments: &str| repo.inside(&[], &format!("./proofbox {arguments}"));
    nested("run true").refused(125, "namespaces");
    nested("check --json").report().is("inconclusive").finds("sandbox", &["cannot create namespaces"]);
    nested("run --mode python -- -c 1").refused(125, "--mode docker");
    nested("check --mode local --json").report().is("review").finds("isolation", &[]);
    let doctor = nested("doctor");
    assert!(doctor.status == 4 && doctor.out.contains("✗ namespaces") && doctor.out.contains('→'), "{doctor:?}");
    assert!(!repo.proofbox(&["doctor"]).ok().contains('✗'));
}

#[test]
fn odd_mounts_elsewhere_do_not_matter() {
    let repo = Repo::cart(&[]);
    let script = format!(
        "odd=$(printf '../drive C:\\\\\\nodd'); mkdir \"$odd\" ../gone ../stale; mount -t tmpfs -o mode=000,noexec 'a b' \"$odd\"
        mount --bind ../gone ../stale; rmdir ../gone; grep -c deleted /proc/self/mountinfo >/dev/null; {} run cat cart.py",
        binary().display()
    );
    assert_eq!(
        run(repo.command("unshare").args(["--map-root-user", "--mount", "sh", "-ec", &script]), "").ok(),
        CART.trim_end()
    );
}

#[test]
fn linked_dotfiles_work_and_nothing_is_created_in_the_users_folders() {
    let repo = Repo::cart(&[]);
    repo.sh("mkdir -p ../home/dotfiles; cd ../home; echo registry=https://a.invalid/ >dotfiles/npmrc; echo KEY=x >dotfiles/env
        ln -s dotfiles/npmrc .npmrc; ln -s nowhere .gitconfig; ln -s dotfiles .config; ln -s ../home/dotfiles/env ../repo/.env");
    let listing = || repo.sh("find . ../home -printf '%p %s\\n' | sort");
    let before = listing();
    for flags in [&[][..], &["--record"]] {
        let script = "cat ~/.npmrc; test ! -e .env; touch .bashrc ~/.bashrc";
        let said = run(
            repo.command(binary())
                .env("HOME", repo.folder.join("home"))
                .arg("run")
                .args(flags)
                .args(["sh", "-ec", script]),
            "",
        );
        assert_eq!(said.ok(), "registry=https://a.invalid/");
    }
    assert_eq!(listing(), before);
}

#[test]
fn a_run_that_started_ahead_keeps_nothing_of_its_caller() {
    let mut repo = Repo::cart(&[]);
    repo.env.push(("OF_THE_CALLER", "kept-outside".into()));
    let script = "tr -d '\\0' </proc/1/cmdline; echo; cat /proc/*/environ 2>/dev/null | grep -ac kept-outside; nproc";
    assert_eq!(repo.inside(&[], script).ok(), format!("proofbox-jail\n0\n{}", repo.sh("nproc")));
    assert!(repo.inside(&["--env", "OF_THE_CALLER"], script).ok().starts_with("proofbox-jail\n1\n"));
}

#[test]
fn signals_work_though_the_caller_ignores_them() {
    let repo = Repo::cart(&[]);
    let ignoring = |command: &str| repo.sh(&format!("trap '' INT; {command} sh -c 'kill -INT $$' || echo $?"));
    assert_eq!([ignoring(""), ignoring(&format!("{} run --", binary().display()))], ["", "130"]);
}

#[test]
fn the_status_arrives_though_the_caller_ignores_its_children() {
    let repo = Repo::cart(&[]);
    let caller =
        "import os, signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN); os.execv(sys.argv[1], sys.argv[1:])";
    let mut python = repo.command("python3");
    assert_eq!(run(python.args(["-c", caller]).arg(binary()).args(["run", "--", "sh", "-c", "exit 5"]), "").status, 5);
}
