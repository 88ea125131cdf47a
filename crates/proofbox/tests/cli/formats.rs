//! JUnit, SARIF and Markdown.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn other_tools_read_the_verdict_and_a_changes_text_stays_text() {
    let hostile = r#"raise ValueError('</failure> ]]> ``` @all [x](y) \x1b[2J \ufffe')"#;
    let repo = Repo::cart(&[]);
    repo.edit("cart.py", "return sum(prices)", hostile);
    let said = repo.proofbox(&["check", "--junit", "../r.xml", "--sarif", "../r.sarif", "--markdown", "-"]);
    assert!(said.status == 1 && said.out.starts_with("### ❌ proofbox: fail\n\n1 test regressed."), "{said:?}");
    let quoted = said.out.split("````").nth(1).unwrap();
    assert!(
        quoted.contains("@all")
            && said.out.matches("@all").count() == quoted.matches("@all").count()
            && !said.out.contains('\x1b')
    );

    let read = "import xml.etree.ElementTree as E; s = E.parse('../r.xml').find('testsuite'); \
        print(s.get('failures'), [c.get('name') for c in s], '</failure> ]]>' in s[1][0].text)";
    assert_eq!(
        run(repo.command("python3").args(["-c", read]), "").ok(),
        "2 ['verdict', 'test_cart.Cart.test_total'] True"
    );

    let sarif: Value = serde_json::from_slice(&fs::read(repo.folder.join("r.sarif")).unwrap()).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!([&result["ruleId"], &result["level"]], ["regression", "error"]);
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "cart.py"}, "region": {"startLine": 2}})
    );
    assert_eq!(repo.proofbox(&["show", "--sarif", "-"]).json(), sarif);
    repo.holds_to_types("import type { Log } from 'sarif';", &[("Log".into(), sarif)]);

    repo.proofbox(&["check", "--json", "--sarif", "-"]).refused(2, "only one form");
    repo.proofbox(&["check", "--junit", "../none/r.xml"]).refused(2, "cannot write");
    repo.proofbox(&["check", "no-such-branch", "--junit", "../r.xml"]).refused(2, "names no commit");
    assert_eq!(fs::read(repo.folder.join("r.xml")).unwrap(), b"");
}
