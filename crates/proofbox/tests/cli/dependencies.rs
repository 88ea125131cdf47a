//! Changes that bring, drop or move other people's code.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::support::*;
use crate::{js, python, rust};

#[test]
fn python_is_tested_with_exactly_the_changes_dependencies() {
    let pyproject = format!("{}{}dependencies = ['six']\n", python::SETUPTOOLS, python::PROJECT);
    let repo = python::till(&pyproject, &[("proofbox.toml", "[dependencies]\nallow = ['idna']\ndeny = ['left-*']")]);
    let needing = |names: &str| repo.edit("pyproject.toml", "'six'", names);
    needing("'six', 'idna'")
        .edit("src/till/__init__.py", "def total", "import idna\ndef total")
        .check()
        .is("pass")
        .finds("dependency", &["adds idna"]);
    needing("").check().is("fail").finds("regression", &["No module named 'six'"]);
    needing("'six', 'proofbox-has-no-such-package'")
        .check()
        .is("fail")
        .finds("dependency", &["the registry does not have"]);
    needing("'six==9999'").check().is("fail").finds("dependency", &["six==9999"]);
    let denied = needing("'six', 'left_pad'").check().is("fail").finds("dependency", &["the policy denies"]);
    assert!(denied.0["isolation"].is_null());
    needing("'six @ git+https://example.invalid/six'")
        .check()
        .is("review")
        .finds("dependency", &["comes from git"])
        .finds("dependency", &["ran with the base's"]);
    let unknown = needing("'six', 'attrs @ git+https://example.invalid/attrs'")
        .edit("src/till/__init__.py", "def total", "import attrs\ndef total")
        .check()
        .is("inconclusive");
    assert!(unknown.0["summary"].as_str().unwrap().starts_with("the change's dependencies could not be installed"));
}

#[test]
fn a_pinned_setuptools_is_installed_beside_a_new_dependency() {
    let files = [("cart.py", CART), ("test_cart.py", CART_TESTS), ("requirements.txt", "setuptools==75.1.0\n")];
    let repo = Repo::new(&files);
    repo.edit("requirements.txt", "\n", "\nidna\n")
        .write("test_idna.py", "import idna\ndef test_it():\n    assert idna.encode('a')\n");
    repo.check().is("review").lists("added", &["test_idna.py::test_it"]);
}

#[test]
fn rust_fetches_a_new_crate_and_fails_a_missing_one() {
    let repo = rust::till(&[]);
    let needing = |line: &str| repo.write("Cargo.toml", &format!("{}[dependencies]\n{line}", rust::package("till")));
    let report = needing("itoa = '1'")
        .edit("src/lib.rs", "cents / 2", "itoa::Buffer::new().format(cents / 2).parse().unwrap()")
        .check()
        .is("review");
    assert_eq!((&report.0["dependencies"][0]["name"], &report.0["tests"]["passed"]), (&json!("itoa"), &json!(4)));
    needing("proofbox-has-no-such-crate = '1'").check().is("fail").finds("dependency", &["the registry does not have"]);
    repo.edit("Cargo.toml", "1.0.0", "1.0.1").check().passes_quietly();
}

#[test]
fn a_base_with_another_release_of_a_crate_is_built_on_the_last_and_tested_with_the_new_release() {
    let needing = |itoa: &str| format!("{}[dependencies]\nitoa = '={itoa}'\nfnv = '1'", rust::package("till"));
    // The later release has dropped this function.
    let old_call = "#[test]\nfn writes() {\n    itoa::write(Vec::new(), 1).unwrap();\n}\n";
    let repo = rust::till(&[("Cargo.toml", &needing("0.4.8"))]);
    let first = repo.write("tests/old.rs", old_call).check().is("pass");
    assert!(repo.log(&first, "base-build").contains("Compiling fnv"));

    repo.write("Cargo.toml", &needing("1.0.1")).commit();
    let second = repo.write("tests/old.rs", old_call).check().is("fail").finds("compile", &["`write`"]);
    let log = repo.log(&second, "base-build");
    assert!(log.contains("Compiling itoa v1.0.1") && !log.contains("Compiling fnv"), "{log}");
}

/// Serves one package as npm's registry would, and tells of every path that it is asked for.
fn registry(repo: &Repo) -> (String, std::sync::mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://localhost:{}", listener.local_addr().unwrap().port());
    let script = format!("require('fs').writeFileSync('built', ''); fetch('{url}/from-script').catch(() => {{}})");
    let package = json!({"name": "halver", "version": "1.0.0", "scripts": {"postinstall": "node build.js"}, "hasInstallScript": true, "dist": {"tarball": format!("{url}/halver/-/halver-1.0.0.tgz")}});
    repo.write("../package/package.json", &package.to_string()).write("../package/build.js", &script);
    repo.write("../package/index.js", "require('fs').statSync(__dirname + '/built'); module.exports = (n) => n / 2;")
        .sh("tar -C .. -czf ../halver.tgz package");
    let tarball = std::fs::read(repo.folder.join("halver.tgz")).unwrap();
    let (asked, paths) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default().to_owned();
            let (status, body) = match path.as_str() {
                "/halver" => (
                    200,
                    json!({"name": "halver", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": package}})
                        .to_string()
                        .into_bytes(),
                ),
                "/halver/-/halver-1.0.0.tgz" => (200, tarball.clone()),
                _ => (404, b"{}".to_vec()),
            };
            let _ = asked.send(path);
            let _ =
                write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())
                    .and_then(|()| stream.write_all(&body));
        }
    });
    (url, paths)
}

#[test]
fn an_install_script_runs_but_not_beside_the_network() {
    let repo = js::project("node --test", &json!({}), js::NODE_TESTS, &[]);
    let (url, paths) = registry(&repo);
    let check = || run(repo.command(binary()).env("npm_config_registry", &url).args(["check", "--json"]), "").report();
    repo.edit("package.json", "{}", r#"{"halver": "1"}"#).write("half.js", "exports.half = require('halver');");
    assert_eq!(
        check().is("review").finds("dependency", &["adds halver", "runs a script when installed"]).0["tests"]["passed"],
        2
    );
    assert_eq!(paths.try_iter().collect::<Vec<_>>(), ["/halver", "/halver/-/halver-1.0.0.tgz"]);

    // Once it is the base's, its script has the network like the rest of setup.
    repo.commit().edit("package.json", r#""1"}"#, r#""1", "halvre": "1"}"#);
    check()
        .is("fail")
        .finds("dependency", &["halvre", "the registry does not have"])
        .finds("dependency", &["nearly that of halver"]);
    assert!(paths.try_iter().any(|path| path == "/from-script"));
}

#[test]
fn a_lock_file_that_the_change_leaves_behind_is_reported() {
    let member = |name: &str| json!({"name": name, "version": "1.0.0"}).to_string();
    let root = json!({"workspaces": ["packages/*"], "scripts": {"test": "node --test"}}).to_string();
    let files = [("package.json", &*root), ("packages/tax/package.json", &member("tax"))];
    let repo = js::project("", &json!({}), js::NODE_TESTS, &files);
    let update_lock = || repo.sh("npm install --package-lock-only --offline --no-audit --cache ../npm-cache");
    let add_member =
        || repo.write("packages/tip/package.json", &member("tip")).write("packages/tip/index.js", "exports.parts = 2;");
    update_lock();
    repo.commit();
    add_member().check().is("fail").finds("dependency", &["no longer matches", "package-lock.json", "Missing: tip"]);

    // With its lock file, the new package is linked for the tests.
    add_member().edit("half.js", "/ 2", "/ require('tip').parts");
    update_lock();
    repo.check().is("pass");

    add_member().write("proofbox.toml", "setup = 'npm install'").commit();
    repo.edit("packages/tax/package.json", "1.0.0", "1.0.1").check().passes_quietly();
}

#[test]
fn a_lock_file_that_setup_would_update_is_for_review() {
    let repo = rust::till(&[("Cargo.lock", "version = 3\n\n[[package]]\nname = \"till\"\nversion = \"1.0.0\"\n")]);
    repo.edit("Cargo.toml", "1.0.0", "1.0.1").check().is("review").finds("dependency", &["commit Cargo.lock"]);
}
