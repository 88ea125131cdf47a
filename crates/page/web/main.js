// Shows the check that this file holds, or else those of the server that it came from.
import { Refusal, events, get, hasKey, request, setKey } from "./api.js";
import { checkView, jobView } from "./check.js";
import { decisionBar } from "./decide.js";
import { ago, download, fill, h, icon, reasonOf, titleOf } from "./dom.js";
import { brand, listenToKeys, restoreTheme, topBar } from "./frame.js";
import { Queue } from "./queue.js";

const REFRESH_MS = 2500;

/** @param {Bundle} bundle */
function showFile({ report, listing, evidence }) {
  /** @type {ReadEvidence} */
  const read = async ({ sha256 }) => Uint8Array.from(atob(evidence[sha256] ?? ""), (letter) => letter.charCodeAt(0));
  const note = h("span", { class: "dim" }, "A copy. ", h("code", {}, "proofbox verify"), " says who signed it.");
  document.title = `${report.verdict}: ${titleOf(report)}`;
  fill(document.body, topBar(listenToKeys([]), brand(), note), h("main", { class: "alone" }, checkView(report, listing, read, null)));
}

/** @param {string} [problem] */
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
  main = h("main", { tabindex: "-1" });
  trouble = h("span", { class: "problem", role: "status" });
  following = new AbortController();

  /** @param {Me} me */
  constructor(me) {
    this.me = me;
    this.queue = new Queue(me);
    const press = (/** @type {string} */ key) => this.main.querySelector(`[aria-keyshortcuts=${key}]`)?.dispatchEvent(new Event("click"));
    const shortcuts = listenToKeys([
      ["j", "Next check", () => this.step(1)],
      ["k", "Previous check", () => this.step(-1)],
      ["a", "Approve", () => press("a")],
      ["t", "Ask for another try", () => press("t")],
    ]);
    const back = h("a", { class: "back", href: "#" }, icon("back"), "Checks");
    const leave = h("button", { class: "link", click: () => (setKey(null), location.reload()) }, "Sign out");
    const skip = h("button", { class: "skip", click: () => this.main.focus() }, "Skip to the check");
    fill(document.body, skip, topBar(shortcuts, [back, brand(), this.trouble], [h("span", { class: "who" }, me.key?.name), leave]), this.queue.element, this.main);
    document.body.classList.add("reviewing");
    addEventListener("hashchange", () => this.show());
  }

  async run() {
    await this.refresh();
    const first = this.queue.ids()[0];
    if (!location.hash && first && matchMedia("(min-width: 56rem)").matches) history.replaceState(null, "", `#${first}`);
    this.show();
    while (hasKey()) {
      await new Promise((wake) => setTimeout(wake, document.hidden ? 6 * REFRESH_MS : REFRESH_MS));
      await this.refresh();
    }
  }

  async refresh() {
    try {
      await this.queue.refresh();
      fill(this.trouble);
    } catch (error) {
      if (error instanceof Refusal && [401, 403].includes(error.status)) signIn(reasonOf(error));
      fill(this.trouble, reasonOf(error));
    }
  }

  /** @param {number} step */
  step(step) {
    const ids = this.queue.ids();
    const at = ids.indexOf(this.queue.current);
    // From a check that has just been decided, on to the next that waits.
    const isDecided = step > 0 && this.justDecided === this.queue.current && this.queue.lists.open.length > 0;
    const next = isDecided ? ids[0] : ids[Math.max(at + step, 0)];
    if (next) location.hash = next;
  }

  justDecided = "";

  /** @param {Child[]} children */
  say(...children) {
    fill(this.main, h("div", { class: "nothing" }, children));
  }

  async show() {
    const id = /^#([0-9a-f]+)$/.exec(location.hash)?.[1] ?? "";
    this.following.abort();
    const { signal } = (this.following = new AbortController());
    if (id !== this.queue.current) {
      // Nothing of the last check may be left to press.
      document.querySelector("dialog")?.close();
      fill(this.main);
      this.justDecided = "";
    }
    this.queue.current = id;
    this.queue.draw();
    this.queue.element.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    document.body.classList.toggle("has-check", id !== "");
    if (!id) return this.say(h("h1", {}, "No check is open"), h("p", {}, "Changes appear in the list as agents propose them."));
    let [shown, isOver] = ["", false];
    while (!signal.aborted && !isOver) {
      try {
        for await (const { name, data } of events(`checks/${id}/events?until=decision`, signal)) {
          if (name === "problem" && data.status === 410 && shown === "undecided") return await this.showReport(id, signal);
          if (name === "problem") throw new Refusal(data.status, data.detail);
          const state = name === "progress" ? JSON.stringify(data) : (data.decision?.at ?? "undecided");
          if (state !== shown) await (name === "progress" ? this.showJob(data) : this.showReport(id, signal));
          [shown, isOver] = [state, name === "decision"];
        }
      } catch (error) {
        const isFinal = error instanceof Refusal && error.status > 0 && error.status <= 500;
        if (isFinal && !signal.aborted) return this.say(h("h1", {}, "No report"), h("p", {}, reasonOf(error)));
      }
      await new Promise((wake) => setTimeout(wake, REFRESH_MS));
    }
  }

  /** @param {Job} job */
  showJob(job) {
    const click = () => request(`checks/${job.id}/cancel`, { method: "POST" }).catch((error) => fill(this.trouble, reasonOf(error)));
    fill(this.main, jobView(job, this.me.key?.scopes.includes("approve") && h("button", { class: "link", click }, "Cancel it")));
  }

  /** @param {string} id @param {AbortSignal} signal */
  async showReport(id, signal) {
    /** @type {Review} */
    const review = await get(`checks/${id}/review`);
    if (signal.aborted) return;
    /** @type {ReadEvidence} */
    const read = async ({ name }) => new Uint8Array(await (await request(`checks/${id}/evidence/${encodeURIComponent(name)}`)).arrayBuffer());
    const save = () => request(`checks/${id}/export`).then((page) => page.blob()).then(
      (page) => download(`proofbox-${id}.html`, page),
      (error) => fill(this.trouble, reasonOf(error)));
    const done = (/** @type {string} */ next) => {
      this.justDecided = id;
      if (next === id) this.show();
      else location.hash = next;
    };
    fill(this.main, checkView(review.report, review.listing, read, h("button", { class: "link", click: save }, "Save as a file")), decisionBar(review, this.me, done));
    this.main.scrollTo(0, 0);
    if (!document.querySelector("dialog")) this.main.focus();
    this.refresh();
  }
}

async function start() {
  restoreTheme();
  setInterval(() => document.querySelectorAll("time").forEach((time) => fill(time, ago(time.dateTime))), 30_000);
  const bundle = document.getElementById("bundle")?.textContent;
  if (bundle) return showFile(JSON.parse(bundle));
  if (!hasKey()) return signIn();
  /** @type {Promise<Me>} */
  const me = get("me");
  await me.then((me) => new Reviewing(me).run(), (error) => signIn(reasonOf(error)));
}

start();
