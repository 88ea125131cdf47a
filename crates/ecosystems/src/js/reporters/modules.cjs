// Loads the project's modules for a worker: as they are, or through a compiler that the project has, or through vite.
"use strict";
const { existsSync, readFileSync } = require("fs");
const Module = /** @type {any} */ (require("module"));
const { dirname, extname, join, resolve } = require("path");
const { pathToFileURL } = require("url");

/**
 * Also looks among the dependencies of the project's tools, which pnpm does not show.
 * @param {string} name
 * @param {string} from
 * @returns {string | undefined}
 */
function find(name, from) {
  for (const chain of [[], ["vite"], ["vitest"], ["vitest", "vite"], ["tsx"], ["babel-jest"], ["jest", "@jest/core", "jest-config"]]) {
    try {
      return [...chain.map((tool) => `${tool}/package.json`), name].reduce((file, next) => Module.createRequire(file).resolve(next), from);
    } catch {
      continue;
    }
  }
}

/** The compiler options of the nearest tsconfig.json, without what it extends. @param {string} file @returns {any} */
function optionsFor(file) {
  const [folder, found] = [dirname(file), ["tsconfig.json", "jsconfig.json"].map((name) => join(dirname(file), name)).find(existsSync)];
  if (!found) return folder === file ? {} : optionsFor(folder);
  const options = new Function(`return (${readFileSync(found, "utf8")}\n)`)().compilerOptions || {};
  return { ...options, baseUrl: resolve(folder, options.baseUrl || ".") };
}

/** With the first compiler that works. @param {string} code @param {string} file @returns {string} CommonJS. */
function compile(code, file) {
  const { experimentalDecorators, useDefineForClassFields } = optionsFor(file);
  const [compilerOptions, loader] = [{ experimentalDecorators, useDefineForClassFields }, /\.[cm]?ts$/.test(file) ? "ts" : "tsx"];
  const forTypeScript = { ...compilerOptions, module: "commonjs", target: "es2020", jsx: "react-jsx", esModuleInterop: true };
  /** @type {Record<string, (compiler: any) => string>} */
  const compilers = {
    esbuild: (own) => own.transformSync(code, { loader, format: "cjs", jsx: "automatic", target: "es2022", tsconfigRaw: { compilerOptions } }).code,
    typescript: (own) => own.transpileModule(code, { fileName: `module.${loader}`, compilerOptions: forTypeScript }).outputText,
    "@swc/core": (own) => own.transformSync(code, { filename: file, module: { type: "commonjs" }, jsc: { parser: { syntax: "typescript", tsx: loader === "tsx" } } }).code,
    "@babel/core": (own) => own.transformSync(code, { filename: file, envName: "test", caller: { name: "proofbox", supportsStaticESM: false } }).code,
  };
  let failure = /** @type {unknown} */ (new Error("the project has no compiler for it"));
  for (const [name, compileWith] of Object.entries(compilers)) {
    const found = find(name, file);
    try {
      if (found) return compileWith(require(found));
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

/** What an import may mean beyond Node's own rules. @param {string} request @param {string} from */
function alternatives(request, from) {
  const { baseUrl = "/", paths = {} } = optionsFor(from);
  const aliased = Object.entries(paths).flatMap(([alias, targets]) => {
    const [start, end] = alias.split("*");
    const fits = end === undefined ? request === alias : request.startsWith(start);
    return fits ? targets.map((/** @type {string} */ target) => resolve(baseUrl, target.replace("*", request.slice(start.length)))) : [];
  });
  return [request, ...aliased, resolve(baseUrl, request)].flatMap((path) => [path, path.replace(/\.([cm]?)js$/, ".$1ts"), path.replace(/\.jsx?$/, ".tsx")]);
}

let hasHooks = false;

function installHooks() {
  if (hasHooks) return;
  hasHooks = true;
  const [native, resolveFilename] = [Module._extensions[".js"], Module._resolveFilename];
  for (const extension of [".js", ".ts", ".tsx", ".jsx", ".mjs", ".mts", ".cts"]) {
    Module._extensions[extension] = (/** @type {any} */ module, /** @type {string} */ file) => {
      const code = readFileSync(file, "utf8");
      if (file.includes("/node_modules/") || (/\.c?js$/.test(file) && !/^\s*(import|export)\b/m.test(code))) return native(module, file);
      const meta = JSON.stringify({ url: pathToFileURL(file), filename: file, dirname: dirname(file), env: {} });
      module._compile(compile(code.replace(/\bimport\.meta\b/g, `Object(${meta})`), file), file);
    };
  }
  Module._resolveFilename = (/** @type {string} */ request, /** @type {any} */ parent, /** @type {unknown[]} */ ...rest) => {
    const isOwn = parent && parent.filename && !parent.filename.includes("/node_modules/");
    for (const path of isOwn ? alternatives(request, parent.filename) : []) {
      try {
        return resolveFilename.call(Module, path, parent, ...rest);
      } catch {
        continue;
      }
    }
    return resolveFilename.call(Module, request, parent, ...rest);
  };
}

/** @type {any} */
let vite;

/** @param {string} file */
async function throughVite(file) {
  const { createServer } = await import(pathToFileURL(find("vite", file) || "vite").href).then((all) => (all.createServer ? all : all.default));
  const configFile = ["ts", "mts", "js", "mjs"].map((extension) => `vitest.config.${extension}`).find(existsSync);
  const server = { middlewareMode: true, hmr: false, ws: false, watch: null };
  vite = vite || (await createServer({ configFile, server, logLevel: "silent", optimizeDeps: { noDiscovery: true } }));
  return { exports: await vite.ssrLoadModule(file) };
}

/**
 * @param {string} file
 * @returns {Promise<{exports: any} | undefined>} In an object, since exports with a `then` would be awaited.
 */
exports.load = async (file) => {
  const asItIs = [async () => ({ exports: require(file) }), async () => ({ exports: await import(pathToFileURL(file).href) })];
  const compiled = async () => (installHooks(), { exports: require(file) });
  for (const attempt of [...(/^\.[cm]?js$/.test(extname(file)) ? asItIs : []), compiled, () => throughVite(file)]) {
    try {
      return await attempt();
    } catch (error) {
      console.log(`${file} cannot be loaded: ${String(error).split("\n")[0]}`);
    }
  }
};
