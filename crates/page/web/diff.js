// The change itself, with findings on their lines.
import { count, h, section } from "./dom.js";
import { remark } from "./findings.js";
import { linesInAll, linesOf } from "./lines.js";

/** Files beyond this many lines start folded, and are drawn when they are opened. */
const OPEN_LINES = 2500;
const LOCK_FILE = /(^|\/)(package-lock\.json|pnpm-lock\.yaml|go\.sum|[^/]+\.lock)$/;
/** @type {Record<string, string>} */
const MODES = { 100644: "plain file", 100755: "executable", 120000: "symbolic link", 160000: "submodule" };

/** @param {Line} line */
function wordsOf(line) {
  return line.spans.filter((span) => span.class !== "remark").map((span) => span.text).join("").match(/\w+|\s+|./gsu) ?? [];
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

/** @param {Line} line @param {[number, number]} edit */
function code(line, [from, to] = [0, 0]) {
  let at = 0;
  return line.spans.map(({ text, class: kind }) => {
    const [start, end] = [Math.max(from - at, 0), Math.max(to - at, 0)];
    at += text.length;
    const inside = text.slice(start, end);
    const parts = inside ? [text.slice(0, start), h("mark", {}, inside), text.slice(end)] : text;
    return kind ? h("span", { class: `is-${kind}` }, parts) : parts;
  });
}

/** @typedef {(line: Line) => number[]} Remarks The findings on a line, by their places in the report. */

/** @param {Line[]} lines @param {CheckReport} report @param {string} path @param {Remarks} on */
function rows(lines, report, path, on) {
  const [edited, { marked }] = [edits(lines), linesOf(report, path)];
  return lines.map((line) => {
    const [kind, mark] = !line.new ? ["removed", "−"] : !line.old ? ["added", "+"] : ["same", ""];
    const numbers = [line.old, line.new].map((number) => h("span", { class: "number", "aria-hidden": "true" }, number));
    const [ran, tests] = marked(line.new);
    return [
      h("div", { class: `line ${kind}` }, numbers, ran, h("span", { class: "change" }, mark), h("code", {}, code(line, edited.get(line)))),
      tests,
      on(line).map((place) => report.findings[place] && remark(report.findings[place], place)),
    ];
  });
}

/** @param {FileDiff} file */
function labels(file) {
  const mode = MODES[file.mode ?? ""];
  const isNew = file.old_mode ? file.old_mode !== file.mode : file.mode !== "100644";
  return [
    file.status !== "modified" && (file.status === "renamed" ? `renamed from ${file.old_path}` : file.status),
    mode && (isNew || !file.mode?.startsWith("100")) && (file.old_mode && isNew ? `now ${mode}` : mode),
    file.binary && "binary",
  ].map((label) => (label ? h("span", { class: "label" }, label) : null));
}

/** @param {{added: number, removed: number}} lines */
function tally({ added, removed }) {
  return h("span", { class: "tally" }, h("span", { class: "plus" }, `+${added}`), h("span", { class: "minus" }, `−${removed}`));
}

/** @param {Child} head @param {boolean} open @param {() => Child} draw */
function fold(head, open, draw) {
  const body = h("div", { class: "code" }, open && draw());
  const toggle = () => body.hasChildNodes() || body.append(h("div", {}, draw()));
  return h("details", { class: "file", open, toggle, tabindex: "-1" }, h("summary", {}, head), body);
}

/** @param {CheckReport} report */
function commits({ commits = [] }) {
  return commits.length > 1 && h("details", { class: "commits", open: commits.length <= 5 },
    h("summary", {}, "The branch's own commits land too. Only the result of all was tested."),
    h("ol", {}, commits.map((line) => h("li", {}, h("code", {}, line)))));
}

/** @param {CheckReport} report @param {Listing} listing */
export function changes(report, listing) {
  /** @type {Set<number>} */
  const placed = new Set();
  /** Each finding goes on the first line that fits it. @param {string[]} paths The old and the new. @param {Line[]} lines */
  const remarksOn = ([oldPath, path], lines) => {
    /** @type {Map<Line, number[]>} */
    const found = new Map();
    report.findings.forEach((finding, place) => {
      const onBase = finding.kind === "test-removed";
      if (placed.has(place) || !finding.line || finding.path !== (onBase ? oldPath : path)) return;
      const line = lines.find((line) => (onBase ? line.old : line.new) === finding.line);
      if (line) found.set(line, [...(found.get(line) ?? []), place]);
      if (line) placed.add(place);
    });
    return found;
  };

  let room = OPEN_LINES;
  const files = listing.files.map((file) => {
    const lines = file.hunks.flatMap((hunk) => hunk.lines);
    const found = remarksOn([file.old_path, file.path], lines);
    const open = found.size > 0 || (!LOCK_FILE.test(file.path) && lines.length <= room);
    room -= open ? lines.length : 0;
    const { label } = linesOf(report, file.path);
    const head = [h("span", { class: "path" }, file.path), labels(file), label && h("span", { class: "label" }, label), !file.binary && tally(file)];
    return fold(head, open, () => [
      file.hunks.map((hunk, place) => [
        (place > 0 || Boolean(hunk.heading)) && h("div", { class: "hunk" }, hunk.heading),
        rows(hunk.lines, report, file.path, (line) => found.get(line) ?? []),
      ]),
      file.binary && h("p", { class: "unshown" }, "This file is binary, or holds a NUL character. Its content is not shown."),
      file.omitted > 0 && h("p", { class: "unshown" }, `Not shown: ${count(file.omitted, "line")}. The evidence “diff” has all of them.`),
    ]);
  });
  const excerpts = listing.excerpts.map(({ path, lines }) => {
    const found = remarksOn(["", path], lines);
    const head = [h("span", { class: "path" }, path), h("span", { class: "label" }, listing.files.some((file) => file.path === path) ? "as it is after the change" : "unchanged")];
    return found.size > 0 && fold(head, true, () => rows(lines, report, path, (line) => found.get(line) ?? []));
  });

  const sum = (/** @type {"added" | "removed"} */ side) => listing.files.reduce((total, file) => total + file[side], 0);
  const aside = [count(report.files.length, "file"), linesInAll(report) && h("span", {}, linesInAll(report)), tally({ added: sum("added"), removed: sum("removed") })];
  const empty = files.length === 0 && h("p", { class: "empty" }, "The change is empty.");
  const masked = report.findings.some((finding) => finding.kind === "secret")
    && h("p", { class: "unshown" }, "Whatever looks like a secret, or like a part of one, is shown as asterisks on every line.");
  return { placed, element: section("changes", "Changes", aside, empty, masked, commits(report), files, excerpts) };
}
