// A maintainer's busy day at the review page, in the system's Chromium or Firefox. A proxy in front of the server can hold
// requests up, or fail them.
import { deepEqual, equal, match, ok } from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";

import { Proofbox } from "@proofbox/sdk";
import puppeteer from "puppeteer-core";

import { edit, given, sh, until } from "./support.mjs";

const [agent, person] = [given.agent, given.person].map((key) => new Proofbox({ url: given.url, key }));
const note = (message, path = `${message}.md`) => agent.check({ message, files: [{ path, content: message }] });
const titles = () => sh("git log --format=%s main").split("\n");

const proxy = { isDown: false, held: Promise.resolve() };
const front = createServer(async (asked, answer) => {
  if (proxy.isDown && asked.url.startsWith("/v1")) return asked.destroy();
  if (asked.method === "POST" || asked.url.endsWith("/review")) await proxy.held;
  const onward = request(given.url + asked.url, { method: asked.method, headers: asked.headers });
  asked.pipe(onward).on("response", (reply) => reply.pipe(answer.writeHead(reply.statusCode, reply.headers)));
}).listen(0, "127.0.0.1");
await once(front, "listening");
function holdRequests() {
  let release;
  proxy.held = new Promise((resolve) => (release = resolve));
  return release;
}

const browser = await puppeteer.launch({
  browser: process.env.BROWSER === "chromium" ? "chrome" : "firefox",
  executablePath: sh('command -v "$BROWSER"'),
  args: process.env.BROWSER === "chromium" && process.getuid() === 0 ? ["--no-sandbox"] : [],
  defaultViewport: { width: 1280, height: 800 },
  timeout: 120_000,
});
const complaints = [];
const textOf = (view, selector) => view.evaluate((selector) => [...document.querySelectorAll(selector)].map((one) => one.textContent), selector);
const shows = (view, selector, text) => until(Object.assign(async () => (await textOf(view, selector).catch(() => [])).some((one) => one.includes(text)), { toString: () => `${selector} shows ${text}` }));
async function signIn() {
  const view = await browser.newPage();
  view.on("pageerror", (error) => complaints.push(error.message));
  await view.goto(`http://127.0.0.1:${front.address().port}/`);
  await view.type("input", `${given.person}\n`);
  await shows(view, ".queue", "Needs you");
  return view;
}
let page;
const find = (selector, text) => page.evaluateHandle((selector, text) => [...document.querySelectorAll(selector)].find((one) => one.textContent.includes(text)), selector, text);
const press = (text, selector = "button") => shows(page, selector, text).then(() => find(selector, text)).then((one) => one.click());
const open = (check) => page.evaluate((id) => (location.hash = id), check.id).then(() => shows(page, "h1", check.message));
const hasDialog = async () => (await textOf(page, "dialog")).length > 0;
const listed = (list) => textOf(page, `ul[aria-label="${list}"] .title`);
const focused = () => page.evaluate(() => document.activeElement.textContent);
/** With PICTURES set to a folder, a person can see what the test saw. */
const picture = (name) => process.env.PICTURES && page.screenshot({ path: `${process.env.PICTURES}/${process.env.BROWSER}-${name}.png` });

const [first, clashing, second, third, unwanted] = [await note("First"), await note("Clashing", "First.md"), await note("Second"), await note("Third"), await note("Unwanted")];
const tabs = [];
while (tabs.length < 7) tabs.push(await signIn());
page = tabs.pop();

// A held Enter opens the dialog, and confirms nothing. What has been sent cannot be cancelled.
await open(first);
await (await find("button", "Approve")).focus();
for (let times = 0; times < 5; times++) await page.keyboard.down("Enter");
await page.keyboard.up("Enter");
await shows(page, "dialog h2", "Land this on main in repo?");
deepEqual([await person.mergeQueue(), titles()], [[], ["Work"]]);
let release = holdRequests();
await page.keyboard.press("Enter");
await shows(page, "dialog button:disabled", "Cancel");
await page.keyboard.press("Escape");
await page.keyboard.press("Escape");
ok(await hasDialog());
release();
await shows(page, ".banners", "Landed on main");
await Promise.all(tabs.map((tab) => tab.close()));

// The list tells how each change fits the new tip, and a dialog goes when someone else decides.
await until(async () => (await textOf(page, ".queue .label")).join() === "behind,behind,behind,conflicts");
await open(clashing);
await shows(page, ".decision", "conflicts with main in First.md");
await open(unwanted);
await page.keyboard.press("a");
await shows(page, "dialog", "Unwanted");
await person.reject(unwanted.id, "No.");
await until(async () => !(await hasDialog()));

// Several are approved at once, by keyboard, and each landing is listed once.
for (const check of [third, second]) await open(check).then(() => page.keyboard.press("x"));
await picture("list");
await page.keyboard.press("A");
await shows(page, "dialog h2", "Land 2 changes on main in repo?");
await picture("dialog");
await page.keyboard.press("Enter");
await until(() => titles().join() === "Third,Second,First,Work");
await shows(page, ".banners", "The tree that landed was checked as");
await until(async () => (await listed("Earlier")).join() === "Unwanted,Third,Second,First");

// An open check notices that the target has moved, and the queue shows what waits in it.
const fourth = await note("Fourth");
await open(fourth);
await shows(page, ".decision", "Ready to land on main");
ok(!(await textOf(page, "article"))[0].includes("`"));
sh(`printf "setup = ''\\ntest = 'sleep 900'\\n" >proofbox.toml; git commit -qam Slow`);
await shows(page, ".decision", "main has moved on");
await press("Approve", ".decision button");
await press("Land on main");
await shows(page, 'ul[aria-label="Merge queue"]', "Fourth");
await picture("queued");
await press("Withdraw");
await shows(page, 'ul[aria-label="Needs you"]', "Fourth");
sh("git revert --no-edit HEAD");

// The key outlasts a reload while the server is down.
proxy.isDown = true;
await page.reload();
await shows(page, "main", "Your key is kept");
proxy.isDown = false;
await shows(page, "h1", "Fourth");

// In a large change, a failure leads to the changed lines that its test ran, and all text can be read.
const many = Array.from({ length: 60 }, (_, number) => ({ path: `a/${number + 100}.md`, content: "text\n".repeat(40) }));
const large = await agent.check({
  message: "Large",
  files: [
    ...many,
    { path: "b/long.md", content: `${"word ".repeat(500)}the far end\n` },
    { path: "b/tall.md", content: `${"row\n".repeat(3100)}the last row\n` },
    { path: "b/words.md", content: "אב גד = f(הו, זח) 👩🏽‍💻 🏳️‍🌈 1️⃣ می‌خواهم ad\u200dmin\n" },
    edit("cart.py", "// 2", "// 3"),
  ],
});
release = holdRequests();
await page.evaluate((id) => (location.hash = id), large.id);
await shows(page, "main", "Loading the check");
release();
await shows(page, "h1", "Large");
await picture("large");
ok(await page.evaluate(() => document.querySelector("main").scrollHeight < 20_000));
await press("cart.py:6", ".suspects button");
match(await focused(), /cents \/\/ 3/);
for (const [path, text] of [["b/long.md", "the far end"], ["b/tall.md", "the last row"]]) {
  await press(path, ".index button");
  await press("Show all of it", "details:focus-within button");
  await shows(page, ".line", text);
}
await press("b/words.md", ".index button");
await picture("words");
deepEqual(await textOf(page, ".unseen"), ["U+200D"]);
const [alef, bet, dalet, he, zayin] = await page.evaluate(() => [..."אבדהז"].map((letter) => {
  const [text, range] = [[...document.querySelectorAll("bdi")].find((run) => run.textContent.includes(letter)).firstChild, new Range()];
  range.setStart(text, text.data.indexOf(letter));
  range.setEnd(text, range.startOffset + 1);
  return range.getBoundingClientRect().left;
}));
ok(dalet < bet && bet < alef && alef < he && he < zayin, "words run from right to left, and arguments from left to right");

// `n` goes on from what is in sight, and Tab reaches the files.
await press("Open all");
equal((await textOf(page, "details.file:not([open])")).length, 0);
await (await find("details.file", "a/130.md")).evaluate((file) => (file.scrollIntoView(), document.querySelector("main").scrollBy(0, 100)));
await page.keyboard.press("n");
match(await focused(), /^a\/131.md/);
await page.keyboard.press("p");
await page.keyboard.press("Tab");
match(await focused(), /^a\/131.md/);

// An import error is shown once, with its reason and a way to its line.
await open(await agent.check({ message: "Broken", files: [edit("cart.py", /^/, "\nfrom decimal import Decimall\n")] }));
await picture("import");
equal((await textOf(page, ".finding.fail")).length, 1);
match((await textOf(page, ".finding pre"))[0], /^ImportError: cannot import name 'Decimall'/);
await press("cart.py:2", ".finding .place");
match(await focused(), /import Decimall/);

// A terminal's recording plays, and on a phone a picture grows when it is tapped.
const probe = `[[probe]]\nname = "greet"\nsteps = [{ terminal = "echo one; sleep 1; printf '\\u001b[32mtwo'" }, { wait = "two" }]\n`;
const probed = await agent.check({ message: "Probed", files: [edit("proofbox.toml", /$/, probe)] });
await open(probed);
await press("change-probe-greet-terminal.cast", "summary");
await shows(page, ".exhibit .screen .fg-2", "two");
equal(await (await find(".exhibit button", "Play")).evaluate((play) => (play.click(), play.closest(".player").firstChild.textContent.trim())), "one");
await shows(page, ".exhibit .screen", "two");
await picture("terminal");
await page.setViewport({ width: 390, height: 800 });
await press("change-probe-greet-terminal.png", "summary");
await (await page.waitForSelector(".exhibit .media img")).click();
await until(() => page.evaluate(() => document.querySelector("dialog img")?.width > 1.5 * document.querySelector(".exhibit img").width));
await picture("phone");

deepEqual(complaints, []);
await browser.close();
front.close().closeAllConnections();
console.log("done");
