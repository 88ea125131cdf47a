//! Repositories that say what their tests need in CI files alone.

use crate::support::{CART, CART_TESTS, Repo};

pub const WORKFLOW: &str = ".github/workflows/ci.yml";

/// A workflow of one job, with further keys of the job, that runs these commands.
pub fn workflow(keys: &str, commands: &[&str]) -> String {
    let steps: String = commands.iter().map(|command| format!("    - run: {command}\n")).collect();
    format!("on: push\njobs:\n  test:\n    {keys}\n    steps:\n{steps}")
}

const DAY_TEST: &str =
    "require('node:test')('day', () => require('node:assert').equal(require('./day.js').day(7.2e7), 2));";

#[test]
fn the_workflow_names_the_variables_builds_and_tests() {
    let package = r#"{"scripts": {"generate": "cp day.in day.js", "build": "exit 1", "test:a": "node --test a.js", "test:b": "node --test b.js", "deploy": "touch deployed"}}"#;
    let commands = ["npm run generate", "npm run build", "npm run deploy", "npm run test:a", "npm run test:b"];
    let repo = Repo::new(&[
        ("package.json", package),
        (".gitignore", "day.js\n"),
        ("day.in", "exports.day = (ms) => new Date(ms).getDate();\n"),
        ("a.js", "require('node:test')('deployed', () => require('node:fs').statSync('deployed'));"),
        ("b.js", DAY_TEST),
        (WORKFLOW, &workflow("env: {TZ: Asia/Tokyo}", &commands)),
    ]);
    let plan = repo.proofbox(&["init", "--print"]).ok();
    assert!(
        plan.contains("TZ = \"Asia/Tokyo\"  # .github/workflows/ci.yml, job test")
            && plan.contains("`npm run deploy`, which may publish"),
        "{plan}"
    );

    // Neither the build nor the first tests work on the base, and neither hides the second tests.
    let broken = repo.edit("day.in", "getDate", "getUTCDate").check().is("fail");
    broken.lists("regressed", &["b.js > day"]).lists("still_failing", &["a.js > deployed"]);
    repo.write("README.md", "").check().is("pass");

    repo.edit("package.json", "test:b", "test:c").edit(WORKFLOW, "test:b", "test:c");
    repo.check().is("inconclusive").finds("policy", &["CI workflow"]);
}

#[test]
fn a_change_to_the_plan_needs_a_person() {
    let makefile = "ci:\n\tpython -m unittest test_cart\n";
    let files = [
        ("cart.py", CART),
        ("test_cart.py", CART_TESTS),
        ("Makefile", makefile),
        (WORKFLOW, &workflow("", &["make ci"])),
    ];
    let repo = Repo::new(&files);
    repo.edit("Makefile", "ci:", "# The tests.\nci:").check().passes_quietly();
    repo.edit("Makefile", "test_cart", "test_cart -k half")
        .check()
        .is("review")
        .finds("policy", &["-k half", "Makefile"]);
    repo.write(".python-version", "3.13\n").check().is("review").finds("policy", &["needs python 3.13"]);
}

#[test]
fn bun_runs_its_own_tests() {
    let test = "import { expect, test } from 'bun:test';\nimport { half } from './half.js';\ntest('halves', () => expect(half(4)).toBe(2));\n";
    let repo = Repo::new(&[
        ("package.json", r#"{"packageManager": "bun@1.2.20", "scripts": {"test": "bun test --bail"}}"#),
        (".gitignore", "node_modules\n"),
        ("half.js", "export function half(n) {\n  return n / 2;\n}\n"),
        ("half.test.js", test),
    ]);
    repo.edit("half.js", "/ 2", "/ 4").check().is("fail").lists("regressed", &["half.test.js > halves"]);
    repo.edit("half.js", "/ 2", "* 0.5").check().is("pass").has_evidence("half.js", "lines");
}

#[test]
fn tests_can_make_commits() {
    let test = "import subprocess, unittest\nclass Git(unittest.TestCase):\n    def test_commit(self):\n        subprocess.check_call('cd $(mktemp -d) && git init -q && git commit --allow-empty -m x', shell=True)\n";
    Repo::cart(&[]).write("test_git.py", test).check().is("pass").lists("added", &["test_git.Git.test_commit"]);
}

#[test]
fn a_rename_through_code_and_tests_weakens_nothing() {
    let repo = Repo::cart(&[]);
    let rename = || repo.sh("sed -i s/total/subtotal/g cart.py test_cart.py");
    rename();
    repo.check().is("pass").lists("removed", &[]).lists("fail_without_change", &[]);
    rename();
    repo.edit("cart.py", "sum(prices)", "sum(prices[:9])").check().is("review");
}
