// Prints each relative import, in a package's entry points and all that they import, of a file that its tarball lacks.
"use strict";
const { readFileSync, statSync } = require("fs");
const { dirname, join } = require("path");

const IMPORT = /(?:\brequire\(|\bimport\(|\bfrom |^import )\s*["'](\.\.?\/[^"']*)["']/g;

/** @param {string} path */
function resolved(path) {
  const files = ["", ".js", ".json", "/index.js"].map((ending) => join(path + ending));
  return files.find((file) => statSync(file, { throwIfNoEntry: false })?.isFile());
}

const listing = readFileSync(process.argv[2], "utf8");
/** @type {{files: {path: string}[]}} A `prepare` script may have printed something first. */
const tarball = Object.values(JSON.parse(listing.slice(listing.search(/^[[{]$/m))))[0];
const shipped = new Set(tarball.files.map((file) => file.path));
const { main = "index.js", exports: exported, bin } = JSON.parse(readFileSync("package.json", "utf8"));
const named = [...JSON.stringify([main, exported, bin]).matchAll(/"([^"]+)"/g)];
const reached = new Set(named.flatMap((found) => resolved(found[1]) || []).filter((file) => shipped.has(file)));
for (const file of reached) {
  if (!/\.[cm]?js$/.test(file)) continue;
  readFileSync(file, "utf8").split("\n").forEach((line, index) => {
    for (const [, name] of /^\s*(\/\/|\/?\*)/.test(line) ? [] : line.matchAll(IMPORT)) {
      const imported = resolved(join(dirname(file), name));
      if (!imported) continue;
      if (shipped.has(imported)) {
        reached.add(imported);
      } else {
        console.log(`${file}:${index + 1}: this imports ${imported}, which the tarball would lack`);
        process.exitCode = 1;
      }
    }
  });
}
