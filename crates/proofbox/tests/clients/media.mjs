// An exported check of the shop shows its pictures, and plays its videos.
import { deepEqual, ok } from "node:assert/strict";
import { resolve } from "node:path";

import { chromium } from "playwright-core";

import { sh } from "./support.mjs";

const browser = await chromium.launch({ executablePath: sh("command -v chromium") });
const page = await browser.newPage({ offline: true });
page.setDefaultTimeout(120_000);
await page.goto(`file://${resolve("../check.html")}`);
const widths = [];
for (const name of [/cart: Base/, /cart: Change/, /cart: .* pixels differ/]) {
  widths.push(await page.getByRole("img", { name }).evaluate((picture) => picture.decode().then(() => picture.naturalWidth)));
}
deepEqual(widths, [1024, 1024, 1024]);
await page.getByLabel("Video browser: Change").evaluate((video) => ((video.muted = true), video.play()));
await page.waitForFunction(() => [...document.querySelectorAll("video")].some((video) => video.currentTime > 0.2 && video.videoWidth === 1024));
ok((await page.locator(".answers").textContent()).includes("/count = 1"));
await browser.close();
console.log("done");
