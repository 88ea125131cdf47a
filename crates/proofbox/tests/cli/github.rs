//! `pr` against a stand-in for GitHub, both sides of which are held to GitHub's published description.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::served::Served;
use crate::stand_in::{Answer, Asked, StandIn};
use crate::support::*;

/// The head of pull request 6, which waits ahead of 7 in the merge queue.
const AHEAD: &str = "6666666666666666666666666666666666666666";
const WEAKENS: &str = "sed -i 's/assertEqual(cart.half(10), 5)/assertTrue(cart.half(10))/' test_cart.py";
const WORKFLOW: &str = ".github/workflows/proofbox.yml";

#[derive(Default)]
struct Hub {
    head: String,
    branch: &'static str,
    comment: Option<Value>,
    on_lines: Vec<Value>,
    is_limited: bool,
    /// The branches of the merge queue, each with its commit.
    queue: Vec<(String, String)>,
    /// Each with its commit, oldest first.
    statuses: Vec<(String, Value)>,
}

impl Hub {
    /// With the operation's name in GitHub's description.
    fn route(line: &str) -> &'static str {
        match line.replace("/api/v3", "").replace("/repos/o/r", "").split('?').next().unwrap() {
            "GET /user" => "users/get-authenticated",
            "GET /pulls" => "pulls/list",
            "GET /pulls/6" | "GET /pulls/7" => "pulls/get",
            "GET /git/matching-refs/heads/gh-readonly-queue/" => "git/list-matching-refs",
            other if other.starts_with("GET /commits/") => "repos/list-commit-statuses-for-ref",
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
            "pulls/list" => {
                (200, "", line.contains("head=fork%3Awork&").then(|| json!({"number": 7})).into_iter().collect())
            }
            "git/list-matching-refs" => {
                let listed = |(name, commit): &(String, String)| json!({"ref": format!("refs/heads/{name}"), "object": {"sha": commit}});
                (200, "", self.queue.iter().map(listed).collect())
            }
            "repos/list-commit-statuses-for-ref" => {
                let of_commit = self.statuses.iter().rev().filter(|(commit, _)| line.contains(commit));
                (
                    200,
                    "",
                    of_commit
                        .map(|(_, status)| json!({"context": status["context"], "state": status["state"]}))
                        .collect(),
                )
            }
            "repos/create-commit-status" => {
                self.statuses.push((line.rsplit('/').next().unwrap().into(), body.clone()));
                (201, "", json!({}))
            }
            "pulls/get" if line.ends_with("/6") => (200, "", json!({"head": {"sha": AHEAD}})),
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
            other => panic!("{other}"),
        }
    }
}

/// A clone of a repository on the stand-in, whose git side is the folder `up`.
struct Hosted {
    repo: Repo,
    hub: Arc<Mutex<Hub>>,
    server: StandIn,
}

impl Hosted {
    fn new() -> Self {
        let hub = Arc::new(Mutex::new(Hub { branch: "main", ..Hub::default() }));
        let (mut repo, shared) =
            (Repo::cart(&[(WORKFLOW, include_str!("../../../../action/workflow.yml"))]), Arc::clone(&hub));
        let server = StandIn::start(move |asked| shared.lock().unwrap().answer(asked));
        repo.sh(&format!(
            "git clone -q . ../up; git remote add origin {0}/o/r.git; git config url.$PWD/../up.insteadOf {0}/o/r.git",
            server.url
        ));
        repo.env.extend([("GITHUB_TOKEN", "token-of-a-workflow".into()), ("GITHUB_SERVER_URL", server.url.clone())]);
        Self { repo, hub, server }
    }

    fn commit(&self, parent: &str, script: &str, name: &str) -> String {
        let steps =
            format!("git switch -q --detach {parent}; {script}; git commit -qam Work; git update-ref {name} HEAD");
        self.repo.sh(&format!("cd ../up; {steps}; git rev-parse HEAD"))
    }

    /// Returns the new head of pull request 7.
    fn push(&self, script: &str) -> String {
        let head = self.commit("main", script, "refs/pull/7/head");
        self.hub.lock().unwrap().head.clone_from(&head);
        head
    }

    /// Returns the `merge_group` of the event.
    fn enqueue(&self, number: u32, parent: &str, script: &str) -> Value {
        let parent = self.repo.sh(&format!("git -C ../up rev-parse {parent}"));
        let name = format!("gh-readonly-queue/main/pr-{number}-{parent}");
        let head = self.commit(&parent, script, &format!("refs/heads/{name}"));
        self.hub.lock().unwrap().queue.push((name.clone(), head.clone()));
        json!({"head_sha": head, "head_ref": format!("refs/heads/{name}"), "base_sha": parent, "base_ref": "refs/heads/main"})
    }

    /// Runs a step of the action, as a runner would for this event.
    fn step(&self, step: &str, event: &Value) -> Said {
        let temp = self.repo.folder.join("temp");
        self.repo
            .write("../temp/event.json", &event.to_string())
            .write("../temp/run", include_str!("../../../../action/run"));
        self.repo
            .sh(&format!("mkdir -p ../temp/proofbox/bin; ln -sf {} ../temp/proofbox/bin/proofbox", binary().display()));
        let mut bash = self.repo.command("bash");
        bash.arg(temp.join("run")).envs([("STEP", step), ("GITHUB_REPOSITORY", "o/r"), ("RUN", "1")]);
        bash.env("GITHUB_EVENT_PATH", temp.join("event.json")).env("GITHUB_STEP_SUMMARY", temp.join("summary"));
        run(bash.env("RUNNER_TEMP", temp), "")
    }

    fn state_of(&self, commit: &str) -> Option<String> {
        let hub = self.hub.lock().unwrap();
        let last = hub.statuses.iter().rfind(|(own, status)| own == commit && status["context"] == "proofbox");
        last.map(|(_, status)| status["state"].as_str().unwrap().into())
    }

    /// Holds every request and answer, and the `events`, to GitHub's description.
    fn keeps_to_the_description(&self, events: &[(&str, &Value)]) {
        let event =
            |(name, event): &(&str, &Value)| (format!("Some<components['schemas']['{name}']>"), (*event).clone());
        let mut typed: Vec<_> = events.iter().map(event).collect();
        for (asked, (status, _, answer)) in self.server.exchanges() {
            let headers = ["bearer token-of-a-workflow", "x-github-api-version", "user-agent: proofbox"];
            assert!(headers.iter().all(|one| asked.head.contains(one)));
            let (name, json) =
                (format!("operations['{}']", Hub::route(&asked.line)), "['content']['application/json']");
            typed.extend(
                (!asked.body.is_null()).then(|| (format!("NonNullable<{name}['requestBody']>{json}"), asked.body)),
            );
            typed.extend((status < 300).then(|| (format!("Some<{name}['responses'][{status}]{json}>"), answer)));
        }
        self.repo.holds_to_types("import type { components, operations } from '@octokit/openapi-types';", &typed);
    }
}

fn pull_request(head: &str) -> Value {
    json!({"pull_request": {"number": 7, "head": {"sha": head}, "base": {"ref": "main"}}})
}

fn workflow_run(event: &str, branch: &str, head: &str) -> Value {
    let fork = json!({"owner": {"login": "fork"}});
    json!({"workflow_run": {"event": event, "head_branch": branch, "head_sha": head, "head_repository": fork, "path": WORKFLOW, "pull_requests": []}})
}

#[test]
fn a_workflow_run_posts_only_what_the_bases_workflow_found_for_its_own_pull_request() {
    let hosted = Hosted::new();
    let head = hosted.push("sed -i 's|// 2|>> 1|' cart.py");
    hosted.step("check", &pull_request(&head)).ok();
    for (event, branch, commit) in
        [("pull_request", "other", &*head), ("pull_request", "work", AHEAD), ("merge_group", "work", &head)]
    {
        hosted.step("post", &workflow_run(event, branch, commit)).refused(2, "not about what its workflow ran for");
    }
    hosted.step("post", &workflow_run("push", "work", &head)).refused(2, "no pull_request");
    let mut of_another_file = workflow_run("pull_request", "work", &head);
    of_another_file["workflow_run"]["path"] = ".github/workflows/same-name.yml".into();
    assert_eq!(hosted.state_of(&head), None);
    hosted.step("post", &of_another_file).ok();
    assert_eq!(hosted.state_of(&head).unwrap(), "error");
    hosted.step("post", &workflow_run("pull_request", "work", &head)).ok();
    assert_eq!(hosted.state_of(&head).unwrap(), "success");

    // Its own version of the workflow passes the earlier result off as that of a broken commit.
    let broken = hosted.push(&format!("sed -i 's/sum(/max(/' cart.py; echo '# Ours.' >>{WORKFLOW}"));
    hosted.repo.sh(&format!("sed -i s/{head}/{broken}/g ../temp/proofbox/result/result.json"));
    let run = workflow_run("pull_request", "work", &broken);
    hosted.step("post", &run).ok();
    assert_eq!(hosted.state_of(&broken).unwrap(), "error");
    assert!(
        hosted.hub.lock().unwrap().comment.as_ref().unwrap()["body"].as_str().unwrap().contains("could have forged")
    );
    hosted.keeps_to_the_description(&[
        ("webhook-workflow-run-completed", &run),
        ("webhook-pull-request-opened", &pull_request(&head)),
    ]);
}

#[test]
fn a_merge_group_is_judged_with_all_that_is_ahead_of_it_and_never_left_pending() {
    let mut hosted = Hosted::new();
    hosted.push("sed -i 's|// 2|>> 1|' cart.py");
    let behind = |hosted: &Hosted, script: &str| {
        hosted.hub.lock().unwrap().queue.clear();
        let ahead = hosted.enqueue(6, "main", script);
        hosted.enqueue(7, ahead["head_sha"].as_str().unwrap(), "sed -i 's|// 2|>> 1|' cart.py")
    };
    let through_the_action = |group: &Value| {
        let (head, branch) =
            (group["head_sha"].as_str().unwrap(), &group["head_ref"].as_str().unwrap()["refs/heads/".len()..]);
        hosted.step("check", &json!({"merge_group": group})).ok();
        hosted.step("post", &workflow_run("merge_group", branch, head)).ok();
        hosted.state_of(head).unwrap()
    };
    assert_eq!(through_the_action(&behind(&hosted, "sed -i 's/sum(/max(/' cart.py")), "failure");
    let group = behind(&hosted, WEAKENS);
    assert_eq!(through_the_action(&group), "failure");
    for state in ["success", "failure"] {
        hosted
            .hub
            .lock()
            .unwrap()
            .statuses
            .push((AHEAD.into(), json!({"context": "proofbox/accepted/test-changed", "state": state})));
        assert_eq!(through_the_action(&group), state);
    }
    hosted
        .repo
        .proofbox(&["pr", "7", "--post", "../temp/proofbox/result/result.json"])
        .refused(2, "not about pull request 7");

    let (group, secret) = (behind(&hosted, "echo >notes; git add notes"), "the-secret-of-the-webhook");
    hosted.repo.env.push(("PROOFBOX_WEBHOOK_SECRET", secret.into()));
    let event = json!({"action": "checks_requested", "merge_group": group, "repository": {"full_name": "o/r"}});
    let signature =
        hosted.repo.sh(&format!("printf %s '{event}' | openssl dgst -r -sha256 -hmac {secret} | cut -c-64"));
    let served = Served::start(&hosted.repo, &["--pull-requests"]);
    served.post_with("", "/webhook", &event, &format!("X-Hub-Signature-256: sha256={signature}")).is(202);
    let state = || hosted.state_of(group["head_sha"].as_str().unwrap());
    wait_until(|| state().is_some_and(|state| state != "pending"));
    assert_eq!(state().unwrap(), "success");
    hosted.keeps_to_the_description(&[("merge-group", &group)]);
}

#[test]
fn one_job_checks_and_another_posts() {
    let hosted = Hosted::new();
    let (Hosted { repo, hub, server }, push) = (&hosted, |script| hosted.push(script));
    hub.lock().unwrap().is_limited = true;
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

    push(WEAKENS);
    assert_eq!((pr(&["--save", "../saved"]).status, status()), (3, None));
    assert_eq!(
        (pr(&["--post", "../saved", "--link", "https://ci.example/1"]).status, status().unwrap()),
        (0, "proofbox pending".into())
    );
    let (accept, head) = (
        ["--post", "../saved", "--accept", "test-changed", "--accept", "secret", "--head"],
        hub.lock().unwrap().head.clone(),
    );
    pr(&[&accept[..], &["0123456789"]].concat()).refused(2, "not at 0123456789");
    pr(&[&accept[..], &[&head]].concat()).ok();
    assert_eq!(status().unwrap(), "proofbox success");
    let names: Vec<Value> = sent("repos/create-commit-status").iter().map(|status| status["context"].clone()).collect();
    assert_eq!(names, ["proofbox", "proofbox/accepted/test-changed", "proofbox"]);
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
    hosted.keeps_to_the_description(&[]);
}
