// For a GM: notes that no player is sent.

import { fill, h } from "./dom.js";
import { keepingFocus } from "./seat.js";

/** @param {HTMLElement} element @param {(command: object) => Promise<boolean>} act */
export function notebook(element, act) {
  const title = h("input", {
    "aria-label": "Title",
    placeholder: "Title",
    required: true,
  });
  const text = h("textarea", {
    "aria-label": "Note",
    placeholder: "Only GMs see this",
    rows: 3,
    maxlength: 10000,
    required: true,
  });
  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    // A refused note stays in the form, so that it need not be typed again.
    if (!(await act({ type: "SetNote", title: title.value, text: text.value })))
      return;
    [title.value, text.value, editor.open] = ["", "", false];
  }
  const editor = h(
    "details",
    {},
    h("summary", {}, "Write a note"),
    h(
      "form",
      { submit },
      title,
      text,
      h("button", { type: "submit" }, "Save note"),
    ),
  );
  const list = h("ul");
  fill(element, h("h2", {}, "Notes"), list, editor);

  /** @param {[string, string]} note */
  function row([name, words]) {
    function edit() {
      [title.value, text.value, editor.open] = [name, words, true];
      text.focus();
    }
    return h(
      "li",
      {},
      h(
        "span",
        {},
        h("strong", {}, name),
        " ",
        h("span", { class: "muted" }, words),
      ),
      h("button", { "aria-label": `Edit ${name}`, click: edit }, "Edit"),
      h(
        "button",
        {
          "aria-label": `Remove ${name}`,
          click: () => act({ type: "SetNote", title: name, text: "" }),
        },
        "×",
      ),
    );
  }
  return {
    /** @param {Record<string, string>} notes */
    follow(notes) {
      element.hidden = false;
      keepingFocus(() => fill(list, Object.entries(notes).map(row)));
    },
  };
}
