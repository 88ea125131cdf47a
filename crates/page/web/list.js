// The list of checks: those that need a person, the merge queue, and the rest.
import { get } from "./api.js";
import { approve, closeOutdatedDialog } from "./dialogs.js";
import { fill, h, sign } from "./dom.js";
import { ago, count, prose, repositoryName, titleOf } from "./words.js";

/** @type {Record<string, string>} */
const DECIDED = { landed: "Landed", rejected: "Sent back", returned: "Returned by the merge queue", exported: "On a branch" };
/** @type {Record<string, string>} */
const FITS = { ready: "ready", moved: "behind", conflict: "conflicts", blocked: "blocked" };

/** Keeps one row of a check and its replay: the check if it was decided or is queued, and else the replay. @param {CheckSummary[]} past @param {CheckSummary[]} open @param {CheckSummary[]} queued */
function withoutRepeats(past, open, queued) {
  const replayed = new Set([...open, ...past].map((check) => check.replay_of));
  const standing = new Map([...past.filter((check) => check.decision), ...queued].map((check) => [check.id, check]));
  return past.filter((check) => {
    const original = standing.get(check.replay_of ?? "");
    const isRepeat = original && (!check.decision || check.decision.action === original.decision?.action);
    return !isRepeat && !queued.some(({ id }) => id === check.id) && (check.decision || !replayed.has(check.id));
  });
}

/** @param {CheckSummary} check */
function isApprovable({ landing }) {
  return landing?.state === "ready" || landing?.state === "moved";
}

export class CheckList {
  element = h("nav", { class: "queue", "aria-label": "Checks" });
  /** @type {{open: CheckSummary[], queued: CheckSummary[], jobs: Job[], past: CheckSummary[]}} */
  lists = { open: [], queued: [], jobs: [], past: [] };
  /** How many pages of each list are wanted, and whether there are more. */
  pages = { open: { wanted: 1, more: false }, past: { wanted: 1, more: false } };
  /** @type {Set<string>} */
  selected = new Set();
  current = "";
  drawn = "";
  turn = 0;

  /** @param {Me} me @param {() => void} onQueued @param {(error: unknown) => void} onTrouble */
  constructor(me, onQueued, onTrouble) {
    this.several = me.repositories.length > 1;
    this.mayDecide = me.key?.scopes.includes("approve") ?? false;
    this.onQueued = onQueued;
    this.onTrouble = onTrouble;
  }

  /** @param {"open" | "past"} list */
  async load(list) {
    /** @type {CheckSummary[]} */
    const all = [];
    let cursor = "";
    for (let left = this.pages[list].wanted; left > 0; left = cursor ? left - 1 : 0) {
      /** @type {CheckPage} */
      const page = await get(`checks?open=${list === "open"}&limit=${list === "open" ? 100 : 30}${cursor && `&cursor=${cursor}`}`);
      all.push(...page.items);
      cursor = page.next ?? "";
    }
    this.pages[list].more = cursor !== "";
    return all;
  }

  async refresh() {
    const turn = ++this.turn;
    // In the order in which a check moves on, so that one that moves meanwhile is in two lists, and never in none.
    /** @type {Job[]} */
    const jobs = await get("queue");
    const open = await this.load("open");
    /** @type {CheckSummary[]} */
    const queued = await get("merge-queue");
    const past = await this.load("past");
    if (turn !== this.turn) return;
    const without = (/** @type {{id: string}[]} */ others) => (/** @type {{id: string}} */ check) => others.every(({ id }) => id !== check.id);
    const waiting = open.filter(without([...queued, ...past]));
    const before = this.lists.open;
    this.lists = { open: waiting, queued, past: withoutRepeats(past, waiting, queued), jobs: jobs.filter(without([...open, ...past])) };
    this.selected = new Set(waiting.filter((check) => isApprovable(check) && this.selected.has(check.id)).map(({ id }) => id));
    closeOutdatedDialog((id) => !without(before)({ id }) && without(waiting)({ id }));
    this.draw();
  }

  ids() {
    return [...this.lists.open, ...this.lists.queued, ...this.lists.jobs, ...this.lists.past].map((check) => check.id);
  }

  /** Selects these checks, or unselects them if all are selected. @param {string[]} ids */
  toggle(ids) {
    const wanted = this.lists.open.filter((check) => this.mayDecide && ids.includes(check.id) && isApprovable(check));
    const areSelected = wanted.every(({ id }) => this.selected.has(id));
    for (const { id } of wanted) this.selected[areSelected ? "delete" : "add"](id);
    this.draw();
  }

  /** Oldest first. */
  async approveSelected() {
    const chosen = this.lists.open.filter((check) => this.selected.has(check.id)).reverse();
    const changes = chosen.flatMap(({ id, landing }) => (landing ? get(`checks/${id}`).then((report) => ({ report, landing })) : []));
    await Promise.all(changes).then((all) => all.length > 0 && !document.querySelector("dialog") && approve(all, this.onQueued), this.onTrouble);
  }

  /** @param {CheckSummary} check */
  said({ id, decision, summary, landing }) {
    const place = this.lists.queued.findIndex((one) => one.id === id);
    if (place >= 0) return place === 0 ? "Next to land" : `Number ${place + 1}`;
    const fit = landing && h("span", { class: `label fit-${landing.state}` }, FITS[landing.state]);
    return [fit, landing?.setback ? "It did not land" : (DECIDED[decision?.action ?? ""] ?? prose(summary))];
  }

  /** @param {CheckSummary | Job} check */
  item(check) {
    const [state, title, said, time] = "verdict" in check
      ? [check.verdict, titleOf({ ...check, message: check.title }), this.said(check), check.created]
      : [check.state, titleOf(check), prose(check.steps.at(-1) ?? "Waiting"), check.submitted];
    const by = [check.proposer?.name, this.several && repositoryName(check.repository), ago(time)].filter(Boolean).join(" · ");
    const box = this.mayDecide && "verdict" in check && isApprovable(check) && h("label", { class: "select" }, h("input", {
      type: "checkbox", id: `select-${check.id}`, "aria-label": `Select ${title}`, checked: this.selected.has(check.id), change: () => this.toggle([check.id]),
    }));
    return h("li", {}, h("a", { id: `open-${check.id}`, href: `#${check.id}`, "aria-current": check.id === this.current && "page" },
      sign(state), h("span", { class: "title" }, title), h("span", { class: "said" }, said), h("span", { class: "by" }, by)), box);
  }

  /** @param {string} title @param {(CheckSummary | Job)[]} checks @param {{wanted: number, more: boolean}} [pages] @param {Child} [action] */
  group(title, checks, pages, action) {
    const click = () => pages && (pages.wanted++, this.refresh());
    return [
      h("div", { class: "group" }, h("h2", {}, title, title !== "Earlier" && checks.length > 0 && h("span", { class: "total" }, checks.length, pages?.more && "+")), action),
      h("ul", { "aria-label": title }, checks.map((check) => this.item(check))),
      pages?.more && h("button", { class: "link more", click }, "Show more"),
    ];
  }

  draw() {
    const { open, queued, jobs, past } = this.lists;
    const state = JSON.stringify([this.lists, this.current, [...this.selected], Math.floor(Date.now() / 60_000)]);
    if (state === this.drawn) return;
    this.drawn = state;
    const [focused, approvable] = [this.element.querySelector(":focus")?.id, open.filter(isApprovable).length];
    const all = this.mayDecide && approvable > 1
      && h("button", { id: "select-all", class: "link", click: () => this.toggle(this.ids()) }, this.selected.size === approvable ? "Select none" : "Select all");
    fill(this.element,
      this.group("Needs you", open, this.pages.open, all),
      open.length === 0 && h("p", { class: "empty" }, "Nothing waits for a decision."),
      this.selected.size > 0 && h("div", { class: "selection" },
        h("button", { id: "approve-selected", class: "primary", click: () => this.approveSelected() }, `Approve ${count(this.selected.size, "change")}`, h("kbd", { "aria-hidden": "true" }, "A"))),
      queued.length > 0 && this.group("Merge queue", queued),
      jobs.length > 0 && this.group("Running", jobs),
      past.length > 0 && this.group("Earlier", past, this.pages.past));
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    document.title = open.length > 0 ? `(${open.length}) proofbox` : "proofbox";
  }
}
