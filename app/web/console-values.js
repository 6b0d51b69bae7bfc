// JSON for people: erased texts named as such, and changes marked.

import { h } from "./dom.js";
import { stringify } from "./json.js";

/** @import { Leaf } from "./dom.js" */

const ERASED = /\{\s*"\$erased":\s*true\s*\}/;

/** Characters that are shown on each side of a change. */
const CONTEXT = 40;

/** Characters of one value, past which its middle is left out. */
const LONGEST = 400;

/**
 * @param {string} json
 * @returns {Leaf[]}
 */
function withErased(json) {
  return json
    .split(ERASED)
    .flatMap((text, nth) => [
      nth > 0 && h("span", { class: "badge warn" }, "erased"),
      text,
    ]);
}

/** @param {string} text */
function shortened(text) {
  if (text.length <= LONGEST) return text;
  return `${text.slice(0, LONGEST / 2)} … ${text.slice(-LONGEST / 2)}`;
}

/** @param {unknown} value */
export function inlineJson(value) {
  if (value === undefined) return null;
  const oneLine = stringify(value, 1).replace(/\n */g, " ");
  return h("code", { class: "payload" }, withErased(shortened(oneLine)));
}

/** @param {unknown} value */
export function jsonBlock(value) {
  return h("pre", { class: "card" }, withErased(stringify(value, 2)));
}

/**
 * A text with the part that the other lacks marked, and little else.
 * @param {string} text
 * @param {string} otherText
 * @returns {Leaf[]}
 */
function markedText(text, otherText) {
  const own = [...text];
  const other = [...otherText];
  const shared = Math.min(own.length, other.length);
  let start = 0;
  while (start < shared && own[start] === other[start]) start += 1;
  let tail = 0;
  while (start + tail < shared && own.at(-1 - tail) === other.at(-1 - tail)) {
    tail += 1;
  }

  const end = own.length - tail;
  const changed = own.slice(start, end).join("");
  return [
    start > CONTEXT && "…",
    own.slice(Math.max(start - CONTEXT, 0), start).join(""),
    h("mark", {}, shortened(changed).replace(/^ +| +$/g, visibleSpaces)),
    own.slice(end, end + CONTEXT).join(""),
    tail > CONTEXT && "…",
  ];
}

/** @param {string} spaces */
function visibleSpaces(spaces) {
  return "␣".repeat(spaces.length);
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
function hasMembers(value) {
  return typeof value === "object" && value !== null && !("$erased" in value);
}

/**
 * @param {unknown} value
 * @param {unknown} other
 * @param {string} indent
 * @returns {Leaf[]}
 */
function marked(value, other, indent) {
  const json = stringify(value);
  const otherJson = other === undefined ? "" : stringify(other);
  if (json === otherJson) return withErased(shortened(json));
  if (json.startsWith('"') && otherJson.startsWith('"')) {
    return markedText(json, otherJson);
  }

  const isList = Array.isArray(value);
  const isSameKind = isList === Array.isArray(other);
  if (!hasMembers(value) || !hasMembers(other) || !isSameKind) {
    return [h("mark", {}, withErased(shortened(json)))];
  }

  const inner = `${indent}  `;
  const members = Object.entries(value).flatMap(([key, member]) => {
    const label = isList ? "" : `${stringify(key)}: `;
    const counterpart = Object.hasOwn(other, key) ? other[key] : undefined;
    return [`\n${inner}${label}`, ...marked(member, counterpart, inner)];
  });
  const [opening, closing] = isList ? ["[", "]"] : ["{", "}"];
  return [opening, ...members, `\n${indent}${closing}`];
}

/**
 * One side of a change, with just what differs from the other side marked.
 * @param {unknown} value
 * @param {unknown} other
 */
export function sideOfChange(value, other) {
  return h("code", { class: "payload" }, marked(value, other, ""));
}
