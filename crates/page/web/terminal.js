// Plays a recording of a terminal.
import { fill, h } from "./dom.js";

/** Longer pauses are cut to this. */
const MAX_PAUSE_MS = 1500;

/** It starts at the last screen, which says most. @param {Playback} playback @param {string} title */
export function player({ frames }, title) {
  const height = frames.reduce((most, frame) => Math.max(most, ...frame.rows.map(({ row }) => row + 1)), 1);
  const screen = h("pre", { class: "screen", tabindex: "0", role: "group", "aria-label": title });
  const [last, clock] = [Math.max(frames.length - 1, 0), h("span", { class: "dim" })];
  /** @type {HTMLInputElement} */
  const slider = h("input", { type: "range", min: "0", max: `${last}`, "aria-label": "Position", input: () => (pause(), show(slider.valueAsNumber)) });
  const button = h("button", { click: () => (timer ? pause() : play(slider.valueAsNumber % Math.max(last, 1))) }, "Play");
  let timer = 0;

  /** @param {number} place */
  function show(place) {
    const latest = new Map(frames.slice(0, place + 1).flatMap((frame) => frame.rows).map(({ row, runs }) => [row, runs]));
    fill(screen, Array.from({ length: height }, (_, row) => [latest.get(row)?.map(({ text, style }) => h("span", { class: style }, text)), "\n"]));
    fill(clock, `${((frames[place]?.ms ?? 0) / 1000).toFixed(1)} s`);
    slider.valueAsNumber = place;
  }

  function pause() {
    clearTimeout(timer);
    timer = 0;
    fill(button, "Play");
  }

  /** @param {number} place */
  function play(place) {
    show(place);
    const [now, next] = [frames[place], frames[place + 1]];
    if (!now || !next || !screen.isConnected) return pause();
    fill(button, "Pause");
    timer = setTimeout(() => play(place + 1), Math.min(next.ms - now.ms, MAX_PAUSE_MS));
  }

  show(last);
  return h("div", { class: "player" }, screen, h("div", { class: "controls" }, button, slider, clock));
}
