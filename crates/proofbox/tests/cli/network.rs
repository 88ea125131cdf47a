//! What a sandbox can reach. Every server here is started here, on loopback.

use serde_json::json;

use crate::support::*;
use crate::web::Web;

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
        run(command.args(["run", "--allow", "192.0.2.7:81", "--allow", "192.0.2.7:80", "sh", "-c", &fetch(url)]), "")
    };
    assert_eq!(get("http://192.0.2.7:81/").ok(), "hello");
    assert!(
        proxy.requests()[0].starts_with("CONNECT 192.0.2.7:81") && proxy.requests()[0].contains("Basic bWU6cEBzcw==")
    );
    get("http://other.invalid/").refused(1, "allow it with --allow other.invalid");
    assert_eq!(get("http://192.0.2.7/a?b").ok(), "hello");
    let requests = proxy.requests();
    assert!(
        requests.len() == 3
            && requests[2].starts_with("GET http://192.0.2.7/a?b ")
            && requests[2].contains("Basic bWU6cEBzcw==")
    );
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
    repo.configure(&format!("setup_hosts = ['{host}']"));
    repo.check().is("pass");
    repo.write("proofbox.toml", &policy("other.invalid"))
        .commit()
        .check()
        .is("inconclusive")
        .finds("setup", &["could not reach localhost"]);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn ordinary_programs_need_no_settings_whether_or_not_requests_are_read() {
    let mut repo = Repo::cart(&[(
        "Get.java",
        "class Get { public static void main(String[] a) throws Exception { new java.net.URL(a[0]).openStream().transferTo(System.out); } }",
    )]);
    let web = Web::start(&mut repo, "");
    repo.sh(r#"cd ../web/www; git clone -q --bare ../../repo repo.git; git -C repo.git update-server-info
        mkdir -p simple/tiny tiny-1.dist-info ti/ny; printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1\n' >tiny-1.dist-info/METADATA
        printf 'Wheel-Version: 1.0\n' >tiny-1.dist-info/WHEEL; python3 -m zipfile -c simple/tiny/tiny-1-py3-none-any.whl tiny-1.dist-info
        echo '{"dl": "https://api.test/"}' >config.json
        echo '{"name": "tiny", "vers": "1.2.3", "deps": [], "cksum": "00", "features": {}}' >ti/ny/tiny"#);
    let script = |site: &str| {
        format!(
            r#"set -e; env | grep -i _proxy= && exit 1; curl -fsS {site}/; node -e 'fetch("{site}/").then(r => r.text()).then(t => console.log(t.trim()))'
            java Get.java {site}/; cd /tmp; git clone -q {site}/repo.git; ls repo/cart.py
            python3 -m pip download -q --no-deps --no-cache-dir --disable-pip-version-check --trusted-host plain.test --index-url {site}/simple tiny; ls *.whl
            cargo new -q app --vcs none; cd app; echo 'tiny = {{ version = "1", registry = "ours" }}' >>Cargo.toml
            CARGO_REGISTRIES_OURS_INDEX=sparse+{site}/ cargo generate-lockfile -q; grep 1.2.3 Cargo.lock"#
        )
    };
    for (rule, site) in [("plain.test", "http://plain.test"), ("GET api.test", "https://api.test")] {
        assert_eq!(
            repo.inside(&["--allow", rule], &script(site)).ok(),
            "hello\nhello\nhello\nrepo/cart.py\ntiny-1-py3-none-any.whl\nversion = \"1.2.3\""
        );
    }
    assert!(web.paths().contains(&"GET /ti/ny/tiny".into()));
}

#[test]
fn methods_and_paths_are_enforced_and_each_refusal_names_its_rule() {
    let mut repo = Repo::cart(&[]);
    let web = Web::start(&mut repo, "");
    let curl =
        |rule: &str, arguments: &str| repo.inside(&["--allow", rule], &format!("curl -fsS --path-as-is {arguments}"));
    let rule = "GET,HEAD api.test/echo/*";
    curl(rule, "https://api.test/echo/a").ok();
    curl(rule, "-d x https://api.test/echo/a").refused(22, "allow it with --allow 'POST api.test/echo/a'");
    curl("POST api.test/echo/a", "-d x https://api.test/echo/a").ok();
    curl(rule, "https://api.test/echo/../count").refused(22, "this request is not allowed");
    curl(rule, "-H 'X-HTTP-Method-Override: DELETE' https://api.test/echo/a").refused(22, "overrides its own method");
    curl(rule, "https://api.test/echo/a?%5Fmethod=DELETE").refused(22, "overrides its own method");
    curl(rule, "-H 'Host: other.test' https://api.test/echo/a").refused(22, "names another host");
    curl("GET wrong.test", "https://wrong.test/").refused(22, "invalid peer certificate");
    repo.inside(&["--allow", rule], "echo 'SSH-2.0-x y z' | timeout 60 curl -s telnet://api.test:443")
        .refused(0, "only HTTP/1.1");
    assert_eq!(web.paths(), ["GET /echo/a", "POST /echo/a"]);
}

#[test]
fn an_allowed_host_is_no_way_to_its_neighbours() {
    let mut repo = Repo::cart(&[]);
    let web = Web::start(&mut repo, "");
    let curl = |arguments: &str| repo.inside(&["--allow", "api.test"], &format!("curl -fsS {arguments}"));
    assert_eq!(curl("https://api.test/").ok(), "hello");
    curl("--connect-to other.test:443:api.test:443 https://other.test/").refused(35, "names another host");
    assert_eq!(web.paths(), ["GET /"]);
}

#[test]
fn whatever_is_refused_is_listed_with_what_would_allow_it() {
    let (mut repo, server) = (Repo::cart(&[]), Server::start());
    let _web = Web::start(&mut repo, "");
    let local = format!("localhost:{}", server.port);
    // The address is one for documentation, and leads to the sandbox's own loopback.
    let script = format!(
        "for place in plain.test other.test plain.test:81 192.0.2.9:82 {local}; do curl -fsS -m 60 http://$place/; done"
    );
    let said = repo.inside(&["--json", "--allow", "plain.test"], &script);
    assert!(said.err.contains("hello") && said.err.contains("allow it with --allow plain.test:81"), "{said:?}");
    let result = said.json();
    let rules: Vec<_> = result["network"].as_array().unwrap().iter().map(|tried| tried["allow"].clone()).collect();
    assert_eq!(json!(rules), json!(["192.0.2.9:82", local, "other.test", null, "plain.test:81"]));
    repo.inside(&[], "curl -fsS http://plain.test/").refused(6, "allow it with --allow plain.test");
    assert!(server.requests().is_empty());
}

#[test]
fn answers_stream_and_websockets_pass_while_requests_are_read() {
    let mut repo = Repo::cart(&[]);
    let _web = Web::start(&mut repo, "");
    let script = r#"
import socket, ssl, urllib.request as r
answer = r.urlopen("https://api.test/stream")
print(answer.readline().decode(), r.urlopen("https://api.test/release").status, answer.read().decode(), sep="", end="")
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
line = context.wrap_socket(socket.create_connection(("api.test", 443)), server_hostname="api.test").makefile("rwb", 0)
line.write(b"GET /socket HTTP/1.1\r\nHost: api.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
while line.readline().strip(): pass
line.write(b"frame\n")
print(line.readline().decode())"#;
    assert_eq!(
        repo.proofbox(&["run", "--timeout", "2m", "--allow", "GET api.test", "python3", "-c", script]).ok(),
        "first\n200last\nFRAME"
    );
}

#[test]
fn tests_reach_what_the_base_allows_and_private_hosts_only_with_the_operators_leave() {
    let server = Server::start();
    let host = format!("localhost:{}", server.port);
    let test = format!(
        "import unittest, urllib.request as r\nclass Web(unittest.TestCase):\n    def test_get(self):\n        r.urlopen('http://{host}/')\n"
    );
    let repo = Repo::cart(&[
        ("test_web.py", &test),
        ("proofbox.toml", &format!("{CART_POLICY}[network]\nallow = ['{host}']")),
    ]);
    let refused = repo.check().lists("still_failing", &["test_web.Web.test_get"]);
    refused.finds("network", &[&format!("could not reach {host}")]);
    assert!(server.requests().is_empty());
    let report = repo.configure(&format!("allow = ['{host}']")).check().is("pass").lists("still_failing", &[]);
    assert!(repo.log(&report, "change-tests.har").contains("\"text\": \"hello\""));
}

#[test]
fn a_new_test_that_needs_a_host_is_inconclusive_and_one_that_only_says_so_fails() {
    let test = |body: &str| {
        format!("import socket, unittest\nclass Web(unittest.TestCase):\n    def test_get(self):\n        {body}\n")
    };
    let repo = Repo::cart(&[]);
    repo.write("test_web.py", &test("self.assertTrue(socket.gethostbyname('api.test'))"))
        .check()
        .is("inconclusive")
        .finds("network", &["test_web.Web.test_get is new, and needs a host"]);
    repo.write("test_web.py", &test("self.fail('no such host')")).check().is("fail");
    let other_fault = "try: socket.gethostbyname('api.test')\n        except OSError: open('missing')";
    repo.write("test_web.py", &test(other_fault)).check().is("fail");
}
