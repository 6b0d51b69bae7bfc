// For a GM: notes that no player is sent.

import { fill, h } from "./dom.js";
import { keepingFocus } from "./seat.js";

/** @import { Act } from "./seat.js" */

/**
 * @param {HTMLElement} element
 * @param {Act} act
 */
export function createNotes(element, act) {
  const titleInput = h("input", {
    "aria-label": "Title",
    placeholder: "Title",
    required: true,
  });
  const textInput = h("textarea", {
    "aria-label": "Note",
    placeholder: "Only GMs see this",
    rows: 3,
    maxlength: 10000,
    required: true,
  });
  const saveButton = h("button", { type: "submit" }, "Save note");
  const form = h("form", { submit: save }, titleInput, textInput, saveButton);
  const editor = h("details", {}, h("summary", {}, "Write a note"), form);
  const list = h("ul");
  fill(element, h("h2", {}, "Notes"), list, editor);

  /** @param {Event} event */
  async function save(event) {
    event.preventDefault();
    const wasApplied = await act({
      type: "SetNote",
      title: titleInput.value,
      text: textInput.value,
    });
    // A refused note stays in the form, so that it need not be typed again.
    if (!wasApplied) return;

    titleInput.value = "";
    textInput.value = "";
    editor.open = false;
  }

  /** @param {[string, string]} note */
  function noteItem([title, text]) {
    function edit() {
      titleInput.value = title;
      textInput.value = text;
      editor.open = true;
      textInput.focus();
    }

    function remove() {
      act({ type: "SetNote", title, text: "" });
    }

    const content = h(
      "span",
      {},
      h("strong", {}, title),
      " ",
      h("span", { class: "muted" }, text),
    );
    return h(
      "li",
      {},
      content,
      h("button", { "aria-label": `Edit ${title}`, click: edit }, "Edit"),
      h("button", { "aria-label": `Remove ${title}`, click: remove }, "×"),
    );
  }

  /** @param {Record<string, string>} notes */
  function update(notes) {
    element.hidden = false;
    keepingFocus(() => fill(list, Object.entries(notes).map(noteItem)));
  }

  return { update };
}
