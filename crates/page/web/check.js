// The page of one check, finished or not.
import { changes } from "./diff.js";
import { duration, h, sign, titleOf, when } from "./dom.js";
import { calls, dependencies, evidence, impact, review, tests } from "./facts.js";
import { findings } from "./findings.js";
import { probes } from "./probes.js";

/** @param {string} path */
export function repositoryName(path) {
  return path.split("/").at(-1) ?? path;
}

/** @param {CheckReport | Job} check @param {Parameters<typeof sign>[0]} state @param {string} summary @param {Child[]} facts */
function heading(check, state, summary, ...facts) {
  const body = check.message?.trim().split(/\r?\n/).slice(1).join("\n").trim();
  const who = [check.proposer && [h("b", {}, check.proposer.name), ", "], `${check.source} in ${repositoryName(check.repository)}`];
  return h("header", { class: "heading" },
    h("p", { class: `verdict ${state}` }, h("span", { class: "badge" }, sign(state), state), h("span", {}, summary)),
    h("h1", { tabindex: "-1" }, titleOf(check)),
    h("p", { class: "meta" }, [who, ...facts].map((fact) => h("span", {}, fact))),
    body ? h("blockquote", { "aria-label": "The proposer's words", tabindex: "0" }, body) : null);
}

/** @param {NonNullable<CheckReport["successor"]>} later */
function replaced({ id, verdict, summary, is_replay: isReplay }) {
  return h("p", { class: `decided ${verdict}`, role: "status" },
    isReplay ? "It was checked again, as " : "Newer work has taken its place: ", h("a", { href: `#${id}` }, id), `. That is ${verdict}: ${summary}.`);
}

/** @param {Decision} decision */
function decided({ action, by, at, branch, commit, why, accepted }) {
  const where = [h("b", {}, branch), " as ", h("code", {}, commit?.slice(0, 10))];
  const what = action === "landed" ? ["Landed on ", where, ". Approved"] : action === "exported" ? ["Put on the branch ", where] : "Sent back";
  return h("div", { class: `decided ${action === "rejected" ? "note" : "pass"}`, role: "status" },
    h("p", {}, what, " by ", h("b", {}, by), ", ", when(at), accepted.length > 0 && `, accepting ${accepted.join(", ")}`, "."),
    why ? h("blockquote", {}, why) : null);
}

/** @param {CheckReport} report @param {Listing} listing @param {ReadEvidence} read @param {Child} extra Ends the line of facts. */
export function checkView(report, listing, read, extra) {
  const stages = report.stages.map(({ name, status, ms }) => h("li", {}, sign(status), name, status !== "skipped" && h("span", { class: "dim" }, duration(ms))));
  const code = changes(report, listing);
  return h("article", {},
    heading(report, report.verdict, report.summary, ["on ", h("code", {}, report.base.slice(0, 10))], when(report.created), extra),
    report.decision && decided(report.decision),
    report.successor && replaced(report.successor),
    h("ol", { class: "stages", "aria-label": "Stages" }, stages),
    findings(report, code.placed), code.element, probes(report, read), tests(report), calls(report), review(report), dependencies(report), impact(report), evidence(report, read));
}

/** @param {Job} job @param {Child} action */
export function jobView(job, action) {
  const steps = job.steps.map((step, place) => h("li", {}, sign(place === job.steps.length - 1 ? "running" : "skipped"), step));
  return h("article", {},
    heading(job, job.state, job.state === "queued" ? "It waits for its turn" : "The verdict will appear here", when(job.submitted), action),
    job.warnings.map((warning) => h("p", { class: "unshown" }, warning)),
    h("ol", { class: "steps", "aria-live": "polite" }, steps));
}
