// Which changed lines ran, as marks in the diff.
import { h, sign } from "./dom.js";
import { count } from "./words.js";

/** @type {Record<CoveredLine["state"], [Parameters<typeof sign>[0], string]>} */
const STATES = {
  ran: ["pass", "It ran"],
  compared: ["pass", "No test ran it, but calls that did give the same on the base"],
  unrun: ["review", "No test ran it, or not all of it"],
  "ran-without-pass": ["review", "It ran only in tests that do not pass"],
  excluded: ["skipped", "No test ran it, and the base excludes it from coverage"],
  unmeasured: ["skipped", "It cannot be measured, and its file was opened or compiled"],
};
const LEVELS = { none: "never opened", excluded: "excluded from coverage", opened: "only opened", compiled: "only compiled" };

/** @param {CoveredLine[]} lines */
function ran(lines) {
  const counted = lines.filter((line) => line.state !== "excluded" && line.state !== "unmeasured");
  return counted.length > 0 && `${counted.filter((line) => line.state === "ran" || line.state === "compared").length} of ${count(counted.length, "changed line")} ran`;
}

/** @param {CheckReport} report */
export function linesInAll({ lines }) {
  return lines && ran(lines.files.flatMap((file) => file.lines));
}

/**
 * The changed lines that may have made these tests fail, as ranges. A line lists only some of its tests, and code that runs on
 * import belongs to none.
 * @param {CheckReport} report @param {string[]} ids
 */
export function suspectLines({ lines: coverage, findings }, ids) {
  const ranBy = (/** @type {unknown[]} */ tests) => (/** @type {CoveredLine} */ line) => line.tests.some((place) => tests.includes(coverage?.tests[place]));
  const ranByFailing = ranBy(findings.filter((one) => one.effect === "fail").map((one) => one.test));
  /** @type {[string, (line: CoveredLine) => boolean][]} */
  const choices = [
    [`Changed lines that ${ids.length > 1 ? "they" : "it"} ran`, ranBy(ids)],
    ["Changed lines that failing tests ran", (line) => line.more_tests > 0 && ranByFailing(line)],
    ["Changed lines that ran outside any test", (line) => line.tests.length === 0 && ["ran", "ran-without-pass"].includes(line.state)],
  ];
  return choices.map(([label, isSuspect]) => {
    /** @type {{path: string, first: number, last: number}[]} */
    const ranges = [];
    for (const { path, lines } of coverage?.files ?? []) {
      for (const { line } of lines.filter(isSuspect)) {
        const open = ranges.at(-1);
        if (open?.path === path && open.last === line - 1) open.last = line;
        else ranges.push({ path, first: line, last: line });
      }
    }
    return { label, ranges };
  }).find(({ ranges }) => ranges.length > 0);
}

/** What is known of a file's lines: a label, and for each line a mark that opens a list of its tests. @param {CheckReport} report @param {string} path */
export function linesOf({ lines: coverage }, path) {
  const file = coverage?.files.find((file) => file.path === path);
  const byNumber = new Map(file?.lines.map((line) => [line.line, line]));
  /** @param {number | null | undefined} number @returns {[Child, Child]} The mark, and the row that it opens. */
  const marked = (number) => {
    const line = byNumber.get(number ?? 0);
    if (!line) return [h("span", {}), null];
    const [state, words] = STATES[line.state];
    const tests = line.tests.map((place) => h("li", {}, h("code", {}, coverage?.tests[place])));
    const row = h("div", { class: `remark ran-by ${state}`, hidden: true }, words, tests.length > 0 ? ". Tests that reached it:" : ".",
      h("ul", {}, tests, line.more_tests > 0 && h("li", {}, `and ${line.more_tests} more`)));
    const mark = h("button", { class: "ran", title: words, "aria-label": `Line ${line.line}: ${words}`, "aria-expanded": "false" }, sign(state));
    mark.addEventListener("click", () => mark.setAttribute("aria-expanded", String(!row.toggleAttribute("hidden"))));
    return [mark, row];
  };
  return { label: file && (file.evidence === "lines" ? ran(file.lines) : LEVELS[file.evidence]), marked };
}
