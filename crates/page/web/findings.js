// The reasons for a verdict.
import { count, goTo, h, section, sign } from "./dom.js";

const SHOWN_FINDINGS = 6;

/** @param {Finding} finding */
function headline({ effect, kind, message, witness }) {
  return h("div", { class: "headline" }, sign(effect), h("span", { class: "kind" }, kind), witness ? h("code", {}, witness.call) : h("span", {}, message));
}

/** What each side made of the call. @param {Finding} finding */
function sides({ witness }) {
  return witness && h("dl", { class: "witness" },
    h("dt", {}, "Base"), h("dd", {}, h("code", {}, witness.base)), h("dt", {}, "Change"), h("dd", {}, h("code", {}, witness.change)));
}

/** @param {Finding} finding */
function particulars(finding) {
  const { witness } = finding;
  // A long witness's detail begins by repeating it.
  const repeated = witness ? `${witness.call}\nwas ${witness.base}\nnow ${witness.change}` : "";
  const detail = (finding.detail ?? "").replace(repeated, "").replace(/^\n/, "").trimEnd();
  return [
    sides(finding),
    detail ? h("pre", { tabindex: "0" }, detail) : null,
    finding.remedy ? h("p", { class: "remedy" }, finding.remedy) : null,
    witness && h("details", { class: "more" }, h("summary", {}, `A test that shows it, for ${witness.test_path}`), h("pre", { tabindex: "0" }, witness.test)),
  ];
}

/** A finding on its line of code. @param {Finding} finding @param {number} place Among the report's findings. */
export function remark(finding, place) {
  return h("div", { class: `remark ${finding.effect}`, id: `at-${place}`, tabindex: "-1" }, headline(finding), sides(finding));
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
