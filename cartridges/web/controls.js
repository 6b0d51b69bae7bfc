// The controls that both stock pages are made of.

import { h } from "./dom.js";

/** @import { Attributes, Child } from "./dom.js" */

/** The keys of the actions that have no answer yet. */
const underWay = new Set();

/**
 * Runs an action, unless the last one with this key is still under way.
 * @param {string} key
 * @param {() => unknown} action
 */
export async function once(key, action) {
  if (underWay.has(key)) return;
  underWay.add(key);
  try {
    await action();
  } finally {
    underWay.delete(key);
  }
}

/**
 * @param {string} label
 * @param {(event: any) => unknown} click
 * @param {Attributes} attributes
 */
export function button(label, click, attributes = {}) {
  return h("button", { type: "button", click, ...attributes }, label);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Attributes} attributes
 */
export function field(label, name, attributes = {}) {
  const input = h("input", { name, autocomplete: "off", ...attributes });
  return h("label", { key: name }, label, input);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {number} value
 * @param {[number, number]} range
 */
export function numberField(label, name, value, [min, max]) {
  const attributes = { type: "number", value, min, max, required: true };
  return field(label, name, attributes);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {boolean} checked
 */
export function checkbox(label, name, checked = false) {
  const input = h("input", { type: "checkbox", name, checked });
  return h("label", { key: name }, input, label);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string[][]} choices Each a value and its text.
 * @param {Attributes} attributes With `value` for the one that is chosen.
 */
export function choice(label, name, choices, { value, ...attributes } = {}) {
  const options = choices.map(([own, text]) =>
    h("option", { key: own, value: own, selected: own === value }, text),
  );
  const select = h("select", { name, ...attributes }, options);
  return h("label", { key: name }, label, select);
}

/**
 * A form that is sent once at a time.
 * @param {string} key
 * @param {(values: Record<string, string>, form: HTMLFormElement) => unknown} send
 * @param {Child[]} children
 */
export function form(key, send, ...children) {
  /** @param {SubmitEvent} event */
  function submit(event) {
    event.preventDefault();
    const element = /** @type {HTMLFormElement} */ (event.currentTarget);
    const entries = [...new FormData(element, event.submitter)];
    const values = entries.map(([name, value]) => [name, String(value)]);
    once(key, () => send(Object.fromEntries(values), element));
  }
  return h("form", { key, submit }, ...children);
}

/**
 * @param {string} label
 * @param {Attributes} attributes
 */
export function submitButton(label, attributes = {}) {
  return h("button", { type: "submit", ...attributes }, label);
}

/** @param {string} address */
export function linkToCopy(address) {
  /** @param {{target: HTMLInputElement}} event */
  const focus = ({ target }) => target.select();
  const attributes = { key: address, readonly: true, value: address, focus };
  return field("The link for your friends", "invitation", attributes);
}

/**
 * Asks before something is lost.
 * @param {string} question
 * @param {string} yes The label of the button that goes on.
 * @returns {Promise<boolean>}
 */
export function ask(question, yes) {
  const answers = h(
    "p",
    { class: "row" },
    button("Cancel", () => dialog.close(), { autofocus: true }),
    button(yes, () => dialog.close("yes"), { class: "danger" }),
  );
  const text = h("p", { id: "question" }, question);
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-labelledby": "question" }, text, answers);
  document.body.append(dialog);
  dialog.showModal();

  return new Promise((answer) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      answer(dialog.returnValue === "yes");
    });
  });
}

/** @param {string} word */
export function capitalise(word) {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
