// Describes what a caller can see of a result or an error.
"use strict";
const { encoded, isPlain, sendable, tagOf } = require("./values.cjs");

const MAX_ITEMS = 50;
/** What Node itself says of code that went wrong. */
const ACCIDENT = /is not (a function|iterable|defined|a constructor|valid JSON)|^Cannot (read|set|use|convert|destructure|create|assign|access|mix)|^Invalid (array|string|count|time|regular|code point)|in JSON|of JSON|^URI malformed|^Reduce of empty|\(\) \w+ argument must|called on|^Assignment to/;

/** @param {any} value */
const isIterator = (value) => Object(value) === value && typeof value.next === "function" && typeof value[Symbol.iterator] === "function";

/** Its first items, and the name of the conversion that gives them. @param {any} iterator @returns {[string, unknown[]]} */
function drained(iterator) {
  const items = [];
  for (const item of iterator) if (items.push(item) > MAX_ITEMS) return ["first()", items.slice(0, MAX_ITEMS)];
  return ["list()", items];
}

/** @param {any} value @param {(inner: unknown) => unknown} encode @param {number} depth */
function shown(value, encode, depth) {
  if (typeof value === "number") return { float: String(value) };
  if (typeof value === "function") return undefined;
  const fields = Object.keys(value).filter((key) => value[key] !== undefined && !(Array.isArray(value) && /^\d+$/.test(key)));
  if (isIterator(value)) return { object: ["iterator", [drained(value)].map(([conversion, items]) => [conversion, encode(items)])] };
  if (isPlain(value) && !(fields.some((key) => key.startsWith("_")) && fields.some((key) => typeof value[key] === "function"))) return { map: fields.map((key) => [encode(key), encode(value[key])]) };
  if (!["Object", "Error"].includes(tagOf(value)) && !(Array.isArray(value) && fields.length > 0)) return undefined;
  /** @type {[string, () => unknown][]} */
  const views = fields.map((key) => [key, () => value[key]]);
  if (tagOf(value) === "Error") views.push(["message", () => value.message]);
  if (typeof value[Symbol.iterator] === "function") views.push(["list()", () => drained(value)[1]]);
  for (let own = Object.getPrototypeOf(value); own && own !== Object.prototype && !Array.isArray(value) && depth < 3; own = Object.getPrototypeOf(own)) {
    for (const [key, member] of Object.entries(Object.getOwnPropertyDescriptors(own))) {
      if (member.get && depth < 2) views.push([key, () => value[key]]);
      if (key === "toString" || key === "toJSON") views.push([`${key}()`, () => value[key]()]);
    }
  }
  /** @param {() => unknown} view */
  const attempt = (view) => {
    try {
      return view();
    } catch (error) {
      return String(error);
    }
  };
  return { object: [String((value.constructor && value.constructor.name) || "Object"), views.map(([key, view]) => [sendable(key), encode(attempt(view))])] };
}

/** @param {unknown} value */
const described = (value) => encoded(value, shown);

/** @param {any} error */
function raised(error) {
  const message = sendable(String(Object(error) === error ? error.message : error));
  if (message.startsWith("Maximum call stack")) return "crashed";
  const classes = [];
  for (let own = Object.getPrototypeOf(Object(error)); own; own = Object.getPrototypeOf(own)) classes.push(String(own.constructor.name));
  const isBuiltIn = /^(Type|Range|Reference|Syntax|URI)Error$/.test(classes[0]);
  return { raised: { classes, message, is_deliberate: !isBuiltIn || !(ACCIDENT.test(message) || /^ERR_INVALID_ARG|^ERR_OUT_OF/.test(error.code)) } };
}

/** An error's numbers, flags and short codes. Other fields mostly repeat the message, or hold the input. @param {any} error */
function fieldsOf(error) {
  const kept = Object.entries(Object(error)).filter(([, value]) => Object(value) !== value && !String(value).includes(" "));
  return { object: ["error", typeof error === "string" ? [] : kept.map(([key, value]) => [key, described(value)])] };
}

module.exports = { MAX_ITEMS, described, drained, fieldsOf, isIterator, raised };
