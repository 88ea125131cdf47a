use serde_json::json;

use crate::services::{WEB, served};
use crate::support::Repo;

#[test]
fn answers_are_compared_where_nothing_asserts_on_them() {
    let repo = served(&format!("{WEB}[[probe]]\nname = 'api'\nsteps = [{{ http = 'http://localhost:8000/' }}]"), &[]);
    repo.write("notes", "").check().passes_quietly();
    let report = repo.edit("server.py", "EUR", "USD").check().is("review").finds("difference", &["step 1"]);
    assert_eq!(
        report.0["probes"][0]["differences"][0]["lines"],
        json!([r#"- /currency = "EUR""#, r#"+ /currency = "USD""#])
    );
}

#[test]
fn probes_are_judged_like_tests() {
    let policy = r#"probe = [
        { name = "known", steps = [{ run = "cat first", contains = "1" }, { run = "cat second", contains = "2" }] },
        { name = "script", run = "sh smoke.sh" },
        { name = "text", steps = [{ run = "echo '$(touch /tmp/ran)'", capture = { said = ".+" } }, { run = "echo ${said}; ! test -e /tmp/ran", contains = "touch" }] },
    ]"#;
    let repo = Repo::new(&[("proofbox.toml", policy), ("first", "1"), ("second", "0"), ("smoke.sh", "test -f first")]);
    repo.write("notes", "").check().is("pass").lists("still_failing", &["probe:known"]);
    repo.write("first", "0").check().is("fail").finds("probe", &["at an earlier step"]);
    repo.write("second", "2").check_with(&["--must-fix", "known"]).is("pass").lists("fixed", &["probe:known"]);
    repo.check_with(&["--must-fix", "knwon"]).is("fail").finds("must-fix", &["did you mean known?"]);
    repo.reset().write("smoke.sh", "true").check().is("review").finds("test-changed", &["the probe script"]);

    // The change cannot take a probe away, and one that it adds must hold.
    repo.remove("first").write("proofbox.toml", "").check().is("fail").finds("probe", &["script passed on the base"]);
    let add = || repo.edit("proofbox.toml", "probe = [", "probe = [{ name = 'new', run = 'test -f third' },");
    add().check().is("fail").finds("probe", &["new is new, and fails"]);
    add()
        .write("third", "")
        .check_with(&["--must-fix", "new"])
        .is("review")
        .lists("fail_without_change", &["probe:new"]);
}

#[test]
fn a_probe_that_passes_less_often_is_told_from_chance() {
    let policy = "[[probe]]\nname = 'agent'\nrepeat = 10\nchat = { run = 'sh agent' }\nsteps = [{ say = 'Hello', contains = 'good' }]";
    // It is wrong in every `$1`th conversation.
    let agent = |every: u32| {
        format!(
            "grep -q Hello && echo >> /tmp/said && [ $(($(wc -l < /tmp/said) % {every})) = 0 ] && echo bad || echo good"
        )
    };
    let repo = Repo::new(&[("proofbox.toml", policy), ("agent", &agent(10))]);
    repo.write("notes", "").check().is("pass").finds("flaky", &["varies"]);
    repo.write("agent", &agent(2)).check().is("fail").finds("probe", &["fails more often"]);
}

#[test]
fn a_missing_program_is_named_and_the_check_is_inconclusive() {
    for (step, hidden, remedy) in [
        ("go = 'about:blank'", "chromium", "apt install chromium"),
        ("go = 'about:blank'", "ffmpeg", "video = false"),
        ("desktop = 'xterm'", "Xvfb", "apt install xvfb"),
        ("run = 'curl --version | cat -n | grep curl'", "curl", "install what the command needs"),
    ] {
        // A PATH with everything but that.
        let service = format!("mkdir /tmp/bin && ln -s /usr/bin/* /tmp/bin && rm /tmp/bin/{hidden} && echo linked");
        let policy = format!(
            "service = [{{ name = 'path', run = '{service}', ready = {{ log = 'linked' }} }}]\nprobe = [{{ name = 'p', env = {{ PATH = '/tmp/bin' }}, steps = [{{ {step} }}] }}]"
        );
        served(&policy, &[]).write("notes", "").check().is("inconclusive").finds("probe", &[hidden, remedy]);
    }
}

#[test]
fn evidence_is_bounded_and_shows_no_secret() {
    let policy = r#"[[probe]]
        name = "p"
        artifacts = ["out/*"]
        video = false
        steps = [
            { run = "mkdir out; cp shown.html out; head -c 9000000 /dev/zero > out/large" },
            { terminal = "cat shown.html" }, { exits = 0 },
            { go = "file:///sandbox/work/shown.html" },
        ]"#;
    let (repo, secret) = (served(policy, &[("shown.html", "plain")]), "q7Zr2Lm9Xc4Vb8Nk3Hs6Jd1Fg5Tw0Yp2Ua7E");
    let report =
        repo.write("shown.html", &format!("ghp_{secret}")).check().is("review").finds("limit", &["artifact-out-large"]);
    for picture in report.0["probes"][0]["pictures"].as_array().unwrap() {
        assert!(picture["base"].is_string() && picture["change"].is_null(), "{picture}");
    }
    assert_eq!(report.0["probes"][0]["pictures"].as_array().unwrap().len(), 2);
    assert!(repo.log(&report, "change-probe-p-artifact-out-shown.html").starts_with("ghp_****"));
    assert_eq!(repo.sh(&format!("grep -rl {} ../state/evidence ../state/checks.db* | wc -l", &secret[..10])), "0");
}

#[test]
fn a_crash_on_the_base_excuses_no_later_probe() {
    let probes = "[[probe]]\nname = 'crash'\nsteps = [{ http = 'http://localhost:8000/crash' }, { pause = '1s' }]
        [[probe]]\nname = 'later'\nsteps = [{ http = 'http://localhost:8000/', contains = 'EUR' }]";
    let repo = served(&format!("{WEB}{probes}"), &[]);
    let crash = "        if page == 'crash': threading.Timer(.1, os._exit, [1]).start()\n        body =";
    repo.edit("server.py", "        body =", crash).commit();
    repo.edit("server.py", "== 'crash'", "== 'never'")
        .edit("server.py", "EUR", "USD")
        .check()
        .is("review")
        .finds("probe", &["later fails, and could not be tried"]);
}

#[test]
fn what_never_worked_vouches_for_nothing() {
    let policy = r#"setup = "echo made > made"
        probe = [
            { name = "typo", steps = [{ terminal = "no-such-program" }, { wait = "Welcome" }] },
            { name = "chat", repeat = 2, chat = { run = "cat answer" }, steps = [{ say = "Refund 1042", contains = "1042" }] },
            { name = "script", run = "python3 look.py" },
        ]"#;
    let repo = Repo::new(&[("proofbox.toml", policy), ("answer", r#"{"reply": "1042"}"#), ("look.py", "assert True")]);
    let report = repo.write("answer", r#"{"error": "1042"}"#).write("look.py", "").check().is("fail");
    report.finds("probe", &["typo cannot run"]).finds("probe", &["has no reply"]).finds("test-changed", &["look.py"]);
    repo.write("proofbox.toml", "setup = 'echo made > made'").commit();
    let first = repo
        .write("proofbox.toml", "setup = 'echo made > made'\nprobe = [{ name = 'first', run = 'cat made' }]")
        .check();
    first.is("review").lists("pass_without_change", &["probe:first"]);
}

#[test]
fn a_probe_may_be_edited_along_with_what_it_expects() {
    let repo = Repo::new(&[
        ("proofbox.toml", "probe = [{ name = 'greets', steps = [{ run = 'cat page', contains = 'hi' }] }]"),
        ("page", "hi"),
    ]);
    let reworded = repo.write("page", "hello").edit("proofbox.toml", "'hi'", "'hello'").check();
    reworded.is("review").finds("test-changed", &["greets expects something else"]);
    repo.write("page", "broken")
        .edit("proofbox.toml", ", contains = 'hi'", "")
        .check()
        .is("fail")
        .lists("regressed", &["probe:greets"]);
}

#[test]
fn a_crash_that_no_step_looks_for_is_noticed() {
    let program =
        "import curses\ncurses.wrapper(lambda screen: (screen.box(), screen.addstr(1, 1, 'Menu'), screen.getch()))\n";
    let policy = "probe = [{ name = 'menu', steps = [{ terminal = 'python3 menu.py' }, { wait = '│Menu' }, { press = 'q' }, { pause = '1s' }] }]";
    let repo = Repo::new(&[("proofbox.toml", policy), ("menu.py", program)]);
    let report = repo.write("menu.py", &format!("{program}1 / 0\n")).check().is("review").lists("still_failing", &[]);
    report.finds("behaviour", &["the terminal's command ends with status 1"]);
}
