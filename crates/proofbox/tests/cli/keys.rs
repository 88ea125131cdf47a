use serde_json::json;

use crate::served::{Served, good, path_of, slow};
use crate::support::{Repo, binary, long_time, run, wait_until};

#[test]
fn each_scope_opens_only_its_own_routes() {
    let repo = Repo::cart(&[]);
    let served = Served::start(&repo, &[]);
    let check = served.check(&repo.key("--scope check"), &good("a"), "pass");
    for (scope, statuses) in [
        ("read", [200, 200, 200, 403, 403, 403, 403]),
        ("check", [404, 404, 403, 200, 403, 403, 403]),
        ("exec", [403, 403, 403, 403, 200, 200, 403]),
        ("approve", [200, 200, 200, 403, 403, 403, 200]),
    ] {
        let key = repo.key(&format!("--scope {scope}"));
        let replies = [
            served.get(&key, &check),
            served.get(&key, &format!("{check}/evidence/diff")),
            served.get(&key, "/metrics"),
            served.post(&key, "/v1/checks?wait=true", &good("b")),
            served.post(&key, "/v1/runs", &json!({"command": "true"})),
            served.get(&key, "/v1/boxes"),
            served.post(&key, &format!("{check}/reject"), &json!({"why": "No."})),
        ];
        assert_eq!(replies.map(|reply| reply.status), statuses, "{scope}");
        if scope == "check" {
            assert_eq!(served.get(&key, "/v1/checks").is(200)["items"].as_array().unwrap().len(), 1);
        }
    }
}

#[test]
fn no_key_approves_what_it_had_a_hand_in() {
    let repo = Repo::cart(&[]);
    let served = Served::start(&repo, &[]);
    let [both, agent, person] = ["check,exec,approve", "check,exec", "approve --name maintainer"]
        .map(|scope| repo.key(&format!("--scope {scope}")));
    let (own, copied) = (served.check(&both, &good("a"), "pass"), served.check(&agent, &good("a"), "pass"));

    served.post(&agent, "/v1/boxes", &json!({"name": "shared"})).is(201);
    served.post(&both, "/v1/boxes/shared/files", &json!({"path": "notes", "content": "mine"})).is(204);
    served.post(&agent, "/v1/boxes/shared/fork", &json!({"name": "fork"})).is(201);
    let boxed = served.check(&agent, &json!({"box": "fork"}), "pass");
    served.post(&both, "/v1/boxes/shared/files", &json!({"path": "notes", "content": "more"})).is(204);
    repo.boxes("fork shared operators").ok();
    let by_operator = path_of(&repo.boxes("check operators --json").json());
    repo.boxes("rm shared fork operators").ok();
    served.post(&repo.key("--scope read,check"), &format!("{own}/replay"), &json!({})).refused(403, "approve");

    repo.write("moved", "on").commit();
    let replayed =
        path_of(&served.post(&person, &format!("{copied}/replay?wait=true"), &json!({"on_tip": true})).is(200));
    for check in [&own, &copied, &boxed, &by_operator, &replayed] {
        served.post(&both, &format!("{check}/approve"), &json!({})).refused(403, "cannot approve it");
    }
    let landed = served.post(&person, &format!("{replayed}/approve"), &json!({})).is(200);
    assert_eq!(landed["tree"], repo.git("rev-parse main^{tree}"));
    let heard = served.get(&agent, &copied).is(200);
    assert_eq!((&heard["decision"]["action"], &heard["decision"]["by"]), (&json!("landed"), &json!("maintainer")));
}

#[test]
fn one_server_keeps_its_repositories_apart() {
    let (repo, other) = (Repo::cart(&[]), Repo::cart(&[("other", "")]));
    let there = other.root.to_str().unwrap();
    repo.proofbox(&["serve", "--listen", "0", "--repository", ".", "--repository", there]).refused(2, "NAME=PATH");
    let served = Served::start(&repo, &["--repository", ".", "--repository", &format!("other={there}")]);
    let (all, narrow) =
        (repo.key("--scope check,read"), repo.key(&format!("--scope check,approve --repository {there}")));
    served.post(&all, "/v1/checks", &good("a")).refused(422, "repo, other");
    let here = path_of(&served.post(&all, "/v1/checks?wait=true&repository=repo", &good("a")).is(200));
    assert_eq!(served.post(&narrow, "/v1/checks?wait=true", &good("a")).is(200)["repository"], there);
    served.post(&narrow, "/v1/checks?repository=repo", &good("a")).refused(404, "no repository");
    served.post(&narrow, &format!("{here}/approve"), &json!({})).refused(404, "no check");
    let listed = |key: &str| served.get(key, "/v1/checks").is(200)["items"].as_array().unwrap().len();
    assert_eq!((listed(&all), listed(&narrow)), (2, 1));
}

#[test]
fn keys_expire_run_out_and_are_revoked_at_every_door() {
    let (repo, time) = (Repo::cart(&[]), long_time());
    let mut served = Served::start(&repo, &["--workers", "1"]);
    let (short, metered) = (repo.key("--scope read --expires 1s"), repo.key("--scope check,exec --quota 2/hour"));
    wait_until(|| served.get(&short, "/v1/me").status != 200);
    served.get(&short, "/v1/me").refused(401, "expired");

    let inbox =
        |key: &str| run(repo.command(binary()).args(["inbox", "../inbox", "--once"]).env("PROOFBOX_KEY", key), "");
    repo.write("../inbox/one.json", &good("a").to_string());
    assert!(inbox(&metered).ok().contains("one.json: pass"));
    served.post(&metered, "/v1/python", &json!({"code": "1"})).is(200);
    served.restart("KILL");
    served.post(&metered, "/v1/checks", &good("b")).refused(429, "quota of 2 in 1h");

    repo.write("../inbox/two.json", &good("b").to_string());
    assert!(inbox(&metered).ok().contains("it waits") && !repo.folder.join("inbox/two.report.json").exists());

    let (agent, person) = (repo.key("--scope check --pending 2 --name agent"), repo.key("--scope approve"));
    let [running, waiting] = [slow(&time), good("c")].map(|one| served.submit(&agent, &one));
    served.post(&agent, "/v1/checks", &good("d")).refused(429, "2 unfinished checks");
    assert!(repo.proofbox(&["key", "revoke", "agent"]).ok().contains("was revoked"));
    served.get(&agent, &waiting).refused(401, "revoked");
    inbox(&agent).refused(2, "revoked");
    run(repo.command(binary()).arg("mcp").env("PROOFBOX_KEY", &agent), "").refused(2, "revoked");
    served.post(&person, &format!("{running}/cancel"), &json!({})).is(204);
    served.get(&person, &format!("{waiting}?wait=true")).refused(410, "revoked");
}

#[test]
fn keys_are_stored_hashed_and_made_with_care() {
    let repo = Repo::cart(&[]);
    let key = repo.key("--scope check --name agent");
    let stored = String::from_utf8_lossy(&std::fs::read(repo.folder.join("state/desk.db")).unwrap()).into_owned();
    assert!(stored.contains(&proofbox_store::digest::of(key.as_bytes())) && !stored.contains(&key[4..20]));
    let listed = repo.proofbox(&["key", "list", "--json"]).ok();
    assert!(listed.contains("agent") && !listed.contains(&key[4..20]));
    repo.proofbox(&["key", "create", "--scope", "check", "--name", "agent"]).refused(2, "already");
    repo.proofbox(&["key", "create", "--scope", "land"]).refused(2, "read, check, exec or approve");
    repo.configure("allow_yes = false")
        .proofbox(&["key", "create", "--scope", "approve"])
        .refused(2, "only on a terminal");
    repo.write("settings.py", &format!("KEY = '{key}'\n")).check().finds("secret", &["settings.py"]);
}
