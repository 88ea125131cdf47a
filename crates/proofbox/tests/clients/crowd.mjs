// Sixteen clients send 200 different proposals, two at a time each, and each must get the verdict that is its own.
import { deepEqual, equal, ok } from "node:assert/strict";

import { Proofbox } from "@proofbox/sdk";

import { edit, given } from "./support.mjs";

const unusual = [
  ["fail", "regression", edit("cart.py", "sum(", "max(")],
  ["fail", "syntax", edit("cart.py", "def half", "def (")],
  ["review", "test-removed", edit("test_cart.py", /\n {4}def test_half.*/s, "")],
];
const ids = new Set();
let next = 0;

async function propose(key) {
  const proofbox = new Proofbox({ url: given.url, key, patienceMs: 600_000 });
  while (next < 200) {
    const number = next++;
    const [verdict, kind, file] = unusual[number % 10] ?? ["pass", undefined, edit("cart.py", "// 2", ">> 1")];
    const report = await proofbox.check({ message: `${number}`, files: [{ ...file, content: `${file.content}\n# proposal ${number}.\n` }] });
    deepEqual([report.message, report.verdict, report.findings.map((finding) => finding.kind)], [`${number}`, verdict, kind ? [kind] : []]);
    ok(new TextDecoder().decode(await proofbox.evidence(report.id, "diff")).includes(`# proposal ${number}.`));
    ids.add(report.id);
  }
}

await Promise.all([...given.keys, ...given.keys].map(propose));
equal(ids.size, 200);
