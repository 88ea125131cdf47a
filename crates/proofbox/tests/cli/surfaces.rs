//! The browser, the terminal and the desktop.

use serde_json::json;

use crate::served::{Served, clients};
use crate::services::{WEB, served};
use crate::support::{Repo, run};

const FORM: &str = r#"<!doctype html><h1>Order</h1><p>Total 13.50
<label>Size <select onchange="log.append(' size ' + this.value)"><option>S<option>L</select></label>
<input placeholder=Name value=old onkeydown="event.key == 'Enter' && log.append(' name ' + this.value)">
<label><input type=checkbox onclick="log.append(' gift')"> Gift</label>
<button disabled id=late onclick="confirm('Sure?') && log.append(' sent')">Send</button>
<a href=other.html target=_blank>Terms</a><p hidden>Hidden</p><p style="opacity: 0">Hidden</p>
<input type=date aria-label=Due onchange="log.append(' ' + this.value)"><i onmouseover="log.append(' over')">Tip</i><span id=host></span><p id=log>Log:</p>
<script>
setTimeout(() => (late.disabled = false), 300);
host.attachShadow({mode: "open"}).innerHTML = "<button onclick=\"log.append(' shadow')\">Inside</button>";
</script>"#;

#[test]
fn the_browser_acts_as_a_person_would() {
    let steps = r#"[[probe]]
        name = "form"
        video = false
        steps = [
            { go = "http://localhost:8000/form.html", size = "390x600" },
            { gone = "Hidden" }, { gone = "3.50" }, { wait = "13.50" },
            { type = "L", into = "Size" },
            { type = "new \"</b>", into = "Name" }, { press = "Enter" },
            { click = "role=checkbox Gift" }, { click = "Inside" }, { click = "Send", timeout = "3s" },
            { gone = "13" }, { gone = "S" }, { type = "2026-01-31", into = "Due" }, { hover = "Tip" },
            { read = "css=#log", contains = 'Log: size L name new "</b> gift shadow sent 2026-01-31 over' },
            { read = "all", contains = "Inside" }, { click = "role=link Terms" }, { wait = "role=heading Terms of sale" },
        ]"#;
    let repo = served(&format!("{WEB}{steps}"), &[("form.html", FORM), ("other.html", "<h1>Terms of sale</h1>")]);
    let noisy = repo
        .edit(
            "form.html",
            "<script>",
            "<img src=http://localhost:9/gone.png hidden><script>console.error('odd', 1); setTimeout(() => nothing());",
        )
        .check();
    noisy
        .is("review")
        .lists("still_failing", &[])
        .finds("behaviour", &["only on the change, the page has an uncaught"])
        .finds(
            "difference",
            &["+ odd 1", "+ uncaught ReferenceError: nothing", "+ GET http://localhost:9/gone.png net::"],
        );
    let cover =
        "<div style='position: fixed; inset: 0'></div><script>Document.prototype.elementFromPoint = () => late;";
    let covered = repo
        .edit(
            "proofbox.toml",
            r#"{ click = "role=checkbox Gift" }"#,
            r#"{ click = "role=checkbox Gift", timeout = "2s" }"#,
        )
        .commit();
    covered
        .edit("form.html", "<script>", cover)
        .check()
        .is("fail")
        .finds("probe", &["step 8", "something else covers it"]);
}

#[test]
fn one_probe_passes_values_between_a_terminal_a_desktop_and_a_browser() {
    let steps = r#"[[probe]]
        name = "all"
        steps = [
            { terminal = "read name; printf '%030d' 0; echo token-$name; read rest", size = "32x5" },
            { type = "ada" }, { press = "Enter" },
            { read = "all", capture = { token = 'token-\w+' } },
            { press = "Control+c" }, { exits = 130 },
            { desktop = "xterm -title Asking -e sh ask" },
            { click = "xy=50,50" }, { type = "${token}" }, { press = "Enter" },
            { wait = "Got token-ada", timeout = "4s" },
            { read = "all", capture = { title = "Got.*" } },
            { go = "data:text/html,<h1>${title}</h1>" }, { wait = "Got token-ada" },
        ]"#;
    let repo = served(steps, &[("ask", "read word; printf '\\033]2;Got %s\\007' \"$word\"; echo thanks; sleep 900")]);
    let report = repo.edit("ask", "Got", "Lost").check().is("fail").finds("probe", &["step 11", "Lost token-ada"]);
    let desktop =
        &report.0["probes"][0]["pictures"].as_array().unwrap().iter().find(|pair| pair["name"] == "desktop").unwrap();
    let kind = |name: &str| {
        repo.sh(&format!(
            "{} show --log {name} | ffprobe -v error -show_entries stream=codec_name,width -of csv=p=0 -",
            crate::support::binary().display()
        ))
    };
    assert_eq!(
        [kind(desktop["base"].as_str().unwrap()), kind("change-probe-all-desktop.webm")],
        ["png,1280", "vp8,1280"]
    );
}

#[test]
fn what_an_agent_did_in_a_box_replays_as_a_probe() {
    let repo = served(WEB, &[("shop.html", "<button onclick=\"document.body.append('Oops')\">Pay</button>")]);
    let (server, key) = (Served::start(&repo, &[]), repo.key("--scope check,exec"));
    repo.boxes("new work").ok();
    let script = include_str!("../clients/drive.mjs");
    assert_eq!(run(&mut repo.node(script, &json!({"url": server.url, "agent": key})), "").ok(), "done");

    let drive = |steps: &[&str]| repo.proofbox(&[&["box", "drive", "work"], steps].concat());
    assert!(drive(&["terminal = 'echo hello'", "exits = 0", "--picture", "../screen.png"]).ok().contains("hello"));
    assert_eq!(repo.sh("head -c 4 ../screen.png | tail -c 3"), "PNG");
    drive(&["clik = 'x'"]).refused(2, "did you mean `click`");
    repo.boxes("stop work").ok();

    let report = repo
        .boxes("check work --json --must-fix pay")
        .report()
        .is("review")
        .lists("fail_without_change", &["probe:pay"]);
    repo.proofbox(&["approve", report.text("id"), "--yes", "--accept", "policy"]).ok();
    repo.edit("shop.html", "Thank you", "Oops").check().is("fail").lists("regressed", &["probe:pay"]);
    repo.boxes("rm work").ok();
}

#[test]
fn a_projects_own_playwright_suite_runs_and_leaves_its_artifacts() {
    let config = "module.exports = { webServer: { command: 'python3 -m http.server 8000', port: 8000 }, expect: { timeout: 2000 },
        use: { screenshot: 'only-on-failure', launchOptions: { executablePath: '/usr/bin/chromium' } } };";
    let spec = "const { test, expect } = require('@playwright/test');
        test('greets', async ({ page }) => { await page.goto('http://localhost:8000/'); await expect(page.locator('h1')).toHaveText('Hello'); });";
    let version = serde_json::from_slice::<serde_json::Value>(&std::fs::read(clients().join("package.json")).unwrap())
        .unwrap()["devDependencies"]["playwright-core"]
        .clone();
    let package =
        json!({"scripts": {"test": "playwright test"}, "devDependencies": {"@playwright/test": version}}).to_string();
    let repo = Repo::new(&[
        ("package.json", &package),
        ("playwright.config.js", config),
        ("e2e/home.spec.js", spec),
        ("index.html", "<h1>Hello</h1>"),
    ]);
    let report =
        repo.write("index.html", "<h1>Goodbye</h1>").check().is("fail").finds("regression", &["greets", "Goodbye"]);
    assert!(report.0["evidence"].to_string().contains("test-failed-1.png"), "{:#}", report.0["evidence"]);
}
