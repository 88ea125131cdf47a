// The reasons for a verdict.
import { count, goTo, h, section, sign } from "./dom.js";

const SHOWN_FINDINGS = 6;

/** @param {Finding} finding */
function headline(finding) {
  return h("div", { class: "headline" }, sign(finding.effect), h("span", { class: "kind" }, finding.kind), h("span", {}, finding.message));
}

/** @param {Finding} finding */
function particulars(finding) {
  return [
    finding.detail ? h("pre", { tabindex: "0" }, finding.detail.trimEnd()) : null,
    finding.remedy ? h("p", { class: "remedy" }, finding.remedy) : null,
  ];
}

/** A finding on its line of code. @param {Finding} finding @param {number} place Among the report's findings. */
export function remark(finding, place) {
  return h("div", { class: `remark ${finding.effect}`, id: `at-${place}`, tabindex: "-1" }, headline(finding));
}

/** @param {CheckReport} report @param {Set<number>} placed Those that the code shows. */
export function findings(report, placed) {
  const cards = report.findings.map((finding, place) => {
    const where = `${finding.path}${finding.line ? `:${finding.line}` : ""}`;
    const link = placed.has(place)
      ? h("button", { class: "link place", click: () => goTo(document.getElementById(`at-${place}`)) }, where)
      : h("span", { class: "place" }, where);
    return h("li", { class: `finding ${finding.effect}` }, headline(finding), finding.path ? link : null, particulars(finding));
  });
  const rest = cards.slice(SHOWN_FINDINGS);
  return cards.length > 0 && section("findings", report.verdict === "pass" ? "Notes" : "Why", null,
    h("ul", { class: "findings" }, cards.slice(0, SHOWN_FINDINGS)),
    rest.length > 0 && h("details", { class: "more" }, h("summary", {}, count(rest.length, "more finding")), h("ul", { class: "findings" }, rest)));
}
