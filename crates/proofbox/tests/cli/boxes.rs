//! Boxes in native mode.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::support::*;

fn with_box(more: &[(&str, &str)], flags: &str) -> Repo {
    let repo = Repo::cart(more);
    repo.boxes(format!("new one {flags}").trim_end()).ok();
    repo
}

fn is_running(repo: &Repo) -> bool {
    repo.boxes("list --json").json()[0]["running"] == true
}

/// The paths that a box has changed, as `git apply` reads its diff.
#[track_caller]
pub fn changed(repo: &Repo, name: &str) -> String {
    let diff = repo.boxes(&format!("diff {name}")).ok() + "\n\n";
    run(repo.command("sh").args(["-c", "git apply --numstat --allow-empty | cut -f3 | xargs"]), &diff).ok()
}

/// What holds for a box in any mode. `flags` are for `box new`.
pub fn files_go_through_snapshots_forks_and_checks(repo: &Repo, flags: &str) {
    repo.boxes(format!("new one {flags}").trim_end()).ok();
    repo.in_box("one", "echo 1 >note; rm -r docs; mkdir docs; echo new >docs/new; echo h >~/at-home").ok();
    assert_eq!(repo.boxes("snapshot one").ok(), "1");
    repo.in_box("one", "echo 2 >note; sed -i s/sum/max/ cart.py").ok();
    repo.boxes("fork one two").ok();
    repo.boxes("fork one three --snapshot start").ok();
    assert_eq!(repo.boxes("reset one").ok(), "one is back at 1");
    let files = "cat note ~/at-home docs/* 2>/dev/null | xargs";
    assert_eq!(["one", "two", "three"].map(|name| repo.in_box(name, files).ok()), ["1 h new", "2 h new", "old"]);
    assert_eq!(changed(repo, "two"), "cart.py docs/new docs/old note");
    repo.boxes("rm one three").ok();
    assert_eq!(repo.in_box("two", files).ok(), "2 h new");
    repo.boxes("check two --json").report().is("fail").lists("regressed", &["test_cart.Cart.test_total"]);
    repo.boxes("rm two").ok();
    assert_eq!(repo.sh("find ../state/boxes -mindepth 3; git status --porcelain"), "");
}

pub fn servers_live_on_and_can_be_reached(repo: &Repo, flags: &str) {
    repo.boxes(format!("new web {flags}").trim_end()).ok();
    repo.proofbox(&["box", "exec", "web", "--detach", "python3", "-m", "http.server", "--bind", "127.0.0.1", "8000"])
        .ok();
    let address = repo.boxes("forward web 8000 0").ok();
    let get = || {
        run(repo.command("curl").args(["-fsS", "-m", "60", "--noproxy", "*", &format!("http://{address}/cart.py")]), "")
    };
    wait_until(|| get().out == CART);
    repo.boxes("fork web copy").ok();
    assert!(get().out == CART && repo.boxes("logs web").ok().contains("GET /cart.py"));
    repo.boxes("forward web 8000 --close").ok();
    wait_until(|| get().status == 7);

    let (seconds, other) = (long_time(), long_time());
    repo.in_box("web", &format!("sleep {other} >/dev/null 2>&1 &")).ok();
    let script = format!("setsid sleep {seconds} & sleep {seconds}");
    repo.proofbox(&["box", "exec", "web", "--timeout", "1s", "sh", "-c", &script]).refused(124, "--timeout");
    assert_eq!((sleepers(&seconds), sleepers(&other)), (0, 1));
    assert_eq!(on_a_terminal(repo, &["box", "exec", "web"]), "True 0 True");
    repo.boxes("rm web copy").ok();
    assert_eq!(sleepers(&other), 0);
}

pub fn files_go_in_and_out(repo: &Repo, flags: &str) {
    repo.boxes(format!("new files {flags}").trim_end()).ok();
    repo.sh("mkdir -p ../in/deep ../out; head -c 300000 /dev/urandom >'../in/deep/a b'; echo x >../in/run; chmod +x ../in/run; ln -s run ../in/link");
    for words in [
        "put files ../in",
        "put files ../in/run /tmp/new/name",
        "get files in ../out",
        "get files /tmp/new/name ../out/script",
    ] {
        repo.boxes(words).ok();
    }
    repo.sh("diff -r --no-dereference ../in ../out/in; test -x ../out/script; test -x ../out/in/run; cmp ../in/run ../out/script");
    repo.boxes("put files ../in/deep/. new/.").ok();
    assert_eq!(repo.in_box("files", "ls new").ok(), "a b");
    let said =
        run(repo.command(binary()).args(["box", "exec", "files", "sh", "-c", "cat; echo warned >&2; exit 7"]), "piped");
    assert_eq!((said.status, &*said.out, &*said.err), (7, "piped", "warned\n"));
    repo.boxes("get files nothing ../out").refused(2, "no such file");
    repo.boxes("put files nothing").refused(2, "No such file");
    repo.boxes("exec files no-such-program").refused(127, "not found");
    repo.boxes("rm files").ok();
}

#[test]
fn snapshots_forks_and_checks() {
    files_go_through_snapshots_forks_and_checks(&Repo::cart(&[("docs/old", "old\n")]), "");
}

#[test]
fn servers_ports_time_outs_and_terminals() {
    servers_live_on_and_can_be_reached(&Repo::cart(&[]), "");
}

#[test]
fn files_and_streams() {
    files_go_in_and_out(&Repo::cart(&[]), "");
}

#[test]
fn a_box_starts_warm_and_a_fork_copies_nothing() {
    let setup = "setup = 'mkdir deps; head -c 8000000 /dev/urandom >deps/big'\ntest = 'python3 -m unittest'";
    let repo = with_box(&[("proofbox.toml", setup)], "");
    let sums = repo.in_box("one", "head -c 4000000 /dev/urandom >~/installed; cksum deps/big ~/installed").ok();
    ["snapshot one", "fork one two", "fork two three", "reset one"].iter().for_each(|words| _ = repo.boxes(words).ok());
    assert_eq!(repo.in_box("three", "cksum deps/big ~/installed").ok(), sums);
    assert_eq!(repo.sh("find ../state -size +1M -type f | wc -l"), "2");
    assert_eq!(changed(&repo, "three"), "");
}

#[test]
fn a_long_line_of_snapshots_is_merged_and_loses_nothing() {
    let repo = with_box(&[], "");
    let rounds = format!(
        "for n in $(seq 50); do {0} box exec one -- sh -c \"rm -rf cart.py d; mkdir d; touch d/$n; echo $n >>log\"; {0} box snapshot one same --replace; done",
        binary().display()
    );
    repo.sh(&rounds);
    assert_eq!(repo.in_box("one", "ls d; wc -l <log; test ! -e cart.py").ok(), "50\n50");
    assert!(repo.sh("ls ../state/boxes/*/.layers | wc -l").parse::<u32>().unwrap() < 10);
}

#[test]
fn what_a_command_leaves_running_lives_on_even_if_it_prints() {
    let repo = with_box(&[], "");
    let chatty = "(while echo tick; do touch /tmp/alive; sleep 0.05; done) &";
    repo.in_box("one", chatty).ok();
    // The end of a terminal's session hangs up on nobody.
    let on_terminal = format!(
        "import pty; pty.spawn([{:?}, 'box', 'exec', 'one', 'sh', '-c', {:?}])",
        binary(),
        chatty.replace("alive", "also")
    );
    run(repo.command("python3").args(["-c", &on_terminal]), "").ok();
    wait_until(|| repo.boxes("logs one").ok().lines().count() > 5);
    repo.in_box("one", "rm -f /tmp/alive /tmp/also").ok();
    wait_until(|| repo.in_box("one", "ls /tmp/alive /tmp/also").status == 0);
}

#[test]
fn agents_share_a_box_and_one_that_is_killed_takes_only_its_own_command() {
    let (repo, seconds) = (with_box(&[], ""), long_time());
    let mut waiting =
        repo.command(binary()).args(["box", "exec", "one", "sleep", &seconds]).stdin(Stdio::null()).spawn().unwrap();
    std::thread::scope(|scope| {
        // Each waits for all the others, so they must run at once and in one sandbox.
        let meet = |n| {
            repo.in_box("one", &format!("mkdir -p /tmp/all; touch /tmp/all/{n}; until [ $(ls /tmp/all | wc -l) = 6 ]; do sleep .05; done; echo {n}"))
        };
        let agents = (0..6).map(|n| scope.spawn(move || meet(n).ok())).collect::<Vec<_>>();
        assert_eq!(agents.into_iter().map(|agent| agent.join().unwrap()).collect::<String>(), "012345");
    });
    wait_until(|| sleepers(&seconds) == 1);
    waiting.kill().and_then(|()| waiting.wait()).unwrap();
    wait_until(|| sleepers(&seconds) == 0);
    repo.in_box("one", "ls /tmp/all/5").ok();
}

#[test]
fn a_command_cannot_put_off_its_time_out() {
    let (repo, seconds) = (with_box(&[], ""), long_time());
    let script = format!("echo kept >note; kill -STOP $PPID; sleep {seconds}");
    repo.proofbox(&["box", "exec", "one", "--timeout", "3s", "sh", "-c", &script]).refused(124, "the box has stopped");
    assert_eq!((sleepers(&seconds), repo.in_box("one", "cat note").ok()), (0, "kept".into()));
}

#[test]
fn files_survive_idleness_a_killed_supervisor_a_limit_and_a_cleared_cache() {
    let repo = with_box(
        &[("proofbox.toml", "setup = 'echo made >made'\ntest = 'python3 -m unittest'")],
        "--idle 1s --memory 64MiB",
    );
    let seconds = long_time();
    repo.in_box("one", &format!("echo kept >note; sleep {seconds} & sleep 1.5; kill -0 $!")).ok();
    wait_until(|| !is_running(&repo) && sleepers(&seconds) == 0);

    let mut waiting = repo
        .command(binary())
        .args(["box", "exec", "one", "sleep", &seconds])
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| sleepers(&seconds) == 1);
    let supervisor = repo.sh(&format!("cat /proc/{}/task/*/children", waiting.id()));
    repo.sh(&format!(
        "for id in {supervisor}; do if grep -qa ^proofbox-box /proc/$id/cmdline; then kill -9 $id; fi; done"
    ));
    assert_eq!(waiting.wait().unwrap().code(), Some(125));
    wait_until(|| sleepers(&seconds) == 0);

    repo.in_box("one", "python3 -c 'import time; x = b\"x\" * 200_000_000; time.sleep(9)'")
        .refused(137, "limit on memory");
    repo.boxes("stop one").ok();
    assert_eq!(repo.remove("../state/cache").in_box("one", "test note -nt made; cat note made").ok(), "kept\nmade");
}

#[test]
fn git_works_inside_and_has_no_say_in_the_change() {
    let repo = Repo::cart(&[
        ("src/a.txt", "a\n"),
        (".gitignore", "*.log\n"),
        ("kept.log", ""),
        (".gitattributes", "*.bat eol=crlf\n"),
        ("run.bat", "a\n"),
    ]);
    repo.sh("git add -f kept.log; git commit -qm More; git worktree add -q ../linked; echo draft >draft.txt; echo KEY=x >.env");
    repo.boxes("new one").refused(0, "your uncommitted edits to 1 file");
    let marker = repo.folder.join("ran");
    let script = format!(
        "test ! -e .env; git mv src/ lib; git commit -qam Move; git diff --name-only main >/dev/null; git branch --show-current
        echo x | tee new.log kept.log >>cart.py; git update-index --assume-unchanged cart.py; echo cart.py >.git/info-exclude; printf 'b\\r\\n' >>run.bat
        git init -q vendor/tool; printf '\\0\\377' >vendor/tool/blob; ln -s /etc/passwd link; mkfifo pipe; chmod +x test_cart.py
        python3 -m compileall -q cart.py; git config core.fsmonitor 'touch {0}'; git config filter.x.clean 'touch {0}'; echo '* filter=x' >vendor/.gitattributes",
        marker.display()
    );
    assert_eq!(repo.in_box("one", &script).ok(), "proofbox");
    assert_eq!(
        changed(&repo, "one"),
        "cart.py draft.txt kept.log lib/a.txt link run.bat test_cart.py vendor/.gitattributes vendor/tool/blob"
    );
    assert!(!marker.exists() && !repo.boxes("diff one").ok().contains('\r'));
    let linked = run(
        repo.command(binary()).current_dir(repo.folder.join("linked")).args([
            "box",
            "exec",
            "one",
            "git",
            "log",
            "-1",
            "--format=%s",
        ]),
        "",
    );
    assert_eq!(linked.ok(), "Move");
    repo.in_box("one", "mkdir .GIT; touch .GIT/config").ok();
    repo.boxes("check one").refused(2, "`.git` component");
}

#[test]
fn folders_of_any_layer_can_be_renamed_and_git_ignores_what_setup_made() {
    let repo = Repo::cart(&[
        ("proofbox.toml", "setup = 'mkdir -p deps/a; echo dep >deps/a/f'"),
        ("src/deep/f", "f"),
        ("full/f", ""),
    ]);
    repo.git("branch other");
    repo.boxes("new one").ok();
    assert_eq!(
        repo.in_box("one", "mkdir mine; touch mine/f; git status --short; git rev-parse -q --verify other >/dev/null")
            .ok(),
        "?? mine/"
    );
    repo.boxes("snapshot one").ok();
    let script = "
import errno, os
os.rename('mine', 'ours')
os.rename('a', '/sandbox/work/deps/b/', src_dir_fd=os.open('deps', os.O_RDONLY))
for to in 'full', '/tmp/src':
    try: os.rename('src', to)
    except OSError as error: print(errno.errorcode[error.errno])
os.chdir('src'); os.rename('deep', '../shallow'); os.rename('../cart.py', 'cart.py')";
    assert_eq!(repo.proofbox(&["box", "exec", "one", "python3", "-c", script]).ok(), "ENOTEMPTY\nEXDEV");
    assert_eq!(
        repo.in_box(
            "one",
            "find . -name .git -prune -o -name f -print | sort | xargs; ls -A . src | grep -c proofbox-"
        )
        .out,
        "./deps/b/f ./full/f ./ours/f ./shallow/f\n0\n"
    );
}

#[test]
fn submodules_are_present_and_stay_pinned() {
    let (library, repo) = (Repo::new(&[("lib.txt", "pinned\n")]), Repo::cart(&[]));
    repo.git(&format!("submodule add -q {} vendor", library.root.display()));
    repo.commit().boxes("new one").ok();
    assert_eq!(
        repo.in_box("one", "cat vendor/lib.txt; touch vendor/lib.txt new; git status --short").ok(),
        "pinned\n?? new"
    );
    assert_eq!(changed(&repo, "one"), "new");
    repo.in_box("one", "echo edited >vendor/lib.txt").ok();
    repo.boxes("check one").refused(2, "the submodule vendor was edited");
}

#[test]
fn nothing_that_a_box_made_leads_this_machine_astray() {
    let repo = with_box(&[("docs/a", "a")], "");
    let outside = repo.folder.join("outside");
    repo.sh("mkdir ../outside ../out; echo private >../outside/a");
    repo.in_box(
        "one",
        &format!(
            "rm -r docs; ln -s {0} docs; mkdir -p bait/.git; touch bait/.git/config; ln -s {0} bait/to; sleep 900 &",
            outside.display()
        ),
    )
    .ok();
    repo.boxes("fork one two").ok();
    assert!(!repo.boxes("diff two").ok().contains("private"));
    repo.boxes("get one docs/a ../out").refused(2, "no such file");
    repo.boxes("get one bait ../out").ok();
    repo.in_box("one", "rm bait/to; mkdir bait/to; echo overwritten >bait/to/a").ok();
    repo.boxes("get one bait/to ../out/bait/to").refused(2, "that is a link");
    repo.boxes("get one bait/to ../out/bait").ok();
    repo.in_box("one", "rm -r bait/to; touch bait/to").ok();
    repo.boxes("get one bait ../out").refused(2, "is a folder here");
    assert_eq!(
        (fs::read_to_string(outside.join("a")).unwrap(), repo.sh("cat ../out/bait/to/a; ls -A ../out/bait")),
        ("private\n".into(), "overwritten\nto".into())
    );
}

#[test]
fn a_box_is_told_what_would_let_it_through() {
    let (repo, server) = (with_box(&[], "--trace"), Server::start());
    let host = format!("localhost:{}", server.port);
    let get = format!("curl -fsS http://{host}/");
    repo.in_box("one", &get).refused(7, &format!("`proofbox box allow one {host}`"));
    assert_eq!(repo.in_box("one", "exit 1").err, "");
    repo.boxes(&format!("allow one {host}")).ok();
    assert_eq!(repo.boxes(&format!("exec one --har ../one.har {get}")).ok(), "hello");
    assert!(repo.sh("cat ../one.har").contains(&host));
    assert_eq!(repo.boxes("list --json").json()[0]["allow"], json!([host]));
}

#[test]
fn mistakes_are_named() {
    let repo = with_box(&[("proofbox.toml", "setup = 'false'")], "");
    assert_eq!(repo.in_box("one", "cat cart.py").ok(), CART.trim_end());
    for (words, status, cause) in [
        ("new one", 2, "there is a box one already"),
        ("new ../two", 2, "cannot name a box"),
        ("new two", 0, "going on without dependencies"),
        ("fork one two", 2, "already"),
        ("exec onee true", 125, "did you mean one?"),
        ("exec one --timeout soon true", 125, "not a duration"),
        ("reset one never", 2, "it has start"),
        ("check one", 4, "no file has changed"),
        ("snapshot one again", 0, ""),
        ("snapshot one again", 2, "add --replace"),
        ("rm three", 2, "there is no box"),
    ] {
        repo.boxes(words).refused(status, cause);
    }
    repo.sh("sed -i 's/\"version\": 1/\"version\": 2/' ../state/boxes/*/two/box.json");
    repo.boxes("exec two true").refused(125, "newer proofbox");
}
