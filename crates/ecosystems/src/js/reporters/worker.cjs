// Makes the calls that proofbox asks for, one on each line of its input, and says what each did. proofbox itself
// ends a call that never gives way.
"use strict";
const { join } = require("path");
const { createInterface } = require("readline");
const effects = require("./effects.cjs");
const { locate } = require("./exports.cjs");
const { load } = require("./modules.cjs");
const { MAX_ITEMS, described, drained, fieldsOf, isIterator, raised } = require("./results.cjs");

const [write, realSetTimeout, { parse, stringify }] = [process.stdout.write.bind(process.stdout), setTimeout, JSON];
const TIMED_OUT = Symbol("timed out");

/** @type {Set<number>} */
const markers = new Set();
/** @type {Map<string, {exports: any} | undefined>} */
const modules = new Map();
let randomState = 0;

/** @param {string} path */
async function moduleAt(path) {
  if (!modules.has(path)) modules.set(path, await load(join(process.env.PROOFBOX_WORK || "", path)));
  return modules.get(path);
}

/** @param {number} seconds @param {unknown} promise */
function settled(seconds, promise) {
  /** @type {NodeJS.Timeout} */
  let timer;
  const late = new Promise((_, reject) => (timer = realSetTimeout(reject, seconds * 1000, TIMED_OUT)));
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

/** @param {any} iterator */
async function drainedLater(iterator) {
  const items = [];
  for await (const item of iterator) if (items.push(item) === MAX_ITEMS) break;
  return items;
}

/** @param {any} request @param {any} outcome */
async function call({ imports, setup, call: code, watched, seconds }, outcome) {
  const values = [];
  for (const [module] of imports) {
    const [path, key] = module.split("#");
    const all = /** @type {any} */ (await moduleAt(path)).exports;
    values.push(key ? all[key] : all);
  }
  const variables = watched.map((/** @type {string[]} */ [key, name]) => `${stringify(key)}: ${name}`);
  const prepare = new Function(...imports.map((/** @type {string[]} */ pair) => pair[1]), `${setup}\nreturn [() => ${code}, {${variables}}];`);
  let [hasBegun, watching] = [false, {}];
  try {
    effects.begin();
    const [callIt, variablesOfCall] = prepare(...values);
    [hasBegun, watching] = [true, variablesOfCall];
    write("\n\x02\n");
    let value = callIt();
    if (Object(value) === value && (typeof value.then === "function" || Symbol.asyncIterator in value)) {
      outcome.through.push(value.then ? "await" : "async list()");
      value = await settled(seconds, value.then ? value : drainedLater(value));
    }
    if (isIterator(value)) [outcome.through[outcome.through.push("list()") - 1], value] = drained(value);
    outcome.end = { returned: described(value) };
  } catch (/** @type {any} */ error) {
    const missing = /^(.*) is not a (function|constructor)$/.exec(error && error.message);
    const isUnfit = !hasBegun || (missing && code.replace(/^new /, "").startsWith(`${missing[1]}(`));
    outcome.end = isUnfit ? "unfit" : error === TIMED_OUT ? "hung" : raised(error);
    outcome.variables.error = fieldsOf(error);
  } finally {
    Object.entries(watching).forEach(([key, variable]) => (outcome.variables[key] = described(variable)));
    const effect = effects.end();
    if (effect && hasBegun) outcome.end = { effect };
  }
}

/** @param {any} request */
async function run(request) {
  const [outcome, began] = [{ end: /** @type {unknown} */ ("unfit"), through: [], variables: {} }, process.cpuUsage()];
  markers.clear();
  randomState = request.seed;
  await call(request, outcome).catch(() => {});
  const { user, system } = process.cpuUsage(began);
  return { ...outcome, markers: [...markers], micros: Math.max(user + system, outcome.end === "hung" ? request.seconds * 1e6 : 0) };
}

/** @param {{id: number, path: string, owner: string | null, is_constructor: boolean}[]} functions */
async function loadAll(functions) {
  /** @type {Record<number, object | null>} */
  const found = {};
  // The module nearest to the top goes first, since it may offer the others' functions.
  const depth = (/** @type {string} */ path) => path.replace(/index\.\w+$/, "").split(/[/.]/).length;
  for (const path of [...new Set(functions.map((one) => one.path))].sort((one, other) => depth(one) - depth(other))) {
    const loaded = await moduleAt(path);
    if (loaded) locate(path, loaded.exports, functions, found);
  }
  functions.filter((one) => modules.get(one.path)).forEach((one) => (found[one.id] = found[one.id] || null));
  effects.acceptPrototypes();
  return found;
}

async function main() {
  const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  Object.defineProperty(process, "proofboxLines", { value: { recorder: () => (/** @type {number} */ marker) => markers.add(marker) } });
  Math.random = () => (randomState = (Math.imul(randomState ^ 0x9e3779b9, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  process.on("uncaughtException", () => {}).on("unhandledRejection", () => {});
  process.exit = () => {
    throw new Error("the module ends its process");
  };
  effects.install();
  for await (const line of lines) {
    const request = parse(line);
    write(`\n\x01${stringify(await (request.load ? loadAll(request.load) : run(request)))}\n`);
  }
}

main();
