// Reports tape's tests. Its TAP has a line for each assertion, and their names are not stable.
"use strict";
const { uptime } = require("process");
const { inspect } = require("util");
const { nameTest } = require("./lines.cjs");
const { begin, emitter, isInPart, selected, selection } = require("./report.cjs");

/** @returns {string | undefined} The project's file that is defining a test. */
function caller() {
  const paths = String(new Error().stack).match(/\/(?:sandbox\/work|proofbox\/checkout)\/[^:)\n]+/g) || [];
  return paths.find((path) => !path.includes("/node_modules/"));
}

/** @param {any} assertion */
function failure(assertion) {
  const values = ["expected", "actual"].filter((key) => key in assertion);
  const lines = [assertion.name, ...values.map((key) => `${key}: ${inspect(assertion[key], { breakLength: 200 })}`)];
  return { outcome: "failed", message: lines.join("\n").slice(0, 4000), stack: String(assertion.at || "") };
}

/** @param {any} Results */
exports.attach = (Results) => {
  const { push, close } = Results.prototype;
  /** @type {ReturnType<typeof emitter> | undefined} */
  let emit;
  /** @type {any} */
  let outermost;
  /** @type {Set<() => void>} */
  const unfinished = new Set();
  const ids = new Map();
  const selecting = selection("ids") || selection("seed");

  /** @param {any} test @param {string} id @param {string | undefined} file */
  function follow(test, id, file) {
    let result = { outcome: test._skip || test._todo || !test._cb ? "skipped" : "passed" };
    let began = 0;
    const finish = () => unfinished.delete(finish) && emit && emit("result", { id, file, seconds: uptime() - began, ...result });
    test.once("prerun", () => (began = uptime()));
    test.once("prerun", () => nameTest(id));
    test.once("prerun", () => unfinished.add(finish) && emit && emit("begin", { id, file }));
    test.on("test", (/** @type {any} */ inner) => follow(inner, `${id} > ${inner.name}`, file));
    test.on("result", (/** @type {any} */ assertion) => {
      if (typeof assertion === "string" || assertion.ok || assertion.todo || result.outcome === "failed") return;
      result = failure(assertion);
      if (!unfinished.has(finish) && emit) emit("result", { id, file, unit: "group", ...result });
    });
    test.once("end", finish);
  }

  Results.prototype.push = function (/** @type {any} */ test) {
    if (!outermost && begin("tape.jsonl")) [outermost, emit] = [this, emitter()];
    if (this === outermost) {
      const file = caller();
      if (!isInPart(file)) return;
      ids.set(test, file ? `${file} > ${test.name}` : test.name);
      follow(test, ids.get(test), file);
    }
    push.call(this, test);
    if (this === outermost && selecting) this.tests = selected(this.tests, (queued) => ids.get(queued));
  };
  Results.prototype.close = function () {
    if (this === outermost && emit && unfinished.size === 0) {
      emit("divides", { grain: "files" });
      emit("end");
    }
    return close.call(this);
  };
};
