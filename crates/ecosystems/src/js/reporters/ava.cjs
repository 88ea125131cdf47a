// Reports AVA's tests, from the messages that its workers send. AVA takes no reporter of another's, and its TAP names a
// test's file only if there are several.
"use strict";
const { ChildProcess } = require("child_process");
const { Worker } = require("worker_threads");
const { emitter } = require("./report.cjs");

const FAILURES_OF_A_FILE = /^(hook-failed|uncaught-exception|unhandled-rejection|internal-error|missing-ava-import|process-exit)$/;

/** @param {any} event */
function failure(event) {
  const error = event.err || { message: event.type };
  const values = (error.formattedDetails || error.values || []).map((/** @type {any} */ one) => `${one.label}\n${one.formatted}`);
  const message = [error.message, ...values].filter(Boolean).join("\n") || event.type;
  const { file, line } = error.source || {};
  const stack = `${file ? `at ${file.replace(/^file:\/\//, "")}:${line}:1\n` : ""}${error.stack || ""}`;
  return { outcome: "failed", message: message.slice(0, 4000), stack: stack.slice(0, 8000) };
}

exports.attach = () => {
  const emit = emitter();
  /** @type {Map<string, string>} The file of each test that has no result yet. */
  const unfinished = new Map();
  const failedFiles = new Set();

  /** @param {any} event */
  function record(event) {
    const { type, testFile: file } = event;
    const id = `${file} > ${event.title}`;
    if (type === "selected-test" && (event.skip || event.todo)) {
      emit("result", { id, file, outcome: "skipped" });
    } else if (type === "selected-test") {
      unfinished.set(id, file);
      emit("begin", { id, file });
    } else if (type === "test-passed" || type === "test-failed") {
      unfinished.delete(id);
      // `test.failing` passes by failing, and so vouches for nothing.
      const result = type === "test-failed" ? failure(event) : { outcome: event.knownFailing ? "skipped" : "passed" };
      emit("result", { id, file, seconds: (event.duration || 0) / 1000, ...result });
    } else if (FAILURES_OF_A_FILE.test(type)) {
      failedFiles.add(file);
      emit("result", { id: file, file, unit: "group", ...failure(event) });
    }
  }

  for (const prototype of /** @type {any[]} */ ([ChildProcess.prototype, Worker.prototype])) {
    const deliver = prototype.emit;
    prototype.emit = function (/** @type {string} */ name, /** @type {any[]} */ ...given) {
      // AVA's own listener adds the file to the event.
      const isHeard = deliver.call(this, name, ...given);
      if (name === "message" && given[0] && given[0].ava && given[0].ava.testFile) record(given[0].ava);
      return isHeard;
    };
  }
  process.once("exit", () => [...unfinished.values()].every((file) => failedFiles.has(file)) && emit("end"));
};
