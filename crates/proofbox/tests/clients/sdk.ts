// Uses the SDK as a TypeScript project would.
import { Proofbox, ProofboxError, type Job, type Proposal, type Verdict } from "@proofbox/sdk";

// @ts-expect-error A file needs a path.
export const pathless: Proposal = { files: [{ content: "" }] };
// @ts-expect-error There is no such verdict.
export const unknown: Verdict = "passed";

export async function tour(given: Record<"url" | "agent" | "person", string>, same: <T>(is: T, should: T) => void): Promise<void> {
  const [agent, person] = [given.agent, given.person].map((key) => new Proofbox({ url: given.url, key }));
  const statusOf = (call: Promise<unknown>) => call.catch((error) => error instanceof ProofboxError && error.status);
  same((await agent.me()).key?.scopes, ["check", "exec"]);
  same((await agent.run({ command: 'cat; echo "$1$WORD"', args: ["$HOME; "], env: { WORD: "w" }, stdin: "in " })).stdout, "in $HOME; w\n");
  same((await agent.run({ command: "sleep 60", timeout_seconds: 1 })).limit, "time");
  same((await agent.python({ code: "n + 1", inputs: { n: 1 } })).value, 2);
  same((await agent.impact("cart.py", "half")).importers, ["test_cart.py"]);

  const box = await agent.createBox("first");
  await box.write("tools/run me", { content: "#!/bin/sh\necho ran", executable: true });
  await box.write("blob", new Uint8Array([255, 0]));
  same([(await box.exec("'tools/run me'")).stdout, (await box.read("blob")).content_base64], ["ran\n", "/wA="]);
  same((await box.reset("start")).running, false);
  same(await statusOf(box.read("blob")), 404);
  await box.write("cart.py", { replace: "// 2", content: ">> 1" });
  same((await box.snapshot("shifted")).snapshots, ["start", "shifted"]);
  const fork = await box.fork("second");
  await fork.exec({ command: "sed -i /test_half/,+1d test_cart.py; echo gone", detach: true });
  for (let tries = 0; tries < 2000 && !(await fork.logs()).startsWith("gone\n"); tries++);
  same((await fork.diff()).match(/^diff/gm)?.length, 2);
  same((await agent.boxes()).map((one) => one.name), ["first", "second"]);

  const jobs: Job[] = [];
  const weak = await agent.check({ box: fork.name }, { onProgress: (job) => jobs.push(job) });
  same([weak.verdict, jobs[0]?.id], ["review", weak.id]);
  await Promise.all([box.remove(), fork.remove()]);
  same(await statusOf(agent.approve(weak.id)), 403);
  same(await statusOf(person.approve(weak.id)), 409);
  const heard = agent.decision(weak.id);
  await person.approve(weak.id, { accept: ["test-removed", "untested"] });
  same([(await heard).action, (await heard).by], ["landed", "person"]);

  const broken = await agent.check({ files: [{ path: "cart.py", content: "def (" }] });
  const again = await agent.replay(broken.id);
  same((await person.reject(again.id, "It does not parse.")).decision?.why, "It does not parse.");
  same((await agent.decision(broken.id)).why, "It does not parse.");
  const listed: string[] = [];
  for await (const check of agent.checks({ limit: 2 })) listed.push(check.id);
  same(listed, [again.id, broken.id, weak.id]);
  same(new TextDecoder().decode(await agent.export(weak.id)).slice(0, 15), "<!doctype html>");

  const control = new AbortController();
  let id = "";
  const onProgress = (job: Job) => ((id = job.id), control.abort());
  const endless = agent.check({ files: [{ path: "cart.py", content: "import time\ntime.sleep(900)" }] }, { signal: control.signal, onProgress });
  same(await endless.catch((error) => error.name), "AbortError");
  same(await statusOf(agent.report(id)), 410);
  same(await statusOf(new Proofbox({ url: given.url, key: "wrong" }).me()), 401);
}
