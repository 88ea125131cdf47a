// Starts pnpm 12 or later, a native program that the hook cannot enter. The hook takes this process for pnpm by its
// file name, and pnpm runs each script through script-shell.cjs.
"use strict";
const { spawnSync } = require("child_process");

const [pnpm, ...words] = process.argv.slice(2);
const env = { ...process.env };
if (env.PROOFBOX_TASKS) {
  const own = spawnSync(pnpm, ["config", "get", "script-shell"], { encoding: "utf8" });
  env.PROOFBOX_SCRIPT_SHELL = own.status === 0 ? own.stdout.trim().replace(/^(undefined|null)$/, "") : "";
  env.pnpm_config_script_shell = "/proofbox/tools/bin/script-shell";
}
process.exitCode = spawnSync(pnpm, words, { env, stdio: "inherit" }).status ?? 1;
