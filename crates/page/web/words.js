// Numbers, times, names and messages, as people read them.
import { h } from "./dom.js";

const CODE_OR_TIME = /`([^`\n]+)`|(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)/;

/** @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes >= 1440) return new Date(time).toLocaleDateString("en", { dateStyle: "medium" });
  return minutes < 1 ? "just now" : minutes < 60 ? `${minutes} min ago` : `${Math.floor(minutes / 60)} h ago`;
}

/** @param {string} time */
export function when(time) {
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, ago(time));
}

/** @param {{message?: string | null, source: string}} change */
export function titleOf({ message, source }) {
  return message?.trim().split(/\r?\n/)[0] || source.replace(/^(a|the) /, (word) => word.charAt(0).toUpperCase() + word.slice(1));
}

/** @param {string} path */
export function repositoryName(path) {
  return path.split("/").at(-1) ?? path;
}

/** One of proofbox's own messages, whose backticks mark code. @param {string} message @returns {Child} */
export function prose(message) {
  return message.split(CODE_OR_TIME).map((part, place) => {
    if (!part || place % 3 === 0) return part;
    return place % 3 === 1 ? h("code", {}, part) : new Date(part).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  });
}

/** As a sentence. @param {unknown} error */
export function reasonOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  const begun = text.replace(/^(a|the|this|there|that|each|no|check|cannot|it|its|merged) /, (word) => word.charAt(0).toUpperCase() + word.slice(1));
  return prose(text.includes("\n") ? begun : begun.replace(/[^.?]$/, "$&."));
}
