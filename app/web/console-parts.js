// The pieces that the console's views are made of.

import { query } from "./api.js";
import { h } from "./dom.js";
import { stringify } from "./json.js";

/** @import { Child } from "./dom.js" */
/** @import { Parameters } from "./api.js" */
/** @typedef {Record<string, string | undefined>} Asked The parameters in a view's URL. */
/** @typedef {(asked: Asked, signal: AbortSignal) => Promise<Child[]>} View */
/** @typedef {{room: string | null, place?: string, position?: number | null, cause: string}} RoomProblem */

/** @param {string} view @param {Parameters} parameters */
export const href = (view, parameters = {}) => `#/${view}${query(parameters)}`;
/** @param {string} view @param {Parameters} parameters @param {Child[]} text */
export const link = (view, parameters, ...text) =>
  h("a", { href: href(view, parameters) }, ...text);
/** @param {string} room */
export const roomLink = (room) => link("branches", { room }, room);
/** @param {string | undefined} room @param {string} route */
export const roomPath = (room, route) =>
  `rooms/${encodeURIComponent(room ?? "")}/${route}`;
/** @param {string} at */
export const seqOf = (at) => Number(at.split("@")[1]);

/** Draws the current view again. */
export const refresh = () => void dispatchEvent(new Event("hashchange"));

/** @param {number} value */
export const number = (value) =>
  value.toLocaleString("en", { maximumFractionDigits: 1 });
/** @param {number} value @param {string} one */
export const count = (value, one, many = `${one}s`) =>
  `${number(value)} ${value === 1 ? one : many}`;
/** @param {number} seconds */
export const duration = (seconds) =>
  seconds < 120
    ? `${number(seconds)} s`
    : seconds < 7200
      ? `${number(seconds / 60)} min`
      : `${number(seconds / 3600)} h`;
/** @param {string | null} stamp */
export const time = (stamp) =>
  stamp &&
  h(
    "time",
    { datetime: stamp, title: stamp },
    stamp.replace("T", " ").replace(/(\.\d+)?Z$/, " UTC"),
  );

/** @param {string} text */
export const badge = (text, tone = "") =>
  h("span", { class: `badge ${tone}` }, text);
/** @param {string} tone @param {Child[]} content */
export const notice = (tone, ...content) =>
  h("div", { class: `notice ${tone}` }, ...content);
/** @param {unknown} error */
export const failure = (error) =>
  h(
    "div",
    { class: "notice bad", role: "alert" },
    error instanceof Error ? error.message : String(error),
  );
/** @param {unknown} value */
export const payload = (value) =>
  value !== undefined &&
  h("code", { class: "payload" }, stringify(value, 1).replace(/\n */g, " "));
/** @param {unknown} value */
export const block = (value) =>
  h("pre", { class: "card" }, stringify(value, 2));

/** Names and values; those with no value are left out. @param {Record<string, Child>} pairs */
export function facts(pairs) {
  const given = Object.entries(pairs).filter(
    ([, value]) => value || value === 0,
  );
  return h(
    "dl",
    { class: "facts" },
    given.map(([name, value]) =>
      h("div", {}, h("dt", {}, name), h("dd", {}, value)),
    ),
  );
}

/** @param {string[]} headings @param {Child[][]} rows @param {string} ifEmpty */
export function table(headings, rows, ifEmpty = "", style = "") {
  if (!rows.length) return ifEmpty && h("p", { class: "card muted" }, ifEmpty);
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      headings.map((text) => h("th", { scope: "col" }, text)),
    ),
  );
  const body = h(
    "tbody",
    {},
    rows.map((row) =>
      h(
        "tr",
        {},
        row.map((cell) => h("td", {}, cell)),
      ),
    ),
  );
  return h(
    "div",
    { class: "card scroll" },
    h("table", { class: style }, head, body),
  );
}

/** @param {RoomProblem[]} found */
export const problems = (found) =>
  table(
    ["Room", "Place", "Problem"],
    found.map((one) => [
      one.room && roomLink(one.room),
      one.place ?? one.position,
      one.cause,
    ]),
  );

/** @param {string} view @param {Asked} asked @param {string | null} next */
export const pager = (view, asked, next) =>
  h(
    "p",
    { class: "row" },
    asked.after && link(view, { ...asked, after: null }, "First page"),
    next && link(view, { ...asked, after: next }, "Next page"),
  );

/** @param {string} label @param {string} name @param {string | undefined} value */
export const field = (label, name, value, placeholder = "") =>
  h(
    "label",
    {},
    label,
    h("input", {
      type: "text",
      name,
      value,
      placeholder,
      spellcheck: "false",
      autocomplete: "off",
    }),
  );

/** @param {string} label @param {string} name @param {string | undefined} value */
export const checkbox = (label, name, value) =>
  h(
    "label",
    {},
    h("input", {
      type: "checkbox",
      name,
      value: "true",
      checked: value === "true",
    }),
    label,
  );

/**
 * A form that goes to a view, with its fields in the URL.
 * @param {string} view @param {Parameters} fixed @param {string} action @param {Child[]} fields
 */
export function form(view, fixed, action, ...fields) {
  const element = h(
    "form",
    { class: "filters" },
    ...fields,
    h("button", { type: "submit" }, action),
  );
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const given = Object.fromEntries(
      [...new FormData(element)].map(([name, value]) => [name, String(value)]),
    );
    const target = href(view, { ...fixed, ...given });
    if (target === location.hash) refresh();
    else location.hash = target;
  });
  return element;
}

/** What went wrong, in place of the content, so that the form above it stays. @param {() => Promise<Child[]>} load */
export const attempt = (load) =>
  load().catch((error) => {
    if (error.status === 401) throw error;
    return [failure(error)];
  });
