// For package managers and task runners: keeps the hook in the processes that they start, and keeps them going after a
// script fails. Without that, a package that already fails on the base would hide the packages after it.
//
// They all stop, or skip dependants, when a script exits with a failure, and not all have an option against it. So each
// command of a script appends its status to a `.tasks` file and exits with 0, and the task runner fails at its own exit.
"use strict";
const { ChildProcess } = require("child_process");
const { appendFileSync, readFileSync, writeFileSync } = require("fs");
const { relative, resolve } = require("path");

const HOOK = `--require ${__dirname}/hook.cjs`;
const WRAPPERS = "/proofbox/tools/bin";

/** @typedef {Record<string, string | undefined>} Environment */

/**
 * @param {string} program
 * @returns {boolean} Whether this process may run several scripts.
 */
function runsScripts(program) {
  const words = process.argv.slice(2);
  if (/\/(npm-cli|p?npm|yarn(pkg|-[\w.-]+)?)(\.[cm]?js)?$/.test(program)) {
    return words.some((word) => /^(test|recursive|multi|workspaces?|\/.*\/|-[rFw]|-ws|--(recursive|filter|ws|workspaces?)(=.*)?)$/.test(word));
  }
  // With --race, the first script to end decides the status.
  const isRace = words.includes("--race") || words.includes("-r");
  return /\/node_modules\/(turbo|nx|lerna|lage|wsrun)\//.test(program) || (/\/node_modules\/npm-run-all2?\//.test(program) && !isRace);
}

function beginTasks() {
  // Not `-PID.`, which would mark this process as a test runner.
  const path = `/proofbox/out/${Date.now()}_${process.pid}.tasks`;
  writeFileSync(path, "");
  process.env.PROOFBOX_TASKS = path;
  process.on("exit", (status) => {
    const failed = /^[1-9]\d*/m.exec(readFileSync(path, "utf8"));
    appendFileSync(path, "end\n");
    // npm's own listener would overwrite `process.exitCode`.
    if (failed && !status) process.exit(Number(failed[0]));
  });
}

/** @param {string} word */
const quote = (word) => `'${word.replace(/'/g, "'\\''")}'`;

/**
 * The commands of `a && b && c`. A script with other control flow stays in one piece.
 * @param {string} script
 * @returns {string[]}
 */
function splitChain(script) {
  const parts = [""];
  for (const token of script.match(/'[^']*'|"(?:\\.|[^"\\])*"|\\.|&&|\|\||>&|[^]/g) || []) {
    if (/^(\|\||[&;(){}`#\n])$/.test(token)) return [script];
    if (token === "&&") parts.push("");
    else parts[parts.length - 1] += token;
  }
  // A `cd` or an `export` applies to each command after it.
  let prefix = "";
  const commands = [];
  for (const [at, part] of parts.map((part) => part.trim()).entries()) {
    if (at < parts.length - 1 && /^((cd|export|unset|set|source|ulimit|umask|\.) |(\w+=("[^"]*"|'[^']*'|[^\s"'])*\s*)+$)/.test(part)) prefix += `${part} && `;
    else commands.push(prefix + part);
  }
  return commands;
}

/** @type {Map<string, number>} */
const timesNamed = new Map();

/**
 * Shell code that appends the last command's status to the file of tasks.
 * @param {string} path
 * @param {string} name
 */
function recordStatus(path, name) {
  const times = (timesNamed.get(name) || 0) + 1;
  timesNamed.set(name, times);
  const unique = (times > 1 ? `${name} #${times}` : name).replace(/\s+/g, " ");
  return `printf '%s %s\\n' $? ${quote(unique)} >>${quote(path)}`;
}

/**
 * @param {Environment} env
 * @returns {boolean} Whether the script uses no command's status, other than through `&&`.
 */
function isPlainChain(env) {
  try {
    const script = JSON.parse(readFileSync(env.npm_package_json || "", "utf8")).scripts[env.npm_lifecycle_event || ""];
    return !/\|\||\$\?/.test(script);
  } catch {
    return false;
  }
}

/**
 * If `options` start a script of a package, makes it record its status in place of failing.
 * @param {{file: string, args: string[], cwd?: string}} options
 * @param {Environment} env
 */
function recordScript(options, env) {
  const path = env.PROOFBOX_TASKS;
  const identity = ["npm_lifecycle_event", "npm_lifecycle_script", "npm_package_json", "npm_package_name"];
  if (!path || !env.npm_lifecycle_event || identity.every((name) => env[name] === process.env[name])) return;
  // The script's own `npm run lint || true` must see the true status.
  delete env.PROOFBOX_TASKS;
  const folder = relative(process.env.PROOFBOX_CHECKOUT || "/sandbox/work", resolve(String(options.cwd || ""))) || ".";
  const [, flag, script] = options.args;
  let code;
  if (flag === "-c" && script !== undefined && options.args.length === 3) {
    const run = (/** @type {string} */ part) => `${quote(options.file)} -c ${quote(part)}; ${recordStatus(path, `${folder}: ${part}`)}`;
    code = splitChain(script).map(run).join("\n");
  } else if (isPlainChain(env)) {
    // Yarn 2 and later interpret the script themselves, and start each command. Its words may be an expanded glob.
    const command = [options.file, ...options.args.slice(1)].map(quote).join(" ");
    code = `${command}; ${recordStatus(path, `${folder}: ${options.file} in ${env.npm_lifecycle_event}`)}`;
  } else {
    return;
  }
  Object.assign(options, { file: "/bin/sh", args: ["sh", "-c", code] });
}

/**
 * cross-env and npm's `node-options` replace NODE_OPTIONS. yarn and nx put another `node` before proofbox's wrapper.
 * @param {Environment} env
 */
function keepHook(env) {
  if (!(env.NODE_OPTIONS || "").includes(HOOK)) env.NODE_OPTIONS = `${HOOK} ${env.NODE_OPTIONS || ""}`.trim();
  if (env.PATH && !env.PATH.startsWith(`${WRAPPERS}:`)) env.PATH = `${WRAPPERS}:${env.PATH}`;
}

/** @param {string} program */
exports.attach = (program) => {
  if (!process.env.PROOFBOX_TASKS && runsScripts(program)) beginTasks();
  const prototype = /** @type {any} */ (ChildProcess.prototype);
  const spawn = prototype.spawn;
  prototype.spawn = function (/** @type {any} */ options) {
    /** @type {Environment} */
    const env = Object.fromEntries((options.envPairs || []).map((/** @type {string} */ pair) => pair.split(/=([^]*)/, 2)));
    if (env.PROOFBOX_REPORT === "wanted") {
      keepHook(env);
      recordScript(options, env);
      options.envPairs = Object.entries(env).map((pair) => pair.join("="));
    }
    return spawn.call(this, options);
  };
};
