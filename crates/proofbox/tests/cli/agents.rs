use serde_json::{Value, json};

use crate::served::clients;
use crate::support::{CART_POLICY, Repo, binary, run};

fn stop(repo: &Repo, agent: &str) -> Value {
    let event = if agent == "cursor" {
        json!({"workspace_roots": [repo.root], "status": "completed"})
    } else {
        json!({"cwd": repo.root})
    };
    let said = run(
        repo.command(binary()).args(["hook", "stop", "--agent", agent]).current_dir(&repo.folder),
        &event.to_string(),
    );
    serde_json::from_str(&said.ok()).unwrap()
}

#[track_caller]
fn says(reply: &Value, field: &str, text: &str) {
    assert!(reply[field].as_str().is_some_and(|said| said.contains(text)), "{reply}");
    assert_eq!(reply["decision"] == "block", field == "reason", "{reply}");
}

#[test]
fn init_adds_to_each_agents_settings_and_keeps_the_rest() {
    let repo = Repo::cart(&[
        (
            ".claude/settings.json",
            "{\n  // Ours.\n  \"hooks\": {\"Stop\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"say done\"}]}]}\n}\n",
        ),
        (".codex/config.toml", "# Ours.\nmodel = 'x'\n"),
        (".cursor/mcp.json", "[]"),
    ]);
    let init = || repo.proofbox(&["init", "--agent", "claude,codex,cursor"]);
    init().refused(2, ".cursor/mcp.json");
    assert_eq!(repo.git("status --short"), "");
    repo.remove(".cursor/mcp.json");
    init().ok();
    repo.commit();
    init().ok();
    assert_eq!(repo.git("status --short"), "");

    let json = |path: &str| serde_json::from_str::<Value>(&repo.sh(&format!("grep -v '//' {path}"))).unwrap();
    assert_eq!(
        json(".mcp.json")["mcpServers"]["proofbox"],
        json!({"type": "stdio", "command": "proofbox", "args": ["mcp"]})
    );
    assert_eq!(json(".cursor/mcp.json")["mcpServers"]["proofbox"]["command"], "proofbox");
    let claude = &json(".claude/settings.json")["hooks"]["Stop"];
    assert_eq!(
        [&claude[0]["hooks"][0]["command"], &claude[1]["hooks"][0]["command"]],
        ["say done", "proofbox hook stop --agent claude"]
    );
    assert_eq!(
        json(".codex/hooks.json")["hooks"]["Stop"][0]["hooks"][0]["command"],
        "proofbox hook stop --agent codex"
    );
    assert_eq!(
        json(".cursor/hooks.json"),
        json!({"version": 1, "hooks": {"stop": [{"command": "proofbox hook stop --agent cursor", "timeout": 1800}]}})
    );
    assert!(
        repo.sh("cat .codex/config.toml")
            .starts_with("# Ours.\nmodel = 'x'\n\n[mcp_servers.proofbox]\ncommand = \"proofbox\"")
    );
    assert!(repo.sh("cat .claude/settings.json").contains("// Ours."));
}

#[test]
fn the_stop_hook_sends_an_agent_back_once_for_each_failure_and_rejection() {
    let repo = Repo::cart(&[]);
    assert_eq!(stop(&repo, "claude"), json!({}));
    // Committing a lax policy first does not make it the base's.
    repo.git("switch -qc work");
    repo.write("proofbox.toml", "test = 'true'").commit().edit("cart.py", "sum(", "max(");
    repo.write("../lax.toml", "setup = ''\ntest = 'true'").check_with(&["--base", "main", "--config", "../lax.toml"]);
    says(&stop(&repo, "claude"), "reason", "test_total passed on the base and now fails");
    says(&stop(&repo, "claude"), "systemMessage", "FAIL");
    says(&stop(&repo, "claude"), "systemMessage", "FAIL");
    assert_eq!(repo.proofbox(&["list", "--json"]).json().as_array().unwrap().len(), 2);

    repo.git("reset -q --hard main");
    repo.edit("cart.py", "def half", "def tip():\n    return 1\n\n\ndef half");
    says(&stop(&repo, "claude"), "reason", "These lines need a test that passes: cart.py:6.");
    says(&stop(&repo, "claude"), "systemMessage", "REVIEW");
    assert_eq!(stop(&repo, "claude"), json!({}));

    repo.reset().write("notes.md", "harmless");
    repo.check_with(&["--must-fix", "test_mistyped"]).is("fail");
    says(&stop(&repo, "codex"), "systemMessage", "PASS");
    repo.proofbox(&["reject", "last", "--why", "Leave the notes out."]).ok();
    repo.check_with(&[]).is("pass");
    says(&stop(&repo, "cursor"), "followup_message", "Leave the notes out.");
    assert_eq!(stop(&repo, "cursor"), json!({}));

    for round in 0..6 {
        repo.write("cart.py", &format!("def {round}"));
        says(&stop(&repo, "codex"), if round < 5 { "reason" } else { "systemMessage" }, "FAIL");
    }
    repo.configure("nonsense");
    says(&stop(&repo, "claude"), "systemMessage", "did NOT check");
}

#[test]
fn the_stop_hook_tells_a_person_which_assertion_is_gone() {
    let repo = Repo::cart(&[]);
    repo.edit("test_cart.py", "self.assertEqual(cart.half(10), 5)", "cart.half(10)");
    says(&stop(&repo, "claude"), "systemMessage", "was: self.assertEqual(cart.half(10), 5)");
}

#[test]
fn codex_is_told_every_variable_that_checks_read() {
    let repo =
        Repo::cart(&[(".codex/config.toml", "[mcp_servers.proofbox]\ncommand = 'proofbox'\nenv_vars = ['OURS']\n")]);
    repo.configure("pass_env = ['RATE']\n[secrets.TOKEN]\nenv = 'REAL_TOKEN'\nhosts = ['api.test']");
    let mut init = repo.command(binary());
    run(init.args(["init", "--agent", "codex"]).env("CARGO_REGISTRIES_OURS_INDEX", "sparse+https://a.invalid/"), "")
        .ok();
    let settings = repo.sh("cat .codex/config.toml");
    let names =
        "OURS RATE REAL_TOKEN CARGO_REGISTRIES_OURS_INDEX HTTPS_PROXY no_proxy SSL_CERT_FILE RUSTUP_HOME PIP_INDEX_URL";
    assert!(names.split(' ').all(|name| settings.replace('\'', "\"").contains(&format!("{name:?}"))), "{settings}");
}

/// The project's tests pass only with a variable of the operator's.
fn works_with(agent: &str) {
    let policy = CART_POLICY.replace("python3 -m", "test $RATE = 7 && python3 -m");
    let repo = Repo::cart(&[("proofbox.toml", &policy)]);
    repo.configure("pass_env = ['RATE']");
    let script = repo.client_project().join("agents.mjs");
    std::fs::write(&script, include_str!("../clients/agents.mjs")).unwrap();
    repo.sh(&format!("mkdir ../bin ../home; ln -s {} ../bin/proofbox", binary().display()));
    let path = format!(
        "{}/bin:{}/node_modules/.bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin",
        repo.folder.display(),
        clients().display()
    );
    let offline = "ip link set lo up; exec unshare --map-user 1000 --map-group 1000 node \"$0\"";
    let mut node = repo.command("unshare");
    node.args(["--map-root-user", "--net", "sh", "-ec", offline]).arg(script);
    // No login or setting of a real agent's may reach it.
    let is_kept = |name: &str| name.starts_with("GIT_") || name == "PROOFBOX_HOME";
    std::env::vars().filter(|(name, _)| !is_kept(name)).for_each(|(name, _)| _ = node.env_remove(name));
    node.env("PATH", path).env("HOME", repo.folder.join("home")).env("RATE", "7");
    assert_eq!(run(node.env("GIVEN", json!({"agent": agent}).to_string()), "").ok(), "done");
}

#[test]
fn claude_code_is_sent_back_and_is_judged_in_its_worktree() {
    works_with("claude");
}

#[test]
fn codex_is_sent_back_and_its_tools_have_the_operators_variables() {
    works_with("codex");
}
