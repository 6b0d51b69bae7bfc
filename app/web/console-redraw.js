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

/**
 * Notes which control has the focus. Once the page has been drawn again, the
 * result gives the focus to the one of that name, or else to the page.
 * @param {HTMLElement} main
 */
export function noteFocus(main) {
  const controls = () => [
    ...main.querySelectorAll(":is(a, button):not(table a, nav a)"),
  ];
  const name = controls().find(
    (one) => one === document.activeElement,
  )?.textContent;
  return () => {
    const successor = controls().find((one) => one.textContent === name);
    const target = successor instanceof HTMLElement ? successor : main;
    target.focus({ preventScroll: true });
  };
}
