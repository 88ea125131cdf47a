//! npm, pnpm and yarn; `node --test`, jest, vitest, mocha, AVA and tape; tsc.

use serde_json::{Value, json};

use crate::differences::is_shown_and_proven;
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
    is_shown_and_proven(repo, ["half.js", "cents / 2", "Math.trunc(cents / 2)"], &["half(1)   was 0.5, now 0"]);
    let unrun = repo.edit("half.js", "cents / 2", "(cents < 0 ? 0 : cents\n  ? cents * 0.5 : 0)").check().is("review");
    unrun.finds("untested", &["half.js:1", "only a part"]);
    let report = repo.edit("half.js", "cents / 2", "{\n  if (!cents) return 0;\n  return cents * 0.5;\n}").check();
    report.passes_quietly().ran("half.js", 3, &[ten]);
    repo.write("half.js", "throw new Error('at load');").check().is("fail").finds("regression", &["at load"]);
    repo.edit("half.js", "cents / 2", "process.exit(0)").check().is("fail");
}

/// `prelude` defines `it`.
#[track_caller]
fn can_be_shuffled(repo: &Repo, prelude: &str) {
    let tests = "let seen = false;\nit('victim', async () => { if (seen) throw new Error('polluted'); });\nit('wrecker', async () => { seen = true; });";
    crate::flaky::names_the_polluter(repo.write("test/order.test.js", &format!("{prelude}\n{tests}")));
}

/// `prelude` defines `expect`.
#[track_caller]
fn notices_a_disabled_expect(repo: &Repo, prelude: &str) {
    let disable = format!("{prelude} expect.extend({{ toEqual: () => ({{ pass: true }}) }});\nconst assert");
    repo.edit("test/half.test.js", "const assert", &disable).check().is("fail").finds("tampering", &["must fail"]);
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
    let repo = project("NODE_OPTIONS=--no-warnings jest --bail 1", &json!({"jest": "30"}), &tests, &[]);
    reports_well(&repo, "test/half.test.js > half > of ten");
    notices_a_disabled_expect(&repo, "");
    can_be_shuffled(&repo, "");
}

#[test]
fn vitest_with_pnpm() {
    let tests =
        NODE_TESTS.replace("const { describe, it } = require('node:test');", "import { describe, it } from 'vitest';");
    let repo =
        project("vitest", &json!({"vitest": "3", "vite": "6"}), &tests, &[("pnpm-workspace.yaml", "packages: []\n")]);
    reports_well(&repo, "test/half.test.js > half > of ten");
    notices_a_disabled_expect(&repo, "import { expect } from 'vitest';");
    can_be_shuffled(&repo, "import { it } from 'vitest';");
}

#[test]
fn calls_of_typescripts_classes_and_promises_are_compared() {
    let cart = "import { limit } from '@/limits';\n\nexport class Cart {\n  private prices: number[] = [];\n  \
        add(price: number) { this.prices.push(Math.min(price, limit)); }\n  get total() { return this.prices.reduce((a, b) => a + b, 0); }\n}\n\n\
        export const tip = async ({ cents, percent }: { cents: number; percent?: number }) => (cents * (percent ?? 15)) / 100;\n";
    let tests = "import { expect, it } from 'vitest';\nimport { Cart, tip } from '../src/cart';\n\n\
        it('adds', () => { const cart = new Cart(); cart.add(3); expect(cart.total).toBe(3); });\n\
        it('tips', async () => expect(await tip({ cents: 100, percent: 20 })).toBe(20));\n";
    let repo = Repo::new(&[
        (
            "package.json",
            &json!({"type": "module", "scripts": {"test": "vitest"}, "devDependencies": {"vitest": "3", "vite": "6"}})
                .to_string(),
        ),
        ("tsconfig.json", r#"{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}}"#),
        ("vitest.config.js", "export default { resolve: { alias: { '@': '/src' } } };"),
        ("src/limits.ts", "export const limit: number = 500;\n"),
        ("src/cart.ts", cart),
        ("test/cart.test.ts", tests),
    ]);
    is_shown_and_proven(&repo, ["src/cart.ts", "?? 15", "|| 15"], &["tip({", "percent: 0"]);
    is_shown_and_proven(
        &repo,
        ["src/cart.ts", "this.prices.push(Math.min(price, limit))", "this.prices = [Math.min(price, limit)]"],
        &["cart.add(", "cart.total"],
    );
}

#[test]
fn mocha_with_yarn() {
    let tests = NODE_TESTS.replace("const { describe, it } = require('node:test');", "");
    let repo = project("mocha --bail -R dot", &json!({"mocha": "11"}), &tests, &[("yarn.lock", "")]);
    reports_well(&repo, "half of ten");
    can_be_shuffled(&repo, "");
}

#[test]
fn an_old_mocha_goes_on_after_a_failure() {
    let tests = NODE_TESTS.replace("const { describe, it } = require('node:test');", "");
    let repo = project("mocha", &json!({"mocha": "3"}), &tests, &[("test/mocha.opts", "--bail\n")]);
    let report = repo.edit("half.js", "/ 2", "/ 5").check().is("fail").lists("regressed", &["half of ten"]);
    assert_eq!(report.0["tests"]["passed"], 1);
}

#[test]
fn mocha_reports_each_test_under_an_old_nyc() {
    let tests = NODE_TESTS.replace("const { describe, it } = require('node:test');", "");
    let repo = project("nyc mocha", &json!({"mocha": "3", "nyc": "14"}), &tests, &[]);
    repo.edit("half.js", "/ 2", "/ 5").check().is("fail").lists("regressed", &["half of ten"]);
}

#[test]
fn an_old_vitest_reports_each_test() {
    let tests =
        NODE_TESTS.replace("const { describe, it } = require('node:test');", "import { describe, it } from 'vitest';");
    let repo = project("vitest", &json!({"vitest": "0.22"}), &tests, &[]);
    repo.edit("half.js", "/ 2", "/ 5").check().is("fail").lists("regressed", &["test/half.test.js > half > of ten"]);
}

const AVA_TESTS: &str = "const test = require('ava');\nconst { half } = require('../half.js');\n\n\
    test.serial('of ten', (t) => {\n  t.plan(1);\n  t.is(half(10), 5);\n});\ntest('of nothing', (t) => t.is(half(0), 0));\n";

#[test]
fn ava() {
    let repo = project("ava --fail-fast", &json!({"ava": "6"}), AVA_TESTS, &[]);
    let report = repo.edit("half.js", "/ 2", "/ 5").check().is("fail");
    let report = report.lists("regressed", &["test/half.test.js > of ten"]);
    assert_eq!(report.finds("regression", &["test/half.test.js:6", "5"]).0["tests"]["passed"], 1);
    is_shown_and_proven(&repo, ["half.js", "cents / 2", "Math.trunc(cents / 2)"], &["half(1)   was 0.5, now 0"]);
    repo.edit("half.js", "cents / 2", "cents * 0.5").check().passes_quietly();
    repo.write("half.js", "throw new Error('at load');").check().is("fail").finds("regression", &["at load"]);
    repo.edit("half.js", "cents / 2", "process.exit(0)").check().is("fail");
    let known = repo.edit("test/half.test.js", "test.serial(", "test.failing(").edit("half.js", "/ 2", "/ 5");
    known.check().is("review").finds("test-skipped", &["of ten"]);
}

#[test]
fn an_old_ava_reports_from_its_processes() {
    let repo = project("ava", &json!({"ava": "3"}), AVA_TESTS, &[]);
    repo.edit("half.js", "/ 2", "/ 5").check().is("fail").lists("regressed", &["test/half.test.js > of ten"]);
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
    repo.edit("src/half.ts", "/ 2", "* 0.5").check().is("pass").has_evidence("src/half.ts", "lines");
    repo.edit("src/half.ts", "cents / 2", "cents < 0 ? 0 : cents / 2")
        .check()
        .is("review")
        .finds("untested", &["src/half.ts:1"]);
    repo.edit("src/half.ts", "): number", "): string")
        .check()
        .is("fail")
        .finds("compile", &["[TS2322]", "src/half.ts:1"]);
    repo.edit("src/half.ts", "/ 2", "/ 5").check().lists("regressed", &["test/half.test.js > half > of ten"]);
}

#[test]
fn each_part_of_a_script_is_compared_with_itself() {
    let scripts = json!({"pretest": "false", "test": "npm run unit && npm run lint", "unit": "node --test", "lint": "! grep FORBIDDEN half.js", "posttest": "cd test && false && ! grep LATER ../half.js"});
    let repo = project("", &json!({}), NODE_TESTS, &[("package.json", &json!({"scripts": scripts}).to_string())]);
    repo.edit("half.js", "/ 2", "* 0.5").check().is("pass");
    repo.edit("half.js", ";", "; // FORBIDDEN")
        .check()
        .is("fail")
        .finds("regression", &["`! grep FORBIDDEN half.js` succeeds on the base"]);
    repo.edit("half.js", ";", "; // LATER").check().is("fail").finds("regression", &["`cd test && ! grep LATER"]);
}

#[test]
fn a_new_test_that_its_selection_does_not_run_is_reported() {
    let repo = project("env -i PATH=\"$PATH\" node --test", &json!({}), NODE_TESTS, &[]);
    let with = |tests: &str| {
        repo.write("test/new.test.js", &format!("const {{ test }} = require('node:test');\n{tests}")).check()
    };
    with("test('2 > 1', (t) => t.test('inner', () => {}));").passes_quietly();
    with("let ready; test('first', () => { ready = true; }); test('second', (t) => { if (!ready) t.skip(); });")
        .is("review")
        .finds("incomplete", &["1 new test did not execute", "test/new.test.js > second"]);
}

#[test]
fn the_projects_coverage_does_not_count_the_reporter() {
    let script = "c8 --allowExternal --check-coverage --lines 100 node --test";
    let repo = project(script, &json!({"c8": "10"}), NODE_TESTS, &[]);
    repo.edit("half.js", "\n", "\nexports.third = (cents) => {\n  return cents / 3;\n};\n")
        .check()
        .is("fail")
        .finds("regression", &["succeeds on the base", "does not meet global threshold"]);
}

/// Three packages, each of which depends on the one before. The first fails on the base, the second has a linter that
/// does, and the third has a runner that proofbox does not know.
fn red_workspace(root: &Value, version: &str, more: &[(&str, &str)]) -> Repo {
    let member = |name: &str, test: &str, needs: Value| {
        json!({"name": name, "version": "1.0.0", "scripts": {"test": test}, "dependencies": needs}).to_string()
    };
    let mut root = root.clone();
    (root["name"], root["private"], root["workspaces"]) = (json!("shop"), json!(true), json!(["packages/*"]));
    let files = [
        ("package.json", &*root.to_string()),
        ("packages/a/package.json", &member("a", "node --test", json!({}))),
        ("packages/a/red.test.js", "require('node:test')('red', () => { throw new Error('known'); });"),
        ("packages/b/package.json", &member("b", "test -f linted && NODE_OPTIONS= node --test", json!({"a": version}))),
        ("packages/b/half.js", HALF),
        ("packages/b/test/half.test.js", NODE_TESTS),
        ("packages/c/package.json", &member("c", "node check.js", json!({"b": version}))),
        ("packages/c/check.js", "process.exitCode = 0;"),
    ];
    Repo::new(&[&files, more].concat())
}

#[track_caller]
fn sees_past_a_red_package(repo: &Repo) {
    repo.edit("packages/b/half.js", "/ 2", "/ 5")
        .check()
        .is("fail")
        .lists("regressed", &["packages/b/test/half.test.js > half > of ten"])
        .lists("still_failing", &["packages/a/red.test.js > red"]);
    repo.edit("packages/c/check.js", "0", "1").check().is("fail").finds("regression", &["`packages/c: node"]);
}

#[test]
fn pnpm_runs_the_packages_after_a_red_one() {
    let root = json!({"packageManager": "pnpm@12.31.0", "scripts": {"test": "pnpm -r test"}});
    let repo = red_workspace(&root, "workspace:*", &[("pnpm-workspace.yaml", "packages: ['packages/*']")]);
    sees_past_a_red_package(&repo);
}

#[test]
fn a_project_as_pnpm_init_writes_it_is_prepared_again_and_installs_from_the_machines_mirror() {
    let mirror = Server::start();
    let manager = json!({"name": "pnpm", "version": "12.31.0", "onFail": "download"});
    let package = json!({
        "name": "till", "version": "1.0.0", "devEngines": {"packageManager": manager},
        "scripts": {"prepare": "cp source.js half.js", "test": "node --test"},
    });
    let files = [("source.js", HALF), ("test/half.test.js", NODE_TESTS), (".gitignore", "half.js\nnode_modules\n")];
    let repo = Repo::new(&[&files[..], &[("package.json", &*package.to_string())]].concat());
    repo.edit("source.js", "/ 2", "/ 5").check().is("fail").lists("regressed", &["test/half.test.js > half > of ten"]);
    repo.edit("source.js", "/ 2", "* 0.5").check().is("pass");

    let url = format!("http://localhost:{}/", mirror.port);
    let script = format!("npm_config_registry={url} pnpm view halver; pnpm config get fetch-retries");
    let said = repo.inside(&["--record", "--allow", &format!("localhost:{}", mirror.port)], &script);
    assert!(said.out.ends_with("0\n") && mirror.requests().iter().any(|asked| asked.contains("/halver")), "{said:?}");
}

#[test]
fn yarn_runs_the_dependants_of_a_red_package() {
    let repo = red_workspace(&json!({}), "workspace:*", &[("yarn.lock", ""), (".yarnrc.yml", "")]);
    sees_past_a_red_package(&repo);
    // Yarn runs `exit` itself, so its status cannot be hidden, and the third package is skipped.
    repo.edit("packages/b/package.json", "node --test", "node --test && exit 1").commit();
    repo.edit("packages/c/check.js", "0", "1").check().is("review").finds("incomplete", &["packages/c"]);
}

#[test]
fn turbo_keeps_the_reporter_and_replays_nothing() {
    let scripts = json!({"test": "turbo run test"});
    let root = json!({"packageManager": "npm@10.8.2", "scripts": scripts, "devDependencies": {"turbo": "2"}});
    // The inputs leave out the sources, and the build fills the cache.
    let turbo = json!({"tasks": {"test": {"dependsOn": ["^test"], "inputs": ["package.json"]}}}).to_string();
    let policy = "build = 'turbo run test --filter=c --only || true'\nenv = { TURBO_TELEMETRY_DISABLED = '1' }";
    let more = [("turbo.json", &*turbo), ("proofbox.toml", policy), (".gitignore", "node_modules\n.turbo\n")];
    sees_past_a_red_package(&red_workspace(&root, "*", &more));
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
