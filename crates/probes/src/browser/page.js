// Runs beside a page, in a world of its own, so that the page's scripts cannot alter it. It finds elements as a person
// would, by what they show.

/** @param {"find" | "click" | "type" | "read" | "outline"} purpose @param {string} target @param {string} typed */
function look(purpose, target, typed) { // eslint-disable-line no-unused-vars
  /** @type {Record<string, string>} */
  const ROLES = {
    button: "button, input[type=button], input[type=submit], input[type=reset], summary",
    link: "a[href]",
    checkbox: "input[type=checkbox]",
    radio: "input[type=radio]",
    textbox: "textarea, [contenteditable]:read-write, input:not([type=range], [type=file], [type=button], [type=submit], [type=reset], [type=checkbox], [type=radio], [type=hidden])",
    combobox: "select",
    slider: "input[type=range]",
    heading: "h1, h2, h3, h4, h5, h6",
    img: "img", list: "ul, ol", listitem: "li", table: "table", row: "tr", cell: "td", dialog: "dialog", main: "main", navigation: "nav", status: "output",
  };
  const tidy = (/** @type {string | null | undefined} */ text) => (text ?? "").replace(/\s+/g, " ").trim();
  /** @param {Document | ShadowRoot} root @returns {HTMLElement[]} */
  const below = (root) => [.../** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll("*"))].flatMap((one) => (one.shadowRoot ? [one, ...below(one.shadowRoot)] : [one]));
  const isShown = (/** @type {HTMLElement} */ one) => one.checkVisibility({ visibilityProperty: true }) && one.getClientRects().length > 0 && one.getBoundingClientRect().height > 0;
  const isField = (/** @type {HTMLElement} */ one) => one instanceof HTMLInputElement || one instanceof HTMLTextAreaElement || one instanceof HTMLSelectElement;
  const roleOf = (/** @type {HTMLElement} */ one) => one.getAttribute("role") ?? Object.keys(ROLES).find((role) => one.matches(ROLES[role] ?? ""));
  const textOf = (/** @type {HTMLElement} */ one) => tidy(one instanceof HTMLInputElement && roleOf(one) === "button" ? one.value : (one.innerText ?? one.textContent));
  const labelOf = (/** @type {HTMLElement} */ one) => tidy(
    one.getAttribute("aria-labelledby")?.split(" ").map((id) => document.getElementById(id)?.textContent).join(" ") || one.getAttribute("aria-label")
    || (isField(one) && [...(one.labels ?? [])].map((label) => label.innerText.replace(one.innerText, "")).join(" ")) || one.getAttribute("placeholder") || one.getAttribute("alt"));
  const nameOf = (/** @type {HTMLElement} */ one) => labelOf(one) || textOf(one) || tidy(one.title);
  // A field is often transparent, behind a prettier picture of one.
  const isOpaque = (/** @type {HTMLElement} */ one) => one instanceof HTMLInputElement || one.checkVisibility({ opacityProperty: true });
  const laidOut = below(document).filter((one) => one !== document.documentElement && isShown(one));
  const shown = laidOut.filter(isOpaque);

  if (purpose === "outline") {
    const usable = shown.filter((one) => ["button", "link", "checkbox", "radio", "textbox", "combobox", "slider", "tab", "menuitem", "switch"].includes(roleOf(one) ?? ""));
    return { text: usable.slice(0, 60).map((one) => `role=${roleOf(one)} ${nameOf(one).slice(0, 60)}`.trim()).join("\n") };
  } else if (target === "all") {
    const shadowed = shown.flatMap((one) => [...(one.shadowRoot?.childNodes ?? [])])
      .map((node) => (node instanceof HTMLElement ? isShown(node) && node.innerText : node instanceof Text && node.data.trim()));
    // For secrets, fields count too, and a frame may show anything.
    if (purpose === "find" && shown.some((one) => one.matches("iframe, frame, object, embed"))) return {};
    const values = purpose === "find" ? shown.filter(isField).map((one) => one.value) : [];
    const transparent = laidOut.filter((one) => !isOpaque(one) && (!one.parentElement || isOpaque(one.parentElement)));
    const own = transparent.reduce((text, one) => text.replace(one.innerText ?? "", ""), document.body?.innerText ?? "");
    return { text: [own, ...shadowed, ...values].filter(Boolean).join("\n") };
  }

  /** "3.50" is no part of "13.50", nor "5" of "-5" or "5.99". @param {string} text */
  const pattern = (text) => {
    const [wanted, letter] = [tidy(text), "[\\p{L}\\p{N}]"];
    const start = /^\d/.test(wanted) ? `(?<!${letter}|\\d[.,]|(?<!${letter})[-−])` : new RegExp(`^${letter}`, "u").test(wanted) ? `(?<!${letter})` : "";
    const end = /\d$/.test(wanted) ? `(?!${letter}|[.,]\\d)` : new RegExp(`${letter}$`, "u").test(wanted) ? `(?!${letter})` : "";
    return new RegExp(start + wanted.replace(/[.*+?^${}()|[\]\\/]/g, "\\$&") + end, "u");
  };
  /** A whole match comes before a part. @param {HTMLElement[]} all @param {typeof nameOf} of @param {string} text */
  const named = (all, of, text) => {
    const [whole, part] = [all.filter((one) => of(one) === tidy(text)), pattern(text)];
    return whole.length > 0 ? whole : all.filter((one) => part.test(of(one)));
  };
  const [, how = purpose === "type" ? "label" : "text", what = target] = /^(text|role|label|css)=(.*)$/s.exec(target) ?? [];
  const [, role, name = ""] = /^(\S*)\s*(.*)$/s.exec(what) ?? [];
  const byText = () => {
    const controls = purpose === "click" ? named(shown.filter((one) => ["button", "link"].includes(roleOf(one) ?? "")), nameOf, what) : [];
    // What holds the text most closely must be what shows it.
    const part = pattern(what);
    const holders = laidOut.filter((one) => part.test(textOf(one))).filter((one, place, all) => !one.contains(all[place + 1] ?? null));
    const seen = (/** @type {HTMLElement} */ one) => (one instanceof HTMLSelectElement ? tidy(one.selectedOptions[0]?.label) : textOf(one));
    return controls.length > 0 ? controls : named(holders.filter(isOpaque), seen, what);
  };
  const [found] = how === "css" ? shown.filter((one) => one.matches(what))
    : how === "role" ? named(shown.filter((one) => roleOf(one) === role), nameOf, name)
    : how === "label" ? named(shown, labelOf, what) : byText();
  const hint = how === "text" && /^[#.][\w-]+/.test(what) ? ` (for a selector, write css=${what})` : how === "role" && what.includes("[") ? " (write it like role=button Pay)" : "";
  if (!found) return { lacks: `the page does not show it${hint}` };
  if (purpose === "find" || purpose === "read") return { text: isField(found) ? found.value : (found.innerText ?? found.textContent) };

  if (found.closest(":disabled, [aria-disabled=true]")) return { lacks: "it is disabled" };
  if (purpose === "type" && found instanceof HTMLSelectElement) {
    const option = [...found.options].find((one) => [tidy(one.label), one.value].includes(typed));
    if (!option) return { lacks: "it has no such option" };
    option.selected = true;
    for (const event of ["input", "change"]) found.dispatchEvent(new Event(event, { bubbles: true }));
    return { chosen: true };
  } else if (purpose === "type" && found instanceof HTMLInputElement && /^(date|time|month|week|range|color)/.test(found.type)) {
    found.value = typed;
    if (found.value !== typed) return { lacks: `it does not take that as a ${found.type}; a date is written like 2026-01-31` };
    for (const event of ["input", "change"]) found.dispatchEvent(new Event(event, { bubbles: true }));
    return { chosen: true };
  } else if (purpose === "type") {
    if (!found.matches(":read-write")) return { lacks: "it takes no text" };
    found.focus();
    document.execCommand("selectAll");
    return {};
  }
  found.scrollIntoView({ block: "nearest", behavior: "instant" });
  const middle = () => [...found.getClientRects()].map((box) => ({ x: box.x + box.width / 2, y: box.y + box.height / 2 }))[0] ?? { x: 0, y: 0 };
  const isReached = ({ x, y } = middle()) => {
    const top = /** @type {Document} */ (found.getRootNode()).elementFromPoint(x, y);
    return found.contains(top) || top?.closest("label")?.control === found;
  };
  if (!isReached()) found.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  return isReached() ? middle() : { lacks: "something else covers it" };
}
