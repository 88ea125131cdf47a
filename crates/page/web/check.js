// The page of one check, finished or not.
import { changes } from "./diff.js";
import { h, sign } from "./dom.js";
import { calls, dependencies, evidence, impact, review, tests } from "./facts.js";
import { findings, groupsOf } from "./findings.js";
import { probes } from "./probes.js";
import { duration, prose, reasonOf, repositoryName, titleOf, when } from "./words.js";

/** @param {CheckReport | Job} check @param {Parameters<typeof sign>[0]} state @param {string} summary @param {Child[]} facts */
function heading(check, state, summary, ...facts) {
  const body = check.message?.trim().split(/\r?\n/).slice(1).join("\n").trim();
  const who = [check.proposer && [h("b", {}, check.proposer.name), ", "], `${check.source} in ${repositoryName(check.repository)}`];
  return h("header", { class: "heading" },
    h("p", { class: `verdict ${state}` }, h("span", { class: "badge" }, sign(state), state), h("span", {}, prose(summary))),
    h("h1", { tabindex: "-1" }, titleOf(check)),
    h("p", { class: "meta" }, [who, ...facts].map((fact) => h("span", {}, fact))),
    body ? h("blockquote", { "aria-label": "The proposer's words", tabindex: "0" }, body) : null);
}

/** @param {NonNullable<CheckReport["successor"]>} later */
function replaced({ id, verdict, summary, is_replay: isReplay }) {
  return h("p", { class: `decided ${verdict}`, role: "status" },
    isReplay ? "It was checked again, as " : "Newer work has taken its place: ", h("a", { href: `#${id}` }, id), prose(`. That is ${verdict}: ${summary}.`));
}

/** @param {Decision} decision @param {string} what */
function setbackOf({ by, at, why }, what) {
  return h("div", { class: "decided review", role: "status" }, h("p", {}, "Approved by ", h("b", {}, by), `, but ${what}, `, when(at), "."), h("blockquote", {}, reasonOf(why)));
}

/** @param {Decision} decision @param {string} id The check on the page. */
function decided(decision, id) {
  const { action, by, at, branch, check, commit, why, accepted } = decision;
  if (action === "returned") return setbackOf(decision, "returned to its proposer");
  const replay = action === "landed" && check !== id && [" The tree that landed was checked as ", h("a", { href: `#${check}` }, check), "."];
  const where = [h("b", {}, branch), " as ", h("code", {}, commit?.slice(0, 10))];
  const what = action === "landed" ? ["Landed on ", where, ". Approved"] : action === "exported" ? ["Put on the branch ", where] : "Sent back";
  return h("div", { class: `decided ${action === "rejected" ? "note" : "pass"}`, role: "status" },
    h("p", {}, what, " by ", h("b", {}, by), ", ", when(at), accepted.length > 0 && `, accepting ${accepted.join(", ")}`, ".", replay),
    why ? h("blockquote", {}, why) : null);
}

/** What has happened since the check. @param {CheckReport} report @param {Decision | null} [setback] */
export function banners({ id, decision, successor }, setback) {
  return [
    decision && decided(decision, id),
    setback && setbackOf(setback, setback.action === "push-failed" ? "not pushed" : "it did not land"),
    successor && replaced(successor),
  ];
}

/** @param {CheckReport} report @param {Listing} listing @param {EvidenceSource} source @param {Child} extra Ends the line of facts. */
export function checkView(report, listing, source, extra) {
  const stages = report.stages.map(({ name, status, ms }) => h("li", {}, sign(status), name, status !== "skipped" && h("span", { class: "dim" }, duration(ms))));
  const groups = groupsOf(report);
  const code = changes(report, listing, groups, source);
  return h("article", {},
    heading(report, report.verdict, report.summary, ["on ", h("code", {}, report.base.slice(0, 10))], when(report.created), extra),
    h("div", { class: "banners" }, banners(report)),
    h("ol", { class: "stages", "aria-label": "Stages" }, stages),
    findings(report, groups, code), code.element, probes(report, source), tests(report), calls(report), review(report), dependencies(report), impact(report), evidence(report, source));
}

/** @param {Job} job @param {Child} action */
export function jobView(job, action) {
  const steps = job.steps.map((step, place) => h("li", {}, sign(place === job.steps.length - 1 ? "running" : "skipped"), h("span", {}, prose(step))));
  return h("article", {},
    heading(job, job.state, job.state === "queued" ? "It waits for its turn" : "The verdict will appear here", when(job.submitted), action),
    job.warnings.map((warning) => h("p", { class: "unshown" }, prose(warning))),
    h("ol", { class: "steps", "aria-live": "polite" }, steps));
}
