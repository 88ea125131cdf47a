// A file's whole diff, read from the evidence, for when the listing has cut lines or left them out.

/** Hunks are cut to this length, so that they can be drawn a few at a time. */
const MAX_HUNK_LINES = 1000;

/** @param {Uint8Array} diff @param {number} start The line at which the file's first hunk begins. @returns {Hunk[]} */
export function wholeHunks(diff, start) {
  /** @type {Hunk[]} */
  const hunks = [];
  let [old, now] = [0, 0];
  for (const text of new TextDecoder().decode(diff).split("\n").slice(start)) {
    const [header, lines] = [/^@@ -(\d+)\S* \+(\d+)\S* @@ ?(.*)/s.exec(text), hunks.at(-1)?.lines];
    if (header) {
      [old, now] = [Number(header[1]), Number(header[2])];
      hunks.push({ heading: header[3] ?? "", lines: [] });
    } else if (text.startsWith("\\")) {
      lines?.at(-1)?.spans.push({ text: "no line end", class: "remark" });
    } else if (/^[-+ ]/.test(text)) {
      if (lines?.length === MAX_HUNK_LINES) hunks.push({ heading: "", lines: [] });
      hunks.at(-1)?.lines.push({ old: text[0] === "+" ? null : old++, new: text[0] === "-" ? null : now++, spans: [{ text: text.slice(1) }] });
    } else {
      break;
    }
  }
  return hunks;
}
