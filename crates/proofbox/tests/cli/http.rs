use serde_json::{Value, json};

use crate::served::{Served, bad, good, own_address, path_of, slow};
use crate::support::{Repo, binary, long_time, sleepers, wait_until};

#[test]
fn events_lead_from_the_queue_to_the_persons_reason() {
    let repo = Repo::cart(&[]);
    let (served, agent) = (Served::start(&repo, &[]), repo.key("--scope check"));
    let check = served.submit(&agent, &slow("1"));
    let events = std::thread::scope(|scope| {
        let following = scope.spawn(|| served.get(&agent, &format!("{check}/events?until=decision")));
        let id = served.get(&agent, &format!("{check}?wait=true")).is(200)["id"].clone();
        repo.proofbox(&["reject", id.as_str().unwrap(), "--why", "Too slow."]).ok();
        following.join().unwrap().text
    });
    let mut names: Vec<&str> = events.lines().filter_map(|line| line.strip_prefix("event: ")).collect();
    names.dedup();
    assert_eq!(names, ["progress", "report", "decision"]);
    assert!(events.contains("testing ") && events.contains("Too slow."), "{events}");
    assert_eq!(served.get(&agent, &check).is(200)["decision"]["why"], "Too slow.");
}

#[test]
fn the_queue_is_bounded_and_what_was_cancelled_stays_so() {
    let (repo, time) = (Repo::cart(&[]), long_time());
    let (mut served, agent) = (Served::start(&repo, &["--workers", "1", "--queue", "2"]), repo.key("--scope check"));
    let [running, cancelled, waiting] =
        [slow(&time), good("cancelled"), good("waiting")].map(|one| served.submit(&agent, &one));
    let full = served.post(&agent, "/v1/checks", &bad());
    assert!(full.head.contains("retry-after: "));
    full.refused(429, "the queue is full");
    wait_until(|| sleepers(&time) == 1);
    served.post(&agent, &format!("{cancelled}/cancel"), &json!({})).is(204);
    repo.proofbox(&["serve", "--listen", "0"]).refused(2, "another `proofbox serve`");

    // An orderly stop records nothing, and is never counted as a crash.
    for _ in 0..6 {
        served.restart("TERM");
        wait_until(|| sleepers(&time) == 1);
    }
    served.get(&agent, &cancelled).refused(410, "was cancelled");
    served.post(&agent, &format!("{running}/cancel"), &json!({})).is(204);
    assert_eq!(served.get(&agent, &format!("{waiting}?wait=true")).is(200)["verdict"], "pass");
    served.get(&agent, &running).refused(410, "was cancelled");
    assert_eq!((sleepers(&time), repo.proofbox(&["list", "--json"]).json().as_array().unwrap().len()), (0, 1));
}

#[test]
fn a_check_that_runs_at_five_crashes_is_given_up() {
    let (repo, time) = (Repo::cart(&[]), long_time());
    let (mut served, agent) = (Served::start(&repo, &[]), repo.key("--scope check"));
    let check = served.submit(&agent, &slow(&time));
    for _ in 0..5 {
        wait_until(|| served.get(&agent, &check).is(202)["steps"] != json!([]));
        served.restart("KILL");
    }
    served.get(&agent, &check).refused(410, "died 5 times");
}

#[test]
fn a_port_is_waited_for_but_not_for_long() {
    let (repo, address) = (Repo::cart(&[]), own_address());
    let held = std::net::TcpListener::bind(&address).unwrap();
    repo.proofbox(&["serve", "--listen", &address]).refused(2, "cannot listen on");
    std::thread::spawn(|| {
        std::thread::sleep(std::time::Duration::from_millis(500));
        drop(held);
    });
    Served::through(repo.command(binary()), &repo, &address, Vec::new()).get("", "/healthz").is(200);
}

#[test]
fn keys_take_turns() {
    let (repo, time) = (Repo::cart(&[]), long_time());
    let served = Served::start(&repo, &["--workers", "1"]);
    let [busy, other, reader] = ["check", "check", "read"].map(|scope| repo.key(&format!("--scope {scope}")));
    let [first, _, last] = [slow(&time), good("1"), good("2")].map(|one| served.submit(&busy, &one));
    wait_until(|| sleepers(&time) == 1);
    let late = served.submit(&other, &good("3"));
    served.post(&busy, &format!("{first}/cancel"), &json!({})).is(204);
    served.get(&busy, &format!("{last}?wait=true")).is(200);
    assert_eq!(path_of(&served.get(&reader, "/v1/checks").is(200)["items"][2]), late);
}

#[test]
fn a_repeated_request_acts_once() {
    let repo = Repo::cart(&[]);
    let mut served = Served::start(&repo, &[]);
    let [agent, other] = [(); 2].map(|()| repo.key("--scope check,exec"));
    let submit = |served: &Served, key: &str, proposal: Value| {
        served.post_with(key, "/v1/checks?wait=true", &proposal, "Idempotency-Key: one")
    };
    let append = |served: &Served, token: &str| {
        let header = format!("Idempotency-Key: {token}");
        served.post_with(&agent, "/v1/boxes/b/exec", &json!({"command": "printf x >> log; cat log"}), &header).is(200)["stdout"].clone()
    };
    served.post(&agent, "/v1/boxes", &json!({"name": "b"})).is(201);
    let first = (submit(&served, &agent, good("a")).is(200), append(&served, "two"));
    served.restart("KILL");
    assert_eq!((submit(&served, &agent, good("a")).is(200), append(&served, "two")), first);
    assert_eq!(append(&served, "three"), "xx");
    submit(&served, &agent, good("b")).refused(422, "another request");
    assert_ne!(submit(&served, &other, good("a")).is(200)["id"], first.0["id"]);
    repo.boxes("rm b").ok();
}

#[test]
fn other_sites_and_other_names_are_refused() {
    let repo = Repo::cart(&[]);
    let (served, person) = (Served::start(&repo, &["--host", "gate.example"]), repo.key("--scope approve"));
    let approve = format!("{}/approve", served.check(&repo.key("--scope check"), &good("a"), "pass"));
    for path in [&approve, "/mcp"] {
        served.post_with(&person, path, &json!({}), "Origin: https://other.example").refused(403, "other.example");
        served.post_with(&person, path, &json!({}), "Host: other.example").refused(403, "--host other.example");
        served.post("", path, &json!({})).refused(401, "key");
    }
    served.curl(&person, &approve, &["--data", "{}"], "").refused(415, "application/json");
    assert_eq!(repo.git("rev-list --count main"), "1");
    served.curl("", "/healthz", &["-H", "Host: gate.example"], "").is(200);
    served.post_with(&person, &approve, &json!({}), &format!("Origin: {}", served.url)).is(200);
    assert_eq!(repo.git("rev-list --count main"), "2");
}

#[test]
fn a_base_must_be_in_the_targets_history() {
    let repo = Repo::cart(&[]);
    repo.sh("git switch -qc lax && echo \"test = 'true'\" > proofbox.toml && git commit -qam Lax");
    let (agent, mut proposal) = (repo.key("--scope check,exec"), bad());
    {
        let served = Served::start(&repo, &[]);
        assert_eq!(served.post(&agent, "/v1/checks?wait=true", &proposal).is(200)["base"], repo.git("rev-parse main"));
        proposal["base"] = "lax".into();
        repo.boxes("new theirs").ok();
        let requests = [
            ("checks", proposal.clone()),
            ("checks", json!({"box": "theirs"})),
            ("boxes", json!({"name": "b", "base": "lax"})),
            ("runs", json!({"command": "true", "base": "lax"})),
        ];
        for (route, body) in requests {
            served.post(&agent, &format!("/v1/{route}"), &body).refused(422, "not in the history of main");
        }
    }
    let served = Served::start(&repo, &["--any-base"]);
    assert_eq!(served.post(&agent, "/v1/checks?wait=true", &proposal).is(200)["base"], repo.git("rev-parse lax"));
}

#[test]
fn mistakes_are_named_and_nothing_runs() {
    let repo = Repo::cart(&[]);
    let (served, key) = (Served::start(&repo, &[]), repo.key("--scope check,exec,read"));
    for (path, body, status, cause) in [
        ("/v1/checks", json!({"file": []}), 400, "did you mean `files`"),
        ("/v1/checks", json!([]), 400, "JSON object"),
        ("/v1/checks", json!({}), 422, "exactly one"),
        ("/v1/checks", json!({"files": [{"path": "../x", "content": ""}]}), 422, "`..`"),
        ("/v1/checks", json!({"patch": "nonsense"}), 422, "patch"),
        ("/v1/checks", json!({"files": [], "mode": "local"}), 400, "unknown key `mode`"),
        ("/v1/checks", json!({"patch": "x".repeat(33 << 20)}), 413, "32 MiB"),
        ("/v1/checks?wiat=true", good("a"), 400, "wiat"),
        ("/v1/checks?repository=other", good("a"), 404, "there is repo"),
        ("/v1/runs", json!({"command": "true", "env": {"HOME": null}}), 400, "string"),
        ("/v1/runs", json!({"command": "true", "dir": "../.."}), 422, "`dir`"),
        ("/v1/boxes/none/exec", json!({"command": "true"}), 404, "no box"),
        ("/v1/nothing", json!({}), 404, "openapi.json"),
        ("/v1/me", json!({}), 405, "method"),
    ] {
        served.post(&key, path, &body).refused(status, cause);
    }
    served.check(&key, &bad(), "fail");
    let metrics = served.get(&key, "/metrics").text;
    for line in [
        r#"proofbox_checks_total{verdict="fail"} 1"#,
        "proofbox_check_seconds_count 1",
        r#"{route="/v1/checks",status="422"} 3"#,
    ] {
        assert!(metrics.contains(line), "{line}: {metrics}");
    }
}

#[test]
fn a_command_is_killed_when_its_caller_leaves() {
    let (repo, time) = (Repo::cart(&[]), long_time());
    let (served, key) = (Served::start(&repo, &[]), repo.key("--scope exec"));
    let mut curl = repo.command("curl");
    curl.args([
        "-s",
        "--noproxy",
        "*",
        "-H",
        &format!("Authorization: Bearer {key}"),
        "-H",
        "Content-Type: application/json",
    ]);
    let body = json!({"command": "sleep $1", "args": [time], "timeout_seconds": 900}).to_string();
    let caller = crate::served::Running(curl.args(["-d", &body, &format!("{}/v1/runs", served.url)]).spawn().unwrap());
    wait_until(|| sleepers(&time) == 1);
    drop(caller);
    wait_until(|| sleepers(&time) == 0);
}

#[test]
fn a_decision_holds_for_every_check_of_the_change() {
    let repo = Repo::cart(&[]);
    let (served, agent, person) = (Served::start(&repo, &[]), repo.key("--scope check"), repo.key("--scope approve"));
    let first = served.check(&agent, &good("a"), "pass");
    let replay = path_of(&served.post(&agent, &format!("{first}/replay?wait=true"), &json!({})).is(200));
    served.post(&person, &format!("{first}/reject"), &json!({"why": "No."})).is(200);
    served.post(&person, &format!("{replay}/approve"), &json!({})).refused(409, "rejected");

    let twins = [(); 2].map(|()| served.check(&agent, &good("b"), "pass"));
    served.post(&person, &format!("{}/approve", twins[0]), &json!({})).is(200);
    assert_eq!(served.get(&agent, &twins[1]).is(200)["decision"]["action"], "landed");
    assert_eq!(served.get(&person, "/v1/checks?open=true").is(200)["items"], json!([]));

    // Newer work takes the place of older work on its own branch only.
    for (branch, text) in [("one", "1"), ("two", "2"), ("two", "3")] {
        repo.git(&format!("switch -qC {branch}"));
        repo.write("notes", text).check().is("pass");
    }
    let open = served.get(&person, "/v1/checks?open=true").is(200);
    let sources: Vec<&Value> = open["items"].as_array().unwrap().iter().map(|check| &check["source"]).collect();
    assert_eq!(sources, ["the work tree of two", "the work tree of one"]);
}

#[test]
fn nobody_waits_for_a_decision_that_cannot_come() {
    let repo = Repo::cart(&[]);
    repo.git("branch -m develop");
    let (served, agent, person) =
        (Served::start(&repo, &[]), repo.key("--scope check,exec"), repo.key("--scope approve"));
    served.post(&agent, "/v1/checks", &good("a")).refused(422, "git config proofbox.target");
    repo.git("config proofbox.target develop");
    let ends = |check: &str, why: &str| {
        assert!(served.get(&agent, &format!("{check}/events?until=decision")).text.contains(why))
    };
    ends(&served.check(&agent, &json!({"files": []}), "pass"), "the change is empty");

    let guard = "import os, unittest\nclass No(unittest.TestCase):\n    def test_notes(self): self.assertFalse(os.path.exists('notes'))\n";
    let guarded = served.check(&agent, &json!({"files": [{"path": "test_no.py", "content": guard}]}), "pass");
    served.post(&agent, "/v1/boxes", &json!({"name": "b"})).is(201);
    let note = |text: &str| {
        served.post(&agent, "/v1/boxes/b/files", &json!({"path": "notes", "content": text})).is(204);
        served.check(&agent, &json!({"box": "b"}), "pass")
    };
    let [older, newer] = ["1", "2"].map(note);
    ends(&older, "newer work has taken its place");
    served.post(&person, &format!("{newer}/approve"), &json!({})).is(200);
    served.post(&person, &format!("{guarded}/replay?wait=true"), &json!({"on_tip": true})).is(200);
    ends(&guarded, "and failed: 1 new test failing");

    // The box goes on from what has landed.
    served.post(&person, &format!("{}/approve", note("3")), &json!({})).is(200);
    assert_eq!(repo.git("show develop:notes"), "3");
    repo.boxes("rm b").ok();
}

#[test]
fn idle_connections_are_bounded_and_leave_checks_their_files() {
    let repo = Repo::cart(&[]);
    let mut limited = repo.command("prlimit");
    limited.arg("--nofile=400").arg(binary());
    let (served, key) = (Served::through(limited, &repo, "127.0.0.2:0", Vec::new()), repo.key("--scope check"));
    let connect = |_| std::net::TcpStream::connect(&served.url["http://".len()..]).unwrap();
    let mut idle: Vec<_> = (0..200).map(connect).collect();
    served.get(&key, "/healthz").refused(503, "has 200 connections");
    idle.truncate(190);
    wait_until(|| served.get(&key, "/healthz").status == 200);
    served.check(&key, &good("a"), "pass");
}
