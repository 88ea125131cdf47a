// Records which markers run, and under which test.
"use strict";
// Taken now, because tests replace them with mocks.
const { closeSync, existsSync, openSync, writeSync } = require("fs");
const calls = require("./calls.cjs");

const PATH = `${process.env.PROOFBOX_OUT || "/proofbox/out"}/lines`;
const JEST = Symbol.for("$$jest-matchers-object");
/** After this many runs of a marker, one more is recorded without a test, and no further ones. */
const MAX_RUNS = 100000;

/** How many calls are recorded: of one function in one test, of one function, and in all. */
const MAX_CALLS = [60, 500, 6000];
let recordedCalls = 0;

/** The test that mocha, tape or `node:test` is running in this process. */
let running = "";

/** Empty if the runner does not tell. */
exports.currentTest = () => running;

/** @param {string} id Empty between tests. */
exports.nameTest = (id) => void (running = id);

/**
 * @param {any} task One of vitest's tests or suites.
 * @returns {string}
 */
function vitestId(task) {
  return task.filepath || `${vitestId(task.suite || task.file)} ${task.name}`;
}

/**
 * @param {any} scope The globals of the instrumented file, which jest makes anew for each test file.
 * @returns {(marker: number, call: any[]) => void} At a function's entry, `call` says whether the function changed, its
 *   kind, its receiver and its arguments.
 */
exports.recorder = (scope) => {
  const [jest, vitest] = [scope[JEST], scope.__vitest_worker__];
  /** @type {number[]} */
  const runs = [];
  /** @type {unknown[]} */
  const lastTest = [];
  /** @type {[number, number][]} */
  const callCounts = [];
  return (marker, [isChanged, kind, receiver, values]) => {
    const count = (runs[marker] = (runs[marker] || 0) + 1);
    if (count > MAX_RUNS) return;
    const worker = vitest && (scope.__vitest_worker__ || vitest);
    const task = worker && worker.current && worker.current.type === "test" && worker.current;
    const test = count < MAX_RUNS && (task || (!vitest && jest && jest.state.currentTestName) || running);
    const isKnown = lastTest[marker] === test;
    lastTest[marker] = test;
    if (kind && kind !== "private") {
      const [inTest, inAll] = callCounts[marker] || [0, 0];
      const counts = [isKnown && test ? inTest : 0, inAll, recordedCalls];
      if (counts.every((count, place) => count < MAX_CALLS[place])) {
        [callCounts[marker], recordedCalls] = [[counts[0] + 1, inAll + 1], recordedCalls + 1];
        calls.record(marker, kind, receiver, values);
      }
    }
    if (isKnown || (kind && !isChanged)) return;
    const id = !test ? "" : task ? vitestId(task) : running || `${jest.state.testPath} ${test}`;
    const file = openSync(PATH, "a");
    writeSync(file, `${marker} ${id.replace(/\n/g, " ")}\n`);
    closeSync(file);
  };
};

/**
 * @param {any} test One of `node:test`'s tests or suites.
 * @returns {string}
 */
function nodeId(test) {
  const file = String((test.loc && test.loc.file) || "").replace(/^file:\/\//, "");
  return `${test.parent && test.parent.parent ? nodeId(test.parent) : file} ${test.name}`;
}

/** `node:test` tells only its reporters, in another process, which test runs. So its class of tests is patched. */
exports.followNodeTests = () => {
  if (!existsSync(PATH)) return;
  /** @type {Set<any>} */
  const unfinished = new Set();
  const update = () => {
    const innermost = [...unfinished].filter((test) => ![...unfinished].some((other) => other.parent === test));
    running = innermost.length === 1 ? nodeId(innermost[0]) : "";
  };
  const hook = require("async_hooks").createHook({
    init(_id, type, _trigger, resource) {
      if (type !== "Test" || resource.constructor.name !== "Test") return;
      hook.disable();
      const prototype = Object.getPrototypeOf(resource);
      const run = prototype.run;
      /** @this {any} @param {unknown[]} parameters */
      prototype.run = function (...parameters) {
        if (!this.parent || Object.getPrototypeOf(this) !== prototype) return run.apply(this, parameters);
        const postRun = this.postRun;
        this.postRun = (/** @type {unknown[]} */ ...rest) => (unfinished.delete(this), update(), postRun.apply(this, rest));
        unfinished.add(this);
        update();
        return run.apply(this, parameters);
      };
    },
  });
  hook.enable();
};
