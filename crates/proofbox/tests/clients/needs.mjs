// MCP's `run`, in a project whose tests need a database and a service.
import { deepEqual, match } from "node:assert/strict";

import { mcp } from "./support.mjs";

const client = await mcp();
const call = (name, args) => client.callTool({ name, arguments: args }, undefined, { timeout: 300_000 });
const printed = async (args) => (await call("run", args)).structuredContent.stdout;
const command = "redis-cli incr n; python3 -c 'import socket; socket.create_connection((\"localhost\", 8000)); print(\"up\")'";

deepEqual([await printed({ command }), await printed({ command }), await printed({ command, services: false })], ["1\nup\n", "1\nup\n", ""]);
await call("box", { action: "new", name: "work" });
deepEqual([await printed({ command, box: "work" }), await printed({ command, box: "work" })], ["1\nup\n", "2\nup\n"]);
match((await call("drive", { box: "work", steps: [{ run: command }] })).content[0].text, /3\nup/);
deepEqual(await printed({ command, box: "work" }), "4\nup\n");

await call("write_file", { box: "work", path: "proofbox.toml", replace: "http.server", content: "no_such_module" });
await call("box", { action: "stop", name: "work" });
match((await call("run", { command: "echo ran", box: "work" })).content[0].text, /ran\n.*without the services.*web[^]*no_such_module/);
await call("box", { action: "remove", name: "work" });

const { id } = (await call("check", { files: [{ path: "notes", content: "" }] })).structuredContent;
match((await call("evidence", { id })).content[0].text, /^change-tests \(suite shop, `python3 -m unittest`/m);
await client.close();
console.log("done");
