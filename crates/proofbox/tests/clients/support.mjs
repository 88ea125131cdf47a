// What the scripts share. They run in the repository under test.
import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

export const given = JSON.parse(process.env.GIVEN);

export const sh = (script) => execFileSync("sh", ["-ec", script], { encoding: "utf8", stdio: "pipe" }).trim();

export const edit = (path, old, now) => ({ path, content: readFileSync(path, "utf8").replace(old, () => now) });

/** A change whose tests wait in `sleep`. */
export const slow = (seconds) => ({ files: [edit("cart.py", /^/, `import subprocess\nsubprocess.run(["sleep", "${seconds}"])\n`)] });

export function isSleeping(seconds) {
  return readdirSync("/proc").some((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  });
}

/** The deadline only keeps a broken test from hanging. */
export async function until(holds) {
  for (const end = Date.now() + 120_000; !(await holds()); await setTimeout(50)) {
    if (Date.now() > end) throw new Error(`it never came to hold: ${holds}`);
  }
}

/** The official client: over HTTP with a key, and else over standard streams. */
export async function mcp(key, capabilities = {}) {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
  const client = new Client({ name: "tests", version: "1" }, { capabilities });
  await client.connect(key
    ? new StreamableHTTPClientTransport(new URL(`${given.url}/mcp`), { requestInit: { headers: { Authorization: `Bearer ${key}` } } })
    : new StdioClientTransport({ command: process.env.PROOFBOX, args: ["mcp"], env: process.env }));
  return client;
}
