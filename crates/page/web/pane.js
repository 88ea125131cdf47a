// The part of the served page that shows one check, and keeps it up to date.
import { Refusal, get, request } from "./api.js";
import { banners, checkView, jobView } from "./check.js";
import { decisionBar } from "./decide.js";
import { closeOutdatedDialog } from "./dialogs.js";
import { download, fill, h, sign } from "./dom.js";
import { reasonOf } from "./words.js";

export class Pane {
  element = h("main", { tabindex: "-1" });
  id = "";
  /** @type {CheckReport | null} */
  report = null;
  /** The job or the state that is drawn, as JSON. */
  drawn = "";
  /** The answer to any request but the latest is dropped. */
  turn = 0;
  isLoading = false;

  /** @param {Me} me @param {(id: string) => void} onDone After a decision, with the check to show. @param {(error: unknown) => void} onTrouble */
  constructor(me, onDone, onTrouble) {
    this.me = me;
    this.onDone = onDone;
    this.onTrouble = onTrouble;
  }

  /** @param {Child[]} children */
  say(...children) {
    fill(this.element, h("div", { class: "nothing", role: "status" }, children));
  }

  /** @param {string} id */
  open(id) {
    // Nothing of the last check may be left to press.
    document.querySelector("dialog")?.close();
    Object.assign(this, { id, report: null, drawn: "", isLoading: false, turn: this.turn + 1 });
    if (id) this.say(h("p", { class: "outcome" }, sign("running"), "Loading the check…"));
    else this.say(h("h1", {}, "No check is open"), h("p", {}, "Changes appear in the list as agents propose them."));
  }

  async refresh() {
    if (!this.id || this.isLoading) return;
    const [path, turn] = [`checks/${this.id}`, ++this.turn];
    this.isLoading = !this.report;
    try {
      /** @type {ReviewState | Review | Job | CheckReport} */
      const news = await get(`${path}/${this.report ? "state" : "review"}`).catch((error) => (error.status === 409 ? get(path) : Promise.reject(error)));
      if (turn !== this.turn) return;
      if ("listing" in news) this.showReview(news);
      else if ("landing" in news) this.showState(news);
      else if ("steps" in news) this.showJob(news);
    } catch (error) {
      if (!(error instanceof Refusal && [404, 410].includes(error.status))) throw error;
      if (turn === this.turn) (this.open(""), this.say(h("h1", {}, "No report"), h("p", {}, reasonOf(error))));
    } finally {
      if (turn === this.turn) this.isLoading = false;
    }
  }

  /** @param {object} news */
  isNew(news) {
    const before = this.drawn;
    return (this.drawn = JSON.stringify(news)) !== before;
  }

  /** @param {Job} job */
  showJob(job) {
    const click = () => request(`checks/${job.id}/cancel`, { method: "POST" }).then(() => this.onDone(job.id), this.onTrouble);
    if (this.isNew(job)) fill(this.element, jobView(job, this.me.key?.scopes.includes("approve") && h("button", { class: "link", click }, "Cancel it")));
  }

  /** @param {Review} review */
  showReview({ report, listing, landing }) {
    const path = `checks/${report.id}`;
    /** @type {EvidenceSource} */
    const source = {
      bytes: async ({ name }) => new Uint8Array(await (await request(`${path}/evidence/${encodeURIComponent(name)}`)).arrayBuffer()),
      playback: ({ name }) => get(`${path}/playback/${encodeURIComponent(name)}`),
    };
    const save = () => request(`${path}/export`).then((page) => page.blob()).then((page) => download(`proofbox-${report.id}.html`, page), this.onTrouble);
    fill(this.element, checkView(report, listing, source, h("button", { class: "link", click: save }, "Save as a file")));
    this.report = report;
    this.showState({ landing, decision: report.decision, successor: report.successor });
    this.element.scrollTo(0, 0);
    if (!document.querySelector("dialog")) this.element.focus();
  }

  /** Leaves the reader's place in the check as it is. @param {ReviewState} state */
  showState({ landing, decision = null, successor = null }) {
    if (!this.report || !this.isNew({ landing, decision, successor })) return;
    const [report, old] = [{ ...this.report, decision, successor }, this.element.querySelector(".decision")];
    const isDecided = decision?.at !== this.report.decision?.at || (landing.state === "queued" && !old?.matches(".queued"));
    closeOutdatedDialog((id) => isDecided && id === report.id);
    this.report = report;
    this.element.querySelectorAll(".banners").forEach((place) => fill(place, banners(report, landing.setback)));
    if (old?.contains(document.activeElement)) this.element.focus();
    old?.remove();
    const bar = decisionBar({ report, landing }, this.me, this.onDone);
    bar?.classList.toggle("queued", landing.state === "queued");
    if (bar) this.element.append(bar);
  }
}
