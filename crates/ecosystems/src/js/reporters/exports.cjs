// Finds the names by which outsiders call a module's functions. A function is known by the marker at its entry.
"use strict";
const { existsSync, readFileSync } = require("fs");
const { basename, dirname } = require("path");

/** @param {Function} value */
const textOf = (value) => Function.prototype.toString.call(value);

/** @param {any} value @returns {[string, PropertyDescriptor][]} */
const membersOf = (value) => Object.entries(Object.getOwnPropertyDescriptors(value)).filter(([key]) => /^[A-Za-z$][\w$]*$/.test(key));

/** A name for what has none in its module. @param {any} value @param {string} path */
function aliasFor(value, path) {
  const stem = basename(path).split(".")[0];
  const ofPackage = () => (existsSync("package.json") && JSON.parse(readFileSync("package.json", "utf8").trim()).name) || "";
  const ofFolder = () => (/^(\.|src|lib)$/.test(basename(dirname(path))) ? basename(ofPackage()) : basename(dirname(path)));
  const ofFile = (stem === "index" ? ofFolder() : stem).replace(/\W+(\w?)/g, (_, letter) => letter.toUpperCase());
  const own = typeof value === "function" && !/default|^exports$/.test(value.name) && value.name;
  return [own, ofFile, "subject"].find((name) => /^[A-Za-z]\w*$/.test(name || "") && !/^(package|default|class|function|static|delete|new|test)$/.test(name || ""));
}

/**
 * @param {string} path
 * @param {any} all What the module exports.
 * @param {{id: number, owner: string | null, is_constructor: boolean}[]} wanted
 * @param {Record<number, object | null>} found Gets each function that it lacks so far.
 */
exports.locate = (path, all, wanted, found) => {
  const isModule = all && (all.__esModule || all[Symbol.toStringTag] === "Module");
  /** @type {[any, string, string][]} The value, the key of its export, and its name. */
  const waiting = isModule ? [] : typeof all === "function" ? [[all, "", aliasFor(all, path) || ""]] : [];
  for (const key of Object(all) === all ? Object.keys(all).filter((key) => /^[A-Za-z$][\w$]*$/.test(key)) : []) {
    waiting.push([all[key], key, key === "default" ? aliasFor(all[key], path) || "" : key]);
  }
  const seen = new Set();
  for (const [value, key, name] of waiting) {
    if (Object(value) !== value || seen.has(value) || seen.size > 2000) continue;
    seen.add(value);
    /** @param {number} id @param {string} spelled */
    const note = (id, spelled) => (found[id] = found[id] || { module: `${path}#${key}`, name: spelled, is_internal: /(^|\/)(internal\/|_)/.test(path) });
    /** @param {unknown} candidate @param {string} spelled */
    const noteFunction = (candidate, spelled) => {
      const marker = typeof candidate === "function" && !/^class\b/.test(textOf(candidate)) && /\b_pb\w+\((\d+), [01],/.exec(textOf(candidate));
      if (marker) note(Number(marker[1]), spelled);
    };
    noteFunction(value, name);
    if (typeof value === "function" && value.prototype) {
      wanted.filter((one) => one.is_constructor && one.owner === value.name).forEach((one) => note(one.id, name));
      for (let own = value.prototype; own && own !== Object.prototype; own = Object.getPrototypeOf(own)) {
        for (const [member, { value: method, get }] of membersOf(own)) if (member !== "constructor") noteFunction(method || get, `${name}.${member}`);
      }
    }
    const inner = name.includes(".") ? [] : membersOf(value).filter(([member]) => member !== "prototype");
    for (const [member, field] of inner) waiting.push([field.value, key, `${name}.${member}`]);
  }
};
