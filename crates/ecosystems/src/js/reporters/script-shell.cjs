// The shell of native pnpm. Starts the project's own shell from Node, so that launchers.cjs records the script.
"use strict";
const { spawn } = require("child_process");

const env = { ...process.env };
delete env.PROOFBOX_SCRIPT_SHELL;
delete env.pnpm_config_script_shell;
// launchers.cjs knows a script by the variables in which it differs from this process.
delete process.env.npm_lifecycle_event;
const shell = spawn(process.env.PROOFBOX_SCRIPT_SHELL || "sh", process.argv.slice(2), { env, stdio: "inherit" });
shell.on("exit", (status) => (process.exitCode = status ?? 1));
