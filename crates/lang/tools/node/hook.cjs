// Loaded into every Node process of a test run. Makes jest, vitest, mocha and tape report, however they were started.
"use strict";
const Module = require("module");
const { realpathSync } = require("fs");
const { begin } = require("./report.cjs");

/**
 * Adds options to the runner's command line, in place of those that `unwanted` matches.
 * @param {RegExp} unwanted
 * @param {RegExp} takesValue
 * @param {string[]} options
 */
function override(unwanted, takesValue, options) {
  const words = process.argv.slice(2);
  const kept = words.filter((word, at) => !unwanted.test(word) && !takesValue.test(words[at - 1] || ""));
  const end = kept.includes("--") ? kept.indexOf("--") : kept.length;
  process.argv.splice(2, Infinity, ...kept.slice(0, end), ...options, ...kept.slice(end));
}

/** @returns {string} */
function program() {
  try {
    return realpathSync(process.argv[1] || "");
  } catch {
    return process.argv[1] || "";
  }
}

function attach() {
  const path = program();
  if (process.argv.some((word) => /^--(version|help|listTests|showConfig)$/.test(word))) return;
  if (/\/(jest|jest-cli)\/bin\/jest\.js$|\/react-scripts\/scripts\/test\.js$/.test(path)) {
    const options = ["--json", `--outputFile=${begin("jest")}`, "--bail=0", "--watchAll=false"];
    override(/^(--(json|outputFile|bail|watch|watchAll)(=|$)|-b$)/, /^--outputFile$/, options);
  } else if (/\/vitest\/vitest\.mjs$/.test(path)) {
    const options = ["--run", "--reporter=default", "--reporter=json", `--outputFile.json=${begin("jest")}`, "--bail=0"];
    override(/^--(run|reporter|outputFile[.\w]*|bail|watch)(=|$)/, /^--(reporter|outputFile[.\w]*|bail)$/, options);
  } else if (/\/mocha\/bin\/_?mocha(\.[cm]?js)?$/.test(path)) {
    begin("jsonl");
    override(/^(--(reporter|bail)(=|$)|-[Rb]$)/, /^(--reporter|-R)$/, ["--reporter", `${__dirname}/mocha.cjs`, "--no-bail"]);
  } else {
    // tape is a library, which any script may load.
    const loader = /** @type {any} */ (Module).prototype;
    const load = loader.load;
    loader.load = function (/** @type {string} */ file) {
      const loaded = load.call(this, file);
      if (file.endsWith("/tape/lib/results.js")) require("./tape.cjs").attach(this.exports);
      return loaded;
    };
  }
}

if (process.env.PROOFBOX_REPORT === "wanted") attach();
