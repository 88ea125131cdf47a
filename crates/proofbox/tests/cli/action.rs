//! How the GitHub Action gets its binary, from a stand-in for GitHub's releases.

use std::process::Stdio;

use serde_json::json;

use crate::served::{Running, own_address};
use crate::support::*;

const RELEASED: &str = "1111111111111111111111111111111111111111";
const LATER: &str = "2222222222222222222222222222222222222222";

#[test]
fn the_release_is_found_by_tag_and_by_commit_and_must_have_its_sum() {
    let (repo, address) = (Repo::new(&[]), own_address());
    let archive = format!("proofbox-{}-linux.tar.gz", repo.sh("uname -m"));
    let assets = [&*archive, "SHA256SUMS"].map(|name| json!({"name": name, "url": format!("http://{address}/{name}")}));
    let tags = json!([{"name": "v1", "commit": {"sha": RELEASED}}, {"name": "v1.0.0", "commit": {"sha": RELEASED}}]);
    repo.write("www/repos/o/proofbox/tags", &tags.to_string());
    repo.write("www/repos/o/proofbox/releases/tags/v1.0.0", &json!({"assets": assets}).to_string());
    for (name, commit) in [("v1", RELEASED), (RELEASED, RELEASED), (LATER, LATER)] {
        repo.write(&format!("www/repos/o/proofbox/commits/{name}"), &json!({"sha": commit}).to_string());
    }
    repo.write("install", include_str!("../../../../action/install")).write("bin/proofbox", "released");
    repo.write("tools/rustup", "#!/bin/sh\necho compiling >&2; exit 9").sh("chmod +x tools/rustup");
    repo.sh(&format!("tar -czf www/{archive} bin; cd www; sha256sum {archive} >SHA256SUMS"));
    let (host, port) = address.split_once(':').unwrap();
    let mut server = repo.command("python3");
    server.args(["-m", "http.server", "--directory", "www", "--bind", host, port]);
    let _server = Running(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait_until(|| std::net::TcpStream::connect(&address).is_ok());

    let install = |pinned: &str| {
        let variables =
            format!("GITHUB_API_URL=http://{address} REPOSITORY=o/proofbox REF={pinned} GH_TOKEN=token no_proxy='*'");
        let script = format!("rm -rf temp; PATH=$PWD/tools:$PATH RUNNER_TEMP=$PWD/temp {variables} bash install");
        run(repo.command("sh").args(["-c", &format!("{script} && cat temp/proofbox/bin/proofbox")]), "")
    };
    assert_eq!([install("v1").ok(), install(RELEASED).ok()], ["released", "released"]);
    [LATER, "unreadable"].into_iter().for_each(|pinned| install(pinned).refused(9, "compiling"));
    repo.sh(&format!("echo other >bin/proofbox; tar -czf www/{archive} bin"));
    install(RELEASED).refused(1, "does not have the sum");
    assert!(!repo.root.join("temp/proofbox/bin/proofbox").exists());
}
