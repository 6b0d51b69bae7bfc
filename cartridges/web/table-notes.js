// For a GM: notes that no player is sent. Each has an editor of its own, so
// opening one loses no other's draft.

import { ask, button, field, form, submitButton } from "./controls.js";
import { h } from "./dom.js";
import { table, valueAt } from "./table-state.js";

/**
 * @typedef {object} Editor
 * @property {number} id
 * @property {{title: string, text: string}} [was] The note as it was opened.
 */

/** @type {Editor[]} */
let editors = [];
let lastId = 0;

addEventListener("beforeunload", (event) => {
  if (isChanged(document.getElementById("notes"))) event.preventDefault();
});

/** @param {Element | null} part Of the page. */
function isChanged(part) {
  const fields = [...(part?.querySelectorAll("input, textarea") ?? [])];
  return /** @type {HTMLInputElement[]} */ (fields).some(
    ({ value, defaultValue }) => value !== defaultValue,
  );
}

export function notesPanel() {
  const isOpen = (/** @type {string} */ title) =>
    editors.some(({ was }) => was?.title === title);
  const closed = Object.entries(table.view.notes ?? {}).filter(
    ([title]) => !isOpen(title),
  );
  return [
    h(
      "div",
      { class: "row" },
      button("Write a note", () => openEditor(undefined)),
      h("span", { class: "muted" }, "Only GMs see these."),
    ),
    h("div", { key: "editors" }, editors.map(editorForm)),
    h("ul", {}, closed.map(noteItem)),
  ];
}

/** @param {Editor["was"]} was */
function openEditor(was) {
  lastId += 1;
  editors.push({ id: lastId, was });
  table.redraw();
  const selector = `#note-${lastId} ${was ? "textarea" : "input"}`;
  // A redraw waits for the click to be over.
  setTimeout(() =>
    /** @type {HTMLElement | null} */ (
      document.querySelector(selector)
    )?.focus(),
  );
}

/** @param {Editor} editor */
function closeEditor(editor) {
  editors = editors.filter((other) => other !== editor);
  table.redraw();
}

/** @param {[string, string]} note */
function noteItem([title, text]) {
  async function remove() {
    if (await ask(`Remove the note “${title}”?`, "Remove")) {
      table.act({ type: "SetNote", title, text: "" });
    }
  }
  return h(
    "li",
    { key: title },
    h("h2", {}, title),
    h("p", {}, text),
    h(
      "div",
      { class: "row" },
      button("Edit", () => openEditor({ title, text }), {
        "aria-label": `Edit ${title}`,
      }),
      button("Remove…", remove, { "aria-label": `Remove ${title}` }),
    ),
  );
}

/** @param {Editor} editor */
function editorForm(editor) {
  const { id, was } = editor;

  /** @param {Record<string, string>} values */
  async function save({ title, text }) {
    const stored = valueAt(table.view.notes, was?.title);
    let replaced = was;
    if (was && stored !== undefined && stored !== was.text) {
      const question = `Someone has changed this note to “${stored}”. Replace that?`;
      if (!(await ask(question, "Replace"))) return;
      replaced = { title: was.title, text: stored };
    }
    const command = {
      type: "SaveNote",
      title: title.trim(),
      text: text.replaceAll("\r\n", "\n"),
      was: replaced,
    };
    // A refused note stays in its editor.
    if (await table.act(command)) closeEditor(editor);
  }

  /** @param {{target: HTMLButtonElement}} event */
  async function cancel({ target }) {
    const mayClose =
      !isChanged(target.form) ||
      (await ask("Throw this draft away?", "Throw away"));
    if (mayClose) closeEditor(editor);
  }

  const text = h(
    "textarea",
    { name: "text", rows: 5, required: true },
    was?.text,
  );
  const element = form(
    `note ${id}`,
    save,
    field("Title", "title", { value: was?.title, required: true }),
    h("label", {}, "Note", text),
    h(
      "div",
      { class: "row" },
      submitButton("Save note"),
      button("Cancel", cancel),
    ),
  );
  element.id = `note-${id}`;
  return element;
}
