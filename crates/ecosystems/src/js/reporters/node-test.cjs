// A reporter for `node --test`.
"use strict";
const { resolve } = require("path");
const { emitter, failure } = require("./report.cjs");

/**
 * @param {AsyncIterable<{type: string, data: any}>} events
 * @returns {AsyncGenerator<string>}
 */
module.exports = async function* report(events) {
  const emit = emitter();
  /** @type {string[]} The names of the test that is being reported, and of those around it. */
  const names = [];
  /** @type {Map<string, string>} */
  const errorOutput = new Map();
  for await (const { type, data } of events) {
    if (type === "test:start") {
      names.splice(data.nesting, Infinity, data.name);
    } else if (type === "test:stdout" || type === "test:stderr") {
      const file = resolve(data.file || "");
      if (type === "test:stderr") errorOutput.set(file, ((errorOutput.get(file) || "") + data.message).slice(-4000));
      yield data.message;
    } else if (type === "test:diagnostic" && data.message.startsWith("Error: ")) {
      // A coverage threshold that was not met, for example.
      yield `${data.message}\n`;
    } else if (type === "test:pass" || type === "test:fail") {
      const file = String(data.file || "").replace(/^file:\/\//, "");
      const { error, type: kind } = data.details;
      const skipped = (data.skip !== undefined && data.skip !== false) || (data.todo !== undefined && data.todo !== false);
      /** @type {{outcome: string, message?: string, stack?: string}} */
      let result = skipped ? { outcome: "skipped" } : error ? failure(error.cause || error) : { outcome: "passed" };
      let id = [file, ...names.slice(0, data.nesting), data.name].join(" > ");
      let unit = kind === "suite" ? "group" : "test";
      // Node makes a test of a file that defines none, or that exits before it has reported any.
      if (data.nesting === 0 && resolve(data.name) === file) {
        [id, unit] = [file, error ? "group" : "command"];
        if (error && errorOutput.has(file)) result = { ...result, message: errorOutput.get(file), stack: errorOutput.get(file) };
      }
      if (unit === "group" && (!error || skipped || error.failureType === "subtestsFailed")) continue;
      emit("result", { id, unit, file, line: data.line, ...result });
      yield `${result.outcome}: ${id}\n${result.stack ? `${result.stack}\n` : ""}`;
    }
  }
  emit("divides", { grain: "spreads" });
  emit("end");
};
