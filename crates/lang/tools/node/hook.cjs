// Loaded into every Node process of a test run. Makes jest, vitest, mocha and tape report, however they were started.
"use strict";
const Module = require("module");
const { realpathSync } = require("fs");
const { begin, emitter, selection } = require("./report.cjs");

/**
 * Adds options to the runner's command line, in place of those that `unwanted` matches.
 * @param {RegExp} unwanted
 * @param {RegExp} takesValue
 * @param {string[]} options
 */
function override(unwanted, takesValue, options) {
  const words = process.argv.slice(2);
  const kept = words.filter((word, at) => !unwanted.test(word) && !takesValue.test(words[at - 1] || ""));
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
 * The options with which jest or vitest runs what proofbox asked for.
 * @param {(seed: string) => string[]} shuffling
 * @returns {string[]}
 */
function selecting(shuffling) {
  const [titles, files, seed] = ["titles", "files", "seed"].map(selection);
  return [...(titles ? [`--testNamePattern=${titles}`] : []), ...(seed ? shuffling(seed) : []), ...(files ? files.split("\n") : [])];
}

/** Says so if any of some assertions that cannot hold no longer throws. */
function releaseCanary() {
  const assert = require("assert");
  /** @type {((library: any) => void)[]} */
  const wrong = [(it) => it.strictEqual(1, 2), (it) => it.equal(1, 2), (it) => it.deepStrictEqual([1], [2]), (it) => it.deepEqual([1], [2]), (it) => it.ok(false, "no"), (it) => it.throws(() => {})];
  const passes = (/** @type {() => void} */ attempt) => {
    try {
      attempt();
      return true;
    } catch {
      return false;
    }
  };
  const reporting = (process.env.PROOFBOX_REPORT || "").endsWith(".jsonl");
  if (reporting && [assert, assert.strict].some((library) => wrong.some((claim) => passes(() => claim(library))))) emitter()("canary-passed");
}

function attach() {
  const path = program();
  if (process.argv.some((word) => /^--(version|help|listTests|showConfig)$/.test(word))) return;
  if (/\/(jest|jest-cli)\/bin\/jest\.js$|\/react-scripts\/scripts\/test\.js$/.test(path)) {
    const options = ["--json", `--outputFile=${begin("jest")}`, "--bail=0", "--watchAll=false"];
    options.push(...selecting((seed) => ["--randomize", `--seed=${seed}`]));
    override(/^(--(json|outputFile|bail|watch|watchAll)(=|$)|-b$)/, /^--outputFile$/, options);
  } else if (/\/vitest\/vitest\.mjs$/.test(path)) {
    const options = ["--run", "--reporter=default", "--reporter=json", `--outputFile.json=${begin("jest")}`, "--bail=0"];
    options.push(...selecting((seed) => ["--sequence.shuffle.tests", `--sequence.seed=${seed}`]));
    override(/^--(run|reporter|outputFile[.\w]*|bail|watch)(=|$)/, /^--(reporter|outputFile[.\w]*|bail)$/, options);
  } else if (/\/mocha\/bin\/_?mocha(\.[cm]?js)?$/.test(path)) {
    begin("jsonl");
    override(/^(--(reporter|bail)(=|$)|-[Rb]$)/, /^(--reporter|-R)$/, ["--reporter", `${__dirname}/mocha.cjs`, "--no-bail"]);
  } else {
    // tape is a library, which any script may load.
    const loader = /** @type {any} */ (Module).prototype;
    const load = loader.load;
    loader.load = function (/** @type {string} */ file) {
      const loaded = load.call(this, file);
      if (file.endsWith("/tape/lib/results.js")) require("./tape.cjs").attach(this.exports);
      return loaded;
    };
  }
}

// `node --test` gives each file a process of its own.
if (process.env.NODE_TEST_CONTEXT && (selection("left-out") || "").split("\n").includes(program())) process.exit(0);
if (process.env.PROOFBOX_REPORT === "wanted") attach();
if (require("worker_threads").isMainThread) process.once("exit", releaseCanary);
