//! Canned answers, and traffic that is recorded and given again.

use serde_json::Value;

use crate::support::*;
use crate::web::Web;

const MOCKS: &str = r#"
[[mock]]
request = "POST pay.invalid/v1/charges*"
status = 201
json = { paid = true }

[[mock]]
request = "*.cdn.invalid"
file = "answers/rates.txt"
headers = { x-from = "mock" }
"#;

#[test]
fn mocks_answer_http_and_https_for_hosts_that_do_not_exist() {
    let repo = Repo::cart(&[("mocks.toml", MOCKS), ("answers/rates.txt", "rates")]);
    let curl = |arguments: &str| {
        repo.inside(&["--mock", "mocks.toml"], &format!("curl -fsS -w ' %{{http_code}} %{{content_type}}' {arguments}"))
    };
    assert_eq!(curl("-d x https://pay.invalid/v1/charges?a=1").ok(), r#"{"paid":true} 201 application/json"#);
    assert_eq!(curl("http://eu.cdn.invalid/any").ok(), "rates 200");
    assert!(curl("-i https://eu.cdn.invalid/").ok().contains("x-from: mock"));
    curl("https://pay.invalid/v1/charges").refused(22, "GET pay.invalid:443/v1/charges: no mock answers");
    for (text, cause) in [
        ("[[mock]]\nrequest = 'a.invalid'\nstatsu = 1", "did you mean `status`"),
        ("[[mock]]\nrequest = 'a.invalid'\nfile = 'no'", "cannot read"),
        ("{}", "no HAR file"),
    ] {
        repo.write("mocks.toml", text).inside(&["--mock", "mocks.toml"], "true").refused(125, cause);
    }
}

#[test]
fn a_check_takes_its_mocks_from_the_base() {
    let client = "import urllib.request\ndef rates():\n    return urllib.request.urlopen('https://eu.cdn.invalid/').read().decode()\n";
    let test = "import unittest, client\nclass Client(unittest.TestCase):\n    def test_rates(self):\n        self.assertEqual(client.rates(), 'rates')\n";
    let policy = format!("{CART_POLICY}{MOCKS}");
    let repo = Repo::cart(&[
        ("proofbox.toml", &policy),
        ("answers/rates.txt", "rates"),
        ("client.py", client),
        ("test_client.py", test),
    ]);
    let report = repo.edit("client.py", ".decode()", ".decode('ascii')").check().passes_quietly();
    assert_eq!((&report.0["tests"]["passed"], &report.0["network"][0]["mocked"]), (&3.into(), &true.into()));
    let har: Value = serde_json::from_str(&repo.log(&report, "change-tests.har")).unwrap();
    assert_eq!(har["log"]["entries"][0]["request"]["url"], "https://eu.cdn.invalid/");

    repo.edit("client.py", ".decode()", ".decode()[1:]").write("answers/rates.txt", "xrates");
    repo.check().is("fail").lists("regressed", &["test_client.Client.test_rates"]);
    repo.edit("client.py", "eu.cdn", "elsewhere")
        .check()
        .is("fail")
        .finds("network", &["elsewhere.invalid", "allow = ["]);
}

#[test]
fn recorded_traffic_is_given_again_in_its_order_and_without_its_credentials() {
    let mut repo = Repo::cart(&[]);
    let web = Web::start(&mut repo, "");
    repo.sh("printf '\\377\\376binary' >../web/www/blob");
    let script = "curl -fsS 'https://api.test/count?api_key=typed-in' 'https://api.test/count?api_key=typed-in'; curl -fsS -d a https://api.test/count
        curl -fsS -d b https://api.test/count; curl -fsS http://plain.test/blob | cksum; curl -fsS -o /dev/null -d password=typed-in https://api.test/login";
    let first = repo.inside(&["--allow", "api.test", "--allow", "plain.test", "--har", "api.har"], script).ok();
    assert!(first.starts_with("1 2 3a 4b "), "{first}");
    let har = repo.sh("cat api.har");
    assert!(!har.contains("typed-in") && !har.contains("issued-at-login"), "{har}");

    assert_eq!(repo.inside(&["--mock", "api.har"], script).ok(), first);
    assert_eq!(
        repo.inside(&["--mock", "api.har"], "curl -fsS -d b https://api.test/count https://api.test/count").ok(),
        "4b 4b"
    );
    repo.write("proofbox.toml", &format!("{CART_POLICY}[network]\nreplay = ['api.har']"))
        .commit()
        .boxes("new one")
        .ok();
    assert_eq!(repo.in_box("one", script).ok(), first);
    assert_eq!(web.requests().len(), 6);
}
