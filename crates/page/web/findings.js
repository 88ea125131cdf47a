// The reasons for a verdict.
import { h, section, sign } from "./dom.js";
import { suspectLines } from "./lines.js";
import { count, prose } from "./words.js";

const SHOWN_FINDINGS = 6;
const SHOWN_RANGES = 8;

/** @param {Finding} finding */
function headline({ effect, kind, message, witness }) {
  return h("div", { class: "headline" }, sign(effect), h("span", { class: "kind" }, kind), witness ? h("code", {}, witness.call) : h("span", {}, prose(message)));
}

/** What each side made of the call. @param {Finding} finding */
function sides({ witness }) {
  return witness && h("dl", { class: "witness" },
    h("dt", {}, "Base"), h("dd", {}, h("code", {}, witness.base)), h("dt", {}, "Change"), h("dd", {}, h("code", {}, witness.change)));
}

/** @param {Finding} finding @param {Child} places Links that say the same as a failed test's remedy, and replace it. */
function particulars(finding, places) {
  const { witness } = finding;
  // A long witness's detail begins by repeating it.
  const repeated = witness ? `${witness.call}\nwas ${witness.base}\nnow ${witness.change}` : "";
  const detail = (finding.detail ?? "").replace(repeated, "").replace(/^\n/, "").trimEnd();
  return [
    sides(finding),
    detail ? h("pre", { tabindex: "0" }, detail) : null,
    places ?? (finding.remedy ? h("p", { class: "remedy" }, prose(finding.remedy)) : null),
    witness && h("details", { class: "more" }, h("summary", {}, `A test that shows it, for ${witness.test_path}`), h("pre", { tabindex: "0" }, witness.test)),
  ];
}

/** Findings about several tests that have one cause, such as an import error, form one group. @param {CheckReport} report @returns {FindingGroup[]} */
export function groupsOf(report) {
  /** @type {Map<string, FindingGroup>} */
  const groups = new Map();
  report.findings.forEach((finding, place) => {
    const { kind, effect, path, line, detail, test } = finding;
    const cause = JSON.stringify(test && detail ? [kind, effect, line && path, line, detail] : place);
    const known = groups.get(cause);
    if (known) known.others.push(finding);
    else groups.set(cause, { finding, others: [] });
  });
  return [...groups.values()];
}

/** A finding on its line of code. @param {FindingGroup} group */
export function remark({ finding, others }) {
  return h("div", { class: `remark ${finding.effect}` }, headline(finding), others.length > 0 && h("p", { class: "alike dim" }, `and ${others.length} more with this cause`), sides(finding));
}

/** @param {CheckReport} report @param {FindingGroup} group @param {Code} code */
function linesRun(report, { finding, others }, code) {
  const isFailure = finding.effect === "fail" && finding.test && ["regression", "new-test-fails"].includes(finding.kind);
  const suspects = isFailure && suspectLines(report, [finding, ...others].flatMap((one) => one.test ?? []));
  if (!suspects) return null;
  const links = suspects.ranges.map(({ path, first, last }) =>
    h("button", { class: "link place", click: () => code.goToLine(path, first) }, `${path}:${first}${last > first ? `–${last}` : ""}`));
  const rest = links.slice(SHOWN_RANGES);
  return [
    h("p", { class: "suspects" }, h("span", { class: "dim" }, `${suspects.label}:`), links.slice(0, SHOWN_RANGES)),
    rest.length > 0 && h("details", { class: "more" }, h("summary", {}, count(rest.length, "more place")), h("p", { class: "suspects" }, rest)),
  ];
}

/** @param {CheckReport} report @param {FindingGroup[]} groups @param {Code} code */
export function findings(report, groups, code) {
  const cards = groups.map((group) => {
    const [{ finding, others }, click] = [group, code.links.get(group)];
    const where = `${finding.path}${finding.line ? `:${finding.line}` : ""}`;
    const link = click ? h("button", { class: "link place", click }, where) : h("span", { class: "place" }, where);
    const alike = others.length > 0 && h("details", { class: "more" },
      h("summary", {}, `${others.length} more with this cause`), h("ul", {}, others.map((one) => h("li", {}, prose(one.message)))));
    return h("li", { class: `finding ${finding.effect}` }, headline(finding), finding.path ? link : null, particulars(finding, linesRun(report, group, code)), alike);
  });
  const kinds = new Set(report.findings.filter((one) => one.effect !== "note").map((one) => one.kind));
  const rest = cards.slice(SHOWN_FINDINGS);
  return cards.length > 0 && section("findings", report.verdict === "pass" ? "Notes" : "Why", null,
    h("ul", { class: "findings" }, cards.slice(0, SHOWN_FINDINGS)),
    rest.length > 0 && h("details", { class: "more" }, h("summary", {}, count(rest.length, "more finding")), h("ul", { class: "findings" }, rest)),
    kinds.size > 0 && h("p", { class: "dim" }, h("code", {}, `proofbox explain ${[...kinds].join(" ")}`), " says what this means, and what to do."));
}
