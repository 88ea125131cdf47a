// Builds elements. A string only ever becomes a text node, so nothing from a change or a log can be markup.
import { UNSEEN } from "./characters.js";

const ICONS = {
  pass: "m3.5 8.5 3 3 6-7",
  fail: "m4 4 8 8M12 4l-8 8",
  review: "M8 3v6M8 12.5v.01",
  inconclusive: "M5.5 5.5a2.5 2.5 0 1 1 3.7 2.2C8.4 8.2 8 8.7 8 9.5M8 12.7v.01",
  skipped: "M4.5 8h7",
  note: "M8 7.5v5M8 4v.01",
  queued: "M8 4v4.3l2.7 1.7",
  running: "M8 2.5A5.5 5.5 0 1 1 2.5 8",
  back: "M10 3 5 8l5 5",
  theme: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7Z",
  keys: "M1.5 4h13v8h-13ZM4.5 6.8h.01M8 6.8h.01M11.5 6.8h.01M5.5 9.5h5",
};

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  if (child === false || child === null || child === undefined) return [];
  const [text, all] = [String(child), /** @type {Node[]} */ ([])];
  let done = 0;
  for (const { 1: unseen, index } of text.matchAll(UNSEEN)) {
    if (!unseen) continue;
    const code = (unseen.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");
    const badge = unseen === "\r" ? h("span", { class: "return" }, "\\r") : h("span", { class: "unseen" }, `U+${code}`);
    all.push(document.createTextNode(text.slice(done, index)), badge);
    done = index + unseen.length;
  }
  return [...all, document.createTextNode(text.slice(done))];
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined | ((event: Event) => unknown)>} attributes Functions listen to events.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const node of nodes(children)) element.append(node);
}

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const space = "http://www.w3.org/2000/svg";
  const [svg, path] = [document.createElementNS(space, "svg"), document.createElementNS(space, "path")];
  path.setAttribute("d", ICONS[name]);
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg.append(path);
  return svg;
}

/** A round sign, which does not rest on its colour alone. @param {keyof typeof ICONS} state */
export function sign(state) {
  return h("span", { class: `sign ${state}`, role: "img", "aria-label": state }, icon(state));
}

/** @param {string} id @param {string} title @param {Child} aside @param {Child[]} children */
export function section(id, title, aside, ...children) {
  return h("section", { id, tabindex: "-1", "aria-label": title }, h("h2", {}, title, h("span", { class: "aside" }, aside)), children);
}

/** Scrolls to an element, and gives it the keyboard. @param {HTMLElement | null | undefined} element */
export function goTo(element) {
  if (!element) return;
  element.closest("details")?.setAttribute("open", "");
  element.scrollIntoView({ block: element.matches("section, details") ? "start" : "center" });
  // A negative tabindex on a `details` would make Tab skip all that it holds.
  if (!element.matches("details, [tabindex]")) element.tabIndex = -1;
  (element.matches("details") ? element.querySelector("summary") : element)?.focus({ preventScroll: true });
}

/** @param {string} name @param {BlobPart} bytes */
export function download(name, bytes) {
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A modal dialog, which is removed when it closes. @param {string} title @param {Child[]} children */
export function dialog(title, ...children) {
  const element = h("dialog", { "aria-label": title }, h("h2", {}, title), children);
  element.addEventListener("close", () => element.remove());
  document.body.append(element);
  element.showModal();
  return element;
}
