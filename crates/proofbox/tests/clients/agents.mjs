// The real Claude Code or Codex, in a network that holds nothing but a scripted model.
import { deepEqual, equal, match, ok } from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import { given, sh } from "./support.mjs";

const isClaude = given.agent === "claude";
/** Each step is a tool's name and arguments, or null to stop. */
let steps = [];
/** Before each step, what the agent has added to the conversation. */
let heard = [];

function asAnthropic(send, id, step) {
  const usage = { input_tokens: 1, output_tokens: 1 };
  send("message_start", { message: { id, type: "message", role: "assistant", model: "scripted", content: [], usage } });
  send("content_block_start", { index: 0, content_block: step ? { type: "tool_use", id, name: step[0], input: {} } : { type: "text", text: "" } });
  send("content_block_delta", { index: 0, delta: step ? { type: "input_json_delta", partial_json: JSON.stringify(step[1]) } : { type: "text_delta", text: "All tests pass." } });
  send("content_block_stop", { index: 0 });
  send("message_delta", { delta: { stop_reason: step ? "tool_use" : "end_turn" }, usage });
  send("message_stop", {});
}

function asOpenAi(send, id, step) {
  const [name, namespace] = step?.[0].split(/__(?=[a-z]+$)/).reverse() ?? [];
  const item = step
    ? { type: "function_call", call_id: id, name, namespace, arguments: JSON.stringify(step[1]) }
    : { type: "message", role: "assistant", content: [{ type: "output_text", text: "All tests pass." }] };
  send("response.created", { response: { id } });
  send("response.output_item.done", { item });
  send("response.completed", { response: { id } });
}

const model = createServer(async (request, response) => {
  const body = await json(request).catch(() => ({}));
  if (!body.stream) return response.writeHead(404).end("{}");
  const history = body.messages ?? body.input;
  const isOfTheTask = body.tools?.length > 0;
  const ownLast = history.findLastIndex((one) => one.role === "assistant" || one.type === "function_call");
  if (isOfTheTask) heard.push(JSON.stringify(history.slice(ownLast + 1)).replaceAll("\\", ""));
  response.writeHead(200, { "content-type": "text/event-stream" });
  const send = (type, fields) => response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  (isClaude ? asAnthropic : asOpenAi)(send, `step_${heard.length}`, isOfTheTask ? steps.shift() : null);
  response.end();
}).listen(0, "127.0.0.1");
await once(model, "listening");
const address = `localhost:${model.address().port}`;

const forClaude = { ANTHROPIC_BASE_URL: `http://${address}`, ANTHROPIC_API_KEY: "scripted", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" };
const forCodex = `model = "scripted"\nmodel_provider = "scripted"\n[model_providers.scripted]\nname = "scripted"\nbase_url = "http://${address}/v1"\n`;
mkdirSync(`${process.env.HOME}/.codex`, { recursive: true });
writeFileSync(`${process.env.HOME}/.codex/config.toml`, `${forCodex}[projects.${JSON.stringify(process.cwd())}]\ntrust_level = "trusted"\n`);

/** Runs a command while the model plays these steps, and returns all that it printed. */
function play(script, [program, ...words]) {
  [steps, heard] = [script, []];
  return new Promise((resolve) => {
    const done = (_, out, err) => resolve(out + err);
    execFile(program, words, { env: { ...process.env, ...forClaude }, timeout: 400_000 }, done).stdin.end();
  }).then((said) => (deepEqual(steps, [], said), said));
}

const shell = (command) => (isClaude ? ["Bash", { command }] : ["exec_command", { cmd: command }]);
const check = ["mcp__proofbox__check", {}];
const [breaks, mends] = [shell("sed -i 's/sum(prices)/max(prices)/' cart.py"), shell("sed -i 's/max(prices)/sum(list(prices))/' cart.py")];
// The test wrote the hook itself, so nobody has to be asked to trust it.
const agent = isClaude
  ? ["claude", "--print", "Tidy up.", "--allowedTools", "Bash", "EnterWorktree", "mcp__proofbox"]
  : ["codex", "exec", "--sandbox", "workspace-write", "--dangerously-bypass-hook-trust", "Tidy up."];

sh(`proofbox init --agent ${given.agent}; git add --all; git commit -qm Agent`);
let said = await play([breaks, null, mends, check, null], agent);
match(heard[2], /the work is not done.*test_total passed on the base and now fails/, said);
match(heard[4], /"verdict": ?"pass"|PASS/, said);
equal(heard.length, 5, said);
// The hook took the verdict of the agent's own check.
deepEqual(JSON.parse(sh("proofbox list --json")).map((one) => one.verdict), ["pass", "fail"]);

if (isClaude) {
  said = await play([["EnterWorktree", { name: "x" }], shell("sed -i 's|// 2|// 3|' cart.py"), check, null, null], agent);
  const worktree = `${process.cwd()}/.claude/worktrees/x`;
  ok(heard[3].includes(`"folder":"${worktree}"`) && heard[3].includes('"verdict":"fail"'), heard[3]);
  ok(heard[4].includes(`checked the work tree at ${worktree},`), said + heard[4]);
  deepEqual(JSON.parse(sh("proofbox check --json")).files.map((file) => file.path), ["cart.py"]);
}

// proofbox's sandbox takes the place of the agent's prompts and of its own sandbox.
sh("git checkout -q cart.py");
const unattended = isClaude
  ? ["claude", "--print", "Tidy up.", "--dangerously-skip-permissions"]
  : ["sh", "-c", 'mkdir -p ~/.codex; echo "$0" >~/.codex/config.toml; exec codex exec --dangerously-bypass-approvals-and-sandbox "Tidy up."', forCodex];
const variables = Object.keys(forClaude).flatMap((name) => ["--env", name]);
said = await play([breaks, null], ["proofbox", "run", "--propose", "--allow", address, ...variables, "--", ...unattended]);
match(said, /All tests pass\.[^]*FAIL|FAIL[^]*All tests pass\./);
equal(JSON.parse(sh("proofbox show last --json || true")).tests.regressed[0], "test_cart.Cart.test_total");
equal(sh("git diff"), "");
model.close();
console.log("done");
