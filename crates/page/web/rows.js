// Lines of code, with their edits, marks and findings.
import { RUN_IN_CODE, RUN_IN_TEXT, WORD } from "./characters.js";
import { h } from "./dom.js";
import { remark } from "./findings.js";
import { linesOf } from "./lines.js";

/** @param {Line} line */
function wordsOf(line) {
  return line.spans.filter((span) => span.class !== "remark").map((span) => span.text).join("").match(WORD) ?? [];
}

/** Where a line was edited and not replaced, the part of each version that differs. @param {Line[]} lines */
function edits(lines) {
  /** @type {Map<Line, [number, number]>} */
  const found = new Map();
  const signs = lines.map((line) => (!line.new ? "-" : !line.old ? "+" : " ")).join("");
  for (const { 1: gone = "", 2: added = "", index } of signs.matchAll(/(-+)(\+*)/g)) {
    for (let step = 0; step < gone.length && gone.length === added.length; step++) {
      const [old, now] = [lines[index + step], lines[index + gone.length + step]];
      if (!old || !now) continue;
      const [was, is] = [wordsOf(old), wordsOf(now)];
      const shorter = Math.min(was.length, is.length);
      let [head, tail] = [0, 0];
      while (head < shorter && was[head] === is[head]) head++;
      while (head + tail < shorter && was.at(-1 - tail) === is.at(-1 - tail)) tail++;
      const upTo = (/** @type {string[]} */ words, /** @type {number} */ end) => words.slice(0, end).join("").length;
      if (head + tail < 2) continue;
      found.set(old, [upTo(was, head), upTo(was, was.length - tail)]).set(now, [upTo(is, head), upTo(is, is.length - tail)]);
    }
  }
  return found;
}

/** A line is drawn in the order of its bytes, except inside these runs. @param {string} text @param {string | null | undefined} kind */
function withRuns(text, kind) {
  return text.split(kind === "string" || kind === "comment" ? RUN_IN_TEXT : RUN_IN_CODE).map((part, place) => (place % 2 ? h("bdi", {}, part) : part));
}

/** @param {Line} line @param {[number, number]} edit */
function codeOf(line, [from, to] = [0, 0]) {
  let at = 0;
  return line.spans.map(({ text, class: kind }) => {
    const [start, end] = [Math.max(from - at, 0), Math.max(to - at, 0)];
    at += text.length;
    const [before, inside, after] = [text.slice(0, start), text.slice(start, end), text.slice(end)].map((part) => withRuns(part, kind));
    const parts = start < Math.min(end, text.length) ? [before, h("mark", {}, inside), after] : withRuns(text, kind);
    return kind ? h("span", { class: `is-${kind}` }, parts) : parts;
  });
}

/** @param {Line[]} lines @param {CheckReport} report @param {string} path @param {(line: Line) => FindingGroup[]} findingsOn */
export function rows(lines, report, path, findingsOn) {
  const [edited, { marked }] = [edits(lines), linesOf(report, path)];
  return lines.map((line) => {
    const [kind, mark] = !line.new ? ["removed", "−"] : !line.old ? ["added", "+"] : ["same", ""];
    const numbers = [line.old, line.new].map((number) => h("span", { class: "number", "aria-hidden": "true" }, number));
    const [ran, tests] = marked(line.new);
    const place = { "data-old": line.old?.toString(), "data-new": line.new?.toString() };
    return [
      h("div", { class: `line ${kind}`, ...place }, numbers, ran, h("span", { class: "change" }, mark), h("code", {}, codeOf(line, edited.get(line)))),
      tests,
      findingsOn(line).map(remark),
    ];
  });
}
