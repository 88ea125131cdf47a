// Writes events to a file outside the project, so that nothing a test prints can pass for a result.
"use strict";
// Taken now, because tests replace them with mocks.
const { appendFileSync, writeFileSync } = require("fs");
const { stringify } = JSON;

/**
 * Only the outermost runner reports. One that a test starts is that test's business.
 * @param {string} extension
 * @returns {string | undefined} The report's path.
 */
exports.begin = (extension) => {
  if (process.env.PROOFBOX_REPORT !== "wanted") return undefined;
  const path = `/proofbox/out/${Date.now()}000000-${process.pid}.${extension}`;
  writeFileSync(path, "");
  process.env.PROOFBOX_REPORT = path;
  return path;
};

/** @returns {(event: string, fields?: object) => void} */
exports.emitter = () => {
  const path = process.env.PROOFBOX_REPORT || "";
  return (event, fields) => appendFileSync(path, `${stringify({ event, ...fields })}\n`);
};

/**
 * @param {any} error
 * @returns {{outcome: string, message: string, stack: string}}
 */
exports.failure = (error) => ({
  outcome: "failed",
  message: String((error && error.message) || error).slice(0, 4000),
  stack: String((error && error.stack) || "").slice(-8000),
});
