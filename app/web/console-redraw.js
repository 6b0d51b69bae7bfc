// Redrawing the console without disturbing whoever is using it.

import { render, unlessPressed } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * @param {HTMLElement} main
 * @param {Child[]} content
 * @param {AbortSignal} signal Aborted once another page is shown.
 */
export function redraw(main, content, signal) {
  unlessPressed(() => {
    const isWaiting = main.querySelector('[aria-disabled="true"]') !== null;
    if (!isWaiting && !signal.aborted) render(main, ...content);
  });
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
  const focused = controls().find((one) => one === document.activeElement);
  const name = focused?.textContent;
  return () => {
    const successor = controls().find((one) => one.textContent === name);
    const target = successor instanceof HTMLElement ? successor : main;
    target.focus({ preventScroll: true });
  };
}
