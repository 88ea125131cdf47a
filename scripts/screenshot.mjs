// Takes docs/review.png: proposes some changes to a small shop, and opens the review page in Chromium. With a folder as
// its argument, it puts pictures of every view there instead. It needs a debug build, and `scripts/test` to have run.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";

import { Proofbox } from "../sdk/dist/index.js";

const { chromium } = createRequire(resolve("target/test-tools/clients/package.json"))("playwright-core");
const [binary, folder, all] = [resolve("target/debug/proofbox"), mkdtempSync(join(tmpdir(), "shot-")), process.argv[2]];
const at = { cwd: join(folder, "shop"), env: { ...process.env, PROOFBOX_HOME: join(folder, "state") }, encoding: "utf8", stdio: "pipe" };

const base = {
  "proofbox.toml": "setup = ''\ntest = 'python3 -m unittest'\n",
  "shop/__init__.py": "",
  "shop/price.py": `FREE_SHIPPING_FROM = 5000


def discounted(cents: int, percent: int) -> int:
    """The price after a discount, in whole cents."""
    if not 0 <= percent <= 100:
        raise ValueError(f"{percent} is no percentage")
    return cents * (100 - percent) // 100


def shipping(cents: int) -> int:
    return 0 if cents >= FREE_SHIPPING_FROM else 490
`,
  "shop/cart.py": `from shop.price import discounted, shipping


def total(prices: list[int], percent: int = 0) -> int:
    goods = discounted(sum(prices), percent)
    return goods + shipping(goods)
`,
  "test_shop.py": `import unittest

from shop import cart, price


class Prices(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(price.discounted(999, 10), 899)

    def test_half_a_cent(self):
        self.assertEqual(price.discounted(995, 50), 497)

    def test_free_shipping(self):
        self.assertEqual(cart.total([2500, 2500]), 5000)
`,
};
const edit = (path, old, now) => ({ path, content: base[path].replace(old, now) });
for (const [path, text] of Object.entries(base)) {
  await mkdir(dirname(join(at.cwd, path)), { recursive: true });
  await writeFile(join(at.cwd, path), text);
}
execFileSync("sh", ["-ec", "git init -qb main; git config user.name shop; git config user.email shop@example.invalid; git add .; git commit -qm Start"], at);
const [first, second, person] = [["check", "agent-1"], ["check", "agent-2"], ["approve", "maintainer"]].map(([scope, name]) =>
  execFileSync(binary, ["key", "create", "--scope", scope, "--name", name], at).trim());
const server = spawn(binary, ["serve", "--listen", "0"], at);
const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
try {
  const url = String(await once(server.stdout, "data")).trim();
  const [one, two, maintainer] = [first, second, person].map((key) => new Proofbox({ url, key }));
  const landed = await two.check({ message: "Describe the package", files: [{ path: "shop/__init__.py", content: '"""A small shop."""\n' }] });
  await maintainer.approve(landed.id);
  const removed = await two.check({ message: "Tidy up the tests", files: [edit("test_shop.py", /\n {4}def test_free_shipping.*/s, "")] });
  await maintainer.reject(removed.id, "That test guards the threshold. Keep it.");
  const failed = await two.check({ message: "Simplify the shipping rule", files: [edit("shop/price.py", "cents >= FREE", "cents > FREE")] });
  const passed = await two.check({ message: "Refuse a negative price", files: [
    edit("shop/cart.py", "    goods =", '    if any(price < 0 for price in prices):\n        raise ValueError("a price is negative")\n    goods ='),
    edit("test_shop.py", /$/, "\n    def test_negative(self):\n        self.assertRaises(ValueError, cart.total, [-1])\n"),
  ] });
  const review = await one.check({ message: "Round discounts half up", files: [
    edit("shop/price.py", "cents * (100 - percent) // 100", "(cents * (100 - percent) + 50) // 100"),
    edit("test_shop.py", "497", "498"),
  ] });
  const running = await one.submit({ message: "Cache the exchange rates", files: [edit("shop/cart.py", /^/, "import time\ntime.sleep(600)\n")] });

  const shoot = async (path, id, { width = 1280, height = 900, colorScheme = "light", key = person, press } = {}) => {
    const page = await browser.newPage({ viewport: { width, height }, colorScheme, deviceScaleFactor: all ? 1 : 1.5 });
    await page.goto(`${url}/#${id}`);
    if (key) {
      await page.getByLabel("Your key").fill(key);
      await page.keyboard.press("Enter");
      await page.locator(id ? "article" : "nav a").first().waitFor();
    }
    if (press) await page.keyboard.press(press);
    await page.screenshot({ path });
    await page.close();
  };
  if (!all) await shoot("docs/review.png", review.id, { height: 1000 });
  const phone = { width: 390, height: 844 };
  const views = {
    review: [review.id], whole: [passed.id, { height: 1500 }], fail: [failed.id, { colorScheme: "dark" }], running: [running], rejected: [removed.id],
    approve: [review.id, { press: "a" }], entrance: ["", { ...phone, key: null }], list: ["", phone], phone: [review.id, phone],
    "phone-dark": [passed.id, { ...phone, colorScheme: "dark", press: "3" }],
  };
  for (const [name, view] of Object.entries(all ? views : {})) await shoot(join(all, `${name}.png`), ...view);
} finally {
  await browser.close();
  server.kill();
  await once(server, "exit");
  rmSync(folder, { recursive: true, force: true });
}
