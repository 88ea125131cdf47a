// An agent finds a fault in the box `work`, mends it, and saves how it made sure. It changes doors on the way.
import { deepEqual, equal, match } from "node:assert/strict";

import { Proofbox } from "@proofbox/sdk";

import { given, mcp } from "./support.mjs";

const client = await mcp();
const drive = (args) => client.callTool({ name: "drive", arguments: { box: "work", ...args } }, undefined, { timeout: 300_000 });
const box = new Proofbox({ url: given.url, key: given.agent }).box("work");
const go = { go: "http://localhost:8000/shop.html" };

const { content: [text, picture] } = await drive({ steps: [go] });
match(text.text, /^role=button Pay$/m);
deepEqual([picture.mimeType, atob(picture.data).slice(1, 4)], ["image/png", "PNG"]);
const failed = await box.drive([{ click: "Pay" }, { wait: "Thank you", timeout: "1s" }, { click: "Never" }]);
deepEqual([failed.passed, failed.steps.map((step) => step.passed)], [false, [true, false]]);
match(failed.view, /Oops/);

await box.write("shop.html", { replace: "Oops", content: " Thank you" });
equal((await drive({ restart: true, steps: [go, { click: "Missing", timeout: "1s" }] })).isError, true);
match((await drive({ steps: [{ click: "Pay" }, { wait: "Thank you", timeout: "2s" }], save: "pay" })).content[0].text, /go .*, click `Pay`, wait/);
match((await box.read("proofbox.toml")).content, /\[\[probe\]\]\nname = "pay"\nsteps = \[\n {2}\{ go = .*\n {2}\{ click = "Pay" \},\n/);
await client.close();
console.log("done");
