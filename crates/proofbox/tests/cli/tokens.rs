//! Tokens, as proofbox and cosign verify them.

use serde_json::{Value, json};

use crate::support::*;

fn saved(repo: &Repo, token: &Value) -> &'static str {
    repo.write("../token.json", &token.to_string());
    "../token.json"
}

#[test]
fn a_token_verifies_with_the_public_key_alone_until_it_is_altered() {
    let repo = Repo::cart(&[]);
    let report = repo.edit("cart.py", "// 2", ">> 1").check().is("pass");
    repo.write("../key.pem", &repo.proofbox(&["key", "public"]).out);
    let elsewhere = |arguments: &[&str]| {
        run(repo.command(binary()).env("PROOFBOX_HOME", repo.folder.join("other")).arg("verify").args(arguments), "")
    };
    let file = saved(&repo, &report.0["token"]);
    assert!(
        elsewhere(&[file, "--key", "../key.pem", "--tree", report.text("tree")]).ok().contains(report.text("base"))
    );
    elsewhere(&[file]).refused(1, "another key");
    elsewhere(&[file, "--key", "../key.pem", "--base", report.text("tree")]).refused(1, "another base");

    let review = repo.edit("proofbox.toml", "setup", "# Edited.\nsetup").check().is("review");
    assert_eq!(repo.proofbox(&["verify", saved(&repo, &review.0)]).status, 3);
    let mut mixed = review.0["token"].clone();
    mixed["payload"] = report.0["token"]["payload"].clone();
    repo.proofbox(&["verify", saved(&repo, &mixed)]).refused(1, "altered");
    mixed["signatures"] = json!([]);
    repo.proofbox(&["verify", saved(&repo, &mixed)]).refused(1, "altered");
    repo.proofbox(&["verify", saved(&repo, &repo.edit("cart.py", "// 2", "// 3").check().is("fail").0)])
        .refused(1, "no DSSE envelope");
    repo.proofbox(&["verify", "missing"]).refused(1, "cannot read");
}

#[test]
fn cosign_verifies_the_same_token() {
    let repo = Repo::cart(&[]);
    let report = repo.edit("cart.py", "// 2", ">> 1").check().is("pass");
    repo.write("../key.pem", &repo.proofbox(&["key", "public"]).out)
        .write("../change.diff", &repo.proofbox(&["diff"]).out);
    let verify = "verify-blob-attestation --key ../key.pem --insecure-ignore-tlog --new-bundle-format=false --type https://in-toto.io/attestation/test-result/v0.1 --signature";
    let cosign = |blob: &str| {
        run(repo.command("cosign").args(verify.split(' ')).args([saved(&repo, &report.0["token"]), blob]), "")
    };
    cosign("../change.diff").refused(0, "Verified OK");
    cosign("cart.py").refused(1, "subject");
}
