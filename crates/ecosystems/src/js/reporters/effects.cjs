// Stops a call that tries to write a file, start a program or use the network, or that lists the project's files, and notes what it tried.
"use strict";
const Module = require("module");

const PROTOTYPES = [Object, Function, Array, String, Number].map((type) => ({ type, keys: new Set(Reflect.ownKeys(type.prototype)) }));

/** @type {string[] | undefined} What the current call tried. */
let tried;

/**
 * @param {any} owner
 * @param {RegExp} names
 * @param {(args: unknown[]) => boolean} isEffect
 */
function guard(owner, names, isEffect = () => true) {
  for (const name of Object.keys(owner).filter((key) => names.test(key))) {
    owner[name] = new Proxy(owner[name], {
      apply(original, receiver, args) {
        if (!tried || !isEffect(args)) return Reflect.apply(original, receiver, args);
        tried.push(`${name} ${typeof args[0] === "string" ? args[0] : ""}`.trim());
        throw new Error("stopped by proofbox");
      },
    });
  }
}

/** @param {string} folder */
function isInProject(folder) {
  const relative = require("path").relative(process.cwd(), folder);
  return !relative.startsWith("..") && !relative.includes("node_modules");
}

/** Comes before the project's code is loaded, which may keep its own references. */
exports.install = () => {
  for (const files of [require("fs"), require("fs").promises]) {
    guard(files, /^(writeFile|appendFile|createWriteStream|unlink|rm|rmdir|mkdir|mkdtemp|rename|copyFile|cp|chmod|chown|link|symlink|truncate|utimes)(Sync)?$/);
    // The two sides have other files, and list even the same ones in another order.
    guard(files, /^(readdir|opendir)(Sync)?$/, (args) => isInProject(String(args[0]).replace(/^file:\/\//, "")));
    guard(files, /^open(Sync)?$/, (args) => /[wa+]/.test(typeof args[1] === "string" ? args[1] : ""));
  }
  guard(require("child_process"), /^(exec|spawn|fork)/);
  guard(require("net").Socket.prototype, /^connect$/);
  guard(require("net").Server.prototype, /^listen$/);
  guard(globalThis, /^fetch$/);
  guard(process, /^(exit|kill|chdir)$/);
  // Waiting would use up the time.
  globalThis.setTimeout = new Proxy(setTimeout, {
    apply: (original, receiver, [task, delay, ...rest]) => Reflect.apply(original, receiver, [task, tried ? Math.min(delay, 1) : delay, ...rest]),
  });
  Module.syncBuiltinESMExports();
};

exports.begin = () => void (tried = []);

/** Takes back what the call added to a built-in prototype, which later calls would see. @returns {string | undefined} */
exports.end = () => {
  const all = tried || [];
  tried = undefined;
  for (const { type, keys } of PROTOTYPES) {
    for (const key of Object.keys(type.prototype).filter((key) => !keys.has(key))) {
      all.push(`setting ${type.name}.prototype.${key}`);
      Reflect.deleteProperty(type.prototype, key);
    }
  }
  return all[0];
};

/** What the project's code added while it was loaded stays. */
exports.acceptPrototypes = () => PROTOTYPES.forEach(({ type, keys }) => Object.keys(type.prototype).forEach((key) => keys.add(key)));
