// What surrounds every view: the top bar, the colours and the keyboard.
import { dialog, goTo, h, icon } from "./dom.js";

const THEME = "proofbox.theme";

/** @typedef {[key: string, meaning: string, act: () => unknown]} Shortcut */

/** A browser may refuse storage to a file. @param {(storage: Storage) => string | null | void} use */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export function restoreTheme() {
  document.documentElement.dataset.theme = stored((storage) => storage.getItem(THEME)) ?? "";
}

function switchTheme() {
  const [data, usual] = [document.documentElement.dataset, matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"];
  const next = (data.theme || usual) === "dark" ? "light" : "dark";
  data.theme = next === usual ? "" : next;
  stored((storage) => storage.setItem(THEME, data.theme ?? ""));
}

/** Goes on from the file that has the keyboard if its start is in sight, and else from the top of what is. @param {number} step */
function stepThroughFiles(step) {
  const files = [...document.querySelectorAll("details")].filter((file) => file.matches(".file"));
  const [edge, top] = [Math.max(document.querySelector("main")?.getBoundingClientRect().top ?? 0, 0), (/** @type {Element} */ file) => file.getBoundingClientRect().top];
  const at = files.findIndex((file) => file.contains(document.activeElement) && top(file) >= edge - 1 && top(file) < innerHeight);
  const byPosition = step > 0 ? files.find((file) => top(file) > edge + 1) : files.findLast((file) => top(file) < edge - 1);
  goTo(at < 0 ? byPosition : files[at + step]);
}

/** @param {Shortcut[]} more @returns {Shortcut[]} */
export function listenToKeys(more) {
  const parts = { findings: "the findings", changes: "the changes", tests: "the tests", impact: "what else uses it", evidence: "the evidence", probes: "the running program" };
  /** @type {Shortcut[]} */
  const all = [
    ...more,
    ["n", "Next file", () => stepThroughFiles(1)],
    ["p", "Previous file", () => stepThroughFiles(-1)],
    ...Object.entries(parts).map(([id, name], place) => /** @type {Shortcut} */ ([`${place + 1}`, `Go to ${name}`, () => goTo(document.getElementById(id))])),
    ["?", "This list", () => showKeys(all)],
  ];
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.matches("input[type=password], textarea");
    // An Enter that is held would press a button, and then confirm the dialog that this opens.
    if (event.key === "Enter" && event.repeat && !isTyping) event.preventDefault();
    const shortcut = all.find(([key]) => key === event.key);
    if (!shortcut || isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    event.preventDefault();
    shortcut[2]();
  });
  return all;
}

/** @param {Shortcut[]} shortcuts */
function showKeys(shortcuts) {
  const rows = shortcuts.map(([key, meaning]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, meaning)]);
  const modal = dialog("Keys", h("dl", { class: "shortcuts" }, rows), h("div", { class: "buttons" }, h("button", { click: () => modal.close() }, "Close")));
}

export function brand() {
  return h("span", { class: "brand" }, h("span", { class: "logo" }, icon("pass")), "proofbox");
}

/** @param {Shortcut[]} shortcuts @param {Child} left @param {Child} right */
export function topBar(shortcuts, left, right) {
  const tool = (/** @type {"keys" | "theme"} */ name, /** @type {string} */ title, /** @type {() => void} */ click) =>
    h("button", { class: `tool ${name}`, title, "aria-label": title, click }, icon(name));
  return h("header", { class: "top" }, left, h("span", { class: "gap" }), right,
    tool("keys", "Keyboard shortcuts", () => showKeys(shortcuts)), tool("theme", "Light or dark", switchTheme));
}
