// Replacing a page that updates itself, without disturbing whoever is using it.

import { fill, h } from "./dom.js";

/** @import { Child } from "./dom.js" */

const FOCUSABLE = "a, button, input, summary";

let isPointerDown = false;
addEventListener("pointerdown", () => (isPointerDown = true));
for (const type of ["pointerup", "pointercancel"]) {
  // The click comes just after.
  addEventListener(type, () => setTimeout(() => (isPointerDown = false)));
}

/**
 * @param {Element} draft
 * @param {Element} main
 */
function isSame({ childNodes: drafted }, { childNodes: shown }) {
  return (
    drafted.length === shown.length &&
    [...drafted].every((node, nth) => node.isEqualNode(shown[nth]))
  );
}

/** @param {HTMLElement} main */
function isInUse(main) {
  const inputs = [...main.querySelectorAll("input")];
  const isTyping = inputs.some(
    (input) =>
      input === document.activeElement || input.value !== input.defaultValue,
  );
  const isWaiting = main.querySelector('[aria-disabled="true"]') !== null;
  return (
    isPointerDown || isTyping || isWaiting || getSelection()?.type === "Range"
  );
}

/**
 * @param {HTMLElement} main
 * @param {Child[]} content
 */
export function redraw(main, content) {
  const draft = h("div", {}, ...content);
  const opened = [...main.querySelectorAll("details")].map(({ open }) => open);
  draft
    .querySelectorAll("details")
    .forEach((one, nth) => (one.open = opened[nth]));
  if (isSame(draft, main) || isInUse(main)) return;

  const focused = [...main.querySelectorAll(FOCUSABLE)].findIndex(
    (one) => one === document.activeElement,
  );
  fill(main, [...draft.childNodes]);
  const successor = main.querySelectorAll(FOCUSABLE)[focused];
  if (successor instanceof HTMLElement) {
    successor.focus({ preventScroll: true });
  }
}
