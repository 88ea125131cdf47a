use crate::support::{CART, CART_TESTS, Repo, Report};
use crate::workflows::{WORKFLOW, workflow};

/// The places of the lint findings.
fn places(report: &Report) -> Vec<String> {
    let all = report.0["findings"].as_array().unwrap().iter().filter(|finding| finding["kind"] == "lint");
    all.map(|finding| format!("{}:{}", finding["path"].as_str().unwrap_or_default(), finding["line"])).collect()
}

#[test]
fn pythons_linters_are_compared_error_by_error() {
    let hooks =
        "repos:\n- repo: local\n  hooks:\n  - {id: todo, name: todo, entry: TODO, language: pygrep, types: [python]}\n";
    let commands = [
        "pip install ruff flake8",
        "ruff check --select F",
        "flake8 --select E7 cart.py",
        "pre-commit run -a",
        "python -m unittest",
    ];
    let repo = Repo::new(&[
        ("cart.py", &format!("import os\n{CART}")),
        ("test_cart.py", CART_TESTS),
        (".pre-commit-config.yaml", hooks),
        (".gitignore", ".venv\n__pycache__\n"),
        (WORKFLOW, &workflow("", &commands)),
    ]);
    repo.edit("cart.py", "import os\n", "# Moved down.\nimport os\n").check().passes_quietly();
    let report = repo.edit("cart.py", "import os\n", "import os\nimport json\nl = 1  # TODO\n").check().is("fail");
    assert_eq!(places(&report), ["cart.py:2", "cart.py:3", "cart.py:3"], "{:#}", report.0["findings"]);
    report
        .finds("lint", &["`json` imported but unused", "`ruff check --select F` refuses this"])
        .finds("lint", &["E741"]);
}

#[test]
fn an_old_error_of_one_linter_hides_none_of_the_next() {
    let package = r#"{"scripts": {"test": "node --test", "lint": "eslint a.js && prettier --check a.js"}, "devDependencies": {"eslint": "9", "prettier": "3"}}"#;
    let repo = Repo::new(&[
        ("package.json", package),
        ("eslint.config.js", "module.exports = [{ rules: { 'no-var': 'error', eqeqeq: 'warn' } }];"),
        ("a.js", "var one = 1;\nexports.one = one;\n"),
        ("a.test.js", "require('node:test')('one', () => require('node:assert').ok(require('./a.js').one));"),
        (".gitignore", "node_modules\npackage-lock.json\n"),
        (WORKFLOW, &workflow("", &["npm run lint", "npm test"])),
    ]);
    assert_eq!(places(&repo.edit("a.js", "= one;", "= one;\nexports.two = one == 2;").check()), [""; 0]);
    let report = repo.edit("a.js", "= one;", "= one;\nvar two=2;").check().is("fail");
    assert_eq!(places(&report), ["a.js:3", "a.js:null"]);
    repo.edit("package.json", "eslint a.js && ", "")
        .check()
        .is("review")
        .finds("policy", &["`eslint a.js` no longer decides"]);
}

#[test]
fn clippy_rustfmt_and_go_vet_are_read() {
    let code = "pub fn one() -> u8 {\n    1\n}\n\n#[test]\nfn is_one() {\n    assert_eq!(one(), 1);\n}\n";
    let commands = ["cargo clippy", "cargo fmt --check", "cargo test"];
    let files = [
        ("Cargo.toml", "[package]\nname = 'one'\nedition = '2021'"),
        ("src/lib.rs", code),
        (".gitignore", "target\nCargo.lock\n"),
    ];
    let rust = Repo::new(&[&files[..], &[(WORKFLOW, &workflow("env: {RUSTFLAGS: -Dwarnings}", &commands))]].concat());
    let report = rust.edit("src/lib.rs", "    1", "  return 1;").check().is("fail");
    assert_eq!(places(&report), ["src/lib.rs:2", "src/lib.rs:null"], "{:#}", report.0["findings"]);

    let code = "package one\n\nimport \"fmt\"\n\nfunc One() {\n\tfmt.Print()\n}\n";
    let commands = ["go vet ./...", "test -z \"$(gofmt -l .)\""];
    let go = Repo::new(&[("go.mod", "module one\n"), ("one.go", code), (WORKFLOW, &workflow("", &commands))]);
    let report = go.edit("one.go", "\tfmt.Print()", "\treturn\nfmt.Print()").check().is("fail");
    assert_eq!(places(&report), ["one.go:7", "one.go:null"], "{:#}", report.0["findings"]);
}

#[test]
fn what_a_linter_writes_is_not_tested() {
    let policy = "setup = ''\ntest = 'python3 -m unittest'\nlint = 'sed -i s/max/sum/ cart.py'";
    Repo::cart(&[("proofbox.toml", policy)])
        .edit("cart.py", "sum(", "max(")
        .check()
        .is("fail")
        .finds("regression", &["test_total"]);
}

#[test]
fn a_module_that_would_not_be_shipped_fails_the_change() {
    let python = Repo::new(&[
        (
            "pyproject.toml",
            "[build-system]\nrequires = ['setuptools']\n[project]\nname = 'till'\nversion = '1'\n[tool.setuptools]\npackages = ['till']",
        ),
        ("till/__init__.py", "ONE = 1\n"),
        ("test_till.py", "import till\ndef test_one():\n    assert till.ONE\n"),
        (".gitignore", ".venv\n__pycache__\n*.egg-info\n"),
    ]);
    let import = |path| python.write(path, "ONE = 1\n").write("till/__init__.py", "from .one import ONE\n").check();
    assert_eq!(places(&import("till/one.py")), [""; 0]);
    import("till/one/__init__.py").is("fail").finds("lint", &["till/__init__.py:1", "the wheel would lack"]);

    let node = Repo::new(&[
        (
            "package.json",
            r#"{"name": "till", "version": "1.0.0", "files": ["index.js", "lib"], "scripts": {"test": "node --test"}}"#,
        ),
        ("index.js", "exports.one = 1;\n"),
        ("a.test.js", "require('node:test')('one', () => require('node:assert').ok(require('.').one));"),
    ]);
    let import = |path| {
        node.write(path, "exports.one = 1;\n")
            .write("index.js", &format!("module.exports = require('./{path}');\n"))
            .check()
    };
    assert_eq!(places(&import("lib/one.js")), [""; 0]);
    import("one.js").is("fail").finds("lint", &["index.js:1", "the tarball would lack"]);
}

#[test]
fn a_members_types_are_checked_when_it_or_its_dependencies_change() {
    let member = |name: &str, more: &str| {
        format!(r#"{{"name": "{name}", "version": "1.0.0", "types": "index.ts", "scripts": {{"types": "tsc"}}{more}}}"#)
    };
    let tsconfig = r#"{"compilerOptions": {"lib": ["es5"], "types": []}}"#;
    let repo = Repo::new(&[
        (
            "package.json",
            r#"{"workspaces": ["p/*"], "scripts": {"test": "node --test"}, "devDependencies": {"typescript": "~5.6.0"}}"#,
        ),
        ("a.test.js", "require('node:test')('any', () => {});"),
        ("p/rate/package.json", &member("rate", "")),
        ("p/rate/index.ts", "export type Rate = number;\n"),
        ("p/tax/package.json", &member("tax", r#", "dependencies": {"rate": "*"}"#)),
        ("p/tax/tsconfig.json", tsconfig),
        ("p/tax/index.ts", "import type { Rate } from 'rate';\nexport const rate: Rate = 20;\n"),
        (".gitignore", "node_modules\npackage-lock.json\n"),
    ]);
    repo.edit("p/rate/index.ts", "number", "number | null").check().is("pass");
    repo.edit("p/rate/index.ts", "number", "string")
        .check()
        .is("fail")
        .finds("compile", &["p/tax/index.ts:2", "TS2322"]);
}
