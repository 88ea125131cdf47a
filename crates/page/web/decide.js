// The bar on which a person decides. The server enforces every rule; this only says beforehand what it will allow.
import { post } from "./api.js";
import { count, dialog, fill, h, reasonOf, titleOf } from "./dom.js";

/** Reasons that were typed and not sent, by check. @type {Map<string, string>} */
const drafts = new Map();

/** @typedef {(id: string) => void} Done Shows a check afresh. */

/** @param {string} title @param {Child} fields @param {string} verb @param {(form: FormData) => Promise<unknown>} act */
function ask(title, fields, verb, act) {
  const [problem, confirm] = [h("p", { class: "problem", role: "alert" }), h("button", { class: "primary" }, verb)];
  const cancel = h("button", { type: "button", click: () => modal.close() }, "Cancel");
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    confirm.disabled = true;
    await act(new FormData(form)).then(() => modal.close(), (error) => fill(problem, reasonOf(error)));
    confirm.disabled = false;
  };
  const form = h("form", { submit }, fields, problem, h("div", { class: "buttons" }, cancel, confirm));
  form.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit());
  const modal = dialog(title, form);
  (form.querySelector("textarea") ?? form.querySelector("input") ?? confirm).focus();
}

/** @param {CheckReport} report @param {string} branch @param {Done} done */
function approve(report, branch, done) {
  const open = report.findings.filter((finding) => finding.effect === "review");
  const reasons = [...new Set(open.map((finding) => finding.kind))].map((kind) => {
    const all = open.filter((finding) => finding.kind === kind);
    const said = [all.slice(0, 3).map((finding) => h("span", {}, finding.message)), all.length > 3 && h("span", {}, `and ${all.length - 3} more`)];
    return h("label", { class: "reason" }, h("input", { type: "checkbox", name: "accept", value: kind, required: true }), h("span", {}, h("b", {}, `Accept ${kind}`), said));
  });
  const what = h("p", {}, h("b", {}, titleOf(report)), `: ${count(report.files.length, "file")}, exactly as tested${(report.commits?.length ?? 0) > 1 ? ", with the commits of its branch" : ""}. Nothing is pushed.`);
  ask(`Land this on ${branch}?`, [what, reasons], `Land on ${branch}`, async (form) => {
    await post(`checks/${report.id}/approve`, { accept: form.getAll("accept") });
    done(report.id);
  });
}

/** @param {CheckReport} report @param {Done} done */
function sendBack(report, done) {
  const text = h("textarea", { name: "why", rows: "4", required: true });
  text.value = drafts.get(report.id) ?? "";
  text.addEventListener("input", () => drafts.set(report.id, text.value));
  const why = h("label", {}, "What should be different? The proposer gets these words.", text);
  ask("Ask for another try", why, "Send back", async (form) => {
    await post(`checks/${report.id}/reject`, { why: form.get("why") });
    done(report.id);
  });
}

/** @param {Review} review @param {Me} me @param {Done} done */
export function decisionBar({ report, landing }, me, done) {
  if (report.decision && report.decision.action !== "exported") return null;
  const [mayDecide, branch] = [me.key?.scopes.includes("approve"), landing.branch ?? "the target"];
  const isSound = report.verdict === "pass" || report.verdict === "review";
  const canLand = isSound && !report.quick;
  const state = h("p", { role: "status" });
  const again = (/** @type {string} */ label, /** @type {boolean} */ primary) => {
    const click = () => {
      button.disabled = true;
      /** @type {Promise<Job>} */
      const asked = post(`checks/${report.id}/replay`, { on_tip: primary });
      asked.then((job) => done(job.id), (error) => fill(state, h("span", { class: "problem" }, reasonOf(error)))).finally(() => (button.disabled = false));
    };
    const button = h("button", { class: primary && "primary", click }, label);
    return button;
  };

  if (!canLand) fill(state, isSound ? "This was a quick check, which cannot land." : "This cannot land.");
  else if (!mayDecide) fill(state, "This key can only read. Deciding needs one with the scope approve.");
  else if (landing.state === "moved") fill(state, `${branch} has moved on since this was checked.`);
  else if (landing.state === "blocked") fill(state, reasonOf(landing.why));
  else fill(state, report.verdict === "review" ? "Nothing failed. It lands if you accept the reasons." : `Ready to land on ${branch}.`);
  if (report.successor && !report.successor.is_replay) fill(state, "This is not the latest of this work.");

  const key = (/** @type {string} */ letter) => h("kbd", { "aria-hidden": "true" }, letter);
  return h("footer", { class: "decision" }, state, mayDecide && h("div", { class: "buttons" },
    report.verdict === "inconclusive" && again("Run the check again", false),
    isSound && report.quick && again("Check in full", false),
    canLand && landing.state === "blocked" && h("button", { click: () => done(report.id) }, "Look again"),
    h("button", { "aria-keyshortcuts": "t", click: () => sendBack(report, done) }, "Try again", key("t")),
    landing.state === "moved" && again("Check on the tip", true),
    landing.state === "ready" && h("button", { class: "primary", "aria-keyshortcuts": "a", click: () => approve(report, branch, done) }, "Approve", key("a"))));
}
