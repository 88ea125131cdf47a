// The bar on which a person decides. The server enforces every rule; this only says beforehand what it will allow.
import { post } from "./api.js";
import { approve, sendBack } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { reasonOf } from "./words.js";

/** @param {Approvable} change @param {boolean} mayDecide */
function standing({ report, landing: { state, branch, position, why } }, mayDecide) {
  if (report.verdict !== "pass" && report.verdict !== "review") return "This cannot land.";
  if (report.quick) return "This was a quick check, which cannot land.";
  if (state === "queued") return position === 1 ? `Approved, and on its way to ${branch}.` : `Approved, and number ${position} in the merge queue.`;
  if (!mayDecide) return "This key can only read. Deciding needs one with the scope approve.";
  if (state === "blocked" || state === "conflict") return reasonOf(why);
  if (report.successor?.is_replay === false) return "This is not the latest of this work.";
  if (state === "moved") return `${branch} has moved on. Once approved, this is checked again on the tip.`;
  return report.verdict === "review" ? "Nothing failed. It lands if you accept the reasons." : `Ready to land on ${branch}.`;
}

/** @param {Approvable} change @param {Me} me @param {(id: string) => void} done Shows this check, as it is now. */
export function decisionBar(change, me, done) {
  const [{ report, landing }, mayDecide] = [change, me.key?.scopes.includes("approve") ?? false];
  if (report.decision?.action === "landed" || report.decision?.action === "rejected") return null;
  const state = h("p", { role: "status" }, standing(change, mayDecide));
  /** @param {string} label @param {string} route @param {object} body */
  const act = (label, route, body) => {
    const click = () => {
      button.disabled = true;
      /** @type {Promise<{id: string}>} */
      const asked = post(`checks/${report.id}/${route}`, body);
      asked.then(({ id }) => done(id), (error) => fill(state, h("span", { class: "problem" }, reasonOf(error)))).finally(() => (button.disabled = false));
    };
    const button = h("button", { click }, label);
    return button;
  };
  const key = (/** @type {string} */ letter) => h("kbd", { "aria-hidden": "true" }, letter);
  const suggestion = (landing.state === "conflict" && landing.why) || "";
  return h("footer", { class: "decision" }, state, mayDecide && h("div", { class: "buttons" },
    report.verdict === "inconclusive" && act("Run the check again", "replay", {}),
    report.quick && (report.verdict === "pass" || report.verdict === "review") && act("Check in full", "replay", {}),
    landing.state === "moved" && act("Check on the tip", "replay", { on_tip: true }),
    landing.state === "queued" && act("Withdraw", "withdraw", {}),
    h("button", { "aria-keyshortcuts": "t", click: () => sendBack(report, suggestion, () => done(report.id)) }, "Try again", key("t")),
    (landing.state === "ready" || landing.state === "moved")
      && h("button", { class: "primary", "aria-keyshortcuts": "a", click: () => approve([change], done) }, "Approve", key("a"))));
}
