// Turns JavaScript's values into proofbox's. It tells types by their tags, since jest gives each test file its own classes.
"use strict";

const MAX_PARTS = 1500;
const MAX_TEXT = 20000;
const MAX_DEPTH = 12;

/** @param {unknown} value */
const tagOf = (value) => Object.prototype.toString.call(value).slice(8, -1);

/** Half of a surrogate pair cannot be sent. @param {string} text */
const sendable = (text) => (/[\ud800-\udfff]/u.test(text) ? JSON.stringify(text) : text).slice(0, MAX_TEXT).replace(/[\ud800-\udfff]/gu, "");

/** @param {object} value */
function isPlain(value) {
  const prototype = Object.getPrototypeOf(value);
  return tagOf(value) === "Object" && (!prototype || (!Object.getPrototypeOf(prototype) && !Object.keys(prototype).length));
}

/** @param {string} name @param {unknown[]} args */
const made = (name, args) => ({ made: { call: { name: { module: "", name }, args } } });

/**
 * @param {unknown} root
 * @param {(value: any, encode: (inner: unknown) => unknown, depth: number) => unknown} own Goes first, for numbers, objects
 *   and functions. It gives `undefined` to leave a value to this function.
 */
function encoded(root, own) {
  let parts = 0;
  /** @type {unknown[]} */
  const open = [];
  /** @param {any} value @returns {unknown} */
  function ofObject(value) {
    const tag = tagOf(value);
    if (Array.isArray(value)) return { list: Array.from(value, encode) };
    if (tag === "Date") return made("Date", [isNaN(value) ? { float: "NaN" } : { int: value.getTime() }]);
    if (tag === "RegExp") return { code: String(value) };
    if (tag === "Set") return { set: Array.from(value, encode) };
    if (tag === "Map") return made("Map", [{ list: Array.from(value, (pair) => ({ tuple: pair.map(encode) })) }]);
    if (tag === "URL" || tag === "URLSearchParams") return made(tag, [encode(String(value))]);
    if (Buffer.isBuffer(value)) return { bytes: [...value.subarray(0, MAX_TEXT)] };
    if (tag.endsWith("Array")) return made(tag, [encode([...value])]);
    if (!isPlain(value)) return { opaque: typeof value === "function" ? "function" : tag };
    const fields = Object.entries(Object.getOwnPropertyDescriptors(value)).filter(([, field]) => field.enumerable);
    return { map: fields.map(([key, field]) => [encode(key), field.get ? { opaque: "getter" } : encode(field.value)]) };
  }
  /** @param {any} value @returns {unknown} */
  function encode(value) {
    if (++parts > MAX_PARTS) throw new RangeError("too large");
    if (value === null || value === undefined) return String(value);
    if (typeof value === "string") return { text: sendable(value) };
    if (typeof value === "boolean") return { bool: value };
    if (typeof value === "bigint") return { code: `${value}n` };
    if (typeof value === "symbol") return { opaque: "symbol" };
    if (typeof value === "number") return own(value, encode, 0) || (Number.isSafeInteger(value) ? { int: value } : { float: String(value) });
    if (open.includes(value) || open.length > MAX_DEPTH) return { opaque: "cycle" };
    open.push(value);
    try {
      return own(value, encode, open.length) || ofObject(value);
    } finally {
      open.pop();
    }
  }
  try {
    return encode(root);
  } catch {
    return { opaque: tagOf(root) };
  }
}

module.exports = { encoded, isPlain, sendable, tagOf };
