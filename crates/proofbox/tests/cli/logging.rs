//! What a user sees on standard error while a check runs.

use crate::support::*;

#[test]
fn the_log_names_each_command_and_stays_off_standard_output() {
    let repo = Repo::cart(&[]);
    repo.write("notes.txt", "a change");
    assert!(!repo.proofbox(&["check", "--json"]).err.contains("command started"));
    let logged = repo.proofbox(&["check", "--json", "-v"]);
    for text in ["command started", "unittest", "status=0", "verdict=pass"] {
        assert!(logged.err.contains(text), "{text}: {}", logged.err);
    }
    assert!(!logged.err.contains("is cached"));
    logged.report().is("pass");
    let with = |filter: &str| run(repo.command(binary()).env("PROOFBOX_LOG", filter).arg("check"), "");
    assert!(with("debug").err.contains("the built base is cached"));
    with("loud").refused(2, "PROOFBOX_LOG");
}

#[test]
fn a_long_commands_latest_line_is_shown_as_text_and_without_secrets() {
    let secret = format!("ghp_{}", "k3Xq9Zp2Lm7Vb4Tn8Rw1Yc6Hd5Js0Fg2Ae9U");
    let test = "test ! -e key.txt || { printf 'using \\\\a%s\\\\n' $(cat key.txt); sleep 3; }; python3 -m unittest";
    let repo = Repo::cart(&[("proofbox.toml", &format!("setup = ''\ntest = \"{test}\"\n"))]);
    let said = repo.write("key.txt", &secret).proofbox(&["-vv", "check"]).err;
    assert!(said.contains("line=\"using ") && !said.contains(&secret[8..]) && !said.contains('\x07'), "{said}");
}
