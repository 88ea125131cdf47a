// Sends one proposal through MCP and the SDK, and prints the reports.
import { Proofbox } from "@proofbox/sdk";

import { given, mcp } from "./support.mjs";

const reports = { sdk: await new Proofbox({ url: given.url, key: given.agent }).check(given.proposal) };
for (const [door, key] of [["mcp over stdio"], ["mcp over http", given.agent]]) {
  const client = await mcp(key);
  reports[door] = (await client.callTool({ name: "check", arguments: given.proposal }, undefined, { timeout: 300_000 })).structuredContent;
  await client.close();
}
console.log(JSON.stringify(reports));
