// Loaded into every Node process of a test run. Makes jest, vitest, mocha, AVA and tape report, however they were started.
"use strict";
const Module = require("module");
const { existsSync, realpathSync } = require("fs");
const { isMainThread } = require("worker_threads");
const canary = require("./canary.cjs");
const lines = require("./lines.cjs");
const { begin, selection } = require("./report.cjs");

/**
 * Adds options to the runner's command line, in place of those that `unwanted` matches.
 * @param {RegExp} unwanted
 * @param {RegExp} withValue Matches an option, a space and the next word, if that word is the option's value.
 * @param {string[]} options
 */
function override(unwanted, withValue, options) {
  const words = process.argv.slice(2);
  const kept = words.filter((word, at) => !unwanted.test(word) && !withValue.test(`${words[at - 1]} ${word}`));
  const end = kept.includes("--") ? kept.indexOf("--") : kept.length;
  process.argv.splice(2, Infinity, ...kept.slice(0, end), ...options, ...kept.slice(end));
}

/** @returns {string} */
function program() {
  try {
    return realpathSync(process.argv[1] || "");
  } catch {
    return process.argv[1] || "";
  }
}

/**
 * Makes jest or vitest run what proofbox asked for.
 * @param {string} runner
 * @param {(seed: string) => string[]} shuffleOptions
 * @param {(path: string) => string} fileFilter
 */
function select(runner, shuffleOptions, fileFilter) {
  const titles = selection(`${runner}-titles`);
  const [files, seed] = [titles ? `${runner}-files` : "files", "seed"].map(selection);
  if (titles) override(/^(--testNamePattern|-t)(=|$)/, /^(--testNamePattern|-t) /, [`--testNamePattern=${titles}`]);
  if (seed) override(/^--(sequence\.)?seed(=|$)/, /^--(sequence\.)?seed /, shuffleOptions(seed));
  // The files may all belong to another package of the workspace.
  if (files) override(/^--passWithNoTests(=|$)/, /^$/, ["--passWithNoTests=true", ...files.split("\n").map(fileFilter)]);
}

/**
 * Calls `patch` with the CommonJS module whose path matches, once it is loaded.
 * @param {RegExp} path
 * @param {(module: any) => void} patch
 */
function onLoad(path, patch) {
  const loader = /** @type {any} */ (Module).prototype;
  const load = loader.load;
  loader.load = function (/** @type {string} */ file) {
    const loaded = load.call(this, file);
    if (path.test(file)) patch(this);
    return loaded;
  };
}

function attach() {
  const path = program();
  if (process.argv.some((word) => /^--(version|help|listTests|showConfig)$/.test(word))) return;
  if (path.includes("/.node-spawn-wrap-")) {
    // Before version 15, nyc starts each program through a script, which then makes the program the main module.
    const { runMain } = Module;
    Module.runMain = (...given) => {
      if (program() !== path) attach();
      runMain(...given);
    };
  } else if (/\/(jest|jest-cli)\/bin\/jest\.js$|\/react-scripts\/scripts\/test\.js$/.test(path)) {
    const options = ["--json", `--outputFile=${begin("jest")}`, "--bail=0", "--watchAll=false"];
    override(/^(--(json|outputFile|bail|watch|watchAll)|-b)(=|$)/, /^--outputFile |^(--bail|-b) (\d+|true|false)$/, options);
    select("jest", (seed) => ["--randomize", `--seed=${seed}`], (file) => file.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  } else if (/\/vitest\/vitest\.mjs$/.test(path)) {
    const options = ["--run", "--reporter=default", "--reporter=json", `--outputFile.json=${begin("vitest.jest")}`];
    // Before 0.31, vitest has no `--bail`, and cannot load the canary's reporter.
    const [major, minor] = require(path.replace(/vitest\.mjs$/, "package.json")).version.split(".").map(Number);
    if (major || minor > 30) options.push(`--reporter=${__dirname}/vitest.cjs`, "--bail=0");
    override(/^--(run|reporter|outputFile[.\w]*|bail|watch)(=|$)/, /^--(reporter|outputFile[.\w]*) |^--bail \d+$/, options);
    select("vitest", (seed) => ["--sequence.shuffle.tests", `--sequence.seed=${seed}`], (file) => file);
  } else if (/\/mocha\/bin\/_?mocha(\.[cm]?js)?$/.test(path)) {
    begin("mocha.jsonl");
    // Before version 6, which brought this folder, mocha refuses `--no-bail`. The reporter switches bailing off too.
    const options = ["--reporter", `${__dirname}/mocha.cjs`, ...(existsSync(path.replace(/bin\/[^/]*$/, "lib/cli")) ? ["--no-bail"] : [])];
    override(/^(--(reporter|bail)(=|$)|-[Rb]$)/, /^(--reporter|-R) |^(--bail|-b) (true|false)$/, options);
  } else if (/\/ava\/(entrypoints\/)?cli\.m?js$/.test(path)) {
    begin("ava.jsonl");
    override(/^--(no-)?fail-fast(=|$)/, /^$/, ["--no-fail-fast"]);
    require("./ava.cjs").attach();
  } else if (/\/(playwright|@playwright\/test)\/cli\.js$/.test(path) && process.argv[2] === "test") {
    override(/^(--max-failures(=|$)|-x$)/, /^--max-failures /, ["--max-failures=0"]);
  } else {
    // tape is a library, which any script may load.
    onLoad(/\/tape\/lib\/results\.js$/, (module) => require("./tape.cjs").attach(module.exports));
    const isOwn = path.startsWith(`${process.env.PROOFBOX_CHECKOUT || "/sandbox/work"}/`);
    const isTool = path.startsWith("/") && (!isOwn || /\/(node_modules|\.yarn)\//.test(path));
    if (isTool && isMainThread) require("./launchers.cjs").attach(path);
  }
}

// Linters and formatters would object to the markers, and keep the tests from running. Another run has them.
const LINTER = /\/node_modules\/(prettier|eslint|xo|standard|oxlint|@biomejs\/biome|dprint)\//;
if (process.env.PROOFBOX_SKIPS_LINTERS && LINTER.test(program())) process.exit(0);
// `node --test` gives each file a process of its own.
if (process.env.NODE_TEST_CONTEXT && (selection("left-out") || "").split("\n").includes(program())) process.exit(0);
if (process.env.PROOFBOX_REPORT === "wanted") attach();
// Instrumented files look for the collector here. jest copies the property to the `process` that tests see.
Object.defineProperty(process, "proofboxLines", { value: lines });
if (process.env.NODE_TEST_CONTEXT) lines.followNodeTests();
require("./servers.cjs").attach();
const report = process.env.PROOFBOX_REPORT || "";
if (report.endsWith(".vitest.jest")) canary.attachToVitest();
else if (report.endsWith(".jest")) onLoad(/\/jest-circus\/(build\/)?runner\.js$/, canary.attachToJest);
if (isMainThread) process.once("exit", () => (process.env.PROOFBOX_REPORT || "").endsWith(".jsonl") && canary.check([]));
