//! Credentials that a sandbox uses and never sees.

use crate::support::*;
use crate::web::Web;

const VALUE: &str = "s3cr3t-of-the-operator";
const BEARER: &str = r#"-H "Authorization: Bearer $TOKEN""#;

fn with_secret(repo: &mut Repo, settings: &str) -> Web {
    repo.env.push(("REAL_TOKEN", VALUE.into()));
    Web::start(repo, &format!("[secrets.TOKEN]\nhosts = ['api.test']\n{settings}"))
}

fn sent(web: &Web, header: &str) -> Vec<String> {
    web.requests().iter().map(|request| request["headers"][header].as_str().unwrap_or_default().to_owned()).collect()
}

#[track_caller]
fn is_nowhere_in_the_state(repo: &Repo) {
    assert_eq!(run(repo.command("grep").args(["-rlas", "-D", "skip", VALUE, "../state"]), "").out, "");
}

#[test]
fn the_value_goes_to_its_hosts_only_and_never_comes_back() {
    let mut repo = Repo::cart(&[]);
    let web = with_secret(&mut repo, "env = 'REAL_TOKEN'\nquery = 'key'");
    let inside = |script: &str| repo.inside(&["--secret", "TOKEN", "--allow", "other.test"], script);
    let placeholder = inside("echo $TOKEN").ok();
    assert!(placeholder.starts_with("proofbox-") && inside("echo $TOKEN").ok() != placeholder);

    // Reversed, a value that reached the sandbox would get past the redaction of its output.
    let seen = inside(&format!("curl -fsSi {BEARER} -H \"X-Note: $TOKEN\" -d $TOKEN \"https://api.test/echo?key=$TOKEN&q=$TOKEN\" | rev; env | rev")).ok();
    assert!(
        seen.contains("***=yek")
            && seen.contains("*** reraeB")
            && !seen.contains(&VALUE.chars().rev().take(12).collect::<String>()),
        "{seen}"
    );
    let request = &web.requests()[0];
    assert!(request["path"].as_str().unwrap().starts_with(&format!("/echo?key={VALUE}&q=proofbox-")));
    assert!(
        [&request["body"], &request["headers"]["x-note"]]
            .iter()
            .all(|text| text.as_str().unwrap().starts_with("proofbox-"))
    );

    inside(&format!("curl -fsS -u me:$TOKEN https://api.test/; curl -fsS {BEARER} https://other.test/")).ok();
    inside(&format!("curl -fsS -H 'Authorization: Bearer {placeholder}' https://api.test/")).ok();
    let headers = sent(&web, "authorization");
    assert_eq!(headers[..2], [format!("Bearer {VALUE}"), "Basic bWU6czNjcjN0LW9mLXRoZS1vcGVyYXRvcg==".into()]);
    assert!(headers[2..].iter().all(|header| header.starts_with("Bearer proofbox-")) && headers.len() == 4);
    inside(&format!("curl -fsS {BEARER} https://api.test/gzip")).refused(22, "compressed its answer");
    inside("true").refused(0, "private data (the secret TOKEN), untrusted content (other.test)");
    assert_eq!(repo.inside(&["--secret", "TOKEN"], "true").err, "");
}

#[test]
fn a_value_that_is_in_the_sandbox_anyway_is_redacted_from_output_and_evidence() {
    let mut repo = Repo::cart(&[("leaked.txt", &format!("key {VALUE}"))]);
    let _web = with_secret(&mut repo, "env = 'REAL_TOKEN'");
    let (script, masked) = (
        format!("cat leaked.txt; curl -fsS {BEARER} -o kept -d @leaked.txt https://api.test/echo"),
        format!("key {}", "*".repeat(VALUE.len())),
    );
    assert_eq!(repo.inside(&["--secret", "TOKEN", "--har", "../trace.har"], &script).ok(), masked);
    assert_eq!(repo.inside(&["--secret", "TOKEN", "--keep", "kept"], &script).ok(), masked);
    assert!(repo.proofbox(&["show", "last-run", "--file", "kept"]).ok().contains(&masked));
    for har in [repo.sh("cat ../trace.har"), repo.proofbox(&["show", "last-run", "--log", "har"]).ok()] {
        assert!(
            har.contains(&masked)
                && !har.contains(VALUE)
                && !har.contains("cookie-value")
                && !har.contains("placeholder"),
            "{har}"
        );
    }
    repo.remove("../state/cache");
    is_nowhere_in_the_state(&repo);
}

#[test]
fn a_command_is_run_anew_for_each_run_and_when_its_value_is_old() {
    let mut repo = Repo::cart(&[]);
    let command = format!(
        "command = 'cd {}; echo >>asked; echo value-$(wc -l <asked)'\nheader = 'X-Api-Key: {{}}'",
        repo.folder.display()
    );
    let web = with_secret(&mut repo, &command);
    repo.inside(&["--secret", "TOKEN"], "curl -fsS https://api.test/ https://api.test/").ok();
    repo.boxes("new one --secret TOKEN").ok();
    let placeholders =
        [(); 2].map(|()| repo.in_box("one", "curl -fsS -o /dev/null https://api.test/; echo $TOKEN").ok());
    assert_ne!(placeholders[0], placeholders[1]);
    repo.sh("sed -i \"s/^header/refresh = '1ns'\\nheader/\" ../state/config.toml");
    repo.inside(&["--secret", "TOKEN"], "curl -fsS https://api.test/ https://api.test/").ok();
    assert_eq!(sent(&web, "x-api-key"), ["value-1", "value-1", "value-2", "value-3", "value-5", "value-6"]);
}

#[test]
fn a_secret_without_a_value_or_a_definition_stops_the_run() {
    let repo = Repo::cart(&[]);
    repo.configure("[secrets.TOKEN]\nhosts = ['api.test']\ncommand = 'echo half-a-secret; exit 3'\n[secrets.UNSET]\nhosts = ['api.test']");
    let said = repo.inside(&["--secret", "TOKEN"], "echo ran");
    assert!(said.out.is_empty() && !said.err.contains("half-a-secret"));
    said.refused(125, "its command ended with exit status: 3");
    repo.inside(&["--secret", "UNSET"], "true").refused(125, "UNSET is not set");
    repo.inside(&["--secret", "TOKE"], "true").refused(125, "did you mean TOKEN?");
    repo.configure("[secrets.TOKEN]\nenv = 'A'").inside(&[], "true").refused(125, "needs `hosts`");
}

#[test]
fn a_repository_gets_a_secret_only_if_the_operator_lists_it_and_can_never_define_one() {
    let test = format!(
        "setup = 'test -z \"$TOKEN\"'\ntest = '''curl -fsS {BEARER} https://api.test/echo && python3 -m unittest'''\n[network]\nsecrets = ['TOKEN']"
    );
    let mut repo = Repo::cart(&[("proofbox.toml", &test)]);
    let web = with_secret(&mut repo, "env = 'REAL_TOKEN'");
    repo.check().is("inconclusive").finds("sandbox", &["not granted", "`repositories`"]);
    repo.boxes("new one").refused(4, "not granted");
    assert!(web.requests().is_empty());

    repo.sh(&format!("sed -i \"s|^env|repositories = ['{}']\\nenv|\" ../state/config.toml", repo.root.display()));
    repo.check().is("pass").finds("network", &["untrusted content (the change)"]);
    assert_eq!(sent(&web, "authorization")[0], format!("Bearer {VALUE}"));
    is_nowhere_in_the_state(&repo);
    repo.write("proofbox.toml", "[secrets.MINE]\ncommand = 'id'")
        .commit()
        .proofbox(&["check"])
        .refused(2, "unknown key `secrets`");
}

#[test]
fn setup_downloads_from_a_private_registry_with_a_credential_that_it_never_sees() {
    let npm = "npm install --no-audit --ignore-scripts";
    let setup = format!(
        "{npm} && curl -fsS {BEARER} -X POST https://api.test/echo && env > seen && curl -fsS {BEARER} https://api.test/echo >> seen"
    );
    let policy = format!(
        "setup = '{setup}'\ntest = 'node -r halver -p process.env.TOKEN && rev seen && python3 -m unittest'\ncalls.compare = false"
    );
    let mut repo = Repo::cart(&[
        ("proofbox.toml", &policy),
        ("package.json", r#"{"dependencies": {"halver": "https://api.test/halver.tgz"}}"#),
        (".npmrc", "//api.test/:_authToken=${TOKEN}\n"),
    ]);
    let settings = format!("env = 'REAL_TOKEN'\nsetup = true\nrepositories = [{:?}]", repo.root);
    let web = with_secret(&mut repo, &settings);
    repo.write("../package/package.json", r#"{"name": "halver", "version": "1.0.0"}"#).write("../package/index.js", "");
    repo.sh("tar -C .. -czf ../web/www/halver.tgz package");

    let report = repo.write("README.md", "").check().is("pass");
    assert_eq!(web.paths(), ["GET /halver.tgz", "POST /echo", "GET /echo"]);
    let headers = sent(&web, "authorization");
    assert!(headers[0] == format!("Bearer {VALUE}") && headers[1].starts_with("Bearer proofbox-"), "{headers:?}");
    let seen = repo.log(&report, "change-tests");
    assert!(seen.contains("*** reraeB") && !seen.contains(&VALUE.chars().rev().collect::<String>()), "{seen}");
    is_nowhere_in_the_state(&repo);
}
