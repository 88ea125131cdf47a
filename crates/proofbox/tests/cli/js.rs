//! npm, pnpm and yarn; `node --test`, jest, vitest, mocha and tape; tsc.

use serde_json::{Value, json};

use crate::support::*;

const HALF: &str = "exports.half = (cents) => cents / 2;\n";
pub const NODE_TESTS: &str = "\
const assert = require('node:assert');
const { describe, it } = require('node:test');
const { half } = require('../half.js');

describe('half', () => {
  it('of ten', () => assert.strictEqual(half(10), 5));
  it('of nothing', () => assert.strictEqual(half(0), 0));
});
";

pub fn project(script: &str, needs: &Value, tests: &str, more: &[(&str, &str)]) -> Repo {
    let package =
        json!({"name": "till", "version": "1.0.0", "scripts": {"test": script}, "devDependencies": needs}).to_string();
    Repo::new(&[&[("package.json", &*package), ("half.js", HALF), ("test/half.test.js", tests)], more].concat())
}

/// In each project, the assertion about ten is on line 6.
#[track_caller]
fn reports_well(repo: &Repo, ten: &str) {
    let report = repo.edit("half.js", "/ 2", "/ 5").check().is("fail").lists("regressed", &[ten]);
    let report = report.finds("regression", &["test/half.test.js:6", "5"]);
    assert_eq!((&report.0["tests"]["passed"], &report.0["findings"][1]), (&json!(1), &Value::Null), "{:#}", report.0);
    repo.write("half.js", "throw new Error('at load');").check().is("fail").finds("regression", &["at load"]);
    repo.edit("half.js", "cents / 2", "process.exit(0)").check().is("fail");
}

/// `prelude` defines `it`.
#[track_caller]
fn can_be_shuffled(repo: &Repo, prelude: &str) {
    let tests = "let seen = false;\nit('victim', async () => { if (seen) throw new Error('polluted'); });\nit('wrecker', async () => { seen = true; });";
    crate::flaky::names_the_polluter(repo.write("test/order.test.js", &format!("{prelude}\n{tests}")));
}

#[test]
fn node_test() {
    reports_well(
        &project("node --test --test-reporter=dot", &json!({}), NODE_TESTS, &[]),
        "test/half.test.js > half > of ten",
    );
}

#[test]
fn jest() {
    let tests = NODE_TESTS
        .replace("const { describe, it } = require('node:test');", "")
        .replace("assert.strictEqual(half(10), 5)", "expect(half(10)).toBe(5)");
    let repo = project("jest --bail", &json!({"jest": "30"}), &tests, &[]);
    reports_well(&repo, "test/half.test.js > half > of ten");
    can_be_shuffled(&repo, "");
}

#[test]
fn vitest_with_pnpm() {
    let tests =
        NODE_TESTS.replace("const { describe, it } = require('node:test');", "import { describe, it } from 'vitest';");
    let repo =
        project("vitest", &json!({"vitest": "3", "vite": "6"}), &tests, &[("pnpm-workspace.yaml", "packages: []\n")]);
    reports_well(&repo, "test/half.test.js > half > of ten");
    can_be_shuffled(&repo, "import { it } from 'vitest';");
}

#[test]
fn mocha_with_yarn() {
    let tests = NODE_TESTS.replace("const { describe, it } = require('node:test');", "");
    let repo = project("mocha --bail -R dot", &json!({"mocha": "11"}), &tests, &[("yarn.lock", "")]);
    reports_well(&repo, "half of ten");
    can_be_shuffled(&repo, "");
}

#[test]
fn tape() {
    let tests = "const test = require('tape');\nconst { half } = require('../half.js');\n\n\
        test('of nothing', (t) => { t.equal(half(0), 0); t.end(); });\ntest('of ten', (t) => {\n  t.equal(half(10), 5);\n  t.end();\n});\n";
    let repo = project("tape 'test/*.js'", &json!({"tape": "5"}), tests, &[]);
    reports_well(&repo, "test/half.test.js > of ten");
    can_be_shuffled(&repo, "const it = require('tape');");
}

#[test]
fn tsc_counts_new_errors_and_the_build_is_the_changes() {
    let package = json!({"main": "dist/half.js", "scripts": {"build": "tsc || true", "test": "node --test"}, "devDependencies": {"typescript": "5"}});
    let repo = Repo::new(&[
        ("package.json", &package.to_string()),
        (
            "tsconfig.json",
            "{ // Only the sources.\n\"include\": [\"src\"], \"compilerOptions\": {\"outDir\": \"dist\", \"strict\": true}}",
        ),
        ("src/half.ts", "export const half = (cents: number): number => cents / 2;\n"),
        ("src/old.ts", "export const known: number = 'wrong';\n"),
        ("test/half.test.js", &NODE_TESTS.replace("../half.js", "..")),
    ]);
    repo.edit("src/old.ts", "export", "\nexport").check().is("pass");
    repo.edit("src/half.ts", "): number", "): string")
        .check()
        .is("fail")
        .finds("compile", &["[TS2322]", "src/half.ts:1"]);
    repo.edit("src/half.ts", "/ 2", "/ 5").check().lists("regressed", &["test/half.test.js > half > of ten"]);
}

#[test]
fn each_part_of_a_script_is_compared_with_itself() {
    let scripts = json!({"pretest": "false", "test": "npm run unit && npm run lint", "unit": "node --test", "lint": "! grep FORBIDDEN half.js", "posttest": "false"});
    let repo = project("", &json!({}), NODE_TESTS, &[("package.json", &json!({"scripts": scripts}).to_string())]);
    repo.edit("half.js", "/ 2", "* 0.5").check().is("pass");
    repo.edit("half.js", ";", "; // FORBIDDEN")
        .check()
        .is("fail")
        .finds("regression", &["`! grep FORBIDDEN half.js` succeeds on the base"]);
}

#[test]
fn workspaces_are_one_suite() {
    let member = |name: &str| {
        json!({"name": name, "version": "1.0.0", "main": "half.js", "scripts": {"test": "node --test"}}).to_string()
    };
    let repo = Repo::new(&[
        ("package.json", r#"{"private": true, "workspaces": ["packages/*"]}"#),
        ("packages/a/package.json", &member("a")),
        ("packages/a/half.js", HALF),
        ("packages/a/test/half.test.js", NODE_TESTS),
        ("packages/b/package.json", &member("b")),
        ("packages/b/test/half.test.js", &NODE_TESTS.replace("../half.js", "a")),
    ]);
    let report = repo.edit("packages/a/half.js", "/ 2", "/ 5").check();
    report.lists(
        "regressed",
        &["packages/a/test/half.test.js > half > of ten", "packages/b/test/half.test.js > half > of ten"],
    );
}
