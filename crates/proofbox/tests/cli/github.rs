//! `pr` against a stand-in for GitHub, both sides of which are held to GitHub's published description.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::stand_in::{Answer, Asked, StandIn};
use crate::support::*;

#[derive(Default)]
struct Hub {
    head: String,
    branch: &'static str,
    comment: Option<Value>,
    on_lines: Vec<Value>,
    is_limited: bool,
}

impl Hub {
    /// With the operation's name in GitHub's description.
    fn route(line: &str) -> &'static str {
        match line.replace("/api/v3", "").replace("/repos/o/r", "").split('?').next().unwrap() {
            "GET /user" => "users/get-authenticated",
            "GET /pulls/7" => "pulls/get",
            "GET /issues/7/comments" => "issues/list-comments",
            "POST /issues/7/comments" => "issues/create-comment",
            "PATCH /issues/comments/2" => "issues/update-comment",
            "GET /pulls/7/comments" => "pulls/list-review-comments",
            "POST /pulls/7/reviews" => "pulls/create-review",
            other if other.starts_with("POST /statuses/") => "repos/create-commit-status",
            other => panic!("{other}"),
        }
    }

    fn answer(&mut self, Asked { line, body, .. }: &Asked) -> Answer {
        let own = |body: &Value| json!({"id": 2, "user": {"type": "Bot"}, "body": body["body"]});
        if std::mem::take(&mut self.is_limited) {
            return (403, "retry-after: 1\r\n", json!({"message": "You have exceeded a secondary rate limit."}));
        }
        let base = json!({"ref": self.branch, "repo": {"default_branch": "main"}});
        match Self::route(line) {
            "users/get-authenticated" => (403, "", json!({"message": "Resource not accessible by integration"})),
            "pulls/get" => (200, "", json!({"state": "open", "head": {"sha": self.head}, "base": base})),
            "issues/list-comments" if line.ends_with("&page=1") => (
                200,
                "link: <?page=2>; rel=\"next\"\r\n",
                json!([{"id": 1, "user": {"type": "User"}, "body": "<!-- proofbox -->"}]),
            ),
            "issues/list-comments" => (200, "", self.comment.iter().cloned().collect()),
            "issues/create-comment" => (201, "", self.comment.insert(own(body)).clone()),
            "issues/update-comment" => (200, "", self.comment.insert(own(body)).clone()),
            "pulls/list-review-comments" => (200, "", self.on_lines.clone().into()),
            "pulls/create-review" => {
                self.on_lines.extend(body["comments"].as_array().unwrap().iter().map(own));
                (200, "", json!({}))
            }
            _ => (201, "", json!({})),
        }
    }
}

#[test]
fn one_job_checks_and_another_posts() {
    let (mut repo, hub) =
        (Repo::cart(&[]), Arc::new(Mutex::new(Hub { branch: "main", is_limited: true, ..Hub::default() })));
    let shared = Arc::clone(&hub);
    let server = StandIn::start(move |asked| shared.lock().unwrap().answer(asked));
    repo.sh(&format!(
        "git clone -q . ../up; git remote add origin {0}/o/r.git; git config url.$PWD/../up.insteadOf {0}/o/r.git",
        server.url
    ));
    repo.env.push(("GITHUB_TOKEN", "token-of-a-workflow".into()));
    let push = |script: &str| {
        let steps = format!(
            "cd ../up; git switch -q --detach main; {script}; git commit -qam Work; git update-ref refs/pull/7/head HEAD"
        );
        hub.lock().unwrap().head = repo.sh(&format!("{steps}; git rev-parse HEAD"));
    };
    let pr = |flags: &[&str]| repo.proofbox(&[&["pr", "7", "--forge", "github"], flags].concat());
    let sent = |name: &str| -> Vec<Value> {
        server
            .exchanges()
            .into_iter()
            .filter(|(asked, _)| Hub::route(&asked.line) == name)
            .map(|(asked, _)| asked.body)
            .collect()
    };
    let status = || {
        sent("repos/create-commit-status")
            .last()
            .map(|last| format!("{} {}", last["context"], last["state"]).replace('"', ""))
    };

    push("sed -i 's/assertEqual(cart.half(10), 5)/assertTrue(cart.half(10))/' test_cart.py");
    assert_eq!((pr(&["--save", "../saved"]).status, status()), (3, None));
    assert_eq!(
        (pr(&["--post", "../saved", "--link", "https://ci.example/1"]).status, status().unwrap()),
        (0, "proofbox pending".into())
    );
    let (accept, head) =
        (["--post", "../saved", "--accept", "test-changed", "--head"], hub.lock().unwrap().head.clone());
    pr(&[&accept[..], &["0123456789"]].concat()).refused(2, "not at 0123456789");
    pr(&[&accept[..], &[&head]].concat()).ok();
    assert_eq!(status().unwrap(), "proofbox success");
    assert_eq!(
        ["issues/create-comment", "issues/update-comment", "pulls/create-review"].map(|name| sent(name).len()),
        [1, 1, 1]
    );
    assert_eq!(sent("pulls/create-review")[0]["comments"][0]["path"], "test_cart.py");
    repo.proofbox(&["pr", "8", "--forge", "github", "--post", "../saved"]).refused(2, "not about pull request 8");

    push("sed -i 's|// 2|>> 1|' cart.py");
    pr(&["--post", "../saved"]).refused(0, "has moved on");
    repo.sh("cd ../up; git switch -qc other main; sed -i 's|// 2|// 1 // 2|' cart.py; git commit -qam Other");
    hub.lock().unwrap().branch = "other";
    pr(&[]).refused(2, "conflicts with the base in cart.py");
    assert_eq!(status().unwrap(), "proofbox (other) error");
    assert!(sent("issues/update-comment")[1]["body"].as_str().unwrap().contains("could not check"));

    let mut typed = Vec::new();
    for (asked, (status, _, answer)) in server.exchanges() {
        assert!(
            ["bearer token-of-a-workflow", "x-github-api-version", "user-agent: proofbox"]
                .iter()
                .all(|one| asked.head.contains(one))
        );
        let (name, json) = (format!("operations['{}']", Hub::route(&asked.line)), "['content']['application/json']");
        typed
            .extend((!asked.body.is_null()).then(|| (format!("NonNullable<{name}['requestBody']>{json}"), asked.body)));
        typed.extend((status < 300).then(|| (format!("Some<{name}['responses'][{status}]{json}>"), answer)));
    }
    repo.holds_to_types("import type { operations } from '@octokit/openapi-types';", &typed);
}
