// A mocha reporter.
"use strict";
const { nameTest } = require("./lines.cjs");
const { emitter, failure, isInPart, selected, selection } = require("./report.cjs");

/** @param {any} suite */
function select(suite) {
  suite.tests = selected(suite.tests.filter((/** @type {any} */ test) => isInPart(test.file)), (/** @type {any} */ test) => test.fullTitle());
  suite.suites = selected(suite.suites, (/** @type {any} */ inner) => inner.fullTitle(), true);
  suite.suites.forEach(select);
}

/** @param {any} suite A suite may have called `this.bail(true)`. */
function keepGoing(suite) {
  suite.bail(false);
  suite.suites.forEach(keepGoing);
}

/** @param {any} runner */
module.exports = function Reporter(runner) {
  const emit = emitter();
  keepGoing(runner.suite);
  if (selection("ids") || selection("seed") || selection("part")) select(runner.suite);
  emit("divides", { grain: runner.isParallelMode && runner.isParallelMode() ? "whole" : "files" });
  const print = process.stdout.write.bind(process.stdout);
  /** @param {any} test @param {{outcome: string, stack?: string}} result */
  const report = (test, result) => {
    const group = test.type === "hook";
    const id = (group ? test.parent.fullTitle() : test.fullTitle()) || test.title;
    emit("result", { id, unit: group ? "group" : "test", file: test.file || (test.parent || {}).file, seconds: (test.duration || 0) / 1000, ...result });
    print(`${result.outcome}: ${id}\n${result.stack ? `${result.stack}\n` : ""}`);
  };
  runner.on("test", (/** @type {any} */ test) => emit("begin", { id: test.fullTitle(), file: test.file }));
  runner.on("test", (/** @type {any} */ test) => nameTest(test.fullTitle()));
  runner.on("test end", () => nameTest(""));
  runner.on("pass", (/** @type {any} */ test) => report(test, { outcome: "passed" }));
  runner.on("pending", (/** @type {any} */ test) => report(test, { outcome: "skipped" }));
  runner.on("fail", (/** @type {any} */ test, /** @type {any} */ error) => report(test, failure(error)));
  runner.once("end", () => emit("end"));
};
