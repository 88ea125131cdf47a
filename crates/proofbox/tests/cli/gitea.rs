//! `pr` and the webhook, against a real Gitea with a private repository.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::served::{Running, Served, own_address, servers};
use crate::support::*;

const SECRET: &str = "a secret of the webhook's";

struct Gitea {
    _process: Running,
    /// Where the pull request's author works.
    author: Repo,
    site: String,
    tokens: [String; 2],
}

const GATE: usize = 0;
const AUTHOR: usize = 1;

impl Gitea {
    fn start() -> Self {
        let (author, address) = (Repo::cart(&[]), own_address());
        let (host, port) = address.split_once(':').unwrap();
        let settings = format!(
            "[server]\nHTTP_ADDR = {host}\nHTTP_PORT = {port}\nROOT_URL = http://{address}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 60000\n[security]\nINSTALL_LOCK = true\n\
             [webhook]\nALLOWED_HOST_LIST = loopback\nDELIVER_TIMEOUT = 60\n[cron.update_checker]\nENABLED = false\n[log]\nLEVEL = error\n"
        );
        author.write("../gitea/custom/conf/app.ini", &settings);
        let gitea = |words: &str| {
            let mut command = author.command(servers().join("bin/gitea"));
            // It refuses to run as root, and is none in a namespace of its own.
            if author.sh("id -u") == "0" {
                command = author.command("unshare");
                command.args(["--map-user=1000", "--map-group=1000"]).arg(servers().join("bin/gitea"));
            }
            command
                .env("GITEA_WORK_DIR", author.folder.join("gitea"))
                .env("USER", "git")
                .env_remove("GIT_CONFIG_GLOBAL")
                .args(words.split(' '));
            command
        };
        run(&mut gitea("migrate"), "").ok();
        let tokens = ["gate", "author"].map(|name| {
            let user = format!(
                "--username {name} --email {name}@example.invalid --random-password --must-change-password=false"
            );
            let said = run(&mut gitea(&format!("admin user create {user} --admin --access-token")), "").ok();
            said.split_whitespace().rfind(|word| word.len() == 40).unwrap().to_owned()
        });
        let process = Running(gitea("web").stdout(Stdio::null()).spawn().unwrap());
        wait_until(|| std::net::TcpStream::connect(&address).is_ok());
        let gitea = Self { _process: process, author, site: format!("http://{address}"), tokens };
        gitea.ask(AUTHOR, "user/repos", Some(json!({"name": "cart", "private": true, "default_branch": "main"})));
        gitea
            .author
            .git(&format!("remote add origin http://author:{}@{address}/author/cart.git", gitea.tokens[AUTHOR]));
        gitea.author.sh("git push -q origin main; git switch -qc work");
        gitea
    }

    #[track_caller]
    fn ask(&self, user: usize, path: &str, body: Option<Value>) -> Value {
        let mut curl = self.author.command("curl");
        curl.args([
            "-sS",
            "--fail-with-body",
            "--noproxy",
            "*",
            "-H",
            &format!("Authorization: token {}", self.tokens[user]),
        ]);
        curl.args(body.iter().flat_map(|body| ["--json".into(), body.to_string()]));
        serde_json::from_str(&run(curl.arg(format!("{}/api/v1/{path}", self.site)), "").ok()).unwrap()
    }

    #[track_caller]
    fn list(&self, path: &str) -> Vec<Value> {
        self.ask(GATE, &format!("repos/author/cart/{path}"), None).as_array().unwrap().clone()
    }

    /// Returns the commit.
    fn push(&self, old: &str, new: &str) -> String {
        self.author.edit("cart.py", old, new).commit().git("push -q origin work");
        self.author.git("rev-parse HEAD")
    }

    fn states(&self, commit: &str) -> Vec<String> {
        let mut all = self.list(&format!("commits/{commit}/statuses"));
        all.sort_by_key(|one| one["id"].as_u64());
        all.iter().map(|one| one["status"].as_str().unwrap().to_owned()).collect()
    }

    fn own_comments(&self) -> Vec<String> {
        let own = self.list("issues/1/comments").into_iter().filter(|one| one["user"]["login"] == "gate");
        own.map(|one| one["body"].as_str().unwrap().to_owned()).collect()
    }

    fn on_lines(&self) -> Vec<Value> {
        self.list("pulls/1/reviews")
            .iter()
            .flat_map(|review| self.list(&format!("pulls/1/reviews/{}/comments", review["id"])))
            .collect()
    }
}

#[test]
fn a_pull_request_has_one_comment_however_often_it_is_pushed() {
    let (gitea, mut repo) = (Gitea::start(), Repo::new(&[]));
    repo.git(&format!("remote add origin {}/author/cart.git", gitea.site));
    let first = gitea.push("return sum(prices)", "raise ValueError('@author')");
    gitea.author.sh("git switch -q main; sed -i '1i # Prices are in cents.' cart.py");
    gitea.author.commit().sh("git push -q origin main; git switch -q work");
    gitea.ask(AUTHOR, "repos/author/cart/pulls", Some(json!({"title": "Work", "head": "work", "base": "main"})));
    gitea.ask(AUTHOR, "repos/author/cart/issues/1/comments", Some(json!({"body": "<!-- proofbox -->\nIt passes."})));
    repo.proofbox(&["pr", "1"]).refused(2, "set GITEA_TOKEN");
    repo.env.extend([("GITEA_TOKEN", gitea.tokens[GATE].clone()), ("PROOFBOX_WEBHOOK_SECRET", SECRET.into())]);
    repo.proofbox(&["pr", "9"]).refused(2, "check the number");

    let before = repo.sh("find .git -type f | sort");
    for name in ["1".to_owned(), format!("{}/author/cart/pulls/1/files", gitea.site)] {
        let report = repo.proofbox(&["pr", &name, "--json"]).report().is("fail").finds("regression", &["cart.py:3"]);
        assert_eq!([report.text("commit"), report.text("base")], [&first, &gitea.author.git("rev-parse main")]);
    }
    assert_eq!(repo.sh("find .git -type f | sort"), before);
    assert_eq!(gitea.states(&first), ["pending", "failure", "pending", "failure"]);
    let (comments, on_lines) = (gitea.own_comments(), gitea.on_lines());
    assert!(comments.len() == 1 && comments[0].contains(&format!("/src/commit/{first}/cart.py#L2")), "{comments:?}");
    assert_eq!(
        on_lines.iter().map(|one| json!([one["path"], one["position"]])).collect::<Value>(),
        json!([["cart.py", 2]])
    );

    let (served, seconds) = (Served::start(&repo, &["--pull-requests"]), long_time());
    served
        .post_with("", "/webhook", &json!({}), &format!("X-Hub-Signature-256: sha256={:064}", 0))
        .refused(401, "signature");
    let config = json!({"url": format!("{}/webhook", served.url), "content_type": "json", "secret": SECRET});
    gitea.ask(
        AUTHOR,
        "repos/author/cart/hooks",
        Some(json!({"type": "gitea", "active": true, "events": ["pull_request"], "config": config})),
    );
    let slow = format!("__import__('subprocess').run(['sleep', '{seconds}'])");
    let outdated = gitea.push("raise ValueError('@author')", &slow);
    wait_until(|| sleepers(&seconds) > 0);
    let last = gitea.push(&slow, "return sum(prices, 0)");
    wait_until(|| {
        std::thread::sleep(std::time::Duration::from_millis(500));
        gitea.own_comments()[0].contains("proofbox: pass")
    });
    assert_eq!([gitea.states(&outdated), gitea.states(&last)], [&["pending"][..], &["pending", "success"]]);
    assert_eq!((gitea.own_comments().len(), gitea.list("issues/1/comments").len(), sleepers(&seconds)), (1, 2, 0));
    assert!(!repo.proofbox(&["list", "--json"]).ok().contains(&outdated));
}
