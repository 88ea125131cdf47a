// Every tool, over both transports.
import { deepEqual, equal, match, ok, rejects } from "node:assert/strict";
import { pathToFileURL } from "node:url";

import { edit, given, isSleeping, mcp, sh, slow, until } from "./support.mjs";

const caller = (client) => async (name, args = {}, options = {}) => {
  const result = await client.callTool({ name, arguments: args }, undefined, { timeout: 300_000, ...options });
  return { ...result.structuredContent, text: result.content[0].text, isError: result.isError, size: JSON.stringify(result).length };
};

for (const key of [undefined, given.agent]) {
  const client = await mcp(key);
  const call = caller(client);
  const { tools } = await client.listTools();
  deepEqual(tools.map((tool) => tool.name), ["check", "report", "evidence", "impact", "run", "box", "drive", "read_file", "write_file", "python"]);
  deepEqual(tools.filter((tool) => tool.annotations.readOnlyHint).map((tool) => tool.name), ["report", "evidence", "impact", "read_file"]);
  ok(!/\$ref|oneOf|"null"/.test(JSON.stringify(tools)) && JSON.stringify(tools).length < 14_000);

  // Work in a box, check it, and hear the person's reason.
  await call("box", { action: "new", name: "work" });
  match((await call("read_file", { box: "work" })).text, /^cart\.py$/m);
  match((await call("read_file", { box: "work", path: "cart.py", search: "HALF" })).text, /^5: def half/);
  match((await call("impact", { path: "cart.py", symbol: "total" })).text, /test_cart\.py:8/);
  equal((await call("box", { action: "list" })).boxes.work.running, false);
  match((await call("write_file", { box: "work", path: "cart.py", replace: "return", content: "" })).text, /2 times/);
  await call("write_file", { box: "work", path: "cart.py", replace: "// 2", content: `>> 1  # ${Boolean(key)}` });
  const ran = await call("run", { box: "work", command: 'python3 -c "import cart; print(cart.half($1))"; exit 3', args: ["9"] });
  deepEqual([ran.status, ran.stdout, ran.isError], [3, "4\n", false]);
  match((await call("box", { action: "diff", name: "work" })).text, /^\+ {4}return cents >> 1/m);
  const steps = [];
  const report = await call("check", { box: "work", message: "Shift" }, { onprogress: ({ message }) => steps.push(message) });
  ok(report.verdict === "pass" && report.token && steps.length > 0, report.text);
  const decision = call("report", { id: report.id, until: "decision", wait_seconds: 300 });
  sh(`"$PROOFBOX" reject ${report.id} --why 'Division is clearer.'`);
  match((await decision).text, /turned it down: Division is clearer\./);
  match((await call("report")).text, /Shift.*Division is clearer/);
  await call("box", { action: "remove", name: "work" });

  // Results stay small, and the rest comes on request.
  const many = `import unittest\nclass Many(unittest.TestCase): pass\nfor n in range(300): setattr(Many, f"test_{n}", lambda self: self.fail("x" * 400))\n`;
  const failed = await call("check", { files: [{ path: "test_many.py", content: many }] });
  ok(failed.verdict === "fail" && failed.size < 20_000 && failed.omitted["tests.added"] === 280, `${failed.size}`);
  match((await call("evidence", { id: failed.id, name: "report", search: "test_299" })).text, /test_299/);
  match((await call("evidence", { id: failed.id, name: "change-tests", offset: -2 })).text, /FAILED/);
  match((await call("evidence", { id: failed.id })).text, /^change-tests \(`python3 -m unittest`, exit status 1\)$/m);
  const long = await call("run", { command: "seq 50000" });
  ok(long.size < 20_000 && long.stdout.endsWith("50000\n"));
  match((await call("evidence", { id: /output-\w+/.exec(long.text)[0], offset: 25000, limit: 1 })).text, /^25000\n/);

  await call("python", { code: "total = sum(prices)", inputs: { prices: [1, 2] }, state: "till" });
  equal((await call("python", { code: "total * 2", state: "till" })).value, 6);
  const wrong = await call("check", { flies: [] });
  ok(wrong.isError && wrong.text.includes("did you mean `files`"));
  await rejects(call("approve", { id: report.id }), /no tool/);

  // Cancelling ends the sandboxes; running out of patience does not.
  const time = `900.${process.pid}`;
  for (const [tool, args] of [["check", slow(time)], ["run", { command: `sleep ${time}`, timeout_seconds: 900 }]]) {
    const control = new AbortController();
    const called = call(tool, args, { signal: control.signal });
    await until(() => isSleeping(time));
    control.abort();
    await rejects(called);
    await until(() => !isSleeping(time));
  }
  const pending = await call("check", { ...slow(1), wait_seconds: 0 });
  equal(pending.verdict, undefined);
  equal((await call("report", { id: pending.id, wait_seconds: 300 })).verdict, "pass");

  // Only the agent in the checkout reaches the work tree.
  sh("echo 'total = max' >> cart.py");
  const tree = await call("check");
  ok(key ? tree.isError : tree.verdict === "fail", tree.text);
  equal((await call("run", { command: "grep -c max cart.py" })).stdout, key ? "0\n" : "1\n");
  sh("git switch -qc work; git commit -qam Work");
  equal((await call("check", { files: [{ path: "notes", content: "" }] })).verdict, key ? "pass" : "fail");
  sh("git switch -q main; git branch -qD work");
  await client.close();
}

// A client says where it works by its roots, and an agent by `folder`.
const { ListRootsRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");
const [main, linked] = [process.cwd(), `${process.cwd()}/a worktree`];
sh("git worktree add -q --detach 'a worktree'; echo 'total = max' >>'a worktree/cart.py'; echo >notes; git init -q ../other");
const rooted = await mcp(undefined, { roots: {} });
rooted.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [`${main}/../other`, linked].map((path) => ({ uri: pathToFileURL(path).href })) }));
const judged = async (args) => caller(rooted)("check", args).then(({ folder, verdict, files }) => [folder, verdict, files.map((file) => file.path)]);
deepEqual(await judged({}), [linked, "fail", ["cart.py"]]);
deepEqual(await judged({ folder: main }), [main, "pass", ["notes"]]);
equal((await caller(rooted)("run", { command: "grep -c max cart.py" })).stdout, "1\n");
match((await caller(rooted)("check", { folder: `${main}/../other` })).text, /is in no worktree of/);
await rooted.close();

const narrow = await mcp(given.checker);
deepEqual((await narrow.listTools()).tools.map((tool) => tool.name), ["check", "report", "evidence", "impact"]);
match((await caller(narrow)("check", { folder: linked })).text, /unknown .*folder/);
match((await caller(narrow)("run", { command: "true" })).text, /scope exec/);
equal((await caller(narrow)("check", { files: [edit("cart.py", "def half", "def (")] })).verdict, "fail");
sh('"$PROOFBOX" key revoke checker');
await rejects(narrow.listTools(), /revoked/);
await narrow.close();
await rejects(mcp("wrong"), /no known key/);
console.log("done");
