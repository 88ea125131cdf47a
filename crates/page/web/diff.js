// The change itself: a list of its files, and each file with the findings on its lines.
import { fill, goTo, h, section, sign } from "./dom.js";
import { linesInAll, linesOf } from "./lines.js";
import { rows } from "./rows.js";
import { wholeHunks } from "./whole.js";
import { count, reasonOf } from "./words.js";

/** Files beyond this many lines start folded, and are drawn when they are opened. */
const OPEN_LINES = 600;
const LINES_AT_A_TIME = 5000;
const MIN_FILES_FOR_A_LIST = 4;
const LOCK_FILE = /(^|\/)(package-lock\.json|pnpm-lock\.yaml|go\.sum|[^/]+\.lock)$/;
/** @type {Record<string, string>} */
const MODES = { 100644: "plain file", 100755: "executable", 120000: "symbolic link", 160000: "submodule" };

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

/** @param {CheckReport} report */
function commits({ commits = [] }) {
  return commits.length > 1 && h("details", { class: "commits", open: commits.length <= 5 },
    h("summary", {}, "The branch's own commits land too. Only the result of all was tested."),
    h("ol", {}, commits.map((line) => h("li", {}, h("code", {}, line)))));
}

/** A removed test is on a line of the base. @param {Finding} finding */
function sideOf(finding) {
  return finding.kind === "test-removed" ? "old" : "new";
}

/** Some lines of a file, which are drawn when they are first opened. */
class FileView {
  body = h("div", { class: "code" });
  /** @type {FindingGroup[]} */
  groups = [];

  /** @param {CheckReport} report @param {{old: string, new: string}} paths @param {Hunk[]} hunks @param {Child} head */
  constructor(report, paths, hunks, head) {
    this.report = report;
    this.paths = paths;
    this.hunks = hunks;
    this.lines = hunks.flatMap((hunk) => hunk.lines);
    /** @type {HTMLDetailsElement} */
    this.element = h("details", { class: "file", toggle: () => this.element.open && this.open() }, h("summary", {}, head), this.body);
    /** @type {Child} */
    this.notice = null;
  }

  /** @param {"old" | "new"} side @param {string | null | undefined} path @param {number | null | undefined} number */
  has(side, path, number) {
    return Boolean(number) && this.paths[side] === path && this.lines.some((line) => line[side] === number);
  }

  open() {
    if (!this.body.hasChildNodes()) fill(this.body, this.notice, this.draw(this.hunks));
    this.element.open = true;
  }

  /** @param {Hunk[]} hunks @returns {Child} */
  draw(hunks) {
    const findingsOn = (/** @type {Line} */ line) => this.groups.filter(({ finding }) => finding.line && line[sideOf(finding)] === finding.line);
    let room = LINES_AT_A_TIME;
    const now = hunks.filter((hunk) => (room -= hunk.lines.length) + hunk.lines.length > 0);
    const later = hunks.slice(now.length);
    /** @type {HTMLElement} */
    const more = h("div", {}, h("p", { class: "unshown" },
      h("button", { class: "link", click: () => fill(more, this.draw(later)) }, `Show more of the other ${count(later.flatMap((hunk) => hunk.lines).length, "line")}`)));
    return [
      now.map((hunk, place) => [(place > 0 || Boolean(hunk.heading)) && h("div", { class: "hunk" }, hunk.heading), rows(hunk.lines, this.report, this.paths.new, findingsOn)]),
      later.length > 0 && more,
    ];
  }

  /** Without such a line, it goes to the file. @param {"old" | "new"} side @param {number | null | undefined} number */
  goTo(side, number) {
    this.open();
    goTo(/** @type {HTMLElement | null} */ (this.body.querySelector(`[data-${side}="${Number(number)}"]`)) ?? this.element);
  }
}

/** @param {CheckReport} report @param {FileDiff} file @param {EvidenceSource} source */
function changedFile(report, file, source) {
  const { label } = linesOf(report, file.path);
  const head = [h("span", { class: "path" }, file.path), labels(file), label && h("span", { class: "label" }, label), !file.binary && tally(file)];
  const view = new FileView(report, { old: file.old_path, new: file.path }, file.hunks, head);
  const [diff, start] = [report.evidence.find((one) => one.name === "diff"), file.whole_at];
  if (file.binary) {
    view.notice = h("p", { class: "unshown" }, "This file is binary, or holds a NUL character. Its content is not shown.");
  } else if (diff && typeof start === "number") {
    const problem = h("span", { class: "problem", role: "alert" });
    const click = () => source.bytes(diff).then(
      (bytes) => (fill(view.body, view.draw(wholeHunks(bytes, start))), goTo(view.element)),
      (error) => fill(problem, reasonOf(error)));
    const what = file.omitted > 0 ? count(file.omitted, "line") : "the ends of long lines";
    view.notice = h("p", { class: "unshown" }, `Not shown: ${what}. `, h("button", { class: "link", click }, "Show all of it"), " ", problem);
  }
  return view;
}

/** @param {FileDiff[]} files @param {FileView[]} views One for each file. */
function fileList(files, views) {
  const items = files.map((file, place) => {
    const worst = /** @type {const} */ (["fail", "inconclusive", "review"]).find((effect) => views[place]?.groups.some((one) => one.finding.effect === effect));
    const link = h("button", { class: "link place", click: () => views[place]?.goTo("new", null) }, file.path);
    return h("li", {}, worst ? sign(worst) : h("span", { class: "sign blank" }), link, labels(file), !file.binary && tally(file));
  });
  return h("div", { class: "card index" },
    h("p", {},
      h("button", { class: "link", click: () => views.forEach((view) => view.open()) }, "Open all"),
      h("button", { class: "link", click: () => views.forEach((view) => (view.element.open = false)) }, "Close all")),
    h("ul", { "aria-label": "Files" }, items));
}

/** @param {CheckReport} report @param {Listing} listing @param {FindingGroup[]} groups @param {EvidenceSource} source @returns {Code} */
export function changes(report, listing, groups, source) {
  const files = listing.files.map((file) => changedFile(report, file, source));
  const excerpts = listing.excerpts.map(({ path, lines }) => {
    const label = listing.files.some((file) => file.path === path) ? "as it is after the change" : "unchanged";
    return new FileView(report, { old: "", new: path }, [{ heading: "", lines }], [h("span", { class: "path" }, path), h("span", { class: "label" }, label)]);
  });
  const all = [...files, ...excerpts];
  /** @type {Code["links"]} */
  const links = new Map();
  for (const group of groups) {
    const { path, line } = group.finding;
    const side = sideOf(group.finding);
    const view = all.find((view) => view.has(side, path, line)) ?? files.find((view) => view.paths[side] === path);
    view?.groups.push(group);
    if (view) links.set(group, () => view.goTo(side, line));
  }
  const shown = all.filter((view) => files.includes(view) || view.groups.length > 0);
  let room = OPEN_LINES;
  for (const view of shown.toSorted((one, other) => Math.sign(other.groups.length) - Math.sign(one.groups.length))) {
    const isWanted = view.groups.length > 0 || !LOCK_FILE.test(view.paths.new);
    if (isWanted && (view.lines.length <= room || files.length === 1)) {
      view.open();
      room -= view.lines.length + 3;
    }
  }

  const sum = (/** @type {"added" | "removed"} */ side) => listing.files.reduce((total, file) => total + file[side], 0);
  const aside = [count(report.files.length, "file"), linesInAll(report) && h("span", {}, linesInAll(report)), tally({ added: sum("added"), removed: sum("removed") })];
  const empty = files.length === 0 && h("p", { class: "empty" }, "The change is empty.");
  const masked = report.findings.some((finding) => finding.kind === "secret")
    && h("p", { class: "unshown" }, "Whatever looks like a secret, or like a part of one, is shown as asterisks on every line.");
  const list = files.length >= MIN_FILES_FOR_A_LIST && fileList(listing.files, files);
  return {
    element: section("changes", "Changes", aside, empty, masked, commits(report), list, shown.map((view) => view.element)),
    links,
    goToLine: (path, line) => files.find((view) => view.paths.new === path)?.goTo("new", line),
  };
}
