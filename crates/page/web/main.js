// Shows the check that this file holds, or else those of the server that it came from.
import { Refusal, get, hasKey, setKey } from "./api.js";
import { checkView } from "./check.js";
import { fill, h, icon } from "./dom.js";
import { brand, listenToKeys, restoreTheme, topBar } from "./frame.js";
import { CheckList } from "./list.js";
import { Pane } from "./pane.js";
import { ago, reasonOf, titleOf } from "./words.js";

/** Between refreshes: while something runs or lands, while nothing does, and in a tab that is out of sight. */
const PAUSE_MS = { busy: 1000, idle: 2500, hidden: 15_000 };

/** @param {number} ms */
function sleep(ms) {
  return new Promise((wake) => setTimeout(wake, ms));
}

/** @param {Bundle} bundle */
function showFile({ report, listing, evidence, playbacks }) {
  /** @type {EvidenceSource} */
  const source = {
    bytes: async ({ sha256 }) => Uint8Array.from(atob(evidence[sha256] ?? ""), (letter) => letter.charCodeAt(0)),
    playback: async ({ sha256 }) => playbacks[sha256] ?? Promise.reject(new Error("this recording cannot be played")),
  };
  const note = h("span", { class: "dim" }, "A copy. ", h("code", {}, "proofbox verify"), " says who signed it.");
  document.title = `${report.verdict}: ${titleOf(report)}`;
  fill(document.body, topBar(listenToKeys([]), brand(), note), h("main", { class: "alone" }, checkView(report, listing, source, null)));
}

/** @param {Child} [problem] */
function signIn(problem) {
  setKey(null);
  const key = h("input", { type: "password", autocomplete: "current-password", required: true, placeholder: "pbx_…", spellcheck: "false" });
  const submit = (/** @type {Event} */ event) => (event.preventDefault(), setKey(key.value.trim()), location.reload());
  fill(document.body, h("main", { class: "entrance" }, h("form", { submit },
    h("h1", {}, brand()), h("label", {}, "Your key", key), h("p", { class: "problem", role: "alert" }, problem), h("button", { class: "primary" }, "Sign in"),
    h("p", { class: "dim" }, "It stays in this tab. To make one, on the server:"), h("pre", {}, "proofbox key create --scope approve"))));
  key.focus();
}

class Reviewing {
  trouble = h("span", { class: "problem", role: "status" });
  justDecided = "";

  /** @param {Me} me */
  constructor(me) {
    const onTrouble = (/** @type {unknown} */ error) => fill(this.trouble, reasonOf(error));
    const onDone = (/** @type {string} */ id) => {
      this.justDecided = this.list.current;
      if (id === this.list.current) this.refresh();
      else location.hash = id;
    };
    /** @type {CheckList} */
    this.list = new CheckList(me, () => this.refresh(), onTrouble);
    this.pane = new Pane(me, onDone, onTrouble);
    const press = (/** @type {string} */ key) => this.pane.element.querySelector(`[aria-keyshortcuts=${key}]`)?.dispatchEvent(new Event("click"));
    const shortcuts = listenToKeys([
      ["j", "Next check", () => this.step(1)],
      ["k", "Previous check", () => this.step(-1)],
      ["a", "Approve", () => press("a")],
      ["t", "Ask for another try", () => press("t")],
      ["x", "Select this check", () => this.list.toggle([this.list.current])],
      ["X", "Select all that can land", () => this.list.toggle(this.list.ids())],
      ["A", "Approve the selected checks", () => this.list.approveSelected()],
    ]);
    const back = h("a", { class: "back", href: "#" }, icon("back"), "Checks");
    const leave = h("button", { class: "link", click: () => (setKey(null), location.reload()) }, "Sign out");
    const skip = h("button", { class: "skip", click: () => this.pane.element.focus() }, "Skip to the check");
    fill(document.body, skip, topBar(shortcuts, [back, brand(), this.trouble], [h("span", { class: "who" }, me.key?.name), leave]), this.list.element, this.pane.element);
    document.body.classList.add("reviewing");
    addEventListener("hashchange", () => (this.show(), this.refresh()));
    document.addEventListener("visibilitychange", () => document.hidden || this.refresh());
  }

  async run() {
    this.show();
    await this.refresh();
    const first = this.list.ids()[0];
    if (!location.hash && first && matchMedia("(min-width: 56rem)").matches) location.replace(`#${first}`);
    while (hasKey()) {
      const isBusy = this.list.lists.queued.length + this.list.lists.jobs.length > 0;
      await sleep(PAUSE_MS[document.hidden ? "hidden" : isBusy ? "busy" : "idle"]);
      await this.refresh();
    }
  }

  async refresh() {
    if (!hasKey()) return;
    await Promise.all([this.pane.refresh(), this.list.refresh()]).then(
      () => fill(this.trouble),
      (error) => (Refusal.isOfKey(error) ? signIn(reasonOf(error)) : fill(this.trouble, reasonOf(error))));
  }

  /** @param {number} step */
  step(step) {
    const ids = this.list.ids();
    // From a check that has just been decided, on to the next that waits.
    const waiting = step > 0 && this.justDecided === this.list.current && this.list.lists.open.find(({ id }) => id !== this.justDecided);
    const next = waiting ? waiting.id : ids[Math.max(ids.indexOf(this.list.current) + step, 0)];
    if (next) location.hash = next;
  }

  show() {
    const id = /^#([0-9a-f]+)$/.exec(location.hash)?.[1] ?? "";
    this.pane.open(id);
    this.list.current = id;
    this.justDecided = "";
    this.list.draw();
    this.list.element.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    document.body.classList.toggle("has-check", id !== "");
  }
}

async function start() {
  restoreTheme();
  setInterval(() => document.querySelectorAll("time").forEach((time) => fill(time, ago(time.dateTime))), 30_000);
  const bundle = document.getElementById("bundle")?.textContent;
  if (bundle) return showFile(JSON.parse(bundle));
  while (hasKey()) {
    /** @type {Me | void} */
    const me = await get("me").catch((error) => {
      if (Refusal.isOfKey(error)) return signIn(reasonOf(error));
      fill(document.body, h("main", { class: "entrance" }, h("p", { role: "status" }, reasonOf(error), " Your key is kept, and this page tries again.")));
    });
    if (me) return new Reviewing(me).run();
    if (!hasKey()) return;
    await sleep(PAUSE_MS.idle);
  }
  signIn();
}

start();
