// A person at the review page, in the system's Chromium.
import { deepEqual, equal, match, ok } from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { resolve } from "node:path";

import { Proofbox } from "@proofbox/sdk";
import axe from "axe-core";
import { chromium } from "playwright-core";

import { edit, given, sh, slow } from "./support.mjs";

const MARKUP = "</script><img src=x onerror=alert(1)>";
const agent = new Proofbox({ url: given.url, key: given.agent });
const hostile = await agent.check({
  message: MARKUP,
  files: [{ path: "<img src=x>.txt", content: `${MARKUP}\nok\u202edesrever\n` }, edit("cart.py", "return sum(prices)", `raise ValueError("${MARKUP}")`)],
});
const good = await agent.check({ message: "Shift", files: [edit("cart.py", "// 2", ">> 1")] });
const weak = await agent.check({ message: "Drop a test", files: [edit("test_cart.py", /\n {4}def test_half.*/s, "")] });

const browser = await chromium.launch({ executablePath: sh("command -v chromium") });
const complaints = [];
async function open(url, key, options = {}) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(120_000);
  page.on("pageerror", (error) => complaints.push(error.message)).on("dialog", (dialog) => complaints.push(dialog.message()));
  page.on("console", (line) => /Security Policy|Trusted/.test(line.text()) && complaints.push(line.text()));
  await page.goto(url);
  if (key) await page.getByLabel("Your key").fill(key).then(() => page.keyboard.press("Enter"));
  return page;
}
const shows = (page, text) => page.locator("main, dialog").getByText(text).first().waitFor();
const press = (page, name) => page.getByRole("button", { name }).click();
async function isAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ runOnly: ["wcag2a", "wcag2aa", "wcag21aa"] }));
  deepEqual(violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id} ${node.html} ${node.failureSummary}`)), []);
}

await shows(await open(given.url, "wrong"), "no known key");
const page = await open(given.url, given.person);
await shows(page, "Drop a test");
deepEqual(await page.getByRole("list", { name: "Needs you" }).locator(".title").allTextContents(), ["Drop a test", "Shift"]);
match(await page.locator(".line.removed:has(+ .remark)").textContent(), /def test_half/);
match(await page.locator("#tests tbody").textContent(), /test_half.*removed/);
await isAccessible(page);

// What a change wrote stays text, here and in the saved file.
await page.getByRole("link", { name: MARKUP }).click();
await shows(page, "This cannot land");
const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Save as a file")]);
await download.saveAs("../saved.html");
const saved = await open(`file://${resolve("../saved.html")}`, null, { offline: true, colorScheme: "dark", viewport: { width: 360, height: 740 } });
for (const view of [page, saved]) {
  equal(await view.locator("h1").textContent(), MARKUP);
  await view.getByText("change-tests", { exact: true }).click();
  ok((await view.locator(".exhibit pre").textContent()).includes(MARKUP));
  match(await view.locator(".line.added:has(+ .remark)").textContent(), /raise ValueError/);
  equal(await view.locator(".line.added .is-keyword").textContent(), "raise");
  await press(view, /Line 2: It ran only in tests that do not pass/);
  equal(await view.locator(".ran-by:visible code").textContent(), "test_cart.Cart.test_total");
  equal(await view.locator(".unseen").textContent(), "U+202E");
  equal(await view.locator("img, button:text('Approve')").count(), 0);
  ok(await view.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await isAccessible(view);
}
const background = () => saved.evaluate(() => getComputedStyle(document.body).backgroundColor);
equal(await background(), "rgb(17, 20, 23)");
await press(saved, "Light or dark");
equal(await background(), "rgb(255, 255, 255)");

// Try again, by keyboard alone.
await page.keyboard.press("t");
await page.keyboard.type("Do not raise.");
await page.keyboard.press("Control+Enter");
await shows(page, "Sent back by person");
equal((await agent.decision(hostile.id)).why, "Do not raise.");

// Neither a reader nor another site, even one that knows the key, can approve.
const reader = await open(`${given.url}/#${good.id}`, given.reader);
await shows(reader, "can only read");
equal(await reader.getByRole("button", { name: "Approve" }).count(), 0);
const site = createServer((_, response) => response.setHeader("Content-Type", "text/html").end(`<iframe src="${given.url}"></iframe>`)).listen(0, "127.0.0.1");
await once(site, "listening");
const foreign = await browser.newPage();
await foreign.goto(`http://127.0.0.1:${site.address().port}`);
const attempt = ([url, key]) => fetch(url, { method: "POST", headers: { Authorization: `Bearer ${key}` } }).then((reply) => reply.status, () => "blocked");
equal(await foreign.evaluate(attempt, [`${given.url}/v1/checks/${good.id}/approve`, given.person]), "blocked");
equal(await page.evaluate(attempt, [`${given.url}/v1/checks/${hostile.id}/approve`, given.person]), 409);
equal(await foreign.frames()[1].getByLabel("Your key").count(), 0);
equal(sh("git rev-list --count main"), "1");

await page.getByRole("link", { name: "Shift" }).click();
await shows(page, "Ready to land on main");
await press(page, "Approve");
await press(page, "Land on main");
await shows(page, "Landed on main");
await shows(reader, "Landed on main");
equal(sh("git rev-parse main^{tree}"), good.tree);

// The target has moved under the other one, which also needs its reason accepted.
await page.keyboard.press("j");
await press(page, "Check on the tip");
await shows(page, "It lands if you accept");
await page.keyboard.press("a");
await press(page, "Land on main");
equal(sh("git rev-list --count main"), "2");
await page.getByLabel("Accept test-removed").check();
await press(page, "Land on main");
await shows(page, "accepting test-removed");
equal((await agent.decision(weak.id)).commit, sh("git rev-parse main"));

await agent.submit({ ...slow(900), message: "Endless" });
await page.getByRole("list", { name: "Running" }).getByText("Endless").click();
await shows(page, "testing the");
await press(page, "Cancel it");
await shows(page, "was cancelled by person");

deepEqual(complaints, []);
await browser.close();
site.close();
console.log("done");
