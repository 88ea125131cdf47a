use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::served::Running;
use crate::support::{Repo, binary, run};

pub const SERVER: &str = r#"import http.server, json, os, sys, threading, time, uuid
import cart

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        page = self.path[1:].partition("?")[0]
        body = {"id": uuid.uuid4().hex, "total": cart.total([100, 250]), "currency": "EUR"}
        self.wfile.write(open(page, "rb").read() if page.endswith(".html") else json.dumps(body).encode())

server = http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Handler)
print("listening")
server.serve_forever()
"#;

/// The cart, served on port 8000, with more policy.
pub fn served(policy: &str, more: &[(&str, &str)]) -> Repo {
    let policy = format!("setup = ''\ntest = 'python3 -m unittest'\n{policy}");
    Repo::cart(&[&[("server.py", SERVER), ("proofbox.toml", &policy)], more].concat())
}

pub const WEB: &str = "[[service]]\nname = 'web'\nrun = 'python3 server.py'\nready = 'http://localhost:8000/'\n";

#[test]
fn a_service_that_fails_only_on_the_change_fails_it() {
    let repo = served(&format!("{WEB}[[probe]]\nname = 'quit'\nrun = 'touch /tmp/used; sleep 0.3'"), &[]);
    let later = |what: &str| {
        format!(
            "def quit():\n    while not os.path.exists('/tmp/used'): time.sleep(.01)\n    {what}\nthreading.Thread(target=quit).start()\nserver.serve_forever()"
        )
    };
    for (code, said) in [
        ("server.serve_always()".into(), &["exits with status 1", "no attribute 'serve_always'"][..]),
        (later("os._exit(3)"), &["dies later (status 3)"]),
        (later("os._exit(0)"), &["stops being ready"]),
    ] {
        repo.edit("server.py", "server.serve_forever()", &code).check().is("fail").finds("service", said);
    }
    repo.write("notes", "").check().passes_quietly();

    repo.edit("server.py", "serve_forever", "serve_always").commit();
    repo.write("notes", "").check().is("inconclusive").finds("service", &["does not run on the base either"]);
    let mended = repo.edit("server.py", "serve_always", "serve_forever").check_with(&["--must-fix", "web"]);
    mended.is("pass").lists("fixed", &["service:web"]);
}

#[test]
fn services_start_in_order_and_parallel_checks_share_their_ports() {
    let policy = "service = [
        { name = 'migrate', run = 'sleep 0.2; echo 1 > /tmp/order; echo migrated', ready = { log = 'migrated' } },
        { name = 'file', run = 'sleep 0.2; echo 2 >> /tmp/order; sleep 900', ready = { run = 'grep 2 /tmp/order' }, seed = 'echo 3 >> /tmp/order' },
        { name = 'slow', run = 'sleep 0.1; echo $N >> /tmp/order; sleep 900', env = { N = '4' }, settle = '2s' },
        { name = 'web', run = 'echo 5 >> /tmp/order; cd .. && python3 server.py', dir = 'sub', ready = 8000 },
    ]
    probe = [{ name = 'order', steps = [{ run = 'cat /tmp/order | xargs', contains = '1 2 3 4 5' }, { http = 'http://localhost:8000', contains = 'EUR' }] }]";
    let repo = served(policy, &[("sub/notes", "")]);
    repo.sh("git switch -qc good; touch new; git add new; git commit -qm Good; git switch -qc bad; sed -i s/EUR/USD/ server.py; git commit -qam Bad");
    std::thread::scope(|scope| {
        let checks = [("good", "pass"), ("bad", "fail"), ("good", "pass")]
            .map(|(branch, verdict)| (scope.spawn(|| repo.check_with(&[branch])), verdict));
        checks
            .into_iter()
            .for_each(|(check, verdict)| _ = check.join().unwrap().is(verdict).lists("still_failing", &[]));
    });
}

#[test]
fn tests_get_the_services_that_they_need_and_leave_artifacts() {
    let test = "import json, unittest, urllib.request\nclass Live(unittest.TestCase):\n    def test_currency(self):
        answer = urllib.request.urlopen('http://localhost:8000').read()
        open('answer.txt', 'wb').write(answer)
        self.assertEqual(json.loads(answer)['currency'], 'EUR')\n";
    let repo =
        served(&format!("needs = ['web']\nartifacts = ['*.txt']\n{WEB}"), &[("test_live.py", test), ("old.txt", "")]);
    let report =
        repo.edit("server.py", "EUR", "USD").check().is("fail").lists("regressed", &["test_live.Live.test_currency"]);
    assert!(
        repo.log(&report, "change-tests-artifact-answer.txt").contains("USD")
            && !report.0["evidence"].to_string().contains("old.txt")
    );
}

#[test]
fn a_preview_serves_the_change_until_its_time_is_up() {
    let repo = served(WEB, &[]);
    repo.edit("server.py", "EUR", "USD");
    let mut preview = Running(
        repo.command(binary())
            .args(["preview", "--for", "15m"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let url = BufReader::new(preview.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(url.starts_with("http://127.0.0.1:"));
    assert!(run(repo.command("curl").args(["-sS", "--noproxy", "*", &url]), "").ok().contains("USD"));
    drop(preview);

    let brief = repo.proofbox(&["preview", "--for", "1s", "--run", "python3 -m http.server 8123", "--port", "8123"]);
    assert!(brief.err.contains("time is up") && brief.ok().starts_with("http://127.0.0.1:"));
    repo.edit("server.py", "serve_forever", "serve_always").proofbox(&["preview"]).refused(1, "serve_always");
    Repo::cart(&[]).proofbox(&["preview"]).refused(2, "--run COMMAND --port PORT");
}
