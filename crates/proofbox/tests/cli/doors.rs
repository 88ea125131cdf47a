//! The ways in, through their real clients.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::served::{Served, bad, clients, good};
use crate::support::{CART_TESTS, Repo, run, wait_until};

fn drive(repo: &Repo, script: &str) {
    let served = Served::start(repo, &[]);
    let keys = [("agent", "check,exec"), ("checker", "check"), ("person", "approve"), ("reader", "read")];
    let mut given: Value =
        keys.iter().map(|(name, scope)| (*name, repo.key(&format!("--name {name} --scope {scope}")))).collect();
    given["url"] = served.url.clone().into();
    assert_eq!(run(&mut repo.node(script, &given), "").ok(), "done");
}

#[test]
fn the_same_proposal_gets_the_same_answer_through_every_door() {
    let repo = Repo::cart(&[]);
    let (served, key) = (Served::start(&repo, &[]), repo.key("--scope check"));
    let weakened = json!({"files": [{"path": "test_cart.py", "content": CART_TESTS.replace("assertEqual(cart.half(10), 5)", "assertTrue(cart.half(10))")}]});
    for (verdict, proposal) in [("pass", good("alike")), ("fail", bad()), ("review", weakened)] {
        let file = repo.folder.join(format!("inbox/{verdict}.json"));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, proposal.to_string()).unwrap();
        let cli = repo.check_with(&["--proposal", file.to_str().unwrap()]).is(verdict).0;
        assert_eq!(cli["findings"] == json!([]), verdict == "pass");

        let given = json!({"url": served.url, "agent": key, "proposal": proposal});
        let mut others = run(&mut repo.node(include_str!("../clients/same.mjs"), &given), "").json();
        others["http"] = served.post(&key, "/v1/checks?wait=true", &proposal).is(200);
        repo.proofbox(&["inbox", "../inbox", "--once"]).ok();
        others["inbox"] = serde_json::from_slice(&fs::read(file.with_extension("report.json")).unwrap()).unwrap();
        for door in ["mcp over stdio", "mcp over http", "sdk", "http", "inbox"] {
            assert_ne!(others[door]["id"], cli["id"]);
            for field in ["base", "tree", "verdict", "findings", "tests"] {
                assert_eq!(others[door][field], cli[field], "{field} through {door}");
            }
        }
    }
}

#[test]
fn two_hundred_proposals_from_sixteen_clients_outlive_two_kills() {
    let repo = Repo::cart(&[]);
    let mut served = Served::start(&repo, &["--queue", "24"]);
    let (keys, reader): (Vec<String>, _) =
        ((0..16).map(|_| repo.key("--scope check")).collect(), repo.key("--scope read"));
    let mut crowd = repo.node(include_str!("../clients/crowd.mjs"), &json!({"url": served.url, "keys": keys}));
    let mut crowd = crowd.stdout(Stdio::null()).spawn().unwrap();
    let finished = |served: &Served| served.get(&reader, "/v1/checks?limit=200").is(200);
    for reached in (10..=190).step_by(10) {
        wait_until(|| {
            std::thread::sleep(std::time::Duration::from_millis(300));
            finished(&served)["items"].as_array().unwrap().len() >= reached || crowd.try_wait().unwrap().is_some()
        });
        if [40, 120].contains(&reached) {
            assert_ne!(served.get(&reader, "/v1/queue").is(200), json!([]));
            served.restart("KILL");
        }
    }
    assert!(crowd.wait().unwrap().success());
    let all = finished(&served);
    assert_eq!((all["items"].as_array().unwrap().len(), &all["next"]), (200, &Value::Null));
}

#[test]
fn the_official_mcp_client_uses_every_tool() {
    drive(&Repo::cart(&[]), include_str!("../clients/mcp.mjs"));
}

#[test]
fn the_packed_sdk_compiles_and_works_in_an_empty_project() {
    let repo = Repo::cart(&[]);
    let project = repo.client_project();
    fs::write(project.join("sdk.ts"), include_str!("../clients/sdk.ts")).unwrap();
    let mut tsc = repo.command(clients().join("node_modules/typescript/bin/tsc"));
    run(tsc.args(["--strict", "--module", "nodenext", "--target", "es2022", "sdk.ts"]).current_dir(project), "").ok();
    let script = "import { deepEqual } from 'node:assert/strict'; import { given } from './support.mjs'; import { tour } from './sdk.js';
        await tour(given, deepEqual); console.log('done');";
    drive(&repo, script);
}

#[test]
fn a_person_decides_in_chromium() {
    drive(&Repo::cart(&[]), include_str!("../clients/page.mjs"));
}

#[test]
fn a_busy_day_in_chromium() {
    drive(Repo::cart(&[]).with_variable("BROWSER", "chromium"), include_str!("../clients/busy.mjs"));
}

#[test]
fn a_busy_day_in_firefox() {
    drive(Repo::cart(&[]).with_variable("BROWSER", "firefox-esr"), include_str!("../clients/busy.mjs"));
}

#[test]
fn schemathesis_finds_no_fault() {
    let repo = Repo::cart(&[]);
    let (served, key) = (Served::start(&repo, &[]), repo.key("--scope read,check,exec,approve"));
    let check = served.check(&repo.key("--scope check"), &good("known"), "pass");
    served.post(&key, "/v1/boxes", &json!({"name": "known"})).is(201);
    let mut schemathesis = repo.command(clients().join("python/bin/python"));
    fs::write(repo.folder.join("schemathesis.toml"), include_str!("../clients/schemathesis.toml")).unwrap();
    schemathesis.args([
        "-m",
        "schemathesis.cli",
        "run",
        &format!("{}/openapi.json", served.url),
        "--header",
        &format!("Authorization: Bearer {key}"),
    ]);
    schemathesis.env("CHECK", check.rsplit('/').next().unwrap()).env("NO_PROXY", "*").current_dir(&repo.folder);
    let said = run(&mut schemathesis, "");
    assert!(said.status == 0 && said.out.contains("Tested: 36"), "{}{}", said.out, said.err);
}
