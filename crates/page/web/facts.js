// What a check observed: tests, dependencies, impact and evidence.
import { download, fill, h, section, sign } from "./dom.js";
import { isMedia, media } from "./probes.js";
import { count, prose, reasonOf } from "./words.js";

const SHOWN_ROWS = 12;
const SHOWN_CHARACTERS = 200_000;
// eslint-disable-next-line no-control-regex
const COLOUR_CODE = /\x1b\[[0-9;]*[mK]/g;

/** @param {string[]} heads @param {Child[][]} all @param {string} noun */
function table(heads, all, noun) {
  const row = (/** @type {Child[]} */ cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)));
  const body = h("tbody", {}, all.slice(0, SHOWN_ROWS).map(row));
  const more = h("button", { class: "link more" }, `Show all ${count(all.length, noun)}`);
  more.addEventListener("click", () => (fill(body, all.map(row)), more.remove()));
  const head = h("thead", {}, h("tr", {}, heads.map((name) => h("th", { scope: "col" }, name))));
  return all.length > 0 && h("div", { class: "card" }, h("table", {}, head, body), all.length > SHOWN_ROWS && more);
}

/** @param {Parameters<typeof sign>[0]} state @param {string} word */
function outcome(state, word) {
  return h("span", { class: "outcome" }, sign(state), word);
}

/** @param {CheckReport} report */
export function tests({ tests, findings, must_fix: promised }) {
  const [passes, fails] = [() => outcome("pass", "passes"), () => outcome("fail", "fails")];
  const none = (word = "absent") => outcome("skipped", word);
  const about = (/** @type {string} */ id, /** @type {string} */ kind) => findings.some((one) => one.test === id && one.kind === kind);
  /** @type {Map<string, [Child, Child]>} */
  const rows = new Map();
  const add = (/** @type {string[]} */ ids, /** @type {(id: string) => [Child, Child]} */ sides) => {
    for (const id of ids) if (!rows.has(id)) rows.set(id, sides(id));
  };
  const found = (/** @type {string} */ kind) => findings.flatMap((one) => (one.kind === kind && one.test ? [one.test] : []));
  const [proving, idle] = [new Set(tests.fail_without_change), new Set(tests.pass_without_change)];
  add(findings.flatMap((one) => (one.kind === "probe" && one.effect === "fail" && one.test && tests.added.includes(one.test) ? [one.test] : [])), () => [none(), fails()]);
  add(tests.regressed, () => [passes(), fails()]);
  add(found("new-test-fails"), () => [none("did not run"), fails()]);
  add(tests.removed, () => [none("present"), outcome("review", "removed")]);
  add(found("test-skipped"), () => [none("ran"), outcome("review", "not enforced")]);
  add(tests.fixed, (id) => [fails(), about(id, "test-changed") ? outcome("review", "rewritten") : passes()]);
  add(found("test-changed"), () => [none("present"), outcome("review", "rewritten")]);
  add(tests.added, (id) => {
    if (proving.has(id)) return [outcome("fail", "new, would fail"), passes()];
    return idle.has(id) ? [none("new, would pass"), passes()] : [none(), outcome("note", "added")];
  });
  add(tests.flaky, () => [none("ran"), outcome("inconclusive", "flaky")]);
  add(tests.still_failing, () => [fails(), fails()]);
  add(tests.renamed.map((names) => names.join(" → ")), () => [none("present"), outcome("note", "renamed")]);

  const aside = tests.total > 0 && `${tests.passed} of ${tests.total} pass on the change${tests.skipped ? `, ${tests.skipped} skipped` : ""}`;
  const quiet = tests.total > 0 ? "Every test does on the change what it did on the base." : "No test reported a result.";
  return section("tests", "Tests", aside,
    promised.length > 0 && h("p", { class: "lead" }, "Promised fixes: ", h("code", {}, promised.join(", "))),
    table(["Test", "Base", "Change"], [...rows].map(([id, sides]) => [h("code", {}, id), ...sides]), "test") || h("p", { class: "empty" }, quiet));
}

/** @param {CheckReport} report */
export function calls({ comparison }) {
  if (!comparison) return null;
  const rows = comparison.functions.map((one) => [
    [h("code", {}, one.name), h("span", { class: "dim" }, ` ${one.path}`)],
    one.not_compared ? outcome("skipped", `no: ${one.not_compared}`) : `on ${count(one.inputs, "input")}`,
  ]);
  const notes = [comparison.requests > 0 && `${count(comparison.requests, "request")} sent to both sides`, comparison.is_cut_short && "slow calls cut the search short"];
  return section("calls", "Calls on both sides", notes.filter(Boolean).join("; "), table(["Changed function", "Compared"], rows, "function"));
}

/** @param {CheckReport} report */
export function review({ review, confidence }) {
  if (!review && (confidence?.level ?? 1) < 3) return null;
  /** @type {Record<string, Parameters<typeof outcome>>} */
  const outcomes = { regression: ["fail", "regression"], "new-behaviour": ["review", "fails on new code"], held: ["pass", "held"] };
  const rows = (review?.suspicions ?? []).map((one) =>
    [[one.title, h("div", { class: "dim" }, one.why)], outcome(...(outcomes[one.outcome] ?? ["skipped", one.outcome]))]);
  const { noticed = 0, unnoticed = [], untried = 0 } = review?.mutations ?? {};
  const mutated = `${noticed} of ${noticed + unnoticed.length} noticed by a test${untried ? `; no time for ${untried} more` : ""}`;
  /** @type {[string, Child][]} */
  const facts = [
    ["Mutations", review?.mutations && mutated],
    ["Models", review?.models.length ? `${review.models.join(", ")}; ${count(review.tokens, "token")}` : null],
    ["To raise it", confidence?.raise.length ? confidence.raise.map((what) => h("div", {}, prose(what))) : null],
  ];
  return section("confidence", "Confidence", confidence && `${confidence.level} of 5`,
    table(["A model suspected", "Outcome"], rows, "suspicion"),
    h("dl", { class: "facts" }, facts.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)])));
}

/** @param {CheckReport} report */
export function dependencies(report) {
  const rows = report.dependencies.map((one) => [
    [h("code", {}, one.name), h("span", { class: "dim" }, ` ${one.path}`), one.install_script && h("span", { class: "label" }, "runs an install script")],
    one.change === "added" ? "absent" : one.from,
    [one.change === "removed" ? "removed" : one.to, one.source && ` from ${one.source}`],
  ]);
  return rows.length > 0 && section("dependencies", "Dependencies", null, table(["Package", "Base", "Change"], rows, "package"));
}

/** @param {CheckReport} report */
export function impact({ impact, lines }) {
  if (!impact || impact.symbols.length + impact.importers.length === 0) return null;
  const list = (/** @type {Child[]} */ items) => {
    const shown = items.slice(0, 5).map((item) => h("li", {}, item));
    const rest = () => h("details", {}, h("summary", {}, `${items.length - 5} more`), h("ul", {}, items.slice(5).map((item) => h("li", {}, item))));
    return items.length === 0 ? h("span", { class: "dim" }, "none found") : [h("ul", {}, shown), items.length > 5 && rest()];
  };
  const places = (/** @type {typeof impact.tests} */ all) =>
    list(all.map(({ path, line, name }) => [h("code", {}, `${path}:${line}`), name && h("span", { class: "dim" }, ` ${name}`)]));
  const rows = impact.symbols.map((one) => [[h("code", {}, one.name), h("span", { class: "label" }, one.status)], places(one.callers)]);
  return section("impact", "What else uses it", impact.truncated ? "from names and imports; the search stopped early" : "from names and imports",
    table(["Changed", "Used at"], rows, "name"),
    h("dl", { class: "facts" },
      h("dt", {}, "Imported by"), h("dd", {}, list(impact.importers.map((path) => h("code", {}, path)))),
      h("dt", {}, lines?.tests.length ? "Tests that ran it" : "Tests that name it"),
      h("dd", {}, lines?.tests.length ? list(lines.tests.map((id) => h("code", {}, id))) : places(impact.tests))));
}

/** @param {CheckReport} report @param {Evidence} one @param {EvidenceSource} source */
function exhibit(report, one, source) {
  const body = h("div", {});
  const toggle = async () => {
    if (body.querySelector(".foot")) return;
    try {
      const bytes = await source.bytes(one);
      const text = new TextDecoder().decode(bytes).replace(COLOUR_CODE, "").replaceAll("\r\n", "\n");
      const save = h("button", { class: "link", click: () => download(`${report.id}-${one.name}${one.name.includes(".") ? "" : ".txt"}`, bytes) }, "Download");
      const isBinary = bytes.subarray(0, 1000).includes(0) && one.name.includes(".");
      const shown = isMedia(one) ? media(one, one.name, source) : h("pre", { tabindex: "0" }, isBinary ? "(not text)" : text.slice(-SHOWN_CHARACTERS) || "(empty)");
      /** @type {HTMLElement} */
      const all = h("button", { class: "link", click: () => (fill(shown, text), all.remove()) }, "Only the end is shown. Show all of it");
      fill(body, shown, h("p", { class: "foot" }, text.length > SHOWN_CHARACTERS && !isBinary && !isMedia(one) && all, save, h("code", {}, `sha256 ${one.sha256}`)));
    } catch (error) {
      fill(body, h("p", { class: "unshown" }, reasonOf(error)));
    }
  };
  const status = typeof one.status === "number" && h("span", { class: `tally ${one.status ? "minus" : "dim"}` }, `exit ${one.status}`);
  return h("details", { class: "exhibit", toggle }, h("summary", {}, h("span", { class: "path" }, one.name), h("code", { class: "command" }, one.command), status), body);
}

/** @param {CheckReport} report @param {EvidenceSource} source */
export function evidence(report, source) {
  const { isolation: kept, replay } = report;
  const guards = kept && [kept.namespaces.length > 0 ? "namespaces" : "no isolation", kept.seccomp && "seccomp", kept.landlock && `Landlock ${kept.landlock}`, kept.runtime,
    kept.network && (kept.leak ? "network open" : `network closed by ${kept.network}`)];
  const traffic = report.network.map((one) => h("div", {}, h("code", {}, one.host, one.port && `:${one.port}`), one.denied ? ` refused: ${one.denied}` : one.mocked && " mocked"));
  const reused = (report.reused ?? []).map(({ suite, command, tests }) =>
    h("div", {}, suite && `[${suite}] `, tests > 0 && `${count(tests, "test")} of `, h("code", {}, command)));
  /** @type {[string, Child][]} */
  const facts = [
    ["Check", h("code", {}, report.id)],
    ["Base", h("code", {}, report.base)],
    ["Tree", h("code", {}, report.tree)],
    ["Sandbox", guards ? `${report.mode} mode: ${guards.filter(Boolean).join(", ")}` : "none was needed"],
    ["Reused", reused.length > 0 && [reused, h("div", { class: "dim" }, "These passed before, and none of their inputs changed.")]],
    ["Network", traffic.length > 0 ? traffic : "no traffic"],
    ["Token", Boolean(report.token) && h("button", { class: "link", click: () => download(`${report.id}-token.json`, JSON.stringify(report.token)) }, "Download the signed token")],
    ["Repeats", replay && [h("code", {}, replay.of), replay.differences.length === 0 ? ", and nothing differs" : replay.differences.map((line) => h("div", {}, line))]],
  ];
  const repeats = report.evidence.filter((one) =>
    report.evidence.some((first) => first !== one && first.name === one.name.replace(/-\d+$/, "") && first.status === one.status));
  return section("evidence", "Evidence", null,
    h("div", { class: "card" },
      report.evidence.filter((one) => !repeats.includes(one)).map((one) => exhibit(report, one, source)),
      repeats.length > 0 && h("details", { class: "exhibit repeats" },
        h("summary", {}, `${count(repeats.length, "repeated run")} that ended alike`), repeats.map((one) => exhibit(report, one, source)))),
    h("dl", { class: "facts" }, facts.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)])));
}
