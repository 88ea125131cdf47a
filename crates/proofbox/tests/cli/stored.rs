//! What released versions stored opens whole. `scripts/sample` makes the samples.

use serde_json::Value;

use crate::support::*;

const SAMPLES: [&[u8]; 1] = [include_bytes!("../samples/1.tar.gz")];

/// Later versions may add fields.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => then.iter().all(|(key, then)| keeps(&now[key], then)),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| keeps(now, then))
        }
        _ => now == then,
    }
}

fn unpacked(sample: &[u8]) -> Repo {
    let folder = std::path::PathBuf::from("/tmp/proofbox-sample");
    proofbox_sandbox::remove_tree(&folder).unwrap();
    let repo = Repo { root: folder.join("repo"), folder, env: Vec::new() };
    std::fs::create_dir_all(&repo.root).unwrap();
    std::fs::write(repo.folder.join("sample"), sample).unwrap();
    repo.sh("cd ..; tar --no-same-owner -xzf sample");
    repo
}

#[test]
fn every_sample_opens_whole() {
    for repo in SAMPLES.into_iter().map(unpacked) {
        let saved = |name: &str| serde_json::from_str::<Value>(&repo.sh(&format!("cat ../{name}.json"))).unwrap();
        let said = |words: &str| repo.proofbox(&words.split(' ').collect::<Vec<_>>()).ok();
        for command in ["list", "audit"] {
            let now = repo.proofbox(&[command, "--json"]).json();
            assert!(now[2].is_object() && keeps(&now, &saved(command)), "{now:#}");
        }
        let report = Report(saved("report"));
        let id = report.text("id");
        assert!(keeps(&repo.proofbox(&["show", id, "--json"]).json(), &report.0));
        assert!(said(&format!("diff {id}")).contains("+good and waiting"));
        assert_eq!(said("diff ../check.html"), said(&format!("diff {id}")));
        assert_eq!(said("key public"), repo.sh("cat ../proofbox.pub"));
        said("verify ../report.json --key ../proofbox.pub");
        said("verify ../check.html --key ../proofbox.pub");

        assert_eq!(said("show last-run --file made"), "kept");
        said("replay last-run");
        assert_eq!(said("run --mode python --state sums -- -c print(total)"), "350");
        assert_eq!(said("box exec kept -- cat note"), "second");
        said("gc --all");
        assert_eq!(said("box exec kept -- git log --format=%s"), "Apply the work tree of main\nStart");
        said("box reset kept first");
        assert_eq!(said("box exec kept -- cat note"), "first");
        said("box rm kept");

        repo.write("../inbox/bad.json", r#"{"files": [{"path": "words", "content": "worse"}]}"#);
        run(
            repo.command(binary()).env("PROOFBOX_KEY", repo.sh("cat ../key")).args(["inbox", "../inbox", "--once"]),
            "",
        )
        .ok();
        assert_eq!(Report(saved("inbox/bad.report")).is("fail").0["proposer"]["name"], "agent");
        said(&format!("approve {id} --yes"));
        assert_eq!(repo.git("show main:words"), "good and waiting");
    }
}

/// `pr --save` needs a forge, so its samples come from the test of GitHub.
#[test]
fn a_saved_pull_request_opens_whole() {
    let sample = include_bytes!("../samples/pull-1.json");
    let now = serde_json::json!(proofbox_forge::Checked::read(sample).unwrap());
    assert!(keeps(&now, &serde_json::from_slice(sample).unwrap()), "{now:#}");
}
