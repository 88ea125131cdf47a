//! What a sandbox can reach. Every server here is started here, on loopback.

use std::fs;

use serde_json::json;

use crate::support::*;

fn fetch(url: &str) -> String {
    format!(
        "python3 -c 'import urllib.request as r; print(r.build_opener(r.ProxyHandler({{}})).open(\"{url}\", timeout=30).read().decode())'"
    )
}

#[test]
fn only_the_allowed_port_of_the_host_answers() {
    let (repo, allowed, other) = (Repo::cart(&[]), Server::start(), Server::start());
    let (url, flags) = (
        |server: &Server| fetch(&format!("http://localhost:{}/", server.port)),
        ["--allow", &format!("localhost:{}", allowed.port)],
    );
    repo.inside(&[], &url(&allowed)).refused(1, "Connection refused");
    repo.inside(&flags, &url(&other)).refused(1, "Connection refused");
    assert_eq!(repo.inside(&flags, &url(&allowed)).ok(), "hello");
    assert_eq!((allowed.requests().len(), other.requests().len()), (1, 0));
}

#[test]
fn allowed_hosts_go_through_the_machines_proxy_and_others_nowhere() {
    let (repo, proxy) = (Repo::cart(&[]), Server::start());
    let get = |url: &str| {
        let mut command = repo.command(binary());
        command.env("https_proxy", format!("http://me:p%40ss@127.0.0.1:{}", proxy.port)).env("no_proxy", "nothing");
        // The address is one for documentation. It is only ever named to the proxy.
        run(command.args(["run", "--allow", "192.0.2.7:81", "sh", "-c", &fetch(url)]), "")
    };
    assert_eq!(get("http://192.0.2.7:81/").ok(), "hello");
    assert!(
        proxy.requests()[0].starts_with("CONNECT 192.0.2.7:81") && proxy.requests()[0].contains("Basic bWU6cEBzcw==")
    );
    get("http://other.invalid/").refused(1, "allow it with --allow other.invalid");
    assert_eq!(proxy.requests().len(), 2);
}

#[test]
fn setup_reaches_the_machines_registry_once_and_tests_reach_nothing() {
    let registry = Server::start();
    let get = fetch(&format!("http://localhost:{}/", registry.port));
    let policy = format!(
        "setup = '''{get} >fetched && echo $PIP_INDEX_URL'''\ntest = '''grep -q hello fetched && ! {get} && python3 -m unittest'''\n"
    );
    let repo = Repo::cart(&[("proofbox.toml", &policy)]);
    let check =
        |index: &str| run(repo.command(binary()).env("PIP_INDEX_URL", index).args(["check", "--json"]), "").report();
    repo.edit("cart.py", "sum(prices)", "sum(list(prices))");
    check("").is("inconclusive").finds("setup", &["Connection refused"]);

    let index = format!("http://me:hunter2@localhost:{}/simple", registry.port);
    for _ in 0..2 {
        let report = check(&index).passes_quietly();
        assert_eq!(report.0["network"], json!([{"host": "localhost", "port": registry.port, "denied": null}]));
        assert_eq!(repo.log(&report, "setup"), index.replace("me:hunter2@", ""));
    }
    assert_eq!(registry.requests().len(), 1);
}

#[test]
fn a_repository_can_narrow_what_setup_reaches_but_not_widen_it() {
    let server = Server::start();
    let host = format!("localhost:{}", server.port);
    let policy = |hosts: &str| {
        format!(
            "setup = '''{}'''\ntest = 'python3 -m unittest'\n[network]\nsetup = ['{hosts}']",
            fetch(&format!("http://{host}/"))
        )
    };
    let repo = Repo::cart(&[("proofbox.toml", &policy(&host))]);
    repo.check().is("inconclusive");
    fs::write(repo.folder.join("state/config.toml"), format!("setup_hosts = ['{host}']")).unwrap();
    repo.check().is("pass");
    repo.write("proofbox.toml", &policy("other.invalid"))
        .commit()
        .check()
        .is("inconclusive")
        .finds("setup", &["could not reach localhost"]);
    assert_eq!(server.requests().len(), 1);
}
