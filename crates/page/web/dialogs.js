// The dialogs in which a person approves changes, or sends one back.
import { post } from "./api.js";
import { dialog, fill, h } from "./dom.js";
import { count, prose, reasonOf, repositoryName, titleOf } from "./words.js";

/** Reasons that were typed and not sent, by check. @type {Map<string, string>} */
const drafts = new Map();
/** The open dialog. @type {{ids: string[], isSending: boolean, close: () => void} | null} */
let asking = null;

/** Closes the dialog if one of its checks can no longer be decided in it. @param {(id: string) => boolean} isOutdated */
export function closeOutdatedDialog(isOutdated) {
  if (asking && !asking.isSending && asking.ids.some(isOutdated)) asking.close();
}

/** @param {string[]} ids @param {string} title @param {Child} fields @param {string} verb @param {(form: FormData) => Promise<unknown>} act */
function ask(ids, title, fields, verb, act) {
  const [problem, confirm] = [h("p", { class: "problem", role: "alert" }), h("button", { class: "primary" }, verb)];
  /** @type {NonNullable<typeof asking>} */
  const state = { ids, isSending: false, close: () => modal.close() };
  const cancel = h("button", { type: "button", click: state.close }, "Cancel");
  // Closing the dialog cannot take back what has been sent.
  const hold = (/** @type {boolean} */ isSending) => (state.isSending = confirm.disabled = cancel.disabled = isSending);
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (state.isSending) return;
    hold(true);
    await act(new FormData(form)).then(state.close, (error) => fill(problem, reasonOf(error)));
    hold(false);
  };
  const form = h("form", { submit }, fields, problem, h("div", { class: "buttons" }, cancel, confirm));
  form.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat && form.requestSubmit());
  const [modal, open] = [dialog(title, form), new AbortController()];
  addEventListener("keydown", (event) => state.isSending && event.key === "Escape" && event.preventDefault(), { signal: open.signal });
  modal.addEventListener("cancel", (event) => state.isSending && event.preventDefault());
  modal.addEventListener("close", () => (open.abort(), (asking = asking === state ? null : asking)));
  asking = state;
  (form.querySelector("textarea") ?? form.querySelector("input") ?? confirm).focus();
}

/** @param {Approvable} change */
function toApprove({ report, landing }) {
  const open = report.findings.filter((finding) => finding.effect === "review");
  const reasons = [...new Set(open.map((finding) => finding.kind))].map((kind) => {
    const all = open.filter((finding) => finding.kind === kind);
    const said = [all.slice(0, 3).map((finding) => h("span", {}, prose(finding.message))), all.length > 3 && h("span", {}, `and ${all.length - 3} more`)];
    return h("label", { class: "reason" }, h("input", { type: "checkbox", name: report.id, value: kind, required: true }), h("span", {}, h("b", {}, `Accept ${kind}`), said));
  });
  const commits = (report.commits?.length ?? 0) > 1 && ", with the commits of its branch";
  return h("li", {},
    h("p", {}, h("b", {}, titleOf(report)), `: ${count(report.files.length, "file")}`, commits, ", onto ", h("b", {}, landing.branch), " in ", h("b", {}, repositoryName(report.repository)), "."),
    report.successor?.is_replay === false && h("p", { class: "problem" }, "This is not the latest of this work."),
    reasons);
}

/** @param {Approvable[]} changes In the order in which they are to land. @param {(id: string) => void} onQueued */
export function approve(changes, onQueued) {
  const places = new Set(changes.map(({ report, landing }) => `${landing.branch} in ${repositoryName(report.repository)}`));
  const [what, branch] = [changes.length > 1 ? count(changes.length, "change") : "this", places.size === 1 && changes[0]?.landing.branch];
  const rule = `${changes.length > 1 ? "They land in this order. " : ""}If the branch has moved, a change is checked again on its tip, and lands only if it holds there.`;
  const pushing = changes.some(({ landing }) => landing.pushes) ? "What lands is pushed." : "Nothing is pushed.";
  const fields = [h("ol", { class: "approving" }, changes.map(toApprove)), h("p", { class: "dim" }, `${rule} ${pushing}`)];
  const ids = changes.map(({ report }) => report.id);
  ask(ids, `Land ${what}${branch ? ` on ${[...places][0]}` : ""}?`, fields, branch ? `Land on ${branch}` : "Land", async (form) => {
    for (const { report } of changes.filter(({ report }) => ids.includes(report.id))) {
      await post(`checks/${report.id}/approve?wait=false`, { accept: form.getAll(report.id) }).catch((error) => {
        throw changes.length > 1 ? new Error(`${titleOf(report)}: ${error.message}; those before it are queued`) : error;
      });
      ids.shift();
      onQueued(report.id);
    }
  });
}

/** @param {CheckReport} report @param {string} suggestion @param {() => void} onSent */
export function sendBack(report, suggestion, onSent) {
  const text = h("textarea", { name: "why", rows: "4", required: true });
  text.value = drafts.get(report.id) ?? suggestion;
  text.addEventListener("input", () => drafts.set(report.id, text.value));
  const why = h("label", {}, "What should be different? The proposer gets these words.", text);
  ask([report.id], "Ask for another try", why, "Send back", (form) => post(`checks/${report.id}/reject`, { why: form.get("why") }).then(onSent));
}
