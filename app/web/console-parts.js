// The pieces that the console's views are made of.

import { Problem, query } from "./api.js";
import { fill, h, shown } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Parameters } from "./api.js" */

/**
 * The parameters in a view's URL.
 * @typedef {Record<string, string | undefined>} ViewParameters
 */

/**
 * @callback View
 * @param {ViewParameters} parameters
 * @param {AbortSignal} signal
 * @returns {Promise<Child[]>}
 */

/**
 * @typedef {object} RoomProblem
 * @property {string | null} room
 * @property {string} [place]
 * @property {number | null} [position]
 * @property {string} cause
 */

// ---- Links and positions ----

/**
 * @param {string} view
 * @param {Parameters} parameters
 */
export function href(view, parameters = {}) {
  return `#/${view}${query(parameters)}`;
}

/**
 * @param {string} view
 * @param {Parameters} parameters
 * @param {Child[]} text
 */
export function link(view, parameters, ...text) {
  return h("a", { href: href(view, parameters) }, ...text);
}

/** @param {string} room */
export function roomLink(room) {
  return link("branches", { room }, room);
}

/**
 * @param {string | undefined} room
 * @param {string} route
 */
export function roomPath(room, route) {
  return `rooms/${encodeURIComponent(room ?? "")}/${route}`;
}

/** @param {string} at Written `branch@seq`. */
export function branchOf(at) {
  return parseInt(at);
}

/** @param {string} at Written `branch@seq`. */
export function seqOf(at) {
  return Number(at.split("@")[1]);
}

/**
 * Changes the URL, and does not draw the view again.
 * @param {string} view
 * @param {Parameters} parameters
 */
export function readdress(view, parameters) {
  history.replaceState(null, "", href(view, parameters));
}

/** Draws the current view again. */
export function refresh() {
  dispatchEvent(new Event("hashchange"));
}

// ---- Numbers and times ----

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en", { maximumFractionDigits: 1 });
}

/**
 * @param {number} value
 * @param {string} singular
 */
export function count(value, singular, plural = `${singular}s`) {
  return `${number(value)} ${value === 1 ? singular : plural}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${number(seconds)} s`;
  if (seconds < 7200) return `${number(seconds / 60)} min`;
  return `${number(seconds / 3600)} h`;
}

/** @param {string | null} stamp */
export function time(stamp) {
  if (!stamp) return null;
  const text = stamp.replace("T", " ").replace(/(\.\d+)?Z$/, " UTC");
  return h("time", { datetime: stamp, title: stamp }, text);
}

// ---- Text ----

/** @param {string} text */
export function badge(text, tone = "") {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {string} text */
export function muted(text) {
  return h("span", { class: "muted" }, text);
}

/** @param {string} text */
export function hint(text) {
  return h("p", { class: "muted" }, text);
}

/**
 * @param {string} tone
 * @param {Child[]} content
 */
export function notice(tone, ...content) {
  return h("div", { class: `notice ${tone}` }, ...content);
}

/** @param {unknown} error */
export function failure(error) {
  const message = error instanceof Error ? error.message : String(error);
  return h("div", { class: "notice bad", role: "alert" }, message);
}

/**
 * What went wrong, in place of the content, so that the form above it stays.
 * @param {Promise<Child[]>} content
 */
export async function orFailure(content) {
  try {
    return await content;
  } catch (error) {
    // `console.js` deals with these, for the whole page.
    if (error instanceof Problem && (error.needsSignIn || error.isTemporary)) {
      throw error;
    }
    return [failure(error)];
  }
}

// ---- Lists and tables ----

/**
 * Names and values; those with no value are left out.
 * @param {Record<string, Child>} pairs
 */
export function facts(pairs) {
  const items = Object.entries(pairs)
    .filter(([, value]) => value || value === 0)
    .map(([name, value]) =>
      h("div", {}, h("dt", {}, name), h("dd", {}, value)),
    );
  return h("dl", { class: "facts" }, items);
}

/**
 * On a narrow screen each cell is shown beside its heading.
 * @param {string[]} headings
 * @param {Child[]} values
 */
function tableRow(headings, values) {
  const cells = values.map((value, nth) =>
    h("td", { "data-heading": headings[nth] }, h("div", {}, value)),
  );
  return h("tr", {}, cells);
}

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows, ifEmpty = "", className = "") {
  if (rows.length === 0) {
    return ifEmpty ? empty(ifEmpty) : null;
  }

  const headingCells = headings.map((text) => h("th", { scope: "col" }, text));
  const head = h("thead", {}, h("tr", {}, headingCells));
  const body = h(
    "tbody",
    {},
    rows.map((row) => tableRow(headings, row)),
  );
  return h(
    "div",
    { class: "card list" },
    h("table", { class: className }, head, body),
  );
}

/** @param {RoomProblem[]} problems */
export function problemTable(problems) {
  const rows = problems.map(({ room, place, position, cause }) => [
    room && (place ? roomLink(room) : room),
    place ??
      (position && link("record", { room, position }, `Record ${position}`)),
    cause,
  ]);
  return table(["Room", "Place", "Problem"], rows);
}

/**
 * @param {string} view
 * @param {ViewParameters} parameters
 * @param {string | null} next
 */
export function pager(view, parameters, next) {
  const firstPage = link(view, { ...parameters, after: null }, "First page");
  const nextPage = link(view, { ...parameters, after: next }, "Next page");
  return h(
    "p",
    { class: "row" },
    parameters.after && firstPage,
    next && nextPage,
  );
}

/** @param {string} text */
export function empty(text) {
  return h("p", { class: "card muted" }, text);
}

// ---- Forms ----

/**
 * A button that does one thing at a time, and says in `outcome` if that failed.
 * @param {string} label
 * @param {Element} outcome
 * @param {() => Promise<unknown>} act
 */
export function action(label, outcome, act) {
  const button = h("button", { type: "button", click }, label);
  async function click() {
    const pressed = shown(button);
    if (pressed.ariaDisabled === "true") return;
    pressed.ariaDisabled = "true";
    fill(shown(outcome));
    try {
      await act();
    } catch (error) {
      fill(shown(outcome), failure(error));
    }
    pressed.ariaDisabled = null;
  }
  return button;
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string | undefined} value
 */
export function field(label, name, value, placeholder = "") {
  const input = h("input", {
    type: "text",
    name,
    value,
    placeholder,
    spellcheck: "false",
    autocomplete: "off",
  });
  return h("label", {}, label, input);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string | undefined} value
 */
export function checkbox(label, name, value) {
  const checked = value === "true";
  const input = h("input", { type: "checkbox", name, value: "true", checked });
  return h("label", {}, input, label);
}

/**
 * A form that goes to a view, with its fields in the URL.
 * @param {string} view
 * @param {Parameters} fixed
 * @param {string} buttonLabel
 * @param {Child[]} fields
 */
export function form(view, fixed, buttonLabel, ...fields) {
  const button = h("button", { type: "submit" }, buttonLabel);
  const element = h("form", { class: "filters" }, ...fields, button);

  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const parameters = { ...fixed };
    for (const [name, value] of new FormData(element)) {
      parameters[name] = String(value).trim();
    }

    const target = href(view, parameters);
    if (target === location.hash) refresh();
    else location.hash = target;
  });
  return element;
}
