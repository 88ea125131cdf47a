// Records the calls that tests make into the project's functions. An object is recorded as the call that made it and the
// methods that other files called on it since.
"use strict";
// Taken now, because tests replace them with mocks.
const { appendFileSync } = require("fs");
const { stringify } = JSON;
const { encoded, isPlain } = require("./values.cjs");

const PATH = `${process.env.PROOFBOX_OUT || "/proofbox/out"}/calls`;
const MAX_STEPS = 12;
const MAX_LINE = 8000;

/** @type {WeakMap<object, {call: object, then: object[]}>} */
const histories = new WeakMap();
/** @type {Set<string>} */
const written = new Set();

/** A function is kept as its text, which works wherever it uses nothing around it. @param {any} value */
function argument(value) {
  const history = histories.get(value);
  if (history) return { made: { call: history.call, then: [...history.then] } };
  const text = typeof value === "function" && !value.mock ? Function.prototype.toString.call(value) : "";
  if (text.includes("[native code]")) return value.name in globalThis ? { code: value.name } : undefined;
  const isPortable = /^(async\s*)?(function\b|\(|[\w$]+\s*=>)/.test(text) && !/\b(t\.\w+|assert|expect|done|_pb\w+|__vi\w+)\b/.test(text);
  return isPortable && text.length < 300 ? { code: text.replace(/^\s+/gm, " ").replace(/\s*\/\/ .*$/gm, "").replace(/([;{,])\n/g, "$1") } : undefined;
}

/** The names of an object's class, and of those that it derives from. @param {object} object */
function classNames(object) {
  const names = [];
  for (let prototype = Object.getPrototypeOf(object); prototype; prototype = Object.getPrototypeOf(prototype)) {
    names.push(prototype.constructor && prototype.constructor.name);
  }
  return names.join(" ");
}

/** Whether the function that is being entered was called from its own file. */
function isCalledFromInside() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (/** @type {Error} */ _, /** @type {unknown} */ frames) => frames, stackTraceLimit: 8 });
  const frames = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  // The collector is a function of the instrumented file too.
  const files = frames.map((frame) => frame.getFileName()).filter((file) => file && !file.startsWith(__dirname));
  return files[1] === files[2];
}

/**
 * @param {number} id
 * @param {string} kind `function`, `new` or `method`.
 * @param {any} receiver
 * @param {ArrayLike<unknown>} values
 */
exports.record = (id, kind, receiver, values) => {
  if (kind !== "function" && (Object(receiver) !== receiver || receiver.globalThis)) return;
  // A class without a constructor of its own is first seen in a method.
  const isNewToUs = kind === "method" && !histories.has(receiver) && !isPlain(receiver) && receiver.constructor.length === 0;
  if (isNewToUs) histories.set(receiver, { call: { name: { module: "?", name: classNames(receiver) } }, then: [] });
  const name = kind === "new" ? { module: "?", name: classNames(receiver) } : undefined;
  const call = { function: id, name, args: Array.from(values, (value) => encoded(value, argument)) };
  const line = stringify({ call, receiver: kind === "method" ? encoded(receiver, argument) : undefined });
  const history = kind === "method" && histories.get(receiver);
  if (kind === "new") histories.set(receiver, { call, then: [] });
  if (history && history.then.length < MAX_STEPS && !isCalledFromInside()) history.then.push(call);
  if (line.length > MAX_LINE || written.has(line)) return;
  written.add(line);
  appendFileSync(PATH, `${line}\n`);
};
