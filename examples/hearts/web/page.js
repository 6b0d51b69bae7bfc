// What the lobby and the table share.

import { guest } from "roomlog-client";

const meta = document.querySelector("meta[name=roomlog-host]");
export const HOST = meta?.getAttribute("content") ?? "";
export const token = guest(HOST);

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} text
 * @param {string} [className]
 */
export function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), {
    textContent: text,
    className,
  });
}

/** @type {WeakMap<Element, Map<string, HTMLElement>>} */
const drawn = new WeakMap();

/**
 * Shows a list. An element whose key is still there stays in place, so that a
 * redraw loses neither a click nor the focus.
 * @template T
 * @param {Element} parent
 * @param {T[]} items
 * @param {(item: T, index: number) => string} keyOf
 * @param {(item: T) => HTMLElement} make
 * @returns {HTMLElement[]} One for each item.
 */
export function showList(parent, items, keyOf, make) {
  const before = drawn.get(parent) ?? new Map();
  const now = new Map();
  for (const [index, item] of items.entries()) {
    const key = keyOf(item, index);
    now.set(key, before.get(key) ?? make(item));
  }
  for (const [key, old] of before) {
    if (!now.has(key)) old.remove();
  }

  const elements = [...now.values()];
  for (const [index, one] of elements.entries()) {
    const there = parent.children[index] ?? null;
    if (there !== one) parent.insertBefore(one, there);
  }
  drawn.set(parent, now);
  return elements;
}

/** @param {string} sentence Empty for none. */
export function showProblem(sentence) {
  const capitalised = sentence.charAt(0).toUpperCase() + sentence.slice(1);
  byId("problem").textContent = sentence && `${capitalised}.`;
}

/**
 * Does what a button stands for, once at a time, and says if it fails.
 * @param {HTMLElement} button
 * @param {() => Promise<unknown>} action
 */
export async function attempt(button, action) {
  if (button.ariaBusy === "true") return;
  button.ariaBusy = "true";
  showProblem("");
  try {
    await action();
  } catch (error) {
    showProblem(describe(error));
  } finally {
    button.ariaBusy = "false";
  }
}

/** @param {any} error */
export function describe(error) {
  return error.name === "RoomlogError"
    ? error.message
    : "the host cannot be reached";
}

/** @param {string | null} name Null once it has been erased. */
export function playerName(name) {
  return name ?? "Someone";
}
