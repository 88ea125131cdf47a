// The running program: what each probe saw on the base and on the change, side by side.
import { dialog, fill, h, section, sign } from "./dom.js";
import { player } from "./terminal.js";
import { count, reasonOf } from "./words.js";

/** Only these are ever given to the browser as anything but text. None can hold a script. @type {Record<string, string>} */
const MEDIA = { png: "image/png", jpg: "image/jpeg", jpeg: "image/jpeg", webm: "video/webm", mp4: "video/mp4" };
/** @type {Map<string, Promise<string>>} */
const addresses = new Map();

/** @param {Evidence} one */
function mediaType(one) {
  const kind = one.name.split(".").at(-1) ?? "";
  return Object.hasOwn(MEDIA, kind) ? MEDIA[kind] : undefined;
}

/** @param {Evidence} one */
export function isMedia(one) {
  return Boolean(mediaType(one)) || one.name.endsWith(".cast");
}

/** A picture, a video or a recording of a terminal. @param {Evidence} one @param {string} title @param {EvidenceSource} source */
export function media(one, title, source) {
  const [type = "", frame] = [mediaType(one), h("div", { class: "media" })];
  const complain = (/** @type {unknown} */ error) => fill(frame, h("p", { class: "unshown" }, reasonOf(error)));
  if (!type) {
    source.playback(one).then((playback) => fill(frame, player(playback, title))).catch(complain);
    return frame;
  }
  const address = addresses.get(one.sha256 + type) ?? source.bytes(one).then((bytes) => URL.createObjectURL(new Blob([bytes], { type })));
  addresses.set(one.sha256 + type, address);
  const show = (/** @type {string} */ src) => {
    if (type.startsWith("video")) return h("video", { src: `${src}#t=0.1`, controls: true, preload: "auto", playsinline: true, "aria-label": title });
    const click = () => {
      const modal = dialog(title, h("div", { class: "zoom", tabindex: "0" }, h("img", { src, alt: title })), h("div", { class: "buttons" }, h("button", { click: () => modal.close() }, "Close")));
      modal.className = "large";
    };
    return h("button", { click }, h("img", { src, alt: title }));
  };
  address.then((src) => fill(frame, show(src)), (error) => (addresses.delete(one.sha256 + type), complain(error)));
  return frame;
}

/** @param {CheckReport} report @param {Pair} pair @param {string} what @param {EvidenceSource} source */
function sideBySide(report, pair, what, source) {
  const [base, change, difference] = [pair.base, pair.change, pair.difference].map((name) => report.evidence.find((one) => one.name === name));
  const figure = (/** @type {Evidence | undefined} */ one, /** @type {string} */ side) =>
    h("figure", {}, h("figcaption", {}, side), one ? media(one, `${what} ${pair.name}: ${side}`, source) : h("p", { class: "media absent" }, "None was kept."));
  const isAlike = what === "Picture" && base && change && !difference;
  return h("div", { class: "pair" }, h("h3", {}, `${what}: ${pair.name}`), h("div", { class: "sides" },
    isAlike ? figure(change, "Alike on the base and the change") : [figure(base, "Base"), figure(change, "Change")],
    difference && figure(difference, `${count(pair.pixels, "pixel")} differ`)));
}

/** @param {CheckReport} report @param {ProbeReport} probe @param {EvidenceSource} source */
function probeView(report, probe, source) {
  const state = (/** @type {ProbeReport["base"]} */ { passed, runs }) => (runs === 0 ? "skipped" : passed === runs ? "pass" : passed === 0 ? "fail" : "review");
  const side = (/** @type {"base" | "change"} */ name) => h("span", { class: "outcome" }, sign(state(probe[name])), `${name} ${probe[name].passed}/${probe[name].runs}`);
  const differences = probe.differences.map(({ of, lines }) => [
    h("div", { class: "hunk" }, of),
    lines.map((line) => h("div", { class: `line ${line[0] === "-" ? "removed" : "added"}` }, h("span", { class: "change" }, line[0] === "-" ? "−" : line[0]), h("code", {}, line.slice(2)))),
  ]);
  const prefix = `change-probe-${probe.name}-`;
  const terminals = report.evidence.filter(({ name }) => name.startsWith(prefix) && name.endsWith(".cast"))
    .map(({ name }) => ({ name: name.slice(prefix.length, -".cast".length), base: name.replace("change", "base"), change: name, pixels: 0 }));
  const draw = () => [
    probe.pictures.map((pair) => sideBySide(report, pair, "Picture", source)),
    differences.length > 0 && h("div", { class: "answers" }, differences),
    probe.videos.map((pair) => sideBySide(report, pair, "Video", source)),
    terminals.map((pair) => sideBySide(report, pair, "Recording", source)),
    differences.length + probe.pictures.length === 0 && h("p", { class: "pair empty" }, probe.change.runs > 0 ? "No answer differs. Its log is under Evidence." : "It did not run on the change."),
  ];
  const open = differences.length > 0 || probe.pictures.some((pair) => pair.difference) || (probe.pictures.length > 0 && state(probe.change) !== "pass");
  const body = h("div", { class: "seen" }, open && draw());
  const toggle = () => body.hasChildNodes() || fill(body, draw());
  return h("details", { class: "file probe", open, toggle },
    h("summary", {}, h("span", { class: "path" }, probe.name), h("span", { class: "tallies" }, side("base"), side("change"))), body);
}

/** @param {CheckReport} report @param {EvidenceSource} source */
export function probes(report, source) {
  const all = report.probes ?? [];
  return all.length > 0 && section("probes", "The running program", "what also varies between two runs of the base is left out", all.map((probe) => probeView(report, probe, source)));
}
