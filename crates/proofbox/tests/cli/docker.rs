//! `--mode docker`, on the throwaway engines of `scripts/rigs/with-engines`.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Stdio;

use crate::served::clients;
use crate::support::*;
use crate::{boxes, privacy};

const GNU: &str = "localhost/proofbox-gnu:1";
const BUSYBOX: &str = "localhost/proofbox-busybox:1";

fn from_the_rig(name: &str) -> String {
    std::env::var(format!("PROOFBOX_TEST_{name}")).expect("these tests run under scripts/rigs/with-engines")
}

fn on(engine: &str, more: &[(&str, &str)]) -> Repo {
    let mut repo = Repo::cart(more);
    repo.env.push(("DOCKER_HOST", from_the_rig(engine)));
    repo
}

fn flags(image: &str) -> [&str; 4] {
    ["--mode", "docker", "--image", image]
}

/// Setup copies one source and a build another, so stale layers would give a false pass.
fn gives_the_same_verdicts(engine: &str, more_flags: &[&str]) -> Report {
    let policy = "setup = 'cp rate.txt made.txt; date +%N'\nbuild = 'cp cart.py built.py'
        test = 'test ! -e /usr/bin/curl && test ! -e gone && cmp cart.py built.py && grep -q 1 made.txt && cat rate.sql && git log -1 && python3 -m unittest'";
    let repo =
        on(engine, &[("proofbox.toml", policy), ("rate.txt", "1"), ("rate.sql", "select 1;"), ("gone/file", "")]);
    let flags = [&flags(GNU)[..], more_flags].concat();
    let good = repo
        .remove("gone")
        .edit("cart.py", "sum(prices)", "sum(list(prices))")
        .write("rate.sql", "select 2;")
        .check_with(&flags);
    let good = good.is("pass").has_evidence("rate.sql", "opened").ran("cart.py", 2, &["test_cart.Cart.test_total"]);
    let bad = repo.commit().write("rate.txt", "2").check_with(&flags).is("fail");
    assert_eq!(repo.log(&good, "setup"), repo.log(&bad, "setup"));
    good
}

#[test]
fn checks_with_docker() {
    let report = gives_the_same_verdicts("DOCKER", &[]);
    assert_eq!((report.text("mode"), &report.0["isolation"]["runtime"]), ("docker", &"runc".into()));
    let repo = on("DOCKER", &[WITH_CALLS]);
    repo.edit("cart.py", "sum(prices)", "sum(set(prices))").check_with(&flags(GNU)).finds("difference", &["total(["]);
}

#[test]
fn a_container_and_its_cached_image_hold_only_the_bases_history() {
    let mut repo = privacy::nosy_cart();
    repo.env.push(("DOCKER_HOST", from_the_rig("DOCKER")));
    privacy::sees_only_its_own_history(&repo, &flags(GNU));
}

#[test]
fn a_folder_in_the_place_of_a_link_leaves_what_that_led_to() {
    let repo = on("DOCKER", &[("real/file", "real")]);
    repo.sh("ln -s real link");
    repo.commit().remove("link").write("link/file", "own");
    assert_eq!(repo.inside(&flags(BUSYBOX), "cat real/file link/file").ok(), "realown");
}

#[test]
fn checks_with_podman() {
    let repo =
        on("PODMAN", &[("proofbox.toml", "setup = 'echo made >made'\ntest = 'cat made && python3 -m unittest'")]);
    repo.edit("cart.py", "sum(prices)", "sum(list(prices))").check_with(&flags(GNU)).passes_quietly();
    let said = run(repo.command(binary()).arg("run").args(flags(GNU)).args(["sh", "-c", "cat; exit 7"]), "piped");
    assert_eq!((said.status, &*said.out), (7, "piped"));
}

#[test]
fn an_image_goes_with_its_layer() {
    for engine in ["DOCKER", "PODMAN"] {
        let repo = on(engine, &[("proofbox.toml", "setup = 'echo made >made'\ntest = 'true'")]);
        let socket = from_the_rig(engine).replace("unix://", "");
        let has = |image: &str| {
            let url = format!("http://engine/v1.40/images/{image}/json");
            run(repo.command("curl").args(["-sf", "--noproxy", "*", "--unix-socket", &socket, &url]), "").status == 0
        };
        repo.boxes(&format!("new kept {}", flags(BUSYBOX).join(" "))).ok();
        repo.boxes("exec kept -- cat made").ok();
        let owner = repo.sh("cat $PROOFBOX_HOME/cache/images");
        let listed = repo.sh(&format!("curl -s --noproxy '*' --unix-socket {socket} http://engine/v1.40/images/json"));
        let listed: Vec<serde_json::Value> = serde_json::from_str(&listed).unwrap();
        let own = listed.iter().find(|image| image["Labels"]["proofbox.cache"] == *owner).unwrap();
        let own = own["RepoTags"][0].as_str().unwrap();
        repo.proofbox(&["gc", "--all"]).ok();
        assert!(has(own));
        repo.boxes("rm kept").ok();
        wait_until(|| repo.proofbox(&["gc", "--all"]).status == 0 && !has(own));
        assert!(has(BUSYBOX));
    }
}

#[test]
fn checks_under_gvisor() {
    let repo = on(
        "DOCKER",
        &[(
            "proofbox.toml",
            "setup = 'uname -r >kernel'\ntest = 'test $(uname -r) = $(cat kernel) && cat kernel && python3 -m unittest'",
        )],
    );
    let report = repo
        .edit("cart.py", "sum(prices)", "sum(list(prices))")
        .check_with(&[&flags(GNU)[..], &["--runtime", "runsc"]].concat());
    assert_eq!(report.0["isolation"]["runtime"], "runsc");
    assert!(!repo.log(&report.passes_quietly(), "change-tests").contains(&repo.sh("uname -r")));
}

#[test]
fn only_setup_has_a_network_and_nothing_has_privileges() {
    let get = format!("wget -qO- {}", from_the_rig("ENGINE_URL"));
    let repo = on("DOCKER", &[("proofbox.toml", &format!("setup = '{get} >fetched'\ntest = 'true'"))]);
    let script = format!(
        "cat fetched; {get} || echo offline; grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2; touch /bin/x /proofbox/tools/x || id -un; ls {}",
        repo.root.display()
    );
    let said = repo.inside(&flags(BUSYBOX), &script);
    assert_eq!((said.status, &*said.out), (1, "hello\noffline\n0000000000000000\n1\n2\nproofbox\n"), "{said:?}");
    repo.inside(&[&flags(BUSYBOX)[..], &["--allow", "a.invalid"]].concat(), "true").refused(125, "has no allowlist");
}

#[test]
fn limits_hold_and_everything_ends_with_proofbox() {
    let repo = on("DOCKER", &[]);
    let hog = "python3 -c 'x = b\"x\" * 200_000_000'";
    repo.inside(&[&flags(GNU)[..], &["--memory", "1GiB"]].concat(), hog).ok();
    repo.inside(&[&flags(GNU)[..], &["--memory", "64MiB"]].concat(), hog).refused(137, "--memory");
    for repo in [repo, on("PODMAN", &[])] {
        let seconds = long_time();
        let mut child = repo
            .command(binary())
            .arg("run")
            .args(flags(BUSYBOX))
            .args(["/bin/sleep", &seconds])
            .stdin(Stdio::null())
            .spawn()
            .unwrap();
        let running = || {
            run(
                repo.command("sh").args(["-c", &format!("grep -lsa 'sleep.{seconds}.$' /proc/[0-9]*/cmdline | wc -l")]),
                "",
            )
            .ok()
        };
        // proofbox's own arguments end the same way.
        wait_until(|| running() == "2");
        child.kill().and_then(|()| child.wait()).unwrap();
        wait_until(|| running() == "0");
    }
}

/// Older rootless Podman takes `Ulimits` and ignores it. The rig's engines have root, so a relay hides the field from them.
#[test]
fn files_are_limited_though_the_engine_ignores_ulimits() {
    let mut repo = on("DOCKER", &[]);
    let (socket, engine) = (repo.folder.join("relay.sock"), from_the_rig("DOCKER").replace("unix://", ""));
    let listener = UnixListener::bind(&socket).unwrap();
    let relay = |mut from: UnixStream, mut to: UnixStream| {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if let Some(at) = buffer[..length].windows(9).position(|bytes| bytes == b"\"Ulimits\"") {
                buffer[at + 1] = b'X';
            }
            let _ = to.write_all(&buffer[..length]);
        }
        let _ = to.shutdown(Shutdown::Write);
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = UnixStream::connect(&engine).unwrap();
            for (from, to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || relay(from, to));
            }
        }
    });
    repo.env.push(("DOCKER_HOST", format!("unix://{}", socket.display())));
    for image in [GNU, BUSYBOX] {
        let writing = |bytes: u32| {
            repo.inside(&[&flags(image)[..], &["--disk", "4MiB"]].concat(), &format!("head -c {bytes} /dev/zero >big"))
        };
        writing(3_000_000).ok();
        writing(5_000_000).refused(153, "--disk");
    }
}

#[test]
fn the_released_archive_works_in_a_container_without_libraries() {
    let (repo, archive) =
        (on("DOCKER", &[]), format!("{}/release/proofbox-$(uname -m)-linux.tar.gz", clients().display()));
    let script =
        "cd /tmp; tar -xz; test ! -e /lib; bin/proofbox --version; bin/proofbox key create --scope read; ls share";
    let said = repo
        .sh(&format!("docker run --rm -i --network none -u 1000 -e HOME=/tmp {BUSYBOX} sh -ec '{script}' <{archive}"));
    assert!(said.starts_with("proofbox 0.") && said.contains("\nman\n"), "{said}");
}

#[test]
fn a_dev_container_comes_from_the_base_and_never_reaches_the_host() {
    let described = r#"{ // Comments are allowed.
        "build": {"dockerfile": "Dockerfile", "args": {"WORD": "built"}},
        "containerEnv": {"FROM_FILE": "set${localEnv:HOME}"}, "remoteEnv": {"PATH": "${containerEnv:PATH}:/opt"},
        "onCreateCommand": "echo created >made", "postCreateCommand": ["sh", "-c", "echo $FROM_FILE >>made"],
        "initializeCommand": "touch ../ran", "mounts": ["source=/,target=/host,type=bind"], "runArgs": ["--privileged"],
    }"#;
    let dockerfile =
        format!("FROM {GNU}\nARG WORD\nCOPY tool /opt/\nRUN chmod +x /opt/tool && echo $WORD >/opt/word\n");
    let files = [
        (".devcontainer/devcontainer.json", described),
        (".devcontainer/Dockerfile", &dockerfile),
        (".devcontainer/tool", "#!/bin/sh\ncat /opt/word made"),
    ];
    let repo = on("DOCKER", &files);
    repo.write(".devcontainer/devcontainer.json", "{\"image\": \"localhost/other\"}");
    assert_eq!(repo.inside(&["--mode", "docker"], "tool; test ! -e /host").ok(), "built\ncreated\nset");
    assert!(!repo.folder.join("ran").exists());
}

#[test]
fn tests_that_use_the_images_copy_of_the_project_prove_nothing() {
    let repo = on(
        "DOCKER",
        &[
            (".devcontainer/devcontainer.json", r#"{"build": {"dockerfile": "Dockerfile", "context": ".."}}"#),
            (".devcontainer/Dockerfile", &format!("FROM {GNU}\nCOPY cart.py /app/\nENV PYTHONPATH=/app\n")),
            ("proofbox.toml", "setup = ''\ntest = 'cd tests && python3 -m unittest'"),
            ("tests/test_cart.py", CART_TESTS),
        ],
    );
    let broken = || repo.edit("cart.py", "sum(", "max(").check_with(&["--mode", "docker"]);
    broken().is("review").finds("untested", &["cart.py:2", "never loaded", "copy of the project"]);
    repo.reset().write("proofbox.toml", "setup = ''\ntest = 'python3 -m unittest'").commit();
    broken().is("fail");

    // A build that needs the sources says nothing about the tests.
    let built = "setup = ''\nbuild = 'python3 -B cart.py && mkdir -p out && cp cart.py out'\ntest = 'cd tests && ";
    repo.reset().write("proofbox.toml", &format!("{built}python3 -m unittest'")).commit();
    broken().is("review").finds("untested", &["cart.py:2"]);
    repo.reset().write("proofbox.toml", &format!("{built}PYTHONPATH=../out python3 -m unittest'")).commit();
    repo.edit("cart.py", "sum(", "0 + sum(").check_with(&["--mode", "docker"]).is("pass");
}

#[test]
fn what_is_missing_is_named_and_nothing_runs_elsewhere() {
    let mut repo = on("DOCKER", &[]);
    repo.proofbox(&["check", "--mode", "docker"]).refused(2, "needs an image");
    repo.proofbox(&["check", "--image", GNU]).refused(2, "add --mode docker");
    repo.check_with(&flags("localhost:1/none")).is("inconclusive").finds("sandbox", &["cannot pull"]);
    repo.check_with(&[&flags(GNU)[..], &["--runtime", "none"]].concat())
        .is("inconclusive")
        .finds("sandbox", &["no runtime", "runsc"]);
    repo.env.push(("DOCKER_HOST", format!("unix://{}/none", repo.folder.display())));
    let report = repo.check_with(&flags(GNU)).is("inconclusive").finds("sandbox", &["no container engine answers"]);
    assert_eq!((report.text("mode"), &report.0["tests"]["total"]), ("docker", &0.into()));
    assert_eq!(repo.proofbox(&["doctor", "--mode", "docker"]).status, 4);
}

#[test]
fn boxes_keep_their_files() {
    boxes::files_go_through_snapshots_forks_and_checks(&on("DOCKER", &[("docs/old", "old\n")]), &flags(GNU).join(" "));
}

#[test]
fn boxes_keep_their_servers() {
    boxes::servers_live_on_and_can_be_reached(&on("DOCKER", &[]), &flags(GNU).join(" "));
}

#[test]
fn files_go_in_and_out_with_nothing_but_busybox() {
    boxes::files_go_in_and_out(&on("DOCKER", &[]), &flags(BUSYBOX).join(" "));
}

#[test]
fn services_and_probes_run_in_a_container() {
    let policy = "service = [{ name = 'web', run = 'sleep 2; exec python3 -m http.server 8000', ready = 8000 }]
        probe = [{ name = 'page', steps = [{ http = 'http://localhost:8000/page', contains = 'old' }, { terminal = 'tty' }, { wait = '/dev/pts' }] }]";
    let repo = on("DOCKER", &[("proofbox.toml", &format!("{CART_POLICY}{policy}")), ("page", "old")]);
    repo.write("page", "new")
        .check_with(&flags(GNU))
        .is("fail")
        .finds("probe", &["passed on the base", "lacks \"old\""]);
}
