// Writes events to a file outside the project, so that nothing a test prints can pass for a result.
"use strict";
// Taken now, because tests replace them with mocks.
const { appendFileSync, existsSync, readFileSync, writeFileSync } = require("fs");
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

/**
 * @param {string} name
 * @returns {string | undefined} A part of what proofbox asked to be run, if it asked.
 */
exports.selection = (name) => {
  const path = `/proofbox/select/${name}`;
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
};

/** @type {{only: boolean, files: string[]} | undefined} */
let part;

/**
 * @param {string | undefined} file
 * @returns {boolean} Whether the tests of this file are in the share of the suite that proofbox asked for.
 */
exports.isInPart = (file) => {
  part = part || JSON.parse(exports.selection("part") || '{"only": false, "files": []}');
  return !part || part.files.includes(file || "") === part.only;
};

/**
 * The tests that proofbox asked for, in the order of its seed. A test's rank does not depend on the others.
 * @template Test
 * @param {Test[]} tests
 * @param {(test: Test) => string} idOf
 * @param {boolean} keepAll
 * @returns {Test[]}
 */
exports.selected = (tests, idOf, keepAll = false) => {
  const [ids, seed] = [exports.selection("ids"), exports.selection("seed")];
  const wanted = (/** @type {string} */ id) => (ids || "").split("\n").some((line) => id.endsWith(line.split(" > ", 2).join(" > ")));
  const kept = tests.filter((test) => keepAll || ids === undefined || wanted(idOf(test)));
  const rank = (/** @type {Test} */ test) => require("crypto").createHash("sha256").update(seed + idOf(test)).digest("hex");
  return seed === undefined ? kept : kept.sort((one, other) => rank(one).localeCompare(rank(other)));
};
