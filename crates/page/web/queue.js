// The list of checks, with those that need a person first.
import { get } from "./api.js";
import { repositoryName } from "./check.js";
import { ago, fill, h, sign, titleOf } from "./dom.js";

/** @type {Record<string, string>} */
const DECIDED = { landed: "Landed", rejected: "Sent back", exported: "On a branch" };

export class Queue {
  element = h("nav", { class: "queue", "aria-label": "Checks" });
  /** @type {{open: CheckSummary[], jobs: Job[], past: CheckSummary[]}} */
  lists = { open: [], jobs: [], past: [] };
  /** How many pages of each list are wanted, and whether there are more. */
  pages = { open: { wanted: 1, more: false }, past: { wanted: 1, more: false } };
  current = "";
  drawn = "";
  turn = 0;

  /** @param {Me} me */
  constructor(me) {
    this.several = me.repositories.length > 1;
  }

  /** @param {"open" | "past"} list */
  async load(list) {
    /** @type {CheckSummary[]} */
    const all = [];
    let cursor = "";
    for (let left = this.pages[list].wanted; left > 0; left = cursor ? left - 1 : 0) {
      /** @type {CheckPage} */
      const page = await get(`checks?open=${list === "open"}&limit=${list === "open" ? 100 : 20}${cursor && `&cursor=${cursor}`}`);
      all.push(...page.items);
      cursor = page.next ?? "";
    }
    this.pages[list].more = cursor !== "";
    return all;
  }

  async refresh() {
    const turn = ++this.turn;
    // Jobs first: one that finishes meanwhile is then in both lists, and never in neither.
    /** @type {Job[]} */
    const jobs = await get("queue");
    const [open, past] = await Promise.all([this.load("open"), this.load("past")]);
    const done = new Set([...open, ...past].map((check) => check.id));
    if (turn !== this.turn) return;
    this.lists = { open, past, jobs: jobs.filter((job) => !done.has(job.id)) };
    this.draw();
  }

  ids() {
    return [...this.lists.open, ...this.lists.jobs, ...this.lists.past].map((check) => check.id);
  }

  /** @param {CheckSummary | Job} check */
  item(check) {
    const [state, title, said, time] = "verdict" in check
      ? [check.verdict, titleOf({ ...check, message: check.title }), DECIDED[check.decision?.action ?? ""] ?? check.summary, check.created]
      : [check.state, titleOf(check), check.steps.at(-1) ?? "Waiting", check.submitted];
    const by = [check.proposer?.name, this.several && repositoryName(check.repository), ago(time)].filter(Boolean).join(" · ");
    return h("li", {}, h("a", { href: `#${check.id}`, "aria-current": check.id === this.current && "page" },
      sign(state), h("span", { class: "title" }, title), h("span", { class: "said" }, said), h("span", { class: "by" }, by)));
  }

  /** @param {string} title @param {(CheckSummary | Job)[]} checks @param {{wanted: number, more: boolean}} [pages] */
  group(title, checks, pages) {
    const click = () => pages && (pages.wanted++, this.refresh());
    return [
      h("h2", {}, title, title !== "Earlier" && checks.length > 0 && h("span", { class: "total" }, checks.length, pages?.more && "+")),
      h("ul", { "aria-label": title }, checks.map((check) => this.item(check))),
      pages?.more && h("button", { class: "link more", click }, "Show more"),
    ];
  }

  draw() {
    const { open, jobs, past } = this.lists;
    const state = JSON.stringify([this.lists, this.current, Math.floor(Date.now() / 60_000)]);
    if (state === this.drawn) return;
    this.drawn = state;
    const focused = this.element.querySelector("a:focus")?.getAttribute("href");
    fill(this.element,
      this.group("Needs you", open, this.pages.open),
      open.length === 0 && h("p", { class: "empty" }, "Nothing waits for a decision."),
      jobs.length > 0 && this.group("Running", jobs),
      past.length > 0 && this.group("Earlier", past, this.pages.past));
    [...this.element.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus();
    document.title = open.length > 0 ? `(${open.length}) proofbox` : "proofbox";
  }
}
